"""What is known about a run besides its rows."""

from collections.abc import Mapping
from typing import Literal

import msgspec
import numpy as np

from steer.series import Array, Series
from steer.stopping.forecast import Answer, Forecast
from steer.study.owner import Owner

FORMAT_VERSION = 1

Status = Literal["running", "completed", "stopped", "failed", "interrupted"]

# Fixed at launch. Only a "free" run can be stopped; the others are bound to finish, so they are
# a fair sample to calibrate on. A "history" run was launched while stopping was not possible.
Role = Literal["imported", "history", "shadow", "audit", "free"]


class Check(msgspec.Struct, frozen=True):
    """What stopping would have done to a run that went on to its end."""

    stop_at: float | None = None
    wrong: bool = False
    errors: dict[str, float | None] = {}  # in the tolerance's unit; None is beyond any number


class Record(msgspec.Struct, frozen=True, kw_only=True):
    run: str
    status: Status
    reason: str = ""
    role: Role
    launched: float  # seconds since 1970
    parameters: dict[str, float | str]
    columns: dict[str, str]  # where each quantity was read from
    time_column: str | None = None
    end: float  # time.end at launch

    start: float | None = None
    simulated_until: float | None = None
    last_step: float = 0.0
    block: int | None = None
    converged: bool = False  # a steady run whose values had settled
    diverged: bool = False  # its last row is not all numbers

    command: tuple[str, ...] = ()
    folder: str = ""
    owner: Owner | None = None
    exit_code: int | None = None
    core_seconds: float = 0.0
    model: str | None = None
    check: Check | None = None
    final: dict[str, Answer] = {}

    def reached(self, end: float) -> bool:
        """Whether no further row was due before `end`."""
        if self.start is None or self.simulated_until is None:
            return False
        return reached(self.start, self.simulated_until, self.last_step, end)

    @property
    def saved(self) -> float:
        if self.status != "stopped" or self.start is None or self.simulated_until is None:
            return 0.0
        return (self.end - self.simulated_until) / (self.end - self.start)


class Run(msgspec.Struct, frozen=True):
    record: Record
    rows: Series
    forecast: Forecast | None = None  # of a stopped run only
    mask: Array | None = None


def reached(start: float, until: float, last_step: float, end: float) -> bool:
    return until > start and end - until <= min(0.99 * last_step, 0.05 * (end - start))


def describing(record: Record, rows: Series, block: int | None, steady: bool) -> Record:
    """The record, brought up to date with the run's rows."""
    numbers = rows.numbers()
    if not len(numbers):
        return record
    times = numbers.times
    return msgspec.structs.replace(
        record,
        start=float(times[0]),
        simulated_until=float(times[-1]),
        last_step=float(times[-1] - times[max(len(times) - 2, 0)]),
        block=block,
        converged=steady and len(times) >= 10 and _settled(numbers.values),
        diverged=bool(times[-1] < rows.times[-1]),
    )


def _settled(quantities: Mapping[str, Array]) -> bool:
    """Whether the last tenth moved little, beside the value itself or its way there."""
    for values in quantities.values():
        tenth = max(len(values) // 10, 2)
        moved = np.ptp(values[-tenth:], axis=0).max()
        if moved > max(0.05 * np.ptp(values[tenth:]), 0.005 * np.abs(values[-1]).max()):
            return False
    return True
