"""The jobs that a campaign has still to offer its scheduler."""

import itertools
import logging
import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from steer.campaign import goals, versions
from steer.campaign import plan as plans
from steer.campaign.executors import Executor
from steer.campaign.exploration import Exploration
from steer.campaign.plan import Finished, NewlyFinished, Plan, PointRequest
from steer.campaign.resources import Needs, least
from steer.campaign.run_template import RunTemplate
from steer.campaign.samplers import make_sampler
from steer.campaign.samplers.space import PointKey, Space, point_key
from steer.campaign.scheduler import CampaignJob, CampaignLimits, Scheduler
from steer.campaign.standings import Contest, Standings
from steer.campaign.study_cache import StudyCache
from steer.errors import SteerError
from steer.series import Point
from steer.stopping.goal import Goal
from steer.study.io.results import RunResult
from steer.study.record import Record
from steer.study.spec import Spec
from steer.study.store import Store

# Before any run, the template is tried on so many points.
_SWEEP_POINTS_TRIED = 20
_SOBOL_POINTS_TRIED = 64
_MOST_SKIPPED = 200  # in a row, in an exploration that only a budget would end: they cost nothing

log = logging.getLogger("steer")


class JobSource:
    """This finds what is left of a plan, and turns it into jobs for the scheduler that it makes.

    A sweep's jobs are all ready at once, and an exploration's are chosen as they are wanted.
    Whatever can be refused is refused when this is made, before any run.
    """

    def __init__(
        self,
        study: Path,
        spec: Spec,
        plan: Plan,
        template: RunTemplate,
        study_cache: StudyCache,
        executor: Executor,
    ) -> None:
        self._study = study
        self._spec = spec
        self._plan = plan
        self._template = template
        self._study_cache = study_cache
        self._store = Store(study)
        self._executor = executor
        self._needs_that_fit: set[Needs] = set()  # of all jobs so far
        self._job_numbers = itertools.count()
        self._ready: list[CampaignJob] = []
        self._exploration: Exploration | None = None  # while it has points left
        self._contender: PointKey | None = None  # that is being run again
        self._skipped_in_a_row = 0
        self._cases_seen: set[int] = set()  # of this campaign's runs that gave a result

        records = list(study_cache.records.values())
        template.check_fields()
        version = template.version(records)
        self._versions = plans.same_versions(study, version.name, records, plan.same_case)
        ours = [
            run
            for run in records
            if run.campaign and run.campaign.template_digest in self._versions
        ]
        self.template_version = plans.version_run_first(self._versions, records) or version.name
        versions.keep(study, version)

        done = plans.finished(spec, plan, records, self._versions)
        done = list(filter(versions.unedited(study, self._versions), done))
        to_learn_from = Plan(skip=plan.skip, held=plan.held)
        self._newly_finished = NewlyFinished(spec, to_learn_from, self._versions)
        self._contest: Contest | None = None
        self.standings: Standings | None = None  # of a campaign with a goal
        if plan.goal:
            goals.refuse_fields(spec, plan.goal, self._store, done)
            points = tuple(request.point for request in plan.sweep) if plan.sweep else None
            self._contest = Contest(plan.goal, frozenset(self._versions), points, plan.held)
            self.standings = Standings.of_records(study, spec, self._contest, records)
        if plan.sweep is None:
            self.done_before = self._begin_exploration(ours, done)
        else:
            self.done_before = self._begin_sweep(plan.sweep, ours, done)
        self._check_a_contender()
        _log_other_versions(records, ours, version.change)
        if self.done_before:
            log.info("%d runs are done already", self.done_before)
        template.save_copy()
        if self._contest:
            self._contest.save(study)

        self.total = min(plan.runs or math.inf, len(plan.sweep) if plan.sweep else math.inf)
        spent = sum(run.core_seconds for run in ours) + study_cache.models.training_seconds()
        runs_left = (plan.runs or math.inf) - self.done_before
        limits = CampaignLimits(runs_left, (plan.budget or math.inf) - spent)
        costs = [run.core_seconds for run in ours if run.has_result]
        smallest = least(self._needs_that_fit or [Needs()])
        self.scheduler = Scheduler(executor.hosts, limits, costs, executor.equipment, smallest)

    @property
    def exhausted(self) -> bool:
        """Whether no job is left to launch."""
        return not (self._exploration or self._ready or self.scheduler.queue)

    @property
    def choosing(self) -> bool:
        """Whether the sampler is at work."""
        return bool(self._exploration and self._exploration.choosing)

    @property
    def goal(self) -> Goal | None:
        """As it stands now, with the best design so far."""
        return self.standings.goal if self.standings else None

    def done(self) -> list[Record]:
        """List the study's runs that need no repeating, as they are now."""
        plan = Plan(to_the_end=self._plan.to_the_end)
        records = list(self._study_cache.records.values())
        return plans.finished(self._spec, plan, records, self._versions)

    def more_jobs(self, running: Sequence[Point]) -> list[CampaignJob]:
        """Give the jobs that are ready, without waiting."""
        jobs, self._ready = self._ready, []
        exploration = self._exploration
        if jobs or not exploration:
            return jobs
        points = exploration.collect()
        if points is not None:
            if not points:
                log.info("every combination of the parameters' values has been tried")
                self._end_exploration()
                return self._jobs_of_undecided_runs(self._in_flight(running))
            return self._jobs(map(PointRequest, points))
        count = self.scheduler.wanted(exploration.chooses_ahead)
        if count > 0 and not exploration.choosing:
            exploration.begin(self._runs_to_learn_from(), self._in_flight(running), count)
        return []

    def note_end(self, record: Record) -> None:
        """Take in a run that has finished. It may show that the goal is on a field."""
        if record.status == "skipped":
            self._skipped_in_a_row += 1
        elif record.role != "audit":  # which is launched even if its point is known
            self._skipped_in_a_row = 0
        if self._exploration and self._skipped_in_a_row >= _MOST_SKIPPED and not self._plan.runs:
            log.info("%d points in a row needed no run, so the exploration ends", _MOST_SKIPPED)
            self._end_exploration()
        if not (self._contest and self.standings):
            return
        if record.has_result and record.case not in self._cases_seen:
            self._cases_seen.add(record.case)  # which runs from outside compete is known only now
            records = list(self._study_cache.records.values())
            self.standings = Standings.of_records(self._study, self._spec, self._contest, records)
            try:
                goals.refuse_fields(self._spec, self._contest.goal, self._store, [record])
            except SteerError:
                self._contest = self.standings = None
                raise
        else:
            self.standings.add(RunResult.of(self._spec, self._store, record))
        if point_key(self._spec, record.parameters) == self._contender:
            self._check_a_contender()

    def close(self) -> None:
        self._end_exploration()
        self._template.delete_copy()

    def _begin_sweep(
        self, sweep: Sequence[PointRequest], ours: Sequence[Record], done: Sequence[Record]
    ) -> int:
        """Make jobs of the points that have no run, and count the others."""
        spec = self._spec
        if self.standings:
            names = {run.record.run for run in self.standings.still_matter()}
            done = [record for record in done if record.run not in names]
        runs = plans.matched(spec, sweep, done)
        left = [request for request, run in zip(sweep, runs, strict=True) if not run]
        failed = {point_key(spec, run.parameters) for run in ours if run.status == "failed"}

        def has_failed(request: PointRequest) -> bool:
            return point_key(spec, request.point) in failed

        self._ready = self._jobs(sorted(plans.shuffled(left), key=has_failed))
        for job in self._ready[:_SWEEP_POINTS_TRIED]:
            self._template.check(self._template.values(job.point, job.name or "run", job.seed))
        return len(sweep) - len(left)

    def _begin_exploration(self, ours: Sequence[Record], done: Sequence[Record]) -> int:
        """Make jobs of the points that were begun and not finished, and count the finished ones."""
        searched = self._spec.holding(self._plan.held)
        space = Space(searched)
        sampler = partial(make_sampler, self._plan.sampler, searched, goal=self._plan.goal)
        self._exploration = Exploration(self._store, sampler)
        done = [run for run in done if run.campaign]
        # A search decides for itself whether a point that was cut short is worth another run.
        searches = self._plan.goal is not None
        begun = [r for r in ours if r.status != "pruned" and not (searches and r.was_cut_short)]
        begun = [record for record in begun if self._plan.admits(record.parameters)]
        self._ready = self._jobs(_unfinished(self._spec, begun, done))
        extremes = space.extremes()
        for point in extremes:
            self._template.check(self._template.values(point, "run", 1))
        # These jobs are made only to find out now if one would be refused.
        self._jobs(map(PointRequest, [*extremes, *space.sobol(0, _SOBOL_POINTS_TRIED)]))
        return len(done)

    def _check_a_contender(self) -> None:
        """Run the point again whose forecast looks best, unless a whole run is better."""
        contenders = self.standings.contenders() if self.standings else []
        if not contenders:
            self._contender = None
            return
        record = contenders[0].record
        self._contender = point_key(self._spec, record.parameters)
        if all(point_key(self._spec, job.point) != self._contender for job in self._ready):
            log.info("%s looks best, which only a run to the end can confirm", record.run)
            self._ready.insert(0, self._job_again(record))

    def _in_flight(self, running: Sequence[Point]) -> list[Point]:
        return [*running, *(job.point for job in self.scheduler.queue)]

    def _jobs_of_undecided_runs(self, in_flight: Sequence[Point]) -> list[CampaignJob]:
        """Make jobs of the points that were pruned for another goal, and may matter to this one."""
        busy = {point_key(self._spec, point) for point in in_flight}
        records = [run.record for run in self.standings.still_matter()] if self.standings else []
        idle = (one for one in records if point_key(self._spec, one.parameters) not in busy)
        return list(map(self._job_again, idle))

    def _runs_to_learn_from(self) -> Callable[[], Finished]:
        """Give a function that lists them as they are now, and that a thread may call."""
        if self.standings:
            runs, columns = self.standings.runs, self._spec.columns
            return lambda: Finished(
                [replace(r.record, final=dict(r.answers), columns=columns) for r in runs]
            )
        return self._newly_finished.next(self._study_cache.records)

    def _end_exploration(self) -> None:
        if self._exploration:
            self._exploration.close()
        self._exploration = None

    def _jobs(self, requests: Iterable[PointRequest]) -> list[CampaignJob]:
        return [self._job(request) for request in requests]

    def _job_again(self, record: Record) -> CampaignJob:
        point = {name: record.parameters[name] for name in self._spec.parameters}
        seed = record.campaign.seed if record.campaign else None
        return self._job(PointRequest(point, given_seed=seed))

    def _job(self, request: PointRequest) -> CampaignJob:
        point, name, seed = request.point, request.name, request.seed
        values = self._template.values(point, name or "run", seed)
        has_text = name or not all(isinstance(value, float) for value in point.values())
        if has_text:
            self._template.command(values)  # it refuses a text that a shell could take for code
        needs = self._executor.completed(self._template.needs(values))
        if needs not in self._needs_that_fit:
            shortfall = self._executor.shortfall(needs)
            if shortfall:
                raise SteerError(f"the run at {dict(point)} {shortfall}")
            self._needs_that_fit.add(needs)
        return CampaignJob(next(self._job_numbers), point, seed, needs, name)


def _unfinished(spec: Spec, ours: Sequence[Record], done: Sequence[Record]) -> list[PointRequest]:
    """List the points that were begun, and have no finished run."""
    begun = {point_key(spec, run.parameters): run.parameters for run in ours}
    finished = {point_key(spec, run.parameters) for run in done}
    left = (point for key, point in begun.items() if key not in finished and None not in key)
    return [PointRequest({name: point[name] for name in spec.parameters}) for point in left]


def _log_other_versions(records: Sequence[Record], ours: Sequence[Record], change: str) -> None:
    results = sum(run.has_result for run in records if run.campaign)
    of_other_versions = results - sum(run.has_result for run in ours)
    if of_other_versions:
        log.info(
            "%d runs had another command or input%s, and do not count as done; "
            "if that changes no result, add --same-case",
            of_other_versions,
            f" ({change})" if change else "",
        )
