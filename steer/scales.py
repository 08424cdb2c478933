"""How a parameter's values are placed between 0 and 1."""

import math
from dataclasses import dataclass

_SMALLEST = 1e-6  # of the lowest value: on a log scale, it stands in for zero and below


@dataclass(frozen=True)
class ParameterScale:
    """One parameter's range, linear or logarithmic, or its choices."""

    name: str
    choices: tuple[str, ...] = ()
    log: bool = False
    low: float = 0.0
    high: float = 1.0

    @property
    def size(self) -> int:
        """How many coordinates it takes."""
        return len(self.choices) or 1

    def coordinates(self, value: float | str) -> list[float]:
        """The value's share of the range or, for choices, 1 for the chosen and 0 for the others."""
        if self.choices:
            return [float(value == choice) for choice in self.choices]
        low, high, number = self._on_the_axis(value)
        return [(number - low) / (high - low or 1.0)]

    def centred(self, value: float | str) -> list[float]:
        """The same coordinates, but with a range going from -1 to 1."""
        if self.choices:
            return self.coordinates(value)
        low, high, number = self._on_the_axis(value)
        return [(2 * number - low - high) / (high - low or 1.0)]

    def admits(self, value: float | str) -> bool:
        if self.choices:
            return value in self.choices
        return isinstance(value, float) and self.low <= value <= self.high

    def value(self, share: float) -> float | str:
        """The value at this share of the range, or of the list of choices."""
        if self.choices:
            return self.choices[min(int(share * len(self.choices)), len(self.choices) - 1)]
        if self.log:
            return float(self.low * (self.high / self.low) ** share)
        return self.low + share * (self.high - self.low)

    def _on_the_axis(self, value: float | str) -> tuple[float, float, float]:
        """The ends of the range and the value, or their logarithms."""
        if not self.log:
            return self.low, self.high, float(value)
        positive = max(float(value), _SMALLEST * self.low)
        return math.log(self.low), math.log(self.high), math.log(positive)
