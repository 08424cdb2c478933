"""From lessons to a calibrated model."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from steer.forecasting import fitting, territory
from steer.forecasting.blended import Bands, Blended, whereabouts
from steer.forecasting.bookkeeping import ledger_of, with_threshold
from steer.forecasting.dataset import TrainingRun
from steer.forecasting.examples import GriddedRun, stacked
from steer.forecasting.fold import Fold
from steer.forecasting.metadata import ModelMetadata
from steer.forecasting.score import Expectation, Scorer, chosen
from steer.forecasting.trials import Trials
from steer.stopping import calibration
from steer.stopping.replay import CalibrationTable
from surrogates.base import Budget
from surrogates.device import CPU

_FITTING = 0.75  # share of the time; trials take most of the rest


def train(
    card: ModelMetadata,
    lessons: Sequence[TrainingRun],
    seconds: float = math.inf,
    report: Callable[[float], None] = lambda share: None,
    device: torch.device = CPU,
) -> tuple[Blended, CalibrationTable]:
    began = time.monotonic()
    with threadpool_limits(1):
        runs = [lesson.example(card) for lesson in lessons]
        fold_of = fitting.assign_folds(card, lessons)
        sound = [i for i, lesson in enumerate(lessons) if not lesson.broke]
        lists = [[runs[i] for i in sound if fold_of[i] != f] for f in range(fold_of.max() + 1)]
        budget = Budget(_FITTING * seconds, lambda share: report(_FITTING * share))
        folds = fitting.fit_folds(card, lists, budget, device)

        judged = [i for i, lesson in enumerate(lessons) if lesson.whole or lesson.broke]
        everything = stacked([runs[i] for i in sound], len(card.grid.shares))
        runs, fold_of = [runs[i] for i in judged], fold_of[judged]
        broke = np.array([lessons[i].broke for i in judged])
        calibrates = np.array([lessons[i].calibrates for i in judged])
        trials = fitting.try_folds(
            folds, runs, fold_of, broke, lambda share: report(_FITTING + 0.15 * share)
        )
        model, ledger = calibrate(card, folds, runs, trials, fold_of, calibrates)
        for seed, fold in enumerate(folds):  # only now that every trial is over
            fold.absorb(*everything, seed)
    report(1.0)
    return replace(model, card=replace(model.card, seconds=time.monotonic() - began)), ledger


def calibrate(
    card: ModelMetadata,
    folds: Sequence[Fold],
    runs: Sequence[GriddedRun],
    trials: Trials,
    fold_of: NDArray[np.int64],
    calibrates: NDArray[np.bool_],
) -> tuple[Blended, CalibrationTable]:
    scorers, expected = _score(card, trials, fold_of)
    members = np.flatnonzero(calibrates)
    points, rows = (part[members] for part in whereabouts(folds[0], runs))
    known, strange = territory.survey(points, rows, card.grid.lengths)
    ledger = ledger_of(card, runs, trials, expected, members, strange)
    card = with_threshold(card, ledger)
    bands = _bands(card, runs, trials, expected, calibrates)
    return Blended(card, folds, scorers, bands, known), ledger


def _score(
    card: ModelMetadata, trials: Trials, fold_of: NDArray[np.int64]
) -> tuple[list[Scorer], Expectation]:
    """Scorers for new runs, and for each known run what scorers that never saw it expect."""
    quantities = len(card.quantities)
    shape = *trials.reached.shape, quantities
    expected = Expectation(np.zeros(shape, int), np.zeros(shape), np.zeros(shape))
    scorers: dict[int, Scorer] = {}

    def fit(job: int) -> None:
        fold, quantity = divmod(job, quantities)
        out = fold_of == fold  # none, for the last jobs
        scorer = Scorer.fit(trials, ~out, quantity)
        if not out.any():
            scorers[quantity] = scorer
            return
        part = scorer.expect(trials.clues[None, out][..., quantity, :])
        for name, values in vars(part).items():
            getattr(expected, name)[out, :, quantity] = values

    fitting.side_by_side(fit, (int(fold_of.max()) + 2) * quantities)
    return [scorers[quantity] for quantity in range(quantities)], expected


def _bands(
    card: ModelMetadata,
    runs: Sequence[GriddedRun],
    trials: Trials,
    expected: Expectation,
    calibrates: NDArray[np.bool_],
) -> Bands:
    whole = np.isfinite(trials.widths[:, 0, 0, 0])
    fair = whole & calibrates if card.can_stop and (whole & calibrates).any() else whole
    widths = (chosen(trials.widths, expected.rival) / expected.width).max(2)
    errors = chosen(trials.errors, expected.rival)
    longest = max(run.times[-1] - run.times[0] for run in runs)
    expected_amounts = expected.error * chosen(trials.stated, expected.rival)
    margins = np.where(np.isinf(errors), longest, errors) / expected_amounts
    return Bands(*(calibration.cover(ratios[fair], card.risk) for ratios in (widths, margins)))
