"""A run as the user asked for it."""

from dataclasses import dataclass, field, replace
from typing import Self

from adapters import Adapter, Average, Launch
from steer.series import Point
from steer.stopping import timing
from steer.study.cases import Facts
from steer.study.record import Placing, Run


@dataclass(frozen=True)
class StopMethod:
    """What a run's records need to know of how its solver would be stopped."""

    how: str = ""
    by_signal: bool = False
    refusal: str = ""  # why there is no clean way


@dataclass(frozen=True)
class Setup:
    """What the case's own files say about when its solver may be stopped."""

    stages: tuple[str, ...] = ()  # the solvers that the command runs in turn
    averages: tuple[Average, ...] = ()  # that the case itself collects

    @classmethod
    def of(cls, adapter: Adapter, launch: Launch) -> Self:
        """As the files are now. The command may yet write some of them."""
        averages = adapter.averages(launch)
        end = adapter.end(launch) if averages else None
        if end is not None:
            averages = tuple(
                replace(one, end=end if one.end is None else min(one.end, end)) for one in averages
            )
        return cls(adapter.stages(launch) or (), averages)

    def earliest_stop(self, start: float, end: float) -> tuple[float, str]:
        """When each average has had enough of its window, and the name of the last to have."""
        found = [(start, "")]
        for average in self.averages:
            first = start if average.start is None else max(average.start, start)
            last = end if average.end is None else average.end
            if first <= last:
                found.append((timing.after_averaging(first, last), average.name))
        return max(found)


@dataclass(frozen=True)
class Request:
    """A run's parameters and options, and what its adapter found out before the launch."""

    point: Point
    shadow: bool = False
    server: str | None = None
    same_case: bool = False
    resume: Run | None = None
    command: tuple[str, ...] = ()
    facts: Facts = field(default_factory=dict)
    cores: int | None = None  # None leaves it to the command and study.yaml
    last_block: int | None = None  # by the solver's input, for want of a finished run
    stop: StopMethod = StopMethod()
    setup: Setup = Setup()
    wait: bool = False  # for the answer at each checkpoint
    prepared: float = 0.0  # seconds that its case took to make
    campaign: Placing | None = None
