"""Batches for training, read from a scratch file so that the runs need not fit in memory."""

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
_USUAL_PREFIX = 0.15, 0.45
_USUAL_SHARE, _NO_PREFIX_SHARE = 0.55, 0.12  # of the samples


class _Stored(NamedTuple):
    """Where an array lies in the scratch file."""

    offset: int  # bytes
    shape: tuple[int, ...]  # time first


class _StoredRun(NamedTuple):
    point: Tensor
    coarse: _Stored
    geometry: _Stored
    fine: _Stored
    mask: _Stored


class CoarseBatch(NamedTuple):
    """A batch for stage 1."""

    conditions: Conditions
    first: Tensor  # sample: the number of its first frame
    frames: Tensor  # sample, time, y, x, channel


class FineBatch(NamedTuple):
    """A batch for stage 2."""

    coarse: Tensor  # sample, time, y, x, channel; with the context at either end
    mask: Tensor  # sample, y, x, 1
    fine: Tensor  # sample, time, y, x, channel


class BatchSource:
    """The training runs in a scratch file, from which each batch reads only its own frames."""

    def __init__(self, world: WorldNetwork, scenes: Iterable[Scene], scratch: IO[bytes]) -> None:
        """The file is read, not mapped, so that frames never count as this process's memory."""
        self._world, self._file = world, scratch
        self._runs = [self._store_run(scene) for scene in world.with_mirror_images(scenes)]
        scratch.flush()

    def coarse_batch(
        self, random: np.random.Generator, count: int, stretch: float = 1.0
    ) -> CoarseBatch:
        """`count` frames from each of a batch of runs, after prefixes of random lengths."""
        samples = [
            self._window(run, random, count, stretch) for run in self._random_runs(random, count)
        ]
        conditions, first, frames = zip(*samples, strict=True)
        return CoarseBatch(Conditions.joined(conditions), torch.tensor(first), torch.stack(frames))

    def fine_batch(self, random: np.random.Generator, count: int) -> FineBatch:
        """`count` fine frames from each of a batch of runs, with the coarse ones around them."""
        context, samples = self._world.refiner.context, []
        for run in self._random_runs(random, count):
            length = run.fine.shape[0]
            first = int(random.integers(length - count + 1))
            around = np.arange(first - context, first + count + context).clip(0, length - 1)
            coarse = self._read(run.coarse, around[0], around[-1] + 1)[around - around[0]]
            fine = self._read(run.fine, first, first + count)
            samples.append((coarse, self._read(run.mask, 0, 1)[0], fine))
        return FineBatch(*map(torch.stack, zip(*samples, strict=True)))

    def _random_runs(self, random: np.random.Generator, count: int) -> list[_StoredRun]:
        """A batch of runs. Each is picked in proportion to its windows of `count` frames."""
        windows = np.array([max(run.coarse.shape[0] - count + 1, 0) for run in self._runs])
        picked = random.choice(
            len(windows), self._world.design.size.batch, p=windows / windows.sum()
        )
        return [self._runs[index] for index in picked]

    def _window(
        self, run: _StoredRun, random: np.random.Generator, count: int, stretch: float
    ) -> tuple[Conditions, int, Tensor]:
        length = run.coarse.shape[0]
        fastest = (length - 1) / max(count - 1, 1)
        pace = min(stretch ** random.uniform(-1, 1), fastest)  # the run's frames for each of ours
        positions = (pace * torch.arange(count)).clamp(max=length - 1)
        span = math.ceil(positions[-1]) + 1
        given = min(self._random_length(random), length - span)
        # The first and last frames lie in few windows, and the last is the one that users read.
        # So the draw reaches past both ends, and is clipped.
        first = int(np.clip(random.integers(given - 1, length - span + 3), given, length - span))
        frames = self._read(run.coarse, first, first + span)
        if pace != 1:
            low, high = positions.floor().long(), positions.ceil().long()
            frames = frames[low].lerp(frames[high], positions.frac()[:, None, None, None])
        recent = self._read(run.coarse, max(given - RECENT, 0), given)
        geometry = self._read(run.geometry, 0, 1)[0]
        return Conditions.of(run.point, geometry, recent, given), first, frames

    def _random_length(self, random: np.random.Generator) -> int:
        design, chance = self._world.design, random.random()
        if chance < _NO_PREFIX_SHARE or not design.recipe.sees_prefix:
            return 0
        low, high = _USUAL_PREFIX if chance < _NO_PREFIX_SHARE + _USUAL_SHARE else (0.0, 1.0)
        return math.ceil(random.uniform(low, high) * design.times)

    def _store_run(self, scene: Scene) -> _StoredRun:
        padding, fine = self._world.padding, self._world.scaled(scene)
        return _StoredRun(
            torch.tensor(scene.point, dtype=torch.float32),
            self._write(shrunk(fine, padding.factor)),
            self._write(padding.geometry(scene.mask)[None]),
            self._write(fine),
            self._write(padding.padded(scene.mask[None, ..., None])),
        )

    def _write(self, frames: Tensor) -> _Stored:
        stored = _Stored(self._file.tell(), tuple(frames.shape))
        self._file.write(frames.numpy().tobytes())
        return stored

    def _read(self, stored: _Stored, start: int, stop: int) -> Tensor:
        frames = np.empty((stop - start, *stored.shape[1:]), np.float32)
        if len(frames):
            os.preadv(self._file.fileno(), [frames.data], stored.offset + start * frames[0].nbytes)
        return torch.from_numpy(frames)
