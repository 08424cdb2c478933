"""What every surrogate takes and gives.

A surrogate sees runs that are sampled at the same times. A run's point is its parameters, and each
of its curves has one or more channels: one for a number, and one for each mode of a field. The
prefix of a run is the part that is known so far.
"""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray

Array = NDArray[np.float64]
Lengths = NDArray[np.int64]  # run: how many of its times are known

_NO_CHANGE = 1e-13  # a smaller change of a value of order one is round-off
_FINEST_SHARE = 0.02  # of a channel's changes are below its finest step


@dataclass(frozen=True)
class SurrogateSizes:
    """The sizes that a surrogate is built for."""

    parameters: int
    times: int
    groups: tuple[int, ...]  # for each curve, how many channels it has; its strongest come first
    negligible: tuple[float, ...]  # for each curve, an error too small to matter
    windows: tuple[int, ...]  # for each curve, how many last times matter by their mean, or 0

    @property
    def channels(self) -> int:
        return sum(self.groups)

    @property
    def slices(self) -> list[slice]:
        """Each curve's channels."""
        stops = np.cumsum(self.groups).tolist()
        return [slice(stop - size, stop) for size, stop in zip(self.groups, stops, strict=True)]

    def leading(self, most: int) -> list[int]:
        """The strongest channels, up to `most` of each curve."""
        channels = range(self.channels)
        return [channel for group in self.slices for channel in channels[group][:most]]


@dataclass(frozen=True)
class Continuation:
    """A surrogate's forecast of whole runs. The prefix is as it was given, with no spread."""

    mean: Array  # run, time, channel
    spread: Array  # run, time, channel: the size of error that the surrogate itself expects


@dataclass(frozen=True)
class Budget:
    """The time that a fit may take, and a function that is told the share of it that is done."""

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


class Surrogate(torch.nn.Module, ABC):
    """A model that forecasts the rest of a run from its parameters and its prefix.

    A subclass must implement `fit` and `predict`, and be built from a layout alone. It must keep
    all that it learns in torch's parameters and buffers, since only those are saved. It may
    override `absorb` and `cost`. tests/surrogates/test_contract.py checks every listed surrogate.

    Points and values are scaled to be of order one.
    """

    cost: ClassVar[float] = 4.0  # of a fit, beside the others'; a time limit is shared out by it
    stored_as: ClassVar[Mapping[str, str]] = {}  # attributes that have another name in saved models

    def __init__(self, layout: SurrogateSizes) -> None:
        super().__init__()
        self.layout = layout

    @abstractmethod
    def fit(self, points: Array, values: Array, budget: Budget, seed: int) -> None:
        """Learn from `points` (run, parameter) and `values` (run, time, channel).

        The values of a stopped run are NaN after its last row. Loop over `budget.steps` to keep to
        the time limit, and take all random numbers from `seed`.
        """

    @abstractmethod
    def predict(self, points: Array, prefix: Array, lengths: Lengths) -> tuple[Array, Array]:
        """The mean and the spread, both shaped like `prefix`: run, time, channel.

        `prefix` is zero after each run's first `lengths` times, and a length may be 0. Only the
        later times of the result are used. A run's result must not depend on the other runs.
        """

    def absorb(self, points: Array, values: Array, seed: int) -> None:
        """Forecast from these runs from now on, if that needs no new fit. Networks ignore them."""

    @torch.inference_mode()
    def forecast(self, points: Array, values: Array, lengths: Lengths) -> Continuation:
        """Continue each run from its first `lengths` times. Later values are never looked at."""
        known = (np.arange(self.layout.times) < lengths[:, None])[..., None]  # run, time, 1
        prefix = np.where(known, values, 0)
        mean, spread = self.predict(points, prefix, lengths)
        return Continuation(np.where(known, prefix, mean), np.where(known, 0, spread))

    def arrays(self) -> dict[str, NDArray[Any]]:
        """All that was learned, to be saved."""
        return {
            self._stored_name(name): tensor.cpu().contiguous().numpy()
            for name, tensor in self.state_dict().items()
        }

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Undo `arrays`, on the CPU. The data decide some sizes, so tensors are replaced whole."""
        for name, tensor in self.state_dict(keep_vars=True).items():
            tensor.data = torch.tensor(arrays[self._stored_name(name)])

    def _stored_name(self, name: str) -> str:
        attribute, dot, rest = name.partition(".")
        return self.stored_as.get(attribute, attribute) + dot + rest

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def move_to(self, device: torch.device) -> None:
        """Move to the device that is to do the work."""
        self.to(device)

    def tensor(self, values: NDArray[Any]) -> torch.Tensor:
        """The values in single precision, on this surrogate's device."""
        return torch.tensor(values, dtype=torch.float32, device=self.device)


def is_whole(values: Array) -> NDArray[np.bool_]:
    """For each run of `values` (run, time, channel), whether it is known to its end."""
    return np.isfinite(values[:, -1, 0])


def finest_step(values: Array) -> Array:
    """For each channel, a change so small that nearly every step is larger.

    asinh(change / this) is logarithmic over all that the data resolve, so the slow creep before
    an ignition shows as clearly as the ignition.
    """
    changes = np.abs(np.diff(values, axis=1)).reshape(-1, values.shape[2]).T  # channel, change
    moving = [channel[channel > _NO_CHANGE] for channel in changes]
    return np.array([np.quantile(some, _FINEST_SHARE) if some.size else 1.0 for some in moving])
