"""What every bundled solver offers, and the checks on its parameters."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from adapters.rows import AdapterError, Array

State = dict[str, float | Array]  # by quantity: a number, a profile or an image


@dataclass(frozen=True)
class AllowedValues:
    """The values that a solver's parameter may take, both ends included."""

    low: float
    high: float
    whole: bool = False  # only whole numbers

    def allow(self, value: float) -> bool:
        if not self.low <= value <= self.high:  # NaN fails this too
            return False
        return value == int(value) or not self.whole

    def __str__(self) -> str:
        return f"a {'whole ' if self.whole else ''}number from {self.low:g} to {self.high:g}"


@dataclass(frozen=True)
class BundledSolver:
    """A solver that ships with steer, and its parameters."""

    name: str
    defaults: Mapping[str, float]
    ranges: Mapping[str, tuple[float, float]]  # that steer's benchmarks vary
    limits: Mapping[str, AllowedValues]  # outside which a value is refused
    solve: Callable[..., Iterator[tuple[float, State]]]  # takes every parameter by name
    solids: Callable[[Mapping[str, float]], NDArray[np.bool_]] | None = None
    # Fluent's name for each quantity, if the states are images of the unit square.
    fluent_names: Mapping[str, str] = field(default_factory=dict)

    def run(self, settings: Mapping[str, float]) -> Iterator[tuple[float, State]]:
        """Check the settings now, and solve as the states are asked for."""
        return self.solve(**self._point(settings))

    def mask(self, settings: Mapping[str, float]) -> NDArray[np.bool_] | None:
        """True in the cells of its images that are solid."""
        return self.solids(self._point(settings)) if self.solids else None

    def _point(self, settings: Mapping[str, float]) -> dict[str, float]:
        point = {**self.defaults, **settings}
        return {name: self._checked(name, value) for name, value in point.items()}

    def _checked(self, name: str, value: float) -> float:
        if name not in self.limits:
            valid = ", ".join(self.limits)
            raise AdapterError(f"{self.name} has no parameter {name!r}; use one of {valid}")
        limits = self.limits[name]
        if isinstance(value, str) or not limits.allow(value):
            raise AdapterError(f"{self.name}: {name} is {value!r}; set it to {limits}")
        return int(value) if limits.whole else float(value)
