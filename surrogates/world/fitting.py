"""Trains a world model phase by phase, in a way that can be cut off and taken up again."""

import itertools
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from surrogates.base import Budget
from surrogates.device import half_precision
from surrogates.world.batches import BatchSource
from surrogates.world.model import WorldNetwork, arrays_of, restore
from surrogates.world.optimiser import Arrays, TaskTrainer, nested, part
from surrogates.world.presets import SHARPENING
from surrogates.world.scene import Scene
from surrogates.world.tasks import CRPS_REWARD, GeneratorTask, RefinerTask, Task, ensemble_loss

# Shares of the time limit.
_REFINING_SHARE, _SHARPENING_SHARE = 0.08, 0.2
_LEAST_TRAINING_SHARE = 0.25  # however long the runs took to read

_STEPS_PER_SHARPENING_STEP = 10  # of stage 1
_VALIDATION_BATCHES = 32

# The parts of a snapshot, by the names that they are saved under.
_WORLD, _TRAINER, _BEFORE, _PROGRESS = "world", "learner", "before", "place"


@dataclass(frozen=True)
class Snapshots:
    """The snapshot to take training up from, and how to save new ones.

    A step's random numbers follow from its phase and number, so a snapshot holds all that there is.
    """

    last: Arrays | None = None
    save: Callable[[Arrays], None] = lambda arrays: None
    every: float = 20.0  # seconds


class _Phase(NamedTuple):
    task: Task
    steps: int
    time_share: float
    validated: bool = False  # it is undone unless it improves the validation runs' CRPS


class _Progress(NamedTuple):
    phase: int = 0
    step: int = 0
    done: float = 0.0  # the share of the phase


def fit(
    world: WorldNetwork,
    scenes: Iterable[Scene],
    validation: Iterable[Scene],
    scratch: Path,
    budget: Budget,
    snapshots: Snapshots,
) -> None:
    """`scenes` are gone through twice, one at a time. `validation` is only for sharpening."""
    began, snapshot = time.monotonic(), snapshots.last or {}
    if snapshot:
        world.restore(part(_WORLD, snapshot))
    else:
        world.fit_scales(scenes)
    with tempfile.TemporaryFile(dir=scratch) as file:
        phases = _phases(world, BatchSource(world, scenes, file))
        held_out = GeneratorTask(world, BatchSource(world, validation, file), world.design.recipe)
        left = budget.seconds - (time.monotonic() - began)
        seconds = max(left, _LEAST_TRAINING_SHARE * budget.seconds)
        _Training(world, phases, Budget(seconds, budget.report), snapshots).run(snapshot, held_out)


def _phases(world: WorldNetwork, batches: BatchSource) -> list[_Phase]:
    """Stage 1, its sharpening if that is wanted, and stage 2 if the images need one."""
    design = world.design
    generator_steps, refiner_steps = design.size.steps
    later = []
    if design.sharpen:
        sharpening = GeneratorTask(world, batches, SHARPENING)
        steps = generator_steps // _STEPS_PER_SHARPENING_STEP + 1
        later.append(_Phase(sharpening, steps, _SHARPENING_SHARE, validated=True))
    if world.padding.factor > 1:
        refining = RefinerTask(world, batches, design.recipe)
        later.append(_Phase(refining, refiner_steps, _REFINING_SHARE))
    rest = 1 - sum(phase.time_share for phase in later)
    return [_Phase(GeneratorTask(world, batches, design.recipe), generator_steps, rest), *later]


class _Training:
    """It goes through the phases, and saves snapshots on the way."""

    def __init__(
        self, world: WorldNetwork, phases: Sequence[_Phase], budget: Budget, snapshots: Snapshots
    ) -> None:
        self.world, self.phases, self.budget, self.snapshots = world, phases, budget, snapshots
        self._saved_at = time.monotonic()

    def run(self, snapshot: Arrays, held_out: GeneratorTask) -> None:
        """Train from the snapshot on, or from the start if it is empty."""
        progress = _Progress()
        if snapshot:
            number, step, done = snapshot[_PROGRESS].tolist()
            progress = _Progress(int(number), int(step), done)
        for phase in self.phases[progress.phase :]:
            trainer = TaskTrainer(phase.task, self.world.device)
            before = arrays_of(phase.task.average) if phase.validated else {}
            if snapshot:
                trainer.restore(part(_TRAINER, snapshot))
                before = part(_BEFORE, snapshot)
            self._train(trainer, progress, before)
            if phase.validated:
                _keep_the_better(held_out, before)
            progress, snapshot = _Progress(progress.phase + 1), {}
        self._save(progress, {})

    def _train(self, trainer: TaskTrainer, start: _Progress, before: Arrays) -> None:
        """Finish one phase. Short of time, the same schedule takes fewer steps."""
        phase, began = self.phases[start.phase], time.monotonic()
        earlier_share = sum(earlier.time_share for earlier in self.phases[: start.phase])
        for step in itertools.count(start.step):
            spent = (time.monotonic() - began) / (phase.time_share * self.budget.seconds)
            done = max(step / phase.steps, start.done + spent)
            if done >= 1:
                return
            if step and time.monotonic() - self._saved_at >= self.snapshots.every:
                parts = {_TRAINER: trainer.arrays(), _BEFORE: before}
                self._save(_Progress(start.phase, step, done), parts)
            self.budget.report(earlier_share + done * phase.time_share)
            trainer.step(step, done, np.random.default_rng([start.phase, step]))

    def _save(self, progress: _Progress, parts: dict[str, Arrays]) -> None:
        arrays = nested({**parts, _WORLD: self.world.arrays()})
        self.snapshots.save({**arrays, _PROGRESS: np.array(progress, float)})
        self._saved_at = time.monotonic()


def _keep_the_better(held_out: GeneratorTask, before: Arrays) -> None:
    """Go back to the weights `before`, unless the present ones do better on the held-out runs."""
    after, crps_after = arrays_of(held_out.average), _crps(held_out)
    restore(held_out.average, before)
    if crps_after < _crps(held_out):
        restore(held_out.average, after)


@torch.no_grad()
def _crps(held_out: GeneratorTask) -> float:
    random, total = np.random.default_rng(0), 0.0
    with half_precision(held_out.world.device):
        for _ in range(_VALIDATION_BATCHES):
            drawn = (tensor.to(held_out.world.device) for tensor in held_out.drawn(random))
            batch, (members, _) = held_out.generate(held_out.average, *drawn)
            total += float(ensemble_loss(members, batch.frames, CRPS_REWARD).mean())
    return total
