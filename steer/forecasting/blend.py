"""The rival forecasts of a quantity, of which the score picks the likeliest to be right."""

from collections.abc import Sequence

import numpy as np

from steer.forecasting.examples import GriddedRun, tracked
from steer.forecasting.metadata import ModelMetadata
from steer.series import Array, flat
from steer.stopping.measures import Quantity, window_start


def rival_count(card: ModelMetadata) -> int:
    return len(_mixed(np.zeros(len(card.experts) + 1))) + 1


def rivals(
    card: ModelMetadata, quantity: Quantity, run: GriddedRun, stage: int, means: Sequence[Array]
) -> Array:
    """As rival, time, element, at the grid's times after the prefix. The last holds the last row.

    For each signal, `means` has each expert's forecast and then one from the parameters alone.
    """
    forecasts = _mixed(means[card.quantities.index(quantity)])
    if quantity in tracked(card):
        amplitudes = _mixed(means[len(card.quantities) + tracked(card).index(quantity)])[:, -1:]
        forecasts = _swinging(quantity, run.times, forecasts, amplitudes)
    seen = run.seen[stage]
    held = flat(run.rows.values[quantity.name])[seen - 1] if seen else forecasts[-1]
    return np.concatenate([forecasts, np.broadcast_to(held, forecasts[:1].shape)])


def _mixed(means: Array) -> Array:
    """Each expert, their mean, and that met halfway by the parameters: rows can be mostly noise."""
    experts, mean = means[:-1], means[:-1].mean(0, keepdims=True)
    return np.concatenate([experts, mean[: len(experts) - 1], (mean + means[-1:]) / 2])


def _swinging(quantity: Quantity, times: Array, forecasts: Array, amplitudes: Array) -> Array:
    """The forecasts, stretched over the window to the amplitude that was forecast for it."""
    window = int(np.count_nonzero(times > window_start(quantity, times[0], times[-1]))) + 1
    if forecasts.shape[1] < window / 2:  # too little is left to hold a whole swing
        return forecasts
    late = forecasts[:, -window:]
    half = np.ptp(late, axis=1, keepdims=True) / 2
    middle = late.min(1, keepdims=True) + half
    stretch = np.divide(np.maximum(amplitudes, 0), half, out=np.ones_like(half), where=half > 0)
    return np.concatenate([forecasts[:, :-window], middle + stretch * (late - middle)], 1)
