"""The kernels against exact solutions. `pytest -rP` shows the errors."""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

from adapters.solvers.lagrangian import Physics, Slab, advance, radiate


def at_rest(rho, T):
    x = np.linspace(0, 1, len(rho) + 1)
    return Slab(mass=rho * np.diff(x), x=x, u=np.zeros_like(x), T=T)


def centres(slab):
    return (slab.x[1:] + slab.x[:-1]) / 2


def sod_density(speed, gamma=1.4):
    """The Riemann problem from (rho, p) = (1, 1) and (0.125, 0.1), at x / t = speed."""
    c, mu = gamma**0.5, (gamma - 1) / (gamma + 1)

    def behind_fan(p):
        return 2 * c / (gamma - 1) * (1 - p ** ((gamma - 1) / (2 * gamma)))

    def behind_shock(p):
        return (p - 0.1) * ((1 - mu) / (0.125 * (p + mu * 0.1))) ** 0.5

    p = brentq(lambda p: behind_fan(p) - behind_shock(p), 0.1, 1)
    u, shocked = behind_fan(p), 0.125 * (p + mu * 0.1) / (0.1 + mu * p)
    fan = np.maximum(1 - mu - mu * speed / c, 0) ** (2 / (gamma - 1))
    regions = [speed < u, speed < u * shocked / (shocked - 0.125)]
    return np.select(regions, [np.clip(fan, p ** (1 / gamma), 1), shocked], 0.125)


def sod_error(cells):
    left = np.arange(cells) < cells // 2
    slab = at_rest(np.where(left, 1, 0.125), np.where(left, 1, 0.8))
    advance(slab, Physics(gamma=1.4, a=0.0, K=0.0, T_left=1.0, T_right=0.8), 0.2, 1.0)
    width = np.diff(slab.x)
    return np.abs(slab.mass / width - sod_density((centres(slab) - 0.5) / 0.2)) @ width


def marshak_temperature(xi):
    """T(x / sqrt(t)) for T_t = (T^4)_xx with T(0) = 1: -xi T' / 2 = (T^4)''.

    Integrated back from a front at 1, where T^3 = 3/8 (1 - xi), and then rescaled: if T(xi) is a
    solution, so is T(b^(3/2) xi) / b.
    """

    def slopes(xi, state):
        T, flux = state
        slope = -flux / (4 * T**3)
        return slope, xi * slope / 2

    gap = 1e-8
    T = (3 / 8 * gap) ** (1 / 3)
    path = solve_ivp(slopes, (1 - gap, 0), (T, T / 2), rtol=1e-9, atol=1e-12, dense_output=True)
    wall = path.y[0, -1]
    xi = xi * wall**1.5
    return np.where(xi < 1 - gap, path.sol(np.minimum(xi, 1 - gap))[0] / wall, 0)


def marshak_error(cells):
    slab = at_rest(np.ones(cells), np.full(cells, 1e-6))
    physics = Physics(gamma=2.0, a=0.0, K=1.0, T_left=1.0, T_right=1e-6)
    for _ in range(5 * cells):
        radiate(slab, physics, 0.2 / (5 * cells))
    # A cell holds an average, which at the steep front is far from the value at its centre.
    x = (np.arange(50 * cells) + 0.5) / (50 * cells)
    exact = marshak_temperature(x / 0.2**0.5).reshape(cells, 50).mean(axis=1)
    return np.abs(slab.T - exact).mean()


def test_shock_tube_converges_to_sods_solution():
    coarse, fine = sod_error(100), sod_error(400)
    print(f"Sod, L1 error in density: {coarse:.1e} with 100 cells, {fine:.1e} with 400")
    assert coarse < 0.01
    assert fine < coarse / 3


def test_heat_wave_converges_to_marshaks_similarity_solution():
    coarse, fine = marshak_error(100), marshak_error(400)
    print(f"Marshak, L1 error in T: {coarse:.1e} with 100 cells, {fine:.1e} with 400")
    assert coarse < 0.001
    assert fine < coarse / 3


def test_smooth_flow_keeps_the_entropy_of_gas_and_radiation():
    slab = at_rest(np.ones(200), np.ones(200))
    slab.u[1:-1] = 0.1 * np.sin(np.pi * slab.x[1:-1])
    advance(slab, Physics(gamma=5 / 3, a=3.0, K=0.0, T_left=1.0, T_right=1.0), 0.25, 1.0)
    v = np.diff(slab.x) / slab.mass
    entropy = 1.5 * np.log(slab.T) + np.log(v) + 4 * slab.T**3 * v
    assert np.ptp(v) > 0.1
    assert np.ptp(entropy) < 1e-3
