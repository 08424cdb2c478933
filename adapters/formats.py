"""The two kinds of format: text that grows line by line, and files that are read whole."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adapters import limits
from adapters.cells import counts_iterations, find_name, time_among
from adapters.fields.mesh import Mesh
from adapters.left_out import Tally
from adapters.rows import AdapterError, Array, Frames

FRAME_NUMBER = "[0-9]*"  # in a pattern, the number of a frame
_BATCH = 512  # lines; one line of text among them sends them all the slow way
_NUMBERED = re.compile(r"(.*?)(\d+(?:\.\d+)?)((?:\.[A-Za-z]\w*)*)")


@dataclass(frozen=True)
class FilePlace:
    """Where a file belongs when one series of rows is spread over several files."""

    source: Path  # the same for them all, and what `file:column` refers to
    start: float = 0.0  # they are read in this order
    attempt: float = 0.0  # of files with the same start, the highest counts


def frame_number(path: Path) -> str | None:
    """The number that ends the file's name, as it is written there."""
    numbered = _NUMBERED.fullmatch(path.name)
    return numbered[2] if numbered else None


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows under one header, as printed. One with no rows announces the header."""

    format: str
    data: Mapping[str, ArrayLike]  # by column; row, then a field's own axes
    axis: str | None  # the column that is the time
    block: int | None = None  # this and the next two are as in `Rows`
    steady: bool = False
    mask: NDArray[np.bool_] | None = None
    any_case: bool = False  # people typed the names, so their letter case may vary
    clock: "type[FrameClock] | None" = None  # it is one frame, which this has yet to give a time
    refusal: str = ""  # the line and the reason, if no column of this table may be used
    mesh: Mesh | None = None  # as in `Rows`

    @property
    def rows(self) -> int:
        """How many it has. An HDF5 dataset tells that without being read."""
        return int(np.shape(next(iter(self.data.values()), ()))[0])

    def header_only(self) -> "Chunk":
        """The same columns without any rows."""
        return replace(self, data=dict.fromkeys(self.data, np.empty(0)), clock=None)


class HeldFrame(NamedTuple):
    """A chunk that holds the fields of one time, and where it came from."""

    source: Path
    path: Path
    chunk: Chunk


class FrameClock(ABC):
    """Finds the times of frames that only know their step, from the other files of their run."""

    def __init__(self, frames: Frames) -> None:
        self.frames = frames

    @abstractmethod
    def note(self, source: Path, chunk: Chunk) -> None:
        """Sees each chunk of the run, whatever its format."""

    @abstractmethod
    def hold(self, frame: HeldFrame) -> None:
        """Keeps a frame until its time is known."""

    @abstractmethod
    def release(self, final: bool) -> Iterator[HeldFrame]:
        """The frames whose time can now be told. `final` says that no more rows will come."""

    @abstractmethod
    def why_no_times(self) -> str | None:
        """A message for the user, if it was given frames and could find the time of none."""


class BadLine(Exception):
    """A parser raises this with what is wrong and how to fix it. The reader adds file and line."""


class Unfinished(AdapterError):
    """A file that may still be being written. It is tried again when it has changed."""


class WholeFormat(ABC):
    """A format whose files only make sense whole. One instance reads all of a numbered series."""

    clock: type[FrameClock] | None = None  # the one that its chunks may ask for

    def __init__(self, time_column: str | None, frames: Frames) -> None:
        self.time_column = time_column
        self.frames = frames

    @classmethod
    @abstractmethod
    def claims(cls, path: Path, head: bytes) -> bool:
        """Whether the file, which begins with `head`, is of this format."""

    @classmethod
    def place(cls, path: Path) -> FilePlace:
        """Files whose names differ only in their last number are one series."""
        numbered = _NUMBERED.fullmatch(path.name)
        if not numbered:
            return FilePlace(path)
        base, number, ending = numbered.groups()
        return FilePlace(path.with_name(f"{base}*{ending}"), float(number))

    @abstractmethod
    def read(self, path: Path) -> Iterator[Chunk]:
        """The file's rows. Each chunk is used up before the next one is asked for."""

    def read_closed(self, path: Path, last: bool) -> Iterator[Chunk]:
        """As `read`, once the solver has begun a later frame or, for the `last`, has ended."""
        return self.read(path)

    def table(self, path: Path) -> Iterator[Chunk]:
        """The file by itself, as `read_file` shows it."""
        return self.read(path)


class Parser(ABC):
    """A text format. A subclass reads a line at a time and calls `header` and `row`.

    It only ever sees whole lines, so where the bytes were cut cannot matter to it.
    """

    format: str  # its name
    any_case = False  # as in `Chunk`
    needs_last_newline = True  # a last line without one may have been cut short

    def __init__(self, time_column: str | None, mixed: bool) -> None:
        self.time_column = time_column  # the user's choice
        self.mixed = mixed  # the rows are mixed with other output, as on the screen
        self.columns: tuple[str, ...] = ()
        self.axis: str | None = None
        self.block: int | None = None
        self.line_number = 0
        self.unstripped = ""  # the line of `claims` or `read`, with the blanks at its ends
        self.left_out = Tally()
        self._rows: list[Sequence[float]] = []
        self._chunks: list[Chunk] = []

    @abstractmethod
    def claims(self, line: str, before: Sequence[str]) -> bool:
        """Whether this line, after the lines `before` it, shows the text to be of this format."""

    @abstractmethod
    def read(self, line: str) -> None:
        """Takes one line that is not blank, stripped of blanks at both ends but not of tabs."""

    def read_plain(self, lines: list[str]) -> Array | None:
        """The rows if all these lines are plain rows, for speed. Usually calls `plain_rows`."""
        return None

    def default_axis(self) -> str | None:
        """The column that is the time, if the study names none."""
        return time_among(self.columns)

    def steady(self) -> bool:
        """Whether the time column counts the iterations of a steady solver."""
        return counts_iterations(self.axis)

    def end(self) -> None:  # noqa: B027
        """The text has ended: gives any row that was held back."""

    def forget(self) -> None:  # noqa: B027
        """The lines so far were an earlier run's: drops all but the header."""

    def header(self, names: Sequence[str]) -> None:
        """Begins a table with these columns."""
        if len(names) > limits.COLUMNS:
            raise BadLine(
                f"{len(names):,} columns are more than the limit of {limits.COLUMNS:,}; "
                "write the ones that you need to a file of their own"
            )
        self.flush()
        self.columns = tuple(names)
        self.axis = find_name(self.time_column, names) if self.time_column else self.default_axis()
        self.emit(np.empty((0, len(names))))

    def row(self, values: Sequence[float] | None) -> None:
        """Adds a row, unless it is None. One that does not fit the header is left out."""
        if values and len(values) == len(self.columns):
            self._rows.append(values)
        elif values and self.columns:
            self.leave_out("not as many numbers as the header has names")

    def leave_out(self, why: str, line: int | None = None) -> None:
        """Counts this line, or an earlier one, as a row that is not taken. The user is told.

        Rows are counted by `why`, so it must not hold anything of the line itself.
        """
        self.left_out.add(why, f"line {line or self.line_number}")

    def refuse_table(self, refusal: str) -> None:
        """Refuses the present table to whoever wants its columns. `BadLine` refuses the file."""
        self.flush()
        self.emit(np.empty((0, len(self.columns))))
        self._chunks[-1] = replace(self._chunks[-1], refusal=refusal)

    def flush(self) -> None:
        """Makes a chunk of the rows that have been added."""
        if self._rows:
            self.emit(np.array(self._rows, dtype=np.float64))
            self._rows = []

    def emit(self, values: Array) -> None:
        """Makes a chunk of these values (row, column) under the present header."""
        data = dict(zip(self.columns, values.T, strict=True))
        data.pop("", None)
        self._chunks.append(
            Chunk(self.format, data, self.axis, self.block, self.steady(), any_case=self.any_case)
        )

    def plain_rows(
        self, lines: list[str], delimiter: str | None = None, width: int = 0
    ) -> Array | None:
        """The lines as values (row, column), or None unless each is a whole row of numbers."""
        if not self.columns or not lines[0].strip():
            return None
        try:
            values = np.loadtxt(lines, delimiter=delimiter, comments=None, ndmin=2)
        except ValueError:
            return None
        return values if values.shape[1] == (width or len(self.columns)) else None

    def parse(self, lines: list[str], final: bool = False) -> list[Chunk]:
        """The chunks that these further lines complete. `final` says that the text has ended."""
        for start in range(0, len(lines), _BATCH):
            self._parse_batch(lines[start : start + _BATCH])
        if final:
            self.end()
        self.flush()
        chunks, self._chunks = self._chunks, []
        return chunks

    def _parse_batch(self, lines: list[str]) -> None:
        values = self.read_plain(lines)
        if values is not None:
            self.flush()
            self.emit(values)
            self.line_number += len(lines)
            return
        for line in lines:
            self.line_number += 1
            self.unstripped = line
            if line.strip():
                self.read(line.strip(" "))
