"""The rival forecasts of a quantity, of which the score picks the likeliest to be right."""

from collections.abc import Sequence

import numpy as np

from steer.learning.card import Card
from steer.learning.examples import Example, tracked
from steer.series import Array, flat
from steer.stopping.measures import Goal, window_start


def rivals(card: Card, goal: Goal, run: Example, stage: int, means: Sequence[Array]) -> Array:
    """Each expert, their mean, and the last row held: rival, time, element.

    `means` has expert, time, element for each signal. The times are the grid's after the prefix.
    """
    forecasts = _with_mean(means[card.goals.index(goal)])
    if goal in tracked(card):
        amplitudes = _with_mean(means[len(card.goals) + tracked(card).index(goal)])[:, -1:]
        forecasts = _swinging(goal, run.times, forecasts, amplitudes)
    seen = run.seen[stage]
    held = flat(run.rows.values[goal.name])[seen - 1] if seen else forecasts[-1]
    return np.concatenate([forecasts, np.broadcast_to(held, forecasts[:1].shape)])


def _with_mean(experts: Array) -> Array:
    return np.concatenate([experts, experts.mean(0)[None]]) if len(experts) > 1 else experts


def _swinging(goal: Goal, times: Array, forecasts: Array, amplitudes: Array) -> Array:
    """The forecasts, stretched over the window to the amplitude that was forecast for it."""
    window = int(np.count_nonzero(times > window_start(goal, times[0], times[-1]))) + 1
    if forecasts.shape[1] < window / 2:  # too little is left to hold a whole swing
        return forecasts
    late = forecasts[:, -window:]
    half = np.ptp(late, axis=1, keepdims=True) / 2
    middle = late.min(1, keepdims=True) + half
    stretch = np.divide(np.maximum(amplitudes, 0), half, out=np.ones_like(half), where=half > 0)
    return np.concatenate([forecasts[:, :-window], middle + stretch * (late - middle)], 1)
