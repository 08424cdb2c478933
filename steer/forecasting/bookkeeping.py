"""Writes the calibration runs' trials into the ledger that thresholds and replays are read from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from steer.forecasting.examples import GriddedRun
from steer.forecasting.metadata import FIRST_CHECKPOINT, ModelMetadata
from steer.forecasting.score import Expectation, chosen
from steer.forecasting.trials import Trials
from steer.series import Array, flat
from steer.stopping import calibration, replay
from steer.stopping.measures import Quantity
from steer.stopping.replay import CalibrationTable


def ledger_of(
    card: ModelMetadata,
    runs: Sequence[GriddedRun],
    trials: Trials,
    expected: Expectation,
    members: NDArray[np.int64],
    strange: NDArray[np.bool_],
) -> CalibrationTable:
    """`members` are the calibration runs among `runs`; `strange` has a row for each of them."""
    errors = chosen(trials.misses, expected.rival)[members]
    tolerances = chosen(trials.allowed, expected.rival)[members]
    scores = np.where(trials.reached, expected.error.max(2), np.inf)[members]
    left, moved = np.zeros(scores.shape), np.full(scores.shape, np.inf)
    for row, run in enumerate(runs[member] for member in members):
        now, stages = run.rows.times[run.seen[1:] - 1], np.s_[row, 1 : len(run.seen)]
        share_left = (run.until - now) / (run.until - run.times[0])
        left[stages] = np.where(now < run.earliest, 0, share_left)
        moved[stages] = _moved(card, run, tolerances[row, -1])
    scores[left <= 0] = moved[left <= 0] = np.inf  # too early, or the solver had ended by itself
    checkpoints = np.s_[:, FIRST_CHECKPOINT:]
    return CalibrationTable(
        scores[checkpoints],
        errors[checkpoints],
        left[checkpoints],
        strange[checkpoints],
        moved[checkpoints],
        trials.misses[members][checkpoints][..., -1],
        errors[:, 0],
        tolerances[checkpoints],
        np.array(
            [np.median([_noise(quantity, run) for run in runs]) for quantity in card.quantities]
        ),
    )


def with_threshold(card: ModelMetadata, ledger: CalibrationTable) -> ModelMetadata:
    return replace(
        card,
        threshold=calibration.threshold(ledger.lowest_wrong(), card.risk),
        worst_miss=replay.worst_known(ledger, card.risk).worst_miss(card.quantities),
    )


def _moved(card: ModelMetadata, run: GriddedRun, tolerances: Array) -> Array:
    """At each stage with rows, the most that a quantity moved in the last tenth, in tolerances."""
    tenth = max(len(run.times) // 10, 2)
    moves = [
        [
            np.ptp(signal[max(length - tenth, 0) : length], axis=0).max() / tolerance
            for length in card.grid.lengths[1 : len(run.seen)]
        ]
        for tolerance, signal in zip(tolerances, run.signals, strict=False)
    ]
    return np.asarray(np.max(moves, axis=0))


def _noise(quantity: Quantity, run: GriddedRun) -> float:
    """The error, in tolerances, that scatter from row to row leaves in a perfect forecast."""
    values = flat(run.rows.values[quantity.name])
    values = values[len(values) // 2 :]
    if len(values) < 20 or quantity.measure == "crossing":
        return 0.0
    # Fourth differences cancel what is smooth, and multiply white noise's variance by 70.
    deviation = 1.4826 * np.median(np.abs(np.diff(values, 4, axis=0))) / np.sqrt(70)
    factors = {"mean": 0.8, "average": 2 / np.sqrt(2 * quantity.window * len(values))}
    return float(deviation * factors.get(quantity.measure, 2.0) / quantity.tolerance)
