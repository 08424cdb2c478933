"""Putting the values of an unstructured mesh on a regular grid."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from adapters import limits
from adapters.rows import Array

# The shorter side has half as many cells for each of these aspect ratios that is passed. With
# so few shapes to choose from, another mesh of the same domain gets the same one.
_HALVINGS = (1.7, 3.4)
_SAME_PLACE = 1e-9  # of the longest side


_THIN = 1e-4  # of the longest side
_NOISE = 2e-6  # of a coordinate that has been through single precision
_MOST_NOISE = 1e-2  # of the longest side
_EDGE_BETWEEN = (0.75, 0.15)  # cells beyond the last centre, between which the domain's edge lies
_TIE = 1e-3  # between components of a direction


_GAP = 3.0  # a space between points this many times the spaces around it has no mesh in it
_OUTLINE = 0.6  # with more than this share of its points on its hull, a set is a curve
_SLACK = 1e-6  # of a cell's size, by which a target may lie outside the mesh
_WINDOW = 5  # segments of a line, whose median length is the size of their cells
_CORNER = 0.25  # of a turn: the sharpest corner that a domain is taken to have
_FEW = 50  # points, of which any share may be on the hull


class ImageGrid:
    """A regular grid over a mesh, with the weights that interpolate the mesh's values on it.

    Its axes are (y, x), both rising, or the two that a plane is nearest to.
    """

    def __init__(
        self, points: Array, centres: bool, cells: int, solid: NDArray[np.bool_] | None = None
    ) -> None:
        """Lays a grid with `cells` along its longer side over `points` (point, axis).

        `centres` says that they are cells' centres, and not nodes. `solid` marks those that are
        known to be in solids.
        """
        check_points(points)
        flat = _flatten(points)
        self._fluid = np.ones(len(points), dtype=bool) if solid is None else ~solid
        distinct, self._distinct_of = _distinct(flat[self._fluid])
        box = _box(flat, centres)
        # Each of the fluid's points along the grid's axes, from 0 to 1.
        self.places = ((flat[self._fluid] - box[0]) / (box[1] - box[0]))[:, ::-1]
        targets = _grid_points(box, cells)
        self._shape = targets.shape[:-1]
        targets = targets.reshape(-1, flat.shape[1])
        found = weights(distinct, targets, centres)
        covered = found.covered & self._fluid[_nearest(flat, targets)]
        if not covered.any():
            raise NoGrid("no cell of the grid falls within its mesh; raise solver.grid")
        nearest_covered = np.flatnonzero(covered)[_nearest(targets[covered], targets)]
        self._corners, self._shares = found.corners[nearest_covered], found.shares[nearest_covered]
        self.mask = None if covered.all() else ~covered.reshape(self._shape)
        # For each cell of the grid, the nearest of the fluid's points; -1 in a solid.
        nearest = np.where(covered, _nearest(flat[self._fluid], targets), -1)
        self.nearest = nearest.reshape(self._shape)

    def sample(self, values: Array) -> Array:
        """The points' values as an image.

        Solids take the nearest fluid cell's value. One bad point makes the whole image NaN.
        """
        values = values[self._fluid]
        if not np.isfinite(values).all():
            return np.full(self._shape, np.nan)
        means = np.bincount(self._distinct_of, values) / np.bincount(self._distinct_of)
        field: Array = (means[self._corners] * self._shares).sum(axis=1).reshape(self._shape)
        return field


def check_points(points: Array) -> None:
    check_size(len(points))
    if not np.isfinite(points).all():
        raise NoGrid("a coordinate is not a number; export it again")


def check_size(points: int) -> None:
    if points > limits.MESH_POINTS:
        raise NoGrid(
            f"{points:,} points are more than the limit of {limits.MESH_POINTS:,}; export a "
            "smaller surface"
        )


def _distinct(points: Array) -> tuple[Array, NDArray[np.intp]]:
    """The distinct points, and which of them each point is. A node comes once for each surface."""
    keys = np.round((points - points.min(axis=0)) / (_SAME_PLACE * np.ptp(points, axis=0).max()))
    _, first, distinct_of = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return points[first], distinct_of.ravel()


def _grid_points(corners: Array, cells: int) -> Array:
    """The centres of the grid's cells: the grid's own axes, then the coordinate."""
    sides = corners[1] - corners[0]
    halvings = [sum(sides.max() > ratio * side for ratio in _HALVINGS) for side in sides]
    counts = [cells // 2**count for count in halvings]
    axes = [
        low + side * (np.arange(count) + 0.5) / count
        for low, side, count in zip(corners[0], sides, counts, strict=True)
    ]
    return np.stack(np.meshgrid(*axes), axis=-1)


def _nearest(points: Array, targets: Array) -> NDArray[np.intp]:
    from scipy.spatial import KDTree

    nearest: NDArray[np.intp] = KDTree(points).query(targets)[1]
    return nearest


class NoGrid(Exception):
    """Points that cannot be put on a grid. The message says why, and how to fix it."""


def _flatten(points: Array) -> Array:
    """The points (point, axis) in one or two coordinates that do not depend on the mesh."""
    centred = points - points.mean(axis=0)
    directions = np.linalg.eigh(centred.T @ centred).eigenvectors.T[::-1]  # the widest first
    sides = np.ptp(centred @ directions.T, axis=0)
    noise = min(_NOISE * np.abs(points).max(), _MOST_NOISE * sides.max())
    spanned = directions[sides > _THIN * sides.max() + noise]
    if not len(spanned):
        raise NoGrid("it holds a single point; write a report file for it")
    if len(spanned) > 2:
        raise NoGrid(
            "its points are not in one plane; export one plane or one line to a series or, for "
            "a `field`, export cell-volume with it"
        )
    return points @ _axes_within(spanned).T


def _box(points: Array, centres: bool) -> Array:
    """The lowest and the highest corner. Cells' `centres` stop short of the domain's edges."""
    if not centres:
        return np.array([points.min(axis=0), points.max(axis=0)])
    axes = range(points.shape[1])
    lowest = [_low_edge(points, axis) for axis in axes]
    highest = [-_low_edge(-points, axis) for axis in axes]
    return np.array([lowest, highest])


def _axes_within(spanned: Array) -> Array:
    """The case's own axes that lie nearest to the line or plane, turned into it."""
    projections = spanned.T @ spanned  # each axis, projected
    lengths = np.diag(projections) - _TIE * np.arange(len(projections))
    chosen = np.sort(np.argsort(-lengths)[: len(spanned)])
    axes, signs = np.linalg.qr(projections[:, chosen])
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
    furthest, nearest = _EDGE_BETWEEN
    return _roundest(lowest[axis] - furthest * cell, lowest[axis] - nearest * cell)


def _roundest(low: float, high: float) -> float:
    """The number between the two that is a multiple of the largest 10^n or 5 * 10^n."""
    powers = itertools.count(math.ceil(math.log10(max(abs(low), abs(high)))) + 1, -1)
    units = (share * 10.0**power for power in powers for share in (1, 0.5))
    multiples = (math.ceil(low / unit) * unit for unit in units)
    return next(multiple for multiple in multiples if multiple <= high)


@dataclass(frozen=True)
class Weights:
    """For each target, the points that it is interpolated from and their shares."""

    corners: NDArray[np.intp]  # target, corner
    shares: Array  # target, corner
    covered: NDArray[np.bool_]  # target; false where there is no mesh


def weights(points: Array, targets: Array, centres: bool) -> Weights:
    """The weights of linear interpolation from distinct points to targets, both (point, axis).

    If the points are `centres`, each also covers the targets within its cell's reach.
    """
    from scipy.spatial import KDTree

    span = _segments if points.shape[1] == 1 else _triangles
    simplices, radii, found, shares = span(points, targets)
    sizes, meshed = _meshed(len(points), simplices, radii)
    inside = (found >= 0) & meshed[found]
    used = np.flatnonzero(np.isfinite(sizes))
    distances, nearest = KDTree(points[used]).query(targets)
    reach = sizes[used[nearest]] * (1.0 + _SLACK if centres else _SLACK)
    return Weights(
        np.where(inside[:, None], simplices[found], used[nearest, None]),
        np.where(inside[:, None], shares, 1 / simplices.shape[1]),
        inside | (distances <= reach),
    )


def _meshed(
    points: int, simplices: NDArray[np.intp], radii: Array
) -> tuple[Array, NDArray[np.bool_]]:
    """The smallest radius that meets at each point, and which simplices span no hole."""
    sizes = np.full(points, np.inf)
    np.minimum.at(sizes, simplices, radii[:, None])
    return sizes, radii <= _GAP * sizes[simplices].max(axis=1)


def sizes_around(points: Array, centres: bool) -> Array:
    """The area, or along a line the length, that is nearer to each point than to any other.

    Cells' `centres` stop short of the domain's edge, so those beside it get as much again outwards.
    """
    flat = _flatten(points)
    distinct, distinct_of = _distinct(flat)
    span = _segments if flat.shape[1] == 1 else _triangles
    simplices, radii, _, _ = span(distinct, distinct[:1])
    simplices = simplices[_meshed(len(distinct), simplices, radii)[1]]
    parts, turns = _parts_at_corners(distinct[simplices])
    sizes = np.bincount(simplices.ravel(), parts.ravel(), len(distinct)).clip(0)
    if centres:
        sizes /= np.bincount(simplices.ravel(), turns.ravel(), len(distinct)).clip(_CORNER)
    shared: Array = (sizes / np.bincount(distinct_of))[distinct_of]
    return shared


def _parts_at_corners(corners: Array) -> tuple[Array, Array]:
    """As simplex, corner: the part that is nearest to it, and its angle as a share of a turn."""
    ahead, behind = np.roll(corners, -1, axis=1) - corners, np.roll(corners, 1, axis=1) - corners
    if corners.shape[2] == 1:
        return np.abs(ahead[..., 0]) / 2, np.full(corners.shape[:2], 0.5)
    doubled_area = np.abs(ahead[..., 0] * behind[..., 1] - ahead[..., 1] * behind[..., 0])
    along = (ahead * behind).sum(axis=2)
    cotangents = along / doubled_area
    parts = (
        np.square(ahead).sum(axis=2) * np.roll(cotangents, 1, axis=1)
        + np.square(behind).sum(axis=2) * np.roll(cotangents, -1, axis=1)
    ) / 8
    return parts, np.arctan2(doubled_area, along) / (2 * np.pi)


# The simplices, their circumradii, each target's simplex or -1, and its barycentric coordinates.
_Simplices = tuple[NDArray[np.intp], Array, NDArray[np.intp], Array]


def _segments(points: Array, targets: Array) -> _Simplices:
    """The simplices of points on a line."""
    order = np.argsort(points[:, 0])
    along, at = points[order, 0], targets[:, 0]
    found = np.clip(np.searchsorted(along, at) - 1, 0, len(along) - 2)
    lengths = np.diff(along)
    share = (at - along[found]) / lengths[found]
    # A line through a mesh clips the corners of some cells, and those short lengths must not be
    # taken for the size of the cells.
    padded = np.pad(lengths, _WINDOW // 2, "edge")
    usual = np.median(np.lib.stride_tricks.sliding_window_view(padded, _WINDOW), axis=1)
    return (
        np.column_stack([order[:-1], order[1:]]),
        np.maximum(lengths, usual) / 2,
        np.where((share >= 0) & (share <= 1), found, -1),
        np.column_stack([1 - share, share]),
    )


def _triangles(points: Array, targets: Array) -> _Simplices:
    """The simplices of points in a plane."""
    from scipy.spatial import Delaunay

    middle = points.mean(axis=0)  # far from the origin, Qhull loses the small cells
    mesh = Delaunay(points - middle)
    if len(points) > _FEW and len(mesh.convex_hull) > _OUTLINE * len(points):
        raise NoGrid("its points lie along a curve; export a plane or a straight line")
    found = mesh.find_simplex(targets - middle)
    corners = points[mesh.simplices]  # triangle, corner, axis
    areas = _doubled_areas(corners[found] - targets[:, None])
    sides = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2)
    with np.errstate(divide="ignore", invalid="ignore"):  # a triangle may have no area
        radii = sides.prod(axis=1) / np.abs(2 * _doubled_areas(corners - corners[:, :1]).sum(1))
        return mesh.simplices, radii, found, areas / areas.sum(axis=1, keepdims=True)


def _doubled_areas(corners: Array) -> Array:
    """Twice the area of the triangle between the origin and the side opposite each corner."""
    a, b = np.roll(corners, -1, axis=1), np.roll(corners, -2, axis=1)
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
