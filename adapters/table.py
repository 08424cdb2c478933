"""Plain tables: CSV or columns under a header, in a file or among other output."""

import math
import re
from collections import deque
from collections.abc import Sequence

import numpy as np

from adapters import limits
from adapters.cells import number
from adapters.dialect import BLANKS, Numerals, doubt_about, is_numeral, split, trimmed
from adapters.formats import BadLine, Parser
from adapters.layout import Layout, find_layout, is_another_table, is_text
from adapters.rows import Array

_LOOK_BACK = 30  # lines that may come between a header and its first row


class TableParser(Parser):
    """A line of names becomes the header when a row of as many cells follows it."""

    format = "csv"
    any_case = True
    needs_last_newline = False

    def __init__(self, time_column: str | None, chatter: bool) -> None:
        super().__init__(time_column, chatter)
        self._layout: Layout | None = None
        self._main: Layout | None = None  # the first with a time; others may interrupt it
        self._numerals = Numerals(",")
        self._above: deque[str] = deque(maxlen=_LOOK_BACK)  # the text since the last row
        self._doubtful: dict[int, list[float]] = {}  # by line; held until the commas are settled
        self._last_time = math.nan
        self._rises = self._falls = 0  # of the time, from row to row

    def claims(self, line: str, before: Sequence[str]) -> bool:
        layout = find_layout(line, before[-_LOOK_BACK:], self.time_column)
        return layout is not None and layout.time is not None

    def read_plain(self, lines: list[str]) -> Array | None:
        if self._layout is None or self._above or self._numerals.comma:
            return None
        delimiter = self._layout.delimiter
        values = self.plain_rows(lines, None if delimiter == BLANKS else delimiter)
        if values is not None and not self._numerals.point:
            self._numerals.point = any("." in line for line in lines)
        return values

    def read(self, line: str) -> None:
        if layout := self._new_layout(line):
            self._adopt(layout)
        if self._layout is None and not self.chatter and self.line_number > limits.PREAMBLE:
            raise BadLine("no table has begun yet; put a line of names over the rows of numbers")
        values = self._values(line, self._layout) if self._layout else None
        if values is None:
            self._above.append(line)
            return
        self._above.clear()
        self._doubtful[self.line_number] = values
        if not self._numerals.in_doubt:
            for held in self._doubtful.values():
                self.row(held)
            self._doubtful.clear()

    def emit(self, values: Array) -> None:
        if self.axis and len(values):
            times = values[:, self.columns.index(self.axis)]
            steps = np.diff(times, prepend=self._last_time)
            self._rises += int(np.sum(steps > 0))
            self._falls += int(np.sum(steps < 0))
            self._last_time = times[-1]
        super().emit(values)

    def end(self) -> None:
        self._refuse_doubtful()
        self.flush()
        if self._falls > 1 and not self._rises:  # as restarts, all rows but one would be replaced
            raise BadLine(f"{self.axis} only ever falls; sort the rows oldest first")

    def forget(self) -> None:
        self._doubtful.clear()

    def _new_layout(self, line: str) -> Layout | None:
        old, main = self._layout, self._main
        new = find_layout(line, self._above, self.time_column) if self._above else None
        if old is None:
            return new
        if new and new.names != old.names:
            resumes = main is not None and new.names == main.names
            if resumes or is_another_table(new, old, self._time_goes_on(line, old)):
                return new
        if main and main is not old and not old.fits(split(line, old.delimiter)):
            cells = split(line, main.delimiter)
            return main if main.fits(cells) and not any(map(is_text, cells)) else None
        return None

    def _time_goes_on(self, line: str, layout: Layout) -> bool:
        self.flush()
        cells = split(line, layout.delimiter)
        if layout.time is None or not layout.fits(cells):
            return False
        time = number(cells[layout.time].replace(",", "."))
        return time is not None and time > self._last_time

    def _adopt(self, layout: Layout) -> None:
        self._refuse_doubtful()
        self.flush()
        self._layout, self._numerals = layout, Numerals(layout.delimiter)
        if self._main is None and layout.time is not None:
            self._main = layout
        self.format = "table" if layout.delimiter == BLANKS else "csv"
        self.header(layout.names)

    def _values(self, line: str, layout: Layout) -> list[float] | None:
        """The line as a row, or None if it is something else."""
        cells, time = split(line, layout.delimiter), layout.time
        if line.startswith("#") or not any(map(is_numeral, cells)):
            return None
        if not layout.fits(cells):
            if len(cells) > 1 and all(map(is_numeral, trimmed(cells))):
                self._refuse(
                    f"{len(cells)} cells are under {len(layout.names)} names; give one each"
                )
            return None
        if time is not None and not re.search(r"\d", cells[time]):  # such as a row of totals
            return None
        for i, cell in enumerate(cells):
            if i not in layout.text and is_text(cell):
                if layout.delimiter != BLANKS:
                    self._refuse(f"{layout.names[i]} is {cell!r}; write a number, or NaN for none")
                return None
        values = map(self._numerals.read, cells[: len(layout.names)])
        return [math.nan if value is None else value for value in values]

    def _refuse(self, fault: str) -> None:
        if not self.chatter and self.axis is not None:
            raise BadLine(fault)

    def _refuse_doubtful(self) -> None:
        if self._doubtful:
            self.line_number = min(self._doubtful)
            raise BadLine(doubt_about(self._numerals.comma))
