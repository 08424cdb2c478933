"""What every surrogate takes and gives.

A surrogate sees runs that are sampled at the same times. A run's point is its parameters, and each
of its curves has one or more channels: one for a number, and one for each mode of a field. The
prefix of a run is the part that is known so far.

A surrogate is several models of one shape, one for each fold, and each learns from its own share
of the runs. They are kept in the same tensors, since five small models then cost little more than
one. So nearly every tensor here has the fold as its first axis.
"""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Array = NDArray[np.float64]

_BUILDING = threading.Lock()  # torch has one stream of random numbers for all threads
_NO_CHANGE = 1e-13  # a smaller change of a value of order one is round-off
_FINEST_SHARE = 0.02  # of a channel's changes are below its finest step


@dataclass(frozen=True)
class SurrogateSizes:
    """The sizes that a surrogate is built for."""

    folds: int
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

    def neighbours(self, most: int, count: int) -> list[list[int]]:
        """For each curve, up to `count` of the leading channels: its own, and those next to them.

        If every curve looked at all the others, the cost would grow with their number squared.
        """
        leading = self.leading(most)
        last_start = max(len(leading) - count, 0)
        centred = (leading.index(group.start) - (count - most) // 2 for group in self.slices)
        return [leading[start:][:count] for start in np.clip(list(centred), 0, last_start)]


class Runs(NamedTuple):
    """Some runs, or their prefixes of one length. All is in double precision, and of order one."""

    points: Tensor  # run, parameter
    values: Tensor  # fold, run, channel, time; NaN after the last row of a stopped run

    @property
    def length(self) -> int:
        return self.values.shape[-1]

    @property
    def is_whole(self) -> Tensor:
        """For each run, whether it is known to its end."""
        return self.values[0, :, 0, -1].isfinite()

    @property
    def last_row(self) -> Tensor:
        """Like the values, with one time. It is 0 for an empty prefix."""
        return self.values[..., -1:].sum(-1, keepdim=True)

    def picked(self, runs: Tensor | list[int]) -> "Runs":
        return Runs(self.points[runs], self.values[:, runs])

    def prefix(self, length: int) -> "Runs":
        return Runs(self.points, self.values[..., :length])

    def of_folds(self, folds: slice) -> "Runs":
        return Runs(self.points, self.values[folds])

    def to(self, device: torch.device) -> "Runs":
        return Runs(self.points.to(device), self.values.to(device))


class Continuation(NamedTuple):
    """A surrogate's forecast of the times after some prefixes, as fold, run, channel, time."""

    mean: Tensor  # in double precision
    spread: Tensor  # in single precision: the size of error that the surrogate itself expects


@dataclass(frozen=True)
class Budget:
    """The time that a fit may take, and a function that is told the share of it that is done."""

    seconds: float = math.inf
    report: Callable[[float], None] = lambda share: None
    effort: float = 1.0  # the share of its usual steps; one that goes on from another needs fewer

    def steps(self, usual: int) -> Iterator[float]:
        """The share done before each step. Short of time, the same schedule takes fewer steps."""
        start, count = time.monotonic(), math.ceil(self.effort * usual)
        for step in range(count):
            share = max(step / count, (time.monotonic() - start) / self.seconds)
            if share >= 1:
                return
            self.report(share)
            yield share

    def part(self, start: float, stop: float) -> "Budget":
        """For the work from the share `start` of the whole to the share `stop`."""
        return replace(
            self,
            seconds=(stop - start) * self.seconds,
            report=lambda share: self.report(start + (stop - start) * share),
        )


class Surrogate(torch.nn.Module, ABC):
    """For each fold, a model that forecasts the rest of a run from its parameters and its prefix.

    A subclass must implement `fit` and `forecast`, and be built from a layout alone. It must keep
    all that it learns in torch's parameters and persistent buffers, each with the fold as its first
    axis, since only those are saved. tests/surrogates/test_contract.py checks every listed one.
    """

    cost: ClassVar[float] = 1.0  # of a fit, beside the others'; a time limit is shared out by it
    # A network fits all its folds in one call, on a GPU if there is one. Anything else is fitted
    # on the CPU, with several folds side by side.
    is_network: ClassVar[bool] = True

    def __init__(self, layout: SurrogateSizes) -> None:
        super().__init__()
        self.layout = layout

    @classmethod
    def built(cls, layout: SurrogateSizes) -> Self:
        """With the same first weights every time. The caller's random numbers are left alone."""
        with _BUILDING, torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            return cls(layout)

    @abstractmethod
    def fit(self, runs: Runs, learns: Tensor, budget: Budget, seed: int) -> None:
        """Go on learning, from the present weights. They are changed in place.

        `learns` (fold, run) says which runs each fold may look at. Loop over `budget.steps` to keep
        to the time limit, and take all random numbers from `seed`.
        """

    def absorb(self, runs: Runs) -> None:
        """After a fit, take the runs to forecast from. Networks have no use for them."""

    @abstractmethod
    def forecast(self, prefixes: Sequence[Runs]) -> list[Continuation]:
        """The rest of each. A length may be 0. A run's result must not depend on the other runs."""

    def start_from(self, earlier: "Surrogate") -> None:
        """Take the weights of one of its own kind and shape, for `fit` to go on from."""
        for own, other in zip(self.parameters(), earlier.parameters(), strict=True):
            own.data.copy_(other.data)

    def of_folds(self, folds: slice) -> Self:
        """Some of its folds. They share its weights, so fitting them fits it."""
        layout = replace(self.layout, folds=len(range(self.layout.folds)[folds]))
        part = self.built(layout).to(self.device)
        part._take({name: tensor[folds] for name, tensor in self.state_dict().items()})
        return part

    def arrays(self) -> dict[str, NDArray[Any]]:
        """All that was learned, to be saved."""
        return {name: one.cpu().contiguous().numpy() for name, one in self.state_dict().items()}

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Undo `arrays`."""
        self._take({name: torch.tensor(one, device=self.device) for name, one in arrays.items()})

    def _take(self, tensors: Mapping[str, Tensor]) -> None:
        """The data decide some sizes, so tensors are replaced whole."""
        for name, own in self.state_dict(keep_vars=True).items():
            own.data = tensors[name]

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


def finest_step(values: Tensor) -> Tensor:
    """From run, channel, time: for each channel, a change so small that nearly all are larger.

    `stretched(change / this)` is logarithmic over all that the data resolve, so the slow creep
    before an ignition shows as clearly as the ignition.
    """
    changes = values.diff().abs().transpose(0, 1).flatten(1).cpu().numpy()  # channel, change
    moving = [channel[channel > _NO_CHANGE] for channel in changes]
    finest = [np.quantile(some, _FINEST_SHARE) if some.size else 1.0 for some in moving]
    return values.new_tensor(finest)


def stretched(values: Tensor) -> Tensor:
    """Linear near zero, and logarithmic far from it."""
    return values.abs().log1p_().copysign_(values)
