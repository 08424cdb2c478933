"""What tells how far off a forecast will be, before the truth is known.

All arrays are in a codec's channels.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d

from steer.series import Array

_TINY = 1e-12


def _size(values: Array) -> Array:
    """Over the channels."""
    return np.asarray(np.sqrt(np.square(values).sum(-1)))


def _largest(values: Array) -> Array:
    """Over time and channels."""
    return np.asarray(_size(values).max(-1, initial=0))


def doubt(mean: Array, spread: Array) -> Array:
    """Where in time errors are likely, at most 1. From run, expert, time, channel to run, time."""
    size = _size(spread).mean(1) + _size(mean.std(1)) + _TINY
    size = maximum_filter1d(size, 5, axis=1)
    return np.asarray(0.3 + 0.7 * size / size.max(1, keepdims=True))


def of_signal(
    prefix: Array, mean: Array, spread: Array, earlier: Array, blind: Array, lost: Array
) -> Array:
    """As run, clue; each the log of a size.

    prefix: run, time, channel. mean, spread and the earlier forecast: run, expert, time, channel.
    blind: the same, from the parameters alone. lost: what the codec cannot hold of the last row.
    """
    since = earlier.shape[2] - mean.shape[2]
    recent = prefix[:, max(prefix.shape[1] - (prefix.shape[1] + mean.shape[2]) // 10 - 2, 0) :]
    last = prefix[:, -1:].sum(1, keepdims=True)
    late = -max(mean.shape[2] // 4, 1)
    sizes = [
        _largest(mean.std(1)),  # the experts disagree
        _size(mean[:, :, late:].mean(2).std(1)),
        _largest(spread),  # each doubts itself
        _size(spread).mean(-1),
        _largest(mean - last[:, None]),  # much is still to change
        _largest(np.diff(mean.mean(1), axis=1)),  # and abruptly
        _largest(earlier[:, :, :since] - prefix[:, None, prefix.shape[1] - since :]),  # it missed
        _largest(earlier[:, :, since:] - mean),  # it was revised
        _size((blind - mean.mean(1, keepdims=True))[:, :, late:].mean(2)),  # this run is unusual
        _largest(recent - last),  # the run is moving
        _largest(np.diff(prefix[:, -2:], axis=1)),
        _largest(np.diff(recent, 2, axis=1)),  # or noisy
        np.abs(lost).max((1, 2), initial=0),
    ]
    return np.log(np.column_stack(sizes) + _TINY)


def combined(
    own: Sequence[Array], tolerances: Sequence[float], common: Sequence[Array]
) -> list[Array]:
    """Each signal's clues, the worst of all signals' (trouble spreads), and the common ones."""
    worst = np.max([c - np.log(t) for c, t in zip(own, tolerances, strict=True)], axis=0)
    # Trees split at random within a clue's range, which must not be spent on what is negligible.
    return [
        np.column_stack([np.maximum(c - np.log(t), -7), np.maximum(worst, -7), c[:, -3], *common])
        for c, t in zip(own, tolerances, strict=True)
    ]
