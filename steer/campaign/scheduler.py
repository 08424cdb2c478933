"""Which run goes on which cores, and when. Events in, actions out: no clock, process or file."""

import math
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from steer.series import Point

FIRST_FAILURES = 5  # with no sign that the solver can run at all, the campaign halts
LATER_FAILURES = 20  # in a row and before their first rows, as when a licence server has gone
LOOK_AHEAD = 32  # jobs, for one that fits the cores that the first cannot use


@dataclass(frozen=True)
class Job:
    number: int
    point: Point
    seed: int
    cores: int = 1
    name: str | None = None


@dataclass(frozen=True)
class Offered:
    jobs: Sequence[Job]


@dataclass(frozen=True)
class Advanced:
    share: float  # of some run, that is done


@dataclass(frozen=True)
class Ended:
    job: int
    core_seconds: float
    fruitful: bool | None  # whether it gave a result; None if it was interrupted
    share: float = 0.0


@dataclass(frozen=True)
class Spent:
    """Core time that was no run's."""

    core_seconds: float


@dataclass(frozen=True)
class Drain:
    """Launch no more."""


Event = Offered | Advanced | Ended | Spent | Drain


@dataclass(frozen=True)
class Launch:
    job: Job
    slots: tuple[int, ...]


@dataclass(frozen=True)
class Limits:
    """What is left to spend."""

    runs: float = math.inf
    core_seconds: float = math.inf


class Slots:
    """A slot is one core. A run's are all on one host, the fullest that has room."""

    def __init__(self, hosts: Sequence[str]) -> None:
        self._hosts, self.free = hosts, len(hosts)
        self._on: dict[str, list[int]] = defaultdict(list)
        for slot in reversed(range(len(hosts))):
            self._on[hosts[slot]].append(slot)
        self._with: dict[int, dict[str, None]] = defaultdict(dict)  # hosts, by their free slots
        for host, free in self._on.items():
            self._with[len(free)][host] = None

    def take(self, count: int) -> tuple[int, ...]:
        """None at all, if no host has so many."""
        if not (room := min((free for free in self._with if free >= count), default=0)):
            return ()
        host = next(reversed(self._with[room]))
        taken = tuple(self._on[host].pop() for _ in range(count))
        self._move(host, room)
        return taken

    def give_back(self, slots: Sequence[int]) -> None:
        host = self._hosts[slots[0]]
        self._on[host] += reversed(slots)
        self._move(host, len(self._on[host]) - len(slots))

    def _move(self, host: str, before: int) -> None:
        del self._with[before][host]
        if not self._with[before]:
            del self._with[before]
        self._with[len(self._on[host])][host] = None
        self.free += len(self._on[host]) - before


class Scheduler:
    def __init__(
        self, hosts: Sequence[str], limits: Limits, earlier_costs: Sequence[float] = ()
    ) -> None:
        """`hosts` has one for each core; `earlier_costs` are those of runs that gave a result."""
        self.running: dict[int, Launch] = {}
        self.draining = False
        self._slots, self.size = Slots(hosts), len(hosts)
        self.queue: deque[Job] = deque()
        self._runs_left, self._seconds_left = limits.runs, limits.core_seconds
        self._results, self._their_cost = len(earlier_costs), sum(earlier_costs)
        self.failures, self._furthest_failure = 0, 0.0  # since the last sign of life
        self._patience = FIRST_FAILURES
        self._passed_over = 0

    @property
    def wanted(self) -> int:
        """How many more jobs to offer: for the free cores, and for those that are freed next."""
        if len(self.queue) > self.size // 16:
            return 0
        return int(min(self._slots.free + self.size // 8 + 1, self._affordable())) - len(self.queue)

    @property
    def halted(self) -> bool:
        """Too many runs failed. It waits for those in flight, in case one gets further."""
        return self.failures >= self._patience

    @property
    def hopeless(self) -> bool:
        return self.halted or (self.failures > 0 and not self._results)

    @property
    def spent(self) -> bool:
        """Nothing runs, and nothing more will."""
        return not self.running and not self._affordable()

    def step(self, event: Event) -> list[Launch]:
        match event:
            case Offered(jobs):
                self.queue += jobs
            case Advanced(share) if self.halted and share > self._furthest_failure + 0.05:
                self.failures = 0
            case Spent(core_seconds):
                self._seconds_left -= core_seconds
            case Drain():
                self.draining = True
            case Ended():
                self._end(event)
        launches = []
        while self._slots.free and self._affordable() and (launch := self._next()):
            self.running[launch.job.number] = launch
            self._runs_left -= 1
            launches.append(launch)
        return launches

    def _end(self, event: Ended) -> None:
        self._slots.give_back(self.running.pop(event.job).slots)
        self._seconds_left -= event.core_seconds
        if event.fruitful is None:
            self._runs_left += 1
        elif event.fruitful:
            self.failures, self._patience, self._furthest_failure = 0, LATER_FAILURES, 0.0
            self._results += 1
            self._their_cost += event.core_seconds
        elif event.share and self._results:  # the solver runs, and this point is a hard one
            self.failures = 0
        else:
            self.failures += 1
            self._furthest_failure = max(self._furthest_failure, event.share)

    def _affordable(self) -> float:
        """How many more runs. Those in flight are taken to cost the mean, and are never cut off."""
        if self.draining or self.halted or self._seconds_left <= 0:
            return 0
        usual = self._their_cost / self._results if self._their_cost else 0.0
        runs = self._seconds_left / usual + 0.5 - len(self.running) if usual else math.inf
        return max(math.floor(min(runs, self._runs_left, self.size)), 0)

    def _next(self) -> Launch | None:
        """Smaller jobs may pass one that waits for cores, but only so many times."""
        reach = LOOK_AHEAD if self._passed_over < self.size else 1
        for place, job in enumerate(islice(self.queue, reach)):
            if job.cores <= self._slots.free and (slots := self._slots.take(job.cores)):
                del self.queue[place]
                self._passed_over = self._passed_over + 1 if place else 0
                return Launch(job, slots)
        return None
