"""The kernel's notices of a solver's writes."""

import select
import shutil
from pathlib import Path

import pytest

from adapters.openfoam.fields import TimeFolders
from steer.running import notices as module
from steer.running.notices import Notices
from tests.running.lab import put


@pytest.fixture
def notices(tmp_path):
    notices = Notices(tmp_path)
    yield notices
    notices.close()


def has_new_file(notices):
    return notices.take()[1]


def watches(notices):
    return Path(f"/proc/self/fdinfo/{notices.descriptors[0]}").read_text().count("inotify wd:")


def test_write_to_a_followed_file_ends_a_wait_and_is_told_once(tmp_path, notices):
    put(tmp_path, {"out.csv": "", "other": ""})
    notices.follow([tmp_path / "out.csv"], ())
    (tmp_path / "other").write_text("1")
    assert not select.select(notices.descriptors, [], [], 0)[0]

    (tmp_path / "out.csv").write_text("1")

    assert select.select(notices.descriptors, [], [], 0)[0]
    assert [notices.take(), notices.take()] == [(True, False), (False, False)]


@pytest.mark.parametrize(
    "pattern", ["a/b/*.h5", "*/*/f.h5", "**/*.h5", "a/**", "{}/a/b/*.h5", "../{.name}/a/b/*.h5"]
)
@pytest.mark.parametrize("folders_come_later", [False, True])
def test_file_is_new_when_it_is_closed_or_moved_to_its_name(
    tmp_path, notices, pattern, folders_come_later
):
    path = tmp_path / "a/b/f.h5"
    if folders_come_later:
        notices.follow([], (pattern.format(tmp_path),))
    path.parent.mkdir(parents=True)
    notices.follow([], (pattern.format(tmp_path),))
    assert has_new_file(notices) == folders_come_later  # they might have had files at once
    with path.open("w") as file:
        print("a frame", file=file, flush=True)
        assert not has_new_file(notices)
    assert has_new_file(notices)

    path.rename(tmp_path / "away")
    assert not has_new_file(notices)
    (tmp_path / "away").rename(path)
    assert has_new_file(notices)


@pytest.mark.parametrize("name", ["0.5/fluid/T", "processor1/1e-05/fluid/T.gz"])
def test_of_a_time_folders_files_only_the_studys_fields_are_new(tmp_path, notices, name):
    notices.follow([], TimeFolders(tmp_path, ["fluid/T"]).awaited_patterns)
    (tmp_path / name).parent.mkdir(parents=True)
    notices.take()

    put(tmp_path, {"log": "", name.replace("T", "U"): ""})
    assert not has_new_file(notices)
    put(tmp_path, {name: ""})
    assert has_new_file(notices)


def test_of_many_folders_only_the_newest_stay_watched(tmp_path, notices):
    notices.follow([], ("out/*/T",))
    for time in range(300):
        (tmp_path / f"out/{time}").mkdir(parents=True)
        assert has_new_file(notices)

    put(tmp_path, {"out/299/T": ""})

    assert has_new_file(notices) and watches(notices) == 128
    shutil.rmtree(tmp_path / "out")
    notices.follow([], ())
    assert watches(notices) == 0


def test_nothing_is_told_where_the_kernel_refuses(tmp_path, notices, monkeypatch):
    monkeypatch.setattr(module._LIBC, "inotify_init1", lambda flags: -1)
    notices.follow([], ("*",))
    put(tmp_path, {"out.csv": ""})

    assert notices.descriptors == [] and notices.take() == (False, False)
