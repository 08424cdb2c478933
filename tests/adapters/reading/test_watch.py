"""Following a live run, in a folder that an earlier run may have used."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import psutil
import pytest

from adapters import AdapterError, MissingColumn, Watch, read_file, read_run
from adapters.reading import held

OLD = "time,a\n0,1\n1,1\n"


def append(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(text)


def pairs(stream, column="a"):
    return [(t, v) for rows in stream for t, v in zip(rows.times, rows.values[column], strict=True)]


@pytest.fixture
def old(tmp_path):
    (tmp_path / "out.csv").write_text(OLD)
    return tmp_path / "out.csv"


@pytest.fixture
def watch(old):
    return Watch(old.parent, ["*.csv"], ["a"], None)


def test_untouched_file_gives_nothing(watch):
    assert watch.poll() + watch.finish() == []
    assert "nothing new" in watch.why_no_rows()


def test_earlier_file_under_a_new_name_gives_nothing(old, watch):
    old.rename(old.with_name("backup.csv"))
    assert watch.poll() + watch.finish() == []


def test_appended_file_gives_only_its_new_rows(old, watch):
    append(old, "2,5\n")
    assert pairs(watch.poll()) == [(2, 5)]


def test_line_that_an_earlier_run_broke_off_is_not_completed_by_this_one(old):
    append(old, "2,1.")
    watch = Watch(old.parent, ["*.csv"], ["a"], None)
    append(old, "5\n3,7\n")
    assert pairs(watch.poll()) == [(3, 7)]


@pytest.mark.parametrize(
    "new", [OLD, "time,a\n0,2\n", "time,a\n0,2\n1,2\n", "time,a\n0,2\n1,2\n2,2\n"]
)
@pytest.mark.parametrize("replaced", [False, True])
def test_rewritten_file_is_read_from_its_start(old, watch, new, replaced):
    if replaced:
        old.with_name("draft").write_text(new)
        old.with_name("draft").replace(old)
    else:
        old.write_text(new)
    assert pairs(watch.poll()) == [tuple(row) for row in read_file(old).values]


def test_file_rewritten_during_the_run_replaces_its_rows(old, watch, merge):
    old.write_text("time,a\n0,2\n1,2\n")
    stream = watch.poll()
    old.write_text("time,a\n0,3\n1,3\n")
    assert merge(stream + watch.poll()) == {0: {"a": 3}, 1: {"a": 3}}


def test_unfinished_last_line_is_never_a_row(old, watch):
    append(old, "2,5\n3,1.5")
    assert pairs(watch.poll() + watch.finish()) == [(2, 5)]


def test_fault_is_raised_once_and_rows_before_it_are_kept(old, watch):
    append(old, "2,5\n")
    assert pairs(watch.poll()) == [(2, 5)]
    append(old, "3,warm\n")
    with pytest.raises(AdapterError, match=r"out\.csv, line 5"):
        watch.poll()
    assert watch.poll() == []


def test_rows_are_picked_out_of_chatter_on_standard_output(tmp_path):
    watch = Watch(tmp_path, ["stdout"], ["a"], None)
    text = (
        b"Solver 2.1\r\ncells threads\r\n100 4\r\ntime a b\r\n---- - -\r\n0 1 2\r\n"
        b"note at 75\r\ntime step reduced\r\n1 3 4\r\n0 cells refined\r\n 50%\r2 5 6\r\n7 8\r\n"
    )
    stream = []
    for byte in text:
        watch.feed(bytes([byte]))
        stream += watch.poll()
    assert pairs(stream) == [(0, 1), (1, 3), (2, 5)]


def test_first_source_with_every_column_wins_beside_standard_output(tmp_path):
    watch = Watch(tmp_path, ["stdout", "*.csv"], ["a", "b"], None)
    watch.feed(b"time a\n0 9\n")
    append(tmp_path / "one.csv", "time,a,b\n0,1,2\n")
    stream = watch.poll()
    append(tmp_path / "another.csv", "time,a,b\n0,7,7\n1,7,7\n")
    append(tmp_path / "one.csv", "1,3,4\n")
    assert pairs(stream + watch.poll()) == [(0, 1), (1, 3)]


def test_joined_row_waits_for_all_its_columns_and_allows_for_rounding(tmp_path):
    watch = Watch(tmp_path, ["*.csv"], ["a", "b"], None)
    append(tmp_path / "a.csv", "time,a\n0.33333333,1\n0.5,2\n0.66666667,3\n")
    assert watch.poll() == []
    append(tmp_path / "b.csv", "time,b\n0.333333,10\n")
    assert pairs(watch.poll(), "b") == [(0.33333333, 10)]
    append(tmp_path / "b.csv", "0.666667,30\n")
    assert pairs(watch.poll()) == [(0.66666667, 3)]


def test_neighbouring_steps_are_not_taken_for_rounding(tmp_path):
    append(tmp_path / "a.csv", "step,a\n1000000,1\n1000002,2\n1000004,3\n")
    append(tmp_path / "b.csv", "step,b\n1000001,1\n1000003,2\n1000004,3\n")
    assert read_run(tmp_path, ["a", "b"], None, ()).times.tolist() == [1000004]


def test_restarted_file_is_not_joined_with_the_old_rows_of_another(tmp_path):
    watch = Watch(tmp_path, ["*.csv"], ["a", "b"], None)
    append(tmp_path / "a.csv", "time,a\n0,1\n1,1\n")
    append(tmp_path / "b.csv", "time,b\n0,1\n1,1\n")
    watch.poll()
    append(tmp_path / "a.csv", "0,2\n")
    assert watch.poll() == []
    append(tmp_path / "b.csv", "0,3\n")
    assert pairs(watch.poll(), "b") == [(0, 3)]


def test_ambiguous_column_is_raised_once_and_gives_no_rows(tmp_path):
    watch = Watch(tmp_path, ["*.csv"], ["a"], None)
    for name in ("x.csv", "y.csv"):
        append(tmp_path / name, OLD)
    with pytest.raises(MissingColumn, match=r"x\.csv:a, y\.csv:a"):
        watch.poll()
    append(tmp_path / "x.csv", "2,1\n")
    assert watch.poll() + watch.finish() == []


def test_lack_of_rows_is_explained(tmp_path):
    watch = Watch(tmp_path, ["*.csv"], ["T"], None)
    watch.poll()
    assert watch.missing_column() is None
    assert "no file matches *.csv" in watch.why_no_rows()
    append(tmp_path / "out.csv", OLD)
    watch.poll()
    assert "no column 'T'; name one of those found: a" in watch.missing_column()


def write_frame(folder, number, value):
    with h5py.File(folder / "draft", "w") as file:
        file["time"] = [number / 2]
        file["T"] = np.array([[[value, value], [value, 100.0]]])
        file["mask"] = [[False, False], [False, True]]
    return (folder / "draft").replace(folder / f"frame-{number}.h5")


def test_frames_come_in_order_of_number_without_an_earlier_runs(tmp_path):
    write_frame(tmp_path, 9, -1)
    write_frame(tmp_path, 11, -1)
    watch = Watch(tmp_path, ["frame-*.h5"], ["T"], None)
    write_frame(tmp_path, 10, 2)
    write_frame(tmp_path, 9, 1)
    (rows,) = watch.poll()
    assert (rows.times.tolist(), rows.values["T"][:, 0, 0].tolist()) == ([4.5, 5], [1, 2])
    assert rows.mask.tolist() == [[False, False], [False, True]]
    assert watch.poll() == []


def test_frame_is_taken_only_once_it_is_whole(tmp_path):
    data = write_frame(tmp_path, 1, 3).read_bytes()
    watch = Watch(tmp_path, ["live-*.h5"], ["T"], None)
    (tmp_path / "live-1.h5").write_bytes(data[:1000])
    assert watch.poll() == []
    (tmp_path / "live-1.h5").write_bytes(data)
    assert watch.poll()[0].values["T"].shape == (1, 2, 2)


def test_column_of_a_field_is_its_mean_outside_solids(tmp_path):
    assert read_file(write_frame(tmp_path, 1, 3)).values.tolist() == [[0.5, 3]]


def test_oversized_frame_is_refused_unread(tmp_path):
    with h5py.File(tmp_path / "big.h5", "w") as file:
        file["time"] = [0.0]
        file.create_dataset("T", (1, 100_000, 100_000), "f8", chunks=True)
    with pytest.raises(AdapterError, match="limit"):
        read_file(tmp_path / "big.h5")


@pytest.mark.parametrize("clear", [lambda path: path.write_text(""), lambda path: path.unlink()])
def test_rerun_that_begins_the_same_is_read_from_its_start(old, watch, clear):
    clear(old)
    assert watch.poll() == []
    append(old, OLD + "2,1\n")
    assert pairs(watch.poll()) == [(0, 1), (1, 1), (2, 1)]


def test_hdf5_file_that_the_process_has_open_is_read(tmp_path):
    with h5py.File(tmp_path / "run.h5", "w") as file:
        file.update({"time": [0.0, 1.0], "T": [3.0, 4.0]})
    with h5py.File(tmp_path / "run.h5"):
        assert read_run(tmp_path / "run.h5", ["T"], None, ()).values["T"].tolist() == [3, 4]


def moved_away(path):
    path.rename(path.with_name("kept"))


def moved_with_its_folder(path):
    path.parent.rename(path.parent.with_name("results"))


def folder_deleted(path):
    shutil.rmtree(path.parent)


def renamed_to_a_watched_name(path):
    path.rename(path.with_name("final.csv"))


def copied_to_a_watched_name(path):
    shutil.copy(path, path.with_name("final.csv"))


def open_files_in(folder):
    return [file for file in psutil.Process().open_files() if file.path.startswith(str(folder))]


REMOVALS = [Path.unlink, moved_away, moved_with_its_folder, folder_deleted]


@pytest.mark.parametrize("remove", [*REMOVALS, renamed_to_a_watched_name, copied_to_a_watched_name])
@pytest.mark.parametrize("next_look", ["read", "search", "the last"])
def test_last_rows_are_read_whatever_a_script_does_with_their_file(tmp_path, remove, next_look):
    watch, path = Watch(tmp_path, ["out/*.csv"], ["a"], None), tmp_path / "out/a.csv"
    append(path, OLD)
    stream = watch.poll()
    append(path, "2,5\n3,6\n")
    remove(path)
    if next_look != "the last":
        stream += watch.poll(search=next_look == "search")
    assert pairs(stream + watch.finish()) == [(0, 1), (1, 1), (2, 5), (3, 6)]
    assert not open_files_in(tmp_path)


@pytest.mark.parametrize("remove", [*REMOVALS, renamed_to_a_watched_name])
@pytest.mark.parametrize("earlier", ["", "time,a\n0,9\n1,9\n2,9\n"])
def test_rows_that_a_solver_flushes_only_at_its_end_are_read_too(tmp_path, remove, earlier):
    path = tmp_path / "out/a.csv"
    append(path, earlier)
    watch = Watch(tmp_path, ["out/*.csv"], ["a"], None)
    with path.open("w") as file:
        file.write(OLD)
        assert watch.poll() + watch.poll() == []
    remove(path)
    assert pairs(watch.poll() + watch.finish()) == [(0, 1), (1, 1)]


@pytest.mark.parametrize("rows", [2, 20_000])
@pytest.mark.parametrize("then", ["emptied", "overwritten", "emptied and deleted", "left"])
def test_copied_text_is_read_once_whatever_becomes_of_its_file(tmp_path, rows, then):
    watch, path = Watch(tmp_path, ["*.csv"], ["a"], None), tmp_path / "a.csv"
    append(path, OLD)
    stream, times = watch.poll(), list(range(2 + rows))
    for piece in ("2,", "".join(["1\n", *(f"{time},1\n" for time in times[3:])])):
        append(path, piece)
        watch.copy_new_text()
    if then != "left":
        later = list(range(2 + rows, 3 * rows)) if then == "overwritten" else []
        path.write_text("".join(["time,a\n", *(f"{time},1\n" for time in later)]))
        times += later
        watch.copy_new_text()
    if then == "emptied and deleted":
        path.unlink()
    assert pairs(stream + watch.poll(search=False) + watch.finish()) == [(t, 1) for t in times]


def test_rerun_that_differs_only_in_the_copied_text_replaces_it(tmp_path):
    watch, path = Watch(tmp_path, ["*.csv"], ["a"], None), tmp_path / "a.csv"
    append(path, OLD)
    stream = watch.poll()
    append(path, "2,5\n")
    watch.copy_new_text()
    path.write_text(OLD + "2,66\n3,7\n")
    assert pairs(stream + watch.finish())[-2:] == [(2, 66), (3, 7)]


def test_step_that_a_log_ends_with_is_read_when_the_log_is_emptied(tmp_path):
    watch, path = Watch(tmp_path, ["log"], ["ExecutionTime"], None), tmp_path / "log"
    solve = "GAMG:  Solving for p, Initial residual = 1, Final residual = 0.1, No Iterations 2"
    step = f"Time = {{0}}\n\n{solve}\nExecutionTime = {{0}} s  ClockTime = 0 s\n\n".format
    append(path, "Starting time loop\n\n" + step(1) + step(2))
    stream = watch.poll()
    append(path, step(3))
    watch.copy_new_text()
    path.write_text("")
    assert pairs(stream + watch.finish(), "ExecutionTime") == [(1, 1), (2, 2), (3, 3)]


def test_moved_file_is_followed_until_another_takes_its_name(tmp_path):
    watch, path = Watch(tmp_path, ["*.csv"], ["a"], None), tmp_path / "a.csv"
    append(path, OLD)
    stream = watch.poll()
    moved_away(path)
    stream += watch.poll()
    append(tmp_path / "kept", "2,5\n")
    append(path, "time,a\n3,6\n")
    stream += watch.poll(search=False)
    append(tmp_path / "kept", "9,9\n")
    append(path, "4,7\n")
    path.unlink()
    assert pairs(stream + watch.finish()) == [(0, 1), (1, 1), (2, 5), (3, 6), (4, 7)]


def test_of_many_files_few_are_held_open_and_first_those_that_give_the_rows(tmp_path):
    watch = Watch(tmp_path, ["*.csv"], ["a"], None)
    for number in range(200):
        append(tmp_path / f"{number}.csv", f"time,b{number}\n0,1\n")
    append(tmp_path / "z.csv", OLD)
    stream = watch.poll()
    assert len(open_files_in(tmp_path)) == 64
    append(tmp_path / "z.csv", "2,5\n")
    (tmp_path / "z.csv").unlink()
    assert pairs(stream + watch.finish())[-1] == (2, 5)


def test_on_nfs_no_open_file_keeps_a_folder_from_being_deleted(tmp_path, monkeypatch):
    monkeypatch.setattr(held, "_keeps_open_files", lambda device: True)
    watch, path = Watch(tmp_path, ["out/*.csv"], ["a"], None), tmp_path / "out/a.csv"
    append(path, OLD)
    stream = watch.poll()
    assert not open_files_in(tmp_path)
    append(path, "2,5\n")
    moved_with_its_folder(path)
    stream += watch.poll()
    shutil.rmtree(tmp_path / "results")
    assert pairs(stream + watch.poll() + watch.finish()) == [(0, 1), (1, 1), (2, 5)]
