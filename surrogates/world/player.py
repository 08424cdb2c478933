"""A network with its optimiser."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from surrogates.world.layers import halved_precision
from surrogates.world.model import arrays_of, restore
from surrogates.world.presets import Recipe

_MAPPING_RATE = 0.01  # of the others', where rates are equalised
_MOMENTUM = 0.9
_NEWTON_SCHULZ = 3.4445, -4.775, 2.0315  # the quintic of torch.optim.Muon

Arrays = Mapping[str, NDArray[Any]]


class Player:
    """AdamW or, for the hidden layers of a recipe that asks for it, Muon."""

    def __init__(self, network: nn.Module, recipe: Recipe, rate: float) -> None:
        self.network, self.recipe, self.weights = network, recipe, list(network.parameters())
        self.momenta: dict[Tensor, Tensor] = {}
        groups: dict[float, list[Tensor]] = {}
        for name, weight in network.named_parameters():
            if recipe.muon_rate and name.endswith("weight") and not name.startswith("head"):
                self.momenta[weight] = torch.zeros_like(weight)
            else:
                share = _equalising(name, weight) if recipe.equalised else 1.0
                groups.setdefault(rate * share, []).append(weight)
        self.rates = list(groups)
        self.adam = torch.optim.AdamW(
            [{"params": weights} for weights in groups.values()],
            betas=recipe.betas,
            weight_decay=recipe.weight_decay,
            fused=True,
        )

    def descend(self, loss: Tensor, pace: float = 1.0) -> None:
        """`pace` multiplies the learning rates."""
        for group, rate in zip(self.adam.param_groups, self.rates, strict=True):
            group["lr"] = pace * rate
        self.network.zero_grad()
        torch.autograd.backward(loss, inputs=self.weights)
        if self.recipe.annealed:
            nn.utils.clip_grad_norm_(self.weights, 1.0, foreach=True)
        self.adam.step()
        self._muon(pace * self.recipe.muon_rate)

    @torch.no_grad()
    def _muon(self, rate: float) -> None:
        """Nesterov's momentum, made orthogonal. torch.optim.Muon takes no convolution's kernel."""
        for weight, momentum in self.momenta.items():
            assert weight.grad is not None
            momentum.lerp_(weight.grad, 1 - _MOMENTUM)
            ahead = weight.grad.lerp(momentum, _MOMENTUM).movedim(1, -1)
            step = _orthogonal(ahead.flatten(1)).reshape(ahead.shape).movedim(-1, 1)
            weight.mul_(1 - rate * self.recipe.weight_decay).sub_(step, alpha=rate)

    def arrays(self) -> dict[str, NDArray[Any]]:
        moments = {
            f"moments/{number}/{name}": np.array(tensor.cpu().numpy(), order="C")
            for number, weight in enumerate(self.weights)
            for name, tensor in self._moments(weight).items()
        }
        return moments | {f"weights/{name}": a for name, a in arrays_of(self.network).items()}

    def restore(self, arrays: Arrays) -> None:
        restore(self.network, part("weights", arrays))
        for number, weight in enumerate(self.weights):
            for name, array in part(f"moments/{number}", arrays).items():
                # Adam's fused kernel takes the moments to be laid out in memory as the weight is.
                blank = weight.new_empty(()) if name == "step" else torch.empty_like(weight)
                self._moments(weight).setdefault(name, blank).copy_(torch.tensor(array))

    def _moments(self, weight: Tensor) -> dict[str, Tensor]:
        return {"muon": self.momenta[weight]} if weight in self.momenta else self.adam.state[weight]


def _orthogonal(matrix: Tensor) -> Tensor:
    """With all its singular values brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    x: Tensor = matrix / (torch.linalg.norm(matrix) + 1e-12)
    with halved_precision(matrix.device):
        for _ in range(5):
            gram = x @ x.T
            x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def _equalising(name: str, weight: Tensor) -> float:
    """With Adam, scaling a weight by 1 / sqrt(fan-in) as it is used is scaling its rate so."""
    fan_in = weight[0].numel() if name.endswith("weight") else 1
    return (_MAPPING_RATE if name.startswith("mapping") else 1.0) / math.sqrt(fan_in)


def part(prefix: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    cut = len(prefix) + 1
    return {key[cut:]: array for key, array in arrays.items() if key[:cut] == f"{prefix}/"}
