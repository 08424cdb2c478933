"""Rows as the prior takes them: on evenly spaced nodes, whatever their own number and spacing."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

FEWEST_NODES, MOST_NODES = 21, 201  # in a whole run
FEWEST_SEEN = 3  # nodes, to forecast from
BEHAVIOURS = "transient", "steady", "stationary", "periodic"
_ROWS_TO_AVERAGE = 4  # between two nodes
ROUNDING = 1e-4  # of the nodes' spacing: solvers print times with few digits


@dataclass(frozen=True)
class Curves:
    """Values at the nodes, and how far the rows since the node before stray from them.

    All three have the same axes, with the nodes last.
    """

    values: Array
    above: Array
    below: Array

    @classmethod
    def of_rows(cls, times: Array, rows: Array, nodes: Array) -> Self:
        """At the nodes that the rows have reached. `rows` have the axes ..., time.

        Where rows are dense they are averaged, so that neither noise nor a fast swing is sampled.
        No node depends on a row after the first one at or past it.
        """
        rounding = ROUNDING * (nodes[1] - nodes[0])
        nodes = nodes[nodes - rounding <= times[-1]]
        values = _interpolated(nodes, times, rows)
        ends = np.searchsorted(times, nodes + rounding, "right")
        counts = np.diff(ends, prepend=ends[0])
        filled = np.flatnonzero(counts)
        above, below = np.zeros_like(values), np.zeros_like(values)
        if not len(filled):
            return cls(values, above, below)
        steps = np.diff(times[: ends[-1]], prepend=times[0])[ends[0] :]
        times, rows = times[ends[0] : ends[-1]], rows[..., ends[0] : ends[-1]]
        starts = ends[filled - 1] - ends[0]

        durations = np.maximum(np.add.reduceat(steps, starts), np.finfo(float).tiny)
        means = np.add.reduceat(rows * steps, starts, -1) / durations
        middles = np.add.reduceat(times * steps, starts) / durations
        dense = np.flatnonzero(counts[filled][1:] >= _ROWS_TO_AVERAGE) + 1
        ahead = (nodes[filled[dense]] - middles[dense]) / (middles[dense] - middles[dense - 1])
        trend = means[..., dense] - means[..., dense - 1]
        values[..., filled[dense]] = means[..., dense] + np.minimum(ahead, 1) * trend

        strays = rows - _interpolated(times, nodes, values)
        above[..., filled] = np.maximum.reduceat(strays, starts, -1).clip(0)
        below[..., filled] = -np.minimum.reduceat(strays, starts, -1).clip(None, 0)
        return cls(values, above, below)

    @classmethod
    def of_values(cls, values: Array) -> Self:
        """For curves that are known only at the nodes."""
        return cls(values, np.zeros_like(values), np.zeros_like(values))

    @classmethod
    def joined(cls, parts: "list[Curves]", axis: int) -> Self:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(column, axis) for column in columns))

    def __getitem__(self, index: object) -> "Curves":
        return Curves(*(array[index] for array in vars(self).values()))

    def on_nodes(self, count: int) -> "Curves":
        """A whole run's, on so many nodes."""
        own = np.linspace(0, 1, self.values.shape[-1])
        if len(own) == count:
            return self
        nodes = np.linspace(0, 1, count)
        moved = Curves.of_rows(own, self.values, nodes)
        above, below = (_interpolated(nodes, own, one) for one in (self.above, self.below))
        return Curves(moved.values, moved.above + above, moved.below + below)

    def in_units(self, origin: Array, unit: Array) -> "Curves":
        """`origin` and `unit` have no axis of nodes."""
        origin, unit = origin[..., None], unit[..., None]
        return Curves((self.values - origin) / unit, self.above / unit, self.below / unit)


@dataclass(frozen=True)
class Question:
    """A batch of runs to forecast. They have the same numbers of nodes, curves and known runs."""

    run: Curves  # batch, curve, node so far
    known: Curves  # batch, curve, known run, node: the whole runs beside it
    points: Array  # batch, known runs and then the run itself, coordinate; of order one
    borrowed: NDArray[np.bool_]  # batch, known run: it is of another case
    unit: Array  # batch, curve: about the tolerance
    window: Array  # batch, curve: the share of the run, at its end, whose average is wanted
    behaviour: NDArray[np.int64]  # batch: an index of BEHAVIOURS
    # curve: its own index or, for an answer so far such as an amplitude, that of its quantity
    source: NDArray[np.int64]

    @property
    def seen(self) -> int:
        return int(self.run.values.shape[-1])

    @property
    def nodes(self) -> int:
        return int(self.known.values.shape[-1])

    def in_units(self, units: Array) -> "Question":
        """A question about one run, as a batch in each of these units (batch, curve)."""
        again = np.zeros(len(units), int)
        return Question(
            self.run[again],
            self.known[again],
            self.points[again],
            self.borrowed[again],
            units,
            self.window[again],
            self.behaviour[again],
            self.source,
        )

    @property
    def window_weights(self) -> Array:
        """Batch, curve, later node: its part in the window's average, by the trapezoidal rule."""
        length = self.window[..., None] * (self.nodes - 1)
        from_the_end = np.arange(self.nodes - self.seen)[::-1]
        inside = np.minimum(from_the_end + 0.5, length) - np.maximum(from_the_end - 0.5, 0)
        return np.asarray(inside.clip(0) / length)


def _interpolated(at: Array, times: Array, values: Array) -> Array:
    place = np.interp(at, times, np.arange(len(times)))
    before = place.astype(int)
    low, high = values[..., before], values[..., np.minimum(before + 1, len(times) - 1)]
    return np.asarray(low + (place - before) * (high - low))
