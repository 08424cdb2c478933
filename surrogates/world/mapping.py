"""From noise and conditions to a style for each frame."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from surrogates.world.layers import activated, dense, full_precision

STREAMS = 8
KAISER_BETA = 6.0


def filter_bank(lengths: tuple[int, ...]) -> Tensor:
    """As filter, tap: low-pass filters of unit energy, each cut off at 1 / its length."""
    bank = np.zeros((len(lengths), max(lengths)))
    for row, length in zip(bank, lengths, strict=True):
        lags = np.arange(length) - length // 2
        taps = np.kaiser(length, KAISER_BETA) * np.sinc(2 * lags / length)
        row[(len(row) - length) // 2 :][:length] = taps / np.linalg.norm(taps)
    return torch.tensor(bank, dtype=torch.float32)


class Mapping(nn.Module):
    bank: Tensor

    def __init__(self, lengths: tuple[int, ...], conditions: int, width: int) -> None:
        super().__init__()
        self.register_buffer("bank", filter_bank(lengths))
        self.first = dense(STREAMS * len(lengths) + conditions, width)
        with torch.no_grad():  # at first the conditions should count for more than the noise
            self.first.weight[:, : STREAMS * len(lengths)] *= 0.3
        self.second = dense(width, width)

    @property
    def taps(self) -> int:
        return self.bank.shape[1]

    def forward(self, noise: Tensor, conditions: Tensor) -> Tensor:
        """noise: sample, time + taps - 1, stream. conditions and result: sample, time, feature."""
        with full_precision(noise.device):  # time needs more than 8 bits
            filtered = (noise.unfold(1, self.taps, 1) @ self.bank.T).flatten(2)
            hidden = activated(self.first(torch.cat([filtered, conditions], -1)))
            return activated(self.second(hidden))


def decimated(styles: Tensor) -> Tensor:
    """Every other frame's, from the first, low-passed."""
    return F.avg_pool1d(styles.mT, 3, 2, 1, count_include_pad=False).mT
