"""The flow time of a frame that knows only its time step."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from adapters.cells import usable
from adapters.formats import Chunk
from adapters.rows import AdapterError, Array, surviving

STEP = "Time Step"
FLOW_TIME = "flow-time"
_ROUNDING = 1e-5  # reports may hold their times in single precision

Frame = tuple[Path, Path, Chunk]  # its source, its file and itself


class Clock:
    """Holds frames back until a report has reached their steps."""

    def __init__(self, step_size: float | None) -> None:
        self.needed = False
        self._step_size = step_size
        self._reports: dict[Path, list[Array]] = {}  # by source; each row is a step and its time
        self._held: deque[Frame] = deque()
        self._first: Path | None = None  # of the frames
        self._any_timed = False

    def note(self, source: Path, chunk: Chunk) -> None:
        if STEP in chunk.data and FLOW_TIME in chunk.data and np.size(chunk.data[STEP]):
            rows = np.column_stack([usable(chunk.data[STEP]), usable(chunk.data[FLOW_TIME])])
            self._reports.setdefault(source, []).append(rows)

    def hold(self, source: Path, path: Path, chunk: Chunk) -> None:
        self.needed, self._first = True, self._first or path
        self._held.append((source, path, chunk))

    def release(self, final: bool) -> Iterator[Frame]:
        """The frames whose time can now be told. One that never can be is left out."""
        reports = {source: self._rows(source) for source in self._reports if self._held}
        reports = {source: rows for source, rows in reports.items() if len(rows)}
        unreported = np.inf if self._step_size else -np.inf
        reached = max((rows[-1, 0] for rows in reports.values()), default=unreported)
        while self._held and (final or _step_of(self._held[0][2]) <= reached):
            source, path, chunk = self._held.popleft()
            time = self._time(_step_of(chunk), reports)
            if time is not None:
                self._any_timed = True
                data = {**chunk.data, FLOW_TIME: np.array([time])}
                yield source, path, replace(chunk, data=data, axis=FLOW_TIME, needs_clock=False)

    def complaint(self) -> str | None:
        if self._first is None or self._any_timed:
            return None
        return (
            f"{self._first}: its name gives a step, and no watched report file gives that step's "
            f"time; add {FLOW_TIME} to a report file, or set solver.step_size in study.yaml, or "
            f"set time.column to {STEP!r} (in a steady run, 'Iteration')"
        )

    def _rows(self, source: Path) -> Array:
        pieces = self._reports[source]
        if len(pieces) > 1:
            pieces[:] = [np.concatenate(pieces)]
        rows: Array = pieces[0][np.isfinite(pieces[0][:, 1])]
        return rows[surviving(rows[:, 0])]

    def _time(self, step: float, reports: dict[Path, Array]) -> float | None:
        time = _reported(step, reports)
        if time is not None or self._step_size is None:
            return time
        if not reports:
            return step * self._step_size
        rows = max(reports.values(), key=lambda rows: rows[-1, 0])
        if len(rows) > 1 and step >= 2 * rows[-1, 0] - rows[-2, 0]:
            return None  # the report would have had a row by then, so a longer run left this frame
        known_step, known_time = rows[np.abs(rows[:, 0] - step).argmin()]
        return float(known_time + (step - known_step) * self._step_size)


def header_of(chunk: Chunk) -> Chunk:
    return replace(chunk, data=dict.fromkeys(chunk.data, np.empty(0)), needs_clock=False)


def _step_of(chunk: Chunk) -> float:
    return float(usable(chunk.data[STEP])[0])


def _reported(step: float, reports: dict[Path, Array]) -> float | None:
    times = {
        source: float(time)
        for source, rows in reports.items()
        for time in rows[rows[:, 0] == step, 1]
    }
    first = next(iter(times.values()), None)
    if first is not None and not np.allclose(list(times.values()), first, rtol=_ROUNDING, atol=0):
        found = ", ".join(f"{time:g} in {source}" for source, time in times.items())
        raise AdapterError(
            f"the time of step {step:.0f} is {found}; set solver.watch in study.yaml to the files "
            "of one run"
        )
    return first
