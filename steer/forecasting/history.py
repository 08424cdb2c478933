"""Which of a study's runs train, which calibrate, and whether audits have paused stopping."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from adapters import what_it_counts
from steer.forecasting.model_store import ModelRef
from steer.series import Array, Point
from steer.stopping import calibration, rules
from steer.stopping.problem import Problem, starts_late
from steer.stopping.quantity import range_over
from steer.stopping.rules import Experience, StopRule
from steer.stopping.rules.calibrated import CalibratedRule
from steer.stopping.rules.prior import PriorRule
from steer.study import cases, today
from steer.study.frames import has_few_frames
from steer.study.record import Record
from steer.study.spec import Spec

_LATEST = 200  # runs, that stand for all of a large study
_NEAREST = 3  # steady runs, that tell where a new one would end
_USUAL_START = 0.25  # the quantile of the runs' first times: the later ones may be restarts
_RUNS_TO_TELL = 3  # what the prior saves
_LATE = 0.25  # of a run: few are stopped before that
_WELL_PAST = 0.05  # of a run's length


@dataclass(frozen=True)
class History:
    """The earlier runs of one case, sorted by what they can be used for.

    What needs all of them is worked out only once, since a campaign asks for it at each launch.
    """

    spec: Spec  # by which they were sorted
    case: int
    start: float  # when runs write their first row
    usable: tuple[Record, ...]  # in launch order
    left_out: int  # runs with rows that do not suit today's study.yaml, or are of another case
    whole: frozenset[str]  # known to the end
    fair: frozenset[str]  # bound to finish at their launch, and so a fair sample of all runs
    calibration: frozenset[str]  # the fair ones that are whole or failed
    # Fair, and interrupted. Slow runs are the likeliest to be, so leaving them out would bias the
    # threshold: they count as wrongly forecast until their point has been finished.
    interrupted: frozenset[str]
    launches: Mapping[str, float]  # of all the study's runs
    experience: Experience  # without any model
    # The last model that it was found to underlie, if any.
    _confirmed: list[ModelRef] = field(default_factory=list, init=False, compare=False)

    def experience_with(self, model: ModelRef | None) -> Experience:
        """A model counts only while the runs that it learned from are all still there."""
        if model and self.underlies(model):
            return replace(self.experience, calibration=model.metadata.calibration)
        return self.experience

    def rule(self, model: ModelRef | None) -> StopRule:
        """The stop rule for this case's next run."""
        return rules.choose(self.experience_with(model))

    def underlies(self, model: ModelRef) -> bool:
        """Whether the runs that a model learned from are all still there, as they were."""
        if any(model is one for one in self._confirmed):
            return True
        provenance = model.metadata.provenance
        found = (
            provenance.case == self.case and provenance.launches.items() <= self.launches.items()
        )
        self._confirmed[:] = [model] if found else []
        return found

    @property
    def runs_lacking(self) -> int:
        """Until a model of this case can be calibrated."""
        return CalibratedRule(self.experience).runs_lacking()

    @property
    def paused_at(self) -> float | None:
        return self.experience.pause.at if self.experience.pause else None

    @property
    def evidence(self) -> float:
        """How much there is to learn from, in whole runs."""
        return sum(1 - record.saved for record in self.usable)

    @cached_property
    def finished(self) -> list[Record]:
        """The latest whole runs."""
        return [record for record in self.usable if record.run in self.whole][-_LATEST:]

    @cached_property
    def coordinates(self) -> Array:
        """Of the `finished` runs, with the axes run, coordinate."""
        problem = self.spec.problem()
        found = [problem.coordinates(record.parameters) for record in self.finished]
        return np.reshape(found, (len(found), problem.coordinate_count))

    @cached_property
    def unheeded(self) -> dict[str, str]:
        """For each way to stop that a solver did not heed, the first run in which it did not."""
        return {record.unheeded: record.run for record in reversed(self.usable) if record.unheeded}

    @cached_property
    def last_block(self) -> int | None:
        """The block of a log in which finished runs ended."""
        blocks = [r.block for r in self.usable if r.run in self.whole and r.block is not None]
        return max(blocks, default=None)

    @cached_property
    def stages(self) -> tuple[str, ...]:
        """The solvers that finished runs ran in turn. A short one is not seen in every run."""
        return max((record.stages for record in self.finished), key=len, default=())

    def steady_ends(self, point: Point) -> tuple[float, ...]:
        """Where the steady runs nearest to this point ended: a coarse mesh converges sooner."""
        apart = np.linalg.norm(self.coordinates - self.spec.problem().coordinates(point), axis=1)
        steady = [self.finished[n] for n in np.argsort(apart) if self.finished[n].is_steady]
        return tuple(record.simulated_until or 0.0 for record in steady[:_NEAREST])

    def interrupted_at(self, point: Point) -> str | None:
        """A run at this point that was bound to finish, and has not."""
        return next((r.run for r in self._interrupted_records if r.parameters == point), None)

    @cached_property
    def _interrupted_records(self) -> list[Record]:
        return [record for record in self.usable if record.run in self.interrupted]

    @cached_property
    def ranges(self) -> dict[str, float]:
        """Each quantity's range over the runs that finished under today's end, if there are any."""
        spec, found = self.spec, {}
        finished = [r for r in self.finished if r.end == spec.end(r.parameters)]
        for name, column in spec.columns.items():
            stored = (r.extremes.get(r.stored_as(name, column) or "") for r in finished)
            extremes = list(filter(None, stored))
            if extremes:
                found[name] = range_over(extremes)
        return found

    def problem(self, point: Point) -> Problem:
        """As study.yaml states it, with what the records add. It needs no model and no rows."""
        spec = self.spec
        steady = spec.behaviour == "steady" or any(record.is_steady for record in self.finished)
        return spec.problem(self.start, spec.end(point), self.ranges, steady)

    @property
    def solver_seconds(self) -> float:
        """The core time that its runs would have taken to their ends; infinite if unknown."""
        timed = [record for record in self.usable if record.core_seconds and record.share]
        if not timed:
            return np.inf
        whole = sum(r.core_seconds for r in timed) / sum(1 - r.saved for r in timed)
        return whole * len(self.usable)

    @cached_property
    def goes_past_the_end(self) -> bool:
        """Whether most finished runs went on well past time.end."""
        completed = [record for record in self.usable if record.status == "completed"]
        past = 0
        for record in completed:
            end = self.spec.end(record.parameters)
            past += (record.simulated_until or 0.0) > end + _WELL_PAST * (end - self.start)
        return 2 * past > len(completed)


def review(spec: Spec, records: Sequence[Record]) -> History:
    """Of the study's main case."""
    return main(review_case(spec, records, case) for case in cases.by_case(records) or [1])


def main(latest_first: Iterable[History]) -> History:
    """The latest case that has enough runs for a model, or else the one that lacks fewest."""
    return min(latest_first, key=lambda history: history.runs_lacking)


def review_case(spec: Spec, records: Sequence[Record], case: int) -> History:
    """`records` are in launch order."""
    records = today.records(spec, records)
    ended = [r for r in records if r.status != "running" and r.start != r.simulated_until]
    ours = {record.run for record in cases.by_case(records).get(case, ())}
    suited = _on_one_axis(spec, [r for r in ended if r.run in ours and today.suits(spec, r)])
    starts = [record.start for record in suited if record.start is not None]
    start = float(np.quantile(starts or [0.0], _USUAL_START, method="lower"))
    usable = [r for r in suited if not starts_late(r.start, start, spec.end(r.parameters))]
    usable = [record for record in usable if not (spec.fields and has_few_frames(record))]
    whole = {record.run for record in usable if record.is_whole(spec.end(record.parameters))}

    of_own_models = [r for r in usable if r.random_audit and r.rule != PriorRule.name]
    pause = _last_pause(of_own_models, spec)
    of_the_prior = [r for r in usable if r.random_audit and r.rule == PriorRule.name]
    tried = [record for record in usable if record.rule == PriorRule.name and record.has_result]
    has_images = spec.surrogate == "world" or any(record.has_fields for record in usable[-1:])

    # Quick runs end first, and are no fair sample until the slow ones before them have ended too.
    still_going = (r.launched for r in records if r.status == "running" and r.bound_to_finish)
    since, before = pause.at if pause else -np.inf, min(still_going, default=np.inf)
    fair = [r for r in usable if r.bound_to_finish and since < r.launched < before]
    calibrating = {record.run for record in fair if record.run in whole or record.broke}
    return History(
        spec=spec,
        case=case,
        start=start,
        usable=tuple(usable),
        left_out=len(ended) - len(usable),
        whole=frozenset(whole),
        fair=frozenset(record.run for record in fair),
        calibration=frozenset(calibrating),
        interrupted=_not_made_up_for([r for r in fair if r.run not in calibrating], usable),
        launches={record.run: record.launched for record in records},
        experience=Experience(
            spec.stopping.risk,
            spec.stopping.audit,
            spec.behaviour,
            skip=spec.stopping.skip,
            prior=spec.stopping.prior and not (has_images or spec.fields),
            usable_runs=len(usable),
            free_runs=sum(record.run in ours and not record.bound_to_finish for record in records),
            whole_runs=len(whole),
            calibration_runs=len(calibrating),
            pause=pause,
            prior_rejected=_last_pause(of_the_prior, spec) or _too_many_failures(usable, spec),
            prior_saved=_mean_saving(tried) if len(tried) >= _RUNS_TO_TELL else None,
        ),
    )


def _last_pause(audited: Sequence[Record], spec: Spec) -> calibration.Pause | None:
    wrong = [bool(record.audit and record.audit.wrong) for record in audited]
    return calibration.last_pause([r.launched for r in audited], wrong, spec.stopping.risk)


def _too_many_failures(records: Sequence[Record], spec: Spec) -> calibration.Pause | None:
    """Whether more runs fail late than the risk allows. A stop would hide such a failure."""
    fair = [record for record in records if record.bound_to_finish]
    late = [record for record in fair if record.broke and record.share > _LATE]
    if len(late) <= max(calibration.wrong_allowed(len(fair), spec.stopping.risk), 1):
        return None
    return calibration.Pause(late[-1].launched, len(late), len(fair))


def _mean_saving(records: Sequence[Record]) -> float:
    """An audit counts with what its stop would have saved."""

    def saving(record: Record) -> float:
        stop_at, start = record.audit and record.audit.stop_at, record.start or 0.0
        return (record.end - stop_at) / (record.end - start) if stop_at else record.saved

    return float(np.mean([saving(record) for record in records]))


def _on_one_axis(spec: Spec, records: list[Record]) -> list[Record]:
    """The axis is time.column, or else that of the latest live run."""
    live = [r.time_column for r in records if r.role != "imported" and r.time_column]
    axis = spec.time.column or (live[-1] if live else "")

    def is_on_it(record: Record) -> bool:
        if not axis or record.time_column.casefold() in (axis.casefold(), ""):
            return True
        # An imported table may well call the axis something else.
        same_kind = what_it_counts(record.time_column) == what_it_counts(axis)
        same_end = record.end == spec.end(record.parameters)
        return record.role == "imported" and (same_kind or same_end)

    return list(filter(is_on_it, records))


def _not_made_up_for(unfinished: Sequence[Record], usable: Sequence[Record]) -> frozenset[str]:
    """The interrupted ones among these runs, at whose point no later run went to its end."""
    interrupted = [record for record in unfinished if record.status == "interrupted"]
    if not interrupted:
        return frozenset()
    ended = (r for r in usable if r.bound_to_finish and r.status in ("completed", "failed"))
    latest_at = {frozenset(record.parameters.items()): record.launched for record in ended}
    return frozenset(
        record.run
        for record in interrupted
        if latest_at.get(frozenset(record.parameters.items()), -np.inf) <= record.launched
    )
