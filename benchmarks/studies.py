"""Studies of runs that are in memory, trained by the product's own steps and defaults."""

import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from steer.forecasting.blend import training as blend
from steer.forecasting.calibrating import calibrated
from steer.forecasting.dataset import Dataset, TrainingRun, problem_of
from steer.forecasting.forecaster import TrainingJob
from steer.forecasting.model import Model
from steer.series import Array, Point, Series
from steer.study.record import Record, Run, Source, updated_from_rows
from steer.study.spec import QuantitySpec
from steer.study.starter_spec import StarterSpec, range_of
from steer.study.store import Store

IMAGES = Path(__file__).parents[1] / "docs/images"

Quantities = Mapping[str, Mapping[str, object]]  # as in study.yaml


def training_runs(
    parameters: Sequence[str], points: Array, times: Array, values: Mapping[str, Array]
) -> list[TrainingRun]:
    """points: run, parameter. Each quantity's values: run, time, ..."""
    return [
        TrainingRun(
            name=str(run),
            point=dict(zip(parameters, point.tolist(), strict=True)),
            rows=Series(times, {name: runs[run] for name, runs in values.items()}),
            end=float(times[-1]),
            start=float(times[0]),
            shapes={name: runs.shape[2:] for name, runs in values.items()},
        )
        for run, point in enumerate(points)
    ]


def dataset_of(known: Sequence[TrainingRun], quantities: Quantities) -> Dataset:
    """With the parameters' scales that `steer import` would write, and the default risk."""
    first = known[0]
    ranges = {name: range_of(np.array([run.point[name] for run in known])) for name in first.point}
    spec = StarterSpec(ranges, list(quantities), first.end).spec(Path())
    stated = {name: QuantitySpec.model_validate(given) for name, given in quantities.items()}
    spec = spec.model_copy(update={"quantities": stated})
    return Dataset(problem_of(spec, first.start, known), known, spec.stopping.risk)


def trained(known: Sequence[TrainingRun], quantities: Quantities) -> Model:
    """The blend of `surrogate: auto`. No world model is tried beside it."""
    dataset = dataset_of(known, quantities)
    return calibrated(dataset, *blend.train(dataset, TrainingJob()))


def plain_process(points: Array, values: Array, new: Array) -> Array:
    """scikit-learn's, from the parameters. Its kernel is fitted on the runs' leading modes."""
    centred = (values - values.mean(0)).reshape(len(values), -1)
    sizes, modes = np.linalg.eigh(centred @ centred.T)
    leading = modes[:, -8:] * np.sqrt(np.abs(sizes[-8:]) / sizes[-1] * len(values))
    noise = WhiteKernel(1e-4, (1e-10, 1))
    kernel = ConstantKernel() * Matern(np.ones(points.shape[1]), nu=2.5) + noise
    with warnings.catch_warnings(action="ignore"):
        kernel = GaussianProcessRegressor(kernel).fit(points[:400], leading[:400]).kernel_
    weights = np.linalg.solve(kernel(points), kernel(points, new)).T
    return values.mean(0) + (weights @ centred).reshape(len(new), *values.shape[1:])


def imported(study: Path, text: str, runs: Iterable[tuple[Point, Series]]) -> Path:
    """A study on disk, with this study.yaml and these whole runs."""
    study.mkdir(exist_ok=True)
    (study / "study.yaml").write_text(text)
    store = Store(study)
    for point, rows in runs:
        record = Record(
            run=store.claim(),
            status="completed",
            role="imported",
            launched=time.time(),
            parameters=dict(point),
            columns={name: name for name in rows.values},
            end=float(rows.times[-1]),
        )
        store.seal(Run(updated_from_rows(record, rows, Source()), rows))
    return study
