import torch

from surrogates.base import SurrogateSizes
from surrogates.seq2seq import Seq2Seq


def test_network_leaves_none_of_its_work_on_the_cpu():
    """The meta device refuses to mix with the CPU, as a GPU does."""
    layout = SurrogateSizes(
        parameters=2, times=25, groups=(1, 2), negligible=(1e-3, 1e-3), windows=(0, 0)
    )
    network, meta = Seq2Seq(layout), torch.device("meta")
    network.move_to(meta)
    points, inputs, values = (
        torch.zeros(shape, device=meta) for shape in [(5, 2), (5, 25, 9), (5, 25, 3)]
    )

    mean, spread, _ = network(points, inputs, values, torch.arange(5), torch.zeros(5, 1, dtype=int))

    assert mean.is_meta and spread.is_meta
