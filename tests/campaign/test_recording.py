"""A point that a full disk has cost is not done, and is not at fault."""

import os
import resource
import subprocess

import pytest

from steer.study.store import LEAST_ROOM, Store
from tests.campaign.support import runs_after, sweep
from tests.support import STEER, steer

FOUR = "a\n1\n2\n3\n4\n"


def on_one_core(study):
    return sweep(study, "--cores", 1)


def assert_halted_once_and_goes_on(study, said, cause):
    assert said.count("no more runs are launched") == 1 and cause in said
    assert "Traceback" not in said and "failed" not in said
    runs_after(*on_one_core(study))
    ended = [record for record in Store(study).records() if record.status != "interrupted"]
    assert sorted(record.parameters["a"] for record in ended) == [1, 2, 3, 4]
    assert all(record.final["y"].value == record.parameters["a"] for record in ended)


def test_solver_that_found_the_disk_full_halts_the_campaign_and_is_run_again(shell_study):
    command = "if [ {{ run }} = run-0002 ]; then echo > /dev/full || exit; fi; ROWS"
    study = shell_study(command, points=FOUR)

    halted = steer(*on_one_core(study), code=1)

    assert [record.status for record in Store(study).records()] == ["completed", "interrupted"]
    assert_halted_once_and_goes_on(study, halted.err, "disk is full")


def test_run_that_cannot_be_recorded_halts_the_campaign_and_is_run_again(shell_study):
    rows = "(echo time,y; seq -f %g,{{ a }} 0 0.0008 4) > out.csv"  # too many for one run.h5
    study = shell_study(rows, points=FOUR)

    halted = subprocess.run(
        [*STEER, *map(str, on_one_core(study))],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (LEAST_ROOM, LEAST_ROOM)),
        env={"PYTHONDONTWRITEBYTECODE": "1", **os.environ},
    )

    assert halted.returncode == 1 and len(list(study.glob("runs/*"))) == 1
    assert_halted_once_and_goes_on(study, halted.stderr, "could not be recorded")


@pytest.fixture
def small_disk(tmp_path):
    """Mounts a megabyte as the study's folder."""
    folder = tmp_path / "study"
    folder.mkdir()
    words = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", folder]
    if subprocess.run(words, capture_output=True).returncode:
        pytest.skip("a small disk needs the right to mount one")
    yield
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_disk_that_fills_up_in_silence_loses_no_point(small_disk, shell_study):
    fill = "test {{ run }} = run-0002 && cat /dev/zero > ../../../bulk 2> /dev/null"
    study = shell_study(f"{fill}; ROWS", points=FOUR)

    halted = steer(*on_one_core(study), code=1)

    (study / "bulk").unlink()
    assert_halted_once_and_goes_on(study, halted.err, "disk is full")


def test_campaign_that_cannot_write_its_runs_is_refused(shell_study):
    study = shell_study(points=FOUR)
    (study / "runs").write_text("in the way")

    assert "runs cannot take a new run" in steer(*on_one_core(study), code=2).err
