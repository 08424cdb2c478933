"""What each stage is trained to do: its batches, its loss and its discriminator."""

from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from surrogates.world import conditions as told
from surrogates.world.clips import Clips, Windows
from surrogates.world.critics import ClipCritic, FrameCritic
from surrogates.world.layers import enlarged, full_precision, shrunk
from surrogates.world.model import WorldNetwork
from surrogates.world.presets import Recipe
from surrogates.world.scene import MOST_SOLIDS

# At 0.5 the loss is the CRPS, which cannot tell where one member is if the other is right.
SPREAD_REWARD = 0.475
SOLID_WEIGHT = 0.2
MOTION_WEIGHT = 0.2  # of the same loss on changes from frame to frame, or members would flicker
_BLEMISH = 0.04  # of a coarse value
_FINE_FRAMES = 4  # that stage 2's discriminator sees together
_BLIND_SHARE = 0.9  # of samples for which it is not shown the coarse ones


class Attempt(NamedTuple):
    loss: Tensor  # against the true frames
    real: Tensor
    fake: Tensor
    shown: tuple[Tensor, ...]  # to the discriminator, after the frames


class Task(Protocol):
    recipe: Recipe
    average: nn.Module  # the model's own network, which follows the one in training
    critic_rate: float

    def critic(self) -> nn.Module: ...

    def attempt(self, network: nn.Module, random: np.random.Generator) -> Attempt: ...


def ensemble_loss(members: Tensor, truth: Tensor, reward: float = SPREAD_REWARD) -> Tensor:
    """For each value, from two members on the second axis. Plain L1 would reward zero spread."""
    a, b = members.unbind(1)
    return ((a - truth).abs() + (b - truth).abs()) / 2 - reward * (a - b).abs()


def _by_channel(losses: Tensor) -> Tensor:
    return losses.flatten(0, -3).mean(0).mean(0)


def _balanced(losses: Tensor) -> Tensor:
    """Their mean, weighted so that a like share off any channel's loss counts about alike."""
    sizes = losses.detach()
    return (losses * sizes.mean() / (0.9 * sizes + 0.1 * sizes.mean() + 1e-12)).mean()


class Continuing:
    """Stage 1."""

    critic_rate = 0.002

    def __init__(self, world: WorldNetwork, clips: Clips, recipe: Recipe) -> None:
        self.world, self.clips, self.recipe = world, clips, recipe
        self.average: nn.Module = world.generator
        size = world.design.size
        self.frames = min(size.clip if recipe.adversarial else size.window, world.design.times // 2)

    def critic(self) -> nn.Module:
        design, informed = self.world.design, self.recipe.informed
        channels = design.channels * (1 + informed) + 1
        vector = design.coordinates + informed * told.TIME_FEATURES
        return ClipCritic(design.size, self.world.canvas.coarse, self.frames, channels, vector)

    def attempt(self, network: nn.Module, random: np.random.Generator) -> Attempt:
        batch, members = self.drawn(network, random)
        conditions, loss = batch.conditions, members.new_zeros(())
        if self.recipe.fidelity:
            values = _by_channel(ensemble_loss(members, batch.frames))
            motion = _by_channel(ensemble_loss(members.diff(dim=2), batch.frames.diff(dim=1)))
            loss = _balanced(values + MOTION_WEIGHT * motion) + self._in_solids(members, batch)
        images, vector = conditions.mask, conditions.point
        if self.recipe.informed and self.recipe.adversarial:
            time = told.time_features(
                batch.first[:, None], conditions.given, self.world.design.times
            )
            images = torch.cat([images, conditions.anchor], -1)
            vector = torch.cat([vector, time[:, 0]], -1)
        return Attempt(loss, batch.frames, members[:, 0], (images, vector))

    def drawn(self, network: nn.Module, random: np.random.Generator) -> tuple[Windows, Tensor]:
        batch = self.clips.windows(random, self.frames, self.recipe.stretch)
        shape = self.world.generator.noise_shape(self.frames)
        count = 2 if self.recipe.fidelity else 1
        noise = torch.from_numpy(random.standard_normal((len(batch.first), count, *shape), "f4"))
        members = network(batch.conditions, batch.first, self.frames, noise.to(self.world.device))
        return batch, self.world.at_rest_in(members, batch.conditions.mask[:, None, None])

    def _in_solids(self, members: Tensor, batch: Windows) -> Tensor | float:
        """The same loss on each solid's mean, which its few cells would hardly weigh on."""
        channels = list(self.world.design.solid_loss)
        if not channels:
            return 0.0
        solids = batch.conditions.geometry[..., 2].long()
        cells = F.one_hot(solids, MOST_SOLIDS + 1)[..., 1:].float()
        sizes = cells.sum((1, 2), keepdim=True)
        errors = (members - batch.frames[:, None])[..., channels]
        with full_precision(members.device):
            means = torch.einsum("smtyxc,syxk->smtck", errors, cells / sizes.clamp(min=1))
        losses = ensemble_loss(means, means.new_zeros(())).mean((1, 2))
        return SOLID_WEIGHT * losses.sum() / (sizes > 0).sum().clamp(min=1)


class Refining:
    """Stage 2, on real coarse frames."""

    critic_rate = 0.003

    def __init__(self, world: WorldNetwork, clips: Clips, recipe: Recipe) -> None:
        self.world, self.clips, self.recipe = world, clips, recipe
        self.average: nn.Module = world.refiner
        self.frames = _FINE_FRAMES if recipe.adversarial else 2

    def critic(self) -> nn.Module:
        design, canvas = self.world.design, self.world.canvas
        channels = 2 * (self.frames + design.size.context) * design.channels + 1
        return FrameCritic(design.size, tuple(canvas.factor * s for s in canvas.coarse), channels)

    def attempt(self, network: nn.Module, random: np.random.Generator) -> Attempt:
        coarse, mask, real = self.clips.pairs(random, self.frames)
        coarse = coarse + self._blemishes(coarse, mask, random)
        fake = self.world.at_rest_in(network(coarse, mask), mask[:, None])
        shown: tuple[Tensor, ...] = ()
        if self.recipe.adversarial:
            sees = torch.from_numpy(random.random((len(real), 1, 1, 1, 1)) > _BLIND_SHARE)
            shown = enlarged(coarse, self.world.canvas.factor) * sees.to(real.device), mask
        off = (fake - real).abs()
        loss = off.mean()
        if channels := list(self.world.design.solid_loss):
            in_solids = (off[..., channels] * mask[:, None]).mean((1, -1)).sum()
            loss = loss + SOLID_WEIGHT * in_solids / mask.sum().clamp(min=1)
        return Attempt(loss, real, fake, shown)

    def _blemishes(self, coarse: Tensor, mask: Tensor, random: np.random.Generator) -> Tensor:
        """Stage 1 is least exact in cells that are part solid. Stage 2 must learn to doubt them."""
        share = shrunk(mask, self.world.canvas.factor)[:, None]
        common = random.standard_normal((*coarse.shape[:2], 1, 1, coarse.shape[-1]), "f4")
        noise = torch.from_numpy(common + random.standard_normal(coarse.shape, "f4"))
        size = _BLEMISH * self.recipe.fidelity * ((share > 0) & (share < 1))
        return size * noise.to(coarse.device) * coarse
