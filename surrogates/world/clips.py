"""The training runs in a scratch file, from which each step reads only the frames that it needs."""

import math
import os
from collections.abc import Iterable
from typing import IO, NamedTuple

import numpy as np
import torch
from torch import Tensor

from surrogates.world.conditions import RECENT, Conditions
from surrogates.world.layers import shrunk
from surrogates.world.model import WorldNetwork
from surrogates.world.scene import Scene

# Most stops are decided on prefixes of 15 to 45% of a run. The rest are of any length, or none.
_USUAL_PREFIX, _USUAL_SHARE, _NO_PREFIX_SHARE = (0.15, 0.45), 0.55, 0.12


class _Stored(NamedTuple):
    offset: int
    shape: tuple[int, ...]  # time first


class _Run(NamedTuple):
    point: Tensor
    coarse: _Stored
    geometry: _Stored
    fine: _Stored
    mask: _Stored


class Windows(NamedTuple):
    """A batch for stage 1."""

    conditions: Conditions
    first: Tensor  # sample
    frames: Tensor  # sample, time, y, x, channel


class Pairs(NamedTuple):
    """A batch for stage 2."""

    coarse: Tensor  # sample, time, y, x, channel; with the context at either end
    mask: Tensor
    fine: Tensor


class Clips:
    def __init__(self, world: WorldNetwork, scenes: Iterable[Scene], scratch: IO[bytes]) -> None:
        """The file is read, not mapped, so that frames never count as this process's memory."""
        self._world, self._file = world, scratch
        self._runs = [self._added(scene) for scene in world.with_images(scenes)]
        scratch.flush()

    def windows(self, random: np.random.Generator, count: int, stretch: float = 1.0) -> Windows:
        """`count` frames from each of a batch of runs, after prefixes of random lengths."""
        samples = [self._window(run, random, count, stretch) for run in self._drawn(random, count)]
        conditions, first, frames = zip(*samples, strict=True)
        device = self._world.device
        return Windows(
            Conditions.joined(conditions, device),
            torch.tensor(first, device=device),
            torch.stack(frames).to(device),
        )

    def pairs(self, random: np.random.Generator, count: int) -> Pairs:
        context, samples = self._world.refiner.context, []
        for run in self._drawn(random, count):
            length = run.fine.shape[0]
            first = int(random.integers(length - count + 1))
            around = np.arange(first - context, first + count + context).clip(0, length - 1)
            coarse = self._read(run.coarse, around[0], around[-1] + 1)[around - around[0]]
            fine = self._read(run.fine, first, first + count)
            samples.append((coarse, self._read(run.mask, 0, 1)[0], fine))
        parts = zip(*samples, strict=True)
        return Pairs(*(torch.stack(part).to(self._world.device) for part in parts))

    def _drawn(self, random: np.random.Generator, count: int) -> list[_Run]:
        """A run that was stopped is drawn as often as it has windows to give."""
        room = np.array([max(run.coarse.shape[0] - count + 1, 0) for run in self._runs])
        drawn = random.choice(len(room), self._world.design.size.batch, p=room / room.sum())
        return [self._runs[index] for index in drawn]

    def _window(
        self, run: _Run, random: np.random.Generator, count: int, stretch: float
    ) -> tuple[Conditions, int, Tensor]:
        length = run.coarse.shape[0]
        pace = min(stretch ** random.uniform(-1, 1), (length - 1) / max(count - 1, 1))
        places = (pace * torch.arange(count)).clamp(max=length - 1)
        span = math.ceil(places[-1]) + 1
        given = min(self._prefix(random), length - span)
        # The first and last frames lie in few windows, and the last is the one that users read.
        first = int(np.clip(random.integers(given - 1, length - span + 3), given, length - span))
        frames = self._read(run.coarse, first, first + span)
        if pace != 1:
            low, high = places.floor().long(), places.ceil().long()
            frames = frames[low].lerp(frames[high], places.frac()[:, None, None, None])
        recent = self._read(run.coarse, max(given - RECENT, 0), given)
        geometry = self._read(run.geometry, 0, 1)[0]
        return Conditions.of(run.point, geometry, recent, given), first, frames

    def _prefix(self, random: np.random.Generator) -> int:
        design, coin = self._world.design, random.random()
        if coin < _NO_PREFIX_SHARE or not design.recipe.informed:
            return 0
        low, high = _USUAL_PREFIX if coin < _NO_PREFIX_SHARE + _USUAL_SHARE else (0.0, 1.0)
        return math.ceil(random.uniform(low, high) * design.times)

    def _added(self, scene: Scene) -> _Run:
        canvas, fine = self._world.canvas, self._world.scaled(scene)
        return _Run(
            torch.tensor(scene.point, dtype=torch.float32),
            self._written(shrunk(fine, canvas.factor)),
            self._written(canvas.geometry(scene.mask)[None]),
            self._written(fine),
            self._written(canvas.padded(scene.mask[None, ..., None])),
        )

    def _written(self, frames: Tensor) -> _Stored:
        stored = _Stored(self._file.tell(), tuple(frames.shape))
        self._file.write(frames.numpy().tobytes())
        return stored

    def _read(self, stored: _Stored, start: int, stop: int) -> Tensor:
        frames = np.empty((stop - start, *stored.shape[1:]), np.float32)
        if len(frames):
            os.preadv(self._file.fileno(), [frames.data], stored.offset + start * frames[0].nbytes)
        return torch.from_numpy(frames)
