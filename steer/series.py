"""The rows of one run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Point = Mapping[str, float | str]

_START = 0.1  # of a run, in which start-up spikes can be many times the answer


@dataclass(frozen=True)
class Series:
    """Rows of one run: their times, and each quantity's values at those times."""

    times: Array  # row; strictly increasing
    values: Mapping[str, Array]  # by quantity; row, then a field's own axes

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> "Series":
        return Series(self.times[rows], {name: v[rows] for name, v in self.values.items()})

    @property
    def row_bytes(self) -> int:
        return 8 + sum(values[:1].nbytes for values in self.values.values())

    @property
    def has_fields(self) -> bool:
        return any(values.ndim > 1 for values in self.values.values())

    def finite(self) -> NDArray[np.bool_]:
        """For each row, whether it holds numbers only."""
        rows = np.ones(len(self), bool)
        for values in self.values.values():
            rows &= np.isfinite(values).all(axis=tuple(range(1, values.ndim)))
        return rows

    def numbers(self) -> "Series":
        """Without the rows that have a gap."""
        has_none = all(np.isfinite(values).all() for values in self.values.values())
        return self if has_none else self[self.finite()]

    def ending_at(self, end: float) -> "Series":
        """With a last row at `end`: interpolated if the rows go further, and else held."""
        before, at = self[: int(np.searchsorted(self.times, end))], np.array([end])
        values = {}
        for name, old in self.values.items():
            last = interpolate(at, self.times, flat(old)).reshape(1, *old.shape[1:])
            values[name] = np.concatenate([before.values[name], last])
        return Series(np.append(before.times, end), values)


NO_ROWS = Series(np.empty(0), {})


class Growing:
    """Rows as they arrive, at a cost in proportion to the new ones."""

    def __init__(self) -> None:
        self._room = NO_ROWS
        self._count = 0

    @property
    def series(self) -> Series:
        return self._room[: self._count]

    def add(self, rows: Series) -> int:
        """Put `rows` in place of those at or after its first time; return where they start."""
        if not len(rows):
            return self._count
        first = int(np.searchsorted(self._room.times[: self._count], rows.times[0]))
        count = first + len(rows)
        if count > len(self._room):
            self._enlarge(rows, first, 2 * count)
        for name, room in self._room.values.items():
            room[first:count] = rows.values[name]
        self._room.times[first:count] = rows.times
        self._count = count
        return first

    def _enlarge(self, like: Series, keep: int, size: int) -> None:
        values = {name: np.empty((size, *v.shape[1:])) for name, v in like.values.items()}
        old, self._room = self._room[:keep], Series(np.empty(size), values)
        self._room.times[:keep] = old.times
        for name, kept in old.values.items():
            values[name][:keep] = kept


def after_start(times: Array) -> slice:
    """The rows after the start of a whole run."""
    return slice(int(np.searchsorted(times, times[0] + _START * (times[-1] - times[0]))), None)


def flat(values: Array) -> Array:
    """As row, element: a number is a field of one element."""
    return values.reshape(len(values), math.prod(values.shape[1:]))


def interpolate(at: Array, times: Array, values: Array) -> Array:
    """Linear along the last axis but one, which is time; constant beyond its ends."""
    place = np.interp(at, times, np.arange(len(times)))
    before = place.astype(int)
    low = values[..., before, :]
    if (place == before).all():
        return low
    after = np.minimum(before + 1, len(times) - 1)
    result: Array = low + (place - before)[:, None] * (values[..., after, :] - low)
    return result


def joined(times: Array, values: Array, later: Array, rest: Array) -> tuple[Array, Array]:
    """Simulated rows, then a forecast of the `later` times. Leading axes of `rest` are kept."""
    seen = np.broadcast_to(values, (*rest.shape[:-2], *values.shape))
    return np.concatenate([times, later]), np.concatenate([seen, rest], -2)
