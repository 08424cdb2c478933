"""From lessons to a calibrated model."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from steer.learning import fitting, territory
from steer.learning.blended import Bands, Blended, whereabouts
from steer.learning.bookkeeping import ledger_of, with_threshold
from steer.learning.card import Card
from steer.learning.examples import Example, stacked
from steer.learning.fold import Fold
from steer.learning.lessons import Lesson
from steer.learning.score import Expectation, Scorer, chosen
from steer.learning.trials import Trials
from steer.stopping import calibration
from steer.stopping.replay import Ledger
from surrogates.base import Budget
from surrogates.device import CPU

_FITTING = 0.75  # share of the time; trials take most of the rest


def train(
    card: Card,
    lessons: Sequence[Lesson],
    seconds: float = math.inf,
    report: Callable[[float], None] = lambda share: None,
    device: torch.device = CPU,
) -> tuple[Blended, Ledger]:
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
    card: Card,
    folds: Sequence[Fold],
    runs: Sequence[Example],
    trials: Trials,
    fold_of: NDArray[np.int64],
    calibrates: NDArray[np.bool_],
) -> tuple[Blended, Ledger]:
    scorers, expected = _score(card, trials, fold_of)
    members = np.flatnonzero(calibrates)
    points, rows = (part[members] for part in whereabouts(folds[0], runs))
    known, strange = territory.survey(points, rows, card.grid.lengths)
    ledger = ledger_of(card, runs, trials, expected, members, strange)
    card = with_threshold(card, ledger)
    bands = _bands(card, runs, trials, expected, calibrates)
    return Blended(card, folds, scorers, bands, known), ledger


def _score(
    card: Card, trials: Trials, fold_of: NDArray[np.int64]
) -> tuple[list[Scorer], Expectation]:
    """Scorers for new runs, and for each known run what scorers that never saw it expect."""
    goals = len(card.goals)
    shape = *trials.reached.shape, goals
    expected = Expectation(np.zeros(shape, int), np.zeros(shape), np.zeros(shape))
    scorers: dict[int, Scorer] = {}

    def fit(job: int) -> None:
        fold, goal = divmod(job, goals)
        out = fold_of == fold  # none, for the last jobs
        scorer = Scorer.fit(trials, ~out, goal)
        if not out.any():
            scorers[goal] = scorer
            return
        part = scorer.expect(trials.clues[None, out][..., goal, :])
        for name, values in vars(part).items():
            getattr(expected, name)[out, :, goal] = values

    fitting.side_by_side(fit, (int(fold_of.max()) + 2) * goals)
    return [scorers[goal] for goal in range(goals)], expected


def _bands(
    card: Card,
    runs: Sequence[Example],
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
