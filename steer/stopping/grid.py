"""The common times that surrogates see every run at, and the checkpoints among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from steer.series import Array, Series, flat, interpolate

CHECKPOINTS = 40  # in a whole run
FIRST_CHECKPOINT = 2  # that can stop a run: number 0 sees no row, and number 1 only the first
MOST_TIMES = 201
_LAST_CHECKPOINT = 0.95  # of a run: past that, a stop is all risk
_OWN_TIMES = range(5, 1025)  # so many times, if all runs share them, are kept as they are
_WIDEST_STEP = 3  # mean steps, between times that are kept
_ROWS_TO_SMOOTH = 8  # between two of the grid's times
_ROUNDING = 1e-6  # of a run's length: solvers print times with few digits


@dataclass(frozen=True)
class Grid:
    """The shares of a run's length at which every run is sampled."""

    start: float
    shares: tuple[float, ...] = tuple(np.linspace(0, 1, MOST_TIMES).tolist())
    checkpoints: int = CHECKPOINTS

    @classmethod
    def fitting(cls, start: float, runs: Sequence[Array]) -> "Grid":
        """For whole runs with rows at these times."""
        shares = [(times - start) / (times[-1] - start) for times in runs]
        first = shares[0]
        shared = all(len(s) == len(first) and np.allclose(s, first, 0, _ROUNDING) for s in shares)
        is_even = np.diff(first).max(initial=0) <= _WIDEST_STEP / len(first)
        if shared and is_even and len(first) in _OWN_TIMES:
            return cls(start, tuple(first.tolist()))
        count = np.clip(np.median([len(s) for s in shares]), CHECKPOINTS + 1, MOST_TIMES)
        return cls(start, tuple(np.linspace(0, 1, int(count)).tolist()))

    def times(self, end: float) -> Array:
        return np.asarray((1 - self.share_array) * self.start + self.share_array * end)

    @cached_property
    def share_array(self) -> Array:
        return np.array(self.shares)

    @cached_property
    def lengths(self) -> list[int]:
        """How many times a forecast sees at each checkpoint."""
        marks = np.arange(1, self.checkpoints) / self.checkpoints
        marks = marks[marks <= _LAST_CHECKPOINT]
        lengths = np.searchsorted(self.shares, marks + _ROUNDING).tolist()
        return sorted({0, 1, *lengths})

    def rows_seen(self, times: Array, end: float) -> NDArray[np.int64]:
        """For each checkpoint that rows at `times` have reached, how many of them it took."""
        seen = np.searchsorted(times, self.checkpoint_times(end)) + 1
        return np.concatenate([[0], seen[seen <= len(times)]])

    def checkpoint_times(self, end: float) -> Array:
        """The time that a row must reach, for each checkpoint that sees rows."""
        times: Array = self.times(end)[np.array(self.lengths[1:]) - 1]
        return times - _ROUNDING * (end - self.start)

    def checkpoint_rows(self, times: Array, end: float) -> list[int]:
        """After how many of these rows a stop is considered. A row may pass several checkpoints."""
        return sorted(set(self.rows_seen(times, end)[FIRST_CHECKPOINT:].tolist()))

    def resample(self, times: Array, values: Array, end: float) -> Array:
        """As time, element, for the grid's times that the rows have reached.

        A value depends on no row after the first one at or past its time, so a prefix of the rows
        gives a prefix of the result.
        """
        at, rounding = self.times(end), _ROUNDING * (end - self.start)
        if not len(times):
            return flat(values)
        at = at[at - rounding <= times[-1]]
        last = np.searchsorted(times, at - rounding)
        at, values = np.minimum(at, times[last]), flat(values)
        result = interpolate(at, times, values)
        many = np.flatnonzero(np.diff(last) >= _ROWS_TO_SMOOTH) + 1
        if len(many):
            result[many] = _smoothed(times, values, at[many], last[many - 1], last[many])
        return result

    def to_end(self, rows: Series, end: float, whole: bool, steady: bool) -> Series:
        """The rows up to `end`. A whole run gets a row there, holding its last value if need be.

        A steady run keeps its rows past `end`: a forecast is judged against its last.
        """
        if whole and steady and rows.times[-1] > end:
            return rows
        inside = rows[rows.times < end - _ROUNDING * (end - self.start)]
        if not whole:
            return inside
        later = self.times(end)
        later = later[(later > rows.times[-1]) | (later == end)]
        values = {}
        for name, old in rows.values.items():
            new = interpolate(later, rows.times, flat(old)).reshape(-1, *old.shape[1:])
            values[name] = np.concatenate([inside.values[name], new])
        return Series(np.concatenate([inside.times, later]), values)


def _smoothed(
    times: Array, values: Array, at: Array, first: NDArray[np.int64], last: NDArray[np.int64]
) -> Array:
    """A parabola through each stretch of rows, at its time: noise averages out with no lag."""
    counts = last - first + 1
    starts, stretch = np.cumsum(counts) - counts, np.repeat(np.arange(len(at)), counts)
    rows = np.arange(len(stretch)) + (first - starts)[stretch]
    offsets = (times[rows] - at[stretch]) / (times[last] - times[first])[stretch]
    powers = np.vander(offsets, 5, increasing=True)
    normal = np.add.reduceat(powers, starts)[:, np.add.outer(range(3), range(3))]
    constant = np.linalg.solve(normal + 1e-12 * np.eye(3), np.eye(3)[0])
    weights = np.einsum("rk,rk->r", powers[:, :3], constant[stretch])
    change = values[rows] - values[last][stretch]
    fitted = np.add.reduceat(weights[:, None] * change, starts)
    bounds = np.minimum.reduceat(change, starts), np.maximum.reduceat(change, starts)
    return np.asarray(values[last] + np.clip(fitted, *bounds))
