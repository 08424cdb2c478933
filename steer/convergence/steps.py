"""What a grid's fineness is measured by."""

import math
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from steer.errors import SteerError
from steer.series import Array

MOST_STEPS = 4


class Step(msgspec.Struct, frozen=True):
    """A column or parameter: a step itself or, with `dim`, a count of cells in so many axes."""

    name: str
    dim: int | None = None

    def size(self, value: float) -> float:
        return value ** (-1 / self.dim) if self.dim else value

    def refined(self, value: float, ratio: float) -> float:
        """The value that makes the step `ratio` times smaller."""
        if self.dim:
            return float(max(round(value * ratio**self.dim), 1))
        return float(f"{value / ratio:.12g}")

    @property
    def label(self) -> str:
        if self.dim == 1:
            return f"1 / {self.name}"
        return f"{self.name}^(-1/{self.dim})" if self.dim else self.name


def chosen(over: str | None, cells: str | None, dim: int | None) -> tuple[Step, ...]:
    """From the options --over, --cells and --dim."""
    if (cells is None) != (dim is None):
        raise SteerError("--cells and --dim go together, like --cells N --dim 2 for a 2D mesh")
    if dim is not None and dim not in (1, 2, 3):
        raise SteerError(f"--dim {dim}: write 1, 2 or 3; use 1 for cells along one side")
    names = [] if over is None else [name.strip() for name in over.split(",")]
    steps = [Step(cells, dim)] if cells is not None else []
    steps = [*steps, *map(Step, names)] or [Step("dx")]
    distinct = {step.name for step in steps} - {""}
    if len(distinct) < len(steps) or len(steps) > MOST_STEPS:
        raise SteerError(f"--over {over}: name up to {MOST_STEPS} steps once each, like dx,dt")
    return tuple(steps)


def sizes(over: Sequence[Step], grids: Sequence[Sequence[float]]) -> Array:
    """As grid, step."""
    rows = [[step.size(value) for step, value in zip(over, grid, strict=True)] for grid in grids]
    return np.array(rows, float).reshape(len(grids), len(over))


def fineness(over: Sequence[Step], grid: Iterable[float]) -> tuple[float, ...]:
    """Sorts grids from fine to coarse."""
    logs = [math.log(step.size(value)) for step, value in zip(over, grid, strict=True)]
    return round(sum(logs), 9), *logs


def values(over: Sequence[Step], sizes: Iterable[float]) -> dict[str, float]:
    """One grid's steps, back in the table's or the study's own terms."""
    pairs = zip(over, map(float, sizes), strict=True)
    return {step.name: float(round(h**-step.dim)) if step.dim else h for step, h in pairs}
