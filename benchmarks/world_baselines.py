"""Simple forecasts that the world model has to beat. Frames are time, y, x, channel."""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from steer.series import Array

MODES = 20

Baseline = Callable[[Array, Array], Array]  # from a point and a prefix to the rest


def _anchor(frames: Array, given: int) -> Array:
    return frames[given - 4 : given].mean(0)


def _offset(whole: Array, prefix: Array) -> Array:
    given = len(prefix)
    return whole[given:] + _anchor(prefix, given) - _anchor(whole, given)


def baselines(points: Array, runs: Array) -> dict[str, Baseline]:
    """From known runs. Their points (run, coordinate) are of order one."""
    times = runs.shape[1]

    def persistence(point: Array, prefix: Array) -> Array:
        return np.repeat(prefix[-1:], times - len(prefix), 0)

    def linear(point: Array, prefix: Array) -> Array:
        given = len(prefix)
        slope = (_anchor(prefix, given) - _anchor(prefix, given - 4)) / 4
        ahead = np.arange(given, times) - (given - 2.5)
        return _anchor(prefix, given) + slope * ahead[:, None, None, None]

    def nearest(point: Array, prefix: Array) -> Array:
        return _offset(runs[np.linalg.norm(points - point, axis=1).argmin()], prefix)

    with (
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ThreadPoolExecutor() as pool,
    ):
        emulators = list(pool.map(partial(_pod, points), np.moveaxis(runs, -1, 0)))

    def emulated(point: Array) -> Array:
        return np.stack([emulator(point) for emulator in emulators], -1)

    return {
        "persistence": persistence,
        "linear": linear,
        "nearest run": nearest,
        "POD + GP": lambda point, prefix: _offset(emulated(point), prefix),
        "POD + GP, with no offset": lambda point, prefix: emulated(point)[len(prefix) :],
    }


def _pod(points: Array, runs: Array) -> Callable[[Array], Array]:
    """Modes of whole runs, with a Gaussian process over the parameters for each."""
    mean = runs.mean(0)
    weights, sizes, modes = np.linalg.svd((runs - mean).reshape(len(runs), -1), full_matrices=False)
    kernel = ConstantKernel() * RBF([0.3] * points.shape[1], (0.02, 50)) + WhiteKernel(0.05)
    processes = [
        GaussianProcessRegressor(kernel, normalize_y=True).fit(points, column)
        for column in (weights * sizes).T[:MODES]
    ]

    def emulator(point: Array) -> Array:
        found = np.concatenate([process.predict(point[None]) for process in processes])
        return mean + (found @ modes[:MODES]).reshape(mean.shape)

    return emulator
