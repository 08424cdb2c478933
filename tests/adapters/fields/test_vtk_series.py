"""Series of .vtu and .vtp files, with and without a .pvd file."""

import numpy as np
import pytest

from adapters import AdapterError, limits
from adapters.fields.vtk_series import USUAL_PATTERNS, VtkSeries
from tests.vtk_solver import Plate, write_index

PLATE = Plate(side=4)
X = PLATE.centres[:, 0]


def reader(folder, fields=("T",), patterns=USUAL_PATTERNS, step_size=None):
    return VtkSeries(folder, fields, patterns, step_size)


def times(series, final=True):
    return [frame.time for frame in series.read(final)]


@pytest.mark.parametrize("ending", [".vtu", ".vtp"])
def test_cells_keep_their_values_and_are_weighted_by_area(tmp_path, ending):
    velocity = np.column_stack([X, 2 * X, 0 * X])
    PLATE.write(tmp_path / f"a_1{ending}", {"T": 300 + X, "U": velocity}, stated_time=0.1)

    (frame,) = reader(tmp_path, ("T", "U")).read(final=True)

    assert frame.time == 0.1
    np.testing.assert_array_equal(frame.values["T"], 300 + X)
    np.testing.assert_array_equal(frame.values["U"], velocity)
    assert frame.mesh.mean(frame.values["T"]) == pytest.approx(300.5)
    assert X.mean() < 0.4


def test_values_at_points_stay_there_with_their_parts_of_the_cells(tmp_path):
    PLATE.write(tmp_path / "a_1.vtu", points={"T": PLATE.nodes[:, 0]}, stated_time=1)
    (frame,) = reader(tmp_path).read(final=True)
    np.testing.assert_array_equal(frame.values["T"], PLATE.nodes[:, 0])
    assert frame.mesh.mean(frame.values["T"]) == pytest.approx(0.5)
    image = frame.mesh.slice().image(frame.values["T"])
    assert (image[:, 0] == 0).all() and (image[:, -1] == 1).all()


def test_slice_shows_each_cell_where_it_lies(tmp_path):
    PLATE.write(tmp_path / "a_1.vtu", {"T": np.arange(16.0)}, stated_time=1)
    (frame,) = reader(tmp_path).read(final=True)
    plane = frame.mesh.slice()
    pixels = (np.arange(128) + 0.5) / 128
    columns, rows = (np.searchsorted(edges, pixels) - 1 for edges in (PLATE.x, PLATE.y))
    np.testing.assert_array_equal(plane.image(frame.values["T"]), 4 * rows[:, None] + columns)
    assert plane.plane == "at z = 0, with x to the right and y up"


def test_index_gives_the_times_and_joins_the_parts_of_a_frame(tmp_path):
    for name, value in (("a.vtu", 1.0), ("b.vtu", 3.0), ("unlisted_7.vtu", 9.0)):
        PLATE.write(tmp_path / name, {"T": np.full(16, value)}, stated_time=99)
    write_index(tmp_path / "run.pvd", [("a.vtu", 0.25), ("b.vtu", 0.25)])
    (frame,) = reader(tmp_path).read(final=True)
    assert (frame.time, frame.values["T"].tolist()) == (0.25, [1] * 16 + [3] * 16)


def test_number_in_a_name_is_a_time_only_by_the_step_size(tmp_path):
    for number in (10, 2):
        PLATE.write(tmp_path / f"a_{number}.vtu", {"T": X})
    assert times(reader(tmp_path, step_size=0.5)) == [1, 5]
    with pytest.raises(AdapterError, match=r"does not hold its time.*solver\.step_size"):
        times(reader(tmp_path))


def test_files_of_one_name_in_numbered_folders_are_a_series(tmp_path):
    for time in (0.5, 10, 2):
        (tmp_path / str(time)).mkdir()
        PLATE.write(tmp_path / str(time) / "cut.vtp", {"T": X}, stated_time=time)
    assert times(reader(tmp_path)) == [0.5, 2, 10]


def test_live_file_counts_once_it_is_whole_and_an_earlier_runs_never(tmp_path):
    for number in (1, 2):
        PLATE.write(tmp_path / f"a_{number}.vtu", {"T": X}, stated_time=number)
    whole, live = (tmp_path / "a_1.vtu").read_bytes(), reader(tmp_path)
    live.skip_existing()
    assert times(live, final=False) == []
    for size in (0, len(whole) // 2, len(whole) - 3):
        (tmp_path / "a_1.vtu").write_bytes(whole[:size])
        assert times(live, final=False) == []
    (tmp_path / "a_1.vtu").write_bytes(whole + b"\n")
    assert (times(live, final=False), times(live), live.left_out()) == ([1], [], [])


def test_file_that_is_cut_short_is_left_out_with_a_message(tmp_path):
    for number in (1, 2, 3):
        PLATE.write(tmp_path / f"a_{number}.vtu", {"T": X}, stated_time=number)
    (tmp_path / "a_2.vtu").write_bytes((tmp_path / "a_2.vtu").read_bytes()[:-40])
    series = reader(tmp_path)
    assert times(series) == [1, 3]
    assert list(map(str, series.left_out())) == [f"{tmp_path}: left out a_2.vtu: it is cut short"]


def test_bad_input_is_refused_with_its_remedy(tmp_path, monkeypatch):
    PLATE.write(tmp_path / "a_1.vtu", {"T": X}, {"p": PLATE.nodes[:, 0]}, stated_time=1)
    with pytest.raises(AdapterError, match=r"no field 'Temp'; name one of those found: T, p"):
        times(reader(tmp_path, ("Temp",)))
    with pytest.raises(AdapterError, match="some at points"):
        times(reader(tmp_path, ("T", "p")))
    PLATE.write(tmp_path / "b_1.vtu", {"T": X}, stated_time=1)
    with pytest.raises(AdapterError, match=r"two series.*solver\.watch"):
        times(reader(tmp_path))
    assert times(reader(tmp_path, patterns=["b_*.vtu"])) == [1]
    monkeypatch.setattr(limits, "MESH_CELLS", 15)
    with pytest.raises(AdapterError, match="16 cells are more than the limit of 15"):
        times(reader(tmp_path, patterns=["b_*.vtu"]))


def test_without_vtk_the_message_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(AdapterError, match="pip install vtk"):
        reader(tmp_path)


@pytest.mark.parametrize("has_index", [True, False])
def test_first_file_of_a_live_run_waits_for_an_index_or_a_second(tmp_path, has_index):
    series = reader(tmp_path)
    series.skip_existing()
    PLATE.write(tmp_path / "a_1.vtu", {"T": X}, stated_time=1)
    assert times(series, final=False) == []
    assert all(pattern.endswith(".pvd") for pattern in series.awaited_patterns)

    if has_index:
        write_index(tmp_path / "a.pvd", [("a_1.vtu", 0.5)])
    else:
        PLATE.write(tmp_path / "a_2.vtu", {"T": X}, stated_time=2)

    assert times(series, final=False) == ([0.5] if has_index else [1, 2])
    assert series.awaited_patterns == USUAL_PATTERNS
