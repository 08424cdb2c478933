"""The jobs that a campaign has still to offer its scheduler."""

import itertools
import logging
import math
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from steer.campaign import plan as plans
from steer.campaign import versions
from steer.campaign.exploration import Exploration
from steer.campaign.plan import Plan, PointRequest
from steer.campaign.run_template import RunTemplate
from steer.campaign.scheduler import Job, Limits, Scheduler
from steer.campaign.study_cache import StudyCache
from steer.errors import SteerError
from steer.series import Point
from steer.study.record import Record
from steer.study.spec import Spec

log = logging.getLogger("steer")


class JobSource:
    """All that can be refused is refused here, before any run."""

    def __init__(
        self, study: Path, spec: Spec, plan: Plan, study_cache: StudyCache, hosts: Sequence[str]
    ) -> None:
        self.plan, self._spec, self._recipe = plan, spec, RunTemplate(study, spec)
        self._largest = max(len(list(same)) for _, same in itertools.groupby(sorted(hosts)))
        self._numbers = itertools.count()
        records = list(study_cache.records.values())
        version = self._recipe.version(records)
        self.recipe = version.name
        self._recipes = plans.same_recipes(study, self.recipe, records, plan.same_case)
        ours = [r for r in records if r.campaign and r.campaign.recipe in self._recipes]
        # Recipes that give the same results go by the name of the first.
        self.recipe = next((r.campaign.recipe for r in ours if r.campaign), self.recipe)
        versions.keep(study, version)
        unedited = versions.unedited(study, self._recipes)
        done = list(filter(unedited, plans.finished(spec, plan, records, self._recipes)))
        self._exploration = None
        self._thinker = ThreadPoolExecutor(1)
        self._thought: Future[list[Point]] | None = None
        if plan.sweep is None:
            self._exploration = Exploration(study, spec, plan.sampler, self._recipes)
            done = [record for record in done if record.campaign]
            self._ready = self._jobs(_unfinished(spec, ours, done))
            for corner in (corners := self._exploration.space.extremes()):
                self._recipe.check(self._recipe.values(corner, "run", 1))
            self._jobs(map(PointRequest, [*corners, *self._exploration.space.sobol(0, 64)]))
        else:
            found = plans.matched(spec, plan.sweep, done)
            done = list(filter(None, found))
            left = [wanted for wanted, run in zip(plan.sweep, found, strict=True) if not run]
            failed = {plans.key(spec, r.parameters) for r in ours if r.status == "failed"}
            order = sorted(plans.shuffled(left), key=lambda w: plans.key(spec, w.point) in failed)
            self._ready = self._jobs(order)
            for job in self._ready[:20]:
                self._recipe.check(self._recipe.values(job.point, job.name or "run", job.seed))
        if others := sum(bool(r.campaign) and r.fruitful for r in records) - sum(
            record.fruitful for record in ours
        ):
            log.info(
                "%d runs had another command or input%s, and do not count as done; "
                "if that changes no result, add --same-case",
                others,
                f" ({version.change})" if version.change else "",
            )
        if done:
            log.info("%d runs are done already", len(done))
        self._recipe.freeze()
        self.done_before = len(done)
        self.total = min(plan.runs or math.inf, len(plan.sweep) if plan.sweep else math.inf)
        spent = sum(record.core_seconds for record in ours) + study_cache.models.training_seconds()
        limits = Limits(self.total - len(done), (plan.budget or math.inf) - spent)
        self.scheduler = Scheduler(hosts, limits, [r.core_seconds for r in ours if r.fruitful])

    @property
    def exhausted(self) -> bool:
        return not (self._exploration or self._ready or self.scheduler.queue)

    @property
    def thinking(self) -> bool:
        return self._thought is not None

    def finished(self, study_cache: StudyCache) -> list[Record]:
        plan = Plan(to_the_end=self.plan.to_the_end)
        return plans.finished(self._spec, plan, list(study_cache.records.values()), self._recipes)

    def more(self, study_cache: StudyCache, in_flight: Iterable[Point]) -> list[Job]:
        """Points are chosen in a thread and a little ahead, so that no core waits for one."""
        jobs, self._ready = self._ready, []
        if not self._exploration or jobs:
            return jobs
        if self._thought and self._thought.done():
            chosen, self._thought = self._thought.result(), None
            self._exploration = self._exploration if chosen else None  # every choice has been run
            return self._jobs(map(PointRequest, chosen))
        if not self._thought and (count := self.scheduler.wanted) > 0:
            pending = [*in_flight, *(job.point for job in self.scheduler.queue)]
            known = list(study_cache.records.values())
            self._thought = self._thinker.submit(
                self._exploration.next_points, known, pending, count
            )
        return []

    def close(self) -> None:
        self._thinker.shutdown()
        self._recipe.thaw()

    def _jobs(self, wanted: Iterable[PointRequest]) -> list[Job]:
        jobs = []
        for one in wanted:
            values = self._recipe.values(one.point, one.name or "run", one.seed)
            if not all(isinstance(value, float) for value in one.point.values()) or one.name:
                self._recipe.command(values)
            if (cores := self._recipe.cores(values)) > self._largest:
                raise SteerError(
                    f"solver.cores: the run at {dict(one.point)} needs {cores} cores, and the "
                    f"campaign has {self._largest} on one host; give it more"
                )
            jobs.append(Job(next(self._numbers), one.point, one.seed, cores, one.name))
        return jobs


def _unfinished(spec: Spec, ours: Sequence[Record], done: Sequence[Record]) -> list[PointRequest]:
    """The points that were begun, and have no finished run."""
    begun = {plans.key(spec, record.parameters): record.parameters for record in ours}
    settled = {plans.key(spec, record.parameters) for record in done}
    left = (point for key, point in begun.items() if key not in settled and None not in key)
    return [PointRequest({name: point[name] for name in spec.parameters}) for point in left]
