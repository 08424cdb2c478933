"""Where the calibration runs lie: in parameters, in rows and in geometry.

The risk is known only for runs like them. A run is like them if it is no further from its nearest
than any of them is from its own nearest.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from steer.series import Array
from steer.stopping.decision import Reason

MOST_RUNS = 500  # comparing all with all costs the square of this
_TIE = 1 + 1e-4  # the next point of an even grid is as near as its neighbours, to printed digits
_SAME = 1e-9  # a distance that is only rounding

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Positions:
    """Some runs, in the coordinates in which a forecaster tells them apart."""

    points: Array  # run, coordinate
    rows: Array  # run, time, feature; NaN after a run's last row
    solids: Flags  # run, cell; no cells if the forecaster does not use the geometry

    def __getitem__(self, runs: NDArray[np.int64]) -> "Positions":
        return Positions(self.points[runs], self.rows[runs], self.solids[runs])

    @classmethod
    def joined(cls, parts: "list[Positions]") -> Self:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))


@dataclass(frozen=True)
class Domain:
    """The calibration runs' positions, and how far from them a new run may lie."""

    points: Array  # run, coordinate
    rows: Array  # run, time, feature
    solid_share: Array  # cell: the share of the runs in which it is solid
    point_reach: Array  # one number: the widest gap between the runs' points
    row_reach: Array  # checkpoint: the widest gap between their rows so far
    solid_reach: Array  # one number: the most cells in which one of them is unlike all the others

    @classmethod
    def around(cls, runs: Positions, lengths: list[int]) -> tuple[Self, Flags]:
        """The domain, and as run, checkpoint whether each run lies outside that of the others.

        `lengths` are the times that a run has at each checkpoint.
        """
        kept = np.random.default_rng(0).permutation(len(runs.points))[:MOST_RUNS]
        points, rows = runs.points[kept], runs.rows[kept]
        scaled = _unit_scaled(points, points) if len(points) else points
        row_reach = []
        for length in lengths:
            there, prefixes = _prefixes(rows, length)
            row_reach.append(_widest_gap(prefixes, points[there]))
        lone_cells = _lone_cells(runs.solids)
        domain = cls(
            points,
            rows,
            runs.solids.sum(0) / max(len(runs.solids), 1),
            np.array([_widest_gap(scaled, points)]),
            np.array(row_reach),
            np.array([lone_cells.max(initial=0)], float),
        )
        outside = np.zeros((len(runs.points), len(lengths)), bool)
        if not len(points):
            return domain, outside
        far_point = domain._far_points(runs.points)
        lone_point = outside_the_others(scaled, points)
        for checkpoint, length in enumerate(lengths):
            outside[:, checkpoint] = far_point | domain._far_rows(runs.rows, checkpoint, length)
            there, prefixes = _prefixes(rows, length)
            outside[kept, checkpoint] = lone_point
            outside[kept[there], checkpoint] |= outside_the_others(prefixes, points[there])
        runner_up = np.sort(np.append(lone_cells, 0))[-2]
        outside[lone_cells > runner_up] = True
        return domain, outside

    def outside(
        self, runs: Positions, checkpoints: NDArray[np.int64], lengths: list[int]
    ) -> list[Reason | None]:
        """How each new run, at its own checkpoint, lies outside the domain, if it does."""
        far_rows = np.zeros(len(checkpoints), bool)
        for checkpoint in set(checkpoints.tolist()):
            there = checkpoints == checkpoint
            far_rows[there] = self._far_rows(runs.rows[there], checkpoint, lengths[checkpoint])
        # A moved or larger solid shows in cells that are unlike that cell in every known run.
        new_cells = (self.solid_share == ~runs.solids).sum(1)
        unlike = {
            Reason.UNLIKE_IN_PARAMETERS: self._far_points(runs.points),
            Reason.UNLIKE_IN_GEOMETRY: new_cells > self.solid_reach[0],
            Reason.UNLIKE_IN_ROWS: far_rows,
        }
        return [
            next((reason for reason, flags in unlike.items() if flags[run]), None)
            for run in range(len(checkpoints))
        ]

    def _far_points(self, points: Array) -> Flags:
        if not len(self.points):
            return np.ones(len(points), bool)
        new, known = _unit_scaled(points, self.points), _unit_scaled(self.points, self.points)
        return beyond(nearest(new, known), self.point_reach)

    def _far_rows(self, rows: Array, checkpoint: int, length: int) -> Flags:
        new = rows[:, :length].reshape(len(rows), -1)
        known = _prefixes(self.rows, length)[1]
        return beyond(nearest(new, known), self.row_reach[checkpoint])


def nearest(new: Array, known: Array) -> Array:
    """Each new run's distance to the nearest known one. Both are run, coordinate."""
    return np.asarray(cdist(new, known).min(1, initial=np.inf))


def beyond(distance: Array, reach: float | Array) -> Flags:
    """A distance that is not a number is beyond any reach."""
    return np.asarray(~(distance <= reach * _TIE + _SAME))


def outside_the_others(known: Array, points: Array) -> Flags:
    """For each known run, whether it lies outside the domain of all the others."""
    if len(known) < 3:
        return np.ones(len(known), bool)
    distances = _distances(known, points)
    neighbour = distances.argmin(1)
    first, second = np.partition(distances, 1, axis=1)[:, :2].T
    widest, runner_up = np.argsort(first)[::-1][:2]
    reach = np.full(len(known), first[widest])
    reach[widest] = first[runner_up]
    np.maximum.at(reach, neighbour, second)  # without its neighbour, a run has its second nearest
    return beyond(first, reach)


def _widest_gap(known: Array, points: Array) -> float:
    """The furthest that a known run is from the nearest one at another point."""
    return float(_distances(known, points).min(1).max()) if len(known) > 1 else 0.0


def _distances(known: Array, points: Array) -> Array:
    """Between runs. Repeats of a point are no neighbours, unless there is only one point."""
    repeats = cdist(points, points) == 0
    if repeats.all():
        repeats = np.eye(len(known), dtype=bool)
    return np.where(repeats, np.inf, cdist(known, known))


def _unit_scaled(values: Array, known: Array) -> Array:
    """Each column over the known runs' range. Where they all agree, any difference is far."""
    low, width = known.min(0), np.ptp(known, axis=0)
    rounding = 1e-6 * np.abs(low) + 1e-12
    return np.asarray((values - low) / np.where(width > 0, width, rounding))


def _prefixes(rows: Array, length: int) -> tuple[Flags, Array]:
    """Which runs have so many times, and those times of each as one vector."""
    prefixes = rows[:, :length].reshape(len(rows), length * rows.shape[2])
    there = np.asarray(np.isfinite(prefixes).all(1))
    return there, prefixes[there]


def _lone_cells(solids: Flags) -> NDArray[np.int64]:
    """For each run, in how many cells it alone is solid, or it alone is fluid."""
    solid_in = solids.sum(0)
    alike = np.where(solids, solid_in, len(solids) - solid_in)
    return np.asarray((alike == 1).sum(1))
