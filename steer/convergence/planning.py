"""Which grids to run. A ladder never leaves the range that study.yaml gives its step."""

from collections.abc import Sequence
from dataclasses import dataclass

from steer.convergence import ladder
from steer.convergence.estimate import Unfit
from steer.convergence.steps import Step
from steer.study.spec import Parameter

GridValues = tuple[float, ...]  # for each step


@dataclass(frozen=True)
class Axis:
    """One step, and the values that it may take."""

    step: Step
    parameter: Parameter
    ratio: float
    grids: int  # that a ladder needs
    coarsest: float | None = None  # as the user set it

    @property
    def _ends(self) -> list[float]:
        """From fine to coarse: all choices, or the range's two ends."""
        options = [float(value) for value in self.parameter.choices or self.parameter.range or ()]
        return sorted((max(value, 1e-300) for value in options), key=self.step.size)

    @property
    def _start(self) -> float:
        return self.coarsest or self._ends[-1]

    def admits(self, value: float) -> bool:
        """Whether a run that the study has belongs on the ladder."""
        return not self.coarsest or self._ratio(value, self.coarsest) >= 1 - 1e-9

    def _ratio(self, fine: float, coarse: float) -> float:
        return self.step.size(coarse) / self.step.size(fine)

    def finer(self, value: float, ratio: float | None = None) -> float | None:
        if self.parameter.choices:
            finer = [x for x in self._ends if self._ratio(x, value) >= ladder.LEAST_RATIO]
            return finer[-1] if finer else None
        return self._inside(self.step.refined(value, ratio or self.ratio), value)

    def _coarser(self, value: float) -> float | None:
        if self.parameter.choices:
            coarser = [x for x in self._ends if self._ratio(value, x) >= ladder.LEAST_RATIO]
            return next(filter(self.admits, coarser), None)
        return self._inside(self.step.refined(value, 1 / self.ratio), value)

    def _inside(self, value: float, neighbour: float) -> float | None:
        return value if self.within(value) and value != neighbour else None

    def within(self, value: float) -> bool:
        return min(self._ratio(self._ends[0], value), self._ratio(value, self._start)) >= 1 - 1e-9

    def first(self, known: Sequence[float]) -> list[float]:
        """The cheapest ladder that uses the known values, from fine to coarse."""
        values: list[float] = []
        for value in sorted(set(known), key=self.step.size, reverse=True):
            if not values or self._ratio(value, values[0]) >= ladder.LEAST_RATIO:
                values.insert(0, value)
        while 0 < len(values) < self.grids and (coarser := self._coarser(values[-1])):
            values.append(coarser)
        values = self._extended(values, self.ratio) if values else []
        return values[-self.grids :] if len(values) >= self.grids else self._afresh()

    def _extended(self, values: list[float], ratio: float) -> list[float]:
        while len(values) < self.grids and (finer := self.finer(values[0], ratio)):
            values = [finer, *values]
        return values

    def _afresh(self) -> list[float]:
        """With a smaller ratio if the range is too narrow for the usual one."""
        room = self._ratio(self._ends[0], self._start) ** (1 / (self.grids - 1))
        values = self._extended([self._start], min(self.ratio, room)) if room >= 1.1 else []
        if values and len(values) == self.grids - 1 and self.step.dim:  # rounded past the end
            values = sorted({self._ends[0], *values}, key=self.step.size)
        if len(values) < self.grids:
            raise Unfit(
                f"{self.step.name} has no room for {self.grids} grids from {self._start:g} to "
                f"{self._ends[0]:g}; widen its range, or start from a coarser grid with --set"
            )
        return values


def star(levels: Sequence[Sequence[float]]) -> list[GridValues]:
    """The finest grid of all, and from there each step's coarser values while the others stay.

    Ladders that cross at the finest grid leave the least to the steps' joint effect.
    """
    corner = tuple(values[0] for values in levels)
    arms = [
        (*corner[:step], value, *corner[step + 1 :])
        for step, values in enumerate(levels)
        for value in values[1:]
    ]
    return [corner, *arms]
