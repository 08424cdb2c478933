"""One step of training: the optimisers, the discriminator's loss and the moving average."""

import copy
import itertools
import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from surrogates.device import half_precision
from surrogates.optimisers import Adam, muon_step
from surrogates.replayed import Replayed
from surrogates.world.model import arrays_of, copied, restore
from surrogates.world.presets import RECIPES, Recipe
from surrogates.world.tasks import BatchOutput, Task

R1_EVERY = 16  # steps between penalties on the discriminator's gradient
_WARM_UP = 50  # steps
_MAPPING_RATE = 0.01  # of the others', where rates are equalised

Arrays = Mapping[str, NDArray[Any]]


class TaskTrainer:
    """It trains a copy of one stage's network, against a discriminator if the recipe has one.

    The model's own network follows the copy as a moving average.
    """

    def __init__(self, task: Task, device: torch.device) -> None:
        self.task, self.device = task, device
        self.generator = Optimiser(copy.deepcopy(task.average), task.recipe, task.recipe.rate)
        self.discriminator: Optimiser | None = None
        if task.recipe.adversarial:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(1)
                network = task.new_discriminator().to(device)
            rate = task.discriminator_rate * R1_EVERY / (R1_EVERY + 1)
            self.discriminator = Optimiser(network, RECIPES["paper"], rate)
        self._steps = {  # by whether the discriminator's gradient is penalised
            penalised: Replayed(partial(self._step, penalised), device)
            for penalised in (False, True)
        }

    def step(self, number: int, done: float, random: np.random.Generator) -> None:
        """Train on one batch. `done` is the share of the phase that is over."""
        recipe, rate_share = self.task.recipe, 1.0
        if recipe.annealed:
            warmed_up = min((number + 1) / _WARM_UP, 1)
            rate_share = warmed_up * (1 + math.cos(math.pi * done)) / 2
        decay = recipe.average_decay ** max(recipe.average_ramp / (number + 1), 1)
        step = self._steps[self.discriminator is not None and number % R1_EVERY == 0]
        step(torch.tensor(rate_share), torch.tensor(1 - decay), *self.task.drawn(random))

    def _step(
        self, penalised: bool, rate_share: Tensor, share_of_average: Tensor, *batch: Tensor
    ) -> None:
        recipe, discriminator = self.task.recipe, self.discriminator
        with half_precision(self.device):
            output = self.task.run_batch(self.generator.network, *batch)
            loss = recipe.fidelity * output.loss
            if discriminator:
                logits = discriminator.network(output.fake, *output.shown)
                loss = loss + recipe.adversarial * F.softplus(-logits).mean()
        self.generator.descend(loss, rate_share)
        if discriminator:
            discriminator.descend(
                self._discriminator_loss(discriminator.network, output, penalised)
            )
        with torch.no_grad():
            means = self.task.average.parameters()
            for mean, weight in zip(means, self.generator.weights, strict=True):
                mean.lerp_(weight, share_of_average)

    def _discriminator_loss(
        self, network: nn.Module, output: BatchOutput, penalised: bool
    ) -> Tensor:
        """The non-saturating logistic loss, with the R1 penalty if it is `penalised`."""
        with half_precision(self.device):
            real = network(output.real.detach(), *output.shown)
            fake = network(output.fake.detach(), *output.shown)
        loss = F.softplus(-real).mean() + F.softplus(fake).mean()
        if not penalised:
            return loss
        frames = output.real.detach().requires_grad_()
        logits = network(frames, *output.shown)
        (slope,) = torch.autograd.grad(logits.sum(), frames, create_graph=True)
        return loss + R1_EVERY * slope.square().flatten(1).sum(1).mean() / 2

    def _by_stored_name(self) -> dict[str, "Optimiser"]:
        optimisers = {"generator": self.generator}
        if self.discriminator:
            optimisers["critic"] = self.discriminator
        return optimisers

    def arrays(self) -> Arrays:
        return nested({name: one.arrays() for name, one in self._by_stored_name().items()})

    def restore(self, arrays: Arrays) -> None:
        for name, optimiser in self._by_stored_name().items():
            optimiser.restore(part(name, arrays))


class Optimiser:
    """It changes one network's weights by AdamW or, where the recipe asks for it, by Muon."""

    def __init__(self, network: nn.Module, recipe: Recipe, rate: float) -> None:
        self.network, self.recipe, self.weights = network, recipe, list(network.parameters())
        self.momenta: dict[Tensor, Tensor] = {}  # of the weights that Muon changes
        groups: dict[float, list[Tensor]] = {}  # by rate
        for name, weight in network.named_parameters():
            hidden = name.endswith("weight") and not name.startswith("head")
            if recipe.muon_rate and hidden:
                self.momenta[weight] = torch.zeros_like(weight)
            else:
                share = _equalised_share(name, weight) if recipe.equalised else 1.0
                groups.setdefault(rate * share, []).append(weight)
        self.adams = {
            rate: Adam(weights, recipe.betas, recipe.weight_decay)
            for rate, weights in groups.items()
        }

    def descend(self, loss: Tensor, rate_share: Tensor | float = 1.0) -> None:
        """Take one step down the loss. `rate_share` multiplies the learning rates."""
        self.network.zero_grad()
        torch.autograd.backward(loss, inputs=self.weights)
        if self.recipe.annealed:
            nn.utils.clip_grad_norm_(self.weights, 1.0, foreach=True)
        for usual, adam in self.adams.items():
            adam.step(rate_share * usual)
        rate = rate_share * self.recipe.muon_rate
        decay = rate * self.recipe.weight_decay
        for weight, momentum in self.momenta.items():
            muon_step(weight, momentum, rate, decay)

    def arrays(self) -> Arrays:
        moments = {f"moments/{n}": copied(tensor) for n, tensor in enumerate(self._moments())}
        return moments | nested({"weights": arrays_of(self.network)})

    def restore(self, arrays: Arrays) -> None:
        restore(self.network, part("weights", arrays))
        for number, tensor in enumerate(self._moments()):
            tensor.copy_(torch.tensor(arrays[f"moments/{number}"]))

    def _moments(self) -> list[Tensor]:
        of_adams = ((*one.means, *one.squares, *one.counts) for one in self.adams.values())
        return [*self.momenta.values(), *itertools.chain(*of_adams)]


def _equalised_share(name: str, weight: Tensor) -> float:
    """The weight's share of the rate. With Adam, this acts like scaling it as it is used."""
    fan_in = weight[0].numel() if name.endswith("weight") else 1
    return (_MAPPING_RATE if name.startswith("mapping") else 1.0) / math.sqrt(fan_in)


def nested(parts: Mapping[str, Arrays]) -> dict[str, NDArray[Any]]:
    """The arrays of all parts, each under its part's name and a slash."""
    return {f"{name}/{key}": array for name, one in parts.items() for key, array in one.items()}


def part(name: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    """Undo `nested`, for one part."""
    prefix = f"{name}/"
    return {
        key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)
    }
