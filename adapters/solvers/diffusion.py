"""Diffusion into a unit slab: u_t = D u_xx, with u = 1 at x = 0 and no flux at x = 1."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg.lapack import dpttrf, dpttrs

from adapters.rows import Array
from adapters.solvers.solver import AllowedValues, BundledSolver, State

# Ahead of the front u decays exponentially. From a slab at exactly 0 it would pass into
# denormal numbers, which many processors handle slowly. This floor changes no digit of the total.
BACKGROUND = 1e-200


def solve(D: float, dx: float, dt: float, steps: int) -> Iterator[tuple[float, State]]:
    """The integral of u over the slab, at t = 0 and after each step."""
    cells = round(1 / dx)
    r = D * dt * cells**2
    pivots, multipliers = factorise(r, cells)
    u = np.full(cells, BACKGROUND)  # nodes 1 to N; node 0 is held at 1
    yield 0.0, {"total": 0.0}
    for step in range(1, steps + 1):
        u[0] += r  # the term in node 0, moved to the right-hand side
        u[-1] /= 2
        u, _ = dpttrs(pivots, multipliers, u, overwrite_b=True)
        yield step * dt, {"total": _trapezoid(u)}


def factorise(r: float, cells: int) -> tuple[Array, Array]:
    """L D L^T of one backward Euler step, with r = D dt / dx^2:

        -r u'[i-1] + (1 + 2r) u'[i] - r u'[i+1] = u[i]

    No flux means u'[N+1] = u'[N-1]. Halving that last row keeps the matrix symmetric.
    """
    diagonal = np.full(cells, 1 + 2 * r)
    diagonal[-1] /= 2
    pivots, multipliers, _ = dpttrf(diagonal, np.full(cells - 1, -r))
    return pivots, multipliers


def _trapezoid(u: Array) -> float:
    return float(0.5 + u.sum() - 0.5 * u[-1]) / len(u)


SOLVER = BundledSolver(
    name="diffusion",
    defaults={"D": 1.34, "dx": 1e-3, "dt": 1e-6, "steps": 1000},
    ranges={"D": (1.0, 3.0), "dx": (1e-5, 1e-3)},
    limits={
        "D": AllowedValues(1e-12, 1e12),
        "dx": AllowedValues(1e-7, 0.5),
        "dt": AllowedValues(1e-18, 1e12),
        "steps": AllowedValues(1, 10_000_000, whole=True),
    },
    solve=solve,
)
