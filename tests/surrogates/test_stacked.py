import pytest
import torch
from torch import nn

from surrogates.stacked import GRU, Sequences

FOLDS, WIDTH, LAYERS = 2, 5, 2


def by_torch(gru, fold, rows, first):
    """One sequence through torch's own GRU, with that fold's weights."""
    weights = {}
    for number, (weight, bias) in enumerate(zip(gru.weight[fold], gru.bias[fold], strict=True)):
        name = f"{'ih'[number % 2]}h_l{number // 2}"
        weights |= {f"weight_{name}": weight.T.cpu(), f"bias_{name}": bias[0].cpu()}
    state = first.view(LAYERS, WIDTH).cpu()
    return torch.func.functional_call(nn.GRU(WIDTH, WIDTH, LAYERS), weights, (rows.cpu(), state))[0]


@pytest.mark.parametrize("lengths", [[4], [3, 3], [1, 6, 2, 6, 3]])
def test_gru_and_its_gradient_are_torchs_for_each_fold_and_sequence(lengths, device):
    torch.manual_seed(0)
    gru = GRU(FOLDS, WIDTH, LAYERS).double().to(device)
    rows, first, probe = (
        torch.randn(FOLDS, *shape, dtype=torch.float64, device=device, requires_grad=True)
        for shape in [(sum(lengths), WIDTH), (len(lengths), LAYERS * WIDTH), (sum(lengths), WIDTH)]
    )

    ours = gru(rows, Sequences(lengths, device), first)

    theirs = torch.stack(
        [
            torch.cat(
                [by_torch(gru, f, own, first[f, n]) for n, own in enumerate(rows[f].split(lengths))]
            )
            for f in range(FOLDS)
        ]
    ).to(device)
    torch.testing.assert_close(ours, theirs)
    inputs = rows, first, gru.weight, gru.bias
    torch.testing.assert_close(*(torch.autograd.grad(y, inputs, probe) for y in (ours, theirs)))
