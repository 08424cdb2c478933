"""Makes a model of any forecaster, from its forecasts of runs that it never saw."""

import numpy as np

from steer.forecasting.dataset import Dataset, TrainingRun
from steer.forecasting.forecaster import Forecaster, HeldOut
from steer.forecasting.gridded import GriddedRun
from steer.forecasting.model import Bands, Model
from steer.forecasting.model_store import ModelMetadata
from steer.series import Array, flat
from steer.stopping import calibration
from steer.stopping.calibration import Calibration, CalibrationTable
from steer.stopping.domain import Domain
from steer.stopping.grid import FIRST_CHECKPOINT
from steer.stopping.measures import Hindsight
from steer.stopping.problem import Problem
from steer.stopping.quantity import Quantity
from steer.stopping.replay import OTHER_TOLERANCES, JudgedStop, Outcome, Replay, Replayer

_PLATEAU = 0.1  # in tolerances: the plateau rule stops when the last tenth of a run moved less
_FEWEST_FOR_NOISE = 20  # rows, in a run's second half
_DEVIATIONS_PER_MEDIAN = 1.4826  # of the sizes of normal noise
_FOURTH_DIFFERENCE_GAIN = 70  # of white noise's variance


def calibrated(dataset: Dataset, forecaster: Forecaster, held_out: HeldOut) -> Model:
    problem, risk = forecaster.problem, dataset.risk
    members = np.flatnonzero([run.calibrates for run in held_out.runs])
    runs = [run for run in held_out.runs if run.calibrates]
    domain, out_of_domain = Domain.around(held_out.positions[members], problem.grid.lengths)
    left = np.reshape([_left(problem, run) for run in runs], out_of_domain.shape)
    left[:, 0] = dataset.skip  # checkpoint 0 sees no row, so a stop there saves the whole run
    table = CalibrationTable(
        held_out.expected_errors[members],
        held_out.misses.in_tolerances[members],
        held_out.misses.allowed[members],
        left,
        out_of_domain,
    )
    lacking = dataset.runs_lacking
    replayer = Replayer(problem, risk, table, [run.without_values() for run in runs], lacking)
    replay = _replay(replayer, runs)
    answer_errors = (held_out.misses.answer_error / held_out.misses.allowed)[members]
    result = Calibration(
        threshold=calibration.threshold(table.lowest_wrong(), risk),
        pruning_threshold=calibration.threshold(table.lowest_wrong_or_pruned(answer_errors), risk),
        runs=sum(not run.was_interrupted for run in runs),
        runs_lacking=lacking,
        since=dataset.provenance.paused_at,
        worst_miss=replayer.at_the_threshold().worst_miss,
        saved=replay.steer.saved,
    )
    metadata = ModelMetadata(
        forecaster.kind,
        forecaster.settings(),
        problem,
        dataset.provenance,
        risk,
        result,
        replay,
        runs=sum(not run.broke for run in dataset.runs),
    )
    bands = _bands(problem, held_out, risk, result.is_enough)
    return Model(metadata, forecaster, bands, domain, table)


def _left(problem: Problem, run: TrainingRun) -> Array:
    """The share of the run that a stop at each checkpoint saves; 0 where there can be none."""
    times = run.padded_times(problem)
    seen = problem.grid.rows_seen(times, run.end)[FIRST_CHECKPOINT:]
    now = run.heard_at(times[seen - 1])
    share = (run.until - now) / (run.until - problem.grid.start)
    left = np.zeros(len(problem.grid.lengths))
    left[FIRST_CHECKPOINT : FIRST_CHECKPOINT + len(now)] = np.where(now < run.not_before, 0, share)
    return left.clip(0)


def _bands(problem: Problem, held_out: HeldOut, risk: float, is_enough: bool) -> Bands:
    """One factor for all quantities' spreads, so that their bands hold together."""
    whole = np.array([run.whole for run in held_out.runs])
    fair = whole & [run.calibrates for run in held_out.runs]
    chosen = fair if is_enough and fair.any() else whole
    misses = held_out.misses.map(lambda values: values[chosen])
    longest = max(run.end for run in held_out.runs) - problem.grid.start
    answer_errors = np.where(np.isinf(misses.answer_error), longest, misses.answer_error)
    margins = answer_errors / (held_out.expected_errors[chosen] * misses.stated)
    return Bands(calibration.cover(misses.band.max(2), risk), calibration.cover(margins, risk))


def _replay(replayer: Replayer, runs: list[TrainingRun]) -> Replay:
    problem, plateaus, noises = replayer.problem, [], []
    for run, left in zip(runs, replayer.table.left, strict=True):
        gridded = run.gridded(problem)
        plateaus.append(_on_a_plateau(problem, gridded, left, run.broke))
        noises.append([_noise(quantity, gridded) for quantity in problem.quantities])
    noise = np.median(noises, 0).tolist() if noises else [0.0] * len(problem.quantities)
    has_meshes = any(run.fields for run in runs)  # their rows have only the fields' means
    return Replay(
        steer=replayer.by_steer(),
        other_tolerances=[replayer.by_steer(factor) for factor in OTHER_TOLERANCES],
        plateau=None if has_meshes else Outcome.of(problem.quantities, plateaus),
        parameters_only=None if has_meshes else replayer.by_parameters(),
        noise={q.name: amount for q, amount in zip(problem.quantities, noise, strict=True)},
    )


def _on_a_plateau(problem: Problem, run: GriddedRun, left: Array, broke: bool) -> JudgedStop | None:
    """A rule to compare with, that needs no model: hold the last row once it is flat."""
    truths = [flat(run.rows.values[quantity.name]) for quantity in problem.quantities]
    own = [q.for_run(run.rows.times, v) for q, v in zip(problem.quantities, truths, strict=True)]
    tolerances = np.array([quantity.tolerance for quantity in own])
    tenth = max(len(run.times) // 10, 2)
    for checkpoint in filter(None, np.flatnonzero(left).tolist()):  # number 0 has no row to hold
        length, seen = problem.grid.lengths[checkpoint], int(run.seen[checkpoint])
        lately = (curve[max(length - tenth, 0) : length] for curve in run.curves[: len(own)])
        moved = np.array([np.ptp(part, axis=0).max() for part in lately])
        if (moved < _PLATEAU * tolerances).all():
            errors = []
            for quantity, truth in zip(own, truths, strict=True):
                last_row = truth[seen - 1 : seen]
                held = Hindsight(run.rows.times, truth, seen, run.times[-1:], last_row)
                errors.append(quantity.measure.error(held))
            in_tolerances = np.full(len(own), np.inf) if broke else errors / tolerances
            return JudgedStop(float(left[checkpoint]), in_tolerances, tolerances)
    return None


def _noise(quantity: Quantity, run: GriddedRun) -> float:
    """The error that scatter from row to row leaves in a perfect forecast."""
    values = flat(run.rows.values[quantity.name])
    second_half = values[len(values) // 2 :]
    if len(second_half) < _FEWEST_FOR_NOISE:
        return 0.0
    jitter = np.median(np.abs(np.diff(second_half, 4, axis=0)))  # what is smooth cancels
    deviation = _DEVIATIONS_PER_MEDIAN * jitter / np.sqrt(_FOURTH_DIFFERENCE_GAIN)
    return float(quantity.measure.noise_error(float(deviation), len(values)))
