"""What reading a solver's output gives."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from adapters import limits
from adapters.fields.mesh import Mesh

Array = NDArray[np.float64]


class AdapterError(Exception):
    """Input that cannot be used. The message names the file, the place and how to fix it."""


class MissingColumn(AdapterError):
    """A column that is in no file, or in several. The message lists those that were found."""


class UntimedFrames(AdapterError):
    """Frames that know only their steps, in a run whose other files give no step's time."""

    def __init__(self, message: str, counter: str) -> None:
        super().__init__(message)
        self.counter = counter  # the column by which they could be read all the same


@dataclass(frozen=True)
class LeftOut:
    """The rows of one file that were left out or replaced, for one reason."""

    file: str
    why: str
    rows: int
    first: str = ""  # where the first of them is, as in "line 12"

    def __str__(self) -> str:
        count, at = ("1 row", "at") if self.rows == 1 else (f"{self.rows:,} rows", "the first at")
        where = f", {at} {self.first}" if self.first else ""
        return f"{self.file}: left out {count}{where}: {self.why}"


@dataclass(frozen=True)
class Table:
    """Every column of one file, after later rows have replaced earlier ones."""

    format: str
    time_column: str | None
    columns: tuple[str, ...]
    values: Array  # row, column; NaN where the file has no usable number
    left_out: tuple[LeftOut, ...] = ()


@dataclass(frozen=True)
class Rows:
    """The columns that a study asked for, joined on time.

    Times are finite and strictly increasing. In a stream of these, each replaces every earlier
    row at or after its first time: that is how a restart or a reset step count arrives.
    """

    times: Array  # row
    values: Mapping[str, Array]  # by column, spelt as asked for; row, then a field's own axes
    block: int | None = None  # of the last row, from 1, in a format that has blocks
    steady: bool = False  # the axis counts the iterations of a steady solver
    mask: NDArray[np.bool_] | None = None  # a field's own axes; true in solids
    time_column: str = ""  # the column that the times came from, as spelt in the file
    left_out: tuple[LeftOut, ...] = ()  # of a finished run; for a live one, ask its `Watch`
    mesh: Mesh | None = None  # of fields that are on their own points, and not on a grid


@dataclass(frozen=True)
class Frames:
    """The study's settings for turning a numbered series of exports into a field."""

    step_size: float | None = None  # the time of one step, for when no report file gives it
    grid: int = 64  # cells along the longer side
    on_mesh: bool = False  # a field stays on its own points, and there is no grid

    def __post_init__(self) -> None:
        if self.step_size is not None and not 0 < self.step_size < math.inf:
            raise AdapterError(f"solver.step_size: it is {self.step_size}; write a time above zero")
        if self.grid not in limits.GRID:
            raise AdapterError(
                f"solver.grid: it is {self.grid}; write a whole number from {limits.GRID[0]} to "
                f"{limits.GRID[-1]}"
            )


def surviving(times: Array) -> NDArray[np.intp]:
    """The rows that have a time and that no later row replaces by going back to it or before."""
    timed = np.flatnonzero(np.isfinite(times))
    earliest_from_here = np.minimum.accumulate(times[timed][::-1])[::-1]
    return timed[times[timed] < np.append(earliest_from_here[1:], np.inf)]
