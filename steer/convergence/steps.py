"""The steps that measure how fine a grid is, such as dx, dt or a count of cells."""

import math
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from steer.errors import SteerError
from steer.series import Array

MOST_STEPS = 4
SAME_SIZE = 1e-9  # steps that differ by less than this share are one step

GridValues = tuple[float, ...]  # one grid, as the table or the study gives it: a value a step


class GridStep(msgspec.Struct, frozen=True):
    """A column or parameter that says how fine a grid is.

    Its value is the step's size or, with `dim`, the count of cells in that many dimensions.
    """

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
        """The step's size as a formula, for a plot's axis."""
        if not self.dim:
            return self.name
        return f"1 / {self.name}" if self.dim == 1 else f"{self.name}^(-1/{self.dim})"


def chosen(over: str | None, cells: str | None, dim: int | None) -> tuple[GridStep, ...]:
    """The steps that the options --over, --cells and --dim name."""
    if (cells is None) != (dim is None):
        raise SteerError("--cells and --dim go together, like --cells N --dim 2 for a 2D mesh")
    if dim is not None and dim not in (1, 2, 3):
        raise SteerError(f"--dim {dim}: write 1, 2 or 3; use 1 for cells along one side")
    steps = []
    if cells is not None:
        steps.append(GridStep(cells, dim))
    if over is not None:
        steps += [GridStep(name.strip()) for name in over.split(",")]
    distinct = {step.name for step in steps} - {""}
    if len(distinct) < len(steps) or len(steps) > MOST_STEPS:
        raise SteerError(f"--over {over}: name up to {MOST_STEPS} steps once each, like dx,dt")
    return tuple(steps) or (GridStep("dx"),)


def sizes(over: Sequence[GridStep], grids: Sequence[Sequence[float]]) -> Array:
    """The steps' sizes, as grid, step."""
    rows = [[step.size(value) for step, value in zip(over, grid, strict=True)] for grid in grids]
    return np.array(rows, float).reshape(len(grids), len(over))


def fineness(over: Sequence[GridStep], grid: Iterable[float]) -> tuple[float, ...]:
    """A key that sorts grids from fine to coarse."""
    logs = [math.log(step.size(value)) for step, value in zip(over, grid, strict=True)]
    return round(sum(logs), 9), *logs


def values(over: Sequence[GridStep], sizes: Iterable[float]) -> dict[str, float]:
    """One grid's sizes, turned back into the values that the table or the study would have."""
    return {
        step.name: float(round(size**-step.dim)) if step.dim else size
        for step, size in zip(over, map(float, sizes), strict=True)
    }
