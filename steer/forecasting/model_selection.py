"""Trains the model that study.yaml names. For images, `auto` keeps whichever measures better."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from steer.errors import SteerError
from steer.forecasting import training
from steer.forecasting.dataset import TrainingRun
from steer.forecasting.metadata import FIRST_CHECKPOINT, ModelMetadata
from steer.forecasting.model import Model
from steer.forecasting.score import LARGEST
from steer.forecasting.world import setting
from steer.forecasting.world import training as world_training
from steer.forecasting.world.split import split
from steer.series import Array
from steer.stopping import replay
from steer.stopping.replay import CalibrationTable
from steer.study.spec import WorldOptions

ENOUGH_SAVED = 0.8  # where the blend saves this much, a world model has little left to win
FEWEST_TIMES = 16  # a video model has no motion to learn from fewer frames
LEAST_SECONDS = 60.0  # in less, a world model learns too little to be worth trying

log = logging.getLogger("steer")

Report = Callable[[float], None]
Trained = tuple[Model, CalibrationTable]


@dataclass(frozen=True)
class Job:
    options: WorldOptions
    folder: Path  # for a world model's checkpoint
    seconds: float
    device: torch.device


def train(card: ModelMetadata, lessons: Sequence[TrainingRun], job: Job, report: Report) -> Trained:
    if card.experts == ("world",):
        card = world_training.world_card(card, job.options, lessons, job.device)
        return world_training.train(card, lessons, job.folder, job.seconds, report, job.device)
    if rival := _rival(card, lessons, job):
        return _contest(card, rival, lessons, job, report)
    return training.train(card, lessons, job.seconds, report, job.device)


def _rival(card: ModelMetadata, lessons: Sequence[TrainingRun], job: Job) -> ModelMetadata | None:
    """A world model's card, if the study is `auto` and one could be tried."""
    suited = not setting.objection(card.shapes) and len(card.grid.shares) >= FEWEST_TIMES
    if len(card.experts) == 1 or not suited or job.seconds < 2 * LEAST_SECONDS:
        return None
    rival = world_training.world_card(card, job.options, lessons, job.device)
    return rival if rival.can_stop else None


def _contest(
    card: ModelMetadata,
    rival: ModelMetadata,
    lessons: Sequence[TrainingRun],
    job: Job,
    report: Report,
) -> Trained:
    """With no time limit, the world model gets as long as the blend took."""
    began = time.monotonic()
    kept: Trained = training.train(
        card, lessons, job.seconds / 2, lambda s: report(s / 2), job.device
    )
    spent = time.monotonic() - began
    if replay.by_steer(kept[1], card.risk).saved >= ENOUGH_SAVED:
        return kept
    seconds = max(spent if math.isinf(job.seconds) else job.seconds - spent, LEAST_SECONDS)
    try:
        world = world_training.train(
            rival, lessons, job.folder, seconds, lambda s: report((1 + s) / 2), job.device
        )
    except SteerError as error:
        log.warning("no world model could be tried: %s", error)
        return kept
    model, ledger = world if _is_better(world, kept, lessons) else kept
    return replace(model, card=replace(model.card, seconds=time.monotonic() - began)), ledger


def _is_better(world: Trained, blend: Trained, lessons: Sequence[TrainingRun]) -> bool:
    """On the runs that the world model held out, which the blend's folds held out too."""
    (card, theirs), (rival, ours) = ((model.card, ledger) for model, ledger in (blend, world))
    held = {lesson.run for lesson in split(rival, lessons).held}
    same = np.array([lesson.run in held for lesson in lessons if lesson.calibrates])
    shared = np.isin(card.grid.lengths, rival.grid.lengths)[FIRST_CHECKPOINT:]
    errors = _typical(theirs.errors[same][:, shared]), _typical(ours.errors)
    saved = _saved(theirs.of_runs(same), card.risk), _saved(ours, card.risk)
    better = errors[1] < errors[0] and saved[1] >= saved[0]
    log.info(
        "on %d runs that neither saw, the blend is off by %.2f tolerances and saves %.0f%%, and "
        "the world model by %.2f and %.0f%%; keeping the %s",
        *(same.sum(), errors[0], 100 * saved[0], errors[1], 100 * saved[1]),
        "world model" if better else "blend",
    )
    return better


def _typical(errors: Array) -> float:
    """From run, checkpoint, quantity. A run that failed counts alike for both."""
    return float(np.minimum(errors.max(2), LARGEST).mean())


def _saved(ledger: CalibrationTable, risk: float) -> float:
    """Under the threshold of all these runs: there may be too few to leave one out."""
    return replay.worst_known(ledger, risk).saved
