"""A regular grid over an unstructured mesh."""

import numpy as np
from numpy.typing import NDArray

from adapters import limits
from adapters.fluent.plane import NoGrid, box, flatten
from adapters.fluent.weights import weights
from adapters.rows import Array

# The shorter side has half as many cells for each of these aspect ratios that is passed. With
# so few shapes to choose from, another mesh of the same domain gets the same one.
_HALVINGS = (1.7, 3.4)
_SAME_PLACE = 1e-9  # of the longest side


class Grid:
    """An image's axes are (y, x), both rising, or the two that a plane is nearest to."""

    def __init__(
        self, points: Array, centres: bool, cells: int, solid: NDArray[np.bool_] | None = None
    ) -> None:
        """`points` are (point, axis). `solid` marks those that are known to be in solids."""
        check_size(len(points))
        if not np.isfinite(points).all():
            raise NoGrid("a coordinate is not a number; export it again")
        flat = flatten(points)
        self._fluid = np.ones(len(points), dtype=bool) if solid is None else ~solid
        distinct, self._twins = _distinct(flat[self._fluid])
        places = _places(box(flat, centres), cells)  # the grid's own axes, then the coordinate
        self._shape = places.shape[:-1]
        places = places.reshape(-1, flat.shape[1])
        found = weights(distinct, places, centres)
        covered = found.covered & self._fluid[_nearest(flat, places)]
        if not covered.any():
            raise NoGrid("no cell of the grid falls within its mesh; raise solver.grid")
        donors = np.flatnonzero(covered)[_nearest(places[covered], places)]
        self._corners, self._shares = found.corners[donors], found.shares[donors]
        self.mask = None if covered.all() else ~covered.reshape(self._shape)

    def sample(self, values: Array) -> Array:
        """Solids take the nearest fluid cell's value. One bad point makes the whole field NaN."""
        values = values[self._fluid]
        if not np.isfinite(values).all():
            return np.full(self._shape, np.nan)
        means = np.bincount(self._twins, values) / np.bincount(self._twins)
        field: Array = (means[self._corners] * self._shares).sum(axis=1).reshape(self._shape)
        return field


def check_size(points: int) -> None:
    if points > limits.MESH_POINTS:
        raise NoGrid(
            f"{points:,} points are more than the limit of {limits.MESH_POINTS:,}; export a "
            "smaller surface"
        )


def _distinct(points: Array) -> tuple[Array, NDArray[np.intp]]:
    """A node comes once for each surface that it is on. Also gives which one each point is."""
    keys = np.round((points - points.min(axis=0)) / (_SAME_PLACE * np.ptp(points, axis=0).max()))
    _, first, twins = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return points[first], twins.ravel()


def _places(corners: Array, cells: int) -> Array:
    sides = corners[1] - corners[0]
    counts = [cells >> sum(sides.max() > ratio * side for ratio in _HALVINGS) for side in sides]
    axes = [
        low + side * (np.arange(count) + 0.5) / count
        for low, side, count in zip(corners[0], sides, counts, strict=True)
    ]
    return np.stack(np.meshgrid(*axes), axis=-1)


def _nearest(points: Array, places: Array) -> NDArray[np.intp]:
    from scipy.spatial import KDTree

    nearest: NDArray[np.intp] = KDTree(points).query(places)[1]
    return nearest
