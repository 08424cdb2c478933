"""Forecasts of runs that a fold never saw, held against what the solver gave."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from steer.forecasting.blend import rival_count, rivals
from steer.forecasting.examples import GriddedRun
from steer.forecasting.fold import Fold, View
from steer.series import Array, flat
from steer.stopping import measures, tolerances


@dataclass(frozen=True)
class Trials:
    reached: NDArray[np.bool_]  # run, stage
    clues: Array  # run, stage, quantity, clue
    errors: Array  # run, stage, quantity, rival; in the tolerance's unit
    stated: Array  # the same axes: the tolerance that the forecast would have stated
    allowed: Array  # the same axes: the tolerance that it is judged by
    widths: Array  # the same axes: the narrowest band, of the fold's shape, that holds the truth

    @cached_property
    def misses(self) -> Array:
        """The errors, in tolerances."""
        return np.asarray(self.errors / self.allowed)

    @classmethod
    def join(cls, parts: Sequence["Trials"], order: NDArray[np.int64]) -> "Trials":
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(p, name) for p in parts])[order] for name in names))


def try_on(fold: Fold, runs: Sequence[GriddedRun], broke: Sequence[bool]) -> Trials:
    """A run that broke is wrongly forecast at every stage: a stop would have hidden its failure."""
    card = fold.card
    stages, quantities = len(card.grid.lengths), len(card.quantities)
    reached = np.arange(stages) < np.array([len(run.seen) for run in runs])[:, None]
    found = np.full((4, len(runs), stages, quantities, rival_count(card)), np.inf)
    found[1:3] = np.array([quantity.tolerance for quantity in card.quantities])[:, None]
    clues = []
    for stage, view in enumerate(fold.views(runs, range(stages))):
        clues.append(np.stack(view.clues[:quantities], 1))
        for index, run in enumerate(runs):
            if reached[index, stage] and not broke[index]:
                found[:, index, stage] = _judge(fold, run, stage, view, index)
    return Trials(reached, np.stack(clues, 1), *found)


def _judge(fold: Fold, run: GriddedRun, stage: int, view: View, index: int) -> Array:
    """The errors, both tolerances and the widths, each as quantity, rival."""
    times, seen = run.rows.times, int(run.seen[stage])
    later = run.times[fold.card.grid.lengths[stage] :]
    ahead = later > (times[seen - 1] if seen else -np.inf)
    found = []
    for number, quantity in enumerate(fold.card.quantities):
        truth = flat(run.rows.values[quantity.name])
        rest = rivals(fold.card, quantity, run, stage, [means[index] for means in view.means])[
            :, ahead
        ]
        off = measures.miss(times, truth, seen, later[ahead], rest)
        error = measures.error(quantity, times, truth, seen, later[ahead], rest)
        stated, allowed = tolerances.of_forecasts(quantity, times, truth, seen, later[ahead], rest)
        shape = np.interp(times[seen:], later, view.doubt[number][index])
        found.append([error, stated, allowed, (off.max(-1) / shape).max(-1, initial=0)])
    return np.stack(found, 1)
