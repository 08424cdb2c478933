"""Meshes and fields as VTK holds them. Importing this imports VTK."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np
from numpy.typing import NDArray
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkObject, vtkPoints
from vtkmodules.vtkCommonDataModel import vtkImageData, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkAppendFilter, vtkCellCenters, vtkProbeFilter
from vtkmodules.vtkFiltersGeneral import vtkVertexGlyphFilter
from vtkmodules.vtkFiltersVerdict import vtkCellSizeFilter
from vtkmodules.vtkIOXML import vtkXMLGenericDataObjectReader, vtkXMLUnstructuredGridWriter

from adapters.fields.mesh import (
    FLAT_PIXELS,
    FORECAST_MARK,
    SLICE_PIXELS,
    Cells,
    ExportFrame,
    Flat,
    Mesh,
    Slice,
    band_name,
)
from adapters.rows import AdapterError, Array

_GEOMETRY = "mesh.vtu"  # in a stored mesh's folder
_ON_POINTS = "on_points"  # that file has field data of this name, if its fields lie at points
_CELL_NUMBER = "cell"
_FEWEST_PIXELS = 8  # along a slice's shorter side
_LEAST_COVERED = 0.02  # of a slice's pixels; a plane only grazes a curved surface
_TIE = 1e-6  # between the sides of a box
_LEVEL = 1e-3  # of a mesh's size: cells that spread less than this along an axis are in one layer
_THIN = 0.01  # of a plane's shorter side: its cells spread less than this across it

vtkObject.GlobalWarningDisplayOff()  # what is wrong with a file is told in steer's own words


class VtkMesh(Mesh):
    """A mesh that VTK has read. Its fields lie in its cells or else, with `on_points`, at nodes."""

    def __init__(self, parts: Sequence[Any], on_points: bool = False) -> None:
        self._grid, self._on_points = _joined(parts), on_points
        sizes = cell_sizes(self._grid)
        if on_points:
            super().__init__(points_of(self._grid), _shared_among_points(self._grid, sizes))
        else:
            super().__init__(cell_centres(self._grid), sizes)
        if not self.sizes.any():  # particles or probes
            self.sizes = np.ones(len(self.sizes))

    def slice(self) -> Slice | None:
        """Through the middle of the mesh, across the way in which its cells spread least."""
        cells = self._middle_plane(SLICE_PIXELS)
        if cells is None:
            return None
        right, up, across = ("xyz"[axis] for axis in self._axes)
        middle = self._box[:, self._axes[2]].mean()
        return Slice(cells, f"at {across} = {middle:.4g}, with {right} to the right and {up} up")

    def flat(self) -> Flat | None:
        """A plane across x, y or z, or one layer of cells on it, as in OpenFOAM's 2D cases."""
        spreads, (low, high) = np.ptp(self.centres, axis=0), self._box
        along, across = self._axes[1::-1], self._axes[2]
        fills_a_plane = (spreads[along] > _LEVEL * (high - low)[along]).all()
        is_level = spreads[across] <= min(_LEVEL * spreads.max(), _THIN * spreads[along].min())
        cells = self._flat_cells if fills_a_plane and is_level else None
        if cells is None:
            return None
        return Flat(cells, (self.centres - low)[:, along] / (high - low)[along], self._axes)

    @cached_property
    def _flat_cells(self) -> NDArray[np.intp] | None:
        return self._middle_plane(FLAT_PIXELS)

    @cached_property
    def _box(self) -> Array:
        """The lowest corner, and the highest."""
        return np.reshape(self._grid.GetBounds(), (3, 2)).T

    @cached_property
    def _axes(self) -> NDArray[np.intp]:
        """Right, up, and across the slice. A 2D case's one layer of cells may be of any depth."""
        spreads = np.ptp(self.centres, axis=0) + _LEVEL * np.ptp(self._box, axis=0)
        across = np.argmin(spreads * (1 - _TIE * np.arange(3)))
        return np.append(np.delete(np.arange(3), across), across)

    def _middle_plane(self, pixels: int) -> NDArray[np.intp] | None:
        """The cell at each row and column, with so many along the longer side."""
        sides, across = np.ptp(self._box, axis=0), self._axes[2]
        if np.count_nonzero(sides) < 2:
            return None
        longer = sides[self._axes[:2]].max()
        counts = np.maximum(np.rint(pixels * sides / longer), _FEWEST_PIXELS).astype(int)
        counts[across] = 1
        cells = self.cells_at(self._box[0], self._box[1], counts).squeeze(2 - across)
        return cells if np.mean(cells >= 0) >= _LEAST_COVERED else None

    def cells_at(self, low: Array, high: Array, counts: NDArray[np.intp]) -> NDArray[np.intp]:
        """The cell in the middle of each pixel of a box, as z, y, x; -1 where there is no mesh.

        A box with one pixel along an axis is a plane.
        """
        steps = (high - low) / counts
        image = vtkImageData()
        image.SetDimensions(*counts.tolist())
        image.SetOrigin(*(low + steps / 2))
        image.SetSpacing(*np.where(counts > 1, steps, steps.max()))
        numbered = self._grid.NewInstance()
        numbered.CopyStructure(self._grid)
        _attach(numbered.GetCellData(), _CELL_NUMBER, np.arange(numbered.GetNumberOfCells()))
        probe = vtkProbeFilter()
        probe.SetInputData(image)
        probe.SetSourceData(numbered)
        probe.Update()
        found = probe.GetOutput().GetPointData()
        cells = vtk_to_numpy(found.GetArray(_CELL_NUMBER))
        if self._on_points:
            from scipy.spatial import KDTree

            pixels = [image.GetPoint(pixel) for pixel in range(len(cells))]
            cells = KDTree(self.centres).query(pixels)[1]
        inside = vtk_to_numpy(found.GetArray(probe.GetValidPointMaskArrayName())) != 0
        return np.where(inside, cells, -1).astype(np.intp).reshape(counts[::-1])

    def save(self, folder: Path) -> None:
        if self._on_points:
            _attach(self._grid.GetFieldData(), _ON_POINTS, np.ones(1))
        _write(self._grid, folder / _GEOMETRY)

    @property
    def grid(self) -> Any:
        """VTK's unstructured grid, with no fields."""
        return self._grid

    @property
    def on_points(self) -> bool:
        return self._on_points


def read_file(path: Path) -> Any:
    """What one of VTK's XML files holds."""
    reader = vtkXMLGenericDataObjectReader()
    reader.SetFileName(str(path))
    reader.Update()
    data = reader.GetOutput()
    if data is None or not data.GetNumberOfPoints():
        raise AdapterError(f"{path}: VTK finds no mesh in it; write it again")
    return data


def names_in(data: Any) -> list[str]:
    """Of the arrays in a mesh's cell, point or field data."""
    return [data.GetArrayName(number) for number in range(data.GetNumberOfArrays())]


def values_in(data: Any, name: str) -> Cells | None:
    """A copy of one of those arrays, if there is one of numbers by that name."""
    array = data.GetArray(name)
    if array is None:
        return None
    values: Cells = vtk_to_numpy(array)
    return values.astype(np.result_type(values, np.float32))


def with_arrays(
    data: Any, in_cells: Mapping[str, NDArray[Any]], at_points: Mapping[str, NDArray[Any]]
) -> Any:
    """The same cells and points, with only these arrays."""
    other = data.NewInstance()
    other.CopyStructure(data)
    for place, arrays in ((other.GetCellData(), in_cells), (other.GetPointData(), at_points)):
        for name, values in arrays.items():
            _attach(place, name, values)
    return other


def points_of(data: Any) -> Array:
    points: Array = vtk_to_numpy(data.GetPoints().GetData()).astype(float)
    return points


def cell_centres(data: Any) -> Array:
    centres = vtkCellCenters()
    centres.SetInputData(data)
    centres.CopyArraysOff()
    centres.Update()
    return points_of(centres.GetOutput())


def write_series(index: Path, mesh: Path, centres: Array, frames: Iterable[ExportFrame]) -> None:
    """A .pvd file, with a .vtu file beside it for each frame. `mesh` is a stored mesh's folder."""
    has_cells = (mesh / _GEOMETRY).exists()
    grid = read_file(mesh / _GEOMETRY) if has_cells else _loose_points(centres)
    on_points = not has_cells or _ON_POINTS in names_in(grid.GetFieldData())
    grid.GetFieldData().Initialize()
    data = grid.GetPointData() if on_points else grid.GetCellData()
    root = Element("VTKFile", type="Collection", version="0.1")
    collection = SubElement(root, "Collection")
    for number, frame in enumerate(frames):
        for name, values in frame.values.items():
            _attach(data, name, values)
            _attach(data, band_name(name), frame.half_widths[name])
        _attach(data, FORECAST_MARK, np.full(len(centres), frame.is_forecast, np.uint8))
        _attach(grid.GetFieldData(), "TimeValue", np.array([frame.time]))
        source = "forecast" if frame.is_forecast else "simulated"
        file = index.with_name(f"{index.stem}_{number:04}_{source}.vtu")
        _write(grid, file)
        SubElement(collection, "DataSet", timestep=f"{frame.time:.12g}", file=file.name)
    indent(root)
    ElementTree(root).write(index, "utf-8", xml_declaration=True)


def _joined(parts: Sequence[Any]) -> Any:
    """The parts' cells and points in turn, as one unstructured grid with no fields."""
    join = vtkAppendFilter()
    for part in parts:
        join.AddInputData(with_arrays(part, {}, {}))
    join.Update()
    return join.GetOutput()


def _loose_points(centres: Array) -> Any:
    points, cloud, vertices = vtkPoints(), vtkPolyData(), vtkVertexGlyphFilter()
    points.SetData(numpy_to_vtk(centres, deep=True))
    cloud.SetPoints(points)
    vertices.SetInputData(cloud)
    vertices.Update()
    return _joined([vertices.GetOutput()])


def cell_sizes(grid: Any) -> Array:
    """Volumes or, if no cell has one, areas or lengths. Faces beside volumes count for nothing."""
    sizes = vtkCellSizeFilter()
    sizes.SetInputData(grid)
    sizes.Update()
    data = sizes.GetOutput().GetCellData()
    kinds = (data.GetArray(name) for name in ("Volume", "Area", "Length"))
    found = (np.abs(vtk_to_numpy(kind)) for kind in kinds if kind is not None)
    return next((one for one in found if one.any()), np.zeros(grid.GetNumberOfCells()))


def _shared_among_points(grid: Any, sizes: Array) -> Array:
    """Each point's part of the cells that meet at it."""
    if not len(sizes):
        return np.zeros(grid.GetNumberOfPoints())
    corners = np.diff(vtk_to_numpy(grid.GetCells().GetOffsetsArray()))
    points = vtk_to_numpy(grid.GetCells().GetConnectivityArray())
    parts = np.repeat(sizes / np.maximum(corners, 1), corners)
    return np.bincount(points, parts, grid.GetNumberOfPoints()).astype(float)


def _attach(data: Any, name: str, values: NDArray[Any]) -> None:
    array = numpy_to_vtk(np.ascontiguousarray(values), deep=True)
    array.SetName(name)
    data.AddArray(array)


def _write(grid: Any, path: Path) -> None:
    writer = vtkXMLUnstructuredGridWriter()
    writer.SetFileName(str(path))
    writer.SetInputData(grid)
    writer.EncodeAppendedDataOff()
    writer.SetCompressionLevel(1)
    if not writer.Write() or writer.GetErrorCode():
        raise OSError(f"VTK could not write {path}; check the room on its disk")
