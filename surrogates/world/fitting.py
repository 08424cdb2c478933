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
from surrogates.world.clips import Clips
from surrogates.world.layers import halved_precision
from surrogates.world.learner import Learner
from surrogates.world.model import WorldNetwork, arrays_of, restore
from surrogates.world.player import Arrays, part
from surrogates.world.presets import SHARPENING
from surrogates.world.scene import Scene
from surrogates.world.tasks import Continuing, Refining, Task, ensemble_loss

_REFINING, _SHARPENING = 0.08, 0.2  # shares of the time
_VALIDATION_BATCHES = 32


@dataclass(frozen=True)
class Checkpoints:
    """A step's random numbers follow from its phase and number, so these hold all that there is."""

    last: Arrays | None = None
    save: Callable[[Arrays], None] = lambda arrays: None
    every: float = 20.0  # seconds


class _Phase(NamedTuple):
    task: Task
    steps: int
    share: float  # of the time
    on_trial: bool = False  # it is undone unless it improves the validation runs' CRPS


class Place(NamedTuple):
    phase: int = 0
    step: int = 0
    share: float = 0.0  # of the phase


def fit(
    world: WorldNetwork,
    scenes: Iterable[Scene],
    validation: Iterable[Scene],
    scratch: Path,
    budget: Budget,
    checkpoints: Checkpoints,
) -> None:
    """`scenes` are gone through twice, one at a time. `validation` is only for sharpening."""
    began, saved = time.monotonic(), checkpoints.last or {}
    if saved:
        world.restore(part("world", saved))
    else:
        world.adopt_scales(scenes)
    phase, step, share = saved["place"].tolist() if saved else Place()
    with tempfile.TemporaryFile(dir=scratch) as file:
        phases = _phases(world, Clips(world, scenes, file))
        trial = Continuing(world, Clips(world, validation, file), world.design.recipe)
        seconds = max(budget.seconds - (time.monotonic() - began), budget.seconds / 4)
        run = _Run(world, phases, Budget(seconds, budget.report), checkpoints)
        run.go(Place(int(phase), int(step), share), saved, trial)


def _phases(world: WorldNetwork, clips: Clips) -> list[_Phase]:
    design, (first, second) = world.design, world.design.size.steps
    later = []
    if design.sharpen:
        later.append(
            _Phase(Continuing(world, clips, SHARPENING), first // 10 + 1, _SHARPENING, True)
        )
    if world.canvas.factor > 1:
        later.append(_Phase(Refining(world, clips, design.recipe), second, _REFINING))
    rest = 1 - sum(phase.share for phase in later)
    return [_Phase(Continuing(world, clips, design.recipe), first, rest), *later]


class _Run:
    def __init__(
        self,
        world: WorldNetwork,
        phases: Sequence[_Phase],
        budget: Budget,
        checkpoints: Checkpoints,
    ) -> None:
        self.world, self.phases, self.budget, self.checkpoints = world, phases, budget, checkpoints
        self._saved_at = time.monotonic()

    def go(self, place: Place, saved: Arrays, trial: Continuing) -> None:
        for number, phase in list(enumerate(self.phases))[place.phase :]:
            learner = Learner(phase.task, self.world.device)
            before = arrays_of(phase.task.average) if phase.on_trial else {}
            if saved:
                learner.restore(part("learner", saved))
                before = part("before", saved)
            self._train(learner, place, before)
            if phase.on_trial:
                _keep_the_better(trial, before)
            place, saved = Place(number + 1), {}
        self._save(place, {})

    def _train(self, learner: Learner, start: Place, before: Arrays) -> None:
        """Short of time, the same schedule takes fewer steps."""
        phase, began = self.phases[start.phase], time.monotonic()
        done = sum(earlier.share for earlier in self.phases[: start.phase])
        for step in itertools.count(start.step):
            spent = (time.monotonic() - began) / (phase.share * self.budget.seconds)
            share = max(step / phase.steps, start.share + spent)
            if share >= 1:
                return
            if step and time.monotonic() - self._saved_at >= self.checkpoints.every:
                parts = {"learner": learner.arrays(), "before": before}
                self._save(Place(start.phase, step, share), parts)
            self.budget.report(done + share * phase.share)
            learner.step(step, share, np.random.default_rng([start.phase, step]))

    def _save(self, place: Place, parts: dict[str, Arrays]) -> None:
        parts = {**parts, "world": self.world.arrays()}
        arrays = {f"{name}/{key}": a for name, one in parts.items() for key, a in one.items()}
        self.checkpoints.save({**arrays, "place": np.array(place, float)})
        self._saved_at = time.monotonic()


def _keep_the_better(trial: Continuing, before: Arrays) -> None:
    after, sharpened = arrays_of(trial.average), _crps(trial)
    restore(trial.average, before)
    if sharpened < _crps(trial):
        restore(trial.average, after)


@torch.no_grad()
def _crps(trial: Continuing) -> float:
    random = np.random.default_rng(0)
    with halved_precision(trial.world.device):
        drawn = (trial.drawn(trial.average, random) for _ in range(_VALIDATION_BATCHES))
        return sum(float(ensemble_loss(m, batch.frames, 0.5).mean()) for batch, m in drawn)
