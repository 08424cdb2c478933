"""The seq2seq paper's network as it describes it: two stacked GRUs, one time a step, with the
decoder fed its own last output."""

import torch
from torch import Tensor, nn

from steer.series import Array
from surrogates.base import Budget

RATE = 0.01  # the paper's 0.001 is for a hundred thousand updates; there is time for thousands


class PlainGru(nn.Module):
    def __init__(self, parameters: int, channels: int, units: int) -> None:
        super().__init__()
        self.encoder = nn.GRU(parameters + channels, units, 2, batch_first=True)
        self.lower, self.upper = nn.GRUCell(parameters + channels, units), nn.GRUCell(units, units)
        self.output = nn.Linear(units, channels)

    def forward(self, points: Tensor, prefix: Tensor, count: int) -> Tensor:
        fixed = points[:, None].expand(-1, prefix.shape[1], -1)
        lower, upper = self.encoder(torch.cat([fixed, prefix], -1))[1]
        states = [prefix[:, -1]]
        for _ in range(count):
            lower = self.lower(torch.cat([points, states[-1]], -1), lower)
            upper = self.upper(lower, upper)
            states.append(self.output(upper))
        return torch.stack(states[1:], 1)

    def fit(
        self, points: Array, values: Array, batch: int, prefixes: range, seconds: float
    ) -> None:
        inputs, runs = torch.tensor(points).float(), torch.tensor(values).float()
        optimiser = torch.optim.Adam(self.parameters(), RATE, fused=True)
        for done in Budget(seconds).steps(10**9):
            some = torch.randperm(len(runs))[:batch]
            seen = prefixes[int(torch.randint(len(prefixes), ()))]
            forecast = self(inputs[some], runs[some, :seen], runs.shape[1] - seen)
            optimiser.zero_grad()
            (forecast - runs[some, seen:]).square().mean().backward()
            nn.utils.clip_grad_norm_(self.parameters(), 1.0)
            optimiser.param_groups[0]["lr"] = RATE * (1 - done)
            optimiser.step()

    @torch.no_grad()
    def forecast(self, points: Array, values: Array, seen: int) -> Array:
        inputs, prefix = torch.tensor(points).float(), torch.tensor(values[:, :seen]).float()
        return self(inputs, prefix, values.shape[1] - seen).double().numpy()
