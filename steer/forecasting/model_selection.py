"""Trains the model that study.yaml names. For a flow, `auto` keeps whichever measures better."""

import logging
import time
from dataclasses import replace

import numpy as np

from steer.errors import SteerError
from steer.forecasting.blend import training as blend
from steer.forecasting.calibrating import calibrated
from steer.forecasting.dataset import Dataset, TrainingRun
from steer.forecasting.forecaster import Forecaster, HeldOut, TrainingJob
from steer.forecasting.history import History
from steer.forecasting.mesh import training as mesh
from steer.forecasting.model import Model
from steer.forecasting.prior import replay as prior
from steer.forecasting.world import training as world
from steer.forecasting.world.setup import why_unsuited
from steer.stopping.grid import FIRST_CHECKPOINT
from steer.stopping.replay import Replayer
from steer.stopping.rules.prior import PriorRule

ENOUGH_SAVED = 0.8  # where the blend saves this much, a world model has little left to win
FEWEST_RUNS, FEWEST_TIMES = 16, 16  # a video model has too little to learn from fewer
LEAST_SECONDS = 60.0  # in less, a world model learns too little to be worth trying
_TIME_FOR_THE_PRIOR = 0.25  # of a training's time limit, on top of it
_LARGEST_ERROR = 20.0  # in tolerances, so that a run that failed counts alike for both

log = logging.getLogger("steer")


def train(dataset: Dataset, job: TrainingJob) -> Model:
    began = time.monotonic()
    if job.surrogate == "auto" and _world_is_worth_trying(dataset, job):
        model = _better_of_both(dataset, job)
    else:
        model = calibrated(dataset, *_trained(dataset, job))
    job.report(1.0)
    return replace(model, metadata=replace(model.metadata, seconds=time.monotonic() - began))


def beside_the_prior(model: Model, dataset: Dataset, job: TrainingJob, history: History) -> Model:
    """Notes what the prior saves on the same runs, since `auto` uses whichever saves more."""
    own, experience = model.metadata.calibration, replace(history.experience, pause=None)
    has_fields = any(dataset.problem.shapes.values())
    if (
        job.surrogate != "auto"
        or has_fields
        or not own.is_enough
        or PriorRule(experience).warm_up()
    ):
        return model
    began = time.monotonic()
    saved = prior.saving(dataset, experience, own.saved, _TIME_FOR_THE_PRIOR * job.seconds)
    own = replace(own, saved_by_prior=saved)
    seconds = model.metadata.seconds + time.monotonic() - began
    return replace(model, metadata=replace(model.metadata, calibration=own, seconds=seconds))


def _trained(dataset: Dataset, job: TrainingJob) -> tuple[Forecaster, HeldOut]:
    if dataset.runs[0].fields:
        return mesh.train(dataset, job)
    return world.train(dataset, job) if job.surrogate == "world" else blend.train(dataset, job)


def _world_is_worth_trying(dataset: Dataset, job: TrainingJob) -> bool:
    """On a mesh, only where bodies move: else the blend has every cell, and needs no image."""
    whole, problem = [run for run in dataset.runs if run.whole], dataset.problem
    if job.seconds < 2 * LEAST_SECONDS or dataset.runs_lacking or len(whole) < FEWEST_RUNS:
        return False
    if whole[0].fields:
        frames = np.median([len(run.on_disk.times) for run in whole])
        return bool(frames >= FEWEST_TIMES) and mesh.solids_differ(dataset)
    return not why_unsuited(problem.shapes) and len(problem.grid.shares) >= FEWEST_TIMES


def _better_of_both(dataset: Dataset, job: TrainingJob) -> Model:
    began = time.monotonic()
    blend_model = calibrated(dataset, *_trained(dataset, job.part(0.0, 0.5)))
    if blend_model.metadata.replay.steer.saved >= ENOUGH_SAVED:
        return blend_model
    seconds = max(job.seconds - (time.monotonic() - began), LEAST_SECONDS)
    second_half = replace(job.part(0.5, 1.0), surrogate="world", seconds=seconds)
    try:
        forecaster, held_out = _trained(dataset, second_half)
    except SteerError as error:
        log.warning("no world model could be tried: %s", error)
        return blend_model
    world_model = calibrated(dataset, forecaster, held_out)
    unseen = [run for run in held_out.runs if run.calibrates]
    return world_model if world_wins(dataset, blend_model, world_model, unseen) else blend_model


def world_wins(
    dataset: Dataset, blend_model: Model, world_model: Model, unseen: list[TrainingRun]
) -> bool:
    """On the runs that the world model held out, which the blend's folds held out too."""
    names = [run.name for run in dataset.runs if run.calibrates]
    same_runs = np.array([names.index(run.name) for run in unseen])
    shared_lengths = world_model.problem.grid.lengths[FIRST_CHECKPOINT:]
    errors, saved = [], []
    for model, table in (
        (blend_model, blend_model.table.of_runs(same_runs)),
        (world_model, world_model.table),
    ):
        at_shared = table.errors[:, np.isin(model.problem.grid.lengths, shared_lengths)]
        errors.append(float(np.minimum(at_shared.max(2), _LARGEST_ERROR).mean()))
        replayer = Replayer(
            model.problem, dataset.risk, table, [r.without_values() for r in unseen]
        )
        saved.append(replayer.at_the_threshold().saved)  # there may be too few to leave one out
    wins = errors[1] < errors[0] and saved[1] >= saved[0]
    log.info(
        "on %d runs that neither saw, the blend is off by %.2f tolerances and saves %.0f%%, and "
        "the world model by %.2f and %.0f%%; keeping the %s",
        *(len(unseen), errors[0], 100 * saved[0], errors[1], 100 * saved[1]),
        "world model" if wins else "blend",
    )
    return wins
