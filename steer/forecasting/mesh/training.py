"""Trains the two blends of a study with fields on a mesh, and judges them in all of its cells.

The frames stay on disk, and those of one run and one field are in memory at a time.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from adapters.fields.mesh import Cells
from steer.forecasting.blend import training as blend
from steer.forecasting.blend.forecaster import Blend
from steer.forecasting.dataset import Dataset, StoredFrames, TrainingRun
from steer.forecasting.forecaster import HeldOut, RawForecast, TrainingJob
from steer.forecasting.gridded import GriddedRun
from steer.forecasting.mesh import lifting
from steer.forecasting.mesh.forecaster import (
    UNKNOWN,
    MeshForecaster,
    answer_size,
    from_its_last_frame,
    rows_problem,
    widest_gap,
)
from steer.forecasting.mesh.sampling import Lift, OnMesh, Sampling
from steer.series import Array, Series, flat, interpolate
from steer.stopping import calibration
from steer.stopping.grid import Grid
from steer.stopping.measures.base import distances
from steer.stopping.problem import Problem
from steer.study.frames import frames_seen, frames_to_judge
from surrogates.device import one_thread

BAND_HOLDS = 0.95  # of the volume, over the later frames
_CELLS_FOR_A_BAND = 1000
_ROWS_SHARE = 0.4  # of the time
_USUAL_START = 0.25  # the quantile of the runs' first frames


def train(dataset: Dataset, job: TrainingJob) -> tuple[MeshForecaster, HeldOut]:
    problem, names = dataset.problem, dataset.runs[0].fields
    whole = [run for run in dataset.runs if run.whole]
    of_rows = replace(dataset, problem=rows_problem(problem, names))
    earlier = job.earlier.rows if isinstance(job.earlier, MeshForecaster) else None
    rows, held_out = blend.train(of_rows, replace(job.part(0.0, _ROWS_SHARE), earlier=earlier))

    usual_mesh = Counter(_stored(run).mesh for run in whole).most_common(1)[0][0]
    meshes = _Meshes(Sampling.of(_stored(whole[0]).frames.meshes.load(usual_mesh)))
    runs = [replace(run, rows=sampled(meshes.of(run), _stored(run))) for run in dataset.runs]
    judge = _Judge(_cell_problem(problem, runs), runs, meshes)
    of_cells = replace(dataset, problem=judge.problem, runs=runs)
    cells, _ = blend.train(of_cells, job.part(_ROWS_SHARE, 1.0), judge.try_out)

    with one_thread():
        lifts = {name: _lift(meshes, [r for r in runs if not r.broke], name) for name in names}
    gap = max(widest_gap(_stored(run).times, problem.grid.start, run.end) for run in whole)
    sampling = replace(meshes.sampling, lifts=lifts)
    forecaster = MeshForecaster(problem, rows, cells, gap, judge.bands(dataset.risk), sampling)
    return forecaster, judge.combined(problem, held_out)


def sampled(on_mesh: OnMesh, stored: StoredFrames) -> Series:
    """A run's frames in the sampled cells."""
    values = {
        name: np.array([on_mesh.sample(frame) for frame in stored.of(name)])
        for name in stored.fields
    }
    return Series(stored.times, values)


def _stored(run: TrainingRun) -> StoredFrames:
    assert run.stored_frames
    return run.stored_frames


def _cell_problem(problem: Problem, runs: Sequence[TrainingRun]) -> Problem:
    """The fields by themselves, on a grid of their own times."""
    whole = [run for run in runs if run.whole]
    start = float(np.quantile([run.rows.times[0] for run in whole], _USUAL_START, method="lower"))
    return Problem(
        tuple(one for one in problem.quantities if one.name in whole[0].fields),
        problem.scales,
        Grid.fitting(start, [run.times_to_its_end for run in whole]),
        {name: values.shape[1:] for name, values in whole[0].rows.values.items()},
    )


class _Meshes:
    """Gives the sampling on each run's mesh. It keeps the last, which the next run often shares."""

    def __init__(self, sampling: Sampling) -> None:
        self.sampling = sampling
        self._last: tuple[str, OnMesh] | None = None

    def of(self, run: TrainingRun) -> OnMesh:
        stored = _stored(run)
        if self._last is None or self._last[0] != stored.mesh:
            self._last = stored.mesh, OnMesh(self.sampling, stored.frames.meshes.load(stored.mesh))
        return self._last[1]


def _lift(meshes: _Meshes, runs: Sequence[TrainingRun], name: str) -> Lift:
    frames = (meshes.of(run).on_reference(one) for run in runs for one in _stored(run).of(name))
    sample = np.concatenate([run.rows.values[name] for run in runs])
    return lifting.fit(meshes.sampling, sample, frames)


@dataclass(frozen=True)
class _Tried:
    """One run's fields at the cells' checkpoints. The arrays are checkpoint, field."""

    seen: NDArray[np.int64]  # checkpoint: how many frames it had
    expected: Array  # in tolerances
    stated: Array  # the tolerance that the forecast would have stated
    allowed: Array  # the tolerance that it is judged by
    error: Array  # by the field's measure, in all cells
    band: Array  # the least multiple of the spread that holds BAND_HOLDS


class _Judge:
    """Holds forecasts against all cells of each run's own frames, as a fold has them ready.

    That fold's lifts never saw the run either.
    """

    def __init__(self, problem: Problem, runs: Sequence[TrainingRun], meshes: _Meshes) -> None:
        self.problem, self._runs, self._meshes = problem, runs, meshes
        self._tried: dict[str, _Tried] = {}

    def try_out(self, fold: Blend, unseen: Sequence[TrainingRun]) -> None:
        names = {run.name for run in unseen}
        known = [run for run in self._runs if run.name not in names and not run.broke]
        judged = [run for run in unseen if run.whole or run.broke]
        forecasts = {run.name: self._forecasts(fold, run) for run in judged}
        for number, quantity in enumerate(self.problem.quantities):
            lift = _lift(self._meshes, known, quantity.name)
            for run in (run for run in judged if run.whole):
                self._judge(run, number, lift, forecasts[run.name])

    def _forecasts(self, fold: Blend, run: TrainingRun) -> list[tuple[GriddedRun, RawForecast]]:
        """From each checkpoint that the run's frames reach, but for the one that has no frame."""
        seen = self.problem.grid.rows_seen(run.rows.times, run.end)
        so_far = [GriddedRun.of(self.problem, replace(run.after(n), cache={})) for n in seen[1:]]
        forecasts = [(one, fold.forecast([one])[0]) for one in so_far]
        usual = np.array([quantity.tolerance for quantity in self.problem.quantities])
        shape = len(seen), len(usual)
        tried = _Tried(
            seen,
            np.array([[UNKNOWN] * len(usual), *(raw.expected_errors for _, raw in forecasts)]),
            np.full(shape, usual),
            np.full(shape, usual),
            np.full(shape, np.inf),
            np.zeros(shape),
        )
        self._tried[run.name] = tried
        return forecasts

    def _judge(
        self,
        run: TrainingRun,
        number: int,
        lift: Lift,
        forecasts: Sequence[tuple[GriddedRun, RawForecast]],
    ) -> None:
        quantity, tried, stored = (
            self.problem.quantities[number],
            self._tried[run.name],
            _stored(run),
        )
        name, on_mesh, truth = quantity.name, self._meshes.of(run), list(stored.of(quantity.name))
        times, frames = frames_to_judge(stored.times, run.end, self.problem.steady)
        true_tolerance = quantity.for_run(times, stored.extremes.values[name][frames]).tolerance
        shares = on_mesh.mesh.sizes / on_mesh.mesh.sizes.sum()
        probes = np.random.default_rng(0).choice(len(shares), _CELLS_FOR_A_BAND, p=shares)
        shape = on_mesh.from_reference(lift.shape)[probes]
        for checkpoint, (so_far, raw) in enumerate(forecasts, 1):
            forecast = from_its_last_frame(so_far, raw)
            seen = int(np.searchsorted(times, forecast.times[0], "right"))
            values = forecast.values[name]
            later = interpolate(times[seen:], forecast.times, flat(values - values[0]))
            changes = on_mesh.changes(lift, later.reshape(-1, *values.shape[1:]))
            at_probes: list[Array] = []
            misses = _misses(truth[so_far.seen[-1] - 1], changes, [truth[n] for n in frames[seen:]])
            noted = _noting(misses, probes, at_probes)
            cell = checkpoint, number
            tried.error[cell] = quantity.measure.mesh_error(times, seen, noted, shares)
            size = answer_size(self.problem, number, so_far, forecast)
            tried.stated[cell] = quantity.for_size(size).tolerance
            tried.allowed[cell] = min(tried.stated[cell], true_tolerance)
            if at_probes:
                spread = np.interp(times[seen:], raw.rest.times, raw.spread[name])
                tried.band[cell] = np.quantile(at_probes / np.outer(spread, shape), BAND_HOLDS)

    def bands(self, risk: float) -> Array:
        """As checkpoint, field. Where a run has no later frame, its last factor stands in."""
        whole = [self._tried[run.name].band for run in self._runs if run.whole]
        factors = np.zeros((len(whole), len(self.problem.grid.lengths), whole[0].shape[1]))
        for padded, band in zip(factors, whole, strict=True):
            last = np.flatnonzero(band.any(1)).max(initial=0)
            padded[:] = band[np.minimum(np.arange(len(padded)), last)]
        return calibration.cover(factors, risk)

    def combined(self, problem: Problem, of_rows: HeldOut) -> HeldOut:
        """At the rows' checkpoints: a field has the worse of its mean's error and its cells'."""
        expected, misses = of_rows.expected_errors.copy(), of_rows.misses.map(np.copy)
        places = [problem.quantities.index(quantity) for quantity in self.problem.quantities]
        usual = np.array([quantity.tolerance for quantity in self.problem.quantities])
        for number, run in enumerate(of_rows.runs):
            tried, times = self._tried[run.name], run.padded_times(problem)
            for checkpoint, rows in enumerate(problem.grid.rows_seen(times, run.end)):
                frames = frames_seen(_stored(run).times, times[rows - 1]) if rows else 0
                own = int(np.searchsorted(tried.seen, frames, "right")) - 1
                cell = number, checkpoint, places
                of_mean = expected[cell] * usual / tried.stated[own]
                expected[cell] = np.maximum(tried.expected[own], of_mean)
                misses.error[cell] = np.maximum(misses.error[cell], tried.error[own])
                misses.stated[cell], misses.allowed[cell] = tried.stated[own], tried.allowed[own]
        return replace(of_rows, expected_errors=expected, misses=misses)


def _misses(start: Cells, changes: Iterator[Cells], truths: Sequence[Cells]) -> Iterator[Array]:
    """Forecast minus truth in each later frame, as cell, component."""
    for change, truth in zip(changes, truths, strict=True):
        yield (start - truth + change).reshape(len(truth), -1)


def _noting(
    misses: Iterator[Array], cells: NDArray[np.int64], noted: list[Array]
) -> Iterator[Array]:
    """Passes them on, and adds the size of each in these cells to `noted`."""
    for miss in misses:
        noted.append(distances(miss[cells]))
        yield miss
