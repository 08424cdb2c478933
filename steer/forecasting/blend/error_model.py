"""Learns how far off each candidate forecast of a quantity will be, from forecasts out of fold."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from steer.forecasting.forecaster import Misses
from steer.series import Array
from surrogates.forest import Forest

# In tolerances. How small a small error is, or how large a large one, does not bear on a stop, and
# left in would let many tiny errors outvote a rare large one.
_SMALLEST, _LARGEST = 0.15, 20.0
_WARINESS = 1.4  # the trees give a typical error, which half of all forecasts exceed
_NEARLY_ALL = 0.99  # of _SMALLEST is taken off again, so that no expected error is zero
_MOST_SAMPLES = 20_000
_NARROW_BANDS = 0.2  # the quantile of the bands below which their differences do not matter


@dataclass(frozen=True)
class OutOfFold:
    """Forecasts of runs by the fold that never saw them, held against what the solver gave."""

    reached: NDArray[np.bool_]  # run, checkpoint
    features: Array  # run, checkpoint, quantity, feature
    misses: Misses  # run, checkpoint, quantity, candidate


@dataclass(frozen=True)
class Choice:
    """For each forecast that is asked for, the candidate to use and what to expect of it."""

    candidate: NDArray[np.int64]
    expected_error: Array  # in tolerances
    spread: Array  # its size, up to a factor that calibration gives


@dataclass(frozen=True)
class ErrorModel:
    """For one quantity, forests from the error features to each candidate's error and spread."""

    errors: Forest
    spreads: Forest

    @classmethod
    def fit(cls, known: OutOfFold, runs: NDArray[np.bool_], quantity: int) -> Self:
        random = np.random.default_rng(quantity)
        samples = random.permutation(np.argwhere(known.reached & runs[:, None]))[:_MOST_SAMPLES]
        at = *samples.T, quantity
        features, misses = known.features[at], known.misses.map(lambda values: values[at])
        errors = np.log(np.minimum(misses.in_tolerances + _SMALLEST, _LARGEST))
        whole = np.isfinite(misses.band[:, 0])
        bands = misses.band[whole]
        floor = np.quantile(bands.min(1), _NARROW_BANDS) + 1e-9 * bands.max() + 1e-300
        return cls(
            Forest.fit(features, errors, trees=64, leaf=5),
            Forest.fit(features[whole], np.log(bands + floor), trees=16, leaf=10),
        )

    def choose(self, features: Array) -> Choice:
        """The candidate with the least expected error. features: fold, ..., feature."""
        rows, shape = features.reshape(-1, features.shape[-1]), (*features.shape[:-1], -1)
        mean, deviation = self.errors.predict(rows)
        errors = (mean + deviation / 2).reshape(shape).mean(0)  # wary where the trees disagree
        spreads = self.spreads.predict(rows)[0].reshape(shape).mean(0)
        best = errors.argmin(-1)
        typical = np.exp(chosen(errors, best)) - _NEARLY_ALL * _SMALLEST
        return Choice(best, _WARINESS * typical, np.exp(chosen(spreads, best)))


def chosen(values: Array, candidate: NDArray[np.int64]) -> Array:
    """From values whose last axis is the candidate."""
    return np.take_along_axis(values, candidate[..., None], -1)[..., 0]
