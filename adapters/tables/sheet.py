"""Tables of parameters and of grids, which people type or save from a spreadsheet."""

import logging
import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from adapters import limits
from adapters.cells import find_name
from adapters.formats import BadLine
from adapters.rows import AdapterError, Array, MissingColumn
from adapters.tables import typed
from adapters.tables.dialect import (
    BLANKS,
    MEAN_WORDS,
    STATISTIC_WORDS,
    SUM_WORDS,
    names_in,
    split,
    trimmed,
)
from adapters.tables.names import are_units
from adapters.tables.typed import Marks, TypedNumber

log = logging.getLogger("steer")

_DELIMITERS = ("\t", "|", ";", ",", BLANKS)  # a comma may also be in a number, so it comes late
# Not a spreadsheet's error, such as #DIV/0! or #N/A, nor a run's number, such as #12
_COMMENT = re.compile(r"#(?!(N/?A|NV|[A-Z/0]+[!?]|\d+|#{3,})\s*[,;\t])")
_PLAIN_NUMBER = re.compile(r"[-+]?\d{1,30}(\.\d*)?([eE][-+]?\d\d?)?", re.ASCII)
_RULE = re.compile(r"[|:+ ]*[-=][-=|:+ ]*")
_LATEX_END = re.compile(r"\\\\\s*(?:\\\w+\s*)?$")  # of a row, perhaps with a rule after it
_LATEX_COMMENT = re.compile(r"(?<!\\)%.*")
_LATEX_STYLE = re.compile(r"\\(?:textbf|textit|emph|mathbf|num)\{((?:[^{}]|\{[^{}]*\})*)\}")
_LATEX_TIMES = re.compile(r"\\(?:times|cdot)(?![A-Za-z])")
_MARKDOWN_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_EMPHASIS = re.compile(r"(\*\*|`|\$)(.+?)\1")
_UNIT_IN_NAME = re.compile(r"(.+?) *[(\[](.*)[)\]]")
_INDEX = re.compile(r"|unnamed: 0|index|#|id|n[or]\.?", re.IGNORECASE)
_SUM = re.compile(f"{SUM_WORDS}:?", re.IGNORECASE)
_MEAN = re.compile(f"{MEAN_WORDS}:?", re.IGNORECASE)
_OTHER_SUMMARY = re.compile(f"(min|max)(imum)?|count|{STATISTIC_WORDS}", re.IGNORECASE)
_SUMMARY_ROUNDING = 0.01  # how far a typed sum or mean may be from the exact one

Lines = dict[int, str]  # by line number
Cells = dict[int, list[str]]


@dataclass(frozen=True)
class Sheet:
    """A table whose cells stay text until a column is asked for as numbers.

    A column may be asked for in another letter case, and without the unit in brackets after it.
    """

    path: Path
    columns: tuple[str, ...]
    _rows: Cells
    _delimiter: str

    def __len__(self) -> int:
        return len(self._rows)

    def find(self, column: str) -> str | None:
        """The column's name as the table has it."""
        found = find_name(column, self.columns)
        bare = [_UNIT_IN_NAME.sub(r"\1", name) for name in self.columns]
        if found == column or (found is not None and column not in bare):  # `H [m]` before `h`
            return found
        found = find_name(column, bare)
        return self.columns[bare.index(found)] if found and bare.count(found) == 1 else None

    def has(self, column: str) -> bool:
        return self.find(column) is not None

    def where(self, row: int) -> str:
        """The file and line of a row, counted from zero, to begin a message with."""
        return f"{self.path}, line {list(self._rows)[row]}"

    def without(self, rows: Collection[int]) -> "Sheet":
        """The table without these rows, counted from zero."""
        kept = {
            line: cells for row, (line, cells) in enumerate(self._rows.items()) if row not in rows
        }
        return replace(self, _rows=kept)

    def text(self, column: str) -> list[str]:
        """The cells of a column as they are written."""
        name = self.find(column)
        if name is None:
            raise MissingColumn(
                f"{self.path}: there is no column {column!r}; name one of {', '.join(self.columns)}"
            )
        index = self.columns.index(name)
        return [cells[index] for cells in self._rows.values()]

    def is_index(self, column: str) -> bool:
        """Whether the column only numbers the rows, as the one that pandas writes does."""
        return bool(_INDEX.fullmatch(column)) and (
            not column or self.text(column) in (_counting(0, len(self)), _counting(1, len(self)))
        )

    def holds_numbers(self, column: str) -> bool:
        """Whether half of its filled cells or more do. A word among them is a typing error."""
        filled = [cell for cell in self.text(column) if cell]
        return bool(filled) and 2 * sum(typed.read(cell) is not None for cell in filled) >= len(
            filled
        )

    def unit(self, column: str) -> str:
        """The unit that the table adds to a column of numbers, in its cells or after its name."""
        in_cells = typed.read(next(filter(None, self.text(column)), ""))
        if in_cells and in_cells.unit:
            return in_cells.unit
        in_name = _UNIT_IN_NAME.fullmatch(self.find(column) or "")
        return in_name[2] if in_name and find_name(column, self.columns) is None else ""

    def numbers(self, column: str, blanks: bool = False) -> Array:
        """The cells of a column as numbers and, with `blanks`, NaN for an empty one.

        They may all have one unit, which is dropped. Any other cell is refused with its line.
        """
        cells = self.text(column)
        if not self._may_have_decimal_commas and all(map(_PLAIN_NUMBER.fullmatch, cells)):
            return np.array(cells, dtype=np.float64)  # far quicker, for a million rows
        read = self._read(column, [cell for cell in cells if cell or not blanks])
        first = next(iter(read), "")
        for cell, one in read.items():
            if one.may_be_shortened:
                remedy = "write the number in full, with any unit in the header"
                raise self._fault(column, cell, f", whose {one.unit} may be a factor; {remedy}")
            if one.unit != read[first].unit:
                remedy = "give the whole column one unit, or none"
                raise self._fault(column, cell, f", but {first!r} above; {remedy}")
        values = {cell: self._value(column, cell, one) for cell, one in read.items()}
        return np.array([values.get(cell, math.nan) for cell in cells], dtype=np.float64)

    def counts(self, column: str, axes: int) -> Array:
        """A column of counts of cells, which may also be like 500K, 2M or, on two axes, 64x32."""
        cells = self.text(column)
        counts = {cell: self._product(column, cell, axes) for cell in cells}
        for cell, one in self._read(column, [cell for cell in cells if not counts[cell]]).items():
            if one.factor is None:
                raise self._fault(column, cell, "; write a count, like 500000, 500K or 0.5M")
            count = self._value(column, cell, one, is_count=one.factor == 1) * one.factor
            counts[cell] = round(count, 6)
        return np.array([counts[cell] for cell in cells], dtype=np.float64)

    def _product(self, column: str, cell: str, axes: int) -> float | None:
        """The count in a cell like 64x32 or 64^3."""
        text = cell.replace(" ", "").replace("²", "^2").replace("³", "^3")
        power = re.fullmatch(r"(?!10\^)(\d{1,9})\^([23])", text)
        sides = [power[1]] * int(power[2]) if power else re.split("[xX*\u00d7]", text)
        if len(sides) < 2 or not all(re.fullmatch(r"[1-9]\d{0,8}", side) for side in sides):
            return None
        spanned = sum(side != "1" for side in sides)
        if not spanned <= axes <= len(sides):
            raise self._fault(column, cell, f", which has {spanned} axes; write --dim {spanned}")
        return float(math.prod(map(int, sides)))

    def _read(self, column: str, cells: Sequence[str]) -> dict[str, TypedNumber]:
        """These cells of a column, each once. They must be numbers with one decimal mark."""
        read: dict[str, TypedNumber] = {}
        first_with: dict[str | None, str] = {}  # by mark
        for cell in dict.fromkeys(cells):
            one = typed.read(cell)
            if one is None:
                raise self._fault(column, cell, "; write a number")
            read[cell] = one
            first_with.setdefault(one.mark, cell)
            if first_with.keys() >= {typed.POINT, typed.COMMA}:
                other = first_with[typed.COMMA if one.mark == typed.POINT else typed.POINT]
                raise self._fault(column, cell, f", but {other!r} above; use one decimal mark")
        return read

    def _value(self, column: str, cell: str, one: TypedNumber, is_count: bool = False) -> float:
        if not one.is_doubtful:
            return next(iter(one.values.values()))
        mark = self._marks.decimal_in(cell, is_count)
        if mark is None:
            raise self._fault(
                column,
                cell,
                ", whose mark may be decimal or separate thousands; save the table with decimal "
                "points and no thousands separators",
            )
        return one.values[mark]

    @cached_property
    def _may_have_decimal_commas(self) -> bool:
        sign = r",|\.\d{3}\b" if self._delimiter == ";" else r",|\.\d{3}\."
        return bool(re.search(sign, " ".join(map(" ".join, self._rows.values()))))

    @cached_property
    def _marks(self) -> Marks:
        cells = (cell for row in self._rows.values() for cell in row)
        return Marks.of(cells, self._delimiter)

    def _fault(self, column: str, cell: str, rest: str) -> AdapterError:
        where = self.where(self.text(column).index(cell))
        return AdapterError(f"{where}: {column} is {repr(cell) if cell else 'blank'}{rest}")


def _counting(first: int, count: int) -> list[str]:
    return [str(number) for number in range(first, first + count)]


def read_sheet(path: Path) -> Sheet:
    """Reads a table of parameters, with the first delimiter that gives it a header."""
    lines = _lines(path)
    for delimiter in _DELIMITERS:
        try:
            every_row = {line: split(text, delimiter) for line, text in lines.items()}
        except BadLine as problem:
            raise AdapterError(f"{path}: {problem}") from None
        rows = {line: cells for line, cells in every_row.items() if any(cells)}
        top = _header_line(lines, rows, delimiter)
        if top is not None:
            return _sheet(path, lines, rows, top, delimiter)
    top = next((line for line, text in lines.items() if not _COMMENT.match(text)), None)
    if top and len(names_in(lines[top], BLANKS)) == 1 and not typed.read(lines[top]):
        one_column = {line: [text] for line, text in lines.items()}  # with blanks in its cells
        return _sheet(path, lines, one_column, top, "\t")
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
    text = _MARKDOWN_COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    lines = {
        n: line.strip(" ")
        for n, line in enumerate(text.split("\n"), 1)
        if line.strip() and not line.startswith("```")
    }
    return _of_a_document(lines) or lines


def _of_a_document(lines: Lines) -> Lines:
    """The rows of a table in Markdown or LaTeX, with bars between their cells and no markup.

    The rest of the document is left out. Without such a table, there are none.
    """
    in_latex = {n: _LATEX_COMMENT.sub("", line) for n, line in lines.items() if "&" in line}
    if any(map(_LATEX_END.search, in_latex.values())):
        rows = [(n, _of_latex(line)) for n, line in in_latex.items() if "&" in line]
    elif any("|" in line and _RULE.fullmatch(line) for line in lines.values()) or all(
        line.startswith("|") for line in lines.values()
    ):
        rows = [(n, line) for n, line in lines.items() if "|" in line and not _RULE.fullmatch(line)]
    else:
        return {}
    return {n: _EMPHASIS.sub(r"\2", line) for n, line in rows}


def _of_latex(row: str) -> str:
    plain = _LATEX_TIMES.sub("x", _LATEX_STYLE.sub(r"\1", _LATEX_END.sub("", row)))
    return plain.replace("&", "|")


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
        if len(names_in(lines[line], delimiter)) >= width and not are_units(rows[line], bare=False)
    ]
    candidates = [line for line in wide_enough if line in body] or wide_enough[-1:]
    if not candidates:
        return above[-1] if above and delimiter in lines[above[-1]] else None
    gap_follows = candidates[0] + 1 not in rows and delimiter != "|"  # there, it is the rule
    is_title = gap_follows and first_data is not None and len(candidates) > 1
    return candidates[1] if is_title else candidates[0]


def _is_data(cells: list[str], width: int) -> bool:
    return len(trimmed(cells)) >= width and any(map(typed.read, cells))


def _sheet(path: Path, lines: Lines, rows: Cells, top: int, delimiter: str) -> Sheet:
    names = names_in(lines[top], delimiter)
    body = {
        n: cells
        for n, cells in rows.items()
        if n > top
        and not _COMMENT.match(lines[n])
        and not are_units(cells, bare=False)
        and not _RULE.fullmatch(lines[n])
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
    body = _without_summary(path, body)
    kept = [i for i, name in enumerate(names) if name or any(cells[i] for cells in body.values())]
    columns = tuple(names[i] for i in kept)
    return Sheet(path, columns, {n: [row[i] for i in kept] for n, row in body.items()}, delimiter)


def _without_summary(path: Path, body: Cells) -> Cells:
    """Leaves out the rows at the foot that sum the others up.

    A choice may be called total or max too, so a sum or a mean among them must be what it says.
    """
    lines, rows = list(body), list(body.values())
    count = len(rows)
    while count > 2 and any(
        w.fullmatch(_label(rows[count - 1])) for w in (_SUM, _MEAN, _OTHER_SUMMARY)
    ):
        count -= 1
    confirmed = [row for row in range(count, len(rows)) if _sums_up(rows[row], rows[:count])]
    if not confirmed:
        return body
    for line in lines[count:]:
        log.info("%s, line %d: %s is left out, as a summary", path, line, _label(body[line]))
    return {line: body[line] for line in lines[:count]}


def _label(cells: Sequence[str]) -> str:
    return next(filter(None, cells))


def _sums_up(cells: Sequence[str], above: Sequence[Sequence[str]]) -> bool:
    """Whether the row is labelled as a sum or a mean, and each of its numbers is that."""
    is_mean = _MEAN.fullmatch(_label(cells))
    numbers = {place: one for place, cell in enumerate(cells) if (one := typed.read(cell))}
    if not (is_mean or _SUM.fullmatch(_label(cells))) or not (numbers or "" in cells):
        return False

    def adds_up(place: int, mark: str) -> bool:
        column = filter(None, (typed.read(row[place]) for row in above))
        total = sum(one.values.get(mark, math.nan) for one in column)
        stated = numbers[place].values.get(mark, math.nan) * (len(above) if is_mean else 1)
        return math.isclose(stated, total, rel_tol=_SUMMARY_ROUNDING)

    return all(adds_up(place, typed.POINT) or adds_up(place, typed.COMMA) for place in numbers)
