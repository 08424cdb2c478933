"""A study's parameters as the unit cube."""

import warnings

import numpy as np

from steer.errors import SteerError
from steer.series import Array, Point
from steer.study.spec import Parameter, Spec


class Space:
    def __init__(self, spec: Spec) -> None:
        self._parameters = spec.parameters
        self.size = len(spec.parameters)
        if not self.size:
            raise SteerError("study.yaml has no parameters to explore; name some, or give --points")

    def point(self, shares: Array) -> Point:
        pairs = zip(self._parameters.items(), shares.tolist(), strict=True)
        return {name: _value(parameter, share) for (name, parameter), share in pairs}

    def coordinates(self, point: Point) -> list[float]:
        """A share for each range, and one coordinate for each choice."""
        return [c for name, p in self._parameters.items() for c in _coordinates(p, point[name])]

    def shares(self, first: int, count: int, seed: int = 0) -> Array:
        """A stretch of a Sobol sequence."""
        from scipy.stats import qmc  # slow to import, and a sweep needs none

        sequence = qmc.Sobol(self.size, rng=seed)
        with warnings.catch_warnings(action="ignore"):  # that the count is no power of two
            return np.asarray((sequence.fast_forward(first) if first else sequence).random(count))

    def sobol(self, first: int, count: int, seed: int = 0) -> list[Point]:
        return list(map(self.point, self.shares(first, count, seed)))

    def extremes(self) -> list[Point]:
        """Between them they have each end of each range, and every choice."""
        most = max(2, *(len(parameter.choices or ()) for parameter in self._parameters.values()))
        return [self.point(np.full(self.size, share)) for share in np.linspace(0, 1, most)]


def _value(parameter: Parameter, share: float) -> float | str:
    if choices := parameter.choices:
        return choices[min(int(share * len(choices)), len(choices) - 1)]
    low, high = parameter.range or ()
    value = low * (high / low) ** share if parameter.scale == "log" else low + share * (high - low)
    # To a millionth of the range, so that people can read it and type it again.
    digits = 6 + int(max(np.log10(abs(value) / (high - low)), 0)) if value and high > low else 17
    return min(max(float(f"{value:.{digits}g}"), low), high)


def _coordinates(parameter: Parameter, value: float | str) -> list[float]:
    if parameter.choices:
        return [float(value == choice) for choice in parameter.choices]
    low, high, x = *(parameter.range or ()), float(value)
    if parameter.scale == "log":
        low, high, x = np.log([low, high, max(x, 1e-6 * low)])
    return [(x - low) / (high - low or 1.0)]
