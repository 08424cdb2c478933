"""Telling a plain table's header from the titles, units and chatter around it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from adapters.cells import number, spelt, time_among
from adapters.dialect import BLANKS, DELIMITERS, is_numeral, names_in, split, trimmed

_TIME_UNIT = re.compile(r"[(\[].*[)\]]|[munpfµ]?s|sec|seconds|min|h|-*", re.IGNORECASE)
_PROSE = re.compile(
    r"[:.!]$|\w\w(ing|[^e]ed)\b|\b(at|to|the|is|of|from|for|in|on|not?|done|ok|written|error)\b",
    re.IGNORECASE,
)
_ONLY_NUMBERS = re.compile(r"[-+.\d][-+.,;\deE\s]*")
_SYMBOL = re.compile(r".{1,3}|.*[_(\[].*")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: tuple[str, ...]
    time: int | None  # which column
    text: frozenset[int]  # the columns that held text in the first row

    def fits(self, cells: list[str]) -> bool:
        return len(trimmed(cells)) <= len(self.names) <= len(cells)


def find_layout(row: str, above: Sequence[str], time_column: str | None) -> Layout | None:
    """The layout in which `row` is the first row under one of the lines above it."""
    for delimiter in DELIMITERS:
        if delimiter not in row and delimiter != BLANKS:
            continue
        cells = split(row, delimiter)
        text = {i for i, cell in enumerate(cells) if is_text(cell)}
        if not _could_be_first_row(cells, len(text), delimiter):
            continue
        if names := _names_over(cells, above, delimiter, time_column):
            time = _time_in(names, time_column)
            if time is None or re.search(r"\d", cells[time]):
                return Layout(delimiter, _numbered(names), time, frozenset(text - {time}))
    return None


def is_text(cell: str) -> bool:
    return number(cell) is None and not is_numeral(cell)


def is_another_table(new: Layout, old: Layout, time_goes_on: bool) -> bool:
    """Whether text in the middle of a table is a header, or chatter with as many words."""
    if old.time is None or len(set(new.names) & set(old.names)) > 1:
        return True
    if _reads_as_prose(new.names):
        return False
    if not time_goes_on or new.delimiter != BLANKS or len(new.names) != len(old.names):
        return True
    return 2 * sum(bool(_SYMBOL.fullmatch(name)) for name in new.names) >= len(new.names)


def _reads_as_prose(words: Sequence[str]) -> bool:
    return any(map(_PROSE.search, words))


def _could_be_first_row(cells: list[str], texts: int, delimiter: str) -> bool:
    if not any(map(is_numeral, cells)) or cells[0].startswith("#"):
        return False
    return len(cells) - texts >= 2 and (delimiter != BLANKS or 2 * texts <= len(cells))


def _time_in(names: list[str], time_column: str | None) -> int | None:
    name = (spelt(time_column, names) if time_column else None) or time_among(names)
    return None if name is None else names.index(name)


def _names_over(
    cells: list[str], above: Sequence[str], delimiter: str, time_column: str | None
) -> list[str]:
    """The nearest line that fits, or one over it with a time if only units or remarks follow."""
    worded = [line for line in reversed(above) if not _ONLY_NUMBERS.fullmatch(line)]
    fitting = [names for line in worded if (names := _fitting(line, cells, delimiter))]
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
    if not max(len(trimmed(cells)), 2) <= len(names) <= len(cells):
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
