"""Simple forecasts of a curve from its own past.

Each takes `past`, with the axes ..., node, and gives the `steps` nodes that follow.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from surrogates.prior.curves import Array

_RATES = np.geomspace(0.05, 40, 56)  # of decay, over the stretch that is fitted
_SLOPE_LASTS = 0.04  # of a run
_TINY = 1e-200


def of_any_run(past: Array, steps: int) -> dict[str, Array]:
    """Those that are cheap enough to try on the known runs too."""
    seen = past.shape[-1]
    time = np.arange(seen + steps, dtype=float)
    return {
        "last value": _mean(past, 1, steps),
        "short mean": _mean(past, max(seen // 8, 2), steps),
        "long mean": _mean(past, max(seen // 3, 3), steps),
        "slope": _fading_slope(past, steps),
        "short decay": _decay(past, max(seen // 10, 4), time),
        "middle decay": _decay(past, max(seen // 3, 6), time),
        "long decay": _decay(past, max(4 * seen // 5, 8), time),
    }


def of_the_run(past: Array, steps: int) -> list[Array]:
    """Those that are tried only on the run at hand."""
    seen = past.shape[-1]
    return [
        _mean(past, 2 * seen // 3, steps),
        _decay(past, max(seen // 2, 6), np.log(np.arange(seen + steps) + 1.0)),  # a power law
        _linear_prediction(past, 2, max(seen // 4, 9), steps),
        _linear_prediction(past, 4, max(seen // 2, 16), steps),
        _linear_prediction(past, 9, max(4 * seen // 5, 30), steps),
        _repetition(past, steps),
    ]


def _mean(past: Array, length: int, steps: int) -> Array:
    return np.repeat(past[..., -length:].mean(-1, keepdims=True), steps, -1)


def _fading_slope(past: Array, steps: int) -> Array:
    lasts = max(_SLOPE_LASTS * (past.shape[-1] + steps), 1)
    travelled = np.cumsum(np.exp(-np.arange(1, steps + 1) / lasts))
    return np.asarray(past[..., -1:] + (past[..., -1:] - past[..., -2:-1]) * travelled)


def _decay(past: Array, length: int, time: Array) -> Array:
    """A level and one exponential in `time`, fitted to the last nodes by least squares.

    The rate is the mean of those that fit, so noise does not pick an extreme one.
    """
    seen = past.shape[-1]
    length = min(length, seen)
    time = time[seen - length :] - time[seen - length]
    time = time / time[length - 1]
    level = past[..., -length:].mean(-1, keepdims=True)
    recent = past[..., -length:] - level

    shapes = np.exp(-time[:length, None] * _RATES)
    shapes -= shapes.mean(0)
    shapes /= np.linalg.norm(shapes, axis=0)
    total = (recent**2).sum(-1, keepdims=True) + _TINY
    explained = (recent.reshape(-1, length) @ shapes).reshape(*total.shape[:-1], -1) ** 2
    unexplained = (1 - explained / total).clip(1e-12).astype(np.float32)
    sharpness = np.float32(np.clip(length / 6, 2, 8))
    weights = (unexplained.min(-1, keepdims=True) / unexplained).clip(1e-4) ** sharpness
    rate = np.exp(weights @ np.log(_RATES) / weights.sum(-1))

    shape = np.exp(-rate[..., None] * time)
    shape -= shape[..., :length].mean(-1, keepdims=True)
    fitted = shape[..., :length]
    size = (fitted * recent).sum(-1) / (fitted**2).sum(-1)
    return np.asarray(level + size[..., None] * shape[..., length:])


def _linear_prediction(past: Array, order: int, length: int, steps: int) -> Array:
    """Prony's method on the changes: several exponentials, which may ring or grow."""
    length = min(length, past.shape[-1])
    order = max(min(order, (length - 1) // 3), 1)
    stride = max(length // (3 * order + 2), 1)
    changes = past[..., -length + stride :] - past[..., -length:-stride]
    lagged = sliding_window_view(changes, order * stride + 1, -1)[..., ::stride]
    lagged = np.ascontiguousarray(lagged)
    products = lagged.swapaxes(-1, -2) @ lagged
    ridge = 1e-9 * np.trace(products, axis1=-2, axis2=-1)[..., None, None] + _TINY
    weights = np.linalg.solve(
        products[..., :-1, :-1] + ridge * np.eye(order), products[..., :-1, -1:]
    ).swapaxes(-1, -2)

    strides = -(-steps // stride)
    table = np.empty((*past.shape[:-1], order + strides, stride))
    table[..., :order, :] = changes[..., -order * stride :].reshape(*past.shape[:-1], order, stride)
    _fill(table, weights, largest=2 * np.abs(changes).max(-1)[..., None, None])
    later = past[..., None, -stride:] + table[..., order:, :].cumsum(-2)
    return np.asarray(later.reshape(*past.shape[:-1], -1)[..., :steps])


def _fill(table: Array, weights: Array, largest: Array) -> None:
    """Makes each later row from the rows before it, and keeps it within ± `largest`.

    Few tables get that far, so they are filled freely first, which takes a third of the time.
    """
    order, least = weights.shape[-1], -largest
    rows = range(order, table.shape[-2])
    with np.errstate(over="ignore", invalid="ignore"):
        for row in rows:
            np.matmul(weights, table[..., row - order : row, :], out=table[..., row : row + 1, :])
    is_within = (np.abs(table[..., order:, :]) <= largest).all(-1).reshape(-1, len(rows)).all(0)
    if not is_within.all():
        for row in rows[is_within.argmin() :]:
            change = weights @ table[..., row - order : row, :]
            np.minimum(np.maximum(change, least), largest, out=table[..., row : row + 1, :])


def _repetition(past: Array, steps: int) -> Array:
    """The last cycle again and again, with the period that best repeats the recent nodes."""
    seen = past.shape[-1]
    length = max(seen // 4, 1)
    earlier = sliding_window_view(past, length, -1)[..., ::-1, :][..., : seen // 2 + 1, :]
    misfit = ((earlier[..., 1:, :] - earlier[..., :1, :]) ** 2).sum(-1)
    period = (misfit / (np.maximum.accumulate(misfit, -1) + _TINY)).argmin(-1)[..., None] + 1
    return np.take_along_axis(past, seen - period + np.arange(steps) % period, -1)
