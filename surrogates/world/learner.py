"""One network in training: its optimiser, its moving average and, if it has one, its critic."""

import copy
import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from surrogates.world.layers import halved_precision
from surrogates.world.player import Arrays, Player, part
from surrogates.world.presets import RECIPES
from surrogates.world.tasks import Attempt, Task

R1_EVERY = 16
_WARM_UP = 50  # steps


class Learner:
    def __init__(self, task: Task, device: torch.device) -> None:
        self.task, self.device, recipe = task, device, task.recipe
        self.players = {"generator": Player(copy.deepcopy(task.average), recipe, recipe.rate)}
        if recipe.adversarial:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(1)
                critic = task.critic().to(device)
            rate = task.critic_rate * R1_EVERY / (R1_EVERY + 1)
            self.players["critic"] = Player(critic, RECIPES["paper"], rate)

    def step(self, number: int, share: float, random: np.random.Generator) -> None:
        """`share` of the phase is done."""
        recipe, generator = self.task.recipe, self.players["generator"]
        critic = self.players.get("critic")
        with halved_precision(self.device):
            attempt = self.task.attempt(generator.network, random)
            loss = recipe.fidelity * attempt.loss
            if critic:
                verdict = critic.network(attempt.fake, *attempt.shown)
                loss = loss + recipe.adversarial * F.softplus(-verdict).mean()
        annealed = min((number + 1) / _WARM_UP, 1) * (1 + math.cos(math.pi * share)) / 2
        generator.descend(loss, annealed if recipe.annealed else 1.0)
        if critic:
            critic.descend(self._critic_loss(critic.network, attempt, number))
        decay = recipe.average ** max(recipe.ramp / (number + 1), 1)
        with torch.no_grad():
            for mean, weight in zip(self.task.average.parameters(), generator.weights, strict=True):
                mean.lerp_(weight, 1 - decay)

    def _critic_loss(self, critic: nn.Module, attempt: Attempt, number: int) -> Tensor:
        """The non-saturating logistic loss, with R1 every so often."""
        with halved_precision(self.device):
            real, fake = (critic(x.detach(), *attempt.shown) for x in (attempt.real, attempt.fake))
        loss = F.softplus(-real).mean() + F.softplus(fake).mean()
        if number % R1_EVERY:
            return loss
        frames = attempt.real.detach().requires_grad_()
        (slope,) = torch.autograd.grad(
            critic(frames, *attempt.shown).sum(), frames, create_graph=True
        )
        return loss + R1_EVERY * slope.square().flatten(1).sum(1).mean() / 2

    def arrays(self) -> dict[str, NDArray[Any]]:
        players = self.players.items()
        return {f"{name}/{key}": a for name, one in players for key, a in one.arrays().items()}

    def restore(self, arrays: Arrays) -> None:
        for name, player in self.players.items():
            player.restore(part(name, arrays))
