"""Fits one fold's settings.

They minimise the leave-one-out error (Rasmussen and Williams, Gaussian Processes for Machine
Learning, section 5.4.2), which a few unlike runs disturb less than they do the marginal
likelihood. With few runs that error is easy to overfit, so the likelihood then counts for more.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from surrogates.base import Budget, Runs, SurrogateSizes
from surrogates.gaussian.kernel import KNOTS, Kernel, shares_of_parts, whitening
from surrogates.gaussian.summary import Summary
from surrogates.optimisers import Adam

STEPS = 100
RATE = 0.18
RUNS_A_STEP = 128
_TUNED_LENGTHS = 41
_LENGTHS_A_STEP = 6
_CURVES_AT_ONCE = 2  # more fall out of the processor's cache
_SHORT_PREFIX_BIAS = 1.5  # the power of a random share that picks a length
_TARGET_TIMES, _TARGET_CHANNELS = 16, 12
_OFF_MEAN_WEIGHT = 0.2  # of a value's distance from the mean, where the mean is what matters
_LIKELIHOOD_RUNS = 16  # the likelihood's weight is this over the number of runs
_MOST_LIKELIHOOD = 0.5
_SETTING_PENALTY, _SUMMARY_PENALTY = 0.02, 0.3


def usual_lengths(times: int) -> list[int]:
    """The lengths of prefix that settings are tuned on."""
    return sorted({0, *np.linspace(1, times - 1, _TUNED_LENGTHS).astype(int).tolist()})


class _Curves(NamedTuple):
    """What a few curves with the same number of channels are tuned on: length, run, curve, ..."""

    numbers: list[int]
    inputs: Tensor  # input
    latest: Tensor  # channel, 2
    targets: Tensor  # channel, time


def tune(
    settings: Tensor,
    layout: SurrogateSizes,
    runs: Runs,
    summaries: dict[int, Summary],
    budget: Budget,
    random: np.random.Generator,
) -> None:
    """Changes `settings` (part, curve, setting) in place. `summaries` are by length."""
    lengths, run_count = list(summaries), min(len(runs.points), RUNS_A_STEP)
    at_once = min(len(lengths), _LENGTHS_A_STEP)
    shares, groups = shares_of_parts(lengths, layout.times), _grouped(layout, runs, summaries)
    negligible = torch.tensor(layout.negligible, dtype=torch.float64)
    settings = settings.detach().requires_grad_()
    optimiser = Adam([settings], betas=(0.8, 0.95))
    for done in budget.steps(STEPS):
        draws = (np.arange(at_once) + random.random(at_once)) / at_once
        picked = torch.tensor((draws**_SHORT_PREFIX_BIAS * len(lengths)).astype(int))
        some = picked[:, None], torch.tensor(random.permutation(len(runs.points))[:run_count])
        at_lengths = torch.tensordot(shares[picked], settings.detach(), 1)
        of_lengths = torch.empty_like(at_lengths)
        for curves, *data in groups:
            own = at_lengths[:, curves].requires_grad_()
            batch = (part[some].transpose(1, 2) for part in data)
            loss = _left_out_loss(Kernel.of(own), negligible[curves], *batch)
            (of_lengths[:, curves],) = torch.autograd.grad(loss, own)
        settings.grad = torch.tensordot(shares[picked].T, of_lengths, 1)
        (_penalty(settings, layout, groups[0].inputs.shape[-1]) / run_count).backward()  # type: ignore[no-untyped-call]
        optimiser.step(RATE * min(1, 2 * (1 - done)))


def _grouped(layout: SurrogateSizes, runs: Runs, summaries: dict[int, Summary]) -> list[_Curves]:
    scaled = []
    for summary in summaries.values():
        centre, factor = summary.scaling()
        scaled.append(((summary.inputs - centre) * factor)[0].transpose(0, 1))
    inputs = torch.stack(scaled)
    latest = torch.stack([summary.latest[0].transpose(0, 1) for summary in summaries.values()])
    channels = [list(range(layout.channels)[group][:_TARGET_CHANNELS]) for group in layout.slices]
    groups = []
    for count in set(map(len, channels)):
        alike = [curve for curve, own in enumerate(channels) if len(own) == count]
        for start in range(0, len(alike), _CURVES_AT_ONCE):
            curves = alike[start : start + _CURVES_AT_ONCE]
            own_latest = torch.stack([latest[:, :, channels[curve]] for curve in curves], 2)
            targets = [
                _targets(runs.values[0][:, channels[curve]], list(summaries), layout.windows[curve])
                for curve in curves
            ]
            groups.append(
                _Curves(curves, inputs[:, :, curves], own_latest, torch.stack(targets, 2))
            )
    return groups


def _targets(values: Tensor, lengths: Sequence[int], window: int) -> Tensor:
    """What tuning tries to get right: some later times, or mostly the mean that matters.

    From run, channel, time to length, run, channel, time.
    """
    times, found = values.shape[-1], []
    for length in lengths:
        later = np.linspace(length, times - 1, _TARGET_TIMES + 1)[1:].round().astype(int)
        targets = values[..., later.tolist()]
        if window:
            mean = values[..., max(length, times - window) :].mean(-1, keepdim=True)
            targets = mean + _OFF_MEAN_WEIGHT * (targets - mean)
        found.append(targets)
    return torch.stack(found)


def _penalty(settings: Tensor, layout: SurrogateSizes, inputs: int) -> Tensor:
    """Keeps the settings small, and leaves out a summary of the rows that is only noise."""
    at_knots = settings[0] + settings[1 : KNOTS + 1]
    summary_weight = at_knots[..., layout.parameters : inputs].exp().mean(0).sum()
    return _SETTING_PENALTY * settings.square().sum() + _SUMMARY_PENALTY * summary_weight


def _left_out_loss(
    kernel: Kernel, negligible: Tensor, inputs: Tensor, latest: Tensor, targets: Tensor
) -> Tensor:
    """The mean log error of each run's forecast from all the others, and the likelihood.

    Tensors begin with the axes length, curve, run.
    """
    rest = (targets - (latest * kernel.baseline.mT[:, :, None]).sum(-1, keepdim=True)).flatten(3)
    rest = rest - rest.mean(2, keepdim=True)
    weights, precision, log_volume = _Solve.apply(kernel.covariance(inputs), rest)  # type: ignore[no-untyped-call]
    squared = weights.square().sum(-1) / (_TARGET_TIMES * precision.square())
    log_error = (squared + negligible[:, None] ** 2).log().mean(-1)
    unlikely = ((weights * rest).mean((2, 3)) + 1e-14).log() + log_volume
    share = min(_LIKELIHOOD_RUNS / inputs.shape[2], _MOST_LIKELIHOOD)
    loss: Tensor = ((1 - share) * log_error + share * unlikely).mean(0).sum() / 2
    return loss


class _Solve(torch.autograd.Function):
    """For a covariance K and targets Y: K⁻¹Y, the diagonal of K⁻¹, and log det K for each run.

    Its gradient is written out, and takes one product of whole matrices in place of six.
    """

    @staticmethod
    def forward(context: Any, covariance: Tensor, targets: Tensor) -> tuple[Tensor, ...]:
        white = whitening(covariance)
        inverse = white.mT @ white
        weights = inverse @ targets
        context.save_for_backward(inverse, weights)
        log_volume = -2 * white.diagonal(0, -2, -1).log().mean(-1)
        return weights, inverse.diagonal(0, -2, -1).clone(), log_volume

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        (inverse, weights), (of_weights, of_diagonal, of_volume) = context.saved_tensors, gradients
        of_targets = inverse @ of_weights
        left = inverse * -of_diagonal.unsqueeze(-2)
        left.diagonal(0, -2, -1).add_(of_volume[..., None] / inverse.shape[-1])
        return (left @ inverse).sub_(of_targets @ weights.mT), of_targets
