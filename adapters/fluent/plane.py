"""The line or plane that a set of points lies in, and the box of the domain that they fill."""

import itertools
import math

import numpy as np

from adapters.rows import Array

_THIN = 1e-4  # of the longest side
_NOISE = 2e-6  # of a coordinate that has been through single precision
_TIE = 1e-3  # between components of a direction


class NoGrid(Exception):
    """Points that cannot be put on a grid, with the fault and its mend."""


def flatten(points: Array) -> Array:
    """The points (point, axis) in one or two coordinates that do not depend on the mesh."""
    centred = points - points.mean(axis=0)
    directions = np.linalg.eigh(centred.T @ centred).eigenvectors.T[::-1]  # the widest first
    sides = np.ptp(centred @ directions.T, axis=0)
    noise = min(_NOISE * np.abs(points).max(), 100 * _THIN * sides.max())
    spanned = directions[sides > _THIN * sides.max() + noise]
    if not len(spanned):
        raise NoGrid("it holds a single point; write a report file for it")
    if len(spanned) > 2:
        raise NoGrid("its points are not in one plane; export one plane or one line to a series")
    return points @ _axes_within(spanned).T


def box(points: Array, centres: bool) -> Array:
    """The lowest and the highest corner. Cells' `centres` stop short of the domain's edges."""
    if not centres:
        return np.array([points.min(axis=0), points.max(axis=0)])
    axes = range(points.shape[1])
    return np.array([[sign * _low_edge(sign * points, axis) for axis in axes] for sign in (1, -1)])


def _axes_within(spanned: Array) -> Array:
    """The case's own axes that lie nearest to the line or plane, turned into it."""
    shadows = spanned.T @ spanned  # each axis, projected
    lengths = np.diag(shadows) - _TIE * np.arange(len(shadows))
    chosen = np.sort(np.argsort(-lengths)[: len(spanned)])
    axes, signs = np.linalg.qr(shadows[:, chosen])
    result: Array = (axes * np.sign(np.diag(signs))).T
    return result


def _low_edge(points: Array, axis: int) -> float:
    """The roundest number that is about half a cell below the lowest centre."""
    lowest = points[points[:, axis].argmin()]
    offsets = points - lowest
    distances = np.linalg.norm(offsets, axis=1)
    inward = offsets[:, axis] > distances / math.sqrt(2)
    if not inward.any():
        return float(lowest[axis])
    cell = offsets[inward, axis][distances[inward].argmin()]
    return _roundest(lowest[axis] - 0.75 * cell, lowest[axis] - 0.15 * cell)


def _roundest(low: float, high: float) -> float:
    powers = itertools.count(math.ceil(math.log10(max(abs(low), abs(high)))) + 1, -1)
    units = (share * 10.0**power for power in powers for share in (1, 0.5))
    return next(edge for unit in units if (edge := math.ceil(low / unit) * unit) <= high)
