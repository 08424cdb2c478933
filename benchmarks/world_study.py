"""A study of the convection runs, imported and trained as a user would."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import torch
import yaml
from world_runs import Settings, solve_all, solved, study_points

from steer import Study
from steer.forecasting import dataset
from steer.forecasting.model import Model
from steer.forecasting.model_store import ModelStore
from steer.forecasting.world.forecaster import WorldModel
from steer.forecasting.world.split import folds
from steer.series import Array, Series
from steer.stopping.problem import RunSoFar
from steer.study.io import importing

CHANNELS = "Tuvp"
GIVEN = 16  # frames of 64
SCORED = 32  # cells along a side
EXAMPLE = Path(__file__).parents[1] / "examples/convection/study.yaml"


@dataclass(frozen=True)
class Solved:
    settings: Settings
    times: Array
    frames: Array  # time, y, x, channel
    mask: Array

    @classmethod
    def of(cls, folder: Path, name: str, settings: Settings) -> "Solved":
        with h5py.File(solved(folder, name, settings)) as file:
            frames = np.stack([file[channel][()] for channel in CHANNELS], -1)
            return cls(settings, file["time"][()], frames, 1.0 * file["mask"][()])

    def so_far(self, given: int = GIVEN) -> RunSoFar:
        values = {name: self.frames[:given, ..., number] for number, name in enumerate(CHANNELS)}
        return RunSoFar(
            self.settings, Series(self.times[:given], values), self.times[-1], self.mask
        )


def scored(frames: Array) -> Array:
    """On the grid that all figures are taken on. frames: ..., y, x, channel."""
    side = frames.shape[-2] // SCORED
    return frames.reshape(*frames.shape[:-3], SCORED, side, SCORED, side, -1).mean((-4, -2))


@dataclass(frozen=True)
class Trained:
    study: Study
    model: Model
    world: WorldModel  # its forecaster
    known: dict[str, Settings]  # the study's runs
    learned: dict[str, Settings]  # those that its first fold was trained on


def trained(
    folder: Path,
    runs: int,
    minutes: float | None,
    options: bool,
    device: torch.device,
    **world: str,
) -> Trained:
    """The example's study, with so many runs, and its `world` options only if they are asked for.

    A model that the folder has already is used again.
    """
    words = ["study", str(runs), "options" if options else "default", *world.values()]
    path, points = folder / "-".join(words), study_points(runs)
    path.mkdir(parents=True, exist_ok=True)
    spec = yaml.safe_load(EXAMPLE.read_text())
    spec["world"] = (spec["world"] if options else {}) | world
    (path / "study.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
    rows = (f"{name},{point['x_A']},{point['Q_A']}\n" for name, point in points.items())
    (path / "points.csv").write_text("run,x_A,Q_A\n" + "".join(rows))
    solve_all(folder, runs)
    files = [solved(folder, name, point) for name, point in points.items()]
    importing.import_runs(path, path / "points.csv", files, lambda share: None)
    study = Study.open(path)
    if not (published := ModelStore(path).current(study.spec, study.history().case)):
        published = study.train(minutes)
        print(
            f"{path.name}: trained and calibrated in {published.metadata.seconds:.0f} s on {device}"
        )
    model = Model.restore(*ModelStore(path).load(published.name), device)
    world_model = model.forecaster
    assert isinstance(world_model, WorldModel)
    everything = dataset.of_study(path, study.spec, study.history())
    learned = {r.name: points[r.name] for r in folds(everything, world_model.setup)[0].training}
    return Trained(study, model, world_model, points, learned)


def arguments(description: str | None, minutes: float | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="keeps the solved runs and the study")
    parser.add_argument("--runs", type=int, default=51)
    parser.add_argument("--minutes", type=float, default=minutes)
    parser.add_argument("--options", action="store_true", help="use the example's `world` options")
    return parser.parse_args()
