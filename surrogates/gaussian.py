"""A Gaussian process from a run's parameters and a summary of its prefix to the rest of it.

The kernel is Matern 5/2 plus linear, with a length scale for every input. They differ by signal
and change smoothly with the prefix's length: early on the parameters matter, later the rows. They
minimise the leave-one-out error (Rasmussen and Williams, Gaussian Processes for Machine Learning,
section 5.4.2), which a few unlike runs disturb less than they do the marginal likelihood. That
has more of a say the fewer the runs, since then the left-out error can be gamed.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from surrogates.base import Array, Budget, Layout, Prediction, Surrogate, finest_step

MOST_RUNS = 1000  # a fit costs the cube of this
TUNING_RUNS = 128
CHANNELS = 3  # of each signal, to summarise a prefix by
KNOTS = 3
STEPS = 100
RATE = 0.18
_KEPT_NUMBERS = 12_000_000  # of solved kernels
_SUMMARIES = 7
_TARGET_TIMES, _TARGET_CHANNELS = 16, 12
_LENGTHS_A_STEP = 6


@dataclass(frozen=True)
class _Solved:
    """The process for one length of prefix."""

    centre: Array
    deviation: Array
    inputs: Tensor  # run, input
    settings: Tensor  # signal, setting
    inverse: Tensor  # signal, run, run
    usual: list[Tensor]  # for each signal, the known runs' mean rest: time, channel
    variance: list[Tensor]  # and the process's scale


class Gaussian(Surrogate):
    points: Tensor
    values: Tensor
    strongest: Tensor  # the leading channels of `values`, in double precision
    finest: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.used = layout.leading(CHANNELS)
        self.inputs = layout.parameters + _SUMMARIES * len(self.used)
        # For each signal, by input: log inverse length scales, log linear weights and the noise's
        # trend. Then the noise's level and two weights for the anchor.
        shape = len(layout.groups), 3 * self.inputs + 3
        self.common = nn.Parameter(torch.zeros(shape, dtype=torch.float64))
        self.at_knots = nn.Parameter(torch.zeros(KNOTS + 1, *shape, dtype=torch.float64))
        for name in ("points", "values", "strongest", "finest"):
            self.register_buffer(name, torch.empty(0))
        self._solved: dict[int, _Solved] = {}

    def fit(self, points: Array, values: Array, budget: Budget, seed: int) -> None:
        self.absorb(points, values, seed)
        self._tune(budget, np.random.default_rng(seed))

    def absorb(self, points: Array, values: Array, seed: int) -> None:
        whole = np.flatnonzero(np.isfinite(values[:, -1, 0]))
        kept = np.random.default_rng(seed).permutation(whole)[:MOST_RUNS]
        points, values = points[kept], values[kept]
        self.points, self.values = torch.tensor(points), torch.tensor(values).float()
        self.strongest = torch.tensor(values[..., self.used])
        if not len(self.finest):  # the tuned settings depend on it
            self.finest = torch.tensor(finest_step(values[..., self.used]))
        self._solved.clear()

    @torch.no_grad()
    def forecast(self, points: Array, prefix: Array) -> Prediction:
        length = prefix.shape[1]
        solved = self._solve(length)
        summary = self._summary(points, prefix[..., self.used])
        inputs = torch.tensor((summary - solved.centre) / solved.deviation)
        cross = self._kernel(solved.settings, inputs, solved.inputs)
        own = self._kernel(solved.settings, inputs, inputs).diagonal(0, -2, -1)
        weights = cross @ solved.inverse  # signal, new run, known run
        unexplained = own + self._noise(solved.settings, inputs) - (weights * cross).sum(-1)
        means, spreads = [], []
        for signal, group in enumerate(self.layout.slices):
            usual, variance = solved.usual[signal], solved.variance[signal]
            rest = self._rest(solved.settings, signal, length).sub_(usual).flatten(1)
            start = self._anchor(solved.settings[signal], torch.tensor(prefix[..., group]))
            means.append(start + usual + (weights[signal] @ rest).reshape(-1, *usual.shape))
            spreads.append((unexplained[signal, :, None, None] * variance).abs().sqrt())
        return Prediction(torch.cat(means, -1).numpy(), torch.cat(spreads, -1).numpy())

    def _tune(self, budget: Budget, random: np.random.Generator) -> None:
        times, runs = self.layout.times, min(len(self.points), TUNING_RUNS)
        lengths = np.unique(np.r_[0, np.linspace(1, times - 1, 41).astype(int)])
        inputs = torch.stack([self._known_inputs(length)[2] for length in lengths])
        optimiser = torch.optim.Adam(self.parameters(), RATE, betas=(0.8, 0.95))
        for done in budget.steps(STEPS):
            spread = (np.arange(_LENGTHS_A_STEP) + random.random(_LENGTHS_A_STEP)) / _LENGTHS_A_STEP
            picked = (spread**1.5 * len(lengths)).astype(int)
            some = torch.tensor(random.permutation(len(self.points))[:runs])
            optimiser.zero_grad()
            loss = self._left_out(lengths[picked].tolist(), inputs[picked][:, some], some)
            loss = loss + self._prior() / runs
            loss.backward()  # type: ignore[no-untyped-call]
            optimiser.param_groups[0]["lr"] = RATE * min(1, 2 * (1 - done))
            optimiser.step()

    def _prior(self) -> Tensor:
        """A summary of the rows may be only noise, so it has to earn its place in the kernel."""
        settings = self.common + self.at_knots[:-1]
        rows = settings[..., self.layout.parameters : self.inputs].exp().mean(0).sum()
        return 0.02 * (self.common.square().sum() + self.at_knots.square().sum()) + 0.3 * rows

    def _left_out(self, lengths: list[int], inputs: Tensor, runs: Tensor) -> Tensor:
        """The mean log error of each run's forecast from all the others."""
        settings = torch.stack([self._settings(length) for length in lengths])
        factor = self._factor(settings, inputs)
        inverse, volume = torch.cholesky_inverse(factor), factor.diagonal(0, -2, -1).log().mean(-1)
        loss, few = torch.zeros(()), min(16 / len(runs), 0.5)
        for signal, group in enumerate(self.layout.slices):
            values = self.values[..., group][..., :_TARGET_CHANNELS][runs].double()
            rests = []
            for length, setting in zip(lengths, settings[:, signal], strict=True):
                anchor = self._anchor(setting, values[:, :length])
                rests.append(self._targets(values, length, signal) - anchor)
            rest, solver = torch.stack(rests), inverse[:, signal]
            rest = (rest - rest.mean(1, keepdim=True)).flatten(2)
            weights = solver @ rest
            miss = weights / solver.diagonal(0, -2, -1)[..., None]
            squared = miss.square().sum(-1) / _TARGET_TIMES + self.layout.enough[signal] ** 2
            unlikely = ((weights * rest).mean((1, 2)) + 1e-14).log() + 2 * volume[:, signal]
            loss = loss + ((1 - few) * squared.log().mean() + few * unlikely.mean()) / 2
        return loss

    def _targets(self, values: Tensor, length: int, signal: int) -> Tensor:
        """What tuning tries to get right: some later times, or mostly the mean that matters."""
        later = np.linspace(length, self.layout.times - 1, _TARGET_TIMES + 1)[1:].round()
        targets = values[:, later.astype(int).tolist()]
        if window := self.layout.windows[signal]:
            mean = values[:, max(length, self.layout.times - window) :].mean(1, keepdim=True)
            return mean + 0.2 * (targets - mean)
        return targets

    def _solve(self, length: int) -> _Solved:
        if (solved := self._solved.get(length)) is None:
            if len(self._solved) * len(self.layout.groups) * len(self.points) ** 2 > _KEPT_NUMBERS:
                self._solved = {}
            centre, deviation, inputs = self._known_inputs(length)
            settings = self._settings(length)
            inverse = torch.cholesky_inverse(self._factor(settings, inputs))
            usual, variance = [], []
            for signal, solver in enumerate(inverse):
                rest = self._rest(settings, signal, length)
                usual.append(rest.mean(0))
                rest = (rest - usual[-1]).flatten(1)
                variance.append((rest * (solver @ rest)).mean(0).reshape(usual[-1].shape))
            solved = _Solved(centre, deviation, inputs, settings, inverse, usual, variance)
            self._solved[length] = solved
        return solved

    def _rest(self, settings: Tensor, signal: int, length: int) -> Tensor:
        """Of each known run, from its anchor."""
        known = self.values[..., self.layout.slices[signal]].double()
        return known[:, length:] - self._anchor(settings[signal], known[:, :length])

    def _settings(self, length: int) -> Tensor:
        """Interpolated between knots; an empty prefix has the last knot to itself."""
        place = np.sqrt(length / self.layout.times) * (KNOTS - 1) if length else KNOTS
        weights = np.maximum(0.0, 1.0 - np.abs(place - np.arange(KNOTS + 1)))
        return self.common + torch.einsum("k,k...->...", torch.tensor(weights), self.at_knots)

    def _kernel(self, settings: Tensor, one: Tensor, other: Tensor) -> Tensor:
        """settings: ..., signal, setting. one, other: ..., run, input."""
        weights = settings[..., None, : 2 * self.inputs].exp() / math.sqrt(self.inputs)
        curved, straight = weights.chunk(2, -1)
        one, other = one.unsqueeze(-3), other.unsqueeze(-3)
        a, b = one * curved / 2, other * curved / 2
        squared = a.square().sum(-1)[..., None] + b.square().sum(-1)[..., None, :] - 2 * a @ b.mT
        r = (5 * squared.clamp_min(1e-12)).sqrt()
        matern = (1 + r + r * r / 3) * torch.exp(-r)
        linear: Tensor = (one * straight) @ (other * straight).mT
        return torch.add(matern + 1, linear)

    def _noise(self, settings: Tensor, inputs: Tensor) -> Tensor:
        """As ..., signal, run. Runs scatter more in some places, and count for less there."""
        trend = settings[..., 2 * self.inputs : -3] @ inputs.mT / math.sqrt(self.inputs)
        rounding = 1e-9 * (1 + (2 * settings[..., : 2 * self.inputs]).exp().mean(-1))
        return (
            torch.exp(2 * settings[..., -3:-2] - 6 + 6 * torch.tanh(trend / 3))
            + rounding[..., None]
        )

    def _factor(self, settings: Tensor, inputs: Tensor) -> Tensor:
        noise = torch.diag_embed(self._noise(settings, inputs))
        factor: Tensor = torch.linalg.cholesky(self._kernel(settings, inputs, inputs) + noise)
        return factor

    def _anchor(self, settings: Tensor, prefix: Tensor) -> Tensor:
        """What the rest is measured from: the last value or, where that is noisy, recent ones."""
        if not prefix.shape[1]:
            return prefix.sum(1, keepdim=True)
        recent = prefix[:, -max(self.layout.times // 25, 1) :].mean(1, keepdim=True)
        return prefix[:, -1:] * (1 + 0.3 * settings[-2]) + recent * 0.3 * settings[-1]

    def _known_inputs(self, length: int) -> tuple[Array, Array, Tensor]:
        summary = self._summary(self.points.numpy(), self.strongest.numpy()[:, :length])
        centre, deviation = summary.mean(0), summary.std(0)
        deviation = np.where(deviation > 1e-12, deviation, np.inf)
        return centre, deviation, torch.tensor((summary - centre) / deviation)

    def _summary(self, points: Array, prefix: Array) -> Array:
        length = prefix.shape[1]
        if not length:
            return np.pad(points, ((0, 0), (0, self.inputs - points.shape[1])))
        span = max(self.layout.times // 25, 1)
        last, recent = prefix[:, -1], prefix[:, -span:].mean(1)
        earlier = prefix[:, max(length - 3 * span, 0) : max(length - span, 1)].mean(1)
        step = last - prefix[:, max(length - 2, 0)]
        creep = np.arcsinh(step / self.finest.numpy())
        levels = last, recent, prefix[:, 0], recent - earlier, prefix.mean(1) - recent
        return np.concatenate([points, *levels, step, creep], 1)
