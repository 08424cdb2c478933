"""Thresholds and bands from runs that the model did not see, and the test that watches them.

Thresholds and bands are order statistics, as in split conformal prediction: they hold on average
over runs drawn like the calibration runs, whatever the forecaster is.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from steer.series import Array

HIGHEST_SCORE = 1.0  # above it the model itself expects to miss the tolerance
SIGNIFICANCE = 0.05  # of the test on audits
_ODDS_AGAINST = np.array([3.0, 8.0, 25.0])  # how much worse than stated the true odds may be
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Calibration:
    """What a model's calibration runs came to."""

    threshold: float  # a run may stop when its score is below this
    runs: int = 0
    runs_lacking: int = 0  # for the stated risk
    since: float | None = None  # the time of the pause after which its runs were launched
    worst_miss: str = ""  # among them, in words
    saved: float = 0.0  # the share of their time, in a replay
    saved_by_prior: float = 0.0  # in the same way; nothing if too many of its stops were wrong
    pruning_threshold: float = 0.0  # in place of `threshold`, where a run may also be pruned

    @property
    def is_enough(self) -> bool:
        return not self.runs_lacking


@dataclass(frozen=True)
class CalibrationTable:
    """The calibration runs at their checkpoints, as forecast by models that never saw them."""

    expected: Array  # run, checkpoint, quantity: the expected errors, in tolerances
    errors: Array  # the same axes: the true errors, in tolerances
    tolerances: Array  # the same axes: as amounts
    left: Array  # run, checkpoint: the share of the run that a stop saves; 0 where none can be
    out_of_domain: NDArray[np.bool_]  # run, checkpoint: unlike all the other runs

    def of_runs(self, runs: NDArray[np.bool_ | np.int64]) -> "CalibrationTable":
        return CalibrationTable(**{name: values[runs] for name, values in vars(self).items()})

    def lowest_wrong(self, factor: float = 1.0) -> Array:
        """Each run's lowest score at a wrong forecast, were all tolerances `factor` times these."""
        scores = np.where(self.left > 0, self.expected.max(2), np.inf)
        return lowest_wrong(scores / factor, self.errors.max(2) > factor)

    def lowest_wrong_or_pruned(self, answer_errors: Array) -> Array:
        """The same, where a run may also be pruned, on margins of any width above the tolerances.

        A margin is a quantity's score over the threshold, so it is too narrow for any threshold
        above the score over the answer's error. `answer_errors` are in tolerances, as `errors`. A
        run that failed has none that is finite, and is wrong only where a stop would hide that.
        """
        has_answers = np.asarray(np.isfinite(answer_errors).any((1, 2)))
        counts = (answer_errors > 1) & (self.left > 0)[..., None] & has_answers[:, None, None]
        scores = np.divide(
            self.expected, answer_errors, np.full(counts.shape, np.inf), where=counts
        )
        return np.asarray(np.minimum(scores.min((1, 2), initial=np.inf), self.lowest_wrong()))


def runs_needed(risk: float) -> int:
    """The fewest calibration runs that can vouch for this risk."""
    return math.ceil(1 / risk - _ROUNDING) - 1


def wrong_allowed(runs: int, risk: float) -> int:
    """How many of so many runs a risk allows to be stopped wrongly."""
    return math.floor(risk * (runs + 1) + _ROUNDING)


def lowest_wrong(scores: Array, wrong: NDArray[np.bool_]) -> Array:
    """For each run, the lowest score of a wrong forecast. Both are run, checkpoint."""
    return np.asarray(np.where(wrong, scores, np.inf).min(1, initial=np.inf))


def threshold(lowest: Array, risk: float) -> float:
    """The score to stay below. With too few runs it is 0, which no score is below."""
    rank = wrong_allowed(len(lowest), risk)
    return min(float(np.sort(lowest)[rank - 1]), HIGHEST_SCORE) if rank else 0.0


def cover(ratios: Array, risk: float) -> Array:
    """Along the first axis, what a new run exceeds with probability `risk` at most.

    With too few runs for that, the largest of them.
    """
    return np.asarray(np.sort(ratios, axis=0)[-max(wrong_allowed(len(ratios), risk), 1)])


@dataclass(frozen=True)
class Pause:
    """The audits have rejected the stated risk, so calibration starts afresh."""

    at: float  # when the audit that tipped the test was launched
    wrong: int
    audits: int


def last_pause(launches: Sequence[float], wrong: Sequence[bool], risk: float) -> Pause | None:
    """From each audit's launch time and verdict. The test starts afresh after each pause."""
    pause = None
    while (index := rejection(wrong, risk)) is not None:
        pause = Pause(launches[index], sum(wrong[: index + 1]), index + 1)
        launches, wrong = launches[index + 1 :], wrong[index + 1 :]
    return pause


def rejection(wrong: Sequence[bool], risk: float) -> int | None:
    """The index of the audit at which the stated risk is rejected, if it is.

    The evidence is a likelihood ratio, mixed over higher risks and over the audit at which they
    set in, so that a long good record does not hide a late change. While the risk holds it is a
    supermartingale from 1, so by Ville's inequality it ever reaches 20 with probability 5% at
    most, however often it is looked at.
    """
    odds = _ODDS_AGAINST * risk / (1 - risk)
    higher = odds / (1 + odds)
    evidence = np.zeros(len(higher))
    for index, failed in enumerate(wrong):
        onset = 1 / ((index + 1) * (index + 2))
        evidence = (evidence + onset) * (higher / risk if failed else (1 - higher) / (1 - risk))
        if evidence.mean() + 1 / (index + 2) >= 1 / SIGNIFICANCE:
            return index
    return None
