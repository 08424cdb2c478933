"""Plain tables: CSV, or columns under a header, in a file or among other output."""

import math
import re
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from adapters import limits
from adapters.cells import find_name, number, time_among
from adapters.formats import BadLine, Parser
from adapters.rows import Array
from adapters.tables.dialect import (
    BLANKS,
    DELIMITERS,
    NumberReader,
    ambiguous_mark,
    is_numeral,
    names_in,
    split,
    trimmed,
)

_TIME_UNIT = re.compile(r"[(\[].*[)\]]|[munpfµ]?s|sec|seconds|min|h|-*", re.IGNORECASE)
_PROSE = re.compile(
    r"[:.!]$|\w\w(ing|[^e]ed)\b|\b(at|to|the|is|of|from|for|in|on|not?|done|ok|written|error)\b",
    re.IGNORECASE,
)
_ONLY_NUMBERS = re.compile(r"[-+.\d][-+.,;\deE\s]*")
_SYMBOL = re.compile(r".{1,3}|.*[_(\[].*")


_FEWEST_COLUMNS = 2  # a time and a quantity
_LOOK_BACK = 30  # lines that may come between a header and its first row


@dataclass(frozen=True)
class TableLayout:
    """A table's header, and how its rows are split into cells."""

    delimiter: str
    names: tuple[str, ...]
    time: int | None  # which column
    text: frozenset[int]  # the columns that held text in the first row

    def fits(self, cells: list[str]) -> bool:
        """Whether the row has a cell under each name, and nothing beyond them."""
        return len(trimmed(cells)) <= len(self.names) <= len(cells)


def find_layout(row: str, above: Sequence[str], time_column: str | None) -> TableLayout | None:
    """The layout in which `row` is the first row under one of the lines above it."""
    for delimiter in DELIMITERS:
        if delimiter not in row and delimiter != BLANKS:
            continue
        cells = split(row, delimiter)
        text = {i for i, cell in enumerate(cells) if is_text(cell)}
        if not _could_be_first_row(cells, len(text), delimiter):
            continue
        names = _names_over(cells, above, delimiter, time_column)
        if names:
            time = _time_in(names, time_column)
            if time is None or re.search(r"\d", cells[time]):
                return TableLayout(delimiter, _numbered(names), time, frozenset(text - {time}))
    return None


def is_text(cell: str) -> bool:
    return number(cell) is None and not is_numeral(cell)


def is_another_table(new: TableLayout, old: TableLayout, time_goes_on: bool) -> bool:
    """Whether text in the middle of a table is a header, and not a remark of as many words."""
    if old.time is None or len(set(new.names) & set(old.names)) > 1:
        return True
    if _reads_as_prose(new.names):
        return False
    if not time_goes_on or new.delimiter != BLANKS or len(new.names) != len(old.names):
        return True
    symbols = sum(bool(_SYMBOL.fullmatch(name)) for name in new.names)
    return symbols >= len(new.names) / 2


def _reads_as_prose(words: Sequence[str]) -> bool:
    return any(map(_PROSE.search, words))


def _could_be_first_row(cells: list[str], texts: int, delimiter: str) -> bool:
    if not any(map(is_numeral, cells)) or cells[0].startswith("#"):
        return False
    is_mostly_words = delimiter == BLANKS and texts > len(cells) / 2
    return len(cells) - texts >= _FEWEST_COLUMNS and not is_mostly_words


def _time_in(names: list[str], time_column: str | None) -> int | None:
    name = (find_name(time_column, names) if time_column else None) or time_among(names)
    return None if name is None else names.index(name)


def _names_over(
    cells: list[str], above: Sequence[str], delimiter: str, time_column: str | None
) -> list[str]:
    """The nearest line that fits, or one over it with a time if only units or remarks follow."""
    worded = [line for line in reversed(above) if not _ONLY_NUMBERS.fullmatch(line)]
    fitting = list(filter(None, (_fitting(line, cells, delimiter) for line in worded)))
    for distance, names in enumerate(fitting):
        time = _time_in(names, time_column)
        between = [nearer for nearer in fitting[:distance] if len(nearer) == len(names)]
        if time is not None and all(
            _TIME_UNIT.fullmatch(nearer[time]) or _reads_as_prose(nearer) for nearer in between
        ):
            return names
    return fitting[0] if fitting else []


def _fitting(line: str, cells: list[str], delimiter: str) -> list[str]:
    names = names_in(line, delimiter)
    if delimiter == BLANKS and len(names) != len(cells):
        names = re.split(r"\s{2,}|\t", line.lstrip("#% ").strip())  # names with blanks in them
    if not max(len(trimmed(cells)), _FEWEST_COLUMNS) <= len(names) <= len(cells):
        return []
    if not any(map(is_numeral, names)):
        return names
    # Columns may be named by a number, as probes are; but `step 10` is not a header.
    numbered = delimiter != BLANKS or (len(names) > 2 and all(map(str.isdigit, names[1:])))
    return names if numbered and time_among(names[:1]) else []


def _numbered(names: list[str]) -> tuple[str, ...]:
    """Two columns named T become T#1 and T#2, so that neither is taken for the other."""
    total, seen = Counter(names), Counter[str]()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(f"{name}#{seen[name]}" if name and total[name] > 1 else name)
    return tuple(numbered)


class TableParser(Parser):
    """Reads a plain table. A line of names becomes the header when a row as wide follows it."""

    format = "csv"
    any_case = True
    needs_last_newline = False

    def __init__(self, time_column: str | None, mixed: bool) -> None:
        super().__init__(time_column, mixed)
        self._layout: TableLayout | None = None
        self._main: TableLayout | None = None  # the first with a time; others may interrupt it
        self._numerals = NumberReader(",")
        self._above: deque[str] = deque(maxlen=_LOOK_BACK)  # the text since the last row
        self._ambiguous: dict[int, list[float]] = {}  # by line; held until the commas are settled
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
        layout = self._new_layout(line)
        if layout:
            self._begin_table(layout)
        if self._layout is None and not self.mixed and self.line_number > limits.PREAMBLE:
            raise BadLine("no table has begun yet; put a line of names over the rows of numbers")
        values = self._values(line, self._layout) if self._layout else None
        if values is None:
            self._above.append(line)
            return
        self._above.clear()
        self._ambiguous[self.line_number] = values
        if not self._numerals.ambiguous:
            for held in self._ambiguous.values():
                self.row(held)
            self._ambiguous.clear()

    def emit(self, values: Array) -> None:
        if self.axis and len(values):
            times = values[:, self.columns.index(self.axis)]
            steps = np.diff(times, prepend=self._last_time)
            self._rises += int(np.sum(steps > 0))
            self._falls += int(np.sum(steps < 0))
            self._last_time = times[-1]
        super().emit(values)

    def end(self) -> None:
        self._refuse_ambiguous()
        self.flush()
        if self._falls > 1 and not self._rises:  # as restarts, all rows but one would be replaced
            raise BadLine(f"{self.axis} only ever falls; sort the rows oldest first")

    def forget(self) -> None:
        self._ambiguous.clear()

    def _new_layout(self, line: str) -> TableLayout | None:
        """The layout of the table that this line begins or goes back to, if it does."""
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

    def _time_goes_on(self, line: str, layout: TableLayout) -> bool:
        self.flush()
        cells = split(line, layout.delimiter)
        if layout.time is None or not layout.fits(cells):
            return False
        time = number(cells[layout.time].replace(",", "."))
        return time is not None and time > self._last_time

    def _begin_table(self, layout: TableLayout) -> None:
        self._refuse_ambiguous()
        self.flush()
        self._layout, self._numerals = layout, NumberReader(layout.delimiter)
        if self._main is None and layout.time is not None:
            self._main = layout
        self.format = "table" if layout.delimiter == BLANKS else "csv"
        self.header(layout.names)

    def _values(self, line: str, layout: TableLayout) -> list[float] | None:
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

    def _refuse(self, problem: str) -> None:
        if not self.mixed and self.axis is not None:
            raise BadLine(problem)

    def _refuse_ambiguous(self) -> None:
        if self._ambiguous:
            self.line_number = min(self._ambiguous)
            raise BadLine(ambiguous_mark(self._numerals.comma))
