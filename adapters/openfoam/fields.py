"""The fields in a case's time folders, reconstructed or in processor folders."""

import glob
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from adapters.fields.mesh import Frame
from adapters.fields.reader import FileFrames, FrameFiles, tail
from adapters.fields.rows import changed_mesh
from adapters.openfoam.compressed import content, written
from adapters.rows import AdapterError

if TYPE_CHECKING:
    from adapters.openfoam.mesh import CaseReader

_TIME = re.compile(r"[-+]?\d+(?:\.\d*)?(?:e[-+]?\d+)?")
_PROCESSOR = re.compile(r"processor(\d+)")
_COLLATED = re.compile(r"processors\d+.*")
_LAST_LINE = re.compile(rb"// \*{20,} //\s*\Z")  # OpenFOAM ends each file with it, also in binary
_HEAD = 4096  # bytes
_CLASS = re.compile(rb"\bclass\s+(\w+);")
_CLASSES = (b"volScalarField", b"volVectorField")
_DIMENSIONS = re.compile(rb"\bdimensions\s+(\[[^\]]*\])")
_FIXED_PATCH = re.compile(
    rb"\n    (\S+)\n    \{\s+type\s+(?:(noSlip);|fixedValue;\s+value\s+"
    rb"(?:(uniform [^;]+);|nonuniform\s+(?:List<\w+>\s*)?[1-9]))"
)


class TimeFolders(FileFrames):
    """Reads the time folders that the solver writes. The initial one, 0, is not among them.

    A field of a region is named with it, as `fluid/T`.
    """

    time_column = "Time"

    def __init__(self, case: Path, fields: Sequence[str]) -> None:
        super().__init__(case.absolute(), fields)
        regions = {name.rpartition("/")[0] for name in fields}
        if len(regions) > 1:
            raise AdapterError(
                f"the fields {', '.join(fields)} are in several regions, and a study's fields "
                "must share one mesh; keep those of one region"
            )
        self._region = regions.pop()
        self._times: dict[Path, list[str]] = {}  # by the folder that has them
        self._parts: dict[Path, list[Path]] = {}  # by that folder: itself, or all processors'
        self._is_collated = False
        self._readers: dict[tuple[Path, ...], CaseReader] = {}  # by their meshes' folders
        self._headers: dict[str, str] = {}

    @property
    def awaited_patterns(self) -> Sequence[str]:
        return [
            f"{glob.escape(str(self.folder))}/{part}[0-9]*/{glob.escape(name)}{ending}"
            for part in ("", "processor*/")
            for name in self.fields
            for ending in ("", ".gz")
        ]

    def find(self) -> list[FrameFiles]:
        names = _names_in(self.folder)
        numbers = sorted(int(found[1]) for found in map(_PROCESSOR.fullmatch, names) if found)
        self._is_collated = any(map(_COLLATED.fullmatch, names))
        self._parts = {self.folder: [self.folder]}
        if numbers:
            processors = [self.folder / f"processor{number}" for number in numbers]
            self._parts[processors[0]] = processors
        frames = []
        for first, parts in self._parts.items():
            inside = names if first == self.folder else _names_in(first)
            self._times[first] = sorted(filter(_TIME.fullmatch, inside), key=float)
            for time in filter(float, self._times[first]):
                frames.append(FrameFiles(first / time, float(time), self._files(parts, time)))
        return frames

    def _files(self, parts: list[Path], time: str) -> tuple[Path, ...]:
        """Each field's in the first part, and then in the others."""
        return tuple(part / time / name for part in parts for name in self.fields)

    def written(self, file: Path) -> Path:
        return written(file)

    def why_not_whole(self, frame: FrameFiles) -> str:
        for file in reversed(frame.files):
            try:
                if not _LAST_LINE.search(_end_of(written(file))):
                    return f"its {file.name} is cut short"
            except FileNotFoundError:
                return f"it has no {file.name}"
        return ""

    def leave_out(self, frame: FrameFiles, why: str) -> None:
        """A folder that only a function object has written to is no frame at all."""
        lacking = [name for name in self.fields if not written(frame.place / name).exists()]
        is_the_solvers = written(frame.place / "uniform" / "time").exists()
        if lacking and is_the_solvers and self.first_taken is None:
            found = ", ".join(_fields_in(frame.place)) or "it has none"
            raise AdapterError(
                f"{frame.place}: there is no field {lacking[0]!r}; name one of those found: {found}"
            )
        if is_the_solvers or len(lacking) < len(self.fields):
            super().leave_out(frame, why)

    def load(self, frame: FrameFiles) -> Frame:
        from adapters.openfoam.mesh import CaseReader

        first, count = frame.place.parent, len(self.fields)
        files = [written(file) for file in frame.files]
        if (frame.place / self._region / "polyMesh").exists():
            raise AdapterError(changed_mesh(str(self.folder), frame.order))
        if not self._headers:
            self._headers = {name: _header(files[n::count]) for n, name in enumerate(self.fields)}
        mesh = self._mesh_folder(first, frame.order)
        meshes = tuple(part / mesh for part in self._parts[first])
        if meshes not in self._readers or self._readers[meshes].is_outdated():
            whole = self.folder / self._mesh_folder(self.folder, frame.order)
            self._readers[meshes] = CaseReader(meshes, whole)
        reader = self._readers[meshes]
        values = reader.read([files[n : n + count] for n in range(0, len(files), count)])
        by_name = dict(zip(self.fields, values, strict=True))
        earlier = (time for time in map(float, self._times[first]) if time < frame.order)
        return Frame(frame.order, by_name, reader.mesh, self._headers, max(earlier, default=None))

    def _mesh_folder(self, first: Path, time: float) -> Path:
        """Within a part. snappyHexMesh may have left the mesh in a time folder before the run's."""
        start = min(time, self.first_taken or time)
        earlier = [name for name in self._times[first] if float(name) < start]
        for name in reversed(earlier):
            if written(first / name / self._region / "polyMesh" / "faces").exists():
                return Path(name, self._region, "polyMesh")
        return Path("constant", self._region, "polyMesh")

    def why_no_frames(self) -> str:
        if self._is_collated:
            return (
                f"{self.folder}: steer cannot read collated processor folders; run the solver "
                "with `-fileHandler uncollated`, or run reconstructPar before an import"
            )
        return (
            f"{self.folder} has no whole time folder of this run with {' and '.join(self.fields)}; "
            "set writeInterval in controlDict so that a run writes 20 or more"
        )

    def sources(self) -> tuple[str, ...]:
        return (str(self.folder / "*" / self.fields[0]),)


def latest_fields(case: Path) -> tuple[str, ...]:
    """The fields in the case's last time folder after the initial one."""
    folders = (part / name for part in (case, case / "processor0") for name in _names_in(part))
    times = [folder for folder in folders if _TIME.fullmatch(folder.name) and float(folder.name)]
    return tuple(_fields_in(max(times, key=lambda folder: float(folder.name)))) if times else ()


def _names_in(folder: Path) -> list[str]:
    try:
        return [path.name for path in folder.iterdir()]
    except OSError:  # the command has yet to make it, or has removed it
        return []


def _end_of(path: Path) -> bytes:
    return content(path)[-_HEAD:] if path.suffix == ".gz" else tail(path)


def _fields_in(time_folder: Path) -> list[str]:
    """The scalars and vectors there, as study.yaml would name them."""
    names = []
    for path in sorted([*time_folder.glob("*"), *time_folder.glob("*/*")]):
        name = str(path.relative_to(time_folder)).removesuffix(".gz")
        if path.is_file() and not name.endswith("_0"):  # those are of the step before
            kind = _CLASS.search(content(path, _HEAD))
            if kind and kind[1] in _CLASSES:
                names.append(name)
    return names


def _header(files: Sequence[Path]) -> str:
    """A field's dimensions, and the patches on which it has one fixed value, as JSON."""
    head = content(files[0], _HEAD)
    kind, dimensions = _CLASS.search(head), _DIMENSIONS.search(head)
    if kind and kind[1] not in _CLASSES:
        raise AdapterError(
            f"{files[0]}: it is a {kind[1].decode()}, and a field must be a scalar or a vector in "
            "the cells; have a function object write its `mag` or its `components`"
        )
    values: dict[str, set[str]] = {}  # by patch; empty text stands for values that vary
    for file in files:
        patches = content(file).rpartition(b"\nboundaryField")[2]
        for name, no_slip, uniform in _FIXED_PATCH.findall(patches):
            value = "uniform (0 0 0)" if no_slip else uniform.decode(errors="replace")
            values.setdefault(name.decode(errors="replace"), set()).add(value)
    fixed = {name: min(found) for name, found in values.items() if len(found) == 1 and all(found)}
    stated = dimensions[1].decode(errors="replace") if dimensions else "[0 0 0 0 0 0 0]"
    return json.dumps({"dimensions": stated, "fixed": fixed})
