"""How an ensemble is scored. Truth is time, y, x, channel; members have one more axis before."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from steer.series import Array

CELLS = (0, 1, 2)  # all axes of the truth but the channel


def crps(members: Array, truth: Array) -> Array:
    """Sorting gives the mean distance between different members without forming the pairs."""
    count = len(members)
    weights = (2 * np.arange(count) - count + 1) / (count * (count - 1))
    half_apart = np.tensordot(weights, np.sort(members, 0), 1)
    return (np.abs(members - truth).mean(0) - half_apart).mean(CELLS)


def coverage(members: Array, truth: Array, fluid: Array) -> Array:
    inside = (members.min(0) <= truth) & (truth <= members.max(0))
    return inside[:, fluid].mean((0, 1))


def motion(frames: Array) -> Array:
    return np.abs(np.diff(frames, axis=-4)).reshape(-1, frames.shape[-1]).mean(0)


class Curve(NamedTuple):
    value: Array
    lower: Array
    upper: Array


def fisher(correlation: Array, samples: int | Array) -> Curve:
    """With its 95% interval."""
    z, half = np.arctanh(correlation.clip(-0.999999, 0.999999)), 1.96 / np.sqrt(samples - 3)
    return Curve(correlation, np.tanh(z - half), np.tanh(z + half))


def _mean_pearson(a: Array, b: Array) -> float:
    """Along the last axis, averaged over the others. A constant series has none."""
    a, b = a - a.mean(-1, keepdims=True), b - b.mean(-1, keepdims=True)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return float(np.nanmean((a * b).sum(-1) / np.sqrt((a * a).sum(-1) * (b * b).sum(-1))))


def spatial_correlation(box: Array) -> Array:
    """Of the first row of a box (..., time, row, column) with each row."""
    return np.array([_mean_pearson(box[..., 0, :], row) for row in np.moveaxis(box, -2, 0)])


def temporal_correlation(probe: Array, window: int) -> Array:
    """Of each window of a series (..., time) with the one 0, 1, ... frames later."""
    windows = sliding_window_view(probe, window, -1)
    count = windows.shape[-2]
    return np.array(
        [
            _mean_pearson(windows[..., : count - lag, :], windows[..., lag:, :])
            for lag in range(window)
        ]
    )


def variance(field: Array, window: int) -> Array:
    """For each lag, of a window's first `window - lag` frames. field: ..., time, y, x."""
    starts = field.shape[-3] - window + 1
    centred = np.moveaxis(field - field.mean(-3, keepdims=True), -3, 0)
    sums, squares = (np.cumsum(np.insert(x, 0, 0, 0), 0) for x in (centred, centred**2))

    def at(lag: int) -> float:
        length, count = window - lag, starts - lag
        mean, square = ((s[length:][:count] - s[:count]) / length for s in (sums, squares))
        return float((square - mean**2).mean())

    return np.array([at(lag) for lag in range(window)])
