"""What the networks are made of. Channels come last, which is fastest on CPUs and GPUs alike."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from surrogates.device import full_precision

SLOPE = 0.2
ROOT_HALF = math.sqrt(0.5)


def activated(x: Tensor) -> Tensor:
    return F.leaky_relu(x, SLOPE)


def _planes(x: Tensor) -> Tensor:
    """From ..., y, x, channel to torch's image, channel, y, x. Nothing is copied."""
    return x.reshape(-1, *x.shape[-3:]).permute(0, 3, 1, 2)


def _images(planes: Tensor, like: Tensor) -> Tensor:
    """Undo `_planes`, with the leading axes of `like`."""
    return planes.permute(0, 2, 3, 1).reshape(*like.shape[:-3], *planes.shape[2:], -1)


def shrunk(x: Tensor, factor: int) -> Tensor:
    """Means over squares of cells."""
    return x if factor == 1 else _images(F.avg_pool2d(_planes(x), factor, ceil_mode=True), x)


def enlarged(x: Tensor, factor: int, mode: str = "bilinear") -> Tensor:
    if factor == 1:
        return x
    with full_precision(x.device):  # x keeps its own precision; on a GPU it would get float32
        return _images(F.interpolate(_planes(x), scale_factor=factor, mode=mode), x)


def folded(x: Tensor, factor: int) -> Tensor:
    """Each square of cells as the channels of one."""
    return _images(F.pixel_unshuffle(_planes(x), factor), x)


def unfolded(x: Tensor, factor: int) -> Tensor:
    """Undo `folded`."""
    return _images(F.pixel_shuffle(_planes(x), factor), x)


def with_channels(x: Tensor, *others: Tensor) -> Tensor:
    """x with the others as more channels, repeated along any axis on which they have length one."""
    return torch.cat([x, *(one.to(x.dtype).expand(*x.shape[:-1], -1) for one in others)], -1)


def dense(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=inputs**-0.5)
    nn.init.zeros_(layer.bias)
    return layer


class Conv(nn.Module):
    """A convolution over space and, if it spans several frames, over time.

    Its input is sample, time, y, x, channel. Space is padded. Time is not, so a frame never
    depends on where its window begins.
    """

    def __init__(
        self, inputs: int, outputs: int, side: int = 3, frames: int = 1, gain: float = 1.0
    ) -> None:
        super().__init__()
        kernel = (frames, side, side) if frames > 1 else (side, side)
        weight = torch.randn(outputs, *kernel, inputs).movedim(-1, 1)
        self.weight = nn.Parameter(gain * weight / math.sqrt(weight[0].numel()))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.frames, self.border = frames, side // 2

    def forward(self, x: Tensor, stride: int = 1) -> Tensor:
        return self.convolved(x, self.bias, stride)

    def convolved(self, x: Tensor, bias: Tensor | None, stride: int = 1) -> Tensor:
        if self.frames == 1:
            return _images(F.conv2d(_planes(x), self.weight, bias, stride, self.border), x)
        padding = 0, self.border, self.border
        return F.conv3d(x.movedim(-1, 1), self.weight, bias, stride, padding).movedim(1, -1)


class ModulatedConv(nn.Module):
    """StyleGAN2's convolution, with a style for each frame.

    Input channel i is scaled by s_i, and output channel o divided by the norm of s_i w_oi.
    """

    def __init__(self, inputs: int, outputs: int, style: int, frames: int) -> None:
        super().__init__()
        self.conv, self.affine = Conv(inputs, outputs, frames=frames), dense(style, inputs)
        nn.init.ones_(self.affine.bias)

    def forward(self, x: Tensor, styles: Tensor) -> Tensor:
        """x: sample, time, y, x, channel. styles: sample, time, style."""
        with full_precision(x.device):
            scales = self.affine(styles)
            energy = self.conv.weight.square().sum(tuple(range(2, self.conv.weight.ndim)))
            squared_norms = trimmed(scales, self.conv.frames // 2).square() @ energy.T
            inverse_norms = (squared_norms + 1e-8).rsqrt()
        scaled = (x.flatten(-2) * _along_rows(scales, x)).view(x.shape)
        y = self.conv.convolved(scaled, None)
        bias = _along_rows(self.conv.bias[None, None], y)
        return (y.flatten(-2) * _along_rows(inverse_norms, y) + bias).view(y.shape)


def _along_rows(values: Tensor, x: Tensor) -> Tensor:
    """Each channel's value, repeated along a row of x: a few channels alone do not vectorise."""
    return values.to(x.dtype).repeat(1, 1, x.shape[-2])[:, :, None]


def trimmed(x: Tensor, frames: int) -> Tensor:
    """x (sample, time, ...) without so many frames at either end."""
    return x[:, frames:-frames] if frames else x
