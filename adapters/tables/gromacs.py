"""GROMACS .xvg files."""

import re
from collections.abc import Sequence

from adapters.cells import numbers
from adapters.formats import BadLine, Parser
from adapters.rows import Array

_LABEL = re.compile(r'@\s*(?:([xy])axis\s+label|s(\d+)\s+legend|legend\s+string\s+(\d+))\s+"(.*)"')


class XvgParser(Parser):
    """Reads an .xvg file. Columns are named by the legends, or else the y label or s0, s1, ..."""

    format = "gromacs-xvg"

    def __init__(self, time_column: str | None, mixed: bool) -> None:
        super().__init__(time_column, mixed)
        self._labels: dict[str, str] = {}
        self._set_has_ended = False

    def claims(self, line: str, before: Sequence[str]) -> bool:
        return bool(re.match(r"@\s*(title|[xy]axis|TYPE|s\d+ legend)\b", line))

    def read_plain(self, lines: list[str]) -> Array | None:
        return None if self._labels or self._set_has_ended else self.plain_rows(lines)

    def read(self, line: str) -> None:
        label = _LABEL.match(line)
        if label:
            self._labels[label[1] or label[2] or label[3]] = label[4]
        elif line.startswith("&"):
            self._set_has_ended = True
        elif not line.startswith("#") and (values := numbers(line.split())):
            if self._set_has_ended:
                raise BadLine("a second data set begins here; write each set to its own file")
            if self._labels or not self.columns:
                self.header(self._names(len(values) - 1))
                self._labels = {}
            self.row(values)

    def _names(self, count: int) -> list[str]:
        labels = self._labels
        only = labels.get("y") if count == 1 else None
        names = [labels.get("x") or "Time"]
        for i in range(count):
            name = labels.get(str(i)) or only or f"s{i}"
            names.append(f"{name} s{i}" if name in names else name)
        return names
