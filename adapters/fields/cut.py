"""The polygons in which a plane cuts a mesh, and fields on them. Importing this imports VTK."""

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
_NO_AREA = 1e-14  # of the whole cut's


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
        heights = _heights(whole.grid, plane)
        crossed = _crossed(whole.grid, heights > 0)
        if not len(crossed):
            raise _missed(whole.grid, plane, folder)
        # From here on VTK sees only the layer of cells that the plane crosses.
        self._layer, self._layer_points = _part(whole.grid, crossed)
        self._heights = heights[self._layer_points]
        cut = _contour(with_arrays(self._layer, {_NUMBER: crossed}, {_HEIGHT: self._heights}))
        kept = _with_an_area(cut)
        if not len(kept):
            raise _missed(whole.grid, plane, folder)
        self._cells: Numbers = _array(cut.GetCellData(), _NUMBER)[kept]
        polygons, self._corners = _part(cut, kept)
        vtk_to_numpy(polygons.GetPoints().GetData())[:, plane.axis] = plane.position
        polygons.GetPoints().Modified()
        self.mesh = VtkMesh([polygons], self._on_points)

    def values(self, of_whole: Cells) -> Cells:
        """Each polygon has its cell's value. Values at points are interpolated to its corners."""
        if not self._on_points:
            return of_whole[self._cells]
        at_points = {_HEIGHT: self._heights, _VALUES: of_whole[self._layer_points]}
        cut = _contour(with_arrays(self._layer, {}, at_points))
        values: Cells = _array(cut.GetPointData(), _VALUES)[self._corners]
        return values


def _heights(grid: Any, plane: Plane) -> Array:
    """How far each point is above the plane. None is zero, so each is on one side of it.

    Points in the plane count as above it, so a face in the plane belongs only to the cell below.
    At the bottom of the mesh they count as below.
    """
    along = vtk_to_numpy(grid.GetPoints().GetData())[:, plane.axis]
    heights: Array = along.astype(float) - plane.position
    extent = np.ptp(heights)
    rounding = np.maximum(_ROUNDING * extent, _LAST_DIGITS * np.spacing(np.abs(along)))
    side = 1 if (heights < -rounding).any() else -1
    heights[np.abs(heights) <= rounding] = side * _NEXT_TO_NOTHING * extent
    return heights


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


def _with_an_area(cut: Any) -> Numbers:
    """A cell that only touches the plane, or is itself a face, leaves a line or a point."""
    if not cut.GetNumberOfPolys():
        return np.empty(0, np.intp)
    areas = cell_sizes(cut)
    return np.flatnonzero(areas > _NO_AREA * areas.sum())


def _array(data: Any, name: str) -> NDArray[Any]:
    return np.array(vtk_to_numpy(data.GetArray(name)))


def _missed(grid: Any, plane: Plane, folder: Path) -> AdapterError:
    along = points_of(grid)[:, plane.axis]
    return AdapterError(
        f"{folder}: the plane {plane} cuts no cell of the mesh, whose {plane.axis_name} goes from "
        f"{along.min():g} to {along.max():g}; move `plane` in study.yaml"
    )
