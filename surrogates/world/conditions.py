"""What stage 1 is told of a run: its parameters, geometry, time and last frames."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from surrogates.world.layers import Conv, activated, beside

RECENT = 8  # frames of the prefix that are looked at
TIME_FEATURES = 9


class Conditions(NamedTuple):
    point: Tensor  # sample, coordinate
    geometry: Tensor  # sample, y, x, 3: see Canvas.geometry
    past: Tensor  # sample, 3, y, x, channel: the anchor, the latest frame and the trend
    given: Tensor  # sample: the prefix's length

    @classmethod
    def of(cls, point: Tensor, geometry: Tensor, recent: Tensor, given: int) -> "Conditions":
        """Of one sample. `recent` are the prefix's last frames, and may be none."""
        frames = recent.new_zeros(RECENT, *recent.shape[1:])
        if given:
            frames = recent[torch.arange(len(recent) - RECENT, len(recent)).clamp(min=0)]
        earlier, anchor = frames.unflatten(0, (2, -1)).mean(1)  # type: ignore[no-untyped-call]
        past = torch.stack([anchor, frames[-1], anchor - earlier])
        return cls(point[None], geometry[None], past[None], torch.tensor([float(given)]))

    @classmethod
    def joined(cls, parts: Sequence["Conditions"], device: torch.device) -> "Conditions":
        return cls(*(torch.cat(tensors).to(device) for tensors in zip(*parts, strict=True)))

    @property
    def mask(self) -> Tensor:
        return self.geometry[..., :1]

    @property
    def anchor(self) -> Tensor:
        return self.past[:, 0]


def time_features(frames: Tensor, given: Tensor, times: int) -> Tensor:
    """From frames' numbers (sample, time) to sample, time, feature."""
    t, prefix = (frames + 1).clamp(min=1) / times, given[:, None] / times
    known = (prefix > 0).expand_as(t).float()
    ratio = known * (t / prefix.clamp(min=1 / times)).log()
    waves = [wave(turns * math.pi * t) for turns in (1, 2) for wave in (torch.sin, torch.cos)]
    return torch.stack([2 * t - 1, t.log() + 1, 2 * (t - prefix), ratio, 1 - known, *waves], -1)


def growth(frames: Tensor, given: Tensor, times: int) -> Tensor:
    """t / t_anchor - 1, kept below 10 where the anchor is in a run's first tenth."""
    anchor = given[:, None] - (RECENT / 2 + 1) / 2
    return (frames - anchor) / anchor.clamp(min=times / 10)


class Encoder(nn.Module):
    """The last frames and the geometry, at each of the generator's scales."""

    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        """`widths` go from the finest scale to the coarsest."""
        super().__init__()
        self.downs = nn.ModuleList(
            Conv(a, b) for a, b in itertools.pairwise([3 * channels + 4, *widths])
        )
        self.mixes = nn.ModuleList(Conv(width, width) for width in widths)

    def forward(self, conditions: Conditions) -> list[Tensor]:
        """The finest first."""
        past = conditions.past.movedim(1, -2).flatten(-2)
        axes = (torch.linspace(-1, 1, side, device=past.device) for side in past.shape[1:3])
        places = torch.stack(torch.meshgrid(*axes, indexing="ij"), -1)
        x, features = beside(past, conditions.geometry[..., :2], places[None]), []
        for level, (down, mix) in enumerate(zip(self.downs, self.mixes, strict=True)):
            x = activated(down(x, stride=2 if level else 1))
            x = x + activated(mix(x))
            features.append(x)
        return features
