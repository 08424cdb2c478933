"""Tables as people and spreadsheets save them: delimiters, quotes, decimal marks and totals."""

import csv
import re

from adapters.cells import number
from adapters.formats import BadLine

BLANKS = " "
DELIMITERS = ("\t", ";", ",", "|", BLANKS)  # a comma may also be a decimal mark, so it comes late

# The words that label a row which sums up the others, as parts of patterns.
SUM_WORDS = r"(?:grand )?(?:totals?|sum)"
MEAN_WORDS = r"(?:means?|averages?|avg)"
STATISTIC_WORDS = r"(?:median|std?\.? ?dev.*|std\.?|standard ?dev.*)"

_WORD = re.compile(r'"([^"]*)"|(\S+(?: [(\[][^()\[\]]*[)\]](?!\S))?)')  # `T (K)` is one name
_PLAIN = re.compile(r"-?[0-9]++(?:\.[0-9]*+)?(?:[eE][-+]?[0-9]++)?")  # the usual, for speed
_FIRST_OF_NUMERAL = re.compile(r"[-+\u2212]?[.,]?\d")
_COMMA = re.compile(r"[-+\u2212]?\d*,\d+(?:[eEdD][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[,.]\d{3}")
_GROUPED = re.compile(r"[-+]?\d{1,3}(?:[,.'\s\u2019]\d{3})+(?:[.,]\d+)?")


def split(line: str, delimiter: str) -> list[str]:
    """The cells of a line."""
    if delimiter == BLANKS:
        return [quoted or bare for quoted, bare in _WORD.findall(line)]
    if '"' not in line:
        return [cell.strip() for cell in line.split(delimiter)]
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise BadLine(f"{error}; check the quotes") from None
    return [cell.strip() for cell in cells]


def trimmed(cells: list[str]) -> list[str]:
    """The cells without the empty ones that spreadsheets leave at the end of a row."""
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return cells[:width]


def names_in(line: str, delimiter: str) -> list[str]:
    """A header's names. It may be written as a comment."""
    return trimmed(split(re.sub(r"^[#%]+ *(?=[^,;])", "", line), delimiter))


def is_numeral(cell: str) -> bool:
    """Whether the cell is a number in anybody's spelling."""
    if _PLAIN.fullmatch(cell):
        return True
    if not _FIRST_OF_NUMERAL.match(cell):
        return False
    cell = cell.replace("\u2212", "-")
    if _COMMA.fullmatch(cell) or _GROUPED.fullmatch(cell):
        return True
    return number(cell) is not None and any(map(str.isdigit, cell))


def may_be_thousands(cell: str) -> bool:
    """Whether the cell is like 1,234 or 1.234, whose mark may separate thousands."""
    return bool(_THOUSANDS.fullmatch(cell))


def has_decimal_comma(cell: str, delimiter: str) -> bool:
    # Semicolons are what a spreadsheet uses when the comma is taken by the numbers.
    return bool(_COMMA.fullmatch(cell)) and (delimiter == ";" or not may_be_thousands(cell))


def ambiguous_mark(cell: str | None) -> str:
    """The message for a number whose mark can be read in two ways."""
    return (
        f"the mark in {cell!r} may be a decimal mark or separate thousands; "
        "save the table with decimal points and no thousands separators"
    )


class NumberReader:
    """Reads the numbers of one table, which must all use the same decimal mark."""

    def __init__(self, delimiter: str) -> None:
        self.point = False  # a value has had a decimal point
        self.comma: str | None = None  # the first value that had a comma
        self._delimiter = delimiter
        self._comma_is_decimal = False

    @property
    def ambiguous(self) -> bool:
        """Whether every comma so far could as well be separating thousands."""
        return self.comma is not None and not self._comma_is_decimal

    def read(self, cell: str) -> float | None:
        """The cell's value as `cells.number` gives it, but also with a decimal comma."""
        text = cell.replace("\u2212", "-")
        value = number(text)
        if value is not None:
            self.point |= "." in text
        elif _COMMA.fullmatch(text):
            value = number(text.replace(",", "."))
            self.comma = self.comma or cell
            self._comma_is_decimal |= has_decimal_comma(text, self._delimiter)
        elif _GROUPED.fullmatch(text):
            raise BadLine(f"{cell!r} has thousands separators; save the table without them")
        if self.point and self.comma:
            raise BadLine(
                f"at {cell!r} the table mixes points and commas in its numbers ({self.comma!r}); "
                "save it with one decimal mark and no thousands separators"
            )
        return value
