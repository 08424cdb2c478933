"""Trains a world model's folds, within a time limit and resumably."""

import hashlib
import logging
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from safetensors import SafetensorError

from steer.errors import SteerError
from steer.forecasting.dataset import Dataset, TrainingRun
from steer.forecasting.forecaster import HeldOut, TrainingJob
from steer.forecasting.model_store import Arrays
from steer.forecasting.world.forecaster import Factors, WorldModel
from steer.forecasting.world.setup import WorldSetup
from steer.forecasting.world.split import Split, folds
from steer.forecasting.world.trial import Judges, Trial
from steer.study.writing import replacing
from surrogates.base import Budget
from surrogates.world import fitting
from surrogates.world.model import WorldNetwork
from surrogates.world.scene import Scene

SNAPSHOTS = "world-checkpoint-*.safetensors"  # one for each fold
_LEAST_FITTING = 0.3  # share of the time, however long the held-out runs will take
_USUAL_FITTING = 0.9  # share of the progress, where there is no time limit

log = logging.getLogger("steer")


def train(
    dataset: Dataset, job: TrainingJob, judges: Judges | None = None
) -> tuple[WorldModel, HeldOut]:
    """With no `judges`, a forecast is held against the run's own images."""
    began, setup = time.monotonic(), WorldSetup.of(dataset, job.world, job.device)
    splits = folds(dataset, setup)
    networks = tuple(_untrained(setup, parts, job.device) for parts in splits)
    usual_mask = setup.scene(splits[0].held_out[0].gridded(setup.problem)).mask.astype(float)
    model = WorldModel(setup.problem, setup, networks, Factors.ones(setup), usual_mask)
    trial = Trial(model, [parts.held_out for parts in splits], judges)

    trying = 0.0 if math.isinf(job.seconds) else trial.seconds()
    seconds = max(job.seconds - trying - (time.monotonic() - began), _LEAST_FITTING * job.seconds)
    share = seconds / (seconds + trying) if trying else _USUAL_FITTING
    budget = Budget(seconds, lambda done: job.report(share * done))
    job.folder.mkdir(exist_ok=True)
    for number, (network, parts) in enumerate(zip(networks, splits, strict=True)):
        snapshot = job.folder / SNAPSHOTS.replace("*", str(number))
        fitting.fit(
            network,
            _Scenes(setup, parts.training),
            _Scenes(setup, parts.validation),
            job.folder,
            budget.part(number / len(splits), (number + 1) / len(splits)),
            _snapshots(snapshot, dataset, setup, parts),
        )
        if not all(np.isfinite(array).all() for array in network.arrays().values()):
            snapshot.unlink(missing_ok=True)
            raise SteerError(
                "the world model's training diverged; look for a run with huge values, "
                "or set `surrogate: auto`"
            )
    result = trial.result(lambda done: job.report(share + (1 - share) * done))
    for snapshot in job.folder.glob(SNAPSHOTS):
        snapshot.unlink()
    return result


def _untrained(setup: WorldSetup, parts: Split, device: torch.device) -> WorldNetwork:
    size = setup.design.size.for_runs(len(parts.training))
    design = replace(setup.design, size=size, sharpen=bool(parts.validation))
    return WorldNetwork(design, device)


@dataclass(frozen=True)
class _Scenes:
    """Read anew each time that they are gone through."""

    setup: WorldSetup
    runs: Sequence[TrainingRun]

    def __iter__(self) -> Iterator[Scene]:
        scenes = (self.setup.scene(run.gridded(self.setup.problem)) for run in self.runs)
        return (scene for scene in scenes if len(scene.frames))


def _snapshots(path: Path, dataset: Dataset, setup: WorldSetup, parts: Split) -> fitting.Snapshots:
    """One of other runs or options is of no use, and may have seen runs that are now held out."""
    provenance, problem = dataset.provenance, setup.problem
    runs = [
        [(run.name, provenance.launches.get(run.name), len(run.rows)) for run in part]
        for part in vars(parts).values()
    ]
    text = repr((provenance.spec_digest, setup.settings, problem.scales, problem.grid, runs))
    key = np.frombuffer(hashlib.sha256(text.encode()).digest(), np.uint8)

    def save(arrays: Arrays) -> None:
        with replacing(path) as draft:
            safetensors.numpy.save_file({**arrays, "key": key}, draft)

    for draft in path.parent.glob(f".{path.name}.*"):  # of a trainer that was killed as it wrote
        draft.unlink()
    try:
        last = safetensors.numpy.load_file(path)
    except (OSError, SafetensorError):
        return fitting.Snapshots(None, save)
    if not np.array_equal(last.get("key", []), key):
        return fitting.Snapshots(None, save)
    log.info("taking up the training that was cut off, from %s", path)
    return fitting.Snapshots(last, save)
