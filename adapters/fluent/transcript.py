"""Fluent's transcript: the residuals of each iteration, and the flow time of each step."""

import re
from collections.abc import Sequence

from adapters.cells import number, numbers
from adapters.formats import Parser

_BANNER = re.compile(
    r"Transcript Start Time|Welcome to ANSYS Fluent|Build Time:|Initialize using the hybrid",
    re.IGNORECASE,
)
_HEADER = re.compile(r"(iter\s.*\S)\s+time/iter")
_ROW = re.compile(r"(\d+\s.*\S)\s+\d+:\d\d:\d\d\s+\d+")  # ends with time and iterations left
_STEP = re.compile(r"Flow time = (\S+?)s, time step = (\d+)")
_STEP_COLUMNS = ("flow-time", "Time Step")
_CONVERGED = re.compile(r"!\s*\d+ .*solution is converged")
_DIVERGED = re.compile(r"Error.*(Divergence detected|floating point exception)", re.IGNORECASE)


def says_converged(text: str) -> bool | None:
    """What a steady run's transcript says after its last iteration."""
    for line in map(str.strip, reversed(text.splitlines())):
        if _CONVERGED.match(line):
            return True
        if _DIVERGED.search(line):
            return False
        if _ROW.fullmatch(line) or _STEP.match(line):
            break
    return None


class TranscriptParser(Parser):
    """One row an iteration. With flow-time or Time Step as the time: each step's last iteration."""

    format = "fluent-transcript"

    def __init__(self, time_column: str | None, chatter: bool) -> None:
        super().__init__(time_column, chatter)
        self._by_step = time_column in _STEP_COLUMNS
        self._transient = False
        self._residuals: list[float] | None = None

    def claims(self, line: str, before: Sequence[str]) -> bool:
        return bool(_BANNER.search(line) or _HEADER.fullmatch(line))

    def default_axis(self) -> str | None:
        return "iter"

    def steady(self) -> bool:
        return not self._transient

    def forget(self) -> None:
        self._residuals = None

    def read(self, line: str) -> None:
        if row := _ROW.fullmatch(line):
            self._residuals = numbers(row[1].split())
            if not self._by_step:
                self.row(self._residuals)
        elif header := _HEADER.fullmatch(line):
            names = (*header[1].split(), *(_STEP_COLUMNS if self._by_step else ()))
            if names != self.columns:
                self.header(names)
        elif step := _STEP.match(line):
            self._transient = True
            if self._by_step and self._residuals and (time := number(step[1])) is not None:
                self.row([*self._residuals, time, float(step[2])])
            self._residuals = None
        elif line.startswith("Updating solution at time level"):
            self._transient = True
