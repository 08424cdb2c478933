"""What stage 1 is given: a run's parameters, geometry, time and last frames, and noise."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from surrogates.device import full_precision
from surrogates.world.layers import Conv, activated, dense, with_channels

RECENT = 8  # frames of the prefix that are looked at; the later half's mean is the baseline
TIME_FEATURES = 9
NOISE_STREAMS = 8
KAISER_BETA = 6.0
_FIRST_NOISE_GAIN = 0.3  # at first the conditions should count for more than the noise


class Conditions(NamedTuple):
    """What stage 1 knows of each run in a batch."""

    point: Tensor  # sample, coordinate
    geometry: Tensor  # sample, y, x, 3: see Padding.geometry
    past: Tensor  # sample, 3, y, x, channel: the baseline, the latest frame and the trend
    given: Tensor  # sample: the prefix's length

    @classmethod
    def of(cls, point: Tensor, geometry: Tensor, recent: Tensor, given: int) -> "Conditions":
        """The conditions of one sample. `recent` are the prefix's last frames, and may be none."""
        if given:  # a short prefix repeats its first frame
            frames = recent[torch.arange(len(recent) - RECENT, len(recent)).clamp(min=0)]
        else:
            frames = recent.new_zeros(RECENT, *recent.shape[1:])
        halves = frames.unflatten(0, (2, -1))  # type: ignore[no-untyped-call]
        earlier, baseline = halves.mean(1)
        past = torch.stack([baseline, frames[-1], baseline - earlier])
        return cls(point[None], geometry[None], past[None], torch.tensor([float(given)]))

    @classmethod
    def joined(cls, parts: Sequence["Conditions"]) -> "Conditions":
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def to(self, device: torch.device) -> "Conditions":
        return Conditions(*(tensor.to(device) for tensor in self))

    @property
    def mask(self) -> Tensor:
        return self.geometry[..., :1]

    @property
    def baseline(self) -> Tensor:
        return self.past[:, 0]


def time_features(frames: Tensor, given: Tensor, times: int) -> Tensor:
    """From frames' numbers (sample, time) to sample, time, feature."""
    t, prefix = (frames + 1).clamp(min=1) / times, given[:, None] / times
    has_prefix = (prefix > 0).expand_as(t).float()
    log_ratio = has_prefix * (t / prefix.clamp(min=1 / times)).log()
    waves = [wave(turns * math.pi * t) for turns in (1, 2) for wave in (torch.sin, torch.cos)]
    features = [2 * t - 1, t.log() + 1, 2 * (t - prefix), log_ratio, 1 - has_prefix, *waves]
    return torch.stack(features, -1)


def growth(frames: Tensor, given: Tensor, times: int) -> Tensor:
    """t / t_baseline - 1, kept below 10 where the baseline is in a run's first tenth."""
    baseline = given[:, None] - (RECENT / 2 + 1) / 2  # the middle of the frames that it averages
    return (frames - baseline) / baseline.clamp(min=times / 10)


class Encoder(nn.Module):
    """A network that turns the last frames and the geometry into features at each scale."""

    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        """`widths` go from the finest scale to the coarsest."""
        super().__init__()
        inputs = 3 * channels + 4  # the past, the solid share, the nearness to a solid, y and x
        self.downs = nn.ModuleList(Conv(a, b) for a, b in itertools.pairwise([inputs, *widths]))
        self.mixes = nn.ModuleList(Conv(width, width) for width in widths)

    def forward(self, conditions: Conditions) -> list[Tensor]:
        """The features at each scale, finest first, as sample, y, x, channel."""
        past = conditions.past.movedim(1, -2).flatten(-2)
        axes = (torch.linspace(-1, 1, side, device=past.device) for side in past.shape[1:3])
        positions = torch.stack(torch.meshgrid(*axes, indexing="ij"), -1)
        x = with_channels(past, conditions.geometry[..., :2], positions[None])
        features = []
        for level, (down, mix) in enumerate(zip(self.downs, self.mixes, strict=True)):
            x = activated(down(x, stride=2 if level else 1))
            x = x + activated(mix(x))
            features.append(x)
        return features


def filter_bank(lengths: tuple[int, ...]) -> Tensor:
    """As filter, tap: low-pass filters of unit energy, each cut off at 1 / its length."""
    bank = np.zeros((len(lengths), max(lengths)))
    for row, length in zip(bank, lengths, strict=True):
        lags = np.arange(length) - length // 2
        taps = np.kaiser(length, KAISER_BETA) * np.sinc(2 * lags / length)
        start = (len(row) - length) // 2
        row[start : start + length] = taps / np.linalg.norm(taps)
    return torch.tensor(bank, dtype=torch.float32)


class StyleMapping(nn.Module):
    """A network that turns filtered noise and the conditions into a style for each frame."""

    bank: Tensor  # filter, tap

    def __init__(self, lengths: tuple[int, ...], conditions: int, width: int) -> None:
        super().__init__()
        self.register_buffer("bank", filter_bank(lengths))
        self.first = dense(NOISE_STREAMS * len(lengths) + conditions, width)
        with torch.no_grad():
            self.first.weight[:, : NOISE_STREAMS * len(lengths)] *= _FIRST_NOISE_GAIN
        self.second = dense(width, width)

    @property
    def taps(self) -> int:
        return self.bank.shape[1]

    def forward(self, noise: Tensor, conditions: Tensor) -> Tensor:
        """noise: sample, time + taps - 1, stream. conditions and result: sample, time, feature."""
        with full_precision(noise.device):  # time needs more than 8 bits
            filtered = (noise.unfold(1, self.taps, 1) @ self.bank.T).flatten(2)
            hidden = activated(self.first(torch.cat([filtered, conditions], -1)))
            return activated(self.second(hidden))
