"""Fluent's XY plot files: two labels, then the pairs of each curve."""

import re
from collections.abc import Sequence

from adapters.cells import numbers
from adapters.formats import BadLine, Parser

_LABELS = re.compile(r'\(labels\s+"([^"]*)"\s+"([^"]*)"\s*\)')


class XyParser(Parser):
    """The curves follow one another in one table, which has no time."""

    format = "fluent-xy"

    def __init__(self, time_column: str | None, chatter: bool) -> None:
        super().__init__(time_column, chatter)
        self._curves = 0

    def claims(self, line: str, before: Sequence[str]) -> bool:
        return len(before) <= 1 and bool(_LABELS.fullmatch(line))

    def default_axis(self) -> str | None:
        return None

    def read(self, line: str) -> None:
        if labels := _LABELS.fullmatch(line):
            self.header([labels[1] or "x", labels[2] or "y"])
        elif line.startswith("((xy/key/label"):
            self._curves += 1
            if self.axis and self._curves > 1:  # it would pass for a restart of the first
                raise BadLine("a second curve begins; write one curve to a file")
        else:
            self.row(numbers(line.split()))
