import signal
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

from adapters.rows import AdapterError
from adapters.solvers.output import BATCH, write


def states(rows=3):
    for row in range(rows):
        yield row / 7, {"total": np.float64(row / 3), "T": np.array([[row, row + 1.0]])}


def unreachable():
    pytest.fail("the solver was started")
    yield


def read(path):
    with h5py.File(path) as file:
        return {name: file[name][:] for name in file}


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_standard_output_gets_full_precision_and_the_mean_of_a_field(capsys):
    assert write(states(2), None) == 2
    assert capsys.readouterr().out == f"time,total,mean(T)\n0.0,0.0,0.5\n{1 / 7},{1 / 3},1.5\n"


def test_each_csv_row_can_be_read_before_the_next_is_solved(tmp_path):
    out, lines = tmp_path / "out.csv", []

    def watched():
        for row in states():
            yield row
            lines.append(out.read_text().count("\n"))

    write(watched(), out)
    assert lines == [2, 3, 4]


@pytest.mark.parametrize("rows", [1, BATCH, 2 * BATCH + 3])
@pytest.mark.parametrize("name", ["out.h5", "out.hdf5"])
def test_hdf5_holds_every_quantity_with_time_first(tmp_path, name, rows):
    assert write(states(rows), tmp_path / name) == rows
    row = np.arange(rows)
    expected = {"time": row / 7, "total": row / 3, "T": row[:, None, None] + [[0, 1]]}
    np.testing.assert_equal(read(tmp_path / name), expected)
    assert names(tmp_path) == [name]


def test_failed_run_leaves_the_earlier_hdf5_file_alone(tmp_path):
    def failing():
        yield from states(BATCH + 1)
        raise FloatingPointError

    write(states(2), tmp_path / "out.h5")
    with pytest.raises(FloatingPointError):
        write(failing(), tmp_path / "out.h5")
    assert len(read(tmp_path / "out.h5")["time"]) == 2
    assert names(tmp_path) == ["out.h5"]


def test_frames_hold_one_time_each_and_silence_standard_output(tmp_path, capsys):
    folder = tmp_path / "frames"
    write(states(2), None, folder)
    assert names(folder) == ["frame-000000.h5", "frame-000001.h5"]
    frame = {name: values.tolist() for name, values in read(folder / "frame-000001.h5").items()}
    assert frame == {"time": [1 / 7], "total": [1 / 3], "T": [[[1, 2]]]}
    assert capsys.readouterr().out == ""


def test_frames_of_an_earlier_run_go_and_other_files_stay(tmp_path):
    (tmp_path / "frame-notes.h5").touch()
    write(states(3), None, tmp_path)
    write(states(1), None, tmp_path)
    assert names(tmp_path) == ["frame-000000.h5", "frame-notes.h5"]


@pytest.mark.parametrize(
    ("out", "frames", "message"),
    [
        ("out.txt", None, r"\.csv, \.h5, \.hdf5"),
        ("missing/out.h5", None, "no folder"),
        ("folder.csv", None, "is a folder"),
        ("dangling.csv", None, "cannot be written"),
        (None, "missing/frames", "no folder"),
        (None, "file", "is a file"),
    ],
)
def test_bad_destination_is_refused_before_solving(tmp_path, out, frames, message):
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "file").touch()
    (tmp_path / "dangling.csv").symlink_to(tmp_path / "missing" / "out.csv")
    with pytest.raises(AdapterError, match=message):
        write(unreachable(), out and tmp_path / out, frames and tmp_path / frames)


@pytest.fixture
def own_handler():
    """Makes a TERM that the writer misses fail one test, and not end pytest."""

    def handler(*_):
        pytest.fail("TERM was not caught")

    previous = signal.signal(signal.SIGTERM, handler)
    yield handler
    signal.signal(signal.SIGTERM, previous)


@pytest.mark.parametrize("name", ["out.csv", "out.h5"])
def test_term_ends_the_run_after_the_row_at_hand(tmp_path, own_handler, name):
    def terminated():
        for number, row in enumerate(states(100)):
            if number == 4:
                signal.raise_signal(signal.SIGTERM)
            yield row

    out = tmp_path / name
    assert write(terminated(), out, tmp_path / "frames") == 5
    written = read(out) if name == "out.h5" else np.genfromtxt(out, delimiter=",", names=True)
    np.testing.assert_equal(written["total"], np.arange(5) / 3)
    assert len(names(tmp_path / "frames")) == 5
    assert signal.getsignal(signal.SIGTERM) is own_handler


def test_writing_works_outside_the_main_thread(tmp_path):
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(write, states(), tmp_path / "out.csv").result() == 3
