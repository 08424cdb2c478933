"""A GRU encoder and decoder.

After Humbird, Peterson and McClarren, "Predicting the time-evolution of multi-physics systems
with sequence-to-sequence models": two stacked GRUs read the prefix into a latent vector, and two
more unroll it. Here a step covers a patch of times, and the decoder is given the latent vector
and the time in place of its own last output, so that a run is ten steps and not hundreds.
"""

import math
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from surrogates import muon
from surrogates.base import Array, Budget, Lengths, Surrogate, SurrogateSizes, finest_step

WIDTH = 48
LAYERS = 2
CHANNELS = 12  # of each curve; a field's weaker modes are forecast as their mean
_ENCODER_STEPS, _DECODER_STEPS = 20, 10  # for a whole run
_INPUTS = 3  # for each channel: its value, and its change on two scales
_WAVES = 8  # cosines that tell the decoder the time
_CHANGE_GAIN = 0.3
_LOG_SPREAD_GAIN, _FIRST_LOG_SPREAD, _LOG_SPREAD_RANGE = 3, -3, (-12, 3)

# Training.
BATCH = 16
PREFIXES = 4  # of each run in a batch, which share one pass of the encoder
RATE = 0.02
_WEIGHT_DECAY = 0.05
_ADAM_RMS = 0.2  # of a typical step of Adam, over its rate
_BASE_STEPS, _STEPS_PER_RUN, _MOST_STEPS = 150, 4, 1200
_SHORT_PREFIX_BIAS = 1.3  # the power of a random share that picks a prefix
_ERROR_WEIGHT, _SPREAD_WEIGHT = 3, 0.05  # in the loss


class Seq2Seq(Surrogate):
    """A recurrent network that reads a prefix, and gives the change from its last row onwards."""

    stored_as: ClassVar[Mapping[str, str]] = {"spread": "doubt"}

    steps: Tensor  # 2, channel: the finest change in a step, and the usual one
    moments: Tensor  # 2, input: mean and deviation

    def __init__(self, layout: SurrogateSizes) -> None:
        super().__init__(layout)
        self.used = layout.leading(CHANNELS)
        self.read_patch = math.ceil((layout.times - 1) / _ENCODER_STEPS)
        self.write_patch = math.ceil((layout.times - 1) / _DECODER_STEPS)
        channels = len(self.used)
        inputs, context = _INPUTS * channels, layout.parameters + 1  # the point and the time
        self.embed = nn.Sequential(nn.Linear(inputs * self.read_patch + context, WIDTH), nn.SiLU())
        self.encoder = nn.GRU(WIDTH, WIDTH, LAYERS, batch_first=True)
        self.latent = nn.Sequential(
            nn.Linear(2 * WIDTH + inputs + context, WIDTH),
            nn.SiLU(),
            nn.Linear(WIDTH, (1 + LAYERS) * WIDTH),  # the decoder's input, and its first states
        )
        self.clock = nn.Linear(_WAVES + 2, WIDTH)
        self.decoder = nn.GRU(WIDTH, WIDTH, LAYERS, batch_first=True)
        self.mix = nn.Sequential(nn.Linear(2 * WIDTH, 2 * WIDTH), nn.SiLU())
        self.change = nn.Linear(2 * WIDTH, channels * self.write_patch)
        self.spread = nn.Linear(2 * WIDTH, channels)
        for parameter in self.change.parameters():
            parameter.data *= 0.1  # start near "nothing changes"
        self.register_buffer("steps", torch.ones(2, channels, dtype=torch.float64))
        self.register_buffer("moments", torch.zeros(2, inputs, dtype=torch.float64))

    def fit(self, points: Array, values: Array, budget: Budget, seed: int) -> None:
        values = values[..., self.used]
        self._set_scales(values)
        data = self.tensor(points), self._inputs(values), self.tensor(values)
        random = torch.Generator().manual_seed(seed)
        momenta = {w: torch.zeros_like(w) for w in self.parameters() if w.ndim == 2}
        adam = torch.optim.AdamW([w for w in self.parameters() if w.ndim != 2], RATE, fused=True)
        for done in budget.steps(min(_BASE_STEPS + _STEPS_PER_RUN * len(points), _MOST_STEPS)):
            runs = torch.randperm(len(points), generator=random)[:BATCH]
            self.zero_grad()
            loss = self._loss(random, *(part[runs] for part in data))
            loss.backward()  # type: ignore[no-untyped-call]
            nn.utils.clip_grad_norm_(self.parameters(), 1.0, foreach=True)
            rate = adam.param_groups[0]["lr"] = RATE * _rate_share(done)
            adam.step()
            for weight, momentum in momenta.items():
                as_large_as_adams = _ADAM_RMS * math.sqrt(max(weight.shape))
                muon.step(weight, momentum, rate * as_large_as_adams, rate * _WEIGHT_DECAY)

    def predict(self, points: Array, prefix: Array, lengths: Lengths) -> tuple[Array, Array]:
        known = prefix[:, : max(lengths.max(), 1), self.used]
        given = torch.tensor(lengths)
        last_patch = (given[:, None] + self.read_patch - 1) // self.read_patch
        mean, log_spread, _ = self(
            self.tensor(points), self._inputs(known), self.tensor(known), given, last_patch
        )
        # The network counts times from the end of each prefix, and the result from the start.
        since = (np.arange(self.layout.times) - lengths[:, None]).clip(0)  # run, time
        runs = np.arange(len(points))[:, None]
        result = np.zeros((2, *prefix.shape))
        result[..., self.used] = torch.stack([mean, log_spread.exp()]).cpu().numpy()[:, runs, since]
        return result[0], result[1]

    def forward(
        self,
        points: Tensor,  # run, parameter
        inputs: Tensor,  # run, time, input
        values: Tensor,  # run, time, channel
        given: Tensor,  # run: how many of its times to read
        patches: Tensor,  # run, prefix: the patch that each prefix ends with
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Continue each run from several prefixes.

        Patches are aligned to the end of a run's `given` times, and patch 0 is empty. Gives the
        mean and the log of the spread (run * prefix, time since the prefix, channel) and each
        prefix's length. All that counts times stays on the CPU.
        """
        runs, run = len(points), torch.arange(len(points))[:, None]
        blanks = (-given % self.read_patch + self.read_patch)[:, None]  # before a run's first row
        longest = int((given + blanks[:, 0]).max())
        patch_ends = torch.arange(0, longest, self.read_patch) + self.read_patch
        # A row of zeros goes before each run, and every blank reads that.
        source = (torch.arange(int(patch_ends[-1])) - blanks).clamp(-1, inputs.shape[1] - 1) + 1
        inputs, values = (nn.functional.pad(rows, (0, 0, 1, 0)) for rows in (inputs, values))
        flat_source = (source + run * inputs.shape[1]).flatten().to(points.device)
        inputs = inputs.flatten(0, 1).index_select(0, flat_source).reshape(*source.shape, -1)
        lengths = (patch_ends - blanks).clamp_min(0)  # run, patch
        when = (2 * lengths / self.layout.times - 1)[..., None].to(points.device)
        context = torch.cat([points[:, None].expand(-1, len(patch_ends), -1), when], -1)
        by_patch = inputs.reshape(runs, len(patch_ends), -1)
        embedded = self.embed(torch.cat([by_patch, context], -1))
        encoded, _ = self.encoder(embedded)
        states = torch.cat([encoded, embedded, inputs[:, patch_ends - 1], context], -1)
        lengths = lengths[run, patches].flatten()
        change, log_spread = self._decode(self.latent(states[run, patches].flatten(0, 1)), lengths)
        last_row = values[run, lengths.reshape(runs, -1)].flatten(0, 1)
        return last_row[:, None] + change, log_spread, lengths

    def _decode(self, latent: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The change from each prefix's last row, and the log of the spread."""
        times = self.layout.times
        since = torch.arange(0, times - int(lengths.min()), self.write_patch) / times
        since = since[None, :, None].expand(len(lengths), -1, -1)  # prefix, patch, 1
        now = since + lengths[:, None, None] / times
        waves = torch.cos(now * math.pi * torch.arange(1, _WAVES + 1))
        clock = torch.cat([waves, 2 * now - 1, 2 * since], -1).to(latent.device)
        summary, *first_states = latent.chunk(1 + LAYERS, -1)
        inputs = summary[:, None] + self.clock(clock)
        decoded, _ = self.decoder(inputs, torch.stack(first_states).tanh())
        hidden = self.mix(torch.cat([decoded, inputs], -1))
        change = _CHANGE_GAIN * self.change(hidden).reshape(len(lengths), -1, len(self.used))
        log_spread = _LOG_SPREAD_GAIN * self.spread(hidden) + _FIRST_LOG_SPREAD
        return change, log_spread.clamp(*_LOG_SPREAD_RANGE).repeat_interleave(self.write_patch, 1)

    def _loss(
        self, random: torch.Generator, points: Tensor, inputs: Tensor, values: Tensor
    ) -> Tensor:
        """The square root of each forecast's RMS error, so that a few hopeless runs do not rule.

        The spread is fitted to the errors as the scale of a Laplace distribution.
        """
        times = self.layout.times
        length = times - 1 - int(torch.randint(self.read_patch, (), generator=random))
        known_rows = values[..., 0].isfinite().sum(1, keepdim=True).cpu().clamp_max(length + 1)
        usable_patches = (known_rows - 1 + -length % self.read_patch) // self.read_patch + 1
        shares = torch.rand(len(points), PREFIXES, generator=random) ** _SHORT_PREFIX_BIAS
        patches = (shares * usable_patches).long()
        given = torch.full((len(points),), length)
        mean, log_spread, lengths = self(points, inputs, values, given, patches)
        later = (lengths[:, None] + torch.arange(mean.shape[1])).clamp_max(times)
        padded = nn.functional.pad(values, (0, 0, 0, 1), value=math.nan)  # for times past the end
        truth = padded[torch.arange(len(points)).repeat_interleave(PREFIXES)[:, None], later]
        known = truth.isfinite()
        errors = (mean - truth.nan_to_num()).abs() * known
        squared = errors.square().sum(1) / known.sum(1).clamp_min(1)
        laplace = (errors.detach() + 1e-4) * torch.exp(-log_spread) + log_spread
        error_term = _ERROR_WEIGHT * (squared + 1e-5).pow(0.25).mean()
        loss: Tensor = error_term + _SPREAD_WEIGHT * laplace[known].mean()
        return loss

    def _set_scales(self, values: Array) -> None:
        usual_step = np.nanstd(np.diff(values, axis=1), (0, 1)) + 1e-9
        self.steps.copy_(torch.tensor(np.stack([finest_step(values), usual_step])))
        raw = self._raw_inputs(values)
        mean, deviation = np.nanmean(raw, (0, 1)), np.nanstd(raw, (0, 1))
        self.moments.copy_(torch.tensor(np.stack([mean, deviation])))

    def _raw_inputs(self, values: Array) -> Array:
        change = np.diff(values, axis=1, prepend=values[:, :1])
        steps = self.steps.cpu().numpy()
        return np.concatenate([values, *(np.arcsinh(change / step) for step in steps)], -1)

    def _inputs(self, values: Array) -> Tensor:
        """As run, time, input; zero after a stopped run's last row."""
        mean, deviation = self.moments.cpu()
        scaled = torch.from_numpy(self._raw_inputs(values)).sub_(mean).div_(deviation + 1e-3)
        return scaled.to(self.device, torch.float32).nan_to_num_()


def _rate_share(done: float) -> float:
    """The learning rate rises over the first 5% of the steps, and falls to 0 over the last 70%."""
    return min(0.02 + 20 * done, 1, (1 - done) / 0.7)
