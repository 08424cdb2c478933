"""Plain tables: CSV or columns under a header, in a file or among other output."""

import math
import re
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass

from adapters.cells import number, spelt, time_among
from adapters.dialect import (
    BLANKS,
    DELIMITERS,
    Numerals,
    doubt_about,
    is_numeral,
    names_in,
    split,
    trimmed,
)
from adapters.formats import BadLine, Parser
from adapters.rows import Array

_LOOK_BACK = 30  # lines that may come between a header and its first row
_TIME_UNIT = re.compile(r"[(\[].*[)\]]|[munpfµ]?s|sec|seconds|min|h|-*", re.IGNORECASE)
_STARTS_LIKE_A_NUMBER = re.compile(r"[-+]?[.,]?\d")


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    names: list[str]
    time: int | None  # which column
    text: frozenset[int]  # the columns that held text in the first row


class TableParser(Parser):
    """A line of names becomes the header when a row of as many cells follows it."""

    format = "csv"
    any_case = True
    needs_last_newline = False

    def __init__(self, time_column: str | None, chatter: bool) -> None:
        super().__init__(time_column, chatter)
        self._layout: _Layout | None = None
        self._numerals = Numerals(",")
        self._above: deque[str] = deque(maxlen=_LOOK_BACK)  # the text since the last row
        self._doubtful: dict[int, list[float]] = {}  # by line; held until the commas are settled

    def claims(self, line: str, before: Sequence[str]) -> bool:
        layout = self._layout_of(line, before[-_LOOK_BACK:])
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
        if self._above and (layout := self._layout_of(line, self._above)) and self._is_new(layout):
            self._adopt(layout)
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

    def end(self) -> None:
        if self._doubtful:
            self.line_number = min(self._doubtful)
            raise BadLine(doubt_about(self._numerals.comma))

    def forget(self) -> None:
        self._doubtful.clear()

    def _adopt(self, layout: _Layout) -> None:
        self.end()
        self._layout, self._numerals = layout, Numerals(layout.delimiter)
        self.format = "table" if layout.delimiter == BLANKS else "csv"
        self.header(_numbered(layout.names))

    def _is_new(self, layout: _Layout) -> bool:
        """Whether this is another table, and not chatter that has the right number of words."""
        old = self._layout
        if old is None or old.time is None:
            return True
        if layout.time is None or layout.names == old.names:
            return False
        alike = layout.delimiter == old.delimiter == BLANKS and len(layout.names) == len(old.names)
        return not alike or len(set(layout.names) & set(old.names)) >= min(2, len(old.names) - 1)

    def _time_in(self, names: list[str]) -> int | None:
        name = spelt(self.time_column or "\n", names) or time_among(names)
        return None if name is None else names.index(name)

    def _layout_of(self, row: str, above: Sequence[str]) -> _Layout | None:
        for delimiter in DELIMITERS:
            if delimiter not in row and delimiter != BLANKS:
                continue
            cells = split(row, delimiter)
            text = frozenset(
                i for i, cell in enumerate(cells) if number(cell) is None and not is_numeral(cell)
            )
            if not _could_be_first_row(cells, text, delimiter):
                continue
            if names := self._names_over(cells, above, delimiter):
                time = self._time_in(names)
                if time is None or is_numeral(cells[time]):
                    return _Layout(delimiter, names, time, text)
        return None

    def _names_over(self, cells: list[str], above: Sequence[str], delimiter: str) -> list[str]:
        """The nearest line that fits, or the one over it if the nearest gives its units."""
        fitting = [
            names for line in reversed(above) if (names := self._fitting(line, cells, delimiter))
        ]
        for distance, names in enumerate(fitting):
            time = self._time_in(names)
            between = [nearer for nearer in fitting[:distance] if len(nearer) == len(names)]
            if time is not None and all(
                _TIME_UNIT.fullmatch(nearer[time]) or self._is_remark(nearer) for nearer in between
            ):
                return names
        return fitting[0] if fitting else []

    def _is_remark(self, words: list[str]) -> bool:
        return self.chatter or words[0].endswith(":")

    def _fitting(self, line: str, cells: list[str], delimiter: str) -> list[str]:
        names = names_in(line, delimiter)
        if delimiter == BLANKS and len(names) != len(cells):
            names = re.split(r"\s{2,}|\t", line.lstrip("#% ").strip())  # names with blanks in them
        if not max(len(trimmed(cells)), 2) <= len(names) <= len(cells):
            return []
        if any(map(is_numeral, names)) and (delimiter == BLANKS or self._time_in(names) is None):
            numbered = names[1:] and all(name.isdigit() for name in names[1:])  # as probes are
            return names if numbered and len(names) > 2 and self._time_in(names) == 0 else []
        return names

    def _values(self, line: str, layout: _Layout) -> list[float] | None:
        """The line as a row, or None if it is something else."""
        cells, width = split(line, layout.delimiter), len(layout.names)
        time = layout.time
        if time is not None and not (
            time < len(cells) and _STARTS_LIKE_A_NUMBER.match(cells[time])
        ):
            return None
        if not any(map(is_numeral, cells)) or line.startswith("#"):
            return None
        if not len(trimmed(cells)) <= width <= len(cells):
            if len(cells) > 1 and all(is_numeral(cell) for cell in trimmed(cells)):
                self._refuse(f"{len(cells)} cells are under {width} names; give one for each")
            return None
        for i, cell in enumerate(cells):
            if i not in layout.text and number(cell) is None and not is_numeral(cell):
                if layout.delimiter != BLANKS:
                    self._refuse(f"{layout.names[i]} is {cell!r}; write a number, or NaN for none")
                return None
        values = map(self._numerals.read, cells[:width])
        return [math.nan if value is None else value for value in values]

    def _refuse(self, fault: str) -> None:
        if not self.chatter and self.axis is not None:
            raise BadLine(fault)


def _could_be_first_row(cells: list[str], text: frozenset[int], delimiter: str) -> bool:
    if not any(map(is_numeral, cells)) or cells[0].startswith("#"):
        return False
    return len(cells) - len(text) >= 2 and (delimiter != BLANKS or 2 * len(text) <= len(cells))


def _numbered(names: list[str]) -> list[str]:
    """Two columns named T become T#1 and T#2, so that neither is taken for the other."""
    total, seen = Counter(names), Counter[str]()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(f"{name}#{seen[name]}" if name and total[name] > 1 else name)
    return numbered
