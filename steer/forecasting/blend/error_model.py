"""Learns how far off each candidate forecast of a quantity will be, from forecasts out of fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from steer.forecasting.forecaster import Misses
from steer.series import Array
from surrogates.forest import Forests

# In tolerances. How small a small error is, or how large a large one, does not bear on a stop, and
# left in would let many tiny errors outvote a rare large one.
_SMALLEST, _LARGEST = 0.15, 20.0
_WARINESS = 1.4  # the trees give a typical error, which half of all forecasts exceed
_NEARLY_ALL = 0.99  # of _SMALLEST is taken off again, so that no expected error is zero
_MOST_SAMPLES = 10_000
_ERROR_TREES, _SPREAD_TREES = 32, 6  # of each fold
_NARROW_BANDS = 0.2  # the quantile of the bands below which their differences do not matter


@dataclass(frozen=True)
class OutOfFold:
    """Forecasts of runs by the fold that never saw them, held against what the solver gave."""

    reached: NDArray[np.bool_]  # run, checkpoint
    features: NDArray[np.float32]  # run, checkpoint, quantity, feature
    misses: Misses  # run, checkpoint, quantity, candidate


class Choice(NamedTuple):
    """For each forecast and quantity, the candidate to use and what to expect of it."""

    candidate: NDArray[np.int64]
    expected_error: Array  # in tolerances
    spread: Array  # its size, up to a factor that calibration gives


class ErrorModel(NamedTuple):
    """Forests from the error features to each candidate's error and spread.

    There is one of each for every fold and then quantity. A fold's never saw that fold's runs.
    """

    errors: Forests
    spreads: Forests

    @classmethod
    def fit(cls, known: OutOfFold, runs: NDArray[np.bool_], quantity: int, seed: int) -> Self:
        """For one quantity of one fold."""
        random = np.random.default_rng(seed)
        samples = random.permutation(np.argwhere(known.reached & runs[:, None]))[:_MOST_SAMPLES]
        at = *samples.T, quantity
        features, misses = known.features[at], known.misses.map(lambda values: values[at])
        errors = np.log(np.minimum(misses.in_tolerances + _SMALLEST, _LARGEST))
        whole = np.isfinite(misses.band[:, 0])
        bands = misses.band[whole]
        floor = np.quantile(bands.min(1), _NARROW_BANDS) + 1e-9 * bands.max() + 1e-300
        return cls(
            Forests.fit(features, errors, _ERROR_TREES, leaf=5, seed=seed),
            Forests.fit(features[whole], np.log(bands + floor), _SPREAD_TREES, leaf=10, seed=seed),
        )

    @classmethod
    def joined(cls, parts: Sequence["ErrorModel"]) -> Self:
        return cls(*map(Forests.joined, zip(*parts, strict=True)))

    def to(self, device: torch.device) -> "ErrorModel":
        return ErrorModel(*(Forests(*(one.to(device) for one in forests)) for forests in self))

    def choose(self, features: Tensor) -> Choice:
        """The candidate with the least expected error. features: fold, run, quantity, feature."""
        by_forest, folds = features.transpose(1, 2).flatten(0, 1), len(features)
        trees = self.errors.predict(by_forest)
        mean = trees.mean(1)
        deviation = trees.sub_(mean[:, None]).square_().mean(1).sqrt_()
        errors = mean.add_(deviation, alpha=0.5)  # wary where the trees disagree
        both = torch.stack([errors, self.spreads.predict(by_forest).mean(1)])
        over_folds = both.view(2, folds, -1, *both.shape[2:]).mean(1)
        errors_found, spreads = over_folds.double().cpu().numpy()
        best = errors_found.argmin(-1)  # quantity, run
        typical = np.exp(chosen(errors_found, best)) - _NEARLY_ALL * _SMALLEST
        return Choice(best.T, _WARINESS * typical.T, np.exp(chosen(spreads, best)).T)


def chosen(values: Array, candidate: NDArray[np.int64]) -> Array:
    """From values whose last axis is the candidate."""
    return np.take_along_axis(values, candidate[..., None], -1)[..., 0]
