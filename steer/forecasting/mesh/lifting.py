"""Learns each field's lift by least squares, reading one frame at a time.

This is gappy POD (Everson and Sirovich, 1995), with the modes found in the sampled cells.
"""

from collections.abc import Iterable

import numpy as np

from adapters.fields.mesh import Cells
from steer.forecasting.mesh.cells import CellSampling, Lift, Single
from steer.series import Array, flat

MOST_MODES = 64
_FRAMES_AT_ONCE = 16
_VALUES_AT_ONCE = 2**16  # of each of those
_WEAKEST_MODE = 1e-4  # of the strongest; a weaker one would magnify the forecast's errors
_LEAST_SHAPE = 0.2  # of the mean over the cells


def fit(sampling: CellSampling, sampled: Array, frames: Iterable[Cells]) -> Lift:
    """`frames` are on the reference mesh, and `sampled` has the same frames in its sample."""
    to_modes, weights = _modes_of_the_sample(sampling, flat(sampled))
    frames = iter(frames)
    first = next(frames).astype(np.float32).ravel()  # all are taken from it, to keep their digits
    modes = np.zeros((len(weights), len(first)), np.float32)
    total, squares = np.zeros((2, len(first)))
    batch = np.empty((_FRAMES_AT_ONCE, len(first)), np.float32)
    for start in range(1, len(sampled), _FRAMES_AT_ONCE):
        count = min(_FRAMES_AT_ONCE, len(sampled) - start)
        for row in range(count):
            batch[row] = next(frames).ravel() - first
        for low in range(0, len(first), _VALUES_AT_ONCE):
            some = slice(low, low + _VALUES_AT_ONCE)
            values = batch[:count, some]
            modes[:, some] += weights[:, start : start + count] @ values
            total[some] += values.sum(0)
            squares[some] += np.einsum("fv,fv->v", values, values)
    variance = squares / len(sampled) - np.square(total / len(sampled))
    return Lift(to_modes, modes, _shape(variance.reshape(len(sampling.centres), -1).sum(1)))


def _modes_of_the_sample(sampling: CellSampling, sampled: Array) -> tuple[Single, Single]:
    """From sampled values to modes, and each frame's weight in each mode (mode, frame)."""
    from sklearn.utils.extmath import randomized_svd  # slow to import

    count = 0
    left, sizes, right = np.empty((len(sampled), 0)), np.empty(0), np.empty((0, sampled.shape[1]))
    if not sampling.has_all_cells:
        centred = sampled - sampled.mean(0)
        left, sizes, right = randomized_svd(
            centred, min(MOST_MODES, *centred.shape), random_state=0
        )
        count = int(np.count_nonzero(sizes > _WEAKEST_MODE * sizes[0]))
    weights = (left[:, :count] / sizes[:count]).T
    return right[:count].T.astype(np.float32), weights.astype(np.float32)


def _shape(variance: Array) -> Single:
    """A forecast is least sure where the field varies most between runs and times."""
    deviation = np.sqrt(variance.clip(0))
    usual = deviation.mean()
    shape = deviation / usual + _LEAST_SHAPE if usual else np.ones(len(deviation))
    return shape.astype(np.float32)
