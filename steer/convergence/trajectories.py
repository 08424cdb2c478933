"""The limit at every time of a run, with a band.

One order serves all times. An order for each would run wild wherever the error changes sign.
"""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import maximum_filter1d

from steer.convergence import ladder, richardson
from steer.convergence.design import Design
from steer.convergence.estimate import SAFETY, WIDE_SAFETY
from steer.convergence.least_squares import LOWEST_PLAUSIBLE
from steer.convergence.result import Trajectory
from steer.series import Array

MOST_TIMES = 1024


def common_times(runs: Sequence[Array], end: float) -> Array:
    """The sparsest run's times, where all runs have rows."""
    times, start = min(runs, key=len), max(float(run[0]) for run in runs)
    times = np.append(times[(times >= start) & (times < end - 1e-9 * (end - start))], end)
    kept = np.unique(np.linspace(0, len(times) - 1, MOST_TIMES).round().astype(int))
    return np.asarray(times[kept])


def resampled(times: Array, values: Array, at: Array) -> Array:
    """Cubic, since a straight line's error is of the second order, like the one being measured."""
    nearest = np.interp(at, times, np.arange(len(times))).round().astype(int)
    result: Array = values[nearest]  # a row that is there keeps its printed digits
    between = (np.abs(times[nearest] - at) > 1e-12 * np.ptp(times)) & (at < times[-1])
    if between.any():
        result[between] = CubicSpline(times, values)(at[between])
    return result


def extrapolated(
    design: Design, times: Array, values: Array, orders: Sequence[float | None], doubt: Array
) -> Trajectory | None:
    """values: grid, time. `orders` are the final answer's; `doubt` is the values' own, by time.

    None if the runs do not come closer as a whole, like chaotic ones.
    """
    limit, band = values[design.corner].copy(), np.zeros(len(times))
    for step, line in enumerate(design.lines):
        line = line[ladder.spaced(design.sizes[line, step])][:3]
        steps, rows = design.sizes[line, step], values[line]
        change, width, order = np.zeros(len(times)), np.ptp(rows, axis=0), None
        if np.abs(rows[1] - rows[0]).max() > ladder.round_off(rows[:, -1]):
            order = _order(steps, rows, orders[step] or design.formal[step])
            if order is None:
                return None
            change, width = _along(steps, rows, order)
        limit += rows[0] + change - values[design.corner]
        band += width + doubt * amplification(steps, order)
    # Where the error passes through zero, its estimate does so at a slightly different time.
    band = maximum_filter1d(band, 2 * max(len(times) // 100, 1) + 1, mode="nearest")
    return Trajectory(times.tolist(), limit.tolist(), band.tolist(), values[0].tolist())


def amplification(steps: Sequence[float] | Array, order: float | None) -> float:
    """How far errors of size 1 in three grids' values can move their limit."""
    if order is None:
        return 1.0
    shrinking = float(steps[0] / steps[1]) ** order
    return float(((1 + shrinking) / (1 - shrinking)) ** 2)


def _order(steps: Array, rows: Array, of_answer: float | None) -> float | None:
    """The answer's order if the whole run bears it out, and else that of the whole run."""
    if len(steps) < 3:
        return of_answer
    fine, coarse = np.abs(np.diff(rows, axis=0)).mean(1)
    whole = richardson.observed_order(steps, float(coarse / fine))
    if whole is None or whole < LOWEST_PLAUSIBLE / 2:
        return None
    return of_answer if of_answer and abs(of_answer - whole) <= 0.25 * whole else whole


def _along(steps: Array, rows: Array, order: float) -> tuple[Array, Array]:
    """The way from the finest grid to the limit, and the band."""
    change = richardson.correction(steps, rows, order)
    if len(steps) < 3:
        return change, WIDE_SAFETY * np.abs(change)
    # Where the order is another, the coarser pair gives a different limit. What is left of that
    # difference on finer grids is summed as if it were of the first order.
    apart = rows[0] + change - rows[1] - richardson.correction(steps[1:], rows[1:], order)
    left = np.abs(apart) / ((steps[1] / steps[0]) ** min(order, 1.0) - 1)
    return change, SAFETY * (np.abs(change) + left)
