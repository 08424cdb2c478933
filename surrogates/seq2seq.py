"""A GRU encoder and decoder.

After Humbird, Peterson and McClarren, "Predicting the time-evolution of multi-physics systems
with sequence-to-sequence models": two stacked GRUs read the prefix into a latent vector, and two
more unroll it. Here a step covers a patch of times, and the decoder is given the latent vector
and the time in place of its own last output, so that a run is ten steps and not hundreds.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn

from surrogates.base import Array, Budget, Layout, Lengths, Surrogate, finest_step

WIDTH = 48
CHANNELS = 12  # of each signal; a field's weaker modes are forecast as their mean
BATCH = 16
PREFIXES = 4  # of each run in a batch, which share one pass of the encoder
RATE = 0.02
_WAVES = 8


class Seq2Seq(Surrogate):
    steps: Tensor  # 2, channel: the finest change in a step, and the usual one
    moments: Tensor  # 2, input: mean and deviation

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.used = layout.leading(CHANNELS)
        self.read_patch = math.ceil((layout.times - 1) / 20)
        self.write_patch = math.ceil((layout.times - 1) / 10)
        channels, known = len(self.used), layout.parameters + 1
        self.embed = nn.Sequential(
            nn.Linear(3 * channels * self.read_patch + known, WIDTH), nn.SiLU()
        )
        self.encoder = nn.GRU(WIDTH, WIDTH, 2, batch_first=True)
        self.latent = nn.Sequential(
            nn.Linear(2 * WIDTH + 3 * channels + known, WIDTH),
            nn.SiLU(),
            nn.Linear(WIDTH, 3 * WIDTH),
        )
        self.clock = nn.Linear(_WAVES + 2, WIDTH)
        self.decoder = nn.GRU(WIDTH, WIDTH, 2, batch_first=True)
        self.mix = nn.Sequential(nn.Linear(2 * WIDTH, 2 * WIDTH), nn.SiLU())
        self.change = nn.Linear(2 * WIDTH, channels * self.write_patch)
        self.doubt = nn.Linear(2 * WIDTH, channels)
        for parameter in self.change.parameters():
            parameter.data *= 0.1  # start near "nothing changes"
        self.register_buffer("steps", torch.ones(2, channels, dtype=torch.float64))
        self.register_buffer("moments", torch.zeros(2, 3 * channels, dtype=torch.float64))

    def fit(self, points: Array, values: Array, budget: Budget, seed: int) -> None:
        values = values[..., self.used]
        self._set_scales(values)
        data = self.tensor(points), self._inputs(values), self.tensor(values)
        random = torch.Generator().manual_seed(seed)
        matrices = [p for p in self.parameters() if p.ndim == 2]
        optimisers = [
            torch.optim.Muon(matrices, RATE, 0.05, 0.9, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW([p for p in self.parameters() if p.ndim != 2], RATE, fused=True),
        ]
        for done in budget.steps(min(150 + 4 * len(points), 1200)):
            runs = torch.randperm(len(points), generator=random)[:BATCH]
            self.zero_grad()
            loss = self._loss(random, *(part[runs] for part in data))
            loss.backward()  # type: ignore[no-untyped-call]
            nn.utils.clip_grad_norm_(self.parameters(), 1.0, foreach=True)
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = RATE * min(0.02 + 20 * done, 1, (1 - done) / 0.7)
                optimiser.step()

    def continued(self, points: Array, prefix: Array, lengths: Lengths) -> tuple[Array, Array]:
        seen, given = prefix[:, : max(lengths.max(), 1), self.used], torch.tensor(lengths)
        last = -(-given[:, None] // self.read_patch)
        mean, log_spread, _ = self(
            self.tensor(points), self._inputs(seen), self.tensor(seen), given, last
        )
        since = (torch.arange(self.layout.times) - given[:, None]).clamp_min(0)
        rows = (since + mean.shape[1] * torch.arange(len(points))[:, None]).flatten().numpy()
        both = torch.stack([mean, log_spread.exp()]).flatten(1, 2).cpu().numpy().take(rows, 1)
        result = np.zeros((2, *prefix.shape))
        result[..., self.used] = both.reshape(2, *since.shape, -1)
        return result[0], result[1]

    def forward(
        self, points: Tensor, inputs: Tensor, values: Tensor, given: Tensor, patches: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Continue each run from after each of its `patches` (run, prefix).

        Patches are aligned to the end of a run's `given` times, and patch 0 is empty. Gives the
        mean and the log of the spread (run * prefix, time since the prefix, channel) and each
        prefix's length. All that counts times stays on the CPU.
        """
        runs, run = len(points), torch.arange(len(points))[:, None]
        blank = (-given % self.read_patch + self.read_patch)[:, None]
        ends = torch.arange(0, int((given + blank[:, 0]).max()), self.read_patch) + self.read_patch
        source = (torch.arange(int(ends[-1])) - blank).clamp(-1, inputs.shape[1] - 1) + 1
        inputs, values = (nn.functional.pad(x, (0, 0, 1, 0)) for x in (inputs, values))
        rows = (source + run * inputs.shape[1]).flatten().to(points.device)
        inputs = inputs.flatten(0, 1).index_select(0, rows).reshape(*source.shape, -1)
        lengths = (ends - blank).clamp_min(0)
        when = (2 * lengths / self.layout.times - 1)[..., None].to(points.device)
        known = torch.cat([points[:, None].expand(-1, len(ends), -1), when], -1)
        embedded = self.embed(torch.cat([inputs.reshape(runs, len(ends), -1), known], -1))
        states = torch.cat([self.encoder(embedded)[0], embedded, inputs[:, ends - 1], known], -1)
        lengths = lengths[run, patches].flatten()
        change, log_spread = self._decode(self.latent(states[run, patches].flatten(0, 1)), lengths)
        last = values[run, lengths.reshape(runs, -1)].flatten(0, 1)
        return last[:, None] + change, log_spread, lengths

    def _decode(self, latent: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        times = self.layout.times
        since = torch.arange(0, times - int(lengths.min()), self.write_patch) / times
        since = since[None, :, None].expand(len(lengths), -1, -1)
        now = since + lengths[:, None, None] / times
        waves = torch.cos(now * math.pi * torch.arange(1, _WAVES + 1))
        clock = torch.cat([waves, 2 * now - 1, 2 * since], -1).to(latent.device)
        context, *state = latent.chunk(3, -1)
        given = context[:, None] + self.clock(clock)
        hidden = self.mix(torch.cat([self.decoder(given, torch.stack(state).tanh())[0], given], -1))
        change = 0.3 * self.change(hidden).reshape(len(lengths), -1, len(self.used))
        log_spread = (3 * self.doubt(hidden) - 3).clamp(-12, 3)
        return change, log_spread.repeat_interleave(self.write_patch, 1)

    def _loss(
        self, random: torch.Generator, points: Tensor, inputs: Tensor, values: Tensor
    ) -> Tensor:
        """The root of each forecast's RMS error, so that a few hopeless runs do not rule."""
        times = self.layout.times
        length = times - 1 - int(torch.randint(self.read_patch, (), generator=random))
        rows = values[..., 0].isfinite().sum(1, keepdim=True).cpu().clamp_max(length + 1)
        choices = (rows - 1 + -length % self.read_patch) // self.read_patch + 1
        patches = (torch.rand(len(points), PREFIXES, generator=random) ** 1.3 * choices).long()
        given = torch.full((len(points),), length)
        mean, log_spread, lengths = self(points, inputs, values, given, patches)
        later = (lengths[:, None] + torch.arange(mean.shape[1])).clamp_max(times)
        padded = nn.functional.pad(values, (0, 0, 0, 1), value=math.nan)
        truth = padded[torch.arange(len(points)).repeat_interleave(PREFIXES)[:, None], later]
        there = truth.isfinite()
        miss = (mean - truth.nan_to_num()).abs() * there
        squared = miss.square().sum(1) / there.sum(1).clamp_min(1)
        laplace = (miss.detach() + 1e-4) * torch.exp(-log_spread) + log_spread
        loss: Tensor = 3 * (squared + 1e-5).pow(0.25).mean() + 0.05 * laplace[there].mean()
        return loss

    def _set_scales(self, values: Array) -> None:
        usual = np.nanstd(np.diff(values, axis=1), (0, 1)) + 1e-9
        self.steps.copy_(torch.tensor(np.stack([finest_step(values), usual])))
        raw = self._raw_inputs(values)
        self.moments.copy_(
            torch.tensor(np.stack([np.nanmean(raw, (0, 1)), np.nanstd(raw, (0, 1))]))
        )

    def _raw_inputs(self, values: Array) -> Array:
        change = np.diff(values, axis=1, prepend=values[:, :1])
        steps = self.steps.cpu().numpy()
        return np.concatenate([values, *(np.arcsinh(change / step) for step in steps)], -1)

    def _inputs(self, values: Array) -> Tensor:
        mean, deviation = self.moments.cpu()
        scaled = torch.from_numpy(self._raw_inputs(values)).sub_(mean).div_(deviation + 1e-3)
        return scaled.to(self.device, torch.float32).nan_to_num_()
