"""Trains the two forecasters of a study with fields on a mesh: of its rows, and of its cells.

The frames stay on disk, and those of one run are in memory at a time.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from adapters.fields.mesh import Mesh
from steer.errors import SteerError
from steer.forecasting.blend import training as blend
from steer.forecasting.blend.forecaster import Blend
from steer.forecasting.dataset import Dataset, StoredFrames, TrainingRun
from steer.forecasting.forecaster import Forecaster, HeldOut, Misses, TrainingJob
from steer.forecasting.gridded import GriddedRun
from steer.forecasting.mesh import judging, lifting
from steer.forecasting.mesh.cells import CellSampling, Lift, OnCells
from steer.forecasting.mesh.forecaster import MeshForecaster, rows_problem, widest_gap
from steer.forecasting.mesh.images import ImageSampling
from steer.forecasting.mesh.judging import FieldJudge
from steer.forecasting.mesh.sampling import OnMesh, Sampling
from steer.forecasting.world import training as world
from steer.forecasting.world.trial import Judge
from steer.series import Series
from steer.stopping.grid import Grid
from steer.stopping.problem import Problem
from surrogates.device import one_thread

_ROWS_SHARE, _ROWS_SHARE_BESIDE_A_WORLD_MODEL = 0.4, 0.1  # of the time
_USUAL_START = 0.25  # the quantile of the runs' first frames


class _OfCells(NamedTuple):
    """The forecaster of a study's sample. Its misses are those in all cells."""

    forecaster: Forecaster
    sampling: Sampling
    held_out: HeldOut


def train(dataset: Dataset, job: TrainingJob) -> tuple[MeshForecaster, HeldOut]:
    problem, is_world = dataset.problem, job.surrogate == "world"
    share = _ROWS_SHARE_BESIDE_A_WORLD_MODEL if is_world else _ROWS_SHARE
    cells = (_world_model if is_world else _blend)(dataset, job.part(0.0, 1 - share))

    earlier = job.earlier.rows if isinstance(job.earlier, MeshForecaster) else None
    surrogate = "auto" if is_world else job.surrogate
    rows, of_rows = blend.train(
        replace(dataset, problem=rows_problem(problem, dataset.runs[0].fields)),
        replace(job.part(1 - share, 1.0), surrogate=surrogate, earlier=earlier),
    )
    gap = max(widest_gap(run.on_disk.times, problem.grid.start, run.end) for run in _whole(dataset))
    bands = judging.bands(cells.held_out, dataset.risk)
    forecaster = MeshForecaster(problem, rows, cells.forecaster, gap, bands, cells.sampling)
    return forecaster, judging.combined(problem, of_rows, cells.forecaster.problem, cells.held_out)


def sampled(on_mesh: OnMesh, stored: StoredFrames) -> Series:
    """A run's frames as a model takes them."""
    values = {
        name: np.array([on_mesh.sample(name, frame) for frame in stored.of(name)])
        for name in stored.fields
    }
    return Series(stored.times, values)


def solids_differ(dataset: Dataset) -> bool:
    """Whether the runs' meshes are flat, and have their solids in different places."""
    stored = {run.on_disk.mesh: run.on_disk for run in dataset.runs}
    first = None
    for flat in (one.frames.mesh().flat() for one in stored.values()):
        if flat is None:
            return False
        first = flat.cells < 0 if first is None else first
        if not np.array_equal(flat.cells < 0, first):
            return True
    return False


def _whole(dataset: Dataset) -> list[TrainingRun]:
    return [run for run in dataset.runs if run.whole]


def _on_the_usual_mesh(dataset: Dataset) -> tuple[StoredFrames, Mesh]:
    """The frames of a whole run on the most common mesh, and that mesh."""
    stored = [run.on_disk for run in _whole(dataset)]
    usual = Counter(one.mesh for one in stored).most_common(1)[0][0]
    first = next(one for one in stored if one.mesh == usual)
    return first, first.frames.mesh()


def _of_fields(dataset: Dataset, runs: Sequence[TrainingRun]) -> Dataset:
    """The fields by themselves, on a grid of their own times. `runs` have samples for rows."""
    whole, problem = [run for run in runs if run.whole], dataset.problem
    start = float(np.quantile([run.rows.times[0] for run in whole], _USUAL_START, method="lower"))
    samples = whole[0].with_all_values().rows.values
    of_fields = Problem(
        tuple(one for one in problem.quantities if one.name in samples),
        problem.scales,
        Grid.fitting(start, [run.times_to_its_end for run in whole]),
        {name: values.shape[1:] for name, values in samples.items()},
    )
    return replace(dataset, problem=of_fields, runs=runs)


# Images, for a world model


def _world_model(dataset: Dataset, job: TrainingJob) -> _OfCells:
    stored, mesh = _on_the_usual_mesh(dataset)
    last = {name: stored.frames.values(stored.times[-1], f) for name, f in stored.fields.items()}
    sampling = ImageSampling.of(mesh, job.world.pixels, last)
    of_fields = _of_fields(dataset, [_as_images(sampling, run) for run in dataset.runs])

    def judges(run: TrainingRun) -> list[Judge]:
        on_mesh = sampling.on(run.on_disk.frames.mesh())
        return [FieldJudge(one, run, on_mesh).misses for one in of_fields.problem.quantities]

    forecaster, held_out = world.train(of_fields, job, judges)
    return _OfCells(forecaster, sampling, held_out)


def _as_images(sampling: ImageSampling, run: TrainingRun) -> TrainingRun:
    """Its images are made when they are needed."""
    stored = run.on_disk
    try:
        solids = sampling.on(stored.frames.mesh()).solids
    except SteerError as error:
        raise SteerError(f"{run.name}: {error}") from None

    def images() -> Series:
        return sampled(sampling.on(stored.frames.mesh()), stored)

    return replace(run, rows=stored.extremes, read_rows=images, mask=solids)


# Sampled cells, for a blend


def _blend(dataset: Dataset, job: TrainingJob) -> _OfCells:
    meshes = _Meshes(CellSampling.of(_on_the_usual_mesh(dataset)[1]))
    runs = [replace(run, rows=sampled(meshes.of(run), run.on_disk)) for run in dataset.runs]
    of_fields = _of_fields(dataset, runs)
    judged = [run.name for run in runs if run.whole or run.broke]
    misses = Misses.unknown(of_fields.problem, len(judged))
    expected = np.full(misses.error.shape, np.inf)

    def try_out(fold: Blend, unseen: Sequence[TrainingRun]) -> None:
        """That fold's lifts never saw these runs either."""
        names = {run.name for run in unseen}
        known = [run for run in runs if run.name not in names and not run.broke]
        forecasts = {
            run.name: [(one, fold.forecast([one])[0]) for one in _so_far(fold.problem, run)]
            for run in unseen
            if run.name in judged
        }
        for name, own in forecasts.items():
            for checkpoint, (_, raw) in enumerate(own, 1):
                expected[judged.index(name), checkpoint] = raw.expected_errors
        for field, quantity in enumerate(fold.problem.quantities):
            lifts = {quantity.name: _lift(meshes, known, quantity.name)}
            for run in (run for run in unseen if run.whole):
                judge = FieldJudge(quantity, run, meshes.of(run).with_lifts(lifts))
                for checkpoint, forecast in enumerate(forecasts[run.name], 1):
                    misses.put((judged.index(run.name), checkpoint, field), judge.misses(*forecast))
                del judge  # and its frames, before the next run's are read

    forecaster, held_out = blend.train(of_fields, job, try_out)
    with one_thread():
        lift = partial(_lift, meshes, [run for run in runs if not run.broke])
        sampling = replace(meshes.sampling, lifts={name: lift(name) for name in runs[0].fields})
    return _OfCells(
        forecaster, sampling, replace(held_out, expected_errors=expected, misses=misses)
    )


def _so_far(problem: Problem, run: TrainingRun) -> Iterator[GriddedRun]:
    """At each checkpoint that the run's frames reach, but for the one that has no frame."""
    for seen in problem.grid.rows_seen(run.rows.times, run.end)[1:]:
        yield GriddedRun.of(problem, replace(run.after(seen), cache={}))


class _Meshes:
    """Gives the sampling on each run's mesh. It keeps the last, which the next run often shares."""

    def __init__(self, sampling: CellSampling) -> None:
        self.sampling = sampling
        self._last: tuple[str, OnCells] | None = None

    def of(self, run: TrainingRun) -> OnCells:
        stored = run.on_disk
        if self._last is None or self._last[0] != stored.mesh:
            self._last = stored.mesh, self.sampling.on(stored.frames.meshes.load(stored.mesh))
        return self._last[1]


def _lift(meshes: _Meshes, runs: Sequence[TrainingRun], name: str) -> Lift:
    frames = (meshes.of(run).on_reference(one) for run in runs for one in run.on_disk.of(name))
    sample = np.concatenate([run.rows.values[name] for run in runs])
    return lifting.fit(meshes.sampling, sample, frames)
