"""Which of a study's runs train, which calibrate, and whether audits have paused stopping."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from adapters import what_it_counts
from steer.series import Point
from steer.stopping import audits
from steer.stopping.calibration import runs_needed
from steer.stopping.tolerances import range_over
from steer.study import cases
from steer.study.record import Record
from steer.study.spec import Spec

LATEST_START = 0.05  # share of a run; one that starts later is a restart, not a run of the study
FEWEST_RUNS = 4  # whole ones, to train on at all
FEWEST_TO_LEARN_IMAGES = 12  # for a world model, which does not learn from those that calibrate it
_LATEST = 200  # runs, that stand for all of a large study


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
    left_out: int  # runs with rows that do not suit today's study.yaml, or are of another case
    case: int = 1
    fair: frozenset[str] = frozenset()  # those that would calibrate if they were whole or failed
    launches: Mapping[str, float] = field(default_factory=dict)  # of all the study's runs
    # Bound to finish, and interrupted. Slow runs are the likeliest to be, so leaving them out would
    # bias the threshold: they count as wrongly forecast until their point has been finished.
    cut_off: frozenset[str] = frozenset()

    @property
    def evidence(self) -> float:
        """How much there is to learn from, in whole runs."""
        return sum(1 - record.saved for record in self.usable)

    def underlies(self, launches: Mapping[str, float]) -> bool:
        """Whether the runs that a model learned from are all still there, as they were."""
        return launches.items() <= self.launches.items()

    @property
    def block(self) -> int | None:
        """The block of a log in which finished runs ended."""
        blocks = [r.block for r in self.usable if r.run in self.whole and r.block is not None]
        return max(blocks, default=None)

    @property
    def finished(self) -> list[Record]:
        """The latest whole runs."""
        return [record for record in self.usable if record.run in self.whole][-_LATEST:]

    @property
    def stages(self) -> tuple[str, ...]:
        """The solvers that finished runs ran in turn. A short one is not seen in every run."""
        return max((record.stages for record in self.finished), key=len, default=())

    def cut_off_at(self, point: Point) -> str | None:
        """A run at this point that was bound to finish, and has not."""
        runs = (r.run for r in self.usable if r.run in self.cut_off and r.parameters == point)
        return next(runs, None)

    @property
    def steady_ends(self) -> tuple[float, ...]:
        """Where the steady runs ended that were bound to finish, and so are a fair sample."""
        fair = [r for r in self.usable if r.is_steady and r.run in self.whole and r.role != "free"]
        return tuple(record.simulated_until or 0.0 for record in fair[-_LATEST:])

    def ranges(self, spec: Spec) -> dict[str, float]:
        """Each quantity's range over the finished runs, where there are any."""
        found, finished = {}, self.finished
        for name, column in spec.columns.items():
            known = (r.extremes.get(r.stored_as(name, column) or "") for r in finished)
            if extremes := list(filter(None, known)):
                found[name] = range_over(extremes)
        return found


def _suits(spec: Spec, record: Record) -> bool:
    if record.shared:
        return False
    for name, parameter in spec.parameters.items():
        if not isinstance(record.parameters.get(name), float if parameter.range else str):
            return False
    return all(record.stored_as(name, column) for name, column in spec.columns.items())


def _on_one_axis(spec: Spec, records: list[Record]) -> list[Record]:
    """The axis is time.column, or else that of the latest live run."""
    live = [r.time_column for r in records if r.role != "imported" and r.time_column]
    axis = spec.time.column or "".join(live[-1:])

    def on_it(record: Record) -> bool:
        if not axis or record.time_column.casefold() in (axis.casefold(), ""):
            return True
        # An imported table may well call the axis something else.
        same_kind = what_it_counts(record.time_column) == what_it_counts(axis)
        return record.role == "imported" and (
            same_kind or record.end == spec.end(record.parameters)
        )

    return list(filter(on_it, records))


def review(spec: Spec, records: Sequence[Record]) -> History:
    """Of the latest case that has enough runs, or else of the one that lacks the fewest."""
    histories = [review_case(spec, records, case) for case in cases.by_case(records) or [1]]
    return min(histories, key=lambda history: history.missing)


def review_case(spec: Spec, records: Sequence[Record], case: int) -> History:
    """`records` are in launch order."""
    ended = [r for r in records if r.status != "running" and r.start != r.simulated_until]
    ours = {record.run for record in cases.by_case(records).get(case, ())}
    suited = _on_one_axis(spec, [r for r in ended if r.run in ours and _suits(spec, r)])
    starts = [record.start for record in suited if record.start is not None]
    start = float(np.quantile(starts or [0.0], 0.25, method="lower"))
    usable = [r for r in suited if not starts_late(r.start, start, spec.end(r.parameters))]
    whole = {record.run for record in usable if record.is_whole(spec.end(record.parameters))}
    pause = last_pause(usable, spec.stopping.risk)
    # Quick runs end first, and are no fair sample until the slow ones before them have ended too.
    waiting = (r.launched for r in records if r.status == "running" and r.role != "free")
    since, before = pause.at if pause else -np.inf, min(waiting, default=np.inf)
    fair = [r for r in usable if r.role != "free" and since < r.launched < before]
    calibration = {record.run for record in fair if record.run in whole or record.broke}
    missing = max(runs_needed(spec.stopping.risk) - len(calibration), FEWEST_RUNS - len(whole), 0)
    if spec.surrogate == "world":
        missing = max(missing, world_lacks(spec.stopping.risk, len(whole | calibration)))
    return History(
        start,
        tuple(usable),
        frozenset(whole),
        frozenset(calibration),
        pause,
        missing,
        len(ended) - len(usable),
        case,
        frozenset(record.run for record in fair),
        {record.run: record.launched for record in records},
        _cut_off(usable, fair, calibration),
    )


def _cut_off(usable: Sequence[Record], fair: Sequence[Record], ended: set[str]) -> frozenset[str]:
    """The interrupted runs among the fair ones, at whose point no later run went to its end."""
    interrupted = [r for r in fair if r.status == "interrupted" and r.run not in ended]
    bound = [r for r in usable if r.role != "free" and r.status in ("completed", "failed")]
    return frozenset(
        record.run
        for record in interrupted
        if not any(
            r.launched > record.launched and r.parameters == record.parameters for r in bound
        )
    )


def world_lacks(risk: float, runs: int) -> int:
    return runs_needed(risk) + FEWEST_TO_LEARN_IMAGES - runs


def overshoot(spec: Spec, history: History) -> bool:
    """Whether most finished runs went on well past time.end."""
    past = [
        (record.simulated_until or 0.0) > end + 0.05 * (end - history.start)
        for record in history.usable
        if record.status == "completed"
        for end in [spec.end(record.parameters)]
    ]
    return 2 * sum(past) > len(past)


def starts_late(first: float | None, start: float, end: float) -> bool:
    return first is None or end <= start or first > start + LATEST_START * (end - start)


def last_pause(records: Sequence[Record], risk: float) -> Pause | None:
    """The test starts afresh after each pause."""
    checked = [
        (record.launched, record.audit.wrong)
        for record in records
        if record.audit and record.role != "free"
    ]
    pause = None
    while (index := audits.rejection([wrong for _, wrong in checked], risk)) is not None:
        wrong = sum(wrong for _, wrong in checked[: index + 1])
        pause = Pause(checked[index][0], wrong, index + 1, risk)
        checked = checked[index + 1 :]
    return pause
