"""A prefix as the few numbers that a Gaussian process takes."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from surrogates.base import Runs, SurrogateSizes, stretched

CHANNELS = 3  # of each curve, to summarise a prefix by
NEIGHBOURS = 12  # channels at most, whose summaries one curve's process takes
_SUMMARIES = 7  # numbers for each of those channels
_RECENT_PARTS = 25  # the last of this many parts of a run counts as recent
_CONSTANT = 1e-12  # an input that varies less is left out


class Summary(NamedTuple):
    """What is taken from some prefixes."""

    inputs: Tensor  # fold, curve, run, input; before any scaling
    latest: Tensor  # fold, channel, run, 2: the last value and the recent mean; 0 if there is none

    def scaling(self) -> tuple[Tensor, Tensor]:
        """The centre of these runs' inputs, and what gives them a deviation of 1."""
        centre = self.inputs.mean(2, keepdim=True)
        deviation = (self.inputs - centre).square().mean(2, keepdim=True).sqrt()
        return centre, torch.where(deviation > _CONSTANT, 1 / deviation, 0)


class Summariser(nn.Module):
    """Makes a `Summary` of prefixes."""

    taken: Tensor  # curve, input: its place among the parameters and all channels' summaries

    def __init__(self, layout: SurrogateSizes) -> None:
        super().__init__()
        self.recent = max(layout.times // _RECENT_PARTS, 1)
        channels = torch.tensor(layout.neighbours(CHANNELS, NEIGHBOURS))[..., None]
        of_channels = layout.parameters + _SUMMARIES * channels + torch.arange(_SUMMARIES)
        of_point = torch.arange(layout.parameters).expand(len(channels), -1)
        taken = torch.cat([of_point, of_channels.flatten(1)], 1)
        self.register_buffer("taken", taken, persistent=False)
        self._weights: dict[tuple[int, torch.device], Tensor] = {}  # by length

    @property
    def input_count(self) -> int:
        return self.taken.shape[1]

    def forward(self, prefix: Runs, finest: Tensor) -> Summary:
        """finest: fold, channel; see `finest_step`."""
        key = prefix.length, finest.device
        if key not in self._weights:
            self._weights[key] = self._linear_summaries(prefix.length).to(finest.device)
        linear = prefix.values @ self._weights[key]  # fold, run, channel, summary
        creep = stretched(linear[..., -1:] / finest[:, None, :, None])
        points = prefix.points.expand(len(linear), -1, -1)
        everything = torch.cat([points, torch.cat([linear, creep], -1).flatten(2)], -1)
        inputs = everything[..., self.taken].transpose(1, 2)
        return Summary(inputs, linear[..., :2].transpose(1, 2))

    def _linear_summaries(self, length: int) -> Tensor:
        """As time, summary: the weight of each of a prefix's times. The last is the last change."""

        def mean(start: int, stop: int) -> Tensor:
            weights = torch.zeros(length, dtype=torch.float64)
            period = weights[max(start, 0) : max(stop, 1)]
            period += 1 / max(len(period), 1)
            return weights

        last, before_last = mean(length - 1, length), mean(length - 2, length - 1)
        recent = mean(length - self.recent, length)
        earlier = mean(length - 3 * self.recent, length - self.recent)
        first, whole = mean(0, 1), mean(0, length)
        summaries = last, recent, first, recent - earlier, whole - recent, last - before_last
        return torch.stack(summaries, 1)
