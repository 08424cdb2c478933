"""Where the calibration runs lie, in parameters and in rows. Outside it the risk is unknown."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from steer.series import Array
from steer.stopping import novelty

MOST_RUNS = 500  # comparing all with all costs the square of this
MODES = 8  # of a field


@dataclass(frozen=True)
class Territory:
    points: Array  # run, coordinate
    rows: Array  # run, time, channel; NaN after a failed run's last row
    reach: Array  # stage: the widest gap between runs' rows
    point_reach: Array  # one number

    @classmethod
    def of(cls, points: Array, rows: Array, lengths: list[int]) -> "Territory":
        scaled = novelty.unit_scaled(points, points) if len(points) else points
        reach = [
            _widest(known, points[there]) for there, known in map(partial(_prefixes, rows), lengths)
        ]
        return cls(points, rows, np.array(reach), np.array([_widest(scaled, points)]))

    def strange_points(self, points: Array) -> NDArray[np.bool_]:
        if not len(self.points):
            return np.ones(len(points), bool)
        new, known = (novelty.unit_scaled(p, self.points) for p in (points, self.points))
        return novelty.strange(novelty.nearest(new, known), self.point_reach)

    def strange_rows(self, rows: Array, stage: int, length: int) -> NDArray[np.bool_]:
        new = rows[:, :length].reshape(len(rows), -1)
        distance = novelty.nearest(new, _prefixes(self.rows, length)[1])
        return novelty.strange(distance, self.reach[stage])

    def strange_members(self, length: int) -> NDArray[np.bool_]:
        """For each of its own runs, whether the others would have found it strange."""
        scaled = novelty.unit_scaled(self.points, self.points)
        strange = novelty.strange_among_the_others(scaled, self.points)
        there, prefixes = _prefixes(self.rows, length)
        strange[there] |= novelty.strange_among_the_others(prefixes, self.points[there])
        return strange


def survey(points: Array, rows: Array, lengths: list[int]) -> tuple[Territory, NDArray[np.bool_]]:
    """The calibration runs' territory, and whether each is strange to it at each stage."""
    kept = np.random.default_rng(0).permutation(len(points))[:MOST_RUNS]
    known = Territory.of(points[kept], rows[kept], lengths)
    strange = np.zeros((len(points), len(lengths)), bool)
    far = known.strange_points(points)
    for stage, length in enumerate(lengths if len(points) else []):
        strange[:, stage] = far | known.strange_rows(rows, stage, length)
        strange[kept, stage] = known.strange_members(length)
    return known, strange


def _prefixes(rows: Array, length: int) -> tuple[NDArray[np.bool_], Array]:
    prefixes = rows[:, :length].reshape(len(rows), length * rows.shape[2])
    there = np.asarray(np.isfinite(prefixes).all(1))
    return there, prefixes[there]


def _widest(known: Array, points: Array) -> float:
    return float(novelty.gaps(known, points).max()) if len(known) > 1 else 0.0
