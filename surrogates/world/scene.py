"""A run as the model is given it, and its images on the networks' grids."""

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
_NEARNESS_DECAY = 10  # factors of e over the image's longer side


@dataclass(frozen=True)
class Scene:
    """One run as the world model takes it: its point, its solids and its frames so far."""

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
class Padding:
    """How images are padded so that stage 1's coarse grid divides them evenly."""

    shape: tuple[int, ...]  # y, x: of the run's own images
    factor: int  # fine cells along a coarse one
    coarse: tuple[int, ...]  # y, x: of the coarse grid, with the padding

    @classmethod
    def for_images(cls, shape: tuple[int, ...], size: Size) -> "Padding":
        factor = 2 ** max(math.ceil(math.log2(max(shape) / size.side)), 0)
        unit = 2 ** sum(block.doubles_space for block in size.blocks)  # divides a coarse side
        return cls(shape, factor, tuple(unit * math.ceil(side / factor / unit) for side in shape))

    def padded(self, images: NDArray[Any]) -> Tensor:
        """Images (..., y, x, channel), with their last row and column repeated as needed."""
        rows, columns = self.factor * np.array(self.coarse) - self.shape
        widths = [(0, 0)] * (images.ndim - 3) + [(0, rows), (0, columns), (0, 0)]
        return torch.from_numpy(np.pad(images.astype(np.float32), widths, "edge"))

    def cropped(self, images: Tensor, factor: int = 1) -> Tensor:
        """Without the padding, of images whose cells are `factor` fine ones wide."""
        rows, columns = (math.ceil(side / factor) for side in self.shape)
        return images[..., :rows, :columns, :]

    def geometry(self, mask: NDArray[np.bool_]) -> Tensor:
        """For each coarse cell: its solid share, its nearness to a solid, and which it lies in."""
        fine = self.padded(np.stack([mask, nearness(mask)], -1))
        coarse = shrunk(fine, self.factor)
        labels, _ = ndimage.label(coarse[..., 0].numpy() == 1)
        solids = labels.clip(max=MOST_SOLIDS)
        return torch.cat([coarse, torch.from_numpy(solids).float()[..., None]], -1)


def nearness(mask: NDArray[np.bool_]) -> Array:
    """1 in solids, falling off over a tenth of the image. Unlike a mask, it moves smoothly."""
    if not mask.any():
        return np.zeros(mask.shape)
    return np.asarray(
        np.exp(-_NEARNESS_DECAY * ndimage.distance_transform_edt(~mask) / max(mask.shape))
    )
