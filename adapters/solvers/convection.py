"""Two discs in a closed box of gas. The heated one drives a plume, which passes the other.

The case of arXiv 2601.22086, in SI units and for a metre of depth. The equations and their stencils
are in boussinesq.py.
"""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adapters.rows import AdapterError, Array
from adapters.solvers.boussinesq import Flow, advance, at_rest, interior
from adapters.solvers.solver import AllowedValues, BundledSolver, State

END, LONGEST_STEP = 3600.0, 0.25  # s
_ROUND_OFF = 1e-12  # m: discs may touch a wall or each other
BUOYANCY = 9.81 / 300  # gravity times the expansion of an ideal gas at 300 K

TIMES_AIR = 10  # the gas's viscosity and conductivity, so that 64 cells resolve the plume
GAS_DENSITY, GAS_CAPACITY = 1.178, 1.178 * 1000  # capacities are by volume
GAS_CONDUCTIVITY, GAS_VISCOSITY = TIMES_AIR * 0.024, TIMES_AIR * 1.8e-5
SOLID_CAPACITY, SOLID_CONDUCTIVITY = 2720 * 870, 200.0


class Disc(NamedTuple):
    """One of the two solid discs in the box."""

    name: str
    x: float  # m
    y: float  # m
    r: float  # m
    Q: float  # W, for a metre of depth

    def covers(self, cells: int) -> NDArray[np.bool_]:
        """As row (upwards), column: the cells whose centres are in it."""
        centres = (np.arange(cells) + 0.5) / cells
        return np.asarray(np.hypot(centres - self.x, centres[:, None] - self.y) < self.r)


def discs(point: Mapping[str, float]) -> list[Disc]:
    """Discs A and B. Raises AdapterError if they do not fit in the box or on the grid."""
    a = Disc("A", point["x_A"], point["y_A"], point["r_A"], point["Q_A"])
    b = Disc("B", point["x_B"], point["y_B"], point["r_B"], point["Q_B"])
    cells = int(point["cells"])
    for name, x, y, r, _ in (a, b):
        if min(x, y, 1 - x, 1 - y) < r - _ROUND_OFF:
            raise AdapterError(
                f"convection: disc {name} reaches through a wall of the 1 m box; "
                f"move x_{name} or y_{name} inwards, or lower r_{name}"
            )
    if math.hypot(a.x - b.x, a.y - b.y) < a.r + b.r - _ROUND_OFF:
        raise AdapterError("convection: the discs overlap; move them apart, or lower r_A or r_B")
    for disc in (a, b):
        if not disc.covers(cells).any():
            raise AdapterError(
                f"convection: disc {disc.name} covers none of the {cells} x {cells} cells; "
                f"raise r_{disc.name} or cells"
            )
    return [a, b]


def solids(point: Mapping[str, float]) -> NDArray[np.bool_]:
    a, b = (disc.covers(int(point["cells"])) for disc in discs(point))
    return a | b


def solve(**point: float) -> Iterator[tuple[float, State]]:
    """Temperature, velocity and pressure at the cells' centres. The discs are checked at once."""
    return _states(set_up(point), solids(point), point["T_ambient"], int(point["frames"]))


def set_up(point: Mapping[str, float]) -> Flow:
    cells, solid = int(point["cells"]), solids(point)
    capacity, heating = np.ones((cells, cells)), np.zeros((cells, cells))
    for disc in discs(point):
        covered = disc.covers(cells)
        area = covered.mean()  # of its cells, which get the true disc's capacity and power
        capacity[covered] = SOLID_CAPACITY / GAS_CAPACITY * math.pi * disc.r**2 / area
        heating[covered] = disc.Q / area / GAS_CAPACITY
    diffusivity = np.where(solid, SOLID_CONDUCTIVITY, GAS_CONDUCTIVITY) / GAS_CAPACITY
    viscosity = GAS_VISCOSITY / GAS_DENSITY
    return at_rest(solid, capacity, diffusivity, heating, viscosity, BUOYANCY, LONGEST_STEP)


def _states(
    flow: Flow, solid: NDArray[np.bool_], ambient: float, frames: int
) -> Iterator[tuple[float, State]]:
    times = np.linspace(0, END, frames)
    for time, duration in zip(times, np.diff(times, prepend=0), strict=True):
        advance(flow, duration)
        yield float(time), _state(flow, solid, ambient)


def _state(flow: Flow, solid: NDArray[np.bool_], ambient: float) -> State:
    u, v = flow.u.values, flow.v.values
    p: Array = GAS_DENSITY * interior(flow, flow.p)
    return {
        "T": ambient + interior(flow, flow.T.values),
        "u": (interior(flow, u) + interior(flow, u, right=1)) / 2,
        "v": (interior(flow, v) + interior(flow, v, up=1)) / 2,
        "p": p - p[~solid].mean(),
    }


SOLVER = BundledSolver(
    name="convection",
    defaults={
        **{"x_A": 0.35, "y_A": 0.4, "x_B": 0.5, "y_B": 0.6, "r_A": 0.05, "r_B": 0.05},
        **{"Q_A": 100.0, "Q_B": 0.0, "T_ambient": 300.0, "cells": 64, "frames": 64},
    },
    ranges={"x_A": (0.2, 0.85), "Q_A": (60, 140)},
    limits={
        **dict.fromkeys(("x_A", "y_A", "x_B", "y_B"), AllowedValues(0, 1)),
        **dict.fromkeys(("r_A", "r_B"), AllowedValues(0.01, 0.4)),
        **dict.fromkeys(("Q_A", "Q_B"), AllowedValues(-1000, 1000)),
        "T_ambient": AllowedValues(100, 1000),
        "cells": AllowedValues(8, 512, whole=True),
        "frames": AllowedValues(2, 10_000, whole=True),
    },
    solve=solve,
    solids=solids,
    fluent_names={"T": "temperature", "u": "x-velocity", "v": "y-velocity", "p": "pressure"},
)
