"""A Gaussian process whose forecasts from the parameters alone also learn from stopped runs.

A process needs whole runs. So the one that knows those completes each stopped run from its rows,
which say far more than its parameters do, and a second process is fitted to them all.
"""

from dataclasses import replace

import numpy as np

from surrogates.base import Array, Budget, Layout, Lengths
from surrogates.gaussian import Gaussian

_LENGTHS = 40  # that stopped runs are completed from; each costs a solve
_AT_ONCE = 128


class ImputingGP(Gaussian):
    cost = 1.0

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.blind = Gaussian(layout)  # unfitted while every run is whole

    def fit(self, points: Array, values: Array, budget: Budget, seed: int) -> None:
        if np.isfinite(values[:, -1, 0]).all():
            super().fit(points, values, budget, seed)
            return
        super().fit(points, values, replace(budget, seconds=0.75 * budget.seconds), seed)
        self.blind.absorb(points, self._completed(points, values), seed)
        self.blind.tune(Budget(0.25 * budget.seconds), np.random.default_rng(seed), blind=True)

    def absorb(self, points: Array, values: Array, seed: int) -> None:
        super().absorb(points, values, seed)
        if len(self.blind.points):
            self.blind.absorb(points, self._completed(points, values), seed)

    def continued(self, points: Array, prefix: Array, lengths: Lengths) -> tuple[Array, Array]:
        result, alone = np.empty((2, *prefix.shape)), (lengths == 0) & bool(len(self.blind.points))
        for runs, continued in ((alone, self.blind.continued), (~alone, super().continued)):
            if runs.any():
                result[:, runs] = continued(points[runs], prefix[runs], lengths[runs])
        return result[0], result[1]

    def _completed(self, points: Array, values: Array) -> Array:
        known, stride = np.isfinite(values[..., 0]).sum(1), -(-self.layout.times // _LENGTHS)
        lengths = np.maximum(known - (known - 1) % stride, 1)
        completed, partial = values.copy(), np.flatnonzero(known < self.layout.times)
        for start in range(0, len(partial), _AT_ONCE):
            runs = partial[np.argsort(lengths[partial])][start : start + _AT_ONCE]
            rest = self.forecast(points[runs], values[runs], lengths[runs]).mean
            completed[runs] = np.where(np.isfinite(values[runs]), values[runs], rest)
        return completed
