"""What is to be forecast: the study's side of it, and one run's."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from steer.errors import SteerError
from steer.scales import ParameterScale
from steer.series import Array, Point, Series
from steer.stopping.goal import Goal
from steer.stopping.grid import Grid
from steer.stopping.quantity import Quantity

_LATEST_START = 0.05  # share of a run; one that starts later is a restart, not a run of the study
_EARLIEST_END = 0.05  # share of a run that may be missing, however long the solver's steps are
_NEARLY_A_STEP = 0.99  # solvers print times with few digits

# What the user knows of every run: nothing, or that after its start it converges to one value,
# fluctuates about one mean, or repeats.
Behaviour = Literal["transient", "steady", "stationary", "periodic"]


@dataclass(frozen=True)
class Problem:
    """A study's quantities with their tolerances, its checkpoints and its parameters' scales.

    study.yaml alone gives one. Finished runs make it more exact, and no model is needed for it.
    """

    quantities: tuple[Quantity, ...]
    scales: tuple[ParameterScale, ...]
    grid: Grid
    # Of one row of each quantity, as far as finished runs show it.
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)

    @property
    def steady(self) -> bool:
        return self.quantities[0].steady

    @property
    def coordinate_count(self) -> int:
        return sum(scale.size for scale in self.scales)

    def coordinates(self, point: Point) -> Array:
        """A run's parameters as surrogates take them: numbers of order one."""
        return np.array([x for scale in self.scales for x in scale.centred(point[scale.name])])

    def check_shapes(self, rows: Series) -> None:
        for name, values in rows.values.items():
            if values.shape[1:] != self.shapes[name]:
                raise SteerError(
                    f"{name} has the shape {values.shape[1:]} at each time, and in the study's "
                    f"runs {self.shapes[name]}; give it on the same grid"
                )


@dataclass(frozen=True)
class Stages:
    """The solvers that a command has started so far, and all that it is to start in turn."""

    started: tuple[str, ...]
    expected: tuple[str, ...]

    @property
    def at_the_last(self) -> bool:
        if len(self.expected) < 2:
            return True
        last = self.expected[-1]
        is_running = self.started[-1:] == (last,)
        return is_running and self.started.count(last) >= self.expected.count(last)


@dataclass(frozen=True)
class RunSoFar:
    """One run as far as it has come: all that a forecast of it and a decision on it may use."""

    point: Point
    rows: Series
    end: float
    mask: Array | None = None  # 1 in solids
    # Its fields on a mesh, at their own times and as its model samples them. The rows have their
    # means.
    frames: Series | None = None

    # For the guards.
    start: float = 0.0  # where the study's finished runs start
    earliest: float = -np.inf  # it is not stopped before this time
    allowed: tuple[ParameterScale, ...] = ()  # the ranges and choices of study.yaml
    block: int | None = None  # of the latest rows, in a log that has several tables
    last_block: int | None = None  # in which whole runs end
    stages: tuple[Stages, ...] = ()  # one for each way of knowing them
    fields: tuple[str, ...] = ()  # the quantities that are fields on a mesh

    # From the campaign that it belongs to.
    goal: Goal | None = None
    may_skip: bool = False  # it may be left out, on a forecast from its parameters alone

    # A forecaster's earlier work on this run. It changes no result, for as long as the forecaster
    # is the same and rows have only been added.
    cache: dict[Any, Any] = field(default_factory=dict)

    def after(self, rows: int) -> Self:
        """The run as it was after so many rows."""
        return replace(self, rows=self.rows[:rows])

    @property
    def at_end(self) -> bool:
        return is_at_end(self.rows.times, self.end)


def is_at_end(times: Array, end: float) -> bool:
    """Whether no row is due before `end` after those at `times`."""
    return len(times) > 1 and reached(times[0], times[-1], times[-1] - times[-2], end)


def reached(start: float, until: float, last_step: float, end: float) -> bool:
    """Whether a run from `start` to `until` lacks less than a step."""
    may_lack = min(_NEARLY_A_STEP * last_step, _EARLIEST_END * (end - start))
    return bool(until > start and end - until <= may_lack)


def starts_late(first: float | None, start: float, end: float) -> bool:
    """Whether a run whose first row is at `first` is a restart, in a study that has this start."""
    return first is None or end <= start or first > start + _LATEST_START * (end - start)
