"""What each stage is trained to do: its batches, its loss and its discriminator."""

from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from surrogates.device import full_precision
from surrogates.world.batches import BatchSource, CoarseBatch
from surrogates.world.conditions import TIME_FEATURES, Conditions, time_features
from surrogates.world.discriminators import ClipDiscriminator, FrameDiscriminator
from surrogates.world.layers import enlarged, shrunk
from surrogates.world.model import WorldNetwork
from surrogates.world.networks import Drawn
from surrogates.world.presets import Recipe
from surrogates.world.scene import MOST_SOLIDS

# How much the loss rewards two members for differing. The continuous ranked probability score
# (CRPS) cannot tell where one member is if the other is right, so training rewards a little less.
CRPS_REWARD = 0.5
SPREAD_REWARD = 0.475
SOLID_WEIGHT = 0.2  # of the loss on the values inside solids
MOTION_WEIGHT = 0.2  # of the same loss on changes from frame to frame, or members would flicker
_EDGE_NOISE = 0.04  # of a coarse value, in cells that are part solid
_FINE_FRAMES = 4  # that stage 2's discriminator sees together
_COARSE_HIDDEN = 0.9  # the share of samples for which it is not shown the coarse ones


class BatchOutput(NamedTuple):
    """What a network makes of one batch."""

    loss: Tensor  # against the true frames
    real: Tensor  # sample, time, y, x, channel
    fake: Tensor  # the network's frames, in the same shape
    shown: tuple[Tensor, ...]  # what the discriminator is given besides the frames


class Task(Protocol):
    """The training problem of one stage."""

    recipe: Recipe
    average: nn.Module  # the model's own network, a moving average of the one in training
    discriminator_rate: float

    def new_discriminator(self) -> nn.Module:
        """An untrained discriminator for this stage's frames."""

    def drawn(self, random: np.random.Generator) -> list[Tensor]:
        """A random batch, on the CPU. Its tensors have the same shapes every time."""

    def run_batch(self, network: nn.Module, *batch: Tensor) -> BatchOutput:
        """Give the network such a batch, once that is on its device. See `Replayed`."""


def ensemble_loss(members: Tensor, truth: Tensor, reward: float = SPREAD_REWARD) -> Tensor:
    """Each value's loss, from two members on the second axis. Plain L1 would reward zero spread."""
    a, b = members.unbind(1)
    return ((a - truth).abs() + (b - truth).abs()) / 2 - reward * (a - b).abs()


def _by_channel(losses: Tensor) -> Tensor:
    """The mean over all axes but the last."""
    return losses.flatten(0, -3).mean(0).mean(0)


def _balanced(losses: Tensor) -> Tensor:
    """The channels' mean loss, weighted so that 1% off any one of them counts about the same."""
    sizes = losses.detach()
    return (losses * sizes.mean() / (0.9 * sizes + 0.1 * sizes.mean() + 1e-12)).mean()


def _with_a_solid_loss(world: WorldNetwork, values: Tensor) -> Tensor:
    """Those channels of the values."""
    return torch.stack([values[..., channel] for channel in world.design.solid_loss], -1)


class GeneratorTask:
    """Stage 1's task is to continue a run on the coarse grid."""

    discriminator_rate = 0.002

    def __init__(self, world: WorldNetwork, batches: BatchSource, recipe: Recipe) -> None:
        self.world, self.batches, self.recipe = world, batches, recipe
        self.average: nn.Module = world.generator
        size = world.design.size
        self.frames = min(size.clip if recipe.adversarial else size.window, world.design.times // 2)

    def new_discriminator(self) -> nn.Module:
        design = self.world.design
        channels, vector = design.channels + 1, design.coordinates  # the frames and the mask
        if self.recipe.sees_prefix:  # and the baseline and the time
            channels, vector = channels + design.channels, vector + TIME_FEATURES
        return ClipDiscriminator(
            design.size, self.world.padding.coarse, self.frames, channels, vector
        )

    def drawn(self, random: np.random.Generator) -> list[Tensor]:
        batch = self.batches.coarse_batch(random, self.frames, self.recipe.stretch)
        shape = self.world.generator.noise_shape(self.frames)
        count = 2 if self.recipe.fidelity else 1
        noise = torch.from_numpy(random.standard_normal((len(batch.first), count, *shape), "f4"))
        return [*batch.conditions, batch.first, batch.frames, noise]

    def run_batch(self, network: nn.Module, *drawn: Tensor) -> BatchOutput:
        batch, (members, medians) = self.generate(network, *drawn)
        conditions, loss = batch.conditions, members.new_zeros(())
        if self.recipe.fidelity:
            values = _by_channel(ensemble_loss(members, batch.frames))
            motion = _by_channel(ensemble_loss(members.diff(dim=2), batch.frames.diff(dim=1)))
            median = _by_channel((medians - batch.frames[:, None]).abs())
            loss = _balanced(values + MOTION_WEIGHT * motion + median)
            loss = loss + self._loss_in_solids(members, batch, SPREAD_REWARD)
            loss = loss + self._loss_in_solids(medians, batch, 0.0)
        images, vector = conditions.mask, conditions.point
        if self.recipe.sees_prefix and self.recipe.adversarial:
            times = self.world.design.times
            time = time_features(batch.first[:, None], conditions.given, times)
            images = torch.cat([images, conditions.baseline], -1)
            vector = torch.cat([vector, time[:, 0]], -1)
        return BatchOutput(loss, batch.frames, members[:, 0], (images, vector))

    def generate(self, network: nn.Module, *drawn: Tensor) -> tuple[CoarseBatch, Drawn]:
        """The batch, and the network's frames."""
        *conditions, first, frames, noise = drawn
        batch = CoarseBatch(Conditions(*conditions), first, frames)
        made = network(batch.conditions, first, self.frames, noise)
        mask = batch.conditions.mask[:, None, None]
        return batch, Drawn(*(self.world.zeroed_in_solids(one, mask) for one in made))

    def _loss_in_solids(self, members: Tensor, batch: CoarseBatch, reward: float) -> Tensor | float:
        """The same loss on each solid's mean, which its few cells would hardly weigh on."""
        if not self.world.design.solid_loss:
            return 0.0
        numbers = torch.arange(1, MOST_SOLIDS + 1, device=members.device)
        cells = (batch.conditions.geometry[..., 2:] == numbers).float()  # sample, y, x, solid
        sizes = cells.sum((1, 2), keepdim=True)
        errors = _with_a_solid_loss(self.world, members - batch.frames[:, None])
        with full_precision(members.device):
            means = torch.einsum("smtyxc,syxk->smtck", errors, cells / sizes.clamp(min=1))
        losses = ensemble_loss(means, means.new_zeros(()), reward).mean((1, 2))
        return SOLID_WEIGHT * losses.sum() / (sizes > 0).sum().clamp(min=1)


class RefinerTask:
    """Stage 2's task is to make the fine frames from the real coarse ones."""

    discriminator_rate = 0.003

    def __init__(self, world: WorldNetwork, batches: BatchSource, recipe: Recipe) -> None:
        self.world, self.batches, self.recipe = world, batches, recipe
        self.average: nn.Module = world.refiner
        self.frames = _FINE_FRAMES if recipe.adversarial else 2

    def new_discriminator(self) -> nn.Module:
        design, padding = self.world.design, self.world.padding
        channels = 2 * (self.frames + design.size.context) * design.channels + 1
        fine = tuple(padding.factor * side for side in padding.coarse)
        return FrameDiscriminator(design.size, fine, channels)

    def drawn(self, random: np.random.Generator) -> list[Tensor]:
        coarse, mask, real = self.batches.fine_batch(random, self.frames)
        sees = torch.from_numpy(random.random((len(real), 1, 1, 1, 1)) > _COARSE_HIDDEN)
        return [coarse + self._edge_noise(coarse, mask, random), mask, real, sees]

    def run_batch(self, network: nn.Module, *drawn: Tensor) -> BatchOutput:
        coarse, mask, real, sees = drawn
        fake = self.world.zeroed_in_solids(network(coarse, mask), mask[:, None])
        shown: tuple[Tensor, ...] = ()
        if self.recipe.adversarial:
            shown = enlarged(coarse, self.world.padding.factor) * sees, mask
        errors = (fake - real).abs()
        loss = errors.mean()
        if self.world.design.solid_loss:
            in_solids = (_with_a_solid_loss(self.world, errors) * mask[:, None]).mean((1, -1)).sum()
            loss = loss + SOLID_WEIGHT * in_solids / mask.sum().clamp(min=1)
        return BatchOutput(loss, real, fake, shown)

    def _edge_noise(self, coarse: Tensor, mask: Tensor, random: np.random.Generator) -> Tensor:
        """Noise for the cells that are part solid, where stage 1 is least exact.

        It teaches stage 2 not to rely on them.
        """
        share = shrunk(mask, self.world.padding.factor)[:, None]
        common = random.standard_normal((*coarse.shape[:2], 1, 1, coarse.shape[-1]), "f4")
        noise = torch.from_numpy(common + random.standard_normal(coarse.shape, "f4"))
        size = _EDGE_NOISE * self.recipe.fidelity * ((share > 0) & (share < 1))
        return size * noise * coarse
