"""Frames and rows of numbers, each at their own times."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters import AdapterError, Rows, limits
from adapters.fields.mesh import Frame, Mesh
from adapters.fields.rows import RowsWithMeans, as_column

MESH = Mesh(np.eye(2, 3), np.array([3.0, 1.0]))
MEAN = as_column("T")


def frame(time, values=None, mesh=MESH):
    return Frame(time, {"T": np.array([time, 5 * time] if values is None else values)}, mesh)


def numbers(times):
    return Rows(np.array(times, float), {"drag": -np.array(times, float)})


@given(st.permutations(["row"] * 12 + ["frame"] * 3))
def test_every_row_is_kept_in_whatever_order_rows_and_frames_come(order):
    joined, given_rows = RowsWithMeans("here", ("T",), has_numbers=True), []
    row_times, frame_times = iter(range(1, 13)), iter([2.0, 6.5, 10.0])
    for kind in order:
        if kind == "row":
            joined.add_numbers(numbers([next(row_times)]))
        else:
            joined.add_frame(frame(next(frame_times)))
        given_rows.append(joined.take(False, "time"))
    given_rows.append(joined.take(True, "time"))

    found = [rows for rows in given_rows if rows]
    assert np.concatenate([rows.values["drag"] for rows in found]).tolist() == [*range(-1, -13, -1)]
    means = np.concatenate([rows.values[MEAN] for rows in found])
    np.testing.assert_allclose(means, [4, *range(4, 21, 2), np.nan, np.nan])


@pytest.mark.parametrize(("previous", "start"), [(99.0, [99.0]), (0.0, []), (None, [])])
def test_run_with_no_numbers_starts_at_the_state_just_before_its_first_frame(previous, start):
    joined = RowsWithMeans("here", ("T",), has_numbers=False)
    joined.add_frame(replace(frame(100.0), previous=previous))
    joined.add_frame(replace(frame(101.0), previous=100.0))
    assert joined.take(False, "time").times.tolist() == [*start, 100, 101]
    joined.add_frame(replace(frame(102.0), previous=101.0))
    assert joined.take(True, "time").times.tolist() == [102]


def test_row_that_differs_from_its_frame_only_by_rounding_does_not_wait():
    joined = RowsWithMeans("here", ("T",), has_numbers=True)
    joined.add_frame(frame(0.333333, [1.0, 1.0]))
    joined.add_numbers(numbers([1 / 3, 0.334]))
    assert joined.take(False, "time").values[MEAN].tolist() == [1.0]


def test_frame_of_a_restart_replaces_the_later_ones():
    joined = RowsWithMeans("here", ("T",), has_numbers=False)
    for time in (1.0, 2.0, 3.0):
        joined.add_frame(frame(time))
    assert joined.take(False, "time").times.tolist() == [1, 2, 3]
    joined.add_frame(frame(2.0, [7.0, 7.0]))
    rows = joined.take(False, "time")
    assert (rows.times.tolist(), rows.values[MEAN].tolist()) == ([2], [7])


def test_frame_that_is_not_numbers_is_told_from_a_missing_one():
    joined = RowsWithMeans("here", ("T",), has_numbers=True)
    joined.add_frame(frame(1.0))
    joined.add_frame(frame(3.0, [np.nan, 1.0]))
    joined.add_numbers(numbers([1, 2, 3, 4]))
    np.testing.assert_array_equal(joined.take(True, "t").values[MEAN], [2, np.inf, np.inf, np.nan])


def test_mean_of_a_vector_is_that_of_its_length():
    assert MESH.mean(np.array([[3.0, 4, 0], [0, 0, -1]])) == 4


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (frame(3.0, mesh=Mesh(MESH.centres + 1, MESH.sizes)), "mesh has moved or changed at 3"),
        (frame(3.0, [1.0, 2.0, 3.0]), "mesh has moved or changed at 3"),
        (frame(3.0, np.ones((2, 6))), "T has 6 components"),
    ],
)
def test_frame_that_does_not_fit_is_refused(bad, message):
    joined = RowsWithMeans("here", ("T",), has_numbers=False)
    joined.add_frame(frame(1.0))
    with pytest.raises(AdapterError, match=message):
        joined.add_frame(bad)


def test_frames_past_the_limit_are_refused():
    joined = RowsWithMeans("here", ("T",), has_numbers=False)
    for time in range(limits.FRAMES):
        joined.add_frame(frame(float(time)))
    with pytest.raises(AdapterError, match="more than 1,000 frames"):
        joined.add_frame(frame(1e6))
