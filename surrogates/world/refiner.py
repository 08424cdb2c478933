"""Stage 2: each fine frame from the coarse frames around it and the fine mask."""

import torch
from torch import Tensor, nn

from surrogates.world.layers import Conv, activated, beside, enlarged, folded, unfolded
from surrogates.world.presets import Size


class Refiner(nn.Module):
    """Every layer sees the input at its own scale. Scales without layers are left to the last."""

    def __init__(self, size: Size, factor: int, channels: int, residual: bool) -> None:
        super().__init__()
        self.factor, self.context, self.residual = factor, size.context, residual
        self.scales = [
            min(2**level, factor) for level, widths in enumerate(size.refiner) for _ in widths
        ]
        widths = [width for level in size.refiner for width in level]
        seen = [(2 * size.context + 1) * channels + (factor // s) ** 2 for s in self.scales]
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
        around = surroundings(coarse, self.context)
        inputs = {
            scale: beside(enlarged(around, scale), folded(mask, self.factor // scale)[:, None])
            for scale in set(self.scales)
        }
        x = activated(self.layers[0](inputs[1]))
        for layer, before, scale in zip(
            self.layers[1:], self.scales, self.scales[1:], strict=False
        ):
            x = activated(layer(beside(enlarged(x, scale // before), inputs[scale])))
        last = self.scales[-1]
        fine = unfolded(self.head(beside(x, inputs[last])), self.factor // last).float()
        if not self.residual:
            return fine
        middle = coarse[:, self.context : coarse.shape[1] - self.context]
        return fine + enlarged(middle, self.factor, "bicubic")


def surroundings(coarse: Tensor, context: int) -> Tensor:
    """For each frame but the outer ones, those around it as channels."""
    count = coarse.shape[1] - 2 * context
    return torch.cat([coarse[:, start : start + count] for start in range(2 * context + 1)], -1)
