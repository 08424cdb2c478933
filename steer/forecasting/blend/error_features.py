"""What tells how far off a forecast will be, before the truth is known.

All arrays are in a codec's channels.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from steer.series import Array
from surrogates.base import Lengths

_TINY = 1e-12
_LEAST_SPREAD = 0.3  # of the largest, at any time
_SPREAD_TIMES = 5  # an error may come this much earlier or later than it is expected
_NEGLIGIBLE = -7  # the log of a size in tolerances
_LAST_STEP = -3  # its place among a curve's features


def _size(values: Array) -> Array:
    """Over the channels."""
    if values.shape[-1] == 1:
        return np.abs(values[..., 0])
    return np.asarray(np.sqrt(np.einsum("...c,...c->...", values, values)))


def _largest(values: Array, where: NDArray[np.bool_] | bool = True) -> Array:
    """Over the channels, and the times that count."""
    return np.asarray(_size(values).max(-1, initial=0, where=where))


def spread_shape(mean: Array, spread: Array) -> Array:
    """Where in time errors are likely, at most 1. From run, surrogate, time, channel."""
    size = _size(spread).mean(1) + _size(mean.std(1)) + _TINY
    size = maximum_filter1d(size, _SPREAD_TIMES, axis=1)
    return np.asarray(_LEAST_SPREAD + (1 - _LEAST_SPREAD) * size / size.max(1, keepdims=True))


def of_curve(
    lengths: Lengths,
    mean: Array,
    spread: Array,
    earlier: Array,
    parameters_only: Array,
    lost: Array,
) -> Array:
    """As run, feature; each the log of a size.

    mean, spread and the earlier forecast: run, surrogate, time, channel; the first `lengths` times
    of the mean are the run's own. parameters_only: run, time, channel; a forecast that had no row.
    lost: run, element; what the codec cannot hold of the last row.
    """
    times = mean.shape[2]
    since = np.arange(times) - lengths[:, None]  # run, time; 0 is the first to be forecast
    ahead, left = since >= 0, (times - lengths)[:, None]
    recent = ~ahead & (since >= -(times // 10) - 2)
    last_quarter = since >= left - np.maximum(left // 4, 1)
    late_mean = (last_quarter / last_quarter.sum(1, keepdims=True))[:, None]  # as a matrix
    middle, own_spread, revision = mean.mean(1), _size(spread), earlier - mean
    last_row, step = (since == -1)[:, None] @ middle, np.diff(middle, axis=1)
    sizes = [
        _largest(mean.std(1), ahead),  # the surrogates disagree
        _size((late_mean[:, None] @ mean).std(1)),
        own_spread.max(-1),  # each expects an error itself
        own_spread.sum(-1) / left,
        _largest(mean - last_row[:, None], ahead[:, None]),  # much is still to change
        _largest(step, ahead[:, :-1]),  # and abruptly
        _largest(revision, ~ahead[:, None]),  # the earlier forecast missed
        _largest(revision, ahead[:, None]),  # it was revised
        _size(late_mean @ (parameters_only - middle)),  # this run is unusual
        _largest(middle - last_row, recent),  # the run is moving
        _largest(step, since[:, 1:] == -1),
        _largest(np.diff(step, axis=1), recent[:, :-2] & recent[:, 2:]),  # or noisy
        np.abs(lost).max(1),
    ]
    return np.log(np.column_stack(sizes) + _TINY)


def combined(
    own: Sequence[Array], tolerances: Sequence[Array], common: Sequence[Array]
) -> list[Array]:
    """For each curve: its own features, the worst of all curves', and the common ones.

    What is hard to foresee in one curve soon shows in the others. Each curve has a tolerance for
    each run.
    """
    relative = [c - np.log(t)[:, None] for c, t in zip(own, tolerances, strict=True)]
    # Trees split at random within a feature's range, which must not be spent on what is negligible.
    relative = [np.maximum(features, _NEGLIGIBLE) for features in relative]
    worst = np.max(relative, axis=0)
    return [
        np.column_stack([in_tolerances, worst, features[:, _LAST_STEP], *common])
        for features, in_tolerances in zip(own, relative, strict=True)
    ]
