"""The process as a surrogate."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from surrogates.base import Budget, Continuation, Runs, Surrogate, SurrogateSizes, finest_step
from surrogates.gaussian import kernel, tuning
from surrogates.gaussian.kernel import Kernel, Placed
from surrogates.gaussian.summary import Summariser

# A process keeps a matrix of runs by runs for each curve, at each length of prefix. So that those
# of all checkpoints fit in memory, it takes fewer runs where there are several curves.
MOST_RUNS = 900  # for one curve
_KEPT_NUMBERS = 40_000_000  # for each fold; past that, the longest unused length is dropped


class _Solved(NamedTuple):
    """The processes for one length of prefix. Tensors begin with the fold."""

    kernel: Kernel
    centre: Tensor  # curve, 1, input
    factor: Tensor  # curve, 1, input
    known: Placed
    whitening: Tensor  # curve, run, run
    baseline: Tensor  # channel, 2, 1: the kernel's, for each channel
    known_baselines: Tensor  # channel, run, 1
    deviation: Tensor  # 1, channel, time: the process's scale


class GaussianProcess(Surrogate):
    """A surrogate that forecasts a run as a weighted sum of the whole runs that it knows.

    Each run is measured from its baseline, which is about the last value of its prefix.
    """

    cost = 0.5
    is_network = False

    points: Tensor  # fold, run, parameter; the same in every fold
    values: Tensor  # fold, channel, run, time
    finest: Tensor  # fold, channel: see `finest_step`
    curve_of: Tensor  # channel

    def __init__(self, layout: SurrogateSizes) -> None:
        super().__init__(layout)
        self.summariser, curves = Summariser(layout), len(layout.groups)
        blank = kernel.blank_settings(layout.folds, curves, self.summariser.input_count)
        self.settings = nn.Parameter(blank)
        self.register_buffer("finest", blank.new_ones(layout.folds, layout.channels))
        self.register_buffer("points", blank.new_empty(layout.folds, 0))
        self.register_buffer("values", blank.new_empty(layout.folds, 0))
        curve_of = torch.arange(curves).repeat_interleave(torch.tensor(layout.groups))
        self.register_buffer("curve_of", curve_of, persistent=False)
        self._solved: dict[int, _Solved] = {}  # by length

    @property
    def has_runs(self) -> bool:
        return self.values.numel() > 0

    def fit(self, runs: Runs, learns: Tensor, budget: Budget, seed: int) -> None:
        for fold, members in enumerate(learns):
            one, share = slice(fold, fold + 1), 1 / len(learns)
            part = budget.part(fold * share, (fold + 1) * share)
            self.of_folds(one).fit_fold(runs.of_folds(one).picked(members), part, seed + fold)

    def fit_fold(self, runs: Runs, budget: Budget, seed: int) -> None:
        """`fit`, for a surrogate of one fold that may look at all these runs."""
        self.tune(runs, tuning.usual_lengths(self.layout.times), budget, seed)

    def tune(self, runs: Runs, lengths: list[int], budget: Budget, seed: int) -> None:
        """Fit the settings of its one fold, for prefixes of these lengths."""
        runs = self._kept(runs)
        self.finest[0] = finest_step(runs.values[0])
        summaries = {one: self.summariser(runs.prefix(one), self.finest) for one in lengths}
        random = np.random.default_rng(seed)
        tuning.tune(self.settings[0], self.layout, runs, summaries, budget, random)

    def absorb(self, runs: Runs) -> None:
        runs = self._kept(runs)
        self.points = runs.points.expand(self.layout.folds, -1, -1)
        self.values = runs.values.transpose(1, 2).contiguous()
        self._solved.clear()

    def _kept(self, runs: Runs) -> Runs:
        """The whole runs, or a random part of them if there are too many."""
        most = max(int(MOST_RUNS / math.sqrt(len(self.layout.groups))), tuning.RUNS_A_STEP)
        whole = np.flatnonzero(runs.is_whole.cpu())
        return runs.picked(np.random.default_rng(0).permutation(whole)[:most].tolist())

    def forecast(self, prefixes: Sequence[Runs]) -> list[Continuation]:
        return [self._continued(prefix) for prefix in prefixes]

    def _continued(self, prefix: Runs) -> Continuation:
        solved, summary = self._solved_for(prefix.length), self.summariser(prefix, self.finest)
        inputs = (summary.inputs - solved.centre) * solved.factor
        placed = solved.kernel.placed(inputs)
        # Through the factor: with the kernel's own inverse, a small variance drowns in rounding.
        white = kernel.between(placed, solved.known) @ solved.whitening.mT
        weights = white @ solved.whitening  # fold, curve, run, known run
        # The process is centred on the known runs' mean.
        weights += (1 - weights.sum(-1, keepdim=True)) / weights.shape[-1]
        weights = self._by_channel(weights)
        mean = weights @ self.values[..., prefix.length :]
        mean += summary.latest @ solved.baseline - weights @ solved.known_baselines
        variance = kernel.own_variance(placed) + solved.kernel.noise(inputs)
        unexplained = self._by_channel(variance - white.square().sum(-1, keepdim=True))
        spread = unexplained.abs().sqrt().float().transpose(1, 2) * solved.deviation
        return Continuation(mean.transpose(1, 2), spread)

    def _solved_for(self, length: int) -> _Solved:
        kept = self._solved.pop(length, None)
        solved = self._solved[length] = kept or self._solve(length)  # the latest is last
        size = sum(part[0].numel() for part in (solved.whitening, *solved.known))
        for unused in list(self._solved)[: -max(_KEPT_NUMBERS // size, 1)]:
            self._solved.pop(unused, None)
        return solved

    @torch.no_grad()
    def _solve(self, length: int) -> _Solved:
        known = Runs(self.points[0], self.values.transpose(1, 2))
        summary = self.summariser(known.prefix(length), self.finest)
        centre, factor = summary.scaling()
        inputs = (summary.inputs - centre) * factor
        shares = kernel.shares_of_parts([length], self.layout.times)[0].to(self.device)
        own = Kernel.of(torch.tensordot(self.settings, shares, ([1], [0])))
        whitening = kernel.whitening(own.covariance(inputs))
        baseline = self._by_channel(own.baseline)
        known_baselines = summary.latest @ baseline
        variances = []
        for curve, group in enumerate(self.layout.slices):
            rest = self.values[:, group, :, length:] - known_baselines[:, group]
            rest = (rest - rest.mean(2, keepdim=True)).transpose(1, 2)  # fold, run, channel, time
            white = (whitening[:, curve] @ rest.flatten(2)).view(rest.shape)
            variances.append(white.square().mean(1, keepdim=True))
        deviation = torch.cat(variances, 2).sqrt().float()
        placed = own.placed(inputs)
        return _Solved(own, centre, factor, placed, whitening, baseline, known_baselines, deviation)

    def _by_channel(self, by_curve: Tensor) -> Tensor:
        """Along the second axis."""
        has_fields = by_curve.shape[1] < len(self.curve_of)
        return by_curve.index_select(1, self.curve_of) if has_fields else by_curve
