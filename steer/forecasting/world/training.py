"""Trains a world model, within a time limit and resumably, and tries it on the held-out runs."""

import hashlib
import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from steer.errors import SteerError
from steer.forecasting.dataset import Dataset, TrainingRun
from steer.forecasting.forecaster import HeldOut, Misses, TrainingJob
from steer.forecasting.gridded import GriddedRun
from steer.forecasting.history import WORLD_TRAINING_RUNS
from steer.forecasting.model_store import Arrays
from steer.forecasting.threads import cores, side_by_side
from steer.forecasting.world.forecaster import Factors, WorldModel
from steer.forecasting.world.setup import WorldSetup
from steer.forecasting.world.split import Split, split
from steer.series import Array, flat
from steer.stopping.domain import Positions
from steer.study.writing import replacing
from surrogates.base import Budget
from surrogates.world import fitting
from surrogates.world.model import WorldNetwork
from surrogates.world.scene import Scene

SNAPSHOT = "world-checkpoint.safetensors"
_LEAST_FITTING = 0.3  # share of the time, however long the held-out runs will take
_USUAL_FITTING = 0.9  # share of the progress, where there is no time limit
_INFLATION_RUNS, _INFLATION_MEMBERS = 10, 7
_MOST_THREADS = 8
_INFLATION_STRIDE = 7  # one value in so many is enough

log = logging.getLogger("steer")


def train(dataset: Dataset, job: TrainingJob) -> tuple[WorldModel, HeldOut]:
    began, setup = time.monotonic(), WorldSetup.of(dataset, job.world, job.device)
    problem, parts = setup.problem, split(dataset, setup)
    size = setup.design.size.for_runs(len(parts.training))
    design = replace(setup.design, size=size, sharpen=bool(parts.validation))
    network = WorldNetwork(design, job.device)
    usual_mask = setup.scene(parts.held_out[0].gridded(problem)).mask.astype(float)
    model = WorldModel(problem, setup, network, Factors.ones(problem), usual_mask)

    trying = 0.0 if math.isinf(job.seconds) else _seconds_to_try(model, parts.held_out)
    seconds = max(job.seconds - trying - (time.monotonic() - began), _LEAST_FITTING * job.seconds)
    share = seconds / (seconds + trying) if trying else _USUAL_FITTING
    job.folder.mkdir(exist_ok=True)
    snapshot = job.folder / SNAPSHOT
    fitting.fit(
        network,
        _Scenes(setup, parts.training),
        _Scenes(setup, parts.validation),
        job.folder,
        Budget(seconds, lambda done: job.report(share * done)),
        _snapshots(snapshot, dataset, setup, parts),
    )
    if not all(np.isfinite(array).all() for array in network.arrays().values()):
        snapshot.unlink(missing_ok=True)
        raise SteerError(
            "the world model's training diverged; look for a run with huge values, "
            "or set `surrogate: auto`"
        )
    result = _tried(model, parts.held_out, lambda done: job.report(share + (1 - share) * done))
    snapshot.unlink(missing_ok=True)
    return result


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


def _gridded(model: WorldModel, run: TrainingRun) -> GriddedRun:
    """A finished run that was stored without a mask had no solids."""
    gridded = run.gridded(model.problem)
    return replace(gridded, mask=np.zeros(model.setup.shape)) if run.mask is None else gridded


def _threads(model: WorldModel) -> int:
    """That try the held-out runs. Beside a GPU, nearly all of that time goes into judging."""
    return 1 if model.network.device.type == "cpu" else cores(_MOST_THREADS)


def _seconds_to_try(model: WorldModel, runs: Sequence[TrainingRun]) -> float:
    """From the middle checkpoint of one run. The first try warms up."""
    checkpoints, began = len(model.problem.grid.lengths), time.monotonic()
    run = _gridded(model, max(runs, key=lambda run: run.whole))
    reading = time.monotonic() - began
    for _ in range(2):
        began = time.monotonic()
        _judged(model, run, checkpoints // 2)
    each = time.monotonic() - began
    # The threads wait for the GPU, and for each other.
    rounds = len(runs) / math.sqrt(_threads(model))
    return rounds * each * (checkpoints + 3) + 3 * len(runs) * reading  # with inflation and replay


def _judged(model: WorldModel, run: GriddedRun, checkpoint: int) -> tuple[Array, list[Misses]]:
    """Each quantity's expected error, and its misses."""
    raw, misses = model.forecast_at(run, checkpoint), []
    for quantity in model.problem.quantities:
        rest, spread = flat(raw.rest.values[quantity.name]), raw.spread[quantity.name]
        misses.append(Misses.of(quantity, run, checkpoint, rest, spread))
    return np.array(raw.expected_errors), misses


def _tried(
    model: WorldModel, runs: Sequence[TrainingRun], report: Callable[[float], None]
) -> tuple[WorldModel, HeldOut]:
    """The model with the factors that these runs give. They are read as they are needed."""
    misses = Misses.unknown(model.problem, len(runs))
    disagreement = np.full(misses.error.shape, np.inf)
    for_inflation = np.flatnonzero([run.whole for run in runs])[:_INFLATION_RUNS]

    def try_one(number: int) -> tuple[Positions, Array | None]:
        gridded = _gridded(model, runs[number])
        for checkpoint in range(len(gridded.seen)):
            disagreement[number, checkpoint], missed = _judged(model, gridded, checkpoint)
            for quantity, one in enumerate([] if runs[number].broke else missed):
                misses.put((number, checkpoint, quantity), one)
        scene, is_wanted = model.scene(gridded), number in for_inflation
        return model.positions([gridded]), _inflations(model.network, scene) if is_wanted else None

    tried = side_by_side(try_one, len(runs), _threads(model), report)
    positions = [position for position, _ in tried]
    inflations = [own for _, own in tried if own is not None]
    misses = misses.map(lambda values: np.where(np.isnan(values), np.inf, values))
    errors, whole = misses.in_tolerances, np.array([run.whole for run in runs])

    def error_factor(those: NDArray[np.bool_]) -> Array:
        """As checkpoint, quantity. With no run to go by, it is 1."""
        known = np.isfinite(errors) & np.isfinite(disagreement) & those[:, None, None]
        true, own = (np.where(known, values, 0).sum(0) for values in (errors, disagreement))
        return np.asarray(np.divide(true, own, out=np.ones_like(true), where=true > 0))

    by_the_others = [error_factor(np.arange(len(runs)) != number) for number in range(len(runs))]
    inside = (_INFLATION_MEMBERS - 1) / (_INFLATION_MEMBERS + 1)  # of a true ensemble's envelope
    factors = Factors(
        error=error_factor(whole),
        spread=np.median(misses.band[whole], 0) + 1e-9,
        inflation=np.quantile(np.concatenate(inflations), inside, 0),
    )
    held_out = HeldOut(
        runs,
        Positions.joined(positions),
        disagreement * by_the_others,
        replace(misses, band=misses.band / factors.spread),
        WORLD_TRAINING_RUNS,
    )
    return replace(model, factors=factors), held_out


def _inflations(network: WorldNetwork, scene: Scene) -> Array:
    """As value, quantity: by how much the members' envelope must grow to hold each fluid value."""
    given = len(scene.frames) // 4
    members = network.members(replace(scene, frames=scene.frames[:given]), _INFLATION_MEMBERS)
    mean = members.mean(0)
    off = network.coarsened(scene.frames[given:]) - mean
    room = np.where(off > 0, members.max(0) - mean, mean - members.min(0))
    solid = network.coarsened(scene.mask[None, ..., None].astype(float))[0, ..., 0] > 0.5
    ratios = np.abs(off) / (room + 1e-9 * network.scale.numpy())
    in_fluid = ratios[:, ~solid | solid.all()]
    return np.asarray(in_fluid.reshape(-1, ratios.shape[-1])[::_INFLATION_STRIDE])
