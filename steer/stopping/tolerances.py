"""What a tolerance that was given with % comes to for one run, in the quantity's own unit.

Values have the axes ..., time, element. Leading axes hold rival forecasts.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from steer.series import Array, joined
from steer.stopping import measures
from steer.stopping.measures import AT_THE_END, Quantity

START = 0.1  # of a run, in which start-up spikes can be many times the answer
_ODD_RUNS = 0.1  # the share of runs that may lie apart at each end of the range, and at least one
_ODD_GAP = 0.25  # of the other runs' range: a run further than this from the rest lies apart
_ROUNDING = 5e-8  # of its size: the range of a quantity that never varies
_ALWAYS_ZERO = 1e-10  # the range of a quantity that is zero throughout
_NEAR_ZERO = 0.1  # of the range over the finished runs
_SMALLEST_SIZE = 1e-9  # of that range, so that no tolerance is zero

Extremes = tuple[float, float]  # lowest, highest


def after_start(times: Array) -> slice:
    """The rows after the start of a whole run."""
    return slice(int(np.searchsorted(times, times[0] + START * (times[-1] - times[0]))), None)


def extremes(times: Array, values: Array) -> Extremes:
    """The lowest and highest value of one whole run, after its start."""
    settled = values[after_start(times)]
    return float(settled.min()), float(settled.max())


def range_over(runs: Sequence[Extremes]) -> float:
    """From the lowest value of these runs to the highest, without runs that lie far apart."""
    lows, highs = np.array(runs).T
    downwards, upwards = np.sort(-lows), np.sort(highs)
    doubtful = max(int(_ODD_RUNS * len(runs)), 1) if len(runs) > 2 else 0
    last_sure = len(runs) - 1 - doubtful
    widest_gap = _ODD_GAP * (upwards[last_sure] + downwards[last_sure])

    def outermost(values: Array) -> float:
        beyond = values[last_sure:]
        apart = np.flatnonzero(np.diff(beyond) > widest_gap)
        return float(beyond[apart[0] if len(apart) else -1])

    high, low = outermost(upwards), -outermost(downwards)
    return max(high - low, _ROUNDING * max(abs(high), abs(low))) or _ALWAYS_ZERO


def answer_size(quantity: Quantity, times: Array, values: Array) -> Array:
    """What `% of value` is a share of. A steady run's iterations are all start-up."""
    if quantity.measure == "crossing":
        when = np.minimum(measures.answer(quantity, times, values), times[-1])
        return np.asarray(when.min(-1) - times[0])
    if quantity.measure in AT_THE_END and quantity.measure != "final" and not quantity.steady:
        return np.asarray(np.abs(values[..., after_start(times), :]).max((-2, -1)))
    return np.asarray(np.abs(measures.answer(quantity, times, values)).max(-1))


def amount(quantity: Quantity, size: Array | float) -> Array:
    """The tolerance of runs whose answers have this size."""
    if not quantity.of_value or quantity.range == _ALWAYS_ZERO:
        return np.full(np.shape(size), quantity.tolerance)
    of_value = quantity.of_value * np.maximum(size, _SMALLEST_SIZE * quantity.range)
    return np.asarray(np.minimum(of_value, quantity.of_range * quantity.range or np.inf))


def for_run(quantity: Quantity, times: Array, values: Array) -> Quantity:
    """The goal with the tolerance of this one whole run, simulated or forecast."""
    size = float(answer_size(quantity, times, values))
    if not np.isfinite(size):
        return quantity
    return replace(quantity, tolerance=float(amount(quantity, size)), size=size)


def of_forecasts(
    quantity: Quantity, times: Array, truth: Array, seen: int, later: Array, rest: Array
) -> tuple[Array, Array]:
    """For forecasts made after `seen` rows, the tolerance that each states, and is judged by.

    A share of the value is stated from the forecast's own answer. The error must be within both
    that and the same share of the true answer.
    """
    if not quantity.of_value:
        stated = np.full(rest.shape[:-2], quantity.tolerance)
        return stated, stated
    whole = joined(times[:seen], truth[:seen], later, rest)
    stated = amount(quantity, answer_size(quantity, *whole))
    return stated, np.minimum(stated, amount(quantity, answer_size(quantity, times, truth)))


def near_zero_advice(quantity: Quantity) -> str:
    """What to write in study.yaml, if a share of so small an answer leaves too little room."""
    suggested = quantity.of_value * quantity.range
    if quantity.tolerance >= _NEAR_ZERO * suggested or quantity.measure == "crossing":
        return ""
    return (
        f"The answer of {quantity.name} is near zero, so {100 * quantity.of_value:g}% of it is very "
        f"tight; give an amount in study.yaml, such as `tolerance: {suggested:.2g}`"
    )
