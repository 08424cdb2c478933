"""From lessons to a calibrated world model, within a time limit and resumably."""

import hashlib
import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from safetensors import SafetensorError

from steer.errors import SteerError
from steer.forecasting.dataset import TrainingRun
from steer.forecasting.history import world_lacks
from steer.forecasting.metadata import ModelMetadata
from steer.forecasting.model_store import Arrays
from steer.forecasting.world import calibrating, setting
from steer.forecasting.world.model import WorldModel
from steer.forecasting.world.scenes import bundled_solids, design_of, image_shape, scene_of
from steer.forecasting.world.setting import Reflection, Setting, same_solids
from steer.forecasting.world.split import Split, split
from steer.stopping.replay import CalibrationTable
from steer.study.atomic import replacing
from steer.study.spec import WorldOptions
from surrogates.base import Budget
from surrogates.world import fitting
from surrogates.world.model import WorldNetwork
from surrogates.world.scene import Scene

CHECKPOINT = "world-checkpoint.safetensors"
_LEAST_FITTING = 0.3  # share of the time, however long the trials will take

log = logging.getLogger("steer")


def world_card(
    card: ModelMetadata, options: WorldOptions, lessons: Sequence[TrainingRun], device: torch.device
) -> ModelMetadata:
    """The draft of another model's card, made a world model's."""
    if objection := setting.objection(card.shapes):
        raise SteerError(
            f"`surrogate: world` needs images of one size, and {objection}; "
            "change the quantities, or use `surrogate: auto`"
        )
    given = options.mirror
    chosen = Setting(
        size=options.size or ("cpu" if device.type == "cpu" else "gpu"),
        recipe=options.recipe,
        steps=options.steps,
        sharpen=options.sharpen,
        mirror=Reflection("yx".index(given.axis), given.negate, given.about) if given else None,
        ambient=options.ambient,
        solid_loss=options.solid_loss,
        one_geometry=all(same_solids(lesson.mask, lessons[0].mask) for lesson in lessons),
    )
    if not chosen.one_geometry and _written_by("convection", lessons, image_shape(card)):
        chosen = replace(chosen, solver="convection")
    judged = sum(lesson.whole or lesson.calibrates for lesson in lessons)
    return replace(
        card,
        world=chosen,
        experts=("world",),
        grid=replace(card.grid, checkpoints=setting.CHECKPOINTS),
        missing=max(card.missing, world_lacks(card.risk, judged)),
    )


def _written_by(solver: str, lessons: Sequence[TrainingRun], shape: tuple[int, ...]) -> bool:
    """Whether it gives every run's solids, cell for cell, from the run's parameters."""
    try:
        return all(
            same_solids(bundled_solids(solver, lesson.point, shape), lesson.mask)
            for lesson in lessons
        )
    except SteerError:
        return False


@dataclass(frozen=True)
class _Scenes:
    """Read anew each time that they are gone through."""

    card: ModelMetadata
    lessons: Sequence[TrainingRun]

    def __iter__(self) -> Iterator[Scene]:
        scenes = (scene_of(self.card, lesson.example(self.card)) for lesson in self.lessons)
        return (scene for scene in scenes if len(scene.frames))


def train(
    card: ModelMetadata,
    lessons: Sequence[TrainingRun],
    folder: Path,
    seconds: float,
    report: Callable[[float], None],
    device: torch.device,
) -> tuple[WorldModel, CalibrationTable]:
    """`folder` takes the checkpoint, and a scratch file of the training frames."""
    began, parts = time.monotonic(), split(card, lessons)
    world = WorldNetwork(replace(design_of(card), sharpen=bool(parts.validation)), device)
    trials = 0.0 if math.isinf(seconds) else _trial_seconds(world, card, parts.held)
    left = max(seconds - trials - (time.monotonic() - began), _LEAST_FITTING * seconds)
    share = left / (left + trials) if trials else 0.9
    folder.mkdir(exist_ok=True)
    fitting.fit(
        world,
        _Scenes(card, parts.training),
        _Scenes(card, parts.validation),
        folder,
        Budget(left, lambda done: report(share * done)),
        _checkpoints(folder / CHECKPOINT, card, parts),
    )
    if not all(np.isfinite(array).all() for array in world.arrays().values()):
        (folder / CHECKPOINT).unlink(missing_ok=True)
        raise SteerError(
            "the world model's training diverged; look for a run with huge values, "
            "or set `surrogate: auto`"
        )
    usual = scene_of(card, parts.held[0].example(card)).mask.astype(float)
    model, ledger = calibrating.calibrated(
        world, card, parts.held, usual, lambda done: report(share + (1 - share) * done)
    )
    (folder / CHECKPOINT).unlink(missing_ok=True)
    return replace(model, card=replace(model.card, seconds=time.monotonic() - began)), ledger


def _trial_seconds(world: WorldNetwork, card: ModelMetadata, held: Sequence[TrainingRun]) -> float:
    """From the middle checkpoint of one run. The first try warms up."""
    stages, began = len(card.grid.lengths), time.monotonic()
    run = max(held, key=lambda lesson: lesson.whole).example(card)
    reading = time.monotonic() - began
    for _ in range(2):
        began = time.monotonic()
        calibrating.tried(world, card, run, False, [stages // 2])
    return len(held) * ((time.monotonic() - began) * (stages + 3) + 3 * reading)


def _checkpoints(path: Path, card: ModelMetadata, parts: Split) -> fitting.Checkpoints:
    """One of other runs or options is of no use, and may have seen runs that are now held out."""
    runs = [
        [(one.run, card.launches.get(one.run), len(one.rows)) for one in part]
        for part in vars(parts).values()
    ]
    text = repr((card.spec_digest, card.world, card.axes, card.grid, runs))
    key = np.frombuffer(hashlib.sha256(text.encode()).digest(), np.uint8)

    def save(arrays: Arrays) -> None:
        with replacing(path) as draft:
            safetensors.numpy.save_file({**arrays, "key": key}, draft)

    for draft in path.parent.glob(f".{path.name}.*"):  # of a trainer that was killed as it wrote
        draft.unlink()
    try:
        last = safetensors.numpy.load_file(path)
    except (OSError, SafetensorError):
        return fitting.Checkpoints(None, save)
    if not np.array_equal(last.get("key", []), key):
        return fitting.Checkpoints(None, save)
    log.info("taking up the training that was cut off, from %s", path)
    return fitting.Checkpoints(last, save)
