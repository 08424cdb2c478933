"""The trained world model: the rest of a run, as an ensemble."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from surrogates.base import Array
from surrogates.device import half_precision
from surrogates.world.conditions import RECENT, Conditions
from surrogates.world.layers import shrunk
from surrogates.world.networks import Drawn, Generator, Refiner
from surrogates.world.presets import Recipe, Size
from surrogates.world.scene import Mirror, Padding, Scene

# Cells in one pass: few enough for a CPU's cache, or enough to fill a GPU.
_CPU_CELLS, _GPU_CELLS = 2**16, 2**22
_PAIR = 2  # members
_THINNED_CELLS = 2**14  # of a frame, in all members together


class Ensemble(NamedTuple):
    """The members of a forecast, summed up. Arrays end with the axes time, y, x, channel."""

    median: Array
    deviation: Array  # the members' mean distance from that
    thinned: Array  # each member, in one cell of every `stride` along y and x
    stride: int


@dataclass(frozen=True)
class Design:
    """All that is needed to build a world model's networks for one study."""

    size: Size
    recipe: Recipe
    shape: tuple[int, ...]  # y, x
    channels: int
    coordinates: int  # of a run's point
    times: int
    mirror: Mirror | None = None
    solid_loss: tuple[int, ...] = ()  # channels whose values in solids have a loss of their own
    sharpen: bool = False  # whether stage 1's training ends with an adversarial phase


class WorldNetwork(nn.Module):
    """The world model's two networks, with the scales of the frames that they take and give."""

    centre: Tensor  # channel; on the CPU
    scale: Tensor  # channel; on the CPU
    still: Tensor  # channel: whether it is zero in solids, like a velocity

    def __init__(self, design: Design, device: torch.device) -> None:
        super().__init__()
        self.design, self.device = design, device
        size, channels, sees_prefix = design.size, design.channels, design.recipe.sees_prefix
        self.padding = padding = Padding.for_images(design.shape, size)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self.generator = Generator(
                size, padding.coarse, channels, design.coordinates, design.times, sees_prefix
            ).to(device)
            self.refiner = Refiner(size, padding.factor, channels, sees_prefix).to(device)
        self.register_buffer("centre", torch.zeros(channels, dtype=torch.float64))
        self.register_buffer("scale", torch.ones(channels, dtype=torch.float64))
        self.register_buffer("still", torch.zeros(channels, dtype=torch.bool, device=device))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return arrays_of(self)

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        restore(self, arrays)

    def with_mirror_images(self, scenes: Iterable[Scene]) -> Iterator[Scene]:
        """Each scene, and then its mirror image if the case has one."""
        for scene in scenes:
            yield scene
            if self.design.mirror:
                yield self.design.mirror.scene(scene)

    def fit_scales(self, scenes: Iterable[Scene]) -> None:
        """A channel is centred on how runs start, and scaled by its root mean square from there."""
        starts, means, variances, nonzero_in_solids = [], [], [], []  # each as scene, channel
        for scene in self.with_mirror_images(scenes):
            frames = (scene.frames - scene.ambient).reshape(len(scene.frames), -1, len(self.scale))
            starts.append(frames[0].mean(0))
            means.append(frames.mean((0, 1)))
            variances.append(frames.var((0, 1)))
            if scene.mask.any():
                in_solids = scene.frames[:, scene.mask]
                nonzero_in_solids.append(in_solids.any((0, 1)) | (scene.ambient != 0))
        still = np.zeros(len(self.scale), bool)
        if nonzero_in_solids:
            still = ~np.any(nonzero_in_solids, 0)
        centre = np.where(still, 0, np.mean(starts, 0))
        scale = np.sqrt(np.mean(variances + np.square(means - centre), 0))
        self.centre, self.still = torch.tensor(centre), torch.tensor(still, device=self.device)
        self.scale = torch.tensor(np.where(scale > 0, scale, 1.0))

    def scaled(self, scene: Scene, last: int | None = None) -> Tensor:
        """The scene's frames, or so many last ones, as the networks see them."""
        frames = scene.frames if last is None else scene.frames[max(len(scene.frames) - last, 0) :]
        return self.padding.padded(self._normalised(frames, scene))

    def members(self, scene: Scene, count: int) -> Array:
        """As member, time, y, x, channel: ways that the run may go on, on the coarse grid.

        The same scene always gets the same members.
        """
        return np.asarray(self._members(scene, count, paired=False).members.cpu().numpy())

    def ensemble(self, scene: Scene) -> Ensemble:
        """What a forecast needs of the members. All else of them stays on the device."""
        members, medians = self._members(scene, self.design.size.members, paired=True)
        median = medians.mean(0)
        stride = math.ceil(math.sqrt(members[:, 0, ..., 0].numel() / _THINNED_CELLS))
        deviation, thinned = (members - median).abs_().mean(0), members[:, :, ::stride, ::stride]
        return Ensemble(
            median.cpu().numpy(), deviation.cpu().numpy(), thinned.cpu().numpy(), stride
        )

    def next_frames(self, scene: Scene, frames: int) -> Array:
        """The median of only so many, which is quick."""
        return copied(self._members(scene, _PAIR, True, frames).medians.mean(0))

    def _members(self, scene: Scene, count: int, paired: bool, frames: int = 0) -> Drawn:
        """With no axis of samples. Paired ones have opposite noise, so that few will do.

        They go to the run's end, or on for so many `frames`. With a mirror, half are made from the
        run's mirror image.
        """
        frames = frames or self.design.times - len(scene.frames)
        mirror, random = self.design.mirror, np.random.default_rng(0)
        flipped = count // 4 * 2 if mirror else 0  # about half, in whole pairs
        parts = [self._drawn(scene, count - flipped, paired, frames, random)]
        if mirror and flipped:
            images = self._drawn(mirror.scene(scene), flipped, paired, frames, random)
            parts.append(images.new_tensor(mirror.signs) * images.flip(mirror.axis + 3))
        return Drawn(*torch.cat(parts, 1))

    @torch.inference_mode()
    def _drawn(
        self, scene: Scene, count: int, paired: bool, left: int, random: np.random.Generator
    ) -> Tensor:
        """The members, stacked on their medians."""
        padding, given = self.padding, len(scene.frames)
        point = torch.tensor(scene.point, dtype=torch.float32)
        recent = self._recent(scene, RECENT)
        geometry = padding.geometry(scene.mask)
        conditions = Conditions.of(point, geometry, recent, given).to(self.device)
        noise = random.standard_normal((1, count, *self.generator.noise_shape(left)), np.float32)
        if paired:
            noise[:, 1::2] = -noise[:, :-1:2]
        first = torch.tensor([given], device=self.device)
        at_once = max(self._frames_at_once() // left, 1)
        with half_precision(self.device):
            parts = [
                torch.cat(self.generator(conditions, first, left, part.to(self.device)))
                for part in torch.split(torch.from_numpy(noise), at_once, 1)
            ]
        frames = self.zeroed_in_solids(torch.cat(parts, 1), conditions.mask)
        return self._unscaled(padding.cropped(frames, padding.factor), scene)

    def coarsened(self, frames: Array) -> Array:
        """Frames on the grid of the members."""
        padding = self.padding
        if not len(frames):
            return frames[:, :: padding.factor, :: padding.factor]
        origin = frames[0].mean((0, 1))  # float32 would lose a small change in a large value
        coarse = shrunk(padding.padded(frames - origin), padding.factor)
        return np.asarray(origin + padding.cropped(coarse, padding.factor).numpy())

    def _recent(self, scene: Scene, last: int) -> Tensor:
        frames = self.scaled(scene, last)
        if not len(frames):
            return torch.zeros(0, *self.padding.coarse, self.design.channels)
        return shrunk(frames, self.padding.factor)

    @torch.inference_mode()
    def refined(self, scene: Scene, coarse: Array) -> Array:
        """The frames after the scene's, on its own grid, from a member or their median."""
        padding, context = self.padding, self.refiner.context
        if padding.factor == 1:
            return coarse
        coarse_padding = Padding(coarse.shape[1:3], 1, padding.coarse)
        rest = coarse_padding.padded(self._normalised(coarse, scene))
        known = torch.cat([self._recent(scene, context), rest])
        around = torch.arange(len(known) - len(rest) - context, len(known) + context)
        frames = known[around.clamp(0, len(known) - 1)].to(self.device)  # the ends are repeated
        mask = padding.padded(scene.mask[None, ..., None]).to(self.device)
        at_once, parts = self._frames_at_once(), []
        with half_precision(self.device):
            for start in range(0, len(rest), at_once):
                part = frames[None, start : start + at_once + 2 * context]
                parts.append(self.refiner(part, mask)[0])
        fine = self.zeroed_in_solids(torch.cat(parts), mask)
        return np.asarray(self._unscaled(padding.cropped(fine), scene).cpu().numpy())

    def zeroed_in_solids(self, frames: Tensor, mask: Tensor) -> Tensor:
        """The frames, with channels like velocity set to zero in wholly solid cells."""
        return frames * ~((mask == 1) & self.still)

    def _frames_at_once(self) -> int:
        cells = _CPU_CELLS if self.device.type == "cpu" else _GPU_CELLS
        return max(cells // int(np.prod(self.padding.coarse)), 1)

    def _normalised(self, frames: Array, scene: Scene) -> Array:
        return np.asarray((frames - scene.ambient - self.centre.numpy()) / self.scale.numpy())

    def _unscaled(self, frames: Tensor, scene: Scene) -> Tensor:
        origin = (self.centre + torch.tensor(scene.ambient)).to(self.device)
        return torch.addcmul(origin, frames.double(), self.scale.to(self.device))


def arrays_of(module: nn.Module) -> dict[str, NDArray[Any]]:
    """A copy of its weights, which later training does not change."""
    return {name: copied(tensor) for name, tensor in module.state_dict().items()}


def copied(tensor: Tensor) -> NDArray[Any]:
    return np.array(tensor.cpu().numpy(), order="C")


def restore(module: nn.Module, arrays: Mapping[str, NDArray[Any]]) -> None:
    module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
