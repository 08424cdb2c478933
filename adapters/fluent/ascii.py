"""The text of one ASCII export: a header, then a row for each cell or node."""

import io
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from adapters import limits
from adapters.cells import numbers, usable
from adapters.rows import AdapterError, Array

HEAD = re.compile(rb"\s*(cell|node)number[\s,]+x-coordinate[\s,]")
_COORDINATES = ("x-coordinate", "y-coordinate", "z-coordinate")


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]  # a coordinate that was also asked for comes twice
    delimiter: str | None

    @property
    def centres(self) -> bool:
        return self.names[0] == "cellnumber"

    @property
    def coordinates(self) -> list[int]:
        return [self.names.index(name) for name in _COORDINATES if name in self.names]

    @property
    def fields(self) -> dict[str, int]:
        return {name: self.names.index(name) for name in self.names[1:] if name not in _COORDINATES}


def read_header(path: Path) -> Header | None:
    """None until its line is whole."""
    with path.open("rb") as file:
        line = file.readline(limits.LINE_LENGTH)
    if not line.endswith(b"\n") or not HEAD.match(line):
        return None
    delimiter = "," if b"," in line else None
    names = (name.strip() for name in line.decode(errors="replace").split(delimiter))
    return Header(tuple(filter(None, names)), delimiter)


def read_body(path: Path) -> bytes:
    if (size := path.stat().st_size) > limits.EXPORT_BYTES:
        raise AdapterError(
            f"{path}: {size >> 20} MiB are more than the limit of {limits.EXPORT_BYTES >> 20} MiB; "
            "export a smaller surface, or fewer fields"
        )
    return path.read_bytes().partition(b"\n")[2]


def parse(path: Path, header: Header, body: bytes) -> Array:
    """The rows (point, column) of the whole lines."""
    text = body[: body.rfind(b"\n") + 1].decode(errors="replace")
    if not text.strip():
        return np.empty((0, len(header.names)))
    try:
        rows = np.loadtxt(io.StringIO(text), delimiter=header.delimiter, comments=None, ndmin=2)
    except ValueError:
        return _parse_by_line(path, header, text)
    return (
        usable(rows) if rows.shape[1] == len(header.names) else _parse_by_line(path, header, text)
    )


def _parse_by_line(path: Path, header: Header, text: str) -> Array:
    """Slow, but it knows every spelling of NaN and the line of a fault."""
    rows = []
    for line_number, line in enumerate(text.split("\n"), 2):
        if cells := line.strip().removesuffix(","):
            row = numbers(cell.strip() for cell in cells.split(header.delimiter))
            if row is None or len(row) != len(header.names):
                raise AdapterError(
                    f"{path}, line {line_number}: it is not a row of {len(header.names)} numbers; "
                    "export the file again"
                )
            rows.append(row)
    return usable(rows)
