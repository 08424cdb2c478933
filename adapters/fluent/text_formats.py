"""Fluent's text output: report files, monitor files, transcripts and XY plots."""

import re
from collections.abc import Sequence

from adapters.cells import number, numbers, time_among
from adapters.formats import BadLine, Parser
from adapters.rows import Array

_QUOTED_NAME = re.compile(r'"([^"]*)"')
_QUOTED = re.compile(r'"[^"]*"(?:\s+"[^"]*")*')
_BRACKETED = re.compile(rf"\(\s*{_QUOTED.pattern}\s*\)")


_BANNER = re.compile(
    r"Transcript Start Time|Welcome to ANSYS Fluent|Build Time:|Initialize using the hybrid",
    re.IGNORECASE,
)
_RESIDUALS_HEADER = re.compile(r"(iter\s.*\S)\s+time/iter")
_RESIDUALS_ROW = re.compile(
    r"(\d+\s.*\S)\s+\d+:\d\d:\d\d\s+\d+"
)  # ends with time and iterations left
_TIME_STEP = re.compile(r"Flow time = (\S+?)s, time step = (\d+)")
_STEP_COLUMNS = ("flow-time", "Time Step")
_CONVERGED = re.compile(r"!\s*\d+ .*solution is converged")
_DIVERGED = re.compile(r"Error.*(Divergence detected|floating point exception)", re.IGNORECASE)


_LABELS = re.compile(r'\(labels\s+"([^"]*)"\s+"([^"]*)"\s*\)')


class ReportParser(Parser):
    """Reads a report file: a title, shortened names, the real names in brackets, then rows."""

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
            self.header(_QUOTED_NAME.findall(line))
        else:
            self.row(numbers(line.split()))


class MonitorParser(ReportParser):
    """Reads the monitor file of older releases: a title, the names, then rows."""

    format = "fluent-monitor"

    def claims(self, line: str, before: Sequence[str]) -> bool:
        if len(before) != 2 or not _QUOTED_NAME.fullmatch(before[0]):
            return False
        return bool(_QUOTED.fullmatch(before[1]) and numbers(line.split()))

    def default_axis(self) -> str | None:
        return time_among(self.columns) or self.columns[0]

    def read(self, line: str) -> None:
        if not _QUOTED.fullmatch(line):
            self.row(numbers(line.split()))
            return
        names = _QUOTED_NAME.findall(line)
        if len(names) > 1:  # else it is the title
            self.header(names)


def says_converged(text: str) -> bool | None:
    """What a steady run's transcript says after its last iteration."""
    for line in map(str.strip, reversed(text.splitlines())):
        if _CONVERGED.match(line):
            return True
        if _DIVERGED.search(line):
            return False
        if _RESIDUALS_ROW.fullmatch(line) or _TIME_STEP.match(line):
            break
    return None


class TranscriptParser(Parser):
    """Reads the residuals in a transcript, as a row for each iteration.

    With flow-time or Time Step as the time, it gives only the last iteration of each step.
    """

    format = "fluent-transcript"

    def __init__(self, time_column: str | None, mixed: bool) -> None:
        super().__init__(time_column, mixed)
        self._by_step = time_column in _STEP_COLUMNS
        self._transient = False
        self._residuals: list[float] | None = None

    def claims(self, line: str, before: Sequence[str]) -> bool:
        return bool(_BANNER.search(line) or _RESIDUALS_HEADER.fullmatch(line))

    def default_axis(self) -> str | None:
        return "iter"

    def steady(self) -> bool:
        return not self._transient

    def forget(self) -> None:
        self._residuals = None

    def read(self, line: str) -> None:
        row = _RESIDUALS_ROW.fullmatch(line)
        if row:
            self._residuals = numbers(row[1].split())
            if not self._by_step:
                self.row(self._residuals)
        elif header := _RESIDUALS_HEADER.fullmatch(line):
            names = (*header[1].split(), *(_STEP_COLUMNS if self._by_step else ()))
            if names != self.columns:
                self.header(names)
        elif step := _TIME_STEP.match(line):
            self._transient = True
            time = number(step[1])
            if self._by_step and self._residuals and time is not None:
                self.row([*self._residuals, time, float(step[2])])
            self._residuals = None
        elif line.startswith("Updating solution at time level"):
            self._transient = True


class XyParser(Parser):
    """Reads an XY plot. Its curves follow one another in one table, which has no time."""

    format = "fluent-xy"

    def __init__(self, time_column: str | None, mixed: bool) -> None:
        super().__init__(time_column, mixed)
        self._curves = 0

    def claims(self, line: str, before: Sequence[str]) -> bool:
        return len(before) <= 1 and bool(_LABELS.fullmatch(line))

    def default_axis(self) -> str | None:
        return None

    def read(self, line: str) -> None:
        labels = _LABELS.fullmatch(line)
        if labels:
            self.header([labels[1] or "x", labels[2] or "y"])
        elif line.startswith("((xy/key/label"):
            self._curves += 1
            if self.axis and self._curves > 1:  # it would pass for a restart of the first
                raise BadLine("a second curve begins; write one curve to a file")
        else:
            self.row(numbers(line.split()))
