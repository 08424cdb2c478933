"""A case's mesh and fields, through VTK's reader. Importing this imports VTK."""

import json
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from vtkmodules.vtkIOGeometry import vtkOpenFOAMReader

from adapters.fields import vtk_data
from adapters.fields.mesh import Cells
from adapters.fields.reader import check_size
from adapters.openfoam.case_export import PARTS, stored_mesh
from adapters.openfoam.compressed import content, written
from adapters.rows import AdapterError, Array

_CELLS = re.compile(rb"nCells:\s*(\d+)")  # in the note at the top of `owner`
_NEIGHBOUR = re.compile(rb"\bneighbProcNo\s+(\d+)")  # in a processor's `boundary`
_HEAD = 2048  # bytes
_SAME_PLACE = 1e-5  # of the largest coordinate
_TIMES = ("1", "2")


class FoamMesh(vtk_data.VtkMesh):
    """The mesh of a case, or those of its processors in turn."""

    def __init__(self, parts: Sequence["_Part"]) -> None:
        super().__init__([part.grid for part in parts])
        self._folders = [part.mesh for part in parts]
        self._counts = [part.cells for part in parts]

    def save(self, folder: Path) -> None:
        super().save(folder)
        for number, mesh in enumerate(self._folders):
            copy = stored_mesh(folder, number)
            copy.mkdir(parents=True)
            for file in filter(Path.is_file, mesh.iterdir()):
                shutil.copyfile(file, copy / file.name)
        (folder / PARTS).write_text(json.dumps(self._counts))

    def _identity(self) -> bytes:
        """The same cells may have other patches."""
        boundaries = (content(written(folder / "boundary")) for folder in self._folders)
        return b"".join(text.partition(b"}")[2] for text in boundaries)  # after the header


class CaseReader:
    """Reads fields on one mesh, which it reads only once.

    Processors' cells are put in the order of the whole mesh, if the case has that. So the number
    of processors makes no difference.
    """

    def __init__(self, meshes: Sequence[Path], whole: Path) -> None:
        check_size(meshes[0], sum(map(_stated_cells, meshes)))
        self._meshes, self._stamps = meshes, _stamps(meshes)
        _check_none_is_missing(meshes)
        self._parts = [_Part(mesh) for mesh in meshes]
        self._order: NDArray[np.intp] | slice = slice(None)
        cells = sum(part.cells for part in self._parts)
        check_size(meshes[0], cells)
        if whole not in meshes and _stated_cells(whole) == cells:
            mesh = FoamMesh([_Part(whole)])
            grids = (part.grid for part in self._parts if part.cells)
            centres = np.concatenate([vtk_data.cell_centres(grid) for grid in grids])
            order = _order(centres, mesh.centres)
            if order is not None:
                self.mesh, self._order = mesh, order
                return
        self.mesh = FoamMesh(self._parts)

    def is_outdated(self) -> bool:
        """Whether the mesh has been written again."""
        return _stamps(self._meshes) != self._stamps

    def read(self, files: Sequence[Sequence[Path]]) -> list[Cells]:
        """Each field's values, from the fields' files in each part."""
        with_files = zip(self._parts, files, strict=True)
        by_part = [part.read(own) for part, own in with_files if part.cells]
        return [np.concatenate(pieces)[self._order] for pieces in zip(*by_part, strict=True)]


class _Part:
    """VTK's reader on one mesh.

    Told of a new time folder, that reader would read the mesh again. So it is given a case of
    links, with two time folders that are pointed at the new files in turn.
    """

    def __init__(self, mesh: Path) -> None:
        self.mesh = mesh
        self._links = tempfile.TemporaryDirectory(prefix="steer-")
        case = Path(self._links.name)
        for name in ("constant", *_TIMES):
            (case / name).mkdir()
        (case / "constant" / "polyMesh").symlink_to(mesh)
        self._reader = vtkOpenFOAMReader()
        self._reader.SetFileName(str(case / "case.foam"))
        self._reader.CreateCellToPointOff()
        self._reader.UpdateInformation()
        self._reader.DisableAllPatchArrays()
        self._reader.SetPatchArrayStatus("internalMesh", 1)
        self._turn = 0
        self.grid = self._at(_TIMES[0])
        self.cells: int = self.grid.GetNumberOfCells()  # a processor may have none of a region

    def read(self, files: Sequence[Path]) -> list[Cells]:
        self._turn += 1
        time = _TIMES[self._turn % len(_TIMES)]
        folder = Path(self._links.name, time)
        for link in folder.iterdir():
            link.unlink()
        for file in files:
            (folder / file.name).symlink_to(file)
        data, found = self._at(time).GetCellData(), []
        for file in files:
            values = vtk_data.values_in(data, file.name.removesuffix(".gz"))
            if values is None:
                raise AdapterError(
                    f"{file}: VTK cannot read it as a field on {self.mesh}; check that the mesh "
                    "is the one that the run had"
                )
            found.append(values)
        return found

    def _at(self, time: str) -> Any:
        self._reader.UpdateTimeStep(float(time))
        blocks = self._reader.GetOutput()
        grid = blocks.GetBlock(0) if blocks.GetNumberOfBlocks() else None
        if grid is None or not grid.IsA("vtkUnstructuredGrid"):
            raise AdapterError(
                f"{self.mesh}: VTK finds no mesh there; a run's fields need the mesh that it had"
            )
        return grid


def _stated_cells(mesh: Path) -> int:
    """Without reading the mesh; 0 if it does not say, or is not there."""
    owner = written(mesh / "owner")
    stated = _CELLS.search(content(owner, _HEAD)) if owner.exists() else None
    return int(stated[1]) if stated else 0


def _check_none_is_missing(meshes: Sequence[Path]) -> None:
    """Without one of its processors, a mesh would pass for a smaller one."""
    for boundary in filter(Path.exists, (written(mesh / "boundary") for mesh in meshes)):
        last = max(map(int, _NEIGHBOUR.findall(content(boundary))), default=0)
        if last >= len(meshes):
            raise AdapterError(
                f"{boundary}: the mesh is in {last + 1} or more processor folders, and the case "
                f"has only {len(meshes)}; bring them all, or keep only the reconstructed case"
            )


def _stamps(meshes: Sequence[Path]) -> int | None:
    points = written(meshes[0] / "points")
    return points.stat().st_mtime_ns if points.exists() else None


def _order(centres: Array, wanted: Array) -> NDArray[np.intp] | None:
    """Which of the centres each wanted one is, if they are the same but for their order."""
    from scipy.spatial import KDTree

    distances, order = KDTree(centres, balanced_tree=False).query(wanted)
    is_near = distances.max() <= _SAME_PLACE * np.abs(wanted).max()
    return np.asarray(order) if is_near and len(np.unique(order)) == len(centres) else None
