"""The world model on examples/bodies, in OpenFOAM's own cells, beside baselines and the blend.

usage: python benchmarks/world_bodies.py FOLDER [--runs N] [--unseen N]

FOLDER keeps the solved runs and the models. The runs that are judged lie at random points.
"""

import argparse
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml
from scipy.stats import qmc
from world_baselines import baselines

from steer import Study
from steer.forecasting import dataset, mesh, refit
from steer.forecasting.calibrating import calibrated
from steer.forecasting.dataset import TrainingRun
from steer.forecasting.forecaster import TrainingJob
from steer.forecasting.mesh import training
from steer.forecasting.mesh.sampling import OnMesh, Sampling
from steer.forecasting.mesh.training import sampled
from steer.forecasting.model import Model
from steer.forecasting.model_store import ModelStore
from steer.series import Array, Series

EXAMPLE = Path(__file__).parents[1] / "examples/bodies"
CHANNELS = "T / U_x / U_y / p_rgh"
GIVEN = 10  # frames of 40
UNSEEN_SEED = 2027

# From a run and its first frames' samples to the last of those, and then the rest.
Forecast = Callable[[TrainingRun, OnMesh, Series], Series]


def solved(folder: Path, shares: Array) -> Study:
    """A copy of the example, with runs at these shares of the ranges. No model stops them."""
    if not (folder / "runs").exists():
        shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True)
        spec = yaml.safe_load((EXAMPLE / "study.yaml").read_text())
        points = qmc.scale(shares, *np.transpose(list(spec["parameters"].values())))
        names = ",".join(spec["parameters"])
        np.savetxt(folder / "points.csv", points, "%.3f", ",", header=names, comments="")
        command = [sys.executable, "-m", "steer", "campaign", ".", "--points", "points.csv"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return Study.open(folder)


def trained(study: Study) -> Model:
    """A model that the study has already is used again."""
    name, models = study.model().name, ModelStore(study.folder)
    model, sampling = Model.restore(*models.load(name)), mesh.restored(models.mesh_arrays(name))
    return replace(model, forecaster=replace(model.forecaster, sampling=sampling))


def dataset_of(study: Study) -> dataset.Dataset:
    return dataset.of_study(study.folder, study.spec, study.history())


def by_model(model: Model) -> Forecast:
    def forecast(run: TrainingRun, on_mesh: OnMesh, given: Series) -> Series:
        so_far = run.after(int(np.searchsorted(run.rows.times, given.times[-1], "right")))
        cells = model.forecast([on_mesh.with_frames(replace(so_far, cache={}), given)])[0].cells
        assert cells and cells.frames.times[0] == given.times[-1]
        return cells.frames

    return forecast


def by_baselines(model: Model, known: Sequence[TrainingRun]) -> dict[str, Forecast]:
    """On the world model's images, of all known runs."""

    def video(images: Series) -> Array:
        return np.concatenate(list(images.values.values()), -1)

    def adapted(baseline: Callable[[Array, Array], Array]) -> Forecast:
        def forecast(run: TrainingRun, on_mesh: OnMesh, given: Series) -> Series:
            rest = baseline(model.problem.coordinates(run.point), video(given))
            named = model.forecaster.cells.setup.named(np.concatenate([video(given)[-1:], rest]))
            return Series(run.on_disk.times[GIVEN - 1 :], named)

        return forecast

    sampling = model.forecaster.sampling
    videos = [video(sampled(sampling.on(r.on_disk.frames.mesh()), r.on_disk)) for r in known]
    points = np.array([model.problem.coordinates(run.point) for run in known])
    return {name: adapted(one) for name, one in baselines(points, np.array(videos)).items()}


def errors(forecast: Forecast, sampling: Sampling, runs: Sequence[TrainingRun]) -> Array:
    """As run, channel: the mean error over the volume and the later frames."""
    found = []
    for run in runs:
        stored = run.on_disk
        on_mesh = sampling.on(stored.frames.mesh())
        rest, own = forecast(run, on_mesh, sampled(on_mesh, stored)[:GIVEN]), []
        for name, values in rest.values.items():
            truth = np.array(list(stored.of(name)), float)[GIVEN - 1 :]
            off = truth[0] + np.array(list(on_mesh.changes(name, values - values[0]))) - truth
            by_cell = np.abs(off[1:]).mean(0).reshape(len(truth[0]), -1)
            own += np.average(by_cell, 0, on_mesh.mesh.sizes)[:2].tolist()
        found.append(own)
    return np.array(found)


def show(name: str, values: Array, form: str) -> None:
    print(f"{name:<44}", " / ".join(format(value, form) for value in values), flush=True)


def main(folder: Path, runs: int, unseen: int) -> None:
    study = solved(folder / f"known-{runs}", qmc.Sobol(4, rng=0).random(1024)[:runs])
    at_random = np.random.default_rng(UNSEEN_SEED).random((unseen, 4))
    known, tests = (
        dataset_of(study),
        dataset_of(solved(folder / f"unseen-{unseen}", at_random)).runs,
    )
    world = trained(study)
    print(f"{runs} known runs took {world.metadata.seconds:.0f} s to train on")
    print(f"{len(tests)} others are judged from {GIVEN} frames; {CHANNELS}")
    sampling, simple = world.forecaster.sampling, by_baselines(world, known.runs)
    found = {name: errors(one, sampling, tests) for name, one in simple.items()}
    best = min((name for name in found if "POD" in name), key=lambda name: found[name].mean())
    pod = np.min([found[name].mean(0) for name in found if "POD" in name], 0)
    found["world model"] = errors(by_model(world), sampling, tests)
    blend = calibrated(known, *training.train(known, TrainingJob()))
    found["blend"] = errors(by_model(blend), blend.forecaster.sampling, tests)
    for name, each in found.items():
        show(name, each.mean(0), ".4g")
        show("  over the better POD", each.mean(0) / pod, ".2f")
    drawn = np.random.default_rng(0).integers(len(tests), size=(2000, len(tests)))
    ratios = found["world model"][drawn].mean(1) / found[best][drawn].mean(1)
    show("standard error of the world model's ratio", ratios.std(0), ".2f")
    for name, model in (("world model", world), ("blend", blend)):
        result = refit.outcome(model, tests)
        print(
            f"{name}: stops {result.stopped} of {result.runs}, {result.wrong} wrongly, "
            f"and saves {result.saved:.1%}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=51)
    parser.add_argument("--unseen", type=int, default=40)
    main(**vars(parser.parse_args()))
