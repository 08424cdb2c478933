"""Tables of parameters, which people type or save from a spreadsheet."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from adapters import limits
from adapters.cells import find_name
from adapters.formats import BadLine
from adapters.rows import AdapterError, Array, MissingColumn
from adapters.tables.dialect import (
    BLANKS,
    DELIMITERS,
    NumberReader,
    ambiguous_mark,
    are_units,
    has_decimal_comma,
    is_numeral,
    may_be_thousands,
    names_in,
    split,
    trimmed,
)

# Not a spreadsheet's error, such as #DIV/0! or #N/A, nor a run's number, such as #12
_COMMENT = re.compile(r"#(?!(N/?A|NV|[A-Z/0]+[!?]|\d+|#{3,})\s*[,;\t])")

Lines = dict[int, str]  # by line number
Cells = dict[int, list[str]]


@dataclass(frozen=True)
class Sheet:
    """A table whose cells stay text until a column is asked for as numbers."""

    path: Path
    columns: tuple[str, ...]
    _rows: Cells
    _delimiter: str

    def has(self, column: str) -> bool:
        return find_name(column, self.columns) is not None

    def text(self, column: str) -> list[str]:
        """The cells of a column as they are written."""
        name = find_name(column, self.columns)
        if name is None:
            raise MissingColumn(
                f"{self.path}: there is no column {column!r}; name one of {', '.join(self.columns)}"
            )
        index = self.columns.index(name)
        return [cells[index] for cells in self._rows.values()]

    def numbers(self, column: str, blanks: bool = False) -> Array:
        """The cells of a column as numbers and, with `blanks`, NaN for an empty one.

        Any other cell is refused with its line.
        """
        numerals = NumberReader(self._delimiter)
        cells = dict(zip(self._rows, self.text(column), strict=True))
        values = [
            math.nan if blanks and not cell else self._number(numerals, line, column, cell)
            for line, cell in cells.items()
        ]
        self._refuse_ambiguous(cells)
        return np.array(values, dtype=np.float64)

    def _number(self, numerals: NumberReader, line: int, column: str, cell: str) -> float:
        try:
            value = numerals.read(cell)
        except BadLine as problem:
            raise AdapterError(f"{self.path}, line {line}: {problem}") from None
        if value is None or not math.isfinite(value):
            found = repr(cell) if cell else "blank"
            raise AdapterError(f"{self.path}, line {line}: {column} is {found}; write a number")
        return value

    def _refuse_ambiguous(self, cells: dict[int, str]) -> None:
        """Refuses 1,234 or 1.234 where the rest of the table shows no such decimal mark."""
        commas = any(
            has_decimal_comma(cell, self._delimiter) for row in self._rows.values() for cell in row
        )
        for line, cell in cells.items():
            if ("." if commas else ",") in cell and may_be_thousands(cell):
                raise AdapterError(f"{self.path}, line {line}: {ambiguous_mark(cell)}")


def read_sheet(path: Path) -> Sheet:
    """Reads a table of parameters, with the first delimiter that gives it a header."""
    lines = _lines(path)
    for delimiter in DELIMITERS:
        try:
            every_row = {line: split(text, delimiter) for line, text in lines.items()}
        except BadLine as problem:
            raise AdapterError(f"{path}: {problem}") from None
        rows = {line: cells for line, cells in every_row.items() if any(cells)}
        top = _header_line(lines, rows, delimiter)
        if top is not None:
            return _sheet(path, lines, rows, top, delimiter)
    raise AdapterError(
        f"{path}: there is no header with rows under it; put the columns' names on the first line"
    )


def _lines(path: Path) -> Lines:
    try:
        if path.stat().st_size > limits.SHEET_BYTES:
            raise AdapterError(f"{path}: it is over {limits.SHEET_BYTES >> 20} MiB; split it")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise AdapterError(f"{path}: {error.strerror}; check the path") from None
    except UnicodeDecodeError:
        raise AdapterError(f"{path}: it is not UTF-8 text; save it as CSV in UTF-8") from None
    return {n: line.strip(" ") for n, line in enumerate(text.split("\n"), 1) if line.strip()}


def _header_line(lines: Lines, rows: Cells, delimiter: str) -> int | None:
    """The first line of names as wide as the rows, unless it is a title set off by a gap."""
    body = {line: cells for line, cells in rows.items() if not _COMMENT.match(lines[line])}
    if not body:
        return None
    widths = Counter(len(trimmed(cells)) for cells in reversed(body.values()))
    [(width, _)] = widths.most_common(1)
    delimited = sum(len(cells) > 1 for cells in body.values())
    if delimiter != BLANKS and delimited <= len(body) / 2:
        return None
    first_data = next((line for line, cells in body.items() if _is_data(cells, width)), None)
    above = [line for line in rows if first_data is None or line < first_data]
    wide_enough = [
        line
        for line in above
        if len(names_in(lines[line], delimiter)) >= width and not are_units(rows[line])
    ]
    candidates = [line for line in wide_enough if line in body] or wide_enough[-1:]
    if not candidates:
        return above[-1] if above and delimiter in lines[above[-1]] else None
    gap_follows = candidates[0] + 1 not in rows
    is_title = gap_follows and first_data is not None and len(candidates) > 1
    return candidates[1] if is_title else candidates[0]


def _is_data(cells: list[str], width: int) -> bool:
    return len(trimmed(cells)) >= width and any(map(is_numeral, cells))


def _sheet(path: Path, lines: Lines, rows: Cells, top: int, delimiter: str) -> Sheet:
    names = names_in(lines[top], delimiter)
    body = {
        n: cells
        for n, cells in rows.items()
        if n > top
        and not _COMMENT.match(lines[n])
        and not are_units(cells)
        and trimmed(cells) != names
    }
    if not body:
        raise AdapterError(f"{path}: there are no rows under the header on line {top}; add some")
    twice = [name for name, count in Counter(names).items() if name and count > 1]
    if twice:
        raise AdapterError(f"{path}, line {top}: two columns are named {twice[0]!r}; rename one")
    for n, cells in body.items():
        opens_quote = re.search(rf'(^|{re.escape(delimiter)})"[^"]*$', lines[n])
        if opens_quote and lines[n].count('"') % 2:
            raise AdapterError(f"{path}, line {n}: a quote is left open; keep each row on one line")
        if len(trimmed(cells)) > len(names) or (delimiter == BLANKS and len(cells) < len(names)):
            raise AdapterError(
                f"{path}, line {n}: {len(cells)} cells are under the {len(names)} names on line "
                f"{top}; give one cell a column, and quote any that holds {delimiter!r}"
            )
        cells += [""] * (len(names) - len(cells))
    kept = [i for i, name in enumerate(names) if name or any(cells[i] for cells in body.values())]
    columns = tuple(names[i] for i in kept)
    return Sheet(path, columns, {n: [row[i] for i in kept] for n, row in body.items()}, delimiter)
