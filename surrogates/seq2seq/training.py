"""Trains the network's folds together."""

import math
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from surrogates.base import Budget, Runs
from surrogates.device import half_precision
from surrogates.optimisers import Adam, muon_step
from surrogates.replayed import Replayed
from surrogates.stacked import Sequences, picked

if TYPE_CHECKING:
    from surrogates.seq2seq.network import Seq2Seq

BATCH = 16
PREFIXES = 4  # of each run in a batch, which share one pass of the encoder
RATE = 0.02
_WEIGHT_DECAY = 0.05
_ADAM_RMS = 0.2  # of a typical step of Adam, over its rate
_BASE_STEPS, _STEPS_PER_RUN, _MOST_STEPS = 150, 2.5, 1200
_SHORT_PREFIX_BIAS = 1.3  # the power of a random share that picks a prefix
_ERROR_WEIGHT, _SPREAD_WEIGHT = 3, 0.05  # in the loss


class Training:
    """A network's steps of training. Every batch has the same shape, so a GPU can replay them.

    A run's prefixes are drawn one from each part of it. The later ones then need fewer steps of the
    decoder.
    """

    def __init__(self, network: "Seq2Seq", runs: Runs) -> None:
        self.network, device, times = network, network.device, network.layout.times
        read, write = network.read_patch, network.write_patch
        self.patches = math.ceil((times - 1) / read) + 1
        self.batch = min(BATCH, len(runs.points))
        self.points = runs.points.float()
        self.rows = runs.values[0, :, 0].isfinite().sum(-1).cpu().numpy()  # run
        # Views of the data by the time at which a window starts: fold, run, start, channel, time.
        inputs = pad(network.inputs(runs.values).nan_to_num_(), (2 * read, read))
        self.inputs = inputs.unfold(-1, self.patches * read, 1).transpose(2, 3)
        values = pad(runs.values.float(), (1, 0))  # the last row of an empty prefix is 0
        self.last_rows = values.transpose(2, 3)
        values = pad(values[..., 1:], (0, write), value=math.nan)
        self.truths = values.unfold(-1, write, 1).transpose(2, 3)

        earliest = (np.arange(PREFIXES) / PREFIXES) ** _SHORT_PREFIX_BIAS
        writing = np.ceil((1 - earliest) * times / write).astype(int).tolist()
        self.read = Sequences([self.patches] * self.batch, device)
        self.write = Sequences(writing * self.batch, device)
        self.fold = torch.arange(network.layout.folds, device=device)[:, None]
        self.member = torch.arange(self.batch, device=device).repeat_interleave(PREFIXES)

        named = dict(network.named_parameters())
        self.momenta = {w: torch.zeros_like(w) for name, w in named.items() if "weight" in name}
        self.adam = Adam(bias for name, bias in named.items() if "bias" in name)

    def run(self, learns: NDArray[np.bool_], budget: Budget, seed: int) -> None:
        """`learns` (fold, run) are each fold's runs."""
        step, random = Replayed(self._step, self.network.device), np.random.default_rng(seed)
        members = [np.flatnonzero(flags) for flags in learns]
        most_runs = max(map(len, members))
        steps = min(_BASE_STEPS + round(_STEPS_PER_RUN * most_runs), _MOST_STEPS)
        for done in budget.steps(steps):
            # Going on from an earlier fit at the whole rate, it would forget what it had learnt.
            rate = RATE * budget.effort * _rate_share(done)
            step(*self._drawn(members, random), torch.tensor(rate))

    def _drawn(self, members: list[NDArray[np.int64]], random: np.random.Generator) -> list[Tensor]:
        """A batch: its runs and their blanks (fold, run), and its prefixes' patches.

        A run's blanks are the times that its first patch lacks.
        """
        read = self.network.read_patch
        runs = np.array([np.resize(random.permutation(own), self.batch) for own in members])
        blanks = random.integers(read, size=runs.shape)
        usable = np.minimum((self.rows[runs] - 1 + blanks) // read + 1, self.patches)
        shares = (np.arange(PREFIXES) + random.random((*runs.shape, PREFIXES))) / PREFIXES
        patches = (shares**_SHORT_PREFIX_BIAS * usable[..., None]).astype(int)
        return [torch.from_numpy(part) for part in (runs, blanks, patches.reshape(len(runs), -1))]

    def _step(self, runs: Tensor, blanks: Tensor, patches: Tensor, rate: Tensor) -> None:
        weights = list(self.network.parameters())
        self.network.zero_grad()
        self._loss(runs, blanks, patches).backward()  # type: ignore[no-untyped-call]
        _clip_each_fold([weight.grad for weight in weights if weight.grad is not None])
        self.adam.step(rate)
        decay = rate * _WEIGHT_DECAY
        for weight, momentum in self.momenta.items():
            as_large_as_adams = _ADAM_RMS * math.sqrt(max(weight.shape[-2:]))
            muon_step(weight, momentum, rate * as_large_as_adams, decay, is_stack=True)

    def _loss(self, runs: Tensor, blanks: Tensor, patches: Tensor) -> Tensor:
        """The square root of each forecast's RMS error, so that a few hopeless runs do not rule.

        The spread is fitted to the errors as the scale of a Laplace distribution.
        """
        network, read, write, fold = self.network, self.read, self.write, self.fold
        inputs = self.inputs[fold, runs, network.read_patch - blanks]  # fold, run, input, time
        inputs = inputs.reshape(*inputs.shape[:3], self.patches, -1).transpose(2, 3).flatten(1, 2)
        ends = read.step * network.read_patch - picked(blanks, read.sequence)
        chosen = self.member * self.patches + patches  # fold, prefix: the row that it ends with
        lengths = ends.gather(1, chosen).clamp_min(0)
        with half_precision(network.device):
            states = network.encode(inputs, self.points[picked(runs, read.sequence)], ends, read)
            states = states.gather(1, chosen[..., None].expand(-1, -1, states.shape[2]))
            change, log_spread = network.decode(states, lengths, write)

        run, length = picked(runs, self.member[write.sequence]), picked(lengths, write.sequence)
        start = (length + write.step * network.write_patch).clamp_max(network.layout.times)
        wanted = self.truths[fold, run, start] - self.last_rows[fold, run, length][..., None]
        known = (wanted == wanted).float()
        errors = (change - wanted.nan_to_num_()) * known
        counts = known.sum(-1)  # fold, row, channel

        def by_prefix(rows: Tensor) -> Tensor:
            sums = rows.new_zeros(*patches.shape, rows.shape[2])
            return sums.index_add(1, write.sequence, rows)

        squared = by_prefix((errors * errors).sum(-1)) / by_prefix(counts).clamp_min(1)
        sizes, log_spread = errors.detach().abs().sum(-1) + 1e-4 * counts, log_spread[..., 0]
        laplace = (sizes * torch.exp(-log_spread) + counts * log_spread).sum((1, 2))
        error_term = _ERROR_WEIGHT * (squared + 1e-5).pow(0.25).mean((1, 2))
        return (error_term + _SPREAD_WEIGHT * laplace / counts.sum((1, 2)).clamp_min(1)).sum()


def _clip_each_fold(gradients: list[Tensor]) -> None:
    """To a norm of 1 at most."""
    norms = [torch.linalg.vector_norm(one.flatten(1), dim=1) for one in gradients]
    shrink = torch.linalg.vector_norm(torch.stack(norms), dim=0).clamp_min(1).reciprocal()
    for gradient in gradients:
        gradient.mul_(shrink.view(-1, *[1] * (gradient.ndim - 1)))


def _rate_share(done: float) -> float:
    """The learning rate rises over the first 5% of the steps, and falls to 0 over the last 70%."""
    return min(0.02 + 20 * done, 1, (1 - done) / 0.7)
