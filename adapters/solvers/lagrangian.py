"""Compiled kernels for planar Lagrangian hydrodynamics with grey radiation diffusion.

In the mass coordinate m, with v = 1 / rho and one temperature for gas and radiation:

    x_t = u        u_t = -p_m        e_t = -p u_m + K (T^4)_mm
    e = T / (gamma - 1) + a T^4 v    p = T / v + a T^4 / 3

Positions and velocities are on the nodes, and all else in the cells between. Both ends are walls.
"""

import math
from typing import NamedTuple

import numpy as np

from adapters.rows import Array
from adapters.solvers.compiled import kernel

COURANT = 0.5
LINEAR_VISCOSITY, QUADRATIC_VISCOSITY = 0.3, 1.0
NEWTON_TOLERANCE = 1e-7  # on the last relative change, so the error left is near its square
NEWTON_LIMIT = 500  # iterations


class Physics(NamedTuple):
    """The constants of the gas and the radiation, and the temperatures of the two walls."""

    gamma: float
    a: float  # radiation constant
    K: float  # a c / (3 kappa), for an opacity kappa per unit mass
    T_left: float
    T_right: float


class Slab(NamedTuple):
    """The state of the gas. The kernels change x, u and T in place."""

    mass: Array  # cell
    x: Array  # node
    u: Array  # node
    T: Array  # cell


@kernel
def advance(slab: Slab, physics: Physics, duration: float, longest_step: float) -> float:
    """Move on by exactly `duration`. Returns the energy that came in through the walls."""
    gained = 0.0
    while duration > 0:
        dt = duration / math.ceil(duration / min(longest_step, _stable_step(slab, physics)))
        _move(slab, physics, dt)
        gained += radiate(slab, physics, dt)
        duration -= dt
    return gained


@kernel
def _pressure(physics: Physics, T: float, v: float) -> float:
    return T / v + physics.a * T**4 / 3


@kernel
def _energy(physics: Physics, T: float, v: float) -> float:
    return T / (physics.gamma - 1) + physics.a * T**4 * v


@kernel
def _heat_capacity(physics: Physics, T: float, v: float) -> float:
    return 1 / (physics.gamma - 1) + 4 * physics.a * T**3 * v


@kernel
def _temperature(physics: Physics, e: float, v: float, T: float) -> float:
    """Newton's method from the guess T. It converges because e is convex in T."""
    for _ in range(NEWTON_LIMIT):
        change = (e - _energy(physics, T, v)) / _heat_capacity(physics, T, v)
        T += change
        if abs(change) <= NEWTON_TOLERANCE * T:
            return T
    raise FloatingPointError("a cell has no positive temperature")


@kernel
def _volume(slab: Slab, cell: int) -> float:
    return float((slab.x[cell + 1] - slab.x[cell]) / slab.mass[cell])


@kernel
def _sound_speed(physics: Physics, T: float, v: float) -> float:
    """Exact without radiation, and an upper bound with it, since gamma > 4/3."""
    return math.sqrt(physics.gamma * _pressure(physics, T, v) * v)


@kernel
def _stable_step(slab: Slab, physics: Physics) -> float:
    rate = 0.0
    for i in range(len(slab.T)):
        speed = _sound_speed(physics, slab.T[i], _volume(slab, i))
        speed += 2 * QUADRATIC_VISCOSITY * abs(slab.u[i + 1] - slab.u[i])
        rate = max(rate, speed / (slab.x[i + 1] - slab.x[i]))
    return COURANT / rate


@kernel
def _stress(slab: Slab, physics: Physics, i: int, dt: float) -> float:
    """p + q in cell i, half a step ahead. The viscosity q spreads a shock over a few cells:

    q = rho (c1 sound + c2 |du|) |du| in compression, and 0 in expansion
    """
    T, v, du = slab.T[i], _volume(slab, i), float(slab.u[i + 1] - slab.u[i])
    speed = LINEAR_VISCOSITY * _sound_speed(physics, T, v) + QUADRATIC_VISCOSITY * abs(du)
    q = speed * max(-du, 0.0) / v
    dv = dt / 2 * du / slab.mass[i]
    e = _energy(physics, T, v) - (_pressure(physics, T, v) + q) * dv
    return _pressure(physics, _temperature(physics, e, v + dv, T), v + dv) + q


@kernel
def _move(slab: Slab, physics: Physics, dt: float) -> None:
    """One hydrodynamic step, with s = p + q and w = (u + u') / 2:

        u'[j] = u[j] - dt (s[j] - s[j-1]) / ((mass[j-1] + mass[j]) / 2)
        x'[j] = x[j] + dt w[j]
        e'[i] = e[i] - s[i] (v'[i] - v[i])

    The same s moves the nodes and works on the cells, so total energy is kept to round-off.
    """
    mass, x, u, T = slab
    cells = len(T)
    s, enthalpy = np.empty(cells), np.empty(cells)
    for i in range(cells):
        s[i], v = _stress(slab, physics, i, dt), _volume(slab, i)
        enthalpy[i] = _energy(physics, T[i], v) + s[i] * v
    for j in range(1, cells):
        du = -2 * dt * (s[j] - s[j - 1]) / (mass[j - 1] + mass[j])
        x[j] += dt * (u[j] + du / 2)
        u[j] += du
    for i in range(cells):
        v = _volume(slab, i)
        T[i] = _temperature(physics, enthalpy[i] - s[i] * v, v, T[i])


@kernel
def radiate(slab: Slab, physics: Physics, dt: float) -> float:
    """One backward Euler step of diffusion, by Newton's method. Returns the energy gained.

    mass[i] (e(T'[i]) - e(T[i])) = F[i] - F[i+1],    F[j] = g[j] (T'[j-1]^4 - T'[j]^4)
    """
    T, g = slab.T, _conductances(slab.mass, physics.K * dt)
    before = np.empty(len(T))
    coldest, hottest = min(physics.T_left, physics.T_right), max(physics.T_left, physics.T_right)
    for i in range(len(T)):
        before[i] = _energy(physics, T[i], _volume(slab, i))
        coldest, hottest = min(coldest, T[i]), max(hottest, T[i])
    for _ in range(NEWTON_LIMIT):
        change, converged = _newton_step(slab, physics, g, before), True
        for i in range(len(T)):
            # A cold cell's first update overshoots far; the answer obeys a maximum principle.
            T[i] = min(max(T[i] + change[i], coldest), hottest)
            converged &= abs(change[i]) <= NEWTON_TOLERANCE * T[i]
        if converged:
            return _flow(T, physics, g, 0) - _flow(T, physics, g, len(T))
    raise FloatingPointError("radiation diffusion did not converge")


@kernel
def _conductances(mass: Array, scale: float) -> Array:
    """g[j] = K dt / (the mass between the centres beside node j); a wall is its own centre."""
    g = np.empty(len(mass) + 1)
    for j in range(len(g)):
        left = mass[j - 1] if j > 0 else 0.0
        right = mass[j] if j < len(mass) else 0.0
        g[j] = 2 * scale / (left + right)
    return g


@kernel
def _flow(T: Array, physics: Physics, g: Array, node: int) -> float:
    left = T[node - 1] if node > 0 else physics.T_left
    right = T[node] if node < len(T) else physics.T_right
    return float(g[node] * (left**4 - right**4))


@kernel
def _newton_step(slab: Slab, physics: Physics, g: Array, before: Array) -> Array:
    """The Thomas algorithm. The Jacobian is dominant by columns, so it needs no pivoting."""
    mass, T, cells = slab.mass, slab.T, len(slab.T)
    upper, change = np.empty(cells), np.empty(cells)
    for i in range(cells):
        v = _volume(slab, i)
        residual = _flow(T, physics, g, i) - _flow(T, physics, g, i + 1)
        residual -= mass[i] * (_energy(physics, T[i], v) - before[i])
        pivot = mass[i] * _heat_capacity(physics, T[i], v) + 4 * (g[i] + g[i + 1]) * T[i] ** 3
        if i > 0:
            lower = -4 * g[i] * T[i - 1] ** 3
            pivot -= lower * upper[i - 1]
            residual -= lower * change[i - 1]
        upper[i] = -4 * g[i + 1] * T[i + 1] ** 3 / pivot if i + 1 < cells else 0.0
        change[i] = residual / pivot
    for i in range(cells - 2, -1, -1):
        change[i] -= upper[i] * change[i + 1]
    return change
