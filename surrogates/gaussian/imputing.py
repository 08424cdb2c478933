"""A Gaussian process whose forecasts from the parameters alone also learn from stopped runs."""

import math
from collections.abc import Sequence

import torch

from surrogates.base import Budget, Continuation, Runs, SurrogateSizes
from surrogates.gaussian.process import GaussianProcess

_MOST_LENGTHS = 40  # that stopped runs are completed from; each costs a solve
_FIRST_SHARE = 0.75  # of the time limit, for the first process


class ImputingGP(GaussianProcess):
    """A Gaussian process on the whole runs, and a second one that also knows the stopped runs.

    A process needs whole runs. So the first one completes each stopped run from its rows, which
    say far more than its parameters do. The second is fitted to all runs, and is used only where
    there is no prefix.
    """

    def __init__(self, layout: SurrogateSizes) -> None:
        super().__init__(layout)
        self.parameters_only = GaussianProcess(layout)  # it has no runs while all are whole

    def fit_fold(self, runs: Runs, budget: Budget, seed: int) -> None:
        second = self.parameters_only
        if runs.is_whole.all():
            super().fit_fold(runs, budget, seed)
            second.settings.data.copy_(self.settings)  # in case it is given stopped runs later
            return
        super().fit_fold(runs, budget.part(0, _FIRST_SHARE), seed)
        super().absorb(runs)
        second.tune(self._completed(runs), [0], budget.part(_FIRST_SHARE, 1), seed)

    def absorb(self, runs: Runs) -> None:
        super().absorb(runs)
        self.parameters_only.absorb(
            runs.picked([]) if runs.is_whole.all() else self._completed(runs)
        )

    def forecast(self, prefixes: Sequence[Runs]) -> list[Continuation]:
        second = self.parameters_only
        return [
            (second if second.has_runs and not prefix.length else self)._continued(prefix)
            for prefix in prefixes
        ]

    @torch.no_grad()
    def _completed(self, runs: Runs) -> Runs:
        """With the first process's forecast after each stopped run's last row."""
        known, values = runs.values[0, :, 0].isfinite().sum(-1), runs.values.clone()
        stride = math.ceil(self.layout.times / _MOST_LENGTHS)
        lengths = torch.where(runs.is_whole, -1, known - (known - 1).clamp_min(0) % stride)
        for length in set(lengths.tolist()) - {-1}:
            those = lengths == length
            rest, own = self._continued(runs.picked(those).prefix(length)), values[..., length:]
            own[:, those] = torch.where(own[:, those].isfinite(), own[:, those], rest.mean)
            self._solved.clear()  # these lengths are no checkpoints, and will not come again
        return Runs(runs.points, values)
