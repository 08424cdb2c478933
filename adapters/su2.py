"""SU2: its history file, and TERM, on which it saves."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from adapters.adapter import Adapter
from adapters.cells import numbers
from adapters.dialect import names_in
from adapters.formats import Parser
from adapters.launch import Launch, calls
from adapters.rows import Array
from adapters.stops import Stop, terminate

_PROGRAM = re.compile(r"SU2_CFD\w*|parallel_computation\.py")
_COUNTERS = ("Cur_Time", "Time_Iter", "Outer_Iter", "Inner_Iter")  # outermost first
_HEADER = re.compile(r'"(Time_Iter|Outer_Iter|Inner_Iter)"\s*,')


class HistoryParser(Parser):
    """The axis is the outermost counter that has moved from zero."""

    format = "su2-history"

    def __init__(self, time_column: str | None, chatter: bool) -> None:
        super().__init__(time_column, chatter)
        self._moved: set[str] = set()
        self._last_row: Array | None = None

    def claims(self, line: str, before: Sequence[str]) -> bool:
        return bool(_HEADER.match(line))

    def read_plain(self, lines: list[str]) -> Array | None:
        return self.plain_rows(lines, ",")

    def read(self, line: str) -> None:
        if _HEADER.match(line):
            self.header(names_in(line, ","))
            self._last_row = None
        elif not line.endswith(","):
            self.row(numbers(cell.strip() for cell in line.split(",")))

    def default_axis(self) -> str | None:
        present = [name for name in _COUNTERS if name in self.columns]
        unmoved = "Cur_Time" if "Cur_Time" in present else present[-1]
        return next((name for name in present if name in self._moved), unmoved)

    def forget(self) -> None:
        self._last_row = None

    def emit(self, values: Array) -> None:
        if len(values) and not self.time_column:
            moved = zip(self.columns, np.count_nonzero(values, axis=0), strict=True)
            self._moved |= {name for name, has_moved in moved if has_moved}
            if self.default_axis() != self.axis and self._last_row is not None:
                values = np.vstack([self._last_row, values])  # at zero, it replaces all before
            self.axis, self._last_row = self.default_axis(), values[-1]
        super().emit(values)


class Su2(Adapter):
    name = "su2"
    text_formats = (HistoryParser,)

    def recognises(self, launch: Launch) -> bool:
        return any(call.runs(_PROGRAM) for call in calls(launch))

    def watch(self, launch: Launch) -> tuple[str, ...]:
        name = _options(launch).get("CONV_FILENAME", "history").removesuffix(".csv")
        return (f"{name}*.csv", f"{name}*.dat")

    def steady(self, launch: Launch) -> bool:
        options = _options(launch)
        return bool(options) and options.get("TIME_DOMAIN", "NO").upper() != "YES"

    def inputs(self, launch: Launch) -> tuple[Path, ...]:
        return _configurations(launch)

    def plan_stop(self, launch: Launch) -> Stop:
        return terminate(launch, advice="SU2 saves on TERM only in releases after August 2023.")


def _configurations(launch: Launch) -> tuple[Path, ...]:
    named = (
        call.folder / word
        for call in calls(launch)
        for word in call.words
        if word.endswith(".cfg") and call.runs(_PROGRAM)
    )
    return tuple(path for path in dict.fromkeys(named) if path.is_file())


def _options(launch: Launch) -> dict[str, str]:
    text = "".join(path.read_text(errors="replace") for path in _configurations(launch)[:1])
    return dict(re.findall(r"^\s*(\w+)\s*=\s*([^\s%]+)", text, re.MULTILINE))
