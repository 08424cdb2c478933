"""A series of VTK files: those that a .pvd file lists, or .vtu or .vtp files with numbers."""

import glob
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from adapters.fields.mesh import Cells, Frame, Mesh
from adapters.fields.reader import FileFrames, FrameFiles, check_size, tail
from adapters.formats import WholeFormat, frame_number
from adapters.rows import AdapterError, Array

ENDINGS = (".pvd", ".vtu", ".vtp")
USUAL_PATTERNS = tuple(f"{folder}*{ending}" for folder in ("", "*/") for ending in ENDINGS)
_TIME_ARRAYS = ("TimeValue", "TIME", "Time", "time")  # in a file's field data


class VtkSeries(FileFrames):
    """Reads one series of VTK's XML files."""

    def __init__(
        self, folder: Path, fields: Sequence[str], patterns: Sequence[str], step_size: float | None
    ) -> None:
        super().__init__(folder, fields)
        self._patterns, self._step_size = tuple(patterns), step_size
        self._index_patterns = [pattern for pattern in patterns if pattern.endswith(".pvd")]
        self._listed: dict[Path, list[FrameFiles]] = {}  # by .pvd file, as it was last whole
        self._series: Path | None = None  # that has been read
        self._series_of: dict[Path, Path] = {}  # by a frame's place
        self._mesh: Mesh | None = None
        self._points: Array = np.empty(0)  # of that mesh

    @property
    def awaited_patterns(self) -> Sequence[str]:
        """The first frame's files come before the .pvd file that lists them, if there is one."""
        return self._patterns if self._series else self._index_patterns or self._patterns

    def read(self, final: bool) -> Iterator[Frame]:
        """A first numbered file waits for a second, as a .pvd file may be about to list it."""
        if self._index_patterns and not (final or self._series):
            found = self.find()
            if len(found) == 1 and self._series_of[found[0].place] not in self._listed:
                return iter(())
        return super().read(final)

    def find(self) -> list[FrameFiles]:
        """Where there is a .pvd file, only what it lists counts."""
        paths = {
            self.folder / name
            for pattern in self._patterns
            for name in glob.glob(pattern, root_dir=self.folder, recursive=True)  # noqa: PTH207
        }
        indices = sorted(path for path in paths if path.suffix == ".pvd")
        found = [(index, frame) for index in indices for frame in self._listed_in(index)]
        if not indices:
            found = [_numbered(path) for path in sorted(paths) if _is_numbered(path)]
        self._series_of = {frame.place: series for series, frame in found}
        return [frame for _, frame in found]

    def _listed_in(self, index: Path) -> list[FrameFiles]:
        try:
            files: dict[float, list[Path]] = {}
            for entry in ElementTree.parse(index).iter("DataSet"):
                time = float(entry.attrib["timestep"])
                files.setdefault(time, []).append(index.parent / entry.attrib["file"])
        except (OSError, ElementTree.ParseError, KeyError, ValueError):  # it is being rewritten
            return self._listed.get(index, [])
        frames = [FrameFiles(parts[0], time, tuple(parts)) for time, parts in files.items()]
        self._listed[index] = frames
        return frames

    def why_not_whole(self, frame: FrameFiles) -> str:
        series = self._series_of[frame.place]
        if self._series and self._series != series:
            raise AdapterError(
                f"{self.folder} has two series of VTK files, {self.named(self._series)} and "
                f"{self.named(series)}; name one of them in solver.watch"
            )
        self._series = series
        for file in frame.files:
            if file.suffix not in ENDINGS:
                raise AdapterError(f"{file}: steer reads only .vtu and .vtp files; write those")
            try:
                if not tail(file).endswith(b"</VTKFile>"):
                    return "it is cut short"
            except FileNotFoundError:
                return "its file is not there"
        return ""

    def load(self, frame: FrameFiles) -> Frame:
        from adapters.fields import vtk_data

        parts = [vtk_data.read_file(file) for file in frame.files]
        check_size(frame.place, sum(part.GetNumberOfCells() for part in parts))
        on_points = self._lie_at_points(frame.place, parts[0])
        points = np.concatenate([vtk_data.points_of(part) for part in parts])
        if self._mesh is None or not np.array_equal(points, self._points):
            self._mesh, self._points = vtk_data.VtkMesh(parts, on_points), points
        values = {name: _values(frame.place, parts, name, on_points) for name in self.fields}
        return Frame(self._time(frame, parts[0]), values, self._mesh)

    def _lie_at_points(self, place: Path, part: Any) -> bool:
        from adapters.fields.vtk_data import names_in

        in_cells, at_points = names_in(part.GetCellData()), names_in(part.GetPointData())
        for name in self.fields:
            if name not in in_cells + at_points:
                found = ", ".join(dict.fromkeys(in_cells + at_points)) or "it has none"
                raise AdapterError(
                    f"{place}: there is no field {name!r}; name one of those found: {found}"
                )
        if set(self.fields) <= set(in_cells):
            return False
        if set(self.fields) <= set(at_points):
            return True
        raise AdapterError(
            f"{place}: some of {', '.join(self.fields)} lie in cells and some at points; "
            "write them all in one way, or leave one kind out of study.yaml"
        )

    def _time(self, frame: FrameFiles, part: Any) -> float:
        from adapters.fields.vtk_data import values_in

        if self._series in self._listed:
            return frame.order
        for name in _TIME_ARRAYS:
            stated = values_in(part.GetFieldData(), name)
            if stated is not None and stated.size:
                return float(str(stated.flat[0]))  # 0.1 in single precision stays 0.1
        if self._step_size:
            return frame.order * self._step_size
        raise AdapterError(
            f"{frame.place}: it does not hold its time, and no .pvd file lists it; set "
            "solver.step_size in study.yaml to the time that 1 in its name stands for"
        )

    def why_no_frames(self) -> str:
        return (
            f"no whole VTK file of this run matches {' or '.join(self._patterns)} in "
            f"{self.folder}; name its .pvd file, or its numbered files, in solver.watch"
        )

    def sources(self) -> tuple[str, ...]:
        return (str(self._series),) if self._series else ()


def _is_numbered(path: Path) -> bool:
    """Whether its name ends in a number or, as OpenFOAM writes surfaces, its folder's is one."""
    return frame_number(path) is not None or frame_number(path.parent) == path.parent.name


def _numbered(path: Path) -> tuple[Path, FrameFiles]:
    """The series that a file belongs to, and its frame."""
    if frame_number(path) is None:
        series = path.parent.parent / "*" / path.name
        return series, FrameFiles(path, float(path.parent.name), (path,))
    place = WholeFormat.place(path)
    return place.source, FrameFiles(path, place.start, (path,))


def _values(place: Path, parts: Sequence[Any], name: str, on_points: bool) -> Cells:
    from adapters.fields.vtk_data import values_in

    found = []
    for part in parts:
        values = values_in(part.GetPointData() if on_points else part.GetCellData(), name)
        if values is None:
            raise AdapterError(f"{place}: {name} is not numbers in all of its parts")
        found.append(values)
    return np.concatenate(found)
