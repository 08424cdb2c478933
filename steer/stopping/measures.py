"""What a forecast has to get right, and how far off it was.

Values here have the axes ..., time, element. Leading axes hold rival forecasts.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from steer.series import Array, interpolate, joined

Measure = Literal["max", "mean", "final", "average", "peak", "amplitude", "crossing"]
AT_THE_END = "max", "mean", "final"  # the measures whose answer is the last value


@dataclass(frozen=True)
class Quantity:
    """One quantity, with what a forecast of it must get right.

    With `of_value`, each run has a tolerance of its own, and a model's goal has a typical run's.
    """

    name: str
    tolerance: float  # in the quantity's unit; for a crossing, on the time axis
    measure: Measure = "max"
    window: float = 0.25  # share of the run, at its end
    level: float = 0.0
    unit: str = ""
    of_value: float = 0.0  # if not zero, the tolerance is at most this share of `size`
    of_range: float = 0.0  # if not zero, it is at most this share of `range`
    range: float = 0.0  # over the finished runs; for a crossing, a run's length
    size: float | None = None  # of the answer, if this is one run's goal
    steady: bool = False  # the axis counts iterations

    @property
    def question(self) -> tuple[Measure, float, float]:
        """What decides a run's answer, whatever the tolerance."""
        return self.measure, self.window, self.level

    def amount(self, value: float) -> str:
        return f"{value:.3g} {'' if self.measure == 'crossing' else self.unit}".strip()


def answer(quantity: Quantity, times: Array, values: Array) -> Array:
    """The number that the user wants from a whole run, for each element."""
    if quantity.measure == "crossing":
        return _crossing(times, values, quantity.level)
    if quantity.measure in ("average", "peak", "amplitude"):
        return over_window(quantity, times, values, window_start(quantity, times[0], times[-1]))
    return values[..., -1, :]


def window_start(quantity: Quantity, start: float, end: float) -> float:
    return end - quantity.window * (end - start)


def over_window(quantity: Quantity, times: Array, values: Array, since: float) -> Array:
    """The average, peak or amplitude from `since` to the last time."""
    first = max(int(np.searchsorted(times, since, "right")) - 1, 0)
    times, values = times[first:].copy(), values[..., first:, :].copy()
    if len(times) == 1:
        return values[..., 0, :] * (quantity.measure != "amplitude")
    edge = np.array([max(since, times[0])])
    values[..., :1, :], times[:1] = interpolate(edge, times[:2], values[..., :2, :]), edge
    if quantity.measure == "peak":
        return np.asarray(values.max(-2))
    if quantity.measure == "amplitude":
        return np.asarray(np.ptp(values, axis=-2) / 2)
    return np.asarray(np.trapezoid(values, times, axis=-2) / (times[-1] - times[0]))


def _crossing(times: Array, values: Array, level: float) -> Array:
    """When `level` is first reached from the side that the run starts on; inf for never."""
    above = values - level
    reached = np.sign(above) * np.sign(above[..., :1, :]) <= 0
    row = reached.argmax(-2, keepdims=True)
    before = np.maximum(row - 1, 0)
    last, then = (np.abs(np.take_along_axis(above, at, -2)) for at in (before, row))
    part = last / np.maximum(last + then, np.finfo(float).tiny)
    when = times[before] + part * (times[row] - times[before])
    return np.where(reached.any(-2), when[..., 0, :], np.inf)


def miss(times: Array, truth: Array, seen: int, later: Array, rest: Array) -> Array:
    """The size of a forecast's error on each of the solver's own rows after the first `seen`."""
    last = slice(max(seen - 1, 0), seen)
    forecast = interpolate(times[seen:], *joined(times[last], truth[last], later, rest))
    return np.abs(forecast - truth[seen:])


def error(
    quantity: Quantity, times: Array, truth: Array, seen: int, later: Array, rest: Array
) -> Array:
    """How wrong it would have been to stop after `seen` rows, in the tolerance's unit."""
    if seen == len(times):
        return np.zeros(rest.shape[:-2])
    if quantity.measure == "max":
        return np.asarray(miss(times, truth, seen, later, rest).max((-2, -1)))
    if quantity.measure == "mean":  # the answer that users are given must hold too
        last = rest[..., -1, :] if len(later) else truth[seen - 1]
        at_the_end = np.abs(last.mean(-1) - truth[-1].mean())
        on_average = miss(times, truth, seen, later, rest).mean((-2, -1))
        return np.asarray(np.maximum(on_average, at_the_end))
    forecast = answer(quantity, *joined(times[:seen], truth[:seen], later, rest))
    true = answer(quantity, times, truth)
    agree = forecast == true  # "never" and "never" differ by nothing
    return np.asarray(np.abs(np.where(agree, 0, forecast) - np.where(agree, 0, true)).max(-1))
