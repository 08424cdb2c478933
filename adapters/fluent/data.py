"""Fluent's .dat.h5 files, on the mesh of their .cas.h5.

Fluent numbers nodes, faces and cells from 1, and stores them in sections.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adapters import limits
from adapters.cells import find_name, usable
from adapters.fluent.clock import FLOW_TIME, STEP
from adapters.fluent.grid import ImageGrid, NoGrid, check_size
from adapters.fluent.mesh import CHANGED_MESH, PointMesh
from adapters.formats import Chunk, FilePlace, Unfinished, WholeFormat
from adapters.rows import AdapterError, Array, Frames
from adapters.tables.hdf5 import Hdf5

_FORMAT = "fluent-h5"
_AUTOSAVE = re.compile(r"(.*)-(\d+)-(\d+(?:\.\d+)?)\.dat\.h5")  # the case's count, and the step
_TIME_VARIABLES = {FLOW_TIME: "flow-time", STEP: "time-step"}  # by column, Fluent's variable


_SOLID_ZONE = re.compile(r"^\(39 \((\d+) solid ", re.MULTILINE)


class DataFiles(WholeFormat):
    """Reads a series of .dat.h5 files in two dimensions, each on the grid or in its own cells."""

    def __init__(self, time_column: str | None, frames: Frames) -> None:
        super().__init__(time_column, frames)
        self._centres: Array = np.empty((0, 0))
        self._grid: ImageGrid | PointMesh | None = None

    @classmethod
    def claims(cls, path: Path, head: bytes) -> bool:
        if not Hdf5.claims(path, head):
            return False
        if path.name.endswith((".cas.h5", ".dat.h5")):  # it cannot be opened while it is written
            return True
        try:
            with _opened(path) as file:
                return _setting(file, "Solver") == "ANSYS_FLUENT"
        except AdapterError:
            return False

    @classmethod
    def place(cls, path: Path) -> FilePlace:
        saved = _AUTOSAVE.fullmatch(path.name)
        if saved:
            return FilePlace(
                path.with_name(f"{saved[1]}-*.dat.h5"), float(saved[3]), float(saved[2])
            )
        return super().place(path)

    def table(self, path: Path) -> Iterator[Chunk]:
        with _opened(path) as file:
            data = _cell_table(path, file) if "results" in file else _node_table(path, file)
        yield Chunk(_FORMAT, data, None)

    def read(self, path: Path) -> Iterator[Chunk]:
        raise Unfinished(f"{path}: Fluent may not have written all of it yet")

    def read_closed(self, path: Path, last: bool) -> Iterator[Chunk]:
        with _opened(path) as file:
            if "results" not in file:
                return
            times = _times(file)
            axis = find_name(self.time_column or FLOW_TIME, list(times))
            variables = _variables(file)
            scalars = {name: found for name, found in variables.items() if found[0].ndim == 1}
            yield Chunk(_FORMAT, dict.fromkeys([*times, *scalars], ()), axis).header_only()
            grid = self._grid_for(path, _case_of(path, file))
            cells = _last_cell(variables)
            if cells != len(self._centres):
                raise AdapterError(
                    f"{path}: it has {cells:,} cells and its case {len(self._centres):,}; put the "
                    ".cas.h5 that it was written with beside it"
                )
            fields = {
                name: grid.sample(usable(_gathered(sections, cells)))[None]
                for name, sections in scalars.items()
            }
        mesh = grid if isinstance(grid, PointMesh) else None
        yield Chunk(_FORMAT, {**times, **fields}, axis, mask=grid.mask, mesh=mesh)

    def _grid_for(self, path: Path, case_path: Path) -> ImageGrid | PointMesh:
        try:
            with _opened(case_path) as case:
                centres, solid = _cell_centres(case), _solid_cells(case)
            if self._grid is None or not np.array_equal(centres, self._centres):
                if not self.frames.on_mesh:
                    self._grid = ImageGrid(centres, True, self.frames.grid, solid)
                elif self._grid:
                    raise NoGrid(CHANGED_MESH)
                else:
                    self._grid = PointMesh(centres, True, solid=solid)
                self._centres = centres
        except NoGrid as problem:
            raise AdapterError(f"{path}: {problem}") from None
        return self._grid


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import h5py

    try:
        with h5py.File(path, "r", locking=False) as file:  # a lock could make Fluent's write fail
            yield file
    except (OSError, LookupError, RuntimeError, ValueError) as error:
        raise Unfinished(
            f"{path}: it is not a whole case or data file ({error}); write it again from Fluent"
        ) from None


def _case_of(path: Path, file: Any) -> Path:
    """The case that the data names or, if they were both renamed, the one of the same name."""
    named = PureWindowsPath(_setting(file, "Case File")).name
    for name in (named, path.name.replace(".dat.h5", ".cas.h5")):
        if name != path.name and (path.parent / name).is_file():
            return path.parent / name
    raise AdapterError(f"{path}: its mesh is in {named}, which is not there; put it beside it")


def _times(file: Any) -> dict[str, Array]:
    """The file's flow time and time step, as columns of one row."""
    text = _setting(file, "Data Variables")
    times = {}
    for column, variable in _TIME_VARIABLES.items():
        found = re.search(rf"^\({variable} ([^\s()]+)\)", text, re.MULTILINE)
        if found:
            times[column] = np.array([float(found[1])])
    return times


def _variables(file: Any) -> dict[str, list[Any]]:
    """The sections of each cell variable. Those of a phase are named like `phase-2/SV_VOF`."""
    return {
        f"{phase}/{name}".removeprefix("phase-1/"): list(variable.values())
        for phase, group in file["results/1"].items()
        for name, variable in group.get("cells", {}).items()
        if name != "fields" and len(variable)
    }


def _last_cell(variables: dict[str, list[Any]]) -> int:
    return max(int(_span(section).stop) for sections in variables.values() for section in sections)


def _cell_table(path: Path, file: Any) -> dict[str, Array]:
    """A row for each fluid cell, which is one with a pressure. A vector is not one number."""
    variables = _variables(file)
    cells = _last_cell(variables)
    _check_table(path, cells, len(variables))
    fluid = np.full(cells, "SV_P" not in variables)
    for section in variables.get("SV_P", ()):
        fluid[_span(section)] = True
    table = {}
    for name, sections in variables.items():
        is_scalar = sections[0].ndim == 1
        values = _gathered(sections, cells) if is_scalar else np.full(cells, np.nan)
        table[name] = values[fluid]
    return table


def _node_table(path: Path, file: Any) -> dict[str, Array]:
    _check_table(path, _count(file["meshes/1"], "node"), len("xyz"))
    return dict(zip("xyz", _nodes(file).T, strict=False))


def _check_table(path: Path, rows: int, columns: int) -> None:
    if rows * columns > limits.TABLE_VALUES:
        raise AdapterError(
            f"{path}: {rows:,} rows of {columns} are more than the limit of "
            f"{limits.TABLE_VALUES:,} values; export a plane of it as ASCII"
        )


def _setting(file: Any, name: str) -> str:
    """One of the texts in which Fluent keeps its settings."""
    return str(file["settings"][name][0].decode(errors="replace"))


def _span(section: Any) -> slice:
    """The entities that a section covers, counted from 0."""
    return slice(int(section.attrs["minId"][0]) - 1, int(section.attrs["maxId"][0]))


def _gathered(sections: Iterable[Any], count: int) -> Array:
    """The values of all `count` entities, with NaN for those that are in no section."""
    sections = list(sections)
    values = np.full((count, *sections[0].shape[1:]), np.nan)
    for section in sections:
        values[_span(section)] = section[()]
    return values


def _nodes(case: Any) -> Array:
    """The coordinates of the nodes (node, axis)."""
    mesh = case["meshes/1"]
    return _gathered(mesh["nodes/coords"].values(), _count(mesh, "node"))


def _cell_centres(case: Any) -> Array:
    """The centres (cell, axis) of a mesh in two dimensions, from the middles of the faces."""
    mesh = case["meshes/1"]
    if mesh.attrs["dimension"][0] != 2:
        raise NoGrid("its case has three dimensions; export a plane of it as ASCII")
    cells = _count(mesh, "cell")
    check_size(cells)
    corners, middles = _nodes(case), np.zeros((_count(mesh, "face"), 2))
    for section in mesh["faces/nodes"].values():
        middles[_span(section)] = corners[section["nodes"][()].reshape(-1, 2) - 1].mean(axis=1)
    sums, faces = np.zeros((cells + 1, 2)), np.zeros((cells + 1, 1))  # cell 0 is the outside
    for section in (*mesh["faces/c0"].values(), *mesh["faces/c1"].values()):
        np.add.at(sums, section[()], middles[_span(section)])
        np.add.at(faces, section[()], 1)
    return sums[1:] / faces[1:]


def _solid_cells(case: Any) -> NDArray[np.bool_]:
    """Which cells are in solid zones. In a case with no fluid, none counts as solid."""
    mesh = case["meshes/1"]
    zones = mesh["cells/zoneTopology"]
    solids = set(map(int, _SOLID_ZONE.findall(_setting(case, "Thread Variables"))))
    solid = np.zeros(_count(mesh, "cell"), dtype=bool)
    for zone, first, last in zip(zones["id"], zones["minId"], zones["maxId"], strict=True):
        solid[int(first) - 1 : int(last)] = zone in solids
    return ~solid if solid.all() else solid


def _count(mesh: Any, entity: str) -> int:
    return int(mesh.attrs[f"{entity}Count"][0])
