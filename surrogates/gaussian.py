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

from surrogates.base import Array, Budget, Layout, Lengths, Surrogate, finest_step

MOST_RUNS = 1000  # a fit costs the cube of this
TUNING_RUNS = 128
CHANNELS = 3  # of each signal, to summarise a prefix by
KNOTS = 3
STEPS = 100
RATE = 0.18
_KEPT_NUMBERS = 40_000_000  # of solved kernels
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
    whitening: Tensor  # signal, run, run: the inverse of the kernel's Cholesky factor
    anchors: Tensor  # run, channel
    variance: Tensor  # time, channel: the process's scale


class Gaussian(Surrogate):
    points: Tensor
    values: Tensor
    strongest: Tensor  # the leading channels of `values`, in double precision
    finest: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.used = layout.leading(CHANNELS)
        self.span = max(layout.times // 25, 1)  # times that count as recent
        self.inputs = layout.parameters + _SUMMARIES * len(self.used)
        # For each signal, by input: log inverse length scales, log linear weights and the noise's
        # trend. Then the noise's level and two weights for the anchor.
        shape = len(layout.groups), 3 * self.inputs + 3
        self.common = nn.Parameter(torch.zeros(shape, dtype=torch.float64))
        self.at_knots = nn.Parameter(torch.zeros(KNOTS + 1, *shape, dtype=torch.float64))
        for name in ("points", "values", "strongest", "finest"):
            self.register_buffer(name, torch.empty(0))
        self._solved: dict[int, _Solved] = {}

    def place(self, device: torch.device) -> None:
        """It stays on the CPU: its matrices are small, and need double precision."""

    def fit(self, points: Array, values: Array, budget: Budget, seed: int) -> None:
        self.absorb(points, values, seed)
        self.tune(budget, np.random.default_rng(seed))

    def absorb(self, points: Array, values: Array, seed: int) -> None:
        whole = np.flatnonzero(np.isfinite(values[:, -1, 0]))
        kept = np.random.default_rng(seed).permutation(whole)[:MOST_RUNS]
        points, values = points[kept], values[kept]
        self.points, self.values = torch.tensor(points), torch.tensor(values).float()
        self.strongest = torch.tensor(values[..., self.used])
        if not len(self.finest):  # the tuned settings depend on it
            self.finest = torch.tensor(finest_step(values[..., self.used]))
        self._solved.clear()

    def continued(self, points: Array, prefix: Array, lengths: Lengths) -> tuple[Array, Array]:
        """Runs of one length share a process, so they are laid out as length, slot."""
        distinct, kind = np.unique(lengths, return_inverse=True)
        slot = np.cumsum(kind[:, None] == np.arange(len(distinct)), 0)[range(len(kind)), kind] - 1
        solved = [self._solve(length) for length in distinct.tolist()]
        centre, deviation = np.array([(s.centre, s.deviation) for s in solved])[kind].swapaxes(0, 1)
        all_levels = self._levels(prefix, lengths)
        summary = self._summary(points, all_levels[..., self.used])
        inputs = np.zeros((len(distinct), slot.max() + 1, self.inputs))
        inputs[kind, slot] = (summary - centre) / deviation
        settings = torch.stack([one.settings for one in solved])
        weights, unexplained = self._weights(solved, settings, torch.from_numpy(inputs))
        anchors = torch.stack([one.anchors for one in solved])
        variance = torch.stack([one.variance for one in solved])[kind]
        levels = torch.from_numpy(all_levels[:, :2])
        means, spreads = [], []
        for signal, group in enumerate(self.layout.slices):
            start = self._anchor(settings[kind, signal, None], *levels[..., group].unbind(1))
            start = start - (weights[:, signal] @ anchors[..., group])[kind, slot]
            rest = torch.tensordot(weights[kind, signal, slot], self.values[..., group].double(), 1)
            means.append(start[:, None] + rest)
            spreads.append(unexplained[kind, signal, slot, None, None] * variance[..., group])
        return torch.cat(means, -1).numpy(), torch.cat(spreads, -1).abs().sqrt().numpy()

    def _weights(
        self, solved: list[_Solved], settings: Tensor, inputs: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Of the known runs (length, signal, slot, run), and the variance that they leave."""
        cross = self._kernel(settings, inputs, torch.stack([one.inputs for one in solved]))
        own = self._kernel(settings, inputs, inputs).diagonal(0, -2, -1)
        # Through the factor: with the kernel's own inverse, a small variance drowns in rounding.
        white = [part @ one.whitening.mT for part, one in zip(cross, solved, strict=True)]
        weights = torch.stack([w @ one.whitening for w, one in zip(white, solved, strict=True)])
        unexplained = own + self._noise(settings, inputs) - torch.stack(white).square().sum(-1)
        # The process is centred on the known runs' mean.
        return weights + (1 - weights.sum(-1, keepdim=True)) / len(self.points), unexplained

    def tune(self, budget: Budget, random: np.random.Generator, blind: bool = False) -> None:
        """A `blind` process is only for forecasts from the parameters."""
        times, runs = self.layout.times, min(len(self.points), TUNING_RUNS)
        lengths = np.unique(np.r_[0, np.linspace(1, times - 1, 41).astype(int)])
        lengths, at_once = (lengths[:1], 1) if blind else (lengths, _LENGTHS_A_STEP)
        inputs = torch.stack([self._known_inputs(length)[2] for length in lengths])
        optimiser = torch.optim.Adam(self.parameters(), RATE, betas=(0.8, 0.95))
        for done in budget.steps(STEPS):
            spread = (np.arange(at_once) + random.random(at_once)) / at_once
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
                anchor = self._anchor(setting, *self._last_and_recent(values[:, :length]))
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
        if solved := self._solved.get(length):
            return solved
        centre, deviation, inputs = self._known_inputs(length)
        settings = self._settings(length)
        factor, unit = self._factor(settings, inputs), torch.eye(len(inputs), dtype=torch.float64)
        whitening = torch.linalg.solve_triangular(factor, unit, upper=False)
        anchors, variance = [], []
        for group, setting, solver in zip(self.layout.slices, settings, whitening, strict=True):
            known = self.values[..., group].double()
            anchors.append(self._anchor(setting, *self._last_and_recent(known[:, :length])))
            rest = known[:, length:] - anchors[-1]
            scale = torch.tensordot(solver, rest - rest.mean(0), 1).square().mean(0)
            variance.append(nn.functional.pad(scale, (0, 0, length, 0)))
        parts = torch.cat(anchors, -1)[:, 0], torch.cat(variance, -1)
        solved = _Solved(centre, deviation, inputs, settings, whitening, *parts)
        if len(self._solved) * whitening.numel() < _KEPT_NUMBERS:
            self._solved[length] = solved
        return solved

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

    def _anchor(self, settings: Tensor, last: Tensor, recent: Tensor) -> Tensor:
        """What the rest is measured from: the last value or, where that is noisy, recent ones."""
        return last * (1 + 0.3 * settings[..., -2]) + recent * 0.3 * settings[..., -1]

    def _last_and_recent(self, prefix: Tensor) -> tuple[Tensor, Tensor]:
        recent = prefix[:, -self.span :]
        return prefix[:, -1:].sum(1, True), recent.sum(1, True) / max(recent.shape[1], 1)

    def _known_inputs(self, length: int) -> tuple[Array, Array, Tensor]:
        levels = self._levels(self.strongest.numpy(), np.array([length]))
        summary = self._summary(self.points.numpy(), levels)
        centre, deviation = summary.mean(0), summary.std(0)
        deviation = np.where(deviation > 1e-12, deviation, np.inf)
        return centre, deviation, torch.tensor((summary - centre) / deviation)

    def _summary(self, points: Array, means: Array) -> Array:
        last, recent, first, earlier, mean, before = means.swapaxes(0, 1)
        creep = np.arcsinh((last - before) / self.finest.numpy())
        levels = last, recent, first, recent - earlier, mean - recent
        return np.concatenate([points, *levels, last - before, creep], 1)

    def _levels(self, values: Array, lengths: Lengths) -> Array:
        """Means over six stretches of each prefix, as run, stretch, channel; 0 if it is empty."""
        end, span = lengths[:, None], self.span
        starts = np.hstack([end - 1, end - span, 0 * end, end - 3 * span, 0 * end, end - 2])
        stops = np.hstack([end, end, 0 * end, end - span, end, end - 1]).clip(1).clip(None, end)
        starts, first = starts.clip(0), values.shape[1] * np.arange(len(values))[:, None, None]
        bounds = (np.stack([starts, stops], -1) + first).ravel()
        sums = np.add.reduceat(values.reshape(-1, values.shape[2]), bounds)[::2]
        weights = ((stops > starts) / (stops - starts).clip(1))[..., None]
        return np.asarray(sums.reshape(len(values), 6, -1) * weights)
