"""One plain table of a file: which lines are its rows, and what their values are."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from adapters.cells import find_name, number, time_among, times_among
from adapters.tables.dialect import BLANKS, MEAN_WORDS, SUM_WORDS, NumberReader
from adapters.tables.header import Header
from adapters.tables.lines import Cells, Line
from adapters.tables.settings import ROW, STATE_HEADER, STATE_ROWS, STATE_TIME, TableSettings
from adapters.tables.time_axis import Caption, Refusal, Row, TimeAxis

_LIKE_A_STEP = (1 / 3, 3)  # of the last step of the time
_TOTAL = re.compile(rf"(?:{SUM_WORDS}|{MEAN_WORDS})\b.*", re.IGNORECASE)
_ONLY_NUMBERS = re.compile(r"[-+.,;|*\deEdD\s]*")
_REMARK = re.compile(r"\s(?:[#!%]|//|<[-=<]|\*+ *[A-Za-z]).*")  # at the end of a row
_DIGIT = re.compile(r"\d")


class Fault(NamedTuple):
    """Why a line with numbers is no row of a table."""

    why: str  # as it is counted
    problem: str = ""  # a message, if the line was surely meant as a row


def named_times(names: Sequence[str], time_column: str | None) -> list[int]:
    """The columns that may be the time by their names, the likeliest first."""
    found = [find_name(time_column, names)] if time_column else times_among(names)
    return [names.index(name) for name in found if name is not None]


class PlainTable:
    """A header, and the rows under it so far. Later rows must have the shape of the first."""

    def __init__(
        self,
        header: Header,
        line: Line,
        first: Cells,
        time_column: str | None,
        settings: TableSettings,
        leave_out: Callable[[str, int], None],
    ) -> None:
        self.header, self.width = header, len(header.names)
        self.delimiter = first.delimiter
        self.counts_rows = time_column == ROW and find_name(ROW, header.names) is None
        self.names = (*header.names, ROW) if self.counts_rows else header.names
        self.text_columns = first.words
        self.numerals = NumberReader(first.delimiter)
        self.rows = 0
        self.last_line = 0  # of the last row that was read by itself
        self.misfits = 0  # lines that look like rows, and were left out
        self._settings, self._leave_out = settings, leave_out
        self._has_totals = any(map(_TOTAL.fullmatch, first.texts))  # as a label like any other
        self._last = first  # by whose widths numbers that touch are parted
        named = named_times(self.names, time_column)
        times = [i for i in named if i not in first.words and (i == self.width or first.texts[i])]
        self.axis = self._new_axis(times) if times else None
        problem = self._problem(first, named)
        self._first_refusal = Refusal(line.number, problem) if problem else None
        self.refusal = self._first_refusal

    def forget(self) -> None:
        """The rows so far were an earlier run's. Its choice of the time column holds."""
        self.rows, self.misfits, self.refusal = 0, 0, self._first_refusal
        if self.axis:
            self.axis.end()
            self.axis = self._new_axis([self.axis.column])

    def cells(self, line: Line) -> Cells:
        """The line, split as this table's rows are."""
        cells = line.cells(self.delimiter)
        if self.delimiter != BLANKS or len(cells.texts) == self.width:
            return cells
        if len(cells.texts) > self.width and _REMARK.search(line.text):
            bare = Line(line.number, _REMARK.sub("", line.text)).cells(BLANKS)
            if len(bare.texts) == self.width and bare.words <= self.text_columns:
                return bare
        other = line.cut_like(self._last) if len(cells.texts) < self.width else line.dated_cells()
        return other or cells

    def fits(self, line: Line) -> bool:
        """Whether the line has the shape of its rows."""
        cells = self.cells(line)
        return cells.fit(self.width) and cells.words <= self.text_columns

    def goes_on_after(self, text: Header, line: Line) -> bool:
        """Whether text in its middle only happens to have a word for each column of this line."""
        if len(set(text.names) & set(self.names)) > 1 or self.delimiter != BLANKS:
            return False
        if text.is_prose:
            return True
        if text.begins_with_time or self.axis is None or self.counts_rows:
            return False
        time = number(self.cells(line).texts[self.axis.column].replace(",", "."))
        steps = 0 if time is None else self.axis.steps_to(time)
        is_like_a_step = _LIKE_A_STEP[0] <= steps <= _LIKE_A_STEP[1]
        return (steps > 0 and text.is_wordy) or (is_like_a_step and not time_among(text.names))

    def begins_like_a_row(self, cells: Cells) -> bool:
        """Whether it has a row's cells, whatever may follow them."""
        words = {i for i in cells.words if i < self.width}
        return len(cells.texts) >= self.width and words <= self.text_columns

    def is_row_but_for_a_cell(self, cells: Cells) -> bool:
        """Whether it fits, but has something like `1.0f` in place of a number after its first."""
        odd = cells.words - self.text_columns
        is_like_numbers = all(i > 0 and _DIGIT.search(cells.texts[i]) for i in odd)
        return cells.fit(self.width) and bool(odd) and is_like_numbers

    def fault(self, line: Line, cells: Cells) -> Fault | None:
        """Why a line that has numbers is no row, if it is none."""
        texts = cells.texts
        if not self._has_totals and any(_TOTAL.fullmatch(texts[i]) for i in cells.words):
            return Fault("a total or a mean")
        if not cells.fit(self.width):
            is_numbers = len(texts) > 1 and (not cells.words or _ONLY_NUMBERS.fullmatch(line.text))
            problem = (
                f"{len(texts)} cells are under {self.width} names; give one each or, to leave "
                f"such lines out, give the header's line as {STATE_HEADER}"
            )
            return Fault("not as many cells as the header has names", problem if is_numbers else "")
        if self.axis and not self.counts_rows and not _DIGIT.search(texts[self.axis.column]):
            return Fault("it has no time")
        if cells.words <= self.text_columns:
            return None
        column = min(cells.words - self.text_columns)
        problem = f"{self.names[column]} is {texts[column]!r}; write a number, or NaN for none"
        return Fault("text in place of a number", problem if self.delimiter != BLANKS else "")

    def is_asked_for(self, cells: Cells) -> bool:
        """Whether the row has the cells that the user has stated."""
        for column, wanted in self._settings.conditions:
            name = find_name(column, self.header.names)
            cell = cells.texts[self.names.index(name)] if name else wanted
            value = number(cell.replace(",", "."))
            if cell != wanted and (value is None or value != number(wanted.replace(",", "."))):
                return False
        return True

    def row(self, line: Line, cells: Cells, caption: Caption | None) -> Row:
        """Reads its next row."""
        read = map(self.numerals.read, cells.texts[: self.width])
        values = [math.nan if value is None else value for value in read]
        self.rows, self.last_line = self.rows + 1, line.number
        if self.counts_rows:
            values.append(self.rows)
        if cells.line:
            self._last = cells
        return Row(line.number, values, {i: cells.texts[i] for i in self.text_columns}, caption)

    def _new_axis(self, columns: Sequence[int]) -> TimeAxis:
        return TimeAxis(self.names, columns, self._settings.last_counts, self._leave_out)

    def _problem(self, first: Cells, named: list[int]) -> str:
        """What is wrong with it by its header and its first row, if anything."""
        if self.header.doubt:
            return self.header.doubt
        for column, _ in self._settings.conditions:
            if find_name(column, self.header.names) is None:
                return f"there is no column {column!r}; name one of the table's in {STATE_ROWS}"
        if named and self.axis is None:
            return (
                f"{self.names[named[0]]} is {first.texts[named[0]]!r}, which is not a number; "
                f"name another column, or {ROW} to count the rows, as {STATE_TIME}"
            )
        return ""
