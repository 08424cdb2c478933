"""The networks of the two stages: the generator of coarse frames, and the refiner."""

import itertools
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from surrogates.world.conditions import (
    NOISE_STREAMS,
    TIME_FEATURES,
    Conditions,
    Encoder,
    StyleMapping,
    growth,
    time_features,
)
from surrogates.world.layers import (
    ROOT_HALF,
    Conv,
    ModulatedConv,
    activated,
    dense,
    enlarged,
    folded,
    shrunk,
    trimmed,
    unfolded,
    with_channels,
)
from surrogates.world.presets import GeneratorBlock, Size


class Span(NamedTuple):
    """The times that a block works on: `low` to `high`, in strides of 2^level frames.

    Time 0 is the first frame that is wanted.
    """

    level: int
    low: int
    high: int


def spans(blocks: tuple[GeneratorBlock, ...], count: int) -> list[Span]:
    """What each block has to work on, for the last to give `count` frames."""
    found = []
    level, low, high = 0, 0, count - 1
    for block in reversed(blocks):
        if block.temporal:  # each of its two convolutions loses a time at either end
            low, high = low - 2, high + 2
        found.append(Span(level, low, high))
        if block.doubles_time:
            level, low, high = level + 1, low // 2, (high + 1) // 2
    return found[::-1]


def _doubled_in_time(x: Tensor, span: Span) -> Tensor:
    """x at twice as many times, by linear interpolation, and cut to the span."""
    both = torch.stack([x, (x + x.roll(-1, 1)) / 2], 2).flatten(1, 2)
    return both.narrow(1, span.low % 2, span.high - span.low + 1)


def _halved_in_time(styles: Tensor) -> Tensor:
    """Every other frame's style, from the first, low-passed."""
    # With channels last in memory, padded pooling has a wrong CUDA gradient (PyTorch issue 188344).
    by_channel = styles.mT.contiguous()
    return F.avg_pool1d(by_channel, 3, stride=2, padding=1, count_include_pad=False).mT


class Drawn(NamedTuple):
    """What the generator makes of some noise. Both are sample, member, time, y, x, channel."""

    members: Tensor
    # What each takes the median of all members to be. The mean of a few members keeps much of
    # their eddies, and these have none.
    medians: Tensor


class Residual(nn.Module):
    """A block of the generator: two modulated convolutions, and a path that skips them."""

    def __init__(self, inputs: int, block: GeneratorBlock, style: int) -> None:
        super().__init__()
        frames = 3 if block.temporal else 1
        self.first = ModulatedConv(inputs + 1, block.width, style, frames)
        self.second = ModulatedConv(block.width, block.width, style, frames)
        self.skip = Conv(inputs + 1, block.width, side=1)
        self.lost = frames // 2  # times at either end, in each convolution

    def forward(self, x: Tensor, mask: Tensor, styles: Tensor) -> Tensor:
        x = with_channels(x, mask[:, None])
        y = activated(self.first(x, styles))
        y = activated(self.second(y, trimmed(styles, self.lost)))
        out: Tensor = (y + self.skip(trimmed(x, 2 * self.lost))) * ROOT_HALF
        return out


class Generator(nn.Module):
    """Stage 1: a network that makes any stretch of a run on the coarse grid, in one pass."""

    def __init__(
        self,
        size: Size,
        coarse: tuple[int, ...],
        channels: int,
        coordinates: int,
        times: int,
        sees_prefix: bool,
    ) -> None:
        super().__init__()
        self.plan, self.times = size.blocks, times
        widths = [size.blocks[0].width, *(block.width for block in size.blocks)]
        # The encoder has the width of the last block at each scale, and joins before the first.
        pairs = itertools.pairwise(size.blocks)
        before_doubling = [block.width for block, after in pairs if after.doubles_space]
        scales = [*before_doubling, widths[-1]][::-1]  # their widths, finest first
        self.encoder = Encoder(channels, scales) if sees_prefix else None
        self.inlets = nn.ModuleList()
        extra = 0
        if sees_prefix:
            for scale, width in zip(scales[::-1], [widths[0], *before_doubling], strict=True):
                self.inlets.append(Conv(scale, width, side=1))
            extra = TIME_FEATURES + scales[-1]
        self.mapping = StyleMapping(size.filters, coordinates + extra, size.style)
        coarsest = [side >> len(before_doubling) for side in coarse]
        self.constant = nn.Parameter(torch.randn(*coarsest, widths[0]))
        self.projection = dense(size.style, widths[0])
        self.blocks = nn.ModuleList(
            Residual(inputs, block, size.style)
            for inputs, block in zip(widths, size.blocks, strict=False)
        )
        outputs = 6 * channels if sees_prefix else channels  # see the end of `forward`
        self.head = Conv(widths[-1] + 1, outputs, side=1, gain=float(not sees_prefix))

    def reach(self, count: int) -> range:
        """The frames, from the first of `count`, whose styles are needed."""
        level, low, high = spans(self.plan, count)[0]
        spare = int(level > 0)  # for the low-pass filters
        return range((low - spare) << level, ((high + spare) << level) + 1)

    def noise_shape(self, count: int) -> tuple[int, int]:
        """The times and streams of the noise that one member of `count` frames takes."""
        return len(self.reach(count)) + self.mapping.taps - 1, NOISE_STREAMS

    def forward(self, conditions: Conditions, first: Tensor, count: int, noise: Tensor) -> Drawn:
        """`count` frames from those numbered `first`.

        first: sample. noise: sample, member, and then `noise_shape`.
        """
        members, reach = noise.shape[1], self.reach(count)
        frames = first[:, None] + torch.arange(reach.start, reach.stop, device=first.device)
        features = self.encoder(conditions) if self.encoder else []
        vector = self._style_inputs(conditions, frames, features).repeat_interleave(members, 0)
        styles = self.mapping(noise.flatten(0, 1), vector)
        joining = [
            inlet(feature).repeat_interleave(members, 0)
            for inlet, feature in zip(self.inlets, features[::-1], strict=True)
        ]
        mask = conditions.mask.repeat_interleave(members, 0)
        out = self._through_blocks(styles, mask, joining, count)
        out = out.float().reshape(len(first), members, *out.shape[1:])
        if not self.encoder:
            return Drawn(out, out)
        wanted = frames[:, -reach.start :][:, :count]
        grown = growth(wanted, conditions.given, self.times)[:, None, :, None, None, None]

        def frames_of(outputs: Tensor) -> Tensor:
            """The baseline, scaled cell by cell, plus a residual."""
            residual, gain, shift = outputs.chunk(3, -1)
            return conditions.baseline[:, None, None] * (1 + shift + gain * grown) + residual

        own, median = out.chunk(2, -1)
        return Drawn(frames_of(median + own), frames_of(median))

    def _style_inputs(
        self, conditions: Conditions, frames: Tensor, features: list[Tensor]
    ) -> Tensor:
        """What the styles depend on besides the noise, as sample, time, feature."""
        point = conditions.point[:, None].expand(-1, frames.shape[1], -1)
        if not features:
            return point
        time = time_features(frames, conditions.given, self.times)
        return with_channels(point, time, features[-1].mean((1, 2))[:, None])

    def _through_blocks(
        self, styles: Tensor, mask: Tensor, joining: list[Tensor], count: int
    ) -> Tensor:
        needed, origin = spans(self.plan, count), self.reach(count).start
        levels = [styles]
        for _ in range(needed[0].level):
            levels.append(_halved_in_time(levels[-1]))
        block_styles = []
        for level, low, high in needed:
            offset = origin >> level
            block_styles.append(levels[level][:, low - offset : high - offset + 1])
        x = self.projection(block_styles[0])[:, :, None, None]
        x = x + self.constant.to(x.dtype)
        features = iter(joining)
        for number, (block, plan) in enumerate(zip(self.blocks, self.plan, strict=True)):
            if plan.doubles_time:
                x = _doubled_in_time(x, needed[number])
            if plan.doubles_space:
                x = enlarged(x, 2)
            if joining and (plan.doubles_space or number == 0):
                x = x + next(features)[:, None]
            x = block(x, shrunk(mask, mask.shape[1] // x.shape[2]), block_styles[number])
        out: Tensor = self.head(with_channels(x, mask[:, None]))
        return out


class Refiner(nn.Module):
    """Stage 2: a network that makes each fine frame from the coarse ones around it and the mask.

    Every layer sees the input at its own scale. Scales without layers are left to the last.
    """

    def __init__(self, size: Size, factor: int, channels: int, residual: bool) -> None:
        super().__init__()
        self.factor, self.context, self.residual = factor, size.context, residual
        self.scales = [
            min(2**level, factor) for level, widths in enumerate(size.refiner) for _ in widths
        ]
        widths = [width for level in size.refiner for width in level]
        of_frames = (2 * size.context + 1) * channels
        seen = [of_frames + (factor // scale) ** 2 for scale in self.scales]  # with the mask's
        self.layers = nn.ModuleList(
            Conv(before + inputs, width)
            for before, inputs, width in zip([0, *widths], seen, widths, strict=False)
        )
        outputs = channels * (factor // self.scales[-1]) ** 2
        self.head = Conv(widths[-1] + seen[-1], outputs, gain=float(not residual))

    def forward(self, coarse: Tensor, mask: Tensor) -> Tensor:
        """coarse: sample, time, y, x, channel, with `context` more frames at either end.

        mask: sample, y, x, 1, on the fine grid.
        """
        around = _surroundings(coarse, self.context)
        inputs = {
            scale: with_channels(
                enlarged(around, scale), folded(mask, self.factor // scale)[:, None]
            )
            for scale in set(self.scales)
        }
        x = activated(self.layers[0](inputs[1]))
        scale_pairs = itertools.pairwise(self.scales)
        for layer, (before, scale) in zip(self.layers[1:], scale_pairs, strict=True):
            x = activated(layer(with_channels(enlarged(x, scale // before), inputs[scale])))
        last = self.scales[-1]
        fine = unfolded(self.head(with_channels(x, inputs[last])), self.factor // last).float()
        if not self.residual:
            return fine
        middle = coarse[:, self.context : coarse.shape[1] - self.context]
        return fine + enlarged(middle, self.factor, "bicubic")


def _surroundings(coarse: Tensor, context: int) -> Tensor:
    """For each frame but the outer ones, those around it as channels."""
    count = coarse.shape[1] - 2 * context
    return torch.cat([coarse[:, start : start + count] for start in range(2 * context + 1)], -1)
