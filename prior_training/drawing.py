"""The parameters of a generated family, and random coefficients that depend on them smoothly."""

import numba
import numpy as np
from numpy.typing import ArrayLike

from steer.series import Array

_PARAMETERS = 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 8, 10


class Draw:
    """The random choices of one family. Signals have the axes run, time."""

    def __init__(self, rng: np.random.Generator, runs: int, rows: int, borrowed: int = 0) -> None:
        """The first `borrowed` runs are of a slightly different case."""
        self.rng, self.runs, self.time = rng, runs, np.linspace(0, 1, rows)
        count = int(rng.choice(_PARAMETERS))
        self.points = rng.uniform(-1, 1, (runs, count))
        if self.chance(0.12):  # a table of a few values of each parameter
            levels = rng.integers(1, 5, count)
            self.points = np.round((self.points + 1) / 2 * levels) / levels * 2 - 1
        self.is_sweep = self.chance(0.12)  # in the order of its first parameter
        if self.is_sweep:
            self.points[borrowed:, 0] = np.linspace(-1, 1, runs - borrowed) * self.log(0.2, 1)
            self.points[:, 1:] *= self.chance(0.4)
        undeclared = rng.uniform(-1, 1, runs) * self.chance(0.12)
        self._causes = np.column_stack([self.points, undeclared])
        if self.chance(0.2):  # the stated ranges are far wider than the runs, or none is stated
            self.points = self.points * self.log(0.1, 1) * self.chance(0.8)
        self._importance = rng.dirichlet(np.full(count + 1, self.log(0.3, 3))) + 1e-3
        self._case = (np.arange(runs) < borrowed) * self.log(0.01, 0.4)
        self._spread = self.log(0.17, 1.6)
        self._curvature = self.log(0.02, 0.4)

    def chance(self, chance: float) -> bool:
        return bool(self.rng.random() < chance)

    def log(self, low: float, high: float) -> float:
        """A number whose logarithm is uniform."""
        return float(low * (high / low) ** self.rng.random())

    def effect(self, count: int = 1) -> Array:
        """Run, `count`: smooth functions of the parameters, of order one."""
        shape = self._causes.shape[1], count
        slopes = self.rng.normal(size=shape) * self.rng.random(shape) * self._importance[:, None]
        linear = self._causes @ (slopes / np.linalg.norm(slopes, axis=0))
        bent = linear + self._curvature * self.rng.normal(size=count) * linear**2
        of_case = self._case[:, None] * self.rng.normal(size=count) / self._spread
        return np.asarray(bent * self.rng.uniform(0.15, 1.3, count) + of_case)

    def varied(self, usual: ArrayLike, strength: float = 1.0) -> Array:
        """Run, coefficient: each run's own values of these coefficients."""
        usual = np.atleast_1d(usual)
        return np.asarray(usual * np.exp(strength * self._spread * self.effect(len(usual))))

    def forcing(self) -> Array:
        """What drives the runs: mostly constant; else switched, ramped or periodic."""
        time, kind = self.time, self.rng.random()
        drive = np.ones((self.runs, len(time)))
        if kind < 0.2:
            for _ in range(self.rng.choice([1, 1, 1, 2, 3])):
                at = self.rng.uniform(0.05, 0.96) * self.varied(1, 0.3 * self.chance(0.2))
                after = self.rng.choice([0, 0, self.rng.uniform(-1, 2)])
                drive = np.where(time > at, after * self.varied(1, self.chance(0.2)), drive)
        elif kind < 0.26:
            wave = np.sin(2 * np.pi * self.varied(self.log(1.5, 25), 0.4 * self.chance(0.4)) * time)
            wave = np.sign(wave) if self.chance(0.2) else wave
            drive = drive * self.chance(0.5) + self.varied(self.log(0.05, 1)) * wave
        elif kind < 0.32:
            drive = drive * np.minimum(time / self.varied(self.log(0.05, 1.5), 0.3), 1)
        return drive

    def lagged(self, signal: Array, rate: Array) -> Array:
        """The signal through a first-order lag. With a complex rate (run, 1), it rings."""
        kept = np.exp(-rate[:, 0] / (len(self.time) - 1)).astype(complex)
        whole = np.broadcast_to(signal, (self.runs, len(self.time))).astype(float)
        phase = np.exp(2j * np.pi * self.rng.random()) if np.iscomplexobj(rate) else 1
        return np.asarray((phase * _lag(whole, kept)).real)

    def mixed(self, signals: list[Array], count: int) -> Array:
        """Run, quantity, time: each quantity is mostly a few of the signals."""
        shape = count, len(signals)
        weights = self.rng.normal(size=shape) * self.rng.random(shape) ** 2
        return np.asarray(weights @ np.stack(np.broadcast_arrays(*signals), 1))

    def picked(self, signals: list[Array], count: int) -> Array:
        """Run, quantity, time: each quantity is one of the signals."""
        chosen = np.resize(self.rng.permutation(len(signals)), count)
        return np.stack([signals[index] for index in chosen], 1)


@numba.njit(cache=True)
def _lag(signal: Array, kept: Array) -> Array:
    result = np.zeros(signal.shape, kept.dtype)
    for run in range(len(signal)):
        for row in range(1, signal.shape[1]):
            result[run, row] = kept[run] * result[run, row - 1] + (1 - kept[run]) * signal[run, row]
    return result
