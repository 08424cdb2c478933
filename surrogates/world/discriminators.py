"""The two discriminators. Each gives one logit for a sample: high for real frames."""

import itertools
import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from surrogates.world.layers import ROOT_HALF, Conv, activated, dense, shrunk, with_channels
from surrogates.world.presets import Size

_SMALLEST = 4  # cells along the longer side, where stage 2's discriminator stops halving
_TEMPORAL_LAYERS = 4
_TEMPORAL_FRAMES = 5  # that a temporal block's kernels span


class HalvingBlock(nn.Module):
    """A residual block that halves space and, if it is temporal, time."""

    def __init__(self, inputs: int, outputs: int, temporal: bool) -> None:
        super().__init__()
        self.frames = _TEMPORAL_FRAMES if temporal else 1
        self.first = Conv(inputs, inputs, frames=self.frames)
        self.second = Conv(inputs, outputs, frames=self.frames)
        self.skip = Conv(inputs, outputs, side=1)

    def forward(self, x: Tensor) -> Tensor:
        time_padding = (0, 0) * 3 + (self.frames // 2,) * 2
        y = activated(self.first(F.pad(x, time_padding)))
        y = activated(self.second(F.pad(self._halved(y), time_padding)))
        out: Tensor = (y + self.skip(self._halved(x))) * ROOT_HALF
        return out

    def _halved(self, x: Tensor) -> Tensor:
        x = shrunk(x, 2)
        if self.frames == 1:
            return x
        even = torch.cat([x, x[:, -1:]], 1) if x.shape[1] % 2 else x
        return (even[:, ::2] + even[:, 1::2]) / 2


def _cells_left(sides: tuple[int, ...], times: int) -> int:
    """How many cells are left after halving every side so many times."""
    return math.prod(math.ceil(side / 2**times) for side in sides)


class ClipDiscriminator(nn.Module):
    """Stage 1's discriminator. It judges whole clips, so it can tell wrong motion."""

    def __init__(
        self, size: Size, coarse: tuple[int, ...], frames: int, channels: int, vector: int
    ) -> None:
        """`channels` counts those of the clip and of the images that come with it."""
        super().__init__()
        widths, head = size.discriminator, size.discriminator_head
        self.expand = Conv(channels, widths[0], side=1)
        self.blocks = nn.Sequential()
        for number, (inputs, outputs) in enumerate(itertools.pairwise([widths[0], *widths])):
            self.blocks.append(HalvingBlock(inputs, outputs, temporal=number > 0))
        flat = widths[-1] * _cells_left(coarse, len(widths))
        self.temporal = nn.ModuleList(
            nn.Conv1d(inputs, head, 3, padding=1)
            for inputs in [flat, *[head] * (_TEMPORAL_LAYERS - 1)]
        )
        for layer in self.temporal:
            nn.init.kaiming_normal_(layer.get_parameter("weight"))
        self.hidden = dense(head * _cells_left((frames,), len(widths) - 1) + vector, head)
        self.logit = dense(head, 1)

    def forward(self, clip: Tensor, images: Tensor, vector: Tensor) -> Tensor:
        """clip: sample, time, y, x, channel. images: sample, y, x, channel.

        vector: sample, feature.
        """
        x = activated(self.expand(with_channels(clip, images[:, None])))
        x = self.blocks(x).flatten(2).mT  # sample, feature, time
        for layer in self.temporal:
            x = activated(layer(x))
        logit: Tensor = self.logit(activated(self.hidden(with_channels(x.flatten(1), vector))))
        return logit[:, 0].float()


class FrameDiscriminator(nn.Module):
    """Stage 2's discriminator. It takes fine frames, coarse ones and the mask as one image."""

    def __init__(self, size: Size, fine: tuple[int, ...], channels: int) -> None:
        super().__init__()
        count = max(math.ceil(math.log2(max(fine) / _SMALLEST)), 1)
        widths = [size.discriminator[min(n, len(size.discriminator) - 1)] for n in range(count + 1)]
        self.expand = Conv(channels, widths[0], side=1)
        self.blocks = nn.Sequential(
            *(HalvingBlock(a, b, temporal=False) for a, b in itertools.pairwise(widths))
        )
        self.hidden = dense(widths[-1] * _cells_left(fine, count), size.discriminator_head)
        self.logit = dense(size.discriminator_head, 1)

    def forward(self, fine: Tensor, enlarged: Tensor, mask: Tensor) -> Tensor:
        """fine and enlarged: sample, time, y, x, channel. mask: sample, y, x, 1."""
        image = with_channels(torch.cat([fine, enlarged], 1).movedim(1, -2).flatten(-2), mask)
        x = self.blocks(activated(self.expand(image[:, None])))
        logit: Tensor = self.logit(activated(self.hidden(x.flatten(1))))
        return logit[:, 0].float()
