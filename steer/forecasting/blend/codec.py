"""A curve as a few channels of order one, and back. Each fold has its own."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from steer.series import Array

_MODES_WITH_MANY_TIMES, _MODES_WITH_FEW_TIMES = 64, 256  # of a field, at most
_MANY_TIMES = 100
_NEGLIGIBLE = 5000  # the modes leave an RMS error this many times below the difference that matters
_LARGEST_EXCESS = 30  # of a squashed spike, so that undoing it cannot overflow
_LARGEST_VALUE = 1e290
_MOST_SAMPLES = 8_000_000  # numbers, to find a field's modes from
_LINEAR = 2.0  # ranges from the centre; beyond it a start-up spike is squashed


@dataclass(frozen=True)
class Codec:
    """Scales a number by its range, and reduces a field to its principal components.

    Values are run, time, element. Codes are fold, run, channel, time.
    """

    centre: Tensor  # fold, element
    modes: Tensor  # fold, channel, element; orthonormal, or zero where another fold needs more
    scale: Tensor  # fold: the size of a unit step in a channel

    @classmethod
    def fit(cls, values: Array, learns: NDArray[np.bool_], smallest: float) -> Self:
        """`learns` (fold, run) are each fold's runs. Differences below `smallest` do not matter."""
        settled, elements = values[:, values.shape[1] // 10 :], values.shape[2]
        lows, highs = (extreme.reduce(settled, (1, 2)) for extreme in (np.fmin, np.fmax))
        widths = [max(np.nanmax(highs[own]) - np.nanmin(lows[own]), smallest) for own in learns]
        scale = np.where(widths, widths, 1.0) * math.sqrt(elements)
        if elements == 1:
            parts = [(np.nanmean(settled[own], (0, 1)), np.ones((1, 1))) for own in learns]
        else:
            parts = [_modes(values, own, smallest, seed) for seed, own in enumerate(learns)]
        centres, each = zip(*parts, strict=True)
        modes = np.zeros((len(learns), max(map(len, each)), elements))
        for padded, own in zip(modes, each, strict=True):
            padded[: len(own)] = own
        return cls(*map(torch.from_numpy, (np.array(centres), modes, scale)))

    @property
    def channels(self) -> int:
        return self.modes.shape[1]

    @property
    def is_field(self) -> bool:
        return self.modes.shape[2] > 1

    def of_folds(self, folds: slice) -> "Codec":
        return Codec(self.centre[folds], self.modes[folds], self.scale[folds])

    def to(self, device: torch.device) -> "Codec":
        return Codec(self.centre.to(device), self.modes.to(device), self.scale.to(device))

    def encode(self, values: Tensor) -> Tensor:
        if not self.is_field:
            return (values.mT - self.centre[..., None, None]) / self._scales
        # From the folds' common centre, so that all take one product and no digits are lost.
        codes: Tensor = torch.tensordot(self.modes, _summable(values) - self._middle, ([2], [2]))
        return (codes.transpose(1, 2) - self._offsets) / self._scales

    def decoded_mean(self, codes: Tensor) -> Tensor:
        """The folds' mean, from fold, ..., channel, time to ..., time, element."""
        weighted = codes * (self.scale / len(codes)).view(-1, *[1] * (codes.ndim - 1))
        if not self.is_field:
            return weighted.sum(0).mT + self._middle
        decoded: Tensor = torch.tensordot(weighted, self.modes, ([0, codes.ndim - 2], [0, 1]))
        return decoded.add_(self._middle)

    def lost(self, row: Tensor) -> Tensor:
        """From run, element to fold, run: the most that its code leaves out, in channels."""
        change = _summable(row) - self.centre[:, None]
        largest = (change - change @ self.modes.mT @ self.modes).abs().amax(-1)
        return squashed(largest * self.in_channels(1.0)[:, None])

    def in_channels(self, amount: float) -> Tensor:
        """For each fold, an error of `amount` in every element as a distance between codes."""
        return amount * math.sqrt(self.centre.shape[1]) / self.scale

    @cached_property
    def _middle(self) -> Tensor:
        return self.centre.mean(0)

    @cached_property
    def _offsets(self) -> Tensor:
        return (self.modes @ (self.centre - self._middle)[..., None])[:, None]

    @cached_property
    def _scales(self) -> Tensor:
        return self.scale.view(-1, 1, 1, 1)


def squashed(codes: Tensor) -> Tensor:
    """With start-up spikes made small, and a run that has diverged made finite. NaN stays."""
    if _is_linear(codes):
        return codes
    inside = codes.clamp(-_LINEAR, _LINEAR)
    return inside + (codes - inside).abs_().log1p_().clamp_max_(_LARGEST_EXCESS).copysign_(codes)


def unsquashed(codes: Tensor) -> Tensor:
    if _is_linear(codes):
        return codes
    inside = codes.clamp(-_LINEAR, _LINEAR)
    return inside + (codes - inside).abs_().clamp_max_(_LARGEST_EXCESS).expm1_().copysign_(codes)


def _summable(values: Tensor) -> Tensor:
    """Near the largest float, a sum over the cells would be infinity less infinity."""
    return values.clamp(-_LARGEST_VALUE, _LARGEST_VALUE)


def _is_linear(codes: Tensor) -> bool:
    return not codes.numel() or all(abs(float(one)) <= _LINEAR for one in codes.aminmax())


def _modes(
    values: Array, members: NDArray[np.bool_], smallest: float, seed: int
) -> tuple[Array, Array]:
    """The centre of these runs, and the fewest principal components that leave next to nothing."""
    from sklearn.utils.extmath import randomized_svd  # slow to import; serving needs none

    _, times, elements = values.shape
    usable = np.argwhere(np.isfinite(values[..., 0]) & members[:, None])
    count = max(_MOST_SAMPLES // elements, _MODES_WITH_FEW_TIMES)
    frames = values[*np.random.default_rng(seed).permutation(usable)[:count].T]
    centre = frames.mean(0)
    frames -= centre
    affordable = _MANY_TIMES * _MODES_WITH_MANY_TIMES // times
    most = int(np.clip(affordable, _MODES_WITH_MANY_TIMES, _MODES_WITH_FEW_TIMES))
    _, sizes, modes = randomized_svd(frames, min(most, *frames.shape), random_state=seed)
    left = np.square(frames).sum() - np.cumsum(sizes**2)
    enough = (smallest / _NEGLIGIBLE) ** 2 * frames.size
    return centre, modes[: 1 + np.count_nonzero(left > enough)]
