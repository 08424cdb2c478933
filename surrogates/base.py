"""What every surrogate takes and gives."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray

Array = NDArray[np.float64]
Lengths = NDArray[np.int64]  # run: how many of its times are known


@dataclass(frozen=True)
class Layout:
    """The sizes that a surrogate is built for."""

    parameters: int
    times: int
    groups: tuple[int, ...]  # how many channels each signal has; its strongest come first
    enough: tuple[float, ...]  # for each signal, an error too small to matter
    windows: tuple[int, ...]  # for each signal, how many last times matter by their mean, or 0

    @property
    def channels(self) -> int:
        return sum(self.groups)

    @property
    def slices(self) -> list[slice]:
        stops = np.cumsum(self.groups).tolist()
        return [slice(stop - size, stop) for size, stop in zip(self.groups, stops, strict=True)]

    def leading(self, most: int) -> list[int]:
        """The strongest channels of each signal."""
        return [c for group in self.slices for c in range(group.start, group.stop)[:most]]


@dataclass(frozen=True)
class Continuation:
    """Of all times. Those of the prefix are as given, with no spread."""

    mean: Array  # run, time, channel
    spread: Array  # run, time, channel: the size of error that the surrogate itself expects


@dataclass(frozen=True)
class Budget:
    """How long a fit may take, and who hears how far it has come."""

    seconds: float = math.inf
    report: Callable[[float], None] = lambda share: None

    def steps(self, count: int) -> Iterator[float]:
        """The share done before each step. Short of time, the same schedule takes fewer steps."""
        start = time.monotonic()
        for step in range(count):
            share = max(step / count, (time.monotonic() - start) / self.seconds)
            if share >= 1:
                return
            self.report(share)
            yield share


class Surrogate(torch.nn.Module):
    """Continues runs that are sampled at common times.

    Points and values are of order one. All that is learned lives in parameters and buffers.
    """

    cost: ClassVar[float] = 4.0  # of a fit, beside the others'; a time limit is shared out by it

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.layout = layout

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def place(self, device: torch.device) -> None:
        self.to(device)

    def tensor(self, values: NDArray[Any]) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def fit(self, points: Array, values: Array, budget: Budget, seed: int) -> None:
        """points: run, parameter. values: run, time, channel; NaN after a run's last row."""
        raise NotImplementedError

    def absorb(self, points: Array, values: Array, seed: int) -> None:
        """Forecast from these runs from now on, if that takes no new fit."""

    @torch.inference_mode()
    def forecast(self, points: Array, values: Array, lengths: Lengths) -> Continuation:
        """From each run's first `lengths` times; with none, from its parameters alone."""
        seen = (np.arange(self.layout.times) < lengths[:, None])[..., None]
        prefix = np.where(seen, values, 0)
        mean, spread = self.continued(points, prefix, lengths)
        return Continuation(np.where(seen, prefix, mean), np.where(seen, 0, spread))

    def continued(self, points: Array, prefix: Array, lengths: Lengths) -> tuple[Array, Array]:
        """The mean and spread, of which only the times after each run's prefix are used."""
        raise NotImplementedError

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: t.cpu().contiguous().numpy() for name, t in self.state_dict().items()}

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Undo `arrays`, on the CPU. The data decide some sizes, so tensors are replaced whole."""
        for name, tensor in self.state_dict(keep_vars=True).items():
            tensor.data = torch.tensor(arrays[name])


def finest_step(values: Array) -> Array:
    """For each channel, a change so small that nearly every step is larger.

    asinh(change / this) is logarithmic over all that the data resolve, so the slow creep before
    an ignition shows as clearly as the ignition.
    """
    steps = np.abs(np.diff(values, axis=1)).reshape(-1, values.shape[2]).T
    moving = [channel[channel > 1e-13] for channel in steps]
    return np.array([np.quantile(channel, 0.02) if channel.size else 1.0 for channel in moving])
