"""A Gaussian process whose forecasts from the parameters alone also learn from stopped runs."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np

from surrogates.base import Array, Budget, Lengths, SurrogateSizes, is_whole
from surrogates.gaussian import GaussianProcess

_MOST_LENGTHS = 40  # that stopped runs are completed from; each costs a solve
_RUNS_AT_ONCE = 128
_FIRST_SHARE = 0.75  # of the time limit, for the first process


class ImputingGP(GaussianProcess):
    """A Gaussian process on the whole runs, and a second one that also knows the stopped runs.

    A process needs whole runs. So the first one completes each stopped run from its rows, which
    say far more than its parameters do. The second is fitted to all runs, and is used only where
    there is no prefix.
    """

    cost = 1.0
    stored_as: ClassVar[Mapping[str, str]] = {"parameters_only": "blind"}

    def __init__(self, layout: SurrogateSizes) -> None:
        super().__init__(layout)
        self.parameters_only = GaussianProcess(layout)  # unfitted while every run is whole

    def fit(self, points: Array, values: Array, budget: Budget, seed: int) -> None:
        if is_whole(values).all():
            super().fit(points, values, budget, seed)
            return
        super().fit(points, values, replace(budget, seconds=_FIRST_SHARE * budget.seconds), seed)
        self.parameters_only.absorb(points, self._completed(points, values), seed)
        rest = Budget((1 - _FIRST_SHARE) * budget.seconds)
        self.parameters_only.tune(rest, np.random.default_rng(seed), parameters_only=True)

    def absorb(self, points: Array, values: Array, seed: int) -> None:
        super().absorb(points, values, seed)
        if self.parameters_only.has_runs:
            self.parameters_only.absorb(points, self._completed(points, values), seed)

    def predict(self, points: Array, prefix: Array, lengths: Lengths) -> tuple[Array, Array]:
        mean, spread = np.empty(prefix.shape), np.empty(prefix.shape)
        by_second = (lengths == 0) & self.parameters_only.has_runs  # run
        processes = (by_second, self.parameters_only.predict), (~by_second, super().predict)
        for runs, predict in processes:
            if runs.any():
                mean[runs], spread[runs] = predict(points[runs], prefix[runs], lengths[runs])
        return mean, spread

    def _completed(self, points: Array, values: Array) -> Array:
        """The values, with the first process's forecast after each stopped run's last row."""
        known = np.isfinite(values[..., 0]).sum(1)  # run
        stride = math.ceil(self.layout.times / _MOST_LENGTHS)
        lengths = np.maximum(known - (known - 1) % stride, 1)
        stopped = np.flatnonzero(known < self.layout.times)
        stopped = stopped[np.argsort(lengths[stopped])]
        completed = values.copy()
        for start in range(0, len(stopped), _RUNS_AT_ONCE):
            runs = stopped[start : start + _RUNS_AT_ONCE]
            rest = self.forecast(points[runs], values[runs], lengths[runs]).mean
            completed[runs] = np.where(np.isfinite(values[runs]), values[runs], rest)
        return completed
