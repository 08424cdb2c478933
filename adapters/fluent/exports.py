"""A numbered series of ASCII exports, as fields on a grid.

An export has no end marker. It is whole when it has every point of the frame before it, or else
when Fluent has gone on to the next.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from adapters import limits
from adapters.cells import find_name, numbers, usable
from adapters.fluent.clock import FLOW_TIME, STEP, ReportClock
from adapters.fluent.grid import ImageGrid, NoGrid, check_size
from adapters.fluent.mesh import CHANGED_MESH, PointMesh
from adapters.formats import Chunk, Unfinished, WholeFormat, frame_number
from adapters.rows import AdapterError, Array, Frames

EXPORT_START = re.compile(rb"\s*(cell|node)number[\s,]+x-coordinate[\s,]")
_COORDINATES = ("x-coordinate", "y-coordinate", "z-coordinate")


_FORMAT = "fluent-ascii"
_ITERATION = "Iteration"
_VOLUME = "cell-volume"


@dataclass(frozen=True)
class ExportHeader:
    """The first line of an ASCII export."""

    names: tuple[str, ...]  # a coordinate that was also asked for comes twice
    delimiter: str | None

    @property
    def centres(self) -> bool:
        """Whether the rows are cells' centres, and not nodes."""
        return self.names[0] == "cellnumber"

    @property
    def coordinates(self) -> list[int]:
        """The columns of the coordinates."""
        return [self.names.index(name) for name in _COORDINATES if name in self.names]

    @property
    def fields(self) -> dict[str, int]:
        """The column of each field, by its name."""
        return {name: self.names.index(name) for name in self.names[1:] if name not in _COORDINATES}


def _read_header(path: Path) -> ExportHeader | None:
    """An export's header, or None until its line is whole."""
    with path.open("rb") as file:
        line = file.readline(limits.LINE_LENGTH)
    if not line.endswith(b"\n") or not EXPORT_START.match(line):
        return None
    delimiter = "," if b"," in line else None
    names = (name.strip() for name in line.decode(errors="replace").split(delimiter))
    return ExportHeader(tuple(filter(None, names)), delimiter)


def _read_body(path: Path) -> bytes:
    """The bytes after the header."""
    size = path.stat().st_size
    if size > limits.EXPORT_BYTES:
        raise AdapterError(
            f"{path}: {size >> 20} MiB are more than the limit of {limits.EXPORT_BYTES >> 20} MiB; "
            "export a smaller surface, or fewer fields"
        )
    return path.read_bytes().partition(b"\n")[2]


def _parse(path: Path, header: ExportHeader, body: bytes) -> Array:
    """The rows (point, column) of the whole lines."""
    text = body[: body.rfind(b"\n") + 1].decode(errors="replace")
    if not text.strip():
        return np.empty((0, len(header.names)))
    try:
        rows = np.loadtxt(io.StringIO(text), delimiter=header.delimiter, comments=None, ndmin=2)
    except ValueError:
        return _parse_by_line(path, header, text)
    if rows.shape[1] != len(header.names):
        return _parse_by_line(path, header, text)
    return usable(rows)


def _parse_by_line(path: Path, header: ExportHeader, text: str) -> Array:
    """As `_parse`, but slow. It knows every spelling of NaN, and the line of an error."""
    rows = []
    for line_number, line in enumerate(text.split("\n"), 2):
        cells = line.strip().removesuffix(",")
        if cells:
            row = numbers(cell.strip() for cell in cells.split(header.delimiter))
            if row is None or len(row) != len(header.names):
                raise AdapterError(
                    f"{path}, line {line_number}: it is not a row of {len(header.names)} numbers; "
                    "export the file again"
                )
            rows.append(row)
    return usable(rows)


class Exports(WholeFormat):
    """Reads a numbered series of ASCII exports, each on the grid or on its own points."""

    clock = ReportClock

    def __init__(self, time_column: str | None, frames: Frames) -> None:
        super().__init__(time_column, frames)
        self._points: Array = np.empty((0, 0))  # of the last frame, sorted
        self._grid: ImageGrid | PointMesh | None = None
        self._refused = False

    @classmethod
    def claims(cls, path: Path, head: bytes) -> bool:
        return bool(EXPORT_START.match(head))

    def table(self, path: Path) -> Iterator[Chunk]:
        header = _whole_header(path)
        rows = _parse(path, header, _read_body(path))
        yield Chunk(_FORMAT, {n: rows[:, header.names.index(n)] for n in header.names}, None)

    def read(self, path: Path) -> Iterator[Chunk]:
        """Gives a frame only if it has exactly the points of the one before."""
        header = _whole_header(path)
        yield self._without_fields(path, header).header_only()
        body = _read_body(path) if self._grid else b""
        if self._grid and body.endswith(b"\n") and body.count(b"\n") >= len(self._points):
            points, rows = _sorted(header, _parse(path, header, body))
            if np.array_equal(points, self._points):
                yield self._frame(path, header, rows, self._grid)
                return
        raise _cut_short(path)

    def read_closed(self, path: Path, last: bool) -> Iterator[Chunk]:
        try:
            header = _whole_header(path)
            yield self._without_fields(path, header).header_only()
            if not self._refused:
                _, rows = _sorted(header, _whole_rows(path, header))
                yield self._frame(path, header, rows, self._grid_for(path, header, rows, last))
        except NoGrid as problem:
            self._refused = True  # the rest of the series is no better
            raise AdapterError(f"{path}: {problem}") from None
        except Unfinished:
            if not last or self._grid is None:  # a run may well end in the middle of a frame
                raise

    def _grid_for(
        self, path: Path, header: ExportHeader, rows: Array, last: bool
    ) -> ImageGrid | PointMesh:
        """The grid for a closed frame: that of the last, unless the mesh has changed."""
        points = rows[:, header.coordinates]
        if self._grid and np.array_equal(points, self._points):
            return self._grid
        if self._grid and len(points) != len(self._points):
            if last or _is_part_of(points, self._points):
                raise _cut_short(path)
            if _is_part_of(self._points, points):
                raise NoGrid(
                    "the frame before it has only some of its points, and may have been cut "
                    "short; remove that frame or, if the mesh adapts, export cell centres"
                )
        if not self.frames.on_mesh:
            self._grid = ImageGrid(points, header.centres, self.frames.grid)
        elif self._grid:
            raise NoGrid(CHANGED_MESH)
        else:
            volumes = rows[:, header.fields[_VOLUME]] if _VOLUME in header.fields else None
            self._grid = PointMesh(points, header.centres, volumes)
        self._points = points
        return self._grid

    def _frame(
        self, path: Path, header: ExportHeader, rows: Array, grid: ImageGrid | PointMesh
    ) -> Chunk:
        bare = self._without_fields(path, header)
        fields = {name: grid.sample(rows[:, i])[None] for name, i in header.fields.items()}
        mesh = grid if isinstance(grid, PointMesh) else None
        return replace(bare, data={**bare.data, **fields}, mask=grid.mask, mesh=mesh)

    def _without_fields(self, path: Path, header: ExportHeader) -> Chunk:
        """The frame without its fields' values. Fluent writes a flow time with a decimal point."""
        number = frame_number(path) or ""
        if not number:
            raise AdapterError(
                f"{path}: an export holds no time, and this name does not end in one; export a "
                "series during the calculation, and name its folder"
            )
        counter = find_name(self.time_column or "", (STEP, _ITERATION))
        column = FLOW_TIME if "." in number else counter or STEP
        by_flow_time = find_name(self.time_column or FLOW_TIME, [FLOW_TIME]) is not None
        return Chunk(
            _FORMAT,
            {column: np.array([float(number)]), **dict.fromkeys(header.fields, np.empty(0))},
            column if by_flow_time or column == counter else None,
            steady=column == _ITERATION,
            clock=self.clock if by_flow_time and column == STEP else None,
        )


def _whole_header(path: Path) -> ExportHeader:
    header = _read_header(path)
    if header is None:
        raise _cut_short(path)
    return header


def _whole_rows(path: Path, header: ExportHeader) -> Array:
    body = _read_body(path)
    if not body.endswith(b"\n") or not body.strip():
        raise _cut_short(path)
    check_size(body.count(b"\n"))
    return _parse(path, header, body)


def _sorted(header: ExportHeader, rows: Array) -> tuple[Array, Array]:
    """The points and their rows, in an order that the partitioning has no part in."""
    rows = rows[np.lexsort(rows[:, header.coordinates].T)]
    return rows[:, header.coordinates], rows


def _is_part_of(some: Array, all_points: Array) -> bool:
    return set(map(tuple, some.tolist())) <= set(map(tuple, all_points.tolist()))


def _cut_short(path: Path) -> Unfinished:
    return Unfinished(f"{path}: it breaks off before its last point; remove it or export it again")
