"""The network, and its forecasts."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad, silu

from surrogates.base import (
    Budget,
    Continuation,
    Runs,
    Surrogate,
    SurrogateSizes,
    finest_step,
    stretched,
)
from surrogates.seq2seq.training import Training
from surrogates.stacked import GRU, Linear, Sequences, picked

WIDTH = 48
LAYERS = 2
CHANNELS = 12  # of each curve; a field's weaker modes are forecast as their mean
_ENCODER_STEPS, _DECODER_STEPS = 20, 10  # for a whole run
_INPUTS = 3  # for each channel: its value, and its change on two scales
_WAVES = 8  # cosines that tell the decoder the time
_CHANGE_GAIN = 0.3
_LOG_SPREAD_GAIN, _FIRST_LOG_SPREAD, _LOG_SPREAD_RANGE = 3, -3, (-12, 3)


class Seq2Seq(Surrogate):
    """A recurrent network that reads a prefix, and gives the change from its last row onwards."""

    steps: Tensor  # fold, 1, 2, channel, 1: the finest change in a step, and the usual one
    moments: Tensor  # fold, 1, 2, input, 1: mean and deviation

    def __init__(self, layout: SurrogateSizes) -> None:
        super().__init__(layout)
        used = layout.leading(CHANNELS)
        self.used = slice(None) if len(used) == layout.channels else used
        self.read_patch = math.ceil((layout.times - 1) / _ENCODER_STEPS)
        self.write_patch = math.ceil((layout.times - 1) / _DECODER_STEPS)
        folds, channels = layout.folds, len(used)
        inputs, context = _INPUTS * channels, layout.parameters + 1  # the point and the time
        self.embed = Linear(folds, inputs * self.read_patch + context, WIDTH)
        self.encoder = GRU(folds, WIDTH, LAYERS)
        self.summary = Linear(folds, 2 * WIDTH + inputs + context, WIDTH)
        self.latent = Linear(folds, WIDTH, (1 + LAYERS) * WIDTH)  # the decoder's input and states
        self.clock = Linear(folds, _WAVES + 2, WIDTH)
        self.decoder = GRU(folds, WIDTH, LAYERS)
        self.mix = Linear(folds, 2 * WIDTH, 2 * WIDTH)
        # It starts near "nothing changes".
        self.change = Linear(folds, 2 * WIDTH, channels * self.write_patch, gain=0.1)
        self.spread = Linear(folds, 2 * WIDTH, channels)
        self.register_buffer("steps", torch.ones(folds, 1, 2, channels, 1, dtype=torch.float64))
        self.register_buffer("moments", torch.zeros(folds, 1, 2, inputs, 1))

    def fit(self, runs: Runs, learns: Tensor, budget: Budget, seed: int) -> None:
        runs = Runs(runs.points, runs.values[:, :, self.used])
        self._set_scales(runs.values, learns)
        Training(self, runs).run(learns.cpu().numpy(), budget, seed)

    def forecast(self, prefixes: Sequence[Runs]) -> list[Continuation]:
        patches, reading, writing, lengths = [], [], [], []
        for prefix in prefixes:
            # Patches end with the prefix, and one that is empty goes first.
            blank = -prefix.length % self.read_patch + self.read_patch
            inputs = pad(self.inputs(prefix.values[:, :, self.used]), (blank, 0))
            own = inputs.view(*inputs.shape[:3], -1, self.read_patch).transpose(2, 3)
            patches.append(own.flatten(1, 2))
            runs, left = len(prefix.points), self.layout.times - prefix.length
            reading += [own.shape[2]] * runs
            writing += [math.ceil(left / self.write_patch)] * runs
            lengths += [prefix.length] * runs
        read, write = Sequences(reading, self.device), Sequences(writing, self.device)
        given = torch.tensor(lengths, device=self.device).expand(self.layout.folds, -1)
        later_patches = read.last[read.sequence] - torch.arange(len(read.step), device=self.device)
        ends = picked(given, read.sequence) - self.read_patch * later_patches
        points = torch.cat([prefix.points for prefix in prefixes]).float()[read.sequence]
        states = self.encode(torch.cat(patches, 1), points.expand(len(given), -1, -1), ends, read)
        change, log_spread = self.decode(picked(states, read.last), given, write)
        sizes = [
            len(prefix.points) * math.ceil((self.layout.times - prefix.length) / self.write_patch)
            for prefix in prefixes
        ]
        parts = (whole.split_with_sizes(sizes, 1) for whole in (change, log_spread.exp()))
        return [self._continued(*own) for own in zip(prefixes, *parts, strict=True)]

    def _continued(self, prefix: Runs, change: Tensor, spread: Tensor) -> Continuation:
        """From the decoder's rows for these runs."""
        (folds, runs, channels, _), left = prefix.values.shape, self.layout.times - prefix.length
        change, spread = (
            rows.view(folds, runs, -1, *rows.shape[2:]).transpose(2, 3).flatten(3)[..., :left]
            for rows in (change, spread.expand_as(change))
        )
        mean = prefix.last_row[:, :, self.used] + change
        if mean.shape[2] == channels:
            return Continuation(mean, spread)
        rest = Continuation(*(one.new_zeros(folds, runs, channels, left) for one in (mean, spread)))
        rest.mean[:, :, self.used], rest.spread[:, :, self.used] = mean, spread
        return rest

    def encode(self, patches: Tensor, points: Tensor, ends: Tensor, read: Sequences) -> Tensor:
        """What is known of a run after each of its patches.

        patches: fold, row, input, time. points: fold, row, parameter. ends: fold, row; the length
        of the prefix that ends with that patch.
        """
        when = ends.clamp_min(0)[..., None] * (2 / self.layout.times) - 1
        embedded = silu(self.embed(torch.cat([patches.flatten(2), points, when], -1)))
        encoded = self.encoder(embedded, read)
        return torch.cat([encoded, embedded, patches[..., -1], points, when], -1)

    def decode(self, states: Tensor, lengths: Tensor, write: Sequences) -> tuple[Tensor, Tensor]:
        """The change from each prefix's last row (fold, row, channel, time), and the log spread.

        states: fold, prefix, feature. lengths: fold, prefix.
        """
        latent = self.latent(silu(self.summary(states)))
        since = write.step * (self.write_patch / self.layout.times)
        now = (since + picked(lengths, write.sequence) / self.layout.times)[..., None]
        waves = torch.cos(now * (math.pi * torch.arange(1, _WAVES + 1, device=now.device)))
        clock = torch.cat([waves, 2 * now - 1, 2 * since[:, None].expand_as(now)], -1)
        inputs = picked(latent[..., :WIDTH], write.sequence) + self.clock(clock)
        decoded = self.decoder(inputs, write, latent[..., WIDTH:].tanh())
        hidden = silu(self.mix(torch.cat([decoded, inputs], -1)))
        change = _CHANGE_GAIN * self.change(hidden).float().unflatten(-1, (-1, self.write_patch))
        log_spread = _LOG_SPREAD_GAIN * self.spread(hidden).float() + _FIRST_LOG_SPREAD
        return change, log_spread.clamp(*_LOG_SPREAD_RANGE)[..., None]

    def _set_scales(self, values: Tensor, learns: Tensor) -> None:
        """Each fold's, from its own runs."""
        for steps, own, members in zip(self.steps, values, learns, strict=True):
            steps[0, 0, :, 0] = finest_step(own[members])
            steps[0, 1] = _moments(own[members].diff())[1] + 1e-9
        for moments, own, members in zip(self.moments, self._raw(values), learns, strict=True):
            moments[0, 0], deviation = _moments(own[members])
            moments[0, 1] = deviation + 1e-3

    def _raw(self, values: Tensor) -> Tensor:
        change = values.diff(prepend=values[..., :1])[:, :, None]
        return torch.cat(
            [values.float(), stretched((change / self.steps).float()).flatten(2, 3)], 2
        )

    def inputs(self, values: Tensor) -> Tensor:
        """As fold, run, input, time."""
        mean, deviation = self.moments.unbind(2)
        return self._raw(values).sub_(mean).div_(deviation)


def _moments(values: Tensor) -> tuple[Tensor, Tensor]:
    """From run, channel, time: each channel's mean and deviation, as channel, 1."""
    mean = values.nanmean((0, 2))[:, None]
    return mean, (values - mean).square().nanmean((0, 2)).sqrt()[:, None]
