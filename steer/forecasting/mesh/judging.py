"""Holds forecasts of a sample against all cells of a run's own frames."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from adapters.fields.mesh import Cells
from steer.forecasting.dataset import TrainingRun
from steer.forecasting.forecaster import HeldOut, Misses, RawForecast
from steer.forecasting.gridded import GriddedRun
from steer.forecasting.mesh.forecaster import UNKNOWN, answer_size, from_its_last_frame
from steer.forecasting.mesh.sampling import OnMesh
from steer.series import Array, flat, interpolate
from steer.stopping import calibration
from steer.stopping.measures.base import distances
from steer.stopping.problem import Problem
from steer.stopping.quantity import Quantity
from steer.study.frames import frames_seen, frames_to_judge

BAND_HOLDS = 0.95  # of the volume, over the later frames
_CELLS_FOR_A_BAND = 1000


class FieldJudge:
    """For one field of one whole run. It holds that field's frames."""

    def __init__(self, quantity: Quantity, run: TrainingRun, on_mesh: OnMesh) -> None:
        stored = run.on_disk
        self._quantity, self._on_mesh = quantity, on_mesh
        self._truth = list(stored.of(quantity.name))
        self._times, self._frames = frames_to_judge(stored.times, run.end, quantity.steady)
        extremes = stored.extremes.values[quantity.name][self._frames]
        self._true_tolerance = quantity.for_run(self._times, extremes).tolerance
        self._shares = on_mesh.mesh.sizes / on_mesh.mesh.sizes.sum()
        random = np.random.default_rng(0)
        self._probes = random.choice(len(self._shares), _CELLS_FOR_A_BAND, p=self._shares)

    def misses(self, so_far: GriddedRun, raw: RawForecast) -> Misses:
        """Of a forecast from the run's latest checkpoint. Its band is to hold BAND_HOLDS."""
        quantity, on_mesh, truth, times = self._quantity, self._on_mesh, self._truth, self._times
        name, given = quantity.name, so_far.seen[-1]
        if not 0 < given <= len(truth):  # it had no frame yet, or had converged and ended
            return _misses(np.inf, np.inf, quantity.tolerance, quantity.tolerance)
        forecast = from_its_last_frame(so_far, raw)
        seen, values = (
            int(np.searchsorted(times, forecast.times[0], "right")),
            forecast.values[name],
        )
        later = interpolate(times[seen:], forecast.times, flat(values - values[0]))
        changes = on_mesh.changes(name, later.reshape(-1, *values.shape[1:]))
        at_probes: list[Array] = []
        differences = _differences(
            truth[given - 1], changes, [truth[n] for n in self._frames[seen:]]
        )
        noted = _noting(differences, self._probes, at_probes)
        error = quantity.measure.mesh_error(times, seen, noted, self._shares)
        stated = quantity.for_size(answer_size(quantity, so_far, forecast)).tolerance
        band = np.inf
        if at_probes:
            spreads = interpolate(times[seen:], raw.rest.times, flat(raw.spread[name]))
            widths = np.array([on_mesh.half_widths(name, one, self._probes) for one in spreads])
            band = float(np.quantile(at_probes / widths, BAND_HOLDS))
        return _misses(error, band, stated, min(stated, self._true_tolerance))


def _misses(error: float, band: float, stated: float, allowed: float) -> Misses:
    """A field's answer is its mean, which is judged with the rows."""
    return Misses(*map(np.array, (error, error, band, stated, allowed)))


def _differences(
    start: Cells, changes: Iterator[Cells], truths: Sequence[Cells]
) -> Iterator[Array]:
    """Forecast minus truth in each later frame, as cell, component."""
    for change, truth in zip(changes, truths, strict=True):
        yield (start - truth + change).reshape(len(truth), -1)


def _noting(
    differences: Iterator[Array], cells: NDArray[np.int64], noted: list[Array]
) -> Iterator[Array]:
    """Passes them on, and adds the size of each in these cells to `noted`."""
    for difference in differences:
        noted.append(distances(difference[cells]))
        yield difference


def bands(of_cells: HeldOut, risk: float) -> Array:
    """As checkpoint, field. Where a run has no later frame, its last factor stands in."""
    factors = of_cells.misses.band[[run.whole for run in of_cells.runs]]
    for own in factors:
        last = np.flatnonzero(np.isfinite(own).all(1)).max(initial=0)
        own[last:] = own[last]
    return calibration.cover(np.where(np.isfinite(factors), factors, 0), risk)


def combined(problem: Problem, of_rows: HeldOut, fields: Problem, of_cells: HeldOut) -> HeldOut:
    """At the rows' checkpoints: a field has the worse of its mean's error and its cells'.

    It has the runs of `of_cells`, which may be only some of the others'.
    """
    number_of = {run.name: number for number, run in enumerate(of_rows.runs)}
    tried = np.array([number_of[run.name] for run in of_cells.runs])
    runs, cells = [of_rows.runs[number] for number in tried], of_cells.misses
    expected, misses = of_rows.expected_errors[tried], of_rows.misses.map(lambda all: all[tried])
    places = [problem.quantities.index(quantity) for quantity in fields.quantities]
    usual = np.array([quantity.tolerance for quantity in fields.quantities])
    for number, run in enumerate(runs):
        times, frame_times = run.padded_times(problem), run.on_disk.times
        frames_at_checkpoints = fields.grid.rows_seen(frame_times, run.end)
        for checkpoint, rows in enumerate(problem.grid.rows_seen(times, run.end)):
            frames = frames_seen(frame_times, times[rows - 1]) if rows else 0
            own = number, int(np.searchsorted(frames_at_checkpoints, frames, "right")) - 1
            place = number, checkpoint, places
            of_mean = expected[place] * usual / cells.stated[own]
            of_field = of_cells.expected_errors[own] if frames else UNKNOWN
            expected[place] = np.maximum(of_field, of_mean)
            misses.error[place] = np.maximum(misses.error[place], cells.error[own])
            misses.stated[place], misses.allowed[place] = cells.stated[own], cells.allowed[own]
    positions = replace(of_rows.positions[tried], solids=of_cells.positions.solids)
    return HeldOut(runs, positions, expected, misses)
