"""Muon: a weight matrix steps along its gradient's momentum, made orthogonal.

torch.optim.Muon takes no convolution's kernel. It also computes in bfloat16 on every device, which
doubles the time of a training on a CPU that only emulates that.
"""

import torch
from torch import Tensor

from surrogates.device import half_precision

_MOMENTUM = 0.9
_NEWTON_SCHULZ = 3.4445, -4.775, 2.0315  # the coefficients that torch.optim.Muon has
_NEWTON_SCHULZ_STEPS = 5


@torch.no_grad()
def step(weight: Tensor, momentum: Tensor, rate: float, decay: float) -> None:
    """Changes `weight` by its gradient, with Nesterov's `momentum`, and shrinks it by `decay`."""
    assert weight.grad is not None
    momentum.lerp_(weight.grad, 1 - _MOMENTUM)
    ahead = weight.grad.lerp(momentum, _MOMENTUM).movedim(1, -1)
    direction = _orthogonal(ahead.flatten(1)).reshape(ahead.shape).movedim(-1, 1)
    weight.mul_(1 - decay).sub_(direction, alpha=rate)


def _orthogonal(matrix: Tensor) -> Tensor:
    """The matrix, with all its singular values brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    x: Tensor = matrix / (torch.linalg.norm(matrix) + 1e-12)
    with half_precision(matrix.device):
        for _ in range(_NEWTON_SCHULZ_STEPS):
            gram = x @ x.T
            x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
