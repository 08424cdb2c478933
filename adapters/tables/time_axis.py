"""A plain table's time column: choosing it, and checking that the rows are one series in time.

A row whose time goes back replaces earlier rows, as after a restart. That would silently drop most
rows of a table whose time goes back for another reason, so such a table is refused. Nor are
the numbers under a caption taken for its rows, unless their times go on from those above.
"""

import re
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from adapters.cells import times_among, what_it_counts
from adapters.rows import Array
from adapters.tables.dialect import MEAN_WORDS, SUM_WORDS
from adapters.tables.settings import ROW, STATE_HEADER, STATE_ROWS, STATE_TIME

_ROWS_TO_CHOOSE = 5  # by which one of several columns is chosen as the time
_ROUNDING = 1e-4  # relative, of a printed time
_MOST_HELD = 200  # rows, while the likeliest of those columns stands still
_START = 20  # a table's first times; what happens among them is no restart
_STRAY_DEPTH = 3  # rows; a row that would replace as many must be followed by another that does
_FEWEST_FALLS = 3  # from which a time is judged to fall too often
_LEAP = 10  # steps; a row under a caption that is further ahead does not go on from those above
_SUMMARY = re.compile(rf"\b(?:{SUM_WORDS}|{MEAN_WORDS}|summary)\b", re.IGNORECASE)


class Caption(NamedTuple):
    """Text between two rows, such as `Final profile:`, that tells of no restart."""

    text: str
    repeats_header: bool
    is_on_screen: bool  # where a solver's stages may each count from the start


class Row(NamedTuple):
    """One row of a plain table."""

    line: int
    values: Sequence[float]
    labels: Mapping[int, str]  # the cells that hold text, by column
    caption: Caption | None = None  # directly above it

    def cell(self, column: int) -> float | str:
        return self.labels.get(column, self.values[column])


class Refusal(NamedTuple):
    """Why a table cannot be used as it is."""

    line: int
    problem: str


class TimeAxis:
    """Takes a table's rows in turn, and gives them back once their time column is settled."""

    def __init__(
        self,
        names: Sequence[str],
        candidates: Sequence[int],
        last_counts: bool,
        leave_out: Callable[[str, int], None],
    ) -> None:
        """`candidates` are the columns that may be the time, the likeliest first."""
        self.column = candidates[0]
        self.refusal: Refusal | None = None
        self._names, self._candidates = names, candidates
        self._last_counts, self._leave_out = last_counts, leave_out
        self._counters = [
            names.index(name) for name in times_among(names) if what_it_counts(name) != "time"
        ]
        self._chosen = len(candidates) == 1
        self._held: list[Row] = []  # until the column is chosen
        self._gone_back: Row | None = None  # until the next row shows whether it is a restart
        self._leapt: Row | None = None  # until the next row shows whether it stands alone
        self._first: Row | None = None
        self._recent: deque[Row] = deque(maxlen=_STRAY_DEPTH)
        self._early_time = -np.inf  # the last of the table's first times
        self._rises = self._falls = 0
        self._repeats: dict[int, list[tuple[Row, Row]]] = {}  # by the count of rises before them

    @property
    def name(self) -> str:
        return self._names[self.column]

    def add(self, row: Row) -> list[Row]:
        """The rows that can now be given."""
        if self._chosen:
            return self._follow(row)
        self._held.append(row)
        has_moved = row.values[self.column] != self._held[0].values[self.column]
        enough = _ROWS_TO_CHOOSE if has_moved else _MOST_HELD
        return self._choose() if len(self._held) >= enough or self._has_fixed_step() else []

    def add_rising(self, values: Array, first_line: int) -> bool:
        """Takes many rows (row, column) at once, if their times simply go on rising."""
        if self._rises < _START or self._gone_back or self._leapt:
            return False
        times = values[:, self.column]
        if not np.all(np.diff(times, prepend=self._time(self._recent[-1])) > 0):
            return False
        self._rises += len(values)
        last = range(len(values))[-_STRAY_DEPTH:]
        self._recent.extend(Row(first_line + i, values[i].tolist(), {}) for i in last)
        return True

    def end(self) -> list[Row]:
        """The rows that were still held."""
        rows = self._choose() if self._held else []
        self._drop_stray()
        self._drop_leap()
        if not self._rises and len(self._repeats.get(0, ())) > 1:
            self._refuse_repeats(*self._repeats[0][0])
        if self._falls > max(self._rises, 1):
            self._refuse_falls(self._recent[-1])
        return rows

    def steps_to(self, time: float) -> float:
        """How far this time is past the last row's, in the table's last steps.

        With too few rows to have a step, any rise is one step.
        """
        times = [self._time(row) for row in self._held or self._recent]
        if not times:
            return 0
        has_step = len(times) > 1 and times[-1] > times[-2]
        return (time - times[-1]) / (times[-1] - times[-2]) if has_step else float(time > times[-1])

    def _time(self, row: Row) -> float:
        return row.values[self.column]

    def _has_fixed_step(self) -> bool:
        """Whether the likeliest column is a multiple of a count, as no cost would be."""
        if self.column in self._counters or not self._counters:
            return False
        pairs = {(self._time(row), row.values[self._counters[0]]) for row in self._held}
        steps = [time / count for time, count in pairs if count]
        return len(steps) > 1 and steps[0] > 0 and np.allclose(steps, steps[0], _ROUNDING, 0)

    def _choose(self) -> list[Row]:
        """The likeliest column that rises. A count of steps should also not stand still.

        A `time step` that is not whole is the step's size, and so the last choice.
        """
        rows, self._held, self._chosen = self._held, [], True
        steps = np.diff([row.values for row in rows], axis=0).T  # column, row
        rising = [i for i in self._candidates if np.all(steps[i] >= 0) and np.any(steps[i] > 0)]
        every_row = [i for i in rising if i not in self._counters or np.all(steps[i] > 0)]
        whole = [i for i in every_row if all(self._may_count(i, row) for row in rows)]
        self.column = (whole or every_row or rising or self._candidates)[0]
        return [given for row in rows for given in self._follow(row)]

    def _may_count(self, column: int, row: Row) -> bool:
        is_count = column in self._counters and "fractional" not in self._names[column].lower()
        return not is_count or row.values[column] % 1 == 0

    def _follow(self, row: Row) -> list[Row]:
        recent, time = self._recent, self._time(row)
        leapt = self._leapt
        if leapt and leapt.caption and not row.caption and self._leaps_to(time):
            self._leapt = None
            self._refuse_leap(leapt, leapt.caption)
            return self._checked([leapt, row])
        self._drop_leap()
        caption = row.caption if self._rises >= _STRAY_DEPTH and not recent[-1].caption else None
        if caption and not caption.repeats_header:
            if self._leaps_to(time):
                self._leapt = row
                return []
            if time == self._time(recent[-1]) and _SUMMARY.search(caption.text):
                self._leave_out("a total or a mean", row.line)
                return []
        may_be_stray = self._rises >= _STRAY_DEPTH and not (self._gone_back or self._last_counts)
        if may_be_stray and time <= self._time(recent[0]) < self._time(recent[-1]):
            self._gone_back = row
            return []
        if self._gone_back and time > self._time(recent[-1]):
            self._drop_stray()
        rows, self._gone_back = [*filter(None, [self._gone_back]), row], None
        return self._checked(rows)

    def _checked(self, rows: list[Row]) -> list[Row]:
        for row in rows:
            self._check(row)
        return rows

    def _leaps_to(self, time: float) -> bool:
        """Whether this is far past the last row, by the last step and by the mean one."""
        assert self._first
        last = self._time(self._recent[-1])
        mean_step = (last - self._time(self._first)) / self._rises
        return self.steps_to(time) > _LEAP and time - last > _LEAP * mean_step

    def _drop_leap(self) -> None:
        if self._leapt:
            self._leave_out("it stands under text, and its time leaps ahead", self._leapt.line)
            self._leapt = None

    def _drop_stray(self) -> None:
        if self._gone_back:
            self._leave_out("its time goes back, and no row follows on", self._gone_back.line)
            self._gone_back = None

    def _check(self, row: Row) -> None:
        if self._first is None:
            self._first = row
        elif self._time(row) > self._time(self._recent[-1]):
            self._rises += 1
        elif self._time(row) == self._time(self._recent[-1]):
            self._check_repeat(self._recent[-1], row)
        else:
            self._falls += 1
            self._check_fall(self._first, self._recent[-1], row)
        if self._rises < _START:
            self._early_time = max(self._early_time, self._time(row))
        self._recent.append(row)

    def _check_repeat(self, last: Row, row: Row) -> None:
        """A restart repeats one time. Probes or load steps repeat each, and from the start."""
        if self._rises >= _START or self._differing(last, row) is None:
            return
        is_time = self.column not in self._counters
        going_on = [what_it_counts(self._names[i]) for i in self._going_on(last, row)]
        if "iterations" in going_on or (is_time and going_on):  # the last iteration counts
            return
        if going_on:  # the increments of a load step
            self._refuse_repeats(last, row)
        pairs = self._repeats.setdefault(self._rises, [])
        pairs[2:] = []
        pairs.append((last, row))
        if self._rises - 1 in self._repeats:
            self._refuse_repeats(*self._repeats[self._rises - 1][0])

    def _check_fall(self, first: Row, last: Row, row: Row) -> None:
        going_on = [i for i in self._going_on(last, row) if i in self._candidates]
        if going_on and self._time(row) <= self._early_time:
            self._refuse(
                row,
                f"{self.name} goes back while {self._names[going_on[0]]} goes on; "
                f"name one of them as {STATE_TIME}",
            )
        constant = [i for i in range(len(self._names)) if first.cell(i) == last.cell(i)]
        has_room = len(self._names) > 2  # for a label, beside the time and a quantity
        label = self._differing(last, row, constant) if self._rises and has_room else None
        if label is not None and self._time(row) <= self._time(first):
            self._refuse(
                row,
                f"{self.name} begins again with another {self._names[label]}; "
                + self._how_to_choose(last, label),
            )
        is_at_start = self._rises and self._time(row) <= self._time(first)
        if row.caption and not row.caption.is_on_screen and is_at_start:
            self._refuse(
                row,
                f"{self.name} begins again under {row.caption.text!r}; say which lines to take as "
                f"{STATE_ROWS}, like '{first.line}-{last.line}', or 'last' if this is a restart",
            )
        if self._falls >= _FEWEST_FALLS and 2 * self._falls > self._rises:
            self._refuse_falls(row)

    def _going_on(self, last: Row, row: Row) -> list[int]:
        return [i for i in self._counters if row.values[i] > last.values[i]]

    def _differing(self, last: Row, row: Row, among: Sequence[int] | None = None) -> int | None:
        """The first named column, but for the time, in which two rows differ."""
        columns = range(len(self._names)) if among is None else among
        named = (i for i in columns if self._names[i] and i != self.column)
        return next((i for i in named if str(last.cell(i)) != str(row.cell(i))), None)

    def _how_to_choose(self, row: Row, column: int) -> str:
        cell = str(row.cell(column)).removesuffix(".0")
        return (
            f"say which rows to take as {STATE_ROWS}: one series, like "
            f"'{self._names[column]}={cell}', or 'last' for the last row of each {self.name}"
        )

    def _refuse_repeats(self, last: Row, row: Row) -> None:
        choose = self._how_to_choose(last, self._differing(last, row) or 0)
        self._refuse(
            row, f"several rows have the same {self.name}; {choose}. Or {self._other_times()}"
        )

    def _refuse_leap(self, row: Row, caption: Caption) -> None:
        self._refuse(
            row,
            f"{self.name} leaps ahead under {caption.text!r}; say which lines to take as "
            f"{STATE_ROWS}, like '1-{row.line - 1}' or, to take them all, give {STATE_HEADER}",
        )

    def _refuse_falls(self, row: Row) -> None:
        self._refuse(
            row,
            f"{self.name} keeps going back; sort the rows oldest first, or {self._other_times()}",
        )

    def _other_times(self) -> str:
        return f"name another column, or {ROW} to count the rows, as {STATE_TIME}"

    def _refuse(self, row: Row, problem: str) -> None:
        if not self._last_counts:
            self.refusal = self.refusal or Refusal(row.line, problem)
