import numpy as np
import torch
from sklearn.gaussian_process.kernels import Matern

from surrogates.gaussian import kernel, tuning
from surrogates.gaussian.kernel import Kernel


def test_covariance_without_its_linear_part_is_materns_plus_one():
    settings = kernel.blank_settings(1, 1, 4)[0, 0]
    settings[:, 4:8] = -np.inf
    inputs = torch.tensor(np.random.default_rng(0).normal(size=(1, 9, 4)))
    placed = Kernel.of(settings).placed(inputs)
    expected = Matern(length_scale=4, nu=2.5)(inputs[0].numpy()) + 1
    np.testing.assert_allclose(kernel.between(placed, placed)[0], expected, atol=1e-9)


def test_written_out_gradient_of_the_left_out_loss_is_its_slope():
    torch.manual_seed(0)
    lengths, curves, runs, inputs, channels = 2, 2, 7, 3, 2
    settings, *data = (
        torch.randn(lengths, curves, *shape, dtype=torch.float64)
        for shape in [(3 * inputs + 3,), (runs, inputs), (runs, channels, 2), (runs, channels, 4)]
    )

    def loss(settings):
        return tuning._left_out_loss(Kernel.of(settings), torch.full((curves,), 0.01), *data)

    assert torch.autograd.gradcheck(loss, (0.5 * settings).requires_grad_())
