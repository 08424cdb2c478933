"""Stage 1: any stretch of a run on the coarse grid, in one pass."""

import itertools
from typing import NamedTuple

import torch
from torch import Tensor, nn

from surrogates.world import conditions as told
from surrogates.world.conditions import Conditions, Encoder
from surrogates.world.layers import (
    ROOT_HALF,
    Conv,
    Modulated,
    activated,
    beside,
    dense,
    enlarged,
    shrunk,
    trimmed,
)
from surrogates.world.mapping import STREAMS, Mapping, decimated
from surrogates.world.presets import Block, Size


class Span(NamedTuple):
    """Samples `low` to `high` of those 2^level frames apart. Sample 0 is the first frame."""

    level: int
    low: int
    high: int


def spans(blocks: tuple[Block, ...], count: int) -> list[Span]:
    """What each block has to work on, for the last to give `count` frames."""
    found, (level, low, high) = [], Span(0, 0, count - 1)
    for block in reversed(blocks):
        low, high = low - 2 * block.temporal, high + 2 * block.temporal
        found.append(Span(level, low, high))
        if block.doubles_time:
            level, low, high = level + 1, low // 2, -(-high // 2)
    return found[::-1]


def _doubled(x: Tensor, span: Span) -> Tensor:
    """Linear in time."""
    both = torch.stack([x, (x + x.roll(-1, 1)) / 2], 2).flatten(1, 2)
    return both.narrow(1, span.low % 2, span.high - span.low + 1)


class Residual(nn.Module):
    def __init__(self, inputs: int, block: Block, style: int) -> None:
        super().__init__()
        frames = 3 if block.temporal else 1
        self.first = Modulated(inputs + 1, block.width, style, frames)
        self.second = Modulated(block.width, block.width, style, frames)
        self.skip = Conv(inputs + 1, block.width, side=1)
        self.lost = frames // 2  # at either end, in each convolution

    def forward(self, x: Tensor, mask: Tensor, styles: Tensor) -> Tensor:
        x = beside(x, mask[:, None])
        y = activated(self.first(x, styles))
        y = activated(self.second(y, trimmed(styles, self.lost)))
        out: Tensor = (y + self.skip(trimmed(x, 2 * self.lost))) * ROOT_HALF
        return out


class Generator(nn.Module):
    def __init__(
        self,
        size: Size,
        coarse: tuple[int, ...],
        channels: int,
        coordinates: int,
        times: int,
        informed: bool,
    ) -> None:
        super().__init__()
        self.plan, self.times = size.blocks, times
        widths = [size.blocks[0].width, *(block.width for block in size.blocks)]
        # The encoder has the width of the last block at each scale, and joins before the first.
        ends = [a.width for a, b in itertools.pairwise(size.blocks) if b.doubles_space]
        scales = [*ends, widths[-1]][::-1]
        self.encoder = Encoder(channels, scales) if informed else None
        self.inlets = nn.ModuleList(
            Conv(scale, before, side=1)
            for scale, before in zip(scales[::-1], [widths[0], *ends], strict=True)
            if informed
        )
        extra = told.TIME_FEATURES + scales[-1] if informed else 0
        self.mapping = Mapping(size.filters, coordinates + extra, size.style)
        self.constant = nn.Parameter(torch.randn(*(s >> len(ends) for s in coarse), widths[0]))
        self.projection = dense(size.style, widths[0])
        self.blocks = nn.ModuleList(
            Residual(inputs, block, size.style)
            for inputs, block in zip(widths, size.blocks, strict=False)
        )
        outputs = 3 * channels if informed else channels
        self.head = Conv(widths[-1] + 1, outputs, side=1, gain=float(not informed))

    def reach(self, count: int) -> range:
        """The frames, from the first of `count`, whose styles are needed."""
        level, low, high = spans(self.plan, count)[0]
        spare = int(level > 0)  # for the low-pass filters
        return range((low - spare) << level, ((high + spare) << level) + 1)

    def noise_shape(self, count: int) -> tuple[int, int]:
        return len(self.reach(count)) + self.mapping.taps - 1, STREAMS

    def forward(self, conditions: Conditions, first: Tensor, count: int, noise: Tensor) -> Tensor:
        """As sample, member, time, y, x, channel, from the frames numbered `first` (sample).

        noise: sample, member, and then `noise_shape`.
        """
        members, reach = noise.shape[1], self.reach(count)
        frames = first[:, None] + torch.arange(reach.start, reach.stop, device=first.device)
        features = self.encoder(conditions) if self.encoder else []
        vector = self._vector(conditions, frames, features).repeat_interleave(members, 0)
        styles = self.mapping(noise.flatten(0, 1), vector)
        joining = [
            inlet(feature).repeat_interleave(members, 0)
            for inlet, feature in zip(self.inlets, features[::-1], strict=True)
        ]
        out = self._drawn(styles, conditions.mask.repeat_interleave(members, 0), joining, count)
        out = out.float().reshape(len(first), members, *out.shape[1:])
        if not self.encoder:
            return out
        growth = told.growth(frames[:, -reach.start :][:, :count], conditions.given, self.times)
        residual, gain, shift = out.chunk(3, -1)
        scale = 1 + shift + gain * growth[:, None, :, None, None, None]
        return conditions.anchor[:, None, None] * scale + residual

    def _vector(self, conditions: Conditions, frames: Tensor, features: list[Tensor]) -> Tensor:
        point = conditions.point[:, None].expand(-1, frames.shape[1], -1)
        if not features:
            return point
        time = told.time_features(frames, conditions.given, self.times)
        return beside(point, time, features[-1].mean((1, 2))[:, None])

    def _drawn(self, styles: Tensor, mask: Tensor, joining: list[Tensor], count: int) -> Tensor:
        needed, origin = spans(self.plan, count), self.reach(count).start
        levels = [styles]
        for _ in range(needed[0].level):
            levels.append(decimated(levels[-1]))
        cut = [
            levels[n][:, low - (origin >> n) : high - (origin >> n) + 1] for n, low, high in needed
        ]
        x = self.projection(cut[0])[:, :, None, None]
        x = x + self.constant.to(x.dtype)
        features = iter(joining)
        for number, (block, plan) in enumerate(zip(self.blocks, self.plan, strict=True)):
            x = _doubled(x, needed[number]) if plan.doubles_time else x
            x = enlarged(x, 2) if plan.doubles_space else x
            if joining and (plan.doubles_space or not number):
                x = x + next(features)[:, None]
            x = block(x, shrunk(mask, mask.shape[1] // x.shape[2]), cut[number])
        out: Tensor = self.head(beside(x, mask[:, None]))
        return out
