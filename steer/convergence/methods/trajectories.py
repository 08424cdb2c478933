"""The limit at every time of a run, with a band.

One order serves all times. An order for each would run wild wherever the error changes sign.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline
from scipy.ndimage import maximum_filter1d

from steer.convergence.methods import one_step, richardson
from steer.convergence.methods.least_squares import LOWEST_PLAUSIBLE_ORDER
from steer.convergence.methods.richardson import SAFETY, WIDE_SAFETY
from steer.convergence.methods.several_steps import GridLayout
from steer.convergence.result import Trajectory
from steer.series import Array

MOST_TIMES = 1024
_AT_THE_END = 1e-9  # of a run's length: a time this near its end is the end
_ON_A_ROW = 1e-12  # of a run's length: a time this near a row is that row's
_ORDERS_AGREE = 0.25  # of the whole run's order: the answer's may differ by this much


def before_end(times: Array, start: float, end: float) -> NDArray[np.bool_]:
    """Which times are before the end by more than round-off."""
    return times < end - _AT_THE_END * (end - start)


def common_times(runs: Sequence[Array], end: float) -> Array:
    """The sparsest run's times, where all runs have rows."""
    times = min(runs, key=len)
    start = max(float(run[0]) for run in runs)
    times = np.append(times[(times >= start) & before_end(times, start, end)], end)
    kept = np.unique(np.linspace(0, len(times) - 1, MOST_TIMES).round().astype(int))
    return np.asarray(times[kept])


def resampled(times: Array, values: Array, at: Array) -> Array:
    """The values at other times, by a cubic spline.

    A straight line's error would be of the second order, like the one that is being measured.
    """
    nearest = np.interp(at, times, np.arange(len(times))).round().astype(int)
    result: Array = values[nearest]  # a row that is there keeps its printed digits
    between = (np.abs(times[nearest] - at) > _ON_A_ROW * np.ptp(times)) & (at < times[-1])
    if between.any():
        result[between] = CubicSpline(times, values)(at[between])
    return result


def extrapolated(
    layout: GridLayout,
    times: Array,
    values: Array,  # grid, time
    answer_orders: Sequence[float | None],  # for each ladder
    forecast_band: Array,  # time: how far the values themselves may be off
) -> Trajectory | None:
    """The limit at each time; None if the runs do not come closer as a whole, like chaotic ones."""
    shared = values[layout.shared_grid]
    limit, band = shared.copy(), np.zeros(len(times))
    for step in range(len(layout.ladders)):
        finest_three = layout.well_spaced(step)[:3]
        sizes, rows = layout.sizes[finest_three, step], values[finest_three]
        if np.abs(rows[1] - rows[0]).max() > one_step.round_off(rows[:, -1]):
            order = _order(sizes, rows, answer_orders[step] or layout.stated_orders[step])
            if order is None:
                return None
            correction, step_band = _correction_and_band(sizes, rows, order)
        else:
            order = None
            correction, step_band = np.zeros(len(times)), np.ptp(rows, axis=0)
        limit += rows[0] + correction - shared
        band += step_band + forecast_band * amplification(sizes, order)
    # Where the error passes through zero, its estimate does so at a slightly different time.
    one_percent = max(len(times) // 100, 1)
    band = maximum_filter1d(band, 2 * one_percent + 1, mode="nearest")
    return Trajectory(times.tolist(), limit.tolist(), band.tolist(), values[0].tolist())


def amplification(sizes: Sequence[float] | Array, order: float | None) -> float:
    """How far errors of size 1 in three grids' values can move their limit."""
    if order is None:
        return 1.0
    shrinking = float(sizes[0] / sizes[1]) ** order
    return float(((1 + shrinking) / (1 - shrinking)) ** 2)


def _order(sizes: Array, rows: Array, answer_order: float | None) -> float | None:
    """The answer's order if the whole run bears it out, and else that of the whole run."""
    if len(sizes) < 3:
        return answer_order
    fine, coarse = np.abs(np.diff(rows, axis=0)).mean(1)
    run_order = richardson.observed_order(sizes, float(coarse / fine))
    if run_order is None or run_order < LOWEST_PLAUSIBLE_ORDER / 2:
        return None
    if answer_order and abs(answer_order - run_order) <= _ORDERS_AGREE * run_order:
        return answer_order
    return run_order


def _correction_and_band(sizes: Array, rows: Array, order: float) -> tuple[Array, Array]:
    """What to add to the finest grid's values to get the limit, and the band; both by time."""
    correction = richardson.correction(sizes, rows, order)
    if len(sizes) < 3:
        return correction, WIDE_SAFETY * np.abs(correction)
    # Where the order is another, the coarser pair gives a different limit. What is left of that
    # difference on finer grids is summed as if it were of the first order.
    coarser_correction = richardson.correction(sizes[1:], rows[1:], order)
    difference = rows[0] + correction - rows[1] - coarser_correction
    remainder = np.abs(difference) / ((sizes[1] / sizes[0]) ** min(order, 1.0) - 1)
    return correction, SAFETY * (np.abs(correction) + remainder)
