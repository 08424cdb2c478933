"""Whether a run is like those that the risk was calibrated on."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from steer.series import Array

_TIE = 1 + 1e-4  # the next point of an even grid is as near as its neighbours, to printed digits


def nearest(new: Array, known: Array) -> Array:
    """Each new run's distance to the nearest known one. Both are run, coordinate."""
    return np.asarray(cdist(new, known).min(1, initial=np.inf))


def _apart(known: Array, points: Array) -> Array:
    """Distances between runs. Repeats of a point are no neighbours, unless there is only one."""
    repeats = cdist(points, points) == 0
    repeats = np.eye(len(known), dtype=bool) if repeats.all() else repeats
    return np.where(repeats, np.inf, cdist(known, known))


def gaps(known: Array, points: Array) -> Array:
    """Each known run's distance to the nearest one at another point."""
    return np.asarray(_apart(known, points).min(1, initial=np.inf))


def strange(distance: Array, reach: float | Array) -> NDArray[np.bool_]:
    """`reach` is the widest gap among the calibration runs."""
    return np.asarray(~(distance <= reach * _TIE + 1e-9))


def strange_among_the_others(known: Array, points: Array) -> NDArray[np.bool_]:
    """For each known run, whether it would be strange to a study of all the others."""
    if len(known) < 3:
        return np.ones(len(known), bool)
    distances = _apart(known, points)
    neighbour = distances.argmin(1)
    first, second = np.partition(distances, 1, axis=1)[:, :2].T
    widest, runner_up = np.argsort(first)[::-1][:2]
    reach = np.full(len(known), first[widest])
    reach[widest] = first[runner_up]
    np.maximum.at(reach, neighbour, second)  # without its neighbour, a run has its second nearest
    return strange(first, reach)


def unit_scaled(values: Array, known: Array) -> Array:
    """Each column over the known runs' range. Where they all agree, any difference is far."""
    low, width = known.min(0), np.ptp(known, axis=0)
    return np.asarray((values - low) / np.where(width > 0, width, 1e-6 * np.abs(low) + 1e-12))
