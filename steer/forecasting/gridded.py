"""Runs in the form that forecasters work on: sampled at the grid's times."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from steer.series import Array, Point, Series, flat
from steer.stopping.problem import Problem, RunSoFar
from steer.stopping.quantity import Quantity

_NUMBERS_AT_ONCE = 2_000_000  # of the runs that are forecast together
_MOST_AT_ONCE = 256  # runs


@dataclass(frozen=True)
class GriddedRun:
    """A run's rows, and its curves on the grid as far as those rows go."""

    point: Point
    coordinates: Array  # of the point
    rows: Series  # numbers only
    times: Array  # the grid's, to the end
    curves: tuple[Array, ...]  # each time, element; one for each of `curve_quantities`
    seen: NDArray[np.int64]  # how many rows it had, at each checkpoint that it has reached
    mask: Array | None
    cache: dict[Any, Any]
    frames: Series | None = None  # as in `RunSoFar`

    @classmethod
    def of(cls, problem: Problem, run: RunSoFar) -> Self:
        problem.check_shapes(run.rows)
        grid, numbers = problem.grid, run.rows.numbers()
        values = {
            q.name: numbers.values.get(q.name, np.empty((0, *problem.shapes[q.name])))
            for q in problem.quantities
        }
        rows, times = Series(numbers.times, values), grid.times(run.end)
        curves = [grid.resample(rows.times, one, run.end) for one in values.values()]
        reached = times[: len(curves[0])]
        for quantity in with_own_curve(problem):
            window = quantity.window * (run.end - grid.start)
            known = run.cache.setdefault((quantity.name, quantity.measure, window), {})
            curves.append(_answers_so_far(quantity, rows, reached, window, known))
        seen = grid.rows_seen(rows.times, run.end)
        coordinates = problem.coordinates(run.point)
        return cls(
            run.point,
            coordinates,
            rows,
            times,
            tuple(curves),
            seen,
            run.mask,
            run.cache,
            run.frames,
        )

    @property
    def checkpoint(self) -> int:
        """The latest that it has reached."""
        return len(self.seen) - 1


def with_own_curve(problem: Problem) -> list[Quantity]:
    """The quantities whose answer so far is a curve of its own. A field's is not."""
    numbers = (q for q in problem.quantities if not problem.shapes[q.name])
    return [quantity for quantity in numbers if quantity.measure.has_own_curve]


def curve_quantities(problem: Problem) -> list[Quantity]:
    """The quantity of each of a run's curves."""
    return [*problem.quantities, *with_own_curve(problem)]


def _answers_so_far(
    quantity: Quantity,
    rows: Series,
    at: Array,
    window: float,
    known: dict[tuple[float, int], Array],
) -> Array:
    """`known` has answers by their time and number of rows, and gains the new ones."""
    values, measure = flat(rows.values[quantity.name]), quantity.measure
    stops = np.searchsorted(rows.times, at, "right").clip(1)
    starts = (np.searchsorted(rows.times, at - window) - 1).clip(0)
    for start, stop, time in zip(starts, stops, at, strict=True):
        if (time, stop) not in known:
            inside = slice(start, stop)
            known[time, stop] = measure.answer_so_far(
                rows.times[inside], values[inside], time - window
            )
    return np.array([known[key] for key in zip(at, stops, strict=True)]).reshape(len(at), 1)


def stacked(runs: Sequence[GriddedRun], times: int) -> tuple[Array, list[Array]]:
    """Coordinates (run, coordinate) and curves (run, time, element), NaN after a run's rows."""
    stacks = [np.full((len(runs), times, curve.shape[1]), np.nan) for curve in runs[0].curves]
    for number, run in enumerate(runs):
        for stack, curve in zip(stacks, run.curves, strict=True):
            stack[number, : len(curve)] = curve[:times]
    return np.array([run.coordinates for run in runs]), stacks


def batch_size(problem: Problem) -> int:
    """How many runs to forecast together, so that fields do not fill the memory."""
    elements = sum(int(np.prod(shape)) for shape in problem.shapes.values())
    numbers = len(problem.grid.shares) * (elements + len(with_own_curve(problem)))
    return int(np.clip(_NUMBERS_AT_ONCE // numbers, 1, _MOST_AT_ONCE))
