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


def _size(values: Array) -> Array:
    """Over the channels."""
    if values.shape[-1] == 1:
        return np.abs(values[..., 0])
    return np.asarray(np.sqrt(np.einsum("...c,...c->...", values, values)))


def _largest(values: Array, where: NDArray[np.bool_] | bool = True) -> Array:
    """Over the channels, and the times that count."""
    return np.asarray(_size(values).max(-1, initial=0, where=where))


def doubt(mean: Array, spread: Array) -> Array:
    """Where in time errors are likely, at most 1. From run, expert, time, channel to run, time."""
    size = _size(spread).mean(1) + _size(mean.std(1)) + _TINY
    size = maximum_filter1d(size, 5, axis=1)
    return np.asarray(0.3 + 0.7 * size / size.max(1, keepdims=True))


def of_signal(
    lengths: Lengths, mean: Array, spread: Array, earlier: Array, blind: Array, lost: Array
) -> Array:
    """As run, clue; each the log of a size.

    mean, spread and the earlier forecast: run, expert, time, channel; the first `lengths` times of
    the mean are the run's own. blind: run, time, channel, from the parameters alone.
    lost: what the codec cannot hold of the last row.
    """
    times = mean.shape[2]
    since = np.arange(times) - lengths[:, None]  # run, time; 0 is the first to be forecast
    ahead, left = since >= 0, (times - lengths)[:, None]
    recent = ~ahead & (since >= -(times // 10) - 2)
    late = since >= left - np.maximum(left // 4, 1)
    late = (late / late.sum(1, keepdims=True))[:, None]
    middle, doubted, revision = mean.mean(1), _size(spread), earlier - mean
    last, step = (since == -1)[:, None] @ middle, np.diff(middle, axis=1)
    sizes = [
        _largest(mean.std(1), ahead),  # the experts disagree
        _size((late[:, None] @ mean).std(1)),
        doubted.max(-1),  # each doubts itself
        doubted.sum(-1) / left,
        _largest(mean - last[:, None], ahead[:, None]),  # much is still to change
        _largest(step, ahead[:, :-1]),  # and abruptly
        _largest(revision, ~ahead[:, None]),  # it missed
        _largest(revision, ahead[:, None]),  # it was revised
        _size(late @ (blind - middle)),  # this run is unusual
        _largest(middle - last, recent),  # the run is moving
        _largest(step, since[:, 1:] == -1),
        _largest(np.diff(step, axis=1), recent[:, :-2] & recent[:, 2:]),  # or noisy
        np.abs(lost).max(1),
    ]
    return np.log(np.column_stack(sizes) + _TINY)


def combined(
    own: Sequence[Array], tolerances: Sequence[Array], common: Sequence[Array]
) -> list[Array]:
    """Each signal's clues, the worst of all signals' (trouble spreads), and the common ones.

    Each signal has a tolerance for each run.
    """
    relative = [c - np.log(t)[:, None] for c, t in zip(own, tolerances, strict=True)]
    worst = np.max(relative, axis=0)
    # Trees split at random within a clue's range, which must not be spent on what is negligible.
    return [
        np.column_stack([np.maximum(r, -7), np.maximum(worst, -7), c[:, -3], *common])
        for c, r in zip(own, relative, strict=True)
    ]
