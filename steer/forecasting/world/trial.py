"""Tries each fold of a world model on the runs that it never saw, which gives the factors."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from steer.forecasting.dataset import TrainingRun
from steer.forecasting.forecaster import HeldOut, Misses, RawForecast
from steer.forecasting.gridded import GriddedRun
from steer.forecasting.threads import cores, side_by_side
from steer.forecasting.world.forecaster import Factors, WorldModel
from steer.series import Array, flat
from steer.stopping.domain import Positions
from steer.stopping.quantity import Quantity
from surrogates.world.model import WorldNetwork
from surrogates.world.scene import Scene

_INFLATION_RUNS, _INFLATION_MEMBERS = 10, 7
_INSIDE = (_INFLATION_MEMBERS - 1) / (_INFLATION_MEMBERS + 1)  # of a true ensemble's envelope
_INFLATION_STRIDE = 7  # one value in so many is enough
_MOST_THREADS = 8

# Gives one quantity's misses. The run has all its rows, and the forecast's checkpoint as its last.
Judge = Callable[[GriddedRun, RawForecast], Misses]
Judges = Callable[[TrainingRun], list[Judge]]  # for a whole run, one for each quantity


class Trial:
    """The runs are read as they are needed."""

    def __init__(
        self, model: WorldModel, held_out: Sequence[Sequence[TrainingRun]], judges: Judges | None
    ) -> None:
        """`held_out` has each fold's runs."""
        self._model, self._runs = model, [run for own in held_out for run in own]
        alone = (replace(model, folds=(fold,)) for fold in model.folds)
        self._fold_of = [one for one, own in zip(alone, held_out, strict=True) for _ in own]
        in_images: list[Judge] = [partial(_in_images, one) for one in model.problem.quantities]
        self._judges = judges or (lambda run: in_images)
        # Beside a GPU, nearly all of the time goes into judging.
        self._threads = 1 if model.network.device.type == "cpu" else cores(_MOST_THREADS)

    def seconds(self) -> float:
        """How long `result` will take, from the middle checkpoint of one run."""
        model, runs = self._fold_of[0], self._runs
        checkpoints, began = len(model.problem.grid.lengths), time.monotonic()
        run = max(runs, key=lambda run: run.whole)
        gridded, judges = self._read(run)
        reading = time.monotonic() - began
        for _ in range(2):  # the first warms up
            began = time.monotonic()
            _judged(model, gridded, checkpoints // 2, judges)
        each = time.monotonic() - began
        rounds = len(runs) / math.sqrt(self._threads)  # they wait for the GPU, and for each other
        return rounds * each * (checkpoints + 3) + 3 * len(runs) * reading  # inflation, and replay

    def result(self, report: Callable[[float], None]) -> tuple[WorldModel, HeldOut]:
        """The model with the factors that the held-out runs give."""
        model, runs = self._model, self._runs
        misses = Misses.unknown(model.problem, len(runs))
        doubts = np.full(misses.error.shape, np.inf)
        whole = np.array([run.whole for run in runs])
        for_inflation = np.random.default_rng(0).permutation(np.flatnonzero(whole))[
            :_INFLATION_RUNS
        ]

        def try_one(number: int) -> tuple[Positions, Array | None]:
            fold, (gridded, judges) = self._fold_of[number], self._read(runs[number])
            for checkpoint in range(len(gridded.seen)):
                doubts[number, checkpoint], missed = _judged(fold, gridded, checkpoint, judges)
                for quantity, one in enumerate(missed):
                    misses.put((number, checkpoint, quantity), one)
            is_wanted = number in for_inflation
            inflations = _inflations(fold.network, fold.scene(gridded)) if is_wanted else None
            return model.positions([gridded]), inflations

        tried = side_by_side(try_one, len(runs), self._threads, report)
        misses = misses.map(lambda values: np.where(np.isnan(values), np.inf, values))
        error_factor = partial(_error_factor, misses.in_tolerances, doubts)
        inflations = np.concatenate([own for _, own in tried if own is not None])
        factors = Factors(
            error=error_factor(whole),
            spread=np.apply_along_axis(_usual_band, 0, misses.band[whole]),
            inflation=np.quantile(inflations, _INSIDE, 0),
        )
        by_the_others = [
            error_factor(np.arange(len(runs)) != number) for number in range(len(runs))
        ]
        held_out = HeldOut(
            runs,
            Positions.joined([position for position, _ in tried]),
            doubts * by_the_others,
            replace(misses, band=misses.band / factors.spread),
        )
        return replace(model, factors=factors), held_out

    def _read(self, run: TrainingRun) -> tuple[GriddedRun, list[Judge]]:
        """A finished run that was stored without a mask had no solids."""
        gridded = run.gridded(self._model.problem)
        if run.mask is None:
            gridded = replace(gridded, mask=np.zeros(self._model.setup.shape))
        return gridded, [] if run.broke else self._judges(run)


def _judged(
    model: WorldModel, run: GriddedRun, checkpoint: int, judges: Sequence[Judge]
) -> tuple[Array, list[Misses]]:
    """Each quantity's expected error, and its misses."""
    then = replace(run, seen=run.seen[: checkpoint + 1])
    (raw,) = model.forecast([then])
    return np.array(raw.expected_errors), [judge(then, raw) for judge in judges]


def _in_images(quantity: Quantity, run: GriddedRun, raw: RawForecast) -> Misses:
    rest, spread = flat(raw.rest.values[quantity.name]), raw.spread[quantity.name]
    return Misses.of(quantity, run, run.checkpoint, rest, spread)


def _usual_band(bands: Array) -> float:
    """The median of those that are known, or else 1."""
    known = bands[np.isfinite(bands)]
    return float(np.median(known)) + 1e-9 if len(known) else 1.0


def _error_factor(errors: Array, doubts: Array, runs: NDArray[np.bool_]) -> Array:
    """As checkpoint, quantity. With none of these runs to go by, it is 1."""
    known = np.isfinite(errors) & np.isfinite(doubts) & runs[:, None, None]
    true, own = (np.where(known, values, 0).sum(0) for values in (errors, doubts))
    return np.asarray(np.divide(true, own, out=np.ones_like(true), where=true > 0))


def _inflations(network: WorldNetwork, scene: Scene) -> Array:
    """As value, channel: by how much the members' envelope must grow to hold each fluid value."""
    given = len(scene.frames) // 4
    members = network.members(replace(scene, frames=scene.frames[:given]), _INFLATION_MEMBERS)
    mean = members.mean(0)
    off = network.coarsened(scene.frames[given:]) - mean
    room = np.where(off > 0, members.max(0) - mean, mean - members.min(0))
    solid = network.coarsened(scene.mask[None, ..., None].astype(float))[0, ..., 0] > 0.5
    ratios = np.abs(off) / (room + 1e-9 * network.scale.numpy())
    in_fluid = ratios[:, ~solid | solid.all()]
    return np.asarray(in_fluid.reshape(-1, ratios.shape[-1])[::_INFLATION_STRIDE])
