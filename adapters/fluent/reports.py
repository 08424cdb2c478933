"""Fluent's report files, and the monitor files of older releases."""

import re
from collections.abc import Sequence

from adapters.cells import numbers, time_among
from adapters.formats import Parser
from adapters.rows import Array

_NAME = re.compile(r'"([^"]*)"')
_QUOTED = re.compile(r'"[^"]*"(?:\s+"[^"]*")*')
_BRACKETED = re.compile(rf"\(\s*{_QUOTED.pattern}\s*\)")


class ReportParser(Parser):
    """A title, a line of shortened names, the real names in brackets, then rows."""

    format = "fluent-report"

    def claims(self, line: str, before: Sequence[str]) -> bool:
        return len(before) <= 2 and bool(_BRACKETED.fullmatch(line))

    def default_axis(self) -> str | None:
        if "flow-time" in self.columns:
            return "flow-time"
        # Any other column is the user's own report, whatever it is called.
        return self.columns[0]

    def read_plain(self, lines: list[str]) -> Array | None:
        return self.plain_rows(lines)

    def read(self, line: str) -> None:
        if _BRACKETED.fullmatch(line):
            self.header(_NAME.findall(line))
        else:
            self.row(numbers(line.split()))


class MonitorParser(ReportParser):
    """A title, the names, then rows."""

    format = "fluent-monitor"

    def claims(self, line: str, before: Sequence[str]) -> bool:
        if len(before) != 2 or not _NAME.fullmatch(before[0]):
            return False
        return bool(_QUOTED.fullmatch(before[1]) and numbers(line.split()))

    def default_axis(self) -> str | None:
        return time_among(self.columns) or self.columns[0]

    def read(self, line: str) -> None:
        if not _QUOTED.fullmatch(line):
            self.row(numbers(line.split()))
        elif len(names := _NAME.findall(line)) > 1:
            self.header(names)
