"""A process's kernel, noise and baseline, from its settings."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

KNOTS = 3  # lengths of prefix that have settings of their own

# A curve's settings are three blocks with one number for each input: log inverse length scales,
# log linear weights and the noise's trend. Three single numbers follow: the noise's level, and the
# weights of the last value and of the recent mean in the baseline.
_BLOCKS, _SINGLES = 3, 3
_BASELINE_GAIN = 0.3  # of the baseline's two weights, so that they are tuned more slowly
_USUAL_LOG_NOISE = -6  # of the variance
_LOG_NOISE_RANGE = 6  # how far the trend can move it either way
_JITTER = 1e-9  # of the kernel's size, added to the noise to outweigh rounding


def blank_settings(folds: int, curves: int, inputs: int) -> Tensor:
    """As fold, part, curve, setting.

    The first part is common to all lengths of prefix. To it are added those of the nearest knots
    or, for an empty prefix, the last part.
    """
    return torch.zeros(folds, KNOTS + 2, curves, _BLOCKS * inputs + _SINGLES, dtype=torch.float64)


def shares_of_parts(lengths: Sequence[int], times: int) -> Tensor:
    """As length, part: how much of each part of the settings holds for a prefix of that length."""
    place = np.where(lengths, np.sqrt(np.array(lengths) / times) * (KNOTS - 1), KNOTS)
    nearness = np.maximum(0.0, 1.0 - np.abs(place[:, None] - np.arange(KNOTS + 1)))
    return torch.tensor(np.c_[np.ones(len(lengths)), nearness])


class Placed(NamedTuple):
    """Runs as a kernel sees them, as ..., curve, run, feature."""

    near: Tensor  # the Matern part goes by the distances between these
    linear: Tensor


class Kernel(NamedTuple):
    """The processes of some curves. Each tensor has the axes ..., curve and two more."""

    of_matern: Tensor  # 1, input
    of_linear: Tensor  # 1, input
    trend: Tensor  # input, 1: of the noise
    level: Tensor  # 1, 1: of the noise, as a logarithm
    jitter: Tensor  # 1, 1
    # 2, 1: the weights of `Summary.latest`. A run is measured from its last value or, where that
    # is noisy, from recent ones.
    baseline: Tensor

    @classmethod
    def of(cls, settings: Tensor) -> Self:
        """settings: ..., curve, setting."""
        count = (settings.shape[-1] - _SINGLES) // _BLOCKS
        logs, trend, level, last, recent = settings[..., None, :].split(
            [2 * count, count, 1, 1, 1], -1
        )  # type: ignore[no-untyped-call]
        weights = logs.exp()
        of_matern, of_linear = (weights / math.sqrt(count)).chunk(2, -1)
        return cls(
            of_matern * (math.sqrt(5) / 2),
            of_linear,
            trend.mT / (3 * math.sqrt(count)),
            2 * level + _USUAL_LOG_NOISE,
            _JITTER * (1 + weights.square().mean(-1, keepdim=True)),
            torch.cat([1 + _BASELINE_GAIN * last, _BASELINE_GAIN * recent], -2),
        )

    def placed(self, inputs: Tensor) -> Placed:
        return Placed(inputs * self.of_matern, inputs * self.of_linear)

    def noise(self, inputs: Tensor) -> Tensor:
        """The variance, as ..., curve, run, 1. Where runs scatter more, they count for less."""
        trend = torch.tanh(inputs @ self.trend)
        return torch.add(self.level, trend, alpha=_LOG_NOISE_RANGE).exp() + self.jitter

    def covariance(self, inputs: Tensor) -> Tensor:
        """Of runs among themselves, with their noise."""
        covariance: Tensor = _Among.apply(*self.placed(inputs), self.noise(inputs))  # type: ignore[no-untyped-call]
        return covariance


def between(one: Placed, other: Placed) -> Tensor:
    """The covariance of two sets of runs, as ..., run, run. It has no gradient."""
    return _summed(*_distance_and_decay(one.near, other.near), one.linear, other.linear)


def own_variance(runs: Placed) -> Tensor:
    """The covariance of each run with itself, without its noise."""
    return runs.linear.square().sum(-1, keepdim=True) + 2


def _distance_and_decay(one: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    squares = one.square().sum(-1, keepdim=True) + other.square().sum(-1).unsqueeze(-2)
    distance = squares.sub_(one @ other.mT, alpha=2).clamp_min_(0).sqrt_()
    return distance, distance.neg().exp_()


def _summed(distance: Tensor, decay: Tensor, one: Tensor, other: Tensor) -> Tensor:
    """The Matern part, the linear part and a constant."""
    polynomial = torch.addcmul(distance, distance, distance, value=1 / 3).add_(1)
    return (one @ other.mT).addcmul_(polynomial, decay).add_(1)


class _Among(torch.autograd.Function):
    """Its gradient is written out, which takes a third of the passes over the matrices."""

    @staticmethod
    def forward(context: Any, near: Tensor, linear: Tensor, noise: Tensor) -> Tensor:
        distance, decay = _distance_and_decay(near, near)
        covariance = _summed(distance, decay, linear, linear)
        covariance.diagonal(0, -2, -1).add_(noise[..., 0])
        context.save_for_backward(near, linear, decay.addcmul_(decay, distance))
        return covariance

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        near, linear, slope = context.saved_tensors  # the slope is -6 d matern / d distance²
        both = gradient + gradient.mT
        pull = both * slope
        of_near = (pull @ near - pull.sum(-1, keepdim=True) * near) / 3
        return of_near, both @ linear, gradient.diagonal(0, -2, -1)[..., None]


def whitening(covariance: Tensor) -> Tensor:
    """The inverse of its Cholesky factor."""
    identity = torch.eye(covariance.shape[-1], dtype=covariance.dtype, device=covariance.device)
    factor = torch.linalg.cholesky(covariance)
    inverse: Tensor = torch.linalg.solve_triangular(factor, identity, upper=False)
    return inverse
