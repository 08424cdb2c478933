"""The polygons in which a plane cuts a mesh, and fields on them. Importing this imports VTK."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonExecutionModel import vtkAlgorithm
from vtkmodules.vtkFiltersCore import vtkContourGrid, vtkExtractCells

from adapters.fields.mesh import Cells, Mesh
from adapters.fields.plane import Plane
from adapters.fields.vtk_data import VtkMesh, cell_sizes, points_of, with_arrays
from adapters.rows import AdapterError, Array

Numbers = NDArray[np.intp]  # of some of a mesh's cells or points, rising

_HEIGHT, _NUMBER, _VALUES = "height", "number", "values"  # names of arrays
_ROUNDING = 1e-6  # of the mesh's extent across the plane: a point this near to it lies in it
_LAST_DIGITS = 2  # and so does one within this many steps of its coordinates' precision
_NEXT_TO_NOTHING = 1e-20  # of that extent; enough for a sign, and too little to move a point
_BENT = 1e-4  # of that extent; a mesher may have moved a flat wall's points by less than this
_NO_AREA = 1e-14  # of the whole cut's
_NEARLY_ALL = 0.99  # of an area; the rest may come from how VTK cuts and measures


class Cut:
    """A plane's polygons as `mesh`. Each lies in one cell of the `whole` mesh."""

    def __init__(self, whole: Mesh, plane: Plane, folder: Path) -> None:
        if not (isinstance(whole, VtkMesh) and whole.grid.GetMaxSpatialDimension() == 3):
            raise AdapterError(
                f"{folder}: `plane` cuts cells that have a volume, and these fields lie on a "
                "surface or, as in Fluent's exports, at points with no cells; have the solver "
                "write the plane itself, and take `plane` out of study.yaml"
            )
        self.whole, self._on_points = whole, whole.on_points
        layers = [_Layer(whole.grid, heights) for heights in _heights(whole.grid, plane)]
        largest = max(layer.area for layer in layers)
        if not largest:
            raise _missed(whole.grid, plane, folder)
        self._layer = layer = next(one for one in layers if one.area >= _NEARLY_ALL * largest)
        self._cells: Numbers = _array(layer.cut.GetCellData(), _NUMBER)[layer.polygons]
        polygons, self._corners = _part(layer.cut, layer.polygons)
        vtk_to_numpy(polygons.GetPoints().GetData())[:, plane.axis] = plane.position
        polygons.GetPoints().Modified()
        self.mesh = VtkMesh([polygons], self._on_points)

    def values(self, of_whole: Cells) -> Cells:
        """Each polygon has its cell's value. Values at points are interpolated to its corners."""
        if not self._on_points:
            return of_whole[self._cells]
        return self._layer.interpolated(of_whole)[self._corners]


class _Layer:
    """The cells that a plane crosses, and VTK's cut of them."""

    def __init__(self, grid: Any, heights: Array) -> None:
        crossed = _crossed(grid, heights > 0)
        self.area = 0.0
        if not len(crossed):
            return
        self._grid, self._points = _part(grid, crossed)
        self._heights = heights[self._points]
        self.cut = _contour(with_arrays(self._grid, {_NUMBER: crossed}, {_HEIGHT: self._heights}))
        # A cell that only touches the plane, or is itself a face, leaves a line or a point.
        areas = cell_sizes(self.cut) if self.cut.GetNumberOfPolys() else np.zeros(0)
        self.area = float(areas.sum())
        self.polygons: Numbers = np.flatnonzero(areas > _NO_AREA * self.area)

    def interpolated(self, at_all_points: Cells) -> Cells:
        """The values at each point of the cut."""
        arrays = {_HEIGHT: self._heights, _VALUES: at_all_points[self._points]}
        return _array(_contour(with_arrays(self._grid, {}, arrays)).GetPointData(), _VALUES)


def _heights(grid: Any, plane: Plane) -> Iterator[Array]:
    """How far each point is above the plane, in several ways; the preferred one is first.

    Points in the plane count as above it, so that a face in it comes only from the cell below.
    A floor needs them to count as below. And a wall that is slightly bent needs the plane moved.
    """
    along = vtk_to_numpy(grid.GetPoints().GetData())[:, plane.axis]
    heights: Array = along.astype(float) - plane.position
    extent = np.ptp(heights)
    rounding = np.maximum(_ROUNDING * extent, _LAST_DIGITS * np.spacing(np.abs(along)))
    for side in (1, -1):
        yield np.where(np.abs(heights) <= rounding, side * _NEXT_TO_NOTHING * extent, heights)
    for side in (1, -1):
        yield heights + side * _BENT * extent


def _crossed(grid: Any, is_above: NDArray[np.bool_]) -> Numbers:
    """The cells that have points on both sides."""
    starts = vtk_to_numpy(grid.GetCells().GetOffsetsArray())
    corners = is_above[vtk_to_numpy(grid.GetCells().GetConnectivityArray())]
    above = np.add.reduceat(np.append(corners, False), starts, dtype=np.int32)[:-1]
    return np.flatnonzero((above > 0) & (above < np.diff(starts)))


def _part(grid: Any, cells: Numbers) -> tuple[Any, Numbers]:
    """These cells as a grid of their own, and which of the points it has."""
    extract = vtkExtractCells()
    extract.SetInputData(with_arrays(grid, {}, {_NUMBER: np.arange(grid.GetNumberOfPoints())}))
    extract.SetCellIds(cells, len(cells))
    extract.Update()
    return extract.GetOutput(), _array(extract.GetOutput().GetPointData(), _NUMBER)


def _contour(grid: Any) -> Any:
    """Where the height is zero. This filter gives the same points in the same order each time."""
    grid.GetPointData().SetActiveScalars(_HEIGHT)
    contour = vtkContourGrid()
    contour.SetInputData(grid)
    contour.SetValue(0, 0.0)
    contour.GenerateTrianglesOff()
    contour.SetOutputPointsPrecision(vtkAlgorithm.DOUBLE_PRECISION)
    contour.Update()
    return contour.GetOutput()


def _array(data: Any, name: str) -> NDArray[Any]:
    return np.array(vtk_to_numpy(data.GetArray(name)))


def _missed(grid: Any, plane: Plane, folder: Path) -> AdapterError:
    along = points_of(grid)[:, plane.axis]
    return AdapterError(
        f"{folder}: the plane {plane} cuts no cell of the mesh, whose {plane.axis_name} goes from "
        f"{along.min():g} to {along.max():g}; move `plane` in study.yaml"
    )
