"""A cold slab between walls, heated by radiation from the left: a heat wave drives a shock.

The units are the slab's length, its nominal density and the run's duration, with a gas constant
of 1. The equations and their stencils are in lagrangian.py.
"""

from collections.abc import Iterator

import numpy as np

from adapters.solvers.lagrangian import Physics, Slab, advance
from adapters.solvers.solver import AllowedValues, BundledSolver, State

CELLS = 100
TIMES = np.linspace(0, 1, 100)
LONGEST_STEP = 1e-3  # a cold slab has no sound speed to limit the step

GAMMA = 5 / 3
RADIATION_CONSTANT = 1.0
LIGHT_SPEED = 300.0
OPACITY = 20.0  # per unit mass: the heat wave crosses much of the slab, yet falls behind sound


def solve(T0: float, rho0: float, T_source: float) -> Iterator[tuple[float, State]]:
    """Temperature, pressure and density in each cell, as the cells move with the gas."""
    slab, physics = set_up(T0, rho0, T_source)
    yield 0.0, _state(slab, physics)
    for time, duration in zip(TIMES[1:], np.diff(TIMES), strict=True):
        advance(slab, physics, duration, LONGEST_STEP)
        yield float(time), _state(slab, physics)


def set_up(T0: float, rho0: float, T_source: float, cells: int = CELLS) -> tuple[Slab, Physics]:
    x = np.linspace(0, 1, cells + 1)
    slab = Slab(mass=rho0 * np.diff(x), x=x, u=np.zeros(cells + 1), T=np.full(cells, T0))
    K = RADIATION_CONSTANT * LIGHT_SPEED / (3 * OPACITY)
    return slab, Physics(GAMMA, RADIATION_CONSTANT, K, T_left=T_source, T_right=T0)


def _state(slab: Slab, physics: Physics) -> State:
    T, rho = slab.T.copy(), slab.mass / np.diff(slab.x)
    return {"T": T, "p": rho * T + physics.a * T**4 / 3, "rho": rho}


SOLVER = BundledSolver(
    name="radhydro",
    defaults={"T0": 1e-3, "rho0": 1.0, "T_source": 0.35},
    ranges={"T0": (1e-6, 0.01), "rho0": (0.75, 1.25), "T_source": (0.1, 0.6)},
    limits={
        "T0": AllowedValues(1e-9, 1),
        "rho0": AllowedValues(0.1, 10),
        "T_source": AllowedValues(1e-9, 1),
    },
    solve=solve,
)
