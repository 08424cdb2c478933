"""Ladders of the bundled diffusion solver, whose limits are known."""

import numpy as np
from scipy.special import gamma, poch

from adapters import solvers
from steer.convergence.methods import several_steps, trajectories
from steer.series import Array

D, DT, END = 1.34, 1e-6, 1e-3
TIMES = np.arange(1001) * DT


def solved(D: float, dx: float, dt: float = DT) -> Array:
    """The total at each time."""
    rows = solvers.load("diffusion").run({"D": D, "dx": dx, "dt": dt, "steps": round(END / dt)})
    return np.array([state["total"] for _, state in rows])


def limit_in_dx(D: float) -> Array:
    """After n steps of DT: sqrt(D dt) Γ(n + 1/2) / (Γ(n) Γ(3/2))."""
    return np.asarray(np.sqrt(D * DT) * poch(np.arange(len(TIMES)), 0.5) / gamma(1.5))


def main() -> None:
    sizes = np.array([[2.5e-4], [5e-4], [1e-3]])
    layout, truth = several_steps.arrange(["dx"], sizes, [None]), limit_in_dx(D)
    runs = np.array([solved(D, dx) for (dx,) in sizes])
    found = several_steps.estimate(layout, runs[:, -1])
    print(f"dx: order {found.order:.5f}, limit {found.limit!r} +/- {found.uncertainty:.2g}")
    print(f"  off by {found.limit - truth[-1]:.2g}; the finest grid {runs[0, -1] - truth[-1]:.2g}")
    curve = trajectories.extrapolated(layout, TIMES, runs, [found.order], 0 * TIMES)
    off = np.abs(curve.limit - truth)
    print(f"  trajectory: off by {off.max():.2g} at most; inside {np.mean(off <= curve.band):.1%}")

    exact = 2 * np.sqrt(D * END / np.pi)
    grids = [(dx, DT / 4) for (dx,) in sizes] + [(2.5e-4, DT / 2), (2.5e-4, DT)]
    layout = several_steps.arrange(["dx", "dt"], np.array(grids), [None, None])
    both = several_steps.estimate(layout, np.array([solved(D, *grid)[-1] for grid in grids]))
    orders = ", ".join(f"{along.estimate.order:.5f}" for along in both.along.values())
    print(f"dx,dt: orders {orders}, limit {both.limit!r} +/- {both.uncertainty:.2g}")
    print(f"  off the exact value by {both.limit - exact:.2g}; dx alone {found.limit - exact:.2g}")
