"""Where the next runs would teach the most for their cost. Pure: arrays in, choices out.

A Gaussian process over the parameters stands in for the surrogate. A candidate's worth is the
variance that a run there would take away from the whole space (Cohn's criterion), counted where
runs succeed and weighted by how wrongly the runs nearby are forecast when they are left out.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from steer.series import Array

MOST_RUNS = 600  # that the process knows; its cost is the cube of this
TUNING_RUNS = 120
MODES = 6
FOCUS = 1.0  # the power of the nearby error, in the weight of a place
THRIFT = 0.5  # the power of the cost: cheap runs alone would leave the dear ones unknown
LONGEST = 3.0  # length scale: no parameter is written off on the word of a few runs


@dataclass(frozen=True)
class Evidence:
    places: Array  # run, coordinate; in the unit cube
    outcomes: Array  # run, feature; NaN where the run failed
    costs: Array  # run


def choose(evidence: Evidence, pending: Array, candidates: Array, count: int) -> list[int]:
    """Rows of `candidates`, which fill the space evenly. Runs are in flight at `pending`."""
    good = np.isfinite(evidence.outcomes).all(1)
    places, outcomes = evidence.places[good][-MOST_RUNS:], evidence.outcomes[good][-MOST_RUNS:]
    modes = _modes(outcomes)
    kernel = _tuned(places[-TUNING_RUNS:], modes[-TUNING_RUNS:])
    inverse = np.linalg.inv(kernel(places))
    missed = np.square(inverse @ modes / inverse.diagonal()[:, None]).sum(1)
    surprise = missed * inverse.diagonal() + 1e-12  # over the variance that the process expected
    scales = kernel.k1.k2.length_scale
    weight = _nearby(surprise, places / scales, candidates / scales, 4) ** FOCUS
    hope = _nearby(np.where(good, 1.0, 0.0), evidence.places, candidates, 3)
    cost = np.exp(
        _nearby(np.log(evidence.costs[good] + 1e-9), evidence.places[good], candidates, 5)
    )

    # Where a run has failed or is in flight, another would add nothing.
    known = np.concatenate([places, np.concatenate([evidence.places[~good], pending])[-MOST_RUNS:]])
    cross = kernel(known, candidates)
    covariance = kernel.k1(candidates) - cross.T @ np.linalg.solve(kernel(known), cross)
    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        variance = covariance.diagonal().clip(0) + kernel.k2.noise_level
        worth = (weight * hope) @ np.square(covariance) / variance * hope**4 / cost**THRIFT
        worth[chosen] = -np.inf
        chosen.append(best := int(worth.argmax()))
        covariance -= np.outer(covariance[best], covariance[best] / variance[best])
    return chosen


def _modes(outcomes: Array) -> Array:
    """The runs' leading principal components, of size one together."""
    left, sizes, _ = np.linalg.svd(outcomes - outcomes.mean(0), full_matrices=False)
    modes = left[:, :MODES] * sizes[:MODES]
    return np.asarray(modes / (np.sqrt(np.square(modes).mean()) or 1.0))


def _tuned(places: Array, modes: Array) -> Matern:
    scales = Matern(np.ones(places.shape[1]), (0.1, LONGEST), nu=2.5)
    kernel = ConstantKernel(1.0, (1e-2, 1e3)) * scales + WhiteKernel(1e-3, (1e-6, 1.0))
    with warnings.catch_warnings(action="ignore"):  # a setting at its bound is no fault
        return GaussianProcessRegressor(kernel).fit(places, modes).kernel_


def _nearby(values: Array, places: Array, at: Array, neighbours: int) -> Array:
    """The nearest places' values, weighted by inverse distance."""
    distances = cdist(at, places)
    nearest: NDArray[np.int64] = np.argsort(distances, axis=1)[:, :neighbours]
    weights = 1 / (np.take_along_axis(distances, nearest, 1) + 1e-9)
    return np.asarray((weights * values[nearest]).sum(1) / weights.sum(1))
