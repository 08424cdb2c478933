"""The flow time of an export whose name gives only its time step."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from adapters.cells import usable
from adapters.formats import Chunk, FrameClock, HeldFrame
from adapters.rows import AdapterError, Array, Frames, surviving

STEP = "Time Step"
FLOW_TIME = "flow-time"
_ROUNDING = 1e-5  # reports may hold their times in single precision


@dataclass(frozen=True)
class _Report:
    """The steps that one report file has rows for, rising, and their flow times."""

    steps: Array
    times: Array


class ReportClock(FrameClock):
    """Holds frames back until a report file has reached their steps, and takes its times."""

    def __init__(self, frames: Frames) -> None:
        super().__init__(frames)
        self._noted: dict[Path, list[Array]] = {}  # by source; each row is a step and its time
        self._held: deque[HeldFrame] = deque()
        self._first_frame: Path | None = None
        self._any_timed = False

    def note(self, source: Path, chunk: Chunk) -> None:
        if STEP in chunk.data and FLOW_TIME in chunk.data and np.size(chunk.data[STEP]):
            rows = np.column_stack([usable(chunk.data[STEP]), usable(chunk.data[FLOW_TIME])])
            self._noted.setdefault(source, []).append(rows)

    def hold(self, frame: HeldFrame) -> None:
        self._first_frame = self._first_frame or frame.path
        self._held.append(frame)

    def release(self, final: bool) -> Iterator[HeldFrame]:
        """The frames whose time can now be told. One that never can be is left out."""
        if not self._held:
            return
        reports = self._reports()
        without_reports = np.inf if self.frames.step_size else -np.inf
        reached = max((report.steps[-1] for report in reports.values()), default=without_reports)
        while self._held and (final or _step_of(self._held[0]) <= reached):
            frame = self._held.popleft()
            time = self._time(_step_of(frame), reports)
            if time is not None:
                self._any_timed = True
                data = {**frame.chunk.data, FLOW_TIME: np.array([time])}
                timed = replace(frame.chunk, data=data, axis=FLOW_TIME, clock=None)
                yield HeldFrame(frame.source, frame.path, timed)

    def why_no_times(self) -> str | None:
        if self._first_frame is None or self._any_timed:
            return None
        return (
            f"{self._first_frame}: its name gives a step, and no watched report file gives that "
            f"step's time; add {FLOW_TIME} to a report file, or set solver.step_size in "
            f"study.yaml, or set time.column to {STEP!r} (in a steady run, 'Iteration')"
        )

    def _reports(self) -> dict[Path, _Report]:
        reports = {}
        for source, pieces in self._noted.items():
            if len(pieces) > 1:
                pieces[:] = [np.concatenate(pieces)]  # so that it is done only once
            steps, times = pieces[0].T
            steps, times = steps[np.isfinite(times)], times[np.isfinite(times)]
            rows = surviving(steps)
            if len(rows):
                reports[source] = _Report(steps[rows], times[rows])
        return reports

    def _time(self, step: float, reports: Mapping[Path, _Report]) -> float | None:
        """The step's time in a report, or else as the step size gives it."""
        reported = _reported_time(step, reports)
        step_size = self.frames.step_size
        if reported is not None or step_size is None:
            return reported
        if not reports:
            return step * step_size
        report = max(reports.values(), key=lambda report: report.steps[-1])
        steps = report.steps
        if len(steps) > 1 and step >= steps[-1] + (steps[-1] - steps[-2]):
            return None  # the report would have had a row by then, so a longer run left this frame
        nearest = np.abs(steps - step).argmin()
        return float(report.times[nearest] + (step - steps[nearest]) * step_size)


def _step_of(frame: HeldFrame) -> float:
    return float(usable(frame.chunk.data[STEP])[0])


def _reported_time(step: float, reports: Mapping[Path, _Report]) -> float | None:
    times = {
        source: float(time)
        for source, report in reports.items()
        for time in report.times[report.steps == step]
    }
    first = next(iter(times.values()), None)
    if first is not None and not np.allclose(list(times.values()), first, rtol=_ROUNDING, atol=0):
        found = ", ".join(f"{time:g} in {source}" for source, time in times.items())
        raise AdapterError(
            f"the time of step {step:.0f} is {found}; set solver.watch in study.yaml to the files "
            "of one run"
        )
    return first
