"""Which of a study's runs train, which calibrate, and whether audits have paused stopping."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steer.stopping import audits
from steer.stopping.calibration import runs_needed
from steer.study.record import Record
from steer.study.spec import Spec

LATEST_START = 0.05  # share of a run; one that starts later is a restart, not a run of the study
FEWEST_RUNS = 4  # whole ones, to train on at all


@dataclass(frozen=True)
class Pause:
    at: float  # when the audit that tipped the test was launched
    wrong: int
    audits: int
    risk: float

    @property
    def reason(self) -> str:
        return (
            f"stopping is paused: {self.wrong} of {self.audits} audits would have been stopped "
            f"wrongly, too many for a risk of {self.risk:.3g}. It resumes once "
            f"{runs_needed(self.risk)} runs have finished since then"
        )


@dataclass(frozen=True)
class History:
    start: float  # when runs write their first row
    usable: tuple[Record, ...]  # in launch order
    whole: frozenset[str]  # known to the end
    calibration: frozenset[str]
    pause: Pause | None
    missing: int  # calibration runs still needed
    left_out: int  # runs with rows that do not suit today's study.yaml

    @property
    def evidence(self) -> float:
        """How much there is to learn from, in whole runs."""
        return sum(1 - record.saved for record in self.usable)

    @property
    def block(self) -> int | None:
        """The block of a log in which finished runs ended."""
        blocks = [r.block for r in self.usable if r.run in self.whole and r.block is not None]
        return max(blocks, default=None)


def broke(record: Record) -> bool:
    return record.status == "failed" or record.diverged


def source(spec: Spec, record: Record, name: str) -> str | None:
    """What the run called the column that study.yaml now calls `name`, if it has it."""
    stored = {column: stored for stored, column in record.columns.items()}
    named = name if record.role == "imported" and record.columns.get(name) == name else None
    return stored.get(spec.columns[name], named)


def _suits(spec: Spec, record: Record) -> bool:
    for name, parameter in spec.parameters.items():
        if not isinstance(record.parameters.get(name), float if parameter.range else str):
            return False
    same_axis = record.role == "imported" or record.time_column == spec.time.column
    return same_axis and all(source(spec, record, name) for name in spec.quantities)


def review(spec: Spec, records: Sequence[Record]) -> History:
    """`records` are in launch order."""
    ended = [r for r in records if r.status != "running" and r.start != r.simulated_until]
    suited = [record for record in ended if _suits(spec, record)]
    starts = [record.start for record in suited if record.start is not None]
    start = float(np.quantile(starts or [0.0], 0.25, method="lower"))
    usable = [r for r in suited if not starts_late(r.start, start, spec.end(r.parameters))]
    whole = {record.run for record in usable if _whole(record, spec.end(record.parameters))}
    pause = last_pause(usable, spec.stopping.risk)
    # Quick runs end first, and are no fair sample until the slow ones before them have ended too.
    waiting = (r.launched for r in records if r.status == "running" and r.role != "free")
    since, before = pause.at if pause else -np.inf, min(waiting, default=np.inf)
    calibration = {
        record.run
        for record in usable
        if record.role != "free"
        and since < record.launched < before
        and (record.run in whole or broke(record))
    }
    missing = max(runs_needed(spec.stopping.risk) - len(calibration), FEWEST_RUNS - len(whole), 0)
    return History(
        start,
        tuple(usable),
        frozenset(whole),
        frozenset(calibration),
        pause,
        missing,
        len(ended) - len(usable),
    )


def starts_late(first: float | None, start: float, end: float) -> bool:
    return first is None or end <= start or first > start + LATEST_START * (end - start)


def _whole(record: Record, end: float) -> bool:
    if broke(record):
        return False
    held = record.status == "completed" and record.converged and not record.reached(record.end)
    return held or record.reached(end)


def last_pause(records: Sequence[Record], risk: float) -> Pause | None:
    """The test starts afresh after each pause."""
    checked = [(record.launched, record.check.wrong) for record in records if record.check]
    pause = None
    while (index := audits.rejection([wrong for _, wrong in checked], risk)) is not None:
        wrong = sum(wrong for _, wrong in checked[: index + 1])
        pause = Pause(checked[index][0], wrong, index + 1, risk)
        checked = checked[index + 1 :]
    return pause
