"""The two ways in which weights are changed by their gradients: Adam and Muon.

A rate may be a tensor on the weights' device, so that a GPU can replay the step with another.
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from surrogates.device import half_precision

_MOMENTUM = 0.9
_NEWTON_SCHULZ = 3.4445, -4.775, 2.0315  # the coefficients that torch.optim.Muon has
_NEWTON_SCHULZ_STEPS = 5


class Adam:
    """torch's AdamW, by its function. Its class imports torch's compiler, which takes seconds."""

    def __init__(
        self, weights: Iterable[Tensor], betas: tuple[float, float] = (0.9, 0.999), decay: float = 0
    ) -> None:
        self.weights, self._betas, self._decay = list(weights), betas, decay
        self.means = [torch.zeros_like(weight) for weight in self.weights]
        self.squares = [torch.zeros_like(weight) for weight in self.weights]
        self.counts = [torch.zeros((), device=weight.device) for weight in self.weights]

    @torch.no_grad()
    def step(self, rate: Tensor | float) -> None:
        adamw(
            self.weights,
            [_gradient(weight) for weight in self.weights],
            self.means,
            self.squares,
            [],
            self.counts,
            fused=True,
            amsgrad=False,
            beta1=self._betas[0],
            beta2=self._betas[1],
            lr=rate,
            weight_decay=self._decay,
            eps=1e-8,
            maximize=False,
        )


@torch.no_grad()
def muon_step(
    weight: Tensor,
    momentum: Tensor,
    rate: Tensor | float,
    decay: Tensor | float,
    is_stack: bool = False,
) -> None:
    """Moves `weight` along its gradient's `momentum`, made orthogonal, and shrinks it by `decay`.

    It is a matrix, a convolution's kernel or, with `is_stack`, a matrix in its last two axes.
    torch.optim.Muon takes only the first. It also computes in bfloat16 on every device, which
    doubles the time of a training on a CPU that only emulates that.
    """
    momentum.lerp_(_gradient(weight), 1 - _MOMENTUM)
    ahead = _gradient(weight).lerp(momentum, _MOMENTUM)  # Nesterov's
    if is_stack:
        direction = _orthogonal(ahead.flatten(0, -3)).reshape(ahead.shape)
    else:
        ahead = ahead.movedim(1, -1)
        direction = _orthogonal(ahead.flatten(1)[None]).reshape(ahead.shape).movedim(-1, 1)
    weight.mul_(1 - decay).sub_(direction * rate)


def _gradient(weight: Tensor) -> Tensor:
    assert weight.grad is not None
    return weight.grad


def _orthogonal(matrices: Tensor) -> Tensor:
    """Each matrix, with all its singular values brought near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT.contiguous()).mT
    a, b, c = _NEWTON_SCHULZ
    x: Tensor = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    with half_precision(matrices.device):
        for _ in range(_NEWTON_SCHULZ_STEPS):
            gram = torch.bmm(x, x.mT)
            x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.to(matrices.dtype)
