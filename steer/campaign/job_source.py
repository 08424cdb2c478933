"""The jobs that a campaign has still to offer its scheduler."""

import itertools
import logging
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from steer.campaign import plan as plans
from steer.campaign import versions
from steer.campaign.plan import Plan, PointRequest
from steer.campaign.run_template import RunTemplate
from steer.campaign.samplers import Sampler, make_sampler
from steer.campaign.samplers.space import Space, point_key
from steer.campaign.scheduler import CampaignJob, CampaignLimits, Scheduler
from steer.campaign.study_cache import StudyCache
from steer.errors import SteerError
from steer.series import NO_ROWS, Point
from steer.study import today
from steer.study.record import Record, Run
from steer.study.spec import Spec
from steer.study.store import Store

# Before any run, the template is tried on so many points.
_SWEEP_POINTS_TRIED = 20
_SOBOL_POINTS_TRIED = 64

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
        hosts: Sequence[str],
    ) -> None:
        self._spec = spec
        self._plan = plan
        self._template = template
        self._study_cache = study_cache
        self._store = Store(study)
        self._most_cores = max(Counter(hosts).values())  # on one host
        self._job_numbers = itertools.count()
        self._ready: list[CampaignJob] = []
        self._sampler: Sampler | None = None  # while an exploration has points left
        self._runs_learnt: set[str] = set()
        self._sampler_thread = ThreadPoolExecutor(1)
        self._choice: Future[list[Point]] | None = None

        records = list(study_cache.records.values())
        version = template.version(records)
        self._versions = plans.same_versions(study, version.name, records, plan.same_case)
        ours = [
            run
            for run in records
            if run.campaign and run.campaign.template_digest in self._versions
        ]
        # Versions that give the same results go by the name of the first that was run.
        names = (run.campaign.template_digest for run in ours if run.campaign)
        self.template_version = next(names, version.name)
        versions.keep(study, version)

        done = plans.finished(spec, plan, records, self._versions)
        done = list(filter(versions.unedited(study, self._versions), done))
        if plan.sweep is None:
            self.done_before = self._begin_exploration(ours, done)
        else:
            self.done_before = self._begin_sweep(plan.sweep, ours, done)
        _log_other_versions(records, ours, version.change)
        if self.done_before:
            log.info("%d runs are done already", self.done_before)
        template.save_copy()

        self.total = min(plan.runs or math.inf, len(plan.sweep) if plan.sweep else math.inf)
        spent = sum(run.core_seconds for run in ours) + study_cache.models.training_seconds()
        limits = CampaignLimits(self.total - self.done_before, (plan.budget or math.inf) - spent)
        self.scheduler = Scheduler(hosts, limits, [r.core_seconds for r in ours if r.has_result])

    @property
    def exhausted(self) -> bool:
        """Whether no job is left to launch."""
        return not (self._sampler or self._ready or self.scheduler.queue)

    @property
    def choosing(self) -> bool:
        """Whether the sampler is at work."""
        return self._choice is not None

    def done(self) -> list[Record]:
        """List the study's runs that need no repeating, as they are now."""
        plan = Plan(to_the_end=self._plan.to_the_end)
        records = list(self._study_cache.records.values())
        return plans.finished(self._spec, plan, records, self._versions)

    def more_jobs(self, running: Sequence[Point]) -> list[CampaignJob]:
        """Give the jobs that are ready, without waiting.

        The sampler works in a thread and a little ahead, so that no core waits for it.
        """
        jobs, self._ready = self._ready, []
        if jobs or not self._sampler:
            return jobs
        if self._choice and self._choice.done():
            points = self._choice.result()
            self._choice = None
            if not points:
                self._sampler = None
            return self._jobs(map(PointRequest, points))
        count = self.scheduler.wanted
        if not self._choice and count > 0:
            records = list(self._study_cache.records.values())
            in_flight = [*running, *(job.point for job in self.scheduler.queue)]
            self._choice = self._sampler_thread.submit(
                self._choose, self._sampler, records, in_flight, count
            )
        return []

    def close(self) -> None:
        self._sampler_thread.shutdown()
        self._template.delete_copy()

    def _begin_sweep(
        self, sweep: Sequence[PointRequest], ours: Sequence[Record], done: Sequence[Record]
    ) -> int:
        """Make jobs of the points that have no run, and count the others."""
        spec = self._spec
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
        space = Space(self._spec)
        self._sampler = make_sampler(self._plan.sampler, self._spec)
        done = [run for run in done if run.campaign]
        self._ready = self._jobs(_unfinished(self._spec, ours, done))
        extremes = space.extremes()
        for point in extremes:
            self._template.check(self._template.values(point, "run", 1))
        # These jobs are made only to find out now if one would be refused.
        self._jobs(map(PointRequest, [*extremes, *space.sobol(0, _SOBOL_POINTS_TRIED)]))
        return len(done)

    def _choose(
        self, sampler: Sampler, records: Sequence[Record], in_flight: Sequence[Point], count: int
    ) -> list[Point]:
        """Give the sampler the finished runs that are new to it, and have it choose."""
        for record in plans.finished(self._spec, Plan(), records, self._versions):
            if record.run in self._runs_learnt:
                continue
            run = self._store.load(record.run) if sampler.needs_rows else Run(record, NO_ROWS)
            if run:
                sampler.learn(today.run(self._spec, run))
                self._runs_learnt.add(record.run)
        return sampler.choose(in_flight, count)

    def _jobs(self, requests: Iterable[PointRequest]) -> list[CampaignJob]:
        return [self._job(request) for request in requests]

    def _job(self, request: PointRequest) -> CampaignJob:
        point, name, seed = request.point, request.name, request.seed
        values = self._template.values(point, name or "run", seed)
        has_text = name or not all(isinstance(value, float) for value in point.values())
        if has_text:
            self._template.command(values)  # it refuses a text that a shell could take for code
        cores = self._template.cores(values)
        if cores > self._most_cores:
            raise SteerError(
                f"solver.cores: the run at {dict(point)} needs {cores} cores, and the "
                f"campaign has {self._most_cores} on one host; give it more"
            )
        return CampaignJob(next(self._job_numbers), point, seed, cores, name)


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
