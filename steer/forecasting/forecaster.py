"""What every forecaster provides. Importing this imports torch."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray

from steer.forecasting.dataset import TrainingRun
from steer.forecasting.gridded import GriddedRun
from steer.forecasting.model_store import Arrays
from steer.series import Array, Series, flat, interpolate
from steer.stopping.domain import Positions
from steer.stopping.forecast import CellForecast
from steer.stopping.measures import Hindsight
from steer.stopping.problem import Problem
from steer.stopping.quantity import Quantity
from steer.study.spec import WorldOptions
from surrogates.base import Budget
from surrogates.device import CPU


@dataclass(frozen=True)
class RawForecast:
    """The rest of one run as a forecaster gives it, before any calibration."""

    rest: Series  # at the grid's times after the checkpoint
    expected_errors: tuple[float, ...]  # of each quantity, in tolerances
    spread: Mapping[str, Array]  # at each of those times, and maybe by cell: the shape of its band
    answers: Mapping[str, float] = field(default_factory=dict)  # those that were forecast apart
    # Of fields on a mesh, whose means are in `rest`: what `% of value` is a share of, and cells.
    sizes: Mapping[str, float] = field(default_factory=dict)
    cells: CellForecast | None = None


class Forecaster(ABC):
    """Gives the rest of a run and the error that it expects of that. It decides nothing.

    Its training also tries it on runs that it never saw, and `calibrating.py` does the rest.
    """

    kind: ClassVar[str]  # its name in model.py's FORECASTERS
    problem: Problem

    @classmethod
    def needs_a_gpu(cls, settings: dict[str, Any]) -> bool:
        """Whether one with these `settings` takes seconds for a forecast on a CPU."""
        return False

    @abstractmethod
    def forecast(self, runs: Sequence[GriddedRun]) -> list[RawForecast]:
        """Each from its latest checkpoint."""

    @abstractmethod
    def positions(self, runs: Sequence[GriddedRun]) -> Positions:
        """Where these runs lie, to tell whether they are like the calibration runs."""

    def solids(self, runs: Sequence[GriddedRun]) -> NDArray[np.bool_]:
        """As in `Positions`, from the runs' masks alone."""
        return np.zeros((len(runs), 0), bool)

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """What it was built with, as plain values."""

    @abstractmethod
    def parts(self) -> dict[str, Arrays]:
        """All that it has learned, in named groups of arrays. Nothing is pickled."""

    @classmethod
    @abstractmethod
    def restore(
        cls, problem: Problem, settings: dict[str, Any], arrays: Arrays, device: torch.device
    ) -> Self:
        """Undoes `settings` and `parts`. An array's key is its group's name, / and its own."""


@dataclass(frozen=True)
class TrainingJob:
    """What to train, where, and for how long."""

    surrogate: str = "auto"  # as in study.yaml
    world: WorldOptions = field(default_factory=WorldOptions)
    folder: Path = Path()  # for a world model's snapshot and scratch file
    seconds: float = math.inf
    device: torch.device = CPU
    report: Callable[[float], None] = lambda share: None  # hears the share that is done
    earlier: Forecaster | None = None  # of fewer of the same runs; the training may go on from it

    def part(self, start: float, stop: float) -> Self:
        """For the work from the share `start` of the whole to the share `stop`."""
        budget = Budget(self.seconds, self.report).part(start, stop)
        return replace(self, seconds=budget.seconds, report=budget.report)


@dataclass(frozen=True)
class Misses:
    """How forecasts turned out. The arrays have the same axes, and are in the tolerance's unit.

    A run that failed is wrongly forecast at every checkpoint, since a stop would have hidden the
    failure. Its errors are infinite, and so are those at checkpoints that a run never reached.
    """

    error: Array  # by the quantity's measure
    answer_error: Array
    band: Array  # the least multiple of the spread that holds every later row
    stated: Array  # the tolerance that the forecast would have stated
    allowed: Array  # the tolerance that it is judged by

    @classmethod
    def unknown(cls, problem: Problem, runs: int, *more_axes: int) -> Self:
        """As run, checkpoint, quantity and any more axes, to be filled in."""
        shape = runs, len(problem.grid.lengths), len(problem.quantities), *more_axes
        usual = np.reshape([q.tolerance for q in problem.quantities], (-1, *[1] * len(more_axes)))
        error, answer_error, band = np.full((3, *shape), np.inf)
        return cls(error, answer_error, band, np.full(shape, usual), np.full(shape, usual))

    @classmethod
    def of(
        cls,
        quantity: Quantity,
        run: GriddedRun,
        checkpoint: int,
        forecasts: Array,
        spread: Array,
        answers: Array | None = None,
    ) -> Self:
        """On the solver's own rows. `forecasts` are ..., time, element, to the run's end.

        `answers` has one for each, if they were forecast apart.
        """
        times, seen = run.rows.times, int(run.seen[checkpoint])
        later = run.times[-forecasts.shape[-2] :]
        ahead = later > times[:seen].max(initial=-np.inf)
        truth = flat(run.rows.values[quantity.name])
        hindsight = Hindsight(times, truth, seen, later[ahead], forecasts[..., ahead, :], answers)
        spread_at_rows = interpolate(times[seen:], later, flat(spread))
        return cls(
            quantity.measure.error(hindsight),
            quantity.measure.answer_error(hindsight),
            (hindsight.misses / spread_at_rows).max((-2, -1), initial=0),
            *quantity.tolerances_in(hindsight),
        )

    def put(self, index: tuple[int, ...] | NDArray[np.int64], misses: "Misses") -> None:
        for name, values in vars(self).items():
            values[index] = getattr(misses, name)

    def map(self, function: Callable[[Array], Array]) -> "Misses":
        return Misses(*map(function, vars(self).values()))

    @property
    def in_tolerances(self) -> Array:
        return np.asarray(self.error / self.allowed)


@dataclass(frozen=True)
class HeldOut:
    """Forecasts of whole and failed runs, each by a forecaster that never saw that run."""

    runs: Sequence[TrainingRun]
    positions: Positions
    expected_errors: Array  # run, checkpoint, quantity; in tolerances
    misses: Misses  # the same axes
