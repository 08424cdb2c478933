"""Learns from the trials how far off each rival forecast of a quantity will be."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from steer.forecasting.trials import Trials
from steer.series import Array
from surrogates.forest import Forest

# In tolerances. How small a small error is, or how large a large one, does not bear on a stop, and
# left in would let many tiny errors outvote a rare large one.
SMALLEST, LARGEST = 0.15, 20.0
WARINESS = 1.4  # the trees give a typical error, which half of all forecasts exceed
MOST_SAMPLES = 20_000


@dataclass(frozen=True)
class Expectation:
    rival: NDArray[np.int64]  # the one to use
    error: Array  # in tolerances
    width: Array  # of its band, up to a factor that calibration gives


@dataclass(frozen=True)
class Scorer:
    errors: Forest
    widths: Forest

    @classmethod
    def fit(cls, trials: Trials, runs: NDArray[np.bool_], quantity: int) -> "Scorer":
        random = np.random.default_rng(quantity)
        samples = random.permutation(np.argwhere(trials.reached & runs[:, None]))[:MOST_SAMPLES]
        at = *samples.T, quantity
        clues, errors, widths = trials.clues[at], trials.misses[at], trials.widths[at]
        target = np.log(np.minimum(errors + SMALLEST, LARGEST))
        whole = np.isfinite(widths[:, 0])
        floor = np.quantile(widths[whole].min(1), 0.2) + 1e-9 * widths[whole].max() + 1e-300
        return cls(
            Forest.fit(clues, target, trees=64, leaf=5),
            Forest.fit(clues[whole], np.log(widths[whole] + floor), trees=16, leaf=10),
        )

    def expect(self, clues: Array) -> Expectation:
        """clues: fold, ..., clue."""
        rows, shape = clues.reshape(-1, clues.shape[-1]), (*clues.shape[:-1], -1)
        mean, deviation = self.errors.predict(rows)
        errors = (mean + deviation / 2).reshape(shape).mean(0)  # wary where the trees disagree
        widths = self.widths.predict(rows)[0].reshape(shape).mean(0)
        rival = errors.argmin(-1)
        typical = np.exp(chosen(errors, rival)) - 0.99 * SMALLEST  # never quite zero
        return Expectation(rival, WARINESS * typical, np.exp(chosen(widths, rival)))


def chosen(values: Array, rival: NDArray[np.int64]) -> Array:
    return np.take_along_axis(values, rival[..., None], -1)[..., 0]
