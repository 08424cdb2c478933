"""Simple forecasts of a run from the known runs beside it.

`runs` have the axes batch, curve, run, node. The run at hand is the last of them.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surrogates.prior.curves import Array

# Each regression learns what an extrapolation missed in the known runs, with one of the kernels.
REGRESSIONS = (
    ("alike", "short mean"),
    ("last changes", "slope"),
    ("recent changes", "slope"),
    ("recent changes", "short decay"),
    ("all changes", "slope"),
    ("all changes", "last value"),
    ("all curves", "slope"),
    ("all curves", "middle decay"),
    ("near", "slope"),
    ("near", "middle decay"),
    ("creep", "last value"),
    ("parameters", "short mean"),
    ("parameters", "long decay"),
    ("outline", "long mean"),
    ("outline", "middle decay"),
)
_NUGGETS = {"alike": 1e-2, "parameters": 2e-3, "outline": 3e-3, "creep": 1e-4}
_NUGGET = 1e-5
_PACES = 0.45, 0.65, 0.82, 1.0, 1.22, 1.55, 2.2
_WARPED_RUNS = 5
_WARP_LAGS = 7
_TINY = 1e-30


@dataclass(frozen=True)
class Regressions:
    """Gaussian process regressions on the known runs, as batch, curve, regression, ..."""

    weights: Array  # known run
    inverse: Array  # known run, known run: of their covariances
    variance: Array  # left in the run at hand
    prior_variance: Array
    distances: Array  # batch, curve, known run: from the run at hand

    @classmethod
    def of(cls, runs: Array, points: Array, nodes: int) -> "Regressions":
        kernels, distances = _kernels(runs, points, nodes)
        shape = *runs.shape[:-1], runs.shape[-2]
        stack = np.stack([np.broadcast_to(kernel, shape) for kernel in kernels.values()], 2)
        diagonal = np.diagonal(stack, axis1=-2, axis2=-1)
        nuggets = np.array([_NUGGETS.get(name, _NUGGET) for name in kernels])[:, None]
        noise = nuggets * (diagonal + diagonal[..., -1:]) + _TINY
        stack = stack + noise[..., None] * np.eye(shape[-1])
        inverse = np.linalg.inv(stack[..., :-1, :-1])
        weights = (inverse @ stack[..., :-1, -1:])[..., 0]
        variance = stack[..., -1, -1] - (weights * stack[..., :-1, -1]).sum(-1)
        used = [list(kernels).index(kernel) for kernel, _ in REGRESSIONS]
        parts = weights, inverse, variance.clip(0), stack[..., -1, -1]
        weights, inverse, variance, prior_variance = (part[:, :, used] for part in parts)
        return cls(weights, inverse, variance, prior_variance, distances)


def _kernels(runs: Array, points: Array, nodes: int) -> tuple[dict[str, Array], Array]:
    changes = np.diff(runs, axis=-1)
    last, recent, whole = (_products(changes, share * nodes) for share in (0.012, 0.05, 0.2))
    level = runs[..., -3:].mean(-1, keepdims=True)
    level = level - level.mean(-2, keepdims=True)
    levels = level @ level.swapaxes(-1, -2)
    blocks = _block_means(runs, 6)
    outline = _products(blocks[..., :-1] - blocks[..., -1:], 4.0) + 0.3 * levels
    creep = _distances(_products(np.arcsinh(3e3 * nodes * changes), 0.03 * nodes))

    own = _normalised(whole) + _normalised(recent) + 0.1 * _normalised(levels)
    joint = own.mean(1, keepdims=True)
    outline = _normalised(outline)
    outline = outline + outline.mean(1, keepdims=True)
    by_point = (points @ points.swapaxes(-1, -2))[:, None]
    apart = _distances(by_point)
    creep = creep + creep.mean(1, keepdims=True) + 0.1 * apart
    near = _distances(joint) + _distances(recent) + 0.15 * apart
    kernels = {
        "alike": np.ones((1, 1)),
        "last changes": last,
        "recent changes": _normalised(recent) + 1e-4,
        "all changes": _normalised(whole) + 0.03 + 0.003 * _normalised(levels),
        "all curves": joint + own + 0.1 + 0.002 * _normalised(by_point),
        "near": _matern(near / 12),
        "creep": _matern(creep / 2),
        "parameters": 2 + _normalised(by_point) + _matern(apart / 3) + 0.3 * outline,
        "outline": 1 + outline + _matern(_distances(outline) / 3 + apart / 10),
    }
    return kernels, (near + creep)[..., -1, :-1]


def _block_means(runs: Array, blocks: int) -> Array:
    """Over equal parts of the nodes so far, without the very first."""
    blocks = min(blocks, runs.shape[-1] - 1)
    size = (runs.shape[-1] - 1) // blocks
    return np.asarray(runs[..., -blocks * size :].reshape(*runs.shape[:-1], blocks, size).mean(-1))


def _products(runs: Array, memory: float) -> Array:
    """Between runs. A node counts e times less for each `memory` of nodes that it lies back."""
    memory = max(memory, 1.0)
    recent = runs[..., -int(6 * memory) :]
    weighted = recent * np.exp(-0.5 * np.arange(recent.shape[-1])[::-1] / memory)
    return np.asarray(weighted @ weighted.swapaxes(-1, -2))


def _normalised(products: Array) -> Array:
    size = np.diagonal(products, axis1=-2, axis2=-1).mean(-1)
    return np.asarray(products / (size[..., None, None] + _TINY))


def _distances(products: Array) -> Array:
    """Squared, as multiples of their mean."""
    own = np.diagonal(products, axis1=-2, axis2=-1)
    squares = (own[..., None] + own[..., None, :] - 2 * products).clip(0)
    rounding = 1e-9 * own.max(-1)[..., None, None] + _TINY
    return np.asarray(squares / (squares.mean((-2, -1), keepdims=True) + rounding))


def _matern(squares: Array) -> Array:
    r = np.sqrt(5 * squares)
    return np.asarray((1 + r + r * r / 3) * np.exp(-r))


def warped(past: Array, known: Array, nearest: NDArray[np.int64]) -> tuple[Array, Array]:
    """What followed, where known runs did the same at another time, pace and size.

    `nearest` orders the known runs. Gives the forecast, and along a last axis: the best misfit,
    the matches' disagreement, and the share of the forecast that lies past the best match's end.
    """
    seen, nodes = past.shape[-1], known.shape[-1]
    known = np.take_along_axis(known, nearest[..., :_WARPED_RUNS, None], -2)
    reach = min(seen - 1, max(nodes // 16, seen // 2))
    lags = np.unique(np.ceil(reach * np.linspace(0, 1, _WARP_LAGS + 1)[1:] ** 1.7).astype(int))
    shape = past[..., seen - 1 - lags] - past[..., -1:]
    size = np.linalg.norm(shape, axis=-1, keepdims=True) + 1e-9

    pace, place = (a.ravel() for a in np.meshgrid(_PACES, np.arange(2, nodes - 2, nodes // 60 + 1)))
    fits = place >= np.round(pace * reach)
    pace, place = pace[fits], place[fits]
    earlier = place - np.round(lags[:, None] * pace).astype(int)
    scaled = (known / size[..., None]).clip(-1e12, 1e12)
    shapes = (scaled.take(earlier, -1) - scaled.take(place, -1)[..., None, :]).astype(np.float32)
    overlap = ((shape / size).astype(np.float32)[..., None, None, :] @ shapes)[..., 0, :]
    square = np.einsum("...lp,...lp->...p", shapes, shapes) + np.float32(1e-12)
    gain = (overlap / square).clip(0.15, 6)
    unlikely = 0.004 * np.log(pace) ** 2 + 0.016 * ((place / pace - seen + 1) / nodes) ** 2
    misfit = 1 + gain * (gain * square - 2 * overlap) + 0.001 * (gain + 1 / gain - 2)
    misfit += unlikely.astype(np.float32)

    best = misfit.argmin(-1)[..., None]
    misfit, gain = (np.take_along_axis(a, best, -1).astype(float) for a in (misfit, gain))
    at = place[best] + pace[best] * np.arange(nodes - seen + 1)
    inside = np.minimum(at, nodes - 1.001)
    low, high = (np.take_along_axis(known, inside.astype(int) + step, -1) for step in (0, 1))
    values = low + inside % 1 * (high - low)
    rests = gain * (values[..., 1:] - values[..., :1])
    weights = 1 / (misfit.clip(0) + 1e-4) ** 2
    weights /= weights.sum(-2, keepdims=True)
    rest = (weights * rests).sum(-2)
    disagreement = np.sqrt((weights * (rests - rest[..., None, :]) ** 2).sum(-2)).max(-1)
    past_the_end = (weights * (at > nodes)).sum(-2).mean(-1)
    notes = np.stack([misfit.min(-2)[..., 0].clip(0), disagreement, past_the_end], -1)
    return past[..., -1:] + rest, notes
