"""A Gaussian process from a run's parameters and a summary of its prefix to the rest of it.

The kernel is Matern 5/2 plus linear, with a length scale for every input. They differ by curve
and change smoothly with the prefix's length: early on the parameters matter, later the rows.

The settings minimise the leave-one-out error (Rasmussen and Williams, Gaussian Processes for
Machine Learning, section 5.4.2), which a few unlike runs disturb less than they do the marginal
likelihood. With few runs that error is easy to overfit, so the likelihood then counts for more.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from surrogates.base import Array, Budget, Lengths, Surrogate, SurrogateSizes, finest_step, is_whole

MOST_RUNS = 1000  # a fit costs the cube of this
CHANNELS = 3  # of each curve, to summarise a prefix by
KNOTS = 3  # lengths of prefix that have settings of their own
_SUMMARIES = 7  # numbers for each of those channels
_RECENT_PARTS = 25  # the last of this many parts of a run counts as recent
_CACHED_NUMBERS = 40_000_000  # of solved kernels
_CONSTANT = 1e-12  # an input that varies less is left out

# A curve's settings are three blocks with one number for each input: log inverse length scales,
# log linear weights and the noise's trend. These three single numbers follow.
_NOISE_LEVEL, _LAST_WEIGHT, _RECENT_WEIGHT = -3, -2, -1
_BASELINE_GAIN = 0.3  # of the baseline's two weights, so that they are tuned more slowly
_USUAL_LOG_NOISE = -6  # of the variance
_LOG_NOISE_RANGE = 6  # how far the trend can move it either way
_JITTER = 1e-9  # of the kernel's size, added to the noise to outweigh rounding

# Tuning.
STEPS = 100
RATE = 0.18
TUNING_RUNS = 128
_TUNED_LENGTHS = 41
_LENGTHS_A_STEP = 6
_SHORT_PREFIX_BIAS = 1.5  # the power of a random share that picks a length
_TARGET_TIMES, _TARGET_CHANNELS = 16, 12
_OFF_MEAN_WEIGHT = 0.2  # of a value's distance from the mean, where the mean is what matters
_LIKELIHOOD_RUNS, _MOST_LIKELIHOOD = (
    16,
    0.5,
)  # its weight is the first over the runs, up to the last
_SETTING_PENALTY, _SUMMARY_PENALTY = 0.02, 0.3


@dataclass(frozen=True)
class _Solved:
    """The process for one length of prefix."""

    centre: Array  # input
    deviation: Array  # input
    inputs: Tensor  # run, input
    settings: Tensor  # curve, setting
    whitening: Tensor  # curve, run, run: the inverse of the kernel's Cholesky factor
    baselines: Tensor  # run, channel
    variance: Tensor  # time, channel: the process's scale


class GaussianProcess(Surrogate):
    """A surrogate that forecasts a run as a weighted sum of the whole runs that it knows.

    Each run is measured from its baseline, which is about the last value of its prefix.
    """

    points: Tensor  # run, parameter
    values: Tensor  # run, time, channel
    strongest: Tensor  # the summarised channels of `values`, in double precision
    finest: Tensor  # summarised channel: see `finest_step`

    def __init__(self, layout: SurrogateSizes) -> None:
        super().__init__(layout)
        self.summarised = layout.leading(CHANNELS)
        self.recent_times = max(layout.times // _RECENT_PARTS, 1)
        self.input_count = layout.parameters + _SUMMARIES * len(self.summarised)
        shape = len(layout.groups), 3 * self.input_count + 3  # curve, setting
        self.common = nn.Parameter(torch.zeros(shape, dtype=torch.float64))
        self.at_knots = nn.Parameter(torch.zeros(KNOTS + 1, *shape, dtype=torch.float64))
        for name in ("points", "values", "strongest", "finest"):
            self.register_buffer(name, torch.empty(0))
        self._solved: dict[int, _Solved] = {}  # by length

    @property
    def has_runs(self) -> bool:
        return len(self.points) > 0

    def move_to(self, device: torch.device) -> None:
        """It stays on the CPU: its matrices are small, and need double precision."""

    def fit(self, points: Array, values: Array, budget: Budget, seed: int) -> None:
        self.absorb(points, values, seed)
        self.tune(budget, np.random.default_rng(seed))

    def absorb(self, points: Array, values: Array, seed: int) -> None:
        whole = np.flatnonzero(is_whole(values))
        kept = np.random.default_rng(seed).permutation(whole)[:MOST_RUNS]
        points, values = points[kept], values[kept]
        self.points, self.values = torch.tensor(points), torch.tensor(values).float()
        self.strongest = torch.tensor(values[..., self.summarised])
        if not len(self.finest):  # it is set once, since the tuned settings depend on it
            self.finest = torch.tensor(finest_step(values[..., self.summarised]))
        self._solved.clear()

    def predict(self, points: Array, prefix: Array, lengths: Lengths) -> tuple[Array, Array]:
        """Runs of one length share a process, so they are laid out as length, slot."""
        distinct, length_of = np.unique(lengths, return_inverse=True)
        so_far = np.cumsum(length_of[:, None] == np.arange(len(distinct)), 0)  # run, length
        slot_of = so_far[np.arange(len(lengths)), length_of] - 1
        solved = [self._solve(length) for length in distinct.tolist()]
        centre = np.array([one.centre for one in solved])[length_of]
        deviation = np.array([one.deviation for one in solved])[length_of]
        period_means = self._period_means(prefix, lengths)
        summary = self._summary(points, period_means[..., self.summarised])
        inputs = np.zeros((len(distinct), slot_of.max() + 1, self.input_count))
        inputs[length_of, slot_of] = (summary - centre) / deviation
        settings = torch.stack([one.settings for one in solved])
        weights, unexplained = self._weights(solved, settings, torch.from_numpy(inputs))
        known_baselines = torch.stack([one.baselines for one in solved])
        variance = torch.stack([one.variance for one in solved])[length_of]
        last, recent = torch.from_numpy(period_means[:, :2]).unbind(1)
        means, variances = [], []
        for curve, group in enumerate(self.layout.slices):
            own_settings = settings[length_of, curve, None]
            baseline = self._baseline(own_settings, last[..., group], recent[..., group])
            weighted_baseline = weights[:, curve] @ known_baselines[..., group]
            shift = baseline - weighted_baseline[length_of, slot_of]
            own_weights = weights[length_of, curve, slot_of]  # run, known run
            weighted_run = torch.tensordot(own_weights, self.values[..., group].double(), 1)
            means.append(shift[:, None] + weighted_run)
            share = unexplained[length_of, curve, slot_of, None, None]
            variances.append(share * variance[..., group])
        return torch.cat(means, -1).numpy(), torch.cat(variances, -1).abs().sqrt().numpy()

    def _weights(
        self, solved: list[_Solved], settings: Tensor, inputs: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The known runs' weights (length, curve, slot, run), and the variance that they leave."""
        cross = self._kernel(settings, inputs, torch.stack([one.inputs for one in solved]))
        own = self._kernel(settings, inputs, inputs).diagonal(0, -2, -1)
        # Through the factor: with the kernel's own inverse, a small variance drowns in rounding.
        white = [part @ one.whitening.mT for part, one in zip(cross, solved, strict=True)]
        weights = torch.stack(
            [part @ one.whitening for part, one in zip(white, solved, strict=True)]
        )
        unexplained = own + self._noise(settings, inputs) - torch.stack(white).square().sum(-1)
        # The process is centred on the known runs' mean.
        return weights + (1 - weights.sum(-1, keepdim=True)) / len(self.points), unexplained

    def tune(
        self, budget: Budget, random: np.random.Generator, parameters_only: bool = False
    ) -> None:
        """Fit the settings: for every length of prefix or, with `parameters_only`, for none."""
        run_count = min(len(self.points), TUNING_RUNS)
        if parameters_only:
            lengths, at_once = np.array([0]), 1
        else:
            spaced = np.linspace(1, self.layout.times - 1, _TUNED_LENGTHS).astype(int)
            lengths, at_once = np.unique(np.r_[0, spaced]), _LENGTHS_A_STEP
        inputs = torch.stack([self._known_inputs(length)[2] for length in lengths])
        optimiser = torch.optim.Adam(self.parameters(), RATE, betas=(0.8, 0.95))
        for done in budget.steps(STEPS):
            shares = (np.arange(at_once) + random.random(at_once)) / at_once
            picked = (shares**_SHORT_PREFIX_BIAS * len(lengths)).astype(int)
            runs = torch.tensor(random.permutation(len(self.points))[:run_count])
            optimiser.zero_grad()
            loss = self._left_out_loss(lengths[picked].tolist(), inputs[picked][:, runs], runs)
            loss = loss + self._penalty() / run_count
            loss.backward()  # type: ignore[no-untyped-call]
            optimiser.param_groups[0]["lr"] = RATE * min(1, 2 * (1 - done))
            optimiser.step()

    def _penalty(self) -> Tensor:
        """Keeps the settings small, and leaves out a summary of the rows that is only noise."""
        settings = self.common + self.at_knots[:-1]
        of_summaries = settings[..., self.layout.parameters : self.input_count]
        summary_weight = of_summaries.exp().mean(0).sum()
        size = self.common.square().sum() + self.at_knots.square().sum()
        return _SETTING_PENALTY * size + _SUMMARY_PENALTY * summary_weight

    def _left_out_loss(self, lengths: list[int], inputs: Tensor, runs: Tensor) -> Tensor:
        """The mean log error of each run's forecast from all the others, and the likelihood."""
        settings = torch.stack([self._settings(length) for length in lengths])
        factor = self._cholesky(settings, inputs)  # length, curve, run, run
        inverses = torch.cholesky_inverse(factor)
        log_volume = factor.diagonal(0, -2, -1).log().mean(-1)
        likelihood_weight = min(_LIKELIHOOD_RUNS / len(runs), _MOST_LIKELIHOOD)
        loss = torch.zeros(())
        for curve, group in enumerate(self.layout.slices):
            values = self.values[..., group][..., :_TARGET_CHANNELS][runs].double()
            rests = []
            for length, setting in zip(lengths, settings[:, curve], strict=True):
                baseline = self._baseline(setting, *self._last_and_recent(values[:, :length]))
                rests.append(self._targets(values, length, curve) - baseline)
            rest, inverse = torch.stack(rests), inverses[:, curve]
            rest = (rest - rest.mean(1, keepdim=True)).flatten(2)  # length, run, target
            weights = inverse @ rest
            errors = weights / inverse.diagonal(0, -2, -1)[..., None]
            squared = errors.square().sum(-1) / _TARGET_TIMES + self.layout.negligible[curve] ** 2
            unlikely = ((weights * rest).mean((1, 2)) + 1e-14).log() + 2 * log_volume[:, curve]
            error_term = (1 - likelihood_weight) * squared.log().mean()
            loss = loss + (error_term + likelihood_weight * unlikely.mean()) / 2
        return loss

    def _targets(self, values: Tensor, length: int, curve: int) -> Tensor:
        """What tuning tries to get right: some later times, or mostly the mean that matters."""
        later = np.linspace(length, self.layout.times - 1, _TARGET_TIMES + 1)[1:].round()
        targets = values[:, later.astype(int).tolist()]
        window = self.layout.windows[curve]
        if not window:
            return targets
        mean = values[:, max(length, self.layout.times - window) :].mean(1, keepdim=True)
        return mean + _OFF_MEAN_WEIGHT * (targets - mean)

    def _solve(self, length: int) -> _Solved:
        if length in self._solved:
            return self._solved[length]
        centre, deviation, inputs = self._known_inputs(length)
        settings = self._settings(length)
        factor = self._cholesky(settings, inputs)
        identity = torch.eye(len(inputs), dtype=torch.float64)
        whitening = torch.linalg.solve_triangular(factor, identity, upper=False)
        baselines, variances = [], []
        for curve, group in enumerate(self.layout.slices):
            known = self.values[..., group].double()
            baseline = self._baseline(settings[curve], *self._last_and_recent(known[:, :length]))
            rest = known[:, length:] - baseline
            variance = torch.tensordot(whitening[curve], rest - rest.mean(0), 1).square().mean(0)
            baselines.append(baseline[:, 0])
            variances.append(nn.functional.pad(variance, (0, 0, length, 0)))
        solved = _Solved(
            centre,
            deviation,
            inputs,
            settings,
            whitening,
            torch.cat(baselines, -1),
            torch.cat(variances, -1),
        )
        if len(self._solved) * whitening.numel() < _CACHED_NUMBERS:
            self._solved[length] = solved
        return solved

    def _settings(self, length: int) -> Tensor:
        """As curve, setting: interpolated between knots. An empty prefix has the last knot."""
        position = np.sqrt(length / self.layout.times) * (KNOTS - 1) if length else KNOTS
        weights = np.maximum(0.0, 1.0 - np.abs(position - np.arange(KNOTS + 1)))
        return self.common + torch.einsum("k,k...->...", torch.tensor(weights), self.at_knots)

    def _kernel(self, settings: Tensor, one: Tensor, other: Tensor) -> Tensor:
        """settings: ..., curve, setting. one, other: ..., run, input."""
        weights = settings[..., None, : 2 * self.input_count].exp() / math.sqrt(self.input_count)
        of_matern, of_linear = weights.chunk(2, -1)
        one, other = one.unsqueeze(-3), other.unsqueeze(-3)
        a, b = one * of_matern / 2, other * of_matern / 2
        squared = a.square().sum(-1)[..., None] + b.square().sum(-1)[..., None, :] - 2 * a @ b.mT
        r = (5 * squared.clamp_min(1e-12)).sqrt()
        matern = (1 + r + r * r / 3) * torch.exp(-r)
        linear: Tensor = (one * of_linear) @ (other * of_linear).mT
        return torch.add(matern + 1, linear)

    def _noise(self, settings: Tensor, inputs: Tensor) -> Tensor:
        """The variance, as ..., curve, run. Where runs scatter more, they count for less."""
        count = self.input_count
        trend = settings[..., 2 * count : _NOISE_LEVEL] @ inputs.mT / math.sqrt(count)
        jitter = _JITTER * (1 + (2 * settings[..., : 2 * count]).exp().mean(-1))
        level = 2 * settings[..., _NOISE_LEVEL, None] + _USUAL_LOG_NOISE
        return torch.exp(level + _LOG_NOISE_RANGE * torch.tanh(trend / 3)) + jitter[..., None]

    def _cholesky(self, settings: Tensor, inputs: Tensor) -> Tensor:
        noise = torch.diag_embed(self._noise(settings, inputs))
        factor: Tensor = torch.linalg.cholesky(self._kernel(settings, inputs, inputs) + noise)
        return factor

    def _baseline(self, settings: Tensor, last: Tensor, recent: Tensor) -> Tensor:
        """What the rest is measured from: the last value or, where that is noisy, recent ones."""
        from_last = last * (1 + _BASELINE_GAIN * settings[..., _LAST_WEIGHT])
        return from_last + recent * _BASELINE_GAIN * settings[..., _RECENT_WEIGHT]

    def _last_and_recent(self, prefix: Tensor) -> tuple[Tensor, Tensor]:
        """The last value and the recent mean, as run, 1, channel; 0 for an empty prefix."""
        last, recent = prefix[:, -1:], prefix[:, -self.recent_times :]
        return last.sum(1, keepdim=True), recent.sum(1, keepdim=True) / max(recent.shape[1], 1)

    def _known_inputs(self, length: int) -> tuple[Array, Array, Tensor]:
        """The centre and deviation of the known runs' inputs, and the inputs scaled by them."""
        period_means = self._period_means(self.strongest.numpy(), np.array([length]))
        summary = self._summary(self.points.numpy(), period_means)
        centre, deviation = summary.mean(0), summary.std(0)
        deviation = np.where(deviation > _CONSTANT, deviation, np.inf)
        return centre, deviation, torch.tensor((summary - centre) / deviation)

    def _summary(self, points: Array, period_means: Array) -> Array:
        """The process's inputs before scaling, as run, input."""
        last, recent, first, earlier, whole, before_last = period_means.swapaxes(0, 1)
        change = last - before_last
        creep = np.arcsinh(change / self.finest.numpy())
        summaries = last, recent, first, recent - earlier, whole - recent, change, creep
        return np.concatenate([points, *summaries], 1)

    def _period_means(self, values: Array, lengths: Lengths) -> Array:
        """Means over six periods of each prefix, as run, period, channel; 0 if it is empty."""
        end, recent = lengths[:, None], self.recent_times
        zero = np.zeros_like(end)
        periods = [
            (end - 1, end),  # the last row
            (end - recent, end),  # the recent rows
            (zero, zero + 1),  # the first row
            (end - 3 * recent, end - recent),  # the earlier rows
            (zero, end),  # the whole prefix
            (end - 2, end - 1),  # the row before the last
        ]
        starts = np.hstack([start for start, _ in periods]).clip(0)
        stops = np.hstack([stop for _, stop in periods]).clip(1).clip(None, end)
        # All runs are summed in one call, with their rows laid end to end.
        first_rows = values.shape[1] * np.arange(len(values))[:, None, None]
        bounds = (np.stack([starts, stops], -1) + first_rows).ravel()
        sums = np.add.reduceat(values.reshape(-1, values.shape[2]), bounds)[::2]
        weights = ((stops > starts) / (stops - starts).clip(1))[..., None]
        return np.asarray(sums.reshape(len(values), len(periods), -1) * weights)
