"""Thresholds and bands from runs that the model did not see.

Both are order statistics, as in split conformal prediction: they hold on average over runs drawn
like the calibration runs, whatever the surrogate is.
"""

import math

import numpy as np
from numpy.typing import NDArray

from steer.series import Array

HIGHEST_SCORE = 1.0  # above it the model itself expects to miss the tolerance
_ROUNDING = 1e-9


def runs_needed(risk: float) -> int:
    return math.ceil(1 / risk - _ROUNDING) - 1


def _rank(runs: int, risk: float) -> int:
    return math.floor(risk * (runs + 1) + _ROUNDING)


def lowest_wrong(scores: Array, wrong: NDArray[np.bool_]) -> Array:
    """For each run, the lowest score of a wrong forecast. Both are run, checkpoint."""
    return np.asarray(np.where(wrong, scores, np.inf).min(1, initial=np.inf))


def threshold(lowest: Array, risk: float) -> float:
    """The score to stay below. With too few runs it is 0, which no score is below."""
    rank = _rank(len(lowest), risk)
    return min(float(np.sort(lowest)[rank - 1]), HIGHEST_SCORE) if rank else 0.0


def cover(ratios: Array, risk: float) -> Array:
    """Along the first axis, what a new run exceeds with probability `risk` at most.

    With too few runs for that, the largest of them.
    """
    return np.asarray(np.sort(ratios, axis=0)[-max(_rank(len(ratios), risk), 1)])
