"""SU2's history file."""

import re
from collections.abc import Sequence

import numpy as np

from adapters.cells import numbers
from adapters.formats import Parser
from adapters.rows import Array
from adapters.tables.dialect import names_in

_COUNTERS = ("Cur_Time", "Time_Iter", "Outer_Iter", "Inner_Iter")  # outermost first
_HEADER = re.compile(r'"(Time_Iter|Outer_Iter|Inner_Iter)"\s*,')


class HistoryParser(Parser):
    """Reads a history file. Its time is the outermost counter that has moved from zero."""

    format = "su2-history"

    def __init__(self, time_column: str | None, mixed: bool) -> None:
        super().__init__(time_column, mixed)
        self._moved: set[str] = set()
        self._last_row: Array | None = None

    def claims(self, line: str, before: Sequence[str]) -> bool:
        return bool(_HEADER.match(line))

    def read_plain(self, lines: list[str]) -> Array | None:
        return self.plain_rows(lines, ",")

    def read(self, line: str) -> None:
        if _HEADER.match(line):
            self.header(names_in(line, ","))
            self._last_row = None
        elif not line.endswith(","):
            self.row(numbers(cell.strip() for cell in line.split(",")))

    def default_axis(self) -> str | None:
        present = [name for name in _COUNTERS if name in self.columns]
        unmoved = "Cur_Time" if "Cur_Time" in present else present[-1]
        return next((name for name in present if name in self._moved), unmoved)

    def forget(self) -> None:
        self._last_row = None

    def emit(self, values: Array) -> None:
        if len(values) and not self.time_column:
            moved = zip(self.columns, np.count_nonzero(values, axis=0), strict=True)
            self._moved |= {name for name, has_moved in moved if has_moved}
            if self.default_axis() != self.axis and self._last_row is not None:
                values = np.vstack([self._last_row, values])  # at zero, it replaces all before
            self.axis, self._last_row = self.default_axis(), values[-1]
        super().emit(values)
