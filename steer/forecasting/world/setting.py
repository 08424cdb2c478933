"""What a card says of a world model, and which studies can have one."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

CHECKPOINTS = 20  # each costs an ensemble for every calibration run
SIDES = range(4, 513)  # cells along either side of an image


@dataclass(frozen=True)
class Reflection:
    axis: int  # 0 for y, 1 for x
    negate: tuple[str, ...]  # quantities
    about: dict[str, float]  # the value of a parameter that lies in the mirror


@dataclass(frozen=True)
class Setting:
    size: str
    recipe: str = "ensemble"
    steps: int | None = None
    sharpen: bool = False
    mirror: Reflection | None = None
    ambient: dict[str, float | str] = field(default_factory=dict)  # a number, or a parameter
    solid_loss: tuple[str, ...] = ()
    # Where a run's solids come from if it names none: all runs' one mask, or a bundled solver.
    one_geometry: bool = False
    solver: str = ""


def objection(shapes: Mapping[str, tuple[int, ...]]) -> str:
    """Why quantities of these shapes cannot have a world model."""
    (first, usual), *_ = shapes.items()
    for name, shape in shapes.items():
        if len(shape) != 2:
            return f"{name} is not an image"
        if shape != usual:
            return f"{name} has {_cells(shape)} and {first} {_cells(usual)}"
        if not all(side in SIDES for side in shape):
            return f"{name} has {_cells(shape)}, and a side must have {SIDES[0]} to {SIDES[-1]}"
    return ""


def _cells(shape: tuple[int, ...]) -> str:
    return f"{' x '.join(map(str, shape))} cells"


def same_solids(a: NDArray[np.bool_] | None, b: NDArray[np.bool_] | None) -> bool:
    if a is None or b is None:
        return not any(mask.any() for mask in (a, b) if mask is not None)
    return np.array_equal(a, b)
