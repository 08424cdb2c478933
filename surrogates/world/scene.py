"""A run as the model is given it, and the grids on which it is drawn."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

from surrogates.base import Array
from surrogates.world.layers import shrunk
from surrogates.world.presets import Size

MOST_SOLIDS = 8  # further ones count as one with the last


@dataclass(frozen=True)
class Scene:
    point: Array  # coordinate; of order one
    ambient: Array  # channel: what is subtracted from this run's frames
    mask: NDArray[np.bool_]  # y, x; true in solids
    frames: Array  # time, y, x, channel; as far as they are known


@dataclass(frozen=True)
class Mirror:
    """A symmetry of the case: the mirror image of a run is a run too."""

    axis: int  # 0 for y, 1 for x
    signs: Array  # channel
    slopes: Array  # coordinate: the image's is slope * coordinate + shift
    shifts: Array

    def point(self, point: Array) -> Array:
        return self.slopes * point + self.shifts

    def scene(self, scene: Scene) -> Scene:
        return Scene(
            self.point(scene.point),
            self.signs * scene.ambient,
            np.flip(scene.mask, self.axis),
            self.signs * np.flip(scene.frames, self.axis + 1),
        )


@dataclass(frozen=True)
class Canvas:
    """Images are padded until stage 1's grid divides them evenly."""

    shape: tuple[int, ...]
    factor: int  # fine cells along a coarse one
    coarse: tuple[int, ...]

    @classmethod
    def fitting(cls, shape: tuple[int, ...], size: Size) -> "Canvas":
        factor = 2 ** max(math.ceil(math.log2(max(shape) / size.side)), 0)
        unit = 2 ** sum(block.doubles_space for block in size.blocks)
        return cls(shape, factor, tuple(unit * math.ceil(side / factor / unit) for side in shape))

    def padded(self, images: NDArray[Any]) -> Tensor:
        rims = [(0, self.factor * c - s) for c, s in zip(self.coarse, self.shape, strict=True)]
        widths = [*[(0, 0)] * (images.ndim - 3), *rims, (0, 0)]
        return torch.from_numpy(np.pad(images.astype(np.float32), widths, "edge"))

    def cropped(self, images: Tensor, factor: int = 1) -> Tensor:
        """Without the padding, of images whose cells are `factor` fine ones wide."""
        rows, columns = (math.ceil(side / factor) for side in self.shape)
        return images[..., :rows, :columns, :]

    def geometry(self, mask: NDArray[np.bool_]) -> Tensor:
        """For each coarse cell: its solid share, its nearness to a solid, and which it lies in."""
        fine = self.padded(np.stack([mask, nearness(mask)], -1))
        coarse = shrunk(fine, self.factor)
        solids = ndimage.label(coarse[..., 0].numpy() == 1)[0].clip(max=MOST_SOLIDS)
        return torch.cat([coarse, torch.from_numpy(solids).float()[..., None]], -1)


def nearness(mask: NDArray[np.bool_]) -> Array:
    """1 in solids, falling off over a tenth of the image. Unlike a mask, it moves smoothly."""
    if not mask.any():
        return np.zeros(mask.shape)
    return np.asarray(np.exp(-10 * ndimage.distance_transform_edt(~mask) / max(mask.shape)))
