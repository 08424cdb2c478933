"""Linear interpolation from a mesh's points to other places, and which of those it covers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from adapters.fluent.plane import NoGrid
from adapters.rows import Array

_GAP = 3.0  # a space between points this many times the spaces around it has no mesh in it
_OUTLINE = 0.6  # with more than this share of its points on its hull, a set is a curve
_FEW = 50  # points, of which any share may be on the hull


@dataclass(frozen=True)
class Weights:
    corners: NDArray[np.intp]  # place, corner
    shares: Array  # place, corner
    covered: NDArray[np.bool_]  # place


def weights(points: Array, places: Array, centres: bool) -> Weights:
    """Both are (point, axis), and the points are distinct. A cell reaches beyond its centre."""
    from scipy.spatial import KDTree

    span = _segments if points.shape[1] == 1 else _triangles
    simplices, radii, found, shares = span(points, places)
    sizes = np.full(len(points), np.inf)  # the smallest radius that meets at each point
    np.minimum.at(sizes, simplices, radii[:, None])
    meshed = radii <= _GAP * sizes[simplices].max(axis=1)
    inside = (found >= 0) & meshed[found]
    used = np.flatnonzero(np.isfinite(sizes))
    distances, nearest = KDTree(points[used]).query(places)
    reach = sizes[used[nearest]] * (1.0 + 1e-6 if centres else 1e-6)
    return Weights(
        np.where(inside[:, None], simplices[found], used[nearest, None]),
        np.where(inside[:, None], shares, 1 / simplices.shape[1]),
        inside | (distances <= reach),
    )


# The simplices, their circumradii, each place's simplex or -1, and its barycentric coordinates.
_Span = tuple[NDArray[np.intp], Array, NDArray[np.intp], Array]


def _segments(points: Array, places: Array) -> _Span:
    order = np.argsort(points[:, 0])
    along, at = points[order, 0], places[:, 0]
    found = np.clip(np.searchsorted(along, at) - 1, 0, len(along) - 2)
    lengths = np.diff(along)
    share = (at - along[found]) / lengths[found]
    # A line through a mesh clips the corners of some cells, and those short lengths must not be
    # taken for the size of the cells.
    usual = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(lengths, 2, "edge"), 5), 1)
    return (
        np.column_stack([order[:-1], order[1:]]),
        np.maximum(lengths, usual) / 2,
        np.where((share >= 0) & (share <= 1), found, -1),
        np.column_stack([1 - share, share]),
    )


def _triangles(points: Array, places: Array) -> _Span:
    from scipy.spatial import Delaunay

    middle = points.mean(axis=0)  # far from the origin, Qhull loses the small cells
    mesh = Delaunay(points - middle)
    if len(points) > _FEW and len(mesh.convex_hull) > _OUTLINE * len(points):
        raise NoGrid("its points lie along a curve; export a plane or a straight line")
    found = mesh.find_simplex(places - middle)
    corners = points[mesh.simplices]  # triangle, corner, axis
    areas = _doubled_areas(corners[found] - places[:, None])
    sides = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2)
    with np.errstate(divide="ignore", invalid="ignore"):  # a triangle may have no area
        radii = sides.prod(axis=1) / np.abs(2 * _doubled_areas(corners - corners[:, :1]).sum(1))
        return mesh.simplices, radii, found, areas / areas.sum(axis=1, keepdims=True)


def _doubled_areas(corners: Array) -> Array:
    """Of the triangle between the origin and the side opposite each corner."""
    a, b = np.roll(corners, -1, axis=1), np.roll(corners, -2, axis=1)
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
