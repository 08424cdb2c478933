"""Which run goes on which cores, and when. Events in, launches out: no clock, process or file."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from steer.campaign.resources import Equipment, FreePlaces, Needs, Place
from steer.series import Point

FIRST_FAILURES = 5  # with no sign that the solver can run at all, the campaign halts
LATER_FAILURES = 20  # in a row and before their first rows, as when a licence server has gone
LOOK_AHEAD = 32  # jobs, for one that fits the cores that the first cannot use
_FURTHER_SHARE = 0.05  # a run that gets this much further than the failures did lifts a halt
_PLACES_PER_QUEUED_JOB = 16  # with a longer queue than this gives, no more jobs are wanted
_PLACES_PER_SPARE_JOB = 8  # jobs are wanted ahead, for the places that will be freed next
_SHARE_TO_FIT = 0.5  # a run is launched if this much of its expected cost fits the budget
_ONE_CORE = Needs()


@dataclass(frozen=True)
class CampaignJob:
    """A job is a point that is to be run. If its run is interrupted, it is queued again."""

    number: int
    point: Point
    seed: int
    needs: Needs = _ONE_CORE
    name: str | None = None  # that the user gave its run


@dataclass(frozen=True)
class JobsOffered:
    """This event adds jobs to the end of the queue."""

    jobs: Sequence[CampaignJob]


@dataclass(frozen=True)
class JobAdvanced:
    """This event says that some run has done this share of its length."""

    share: float


@dataclass(frozen=True)
class JobEnded:
    """This event says that a job's run has ended, and that its cores are free."""

    job: int  # its number
    core_seconds: float
    gave_result: bool | None  # None if it was interrupted
    share: float = 0.0  # of its length, that it did


@dataclass(frozen=True)
class CoreTimeSpent:
    """This event charges the budget with core time that was no run's, such as a training's."""

    core_seconds: float


@dataclass(frozen=True)
class Drain:
    """This event says to launch no more runs, and to let those in flight end."""


Event = JobsOffered | JobAdvanced | JobEnded | CoreTimeSpent | Drain


@dataclass(frozen=True)
class ScheduledJob:
    """This is a job with the place that it is to run in."""

    job: CampaignJob
    place: Place


@dataclass(frozen=True)
class CampaignLimits:
    """These are the runs and the core time that a campaign has left to spend."""

    runs: float = math.inf
    core_seconds: float = math.inf


class Scheduler:
    """The scheduler queues jobs, and gives them places for as long as the limits allow.

    `hosts` has the host of each core, and `earlier_costs` the core seconds of each earlier run that
    gave a result. No job is expected to need less than `smallest`.
    """

    def __init__(
        self,
        hosts: Sequence[str],
        limits: CampaignLimits,
        earlier_costs: Sequence[float] = (),
        equipment: Mapping[str, Equipment] | None = None,
        smallest: Needs = _ONE_CORE,
    ) -> None:
        self.cores = len(hosts)
        self.queue: deque[CampaignJob] = deque()
        self.running: dict[int, ScheduledJob] = {}  # by the job's number
        self.draining = False
        self.failures = 0  # since the last sign that the solver works
        self._free = FreePlaces(hosts, equipment or {})
        self._smallest = smallest
        self._places = self._free.runs_that_fit(smallest)  # the most runs at once
        self._runs_left = limits.runs
        self._seconds_left = limits.core_seconds
        self._results = len(earlier_costs)
        self._cost_of_results = sum(earlier_costs)
        self._failures_to_halt = FIRST_FAILURES
        self._furthest_failure = 0.0  # as a share of a run
        self._times_overtaken = 0  # the first job of the queue

    def wanted(self, ahead: bool = True) -> int:
        """How many more jobs to offer: for the free places, and for those that are freed next.

        If they are not to be chosen `ahead`, it is one at a time, and only once a place is free.
        """
        if len(self.queue) > (self._places // _PLACES_PER_QUEUED_JOB if ahead else 0):
            return 0
        free = self._free.runs_that_fit(self._smallest)
        if not ahead:
            return int(free > 0 and self._affordable_runs() > 0)
        spare = self._places // _PLACES_PER_SPARE_JOB + 1
        return min(free + spare, self._affordable_runs()) - len(self.queue)

    @property
    def halted(self) -> bool:
        """Whether so many runs have failed that it waits to see if one in flight gets further."""
        return self.failures >= self._failures_to_halt

    @property
    def failing(self) -> bool:
        """Whether it has halted, or has had failures and never a result."""
        return self.halted or (self.failures > 0 and not self._results)

    @property
    def finished(self) -> bool:
        """Whether nothing runs, and nothing more will."""
        return not self.running and not self._affordable_runs()

    def step(self, event: Event) -> list[ScheduledJob]:
        """Take in one event, and give the jobs that are to be launched now."""
        match event:
            case JobsOffered(jobs):
                self.queue += jobs
            case JobAdvanced(share):
                if self.halted and share > self._furthest_failure + _FURTHER_SHARE:
                    self.failures = 0
            case CoreTimeSpent(core_seconds):
                self._seconds_left -= core_seconds
            case Drain():
                self.draining = True
            case JobEnded():
                self._end(event)
        to_launch = []
        while self._free.cores and self._affordable_runs():
            scheduled = self._schedule_next()
            if scheduled is None:
                break
            self.running[scheduled.job.number] = scheduled
            self._runs_left -= 1
            to_launch.append(scheduled)
        return to_launch

    def _end(self, event: JobEnded) -> None:
        ended = self.running.pop(event.job)
        self._free.give_back(ended.place, ended.job.needs)
        self._seconds_left -= event.core_seconds
        if event.gave_result is None:
            self._runs_left += 1
        elif event.gave_result:
            self.failures = 0
            self._failures_to_halt = LATER_FAILURES
            self._furthest_failure = 0.0
            self._results += 1
            self._cost_of_results += event.core_seconds
        elif event.share and self._results:  # the solver runs, and this point is a hard one
            self.failures = 0
        else:
            self.failures += 1
            self._furthest_failure = max(self._furthest_failure, event.share)

    def _affordable_runs(self) -> int:
        """Count the runs that may be launched now. Each in flight is taken to cost the mean."""
        if self.draining or self.halted or self._seconds_left <= 0:
            return 0
        within_budget = math.inf
        if self._cost_of_results:
            mean_cost = self._cost_of_results / self._results
            within_budget = self._seconds_left / mean_cost + (1 - _SHARE_TO_FIT) - len(self.running)
        return max(math.floor(min(within_budget, self._runs_left, self.cores)), 0)

    def _schedule_next(self) -> ScheduledJob | None:
        """Smaller jobs may overtake one that waits for room, as many times as there are cores."""
        reach = LOOK_AHEAD if self._times_overtaken < self.cores else 1
        too_large: set[Needs] = set()
        for position, job in enumerate(islice(self.queue, reach)):
            if job.needs.cores > self._free.cores or job.needs in too_large:
                continue
            place = self._free.take(job.needs)
            if place:
                del self.queue[position]
                self._times_overtaken = self._times_overtaken + 1 if position else 0
                return ScheduledJob(job, place)
            too_large.add(job.needs)
        return None
