"""Compiled kernels for buoyant flow around heated solids, in a closed square.

    U_t + div(U U) = -grad p + nu lap U + buoyancy T y        div U = 0, and U = 0 in solids
    capacity T_t + div(U T) = div(diffusivity grad T) + heating

T is the rise over the ambient, and heat is counted in units of the gas's capacity. The grid is
staggered: u[k] is on the left face of cell k, and v[k] on its lower face. Arrays are flat, so that
loops are long enough to vectorise, and have a rim of solid cells that serves as the walls.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct

from adapters.rows import Array
from adapters.solvers.compiled import kernel

RIM = 2  # cells; the limiter looks two upstream
COURANT, FOURIER = 0.8, 0.2

# Enough for a change of pressure, at twice the speed: the next step mends its rounding.
Single = NDArray[np.float32]


class Carried(NamedTuple):
    """One of T, u and v, with what moves it."""

    values: Array
    response: Array  # its change for a unit of inflow; 0 where it is held
    across: Array  # diffusivity over dx, towards the left neighbour
    upward: Array  # the same, towards the lower one
    offset: int  # to the other cell that it lies between; 0 for a cell's centre


class Flow(NamedTuple):
    cells: int
    T: Carried
    u: Carried
    v: Carried
    p: Array  # over the density
    heating: Array
    buoyancy: float
    calm_step: float  # the longest step of a gas at rest
    cosines: Single  # mode, column
    pivots: Single  # row, mode: reciprocals, of the pressure's tridiagonal systems


def padded(values: Array, rim: float) -> Array:
    return np.pad(values, RIM, constant_values=rim)


def inner(flow: Flow, values: Array, right: int = 0, up: int = 0) -> Array:
    """As row, column, without the rim; or the neighbours of those."""
    grid = values.reshape(flow.cells + 2 * RIM, -1)
    return grid[RIM + up : up - RIM, RIM + right : right - RIM]


def at_rest(
    mask: NDArray[np.bool_],
    capacity: Array,
    diffusivity: Array,
    heating: Array,
    viscosity: float,
    buoyancy: float,
    longest_step: float,
) -> Flow:
    """In a square of side 1, from arrays of row (upwards), column. The walls are held at T = 0."""
    cells = len(mask)
    width, solid = cells + 2 * RIM, padded(mask.astype(float), 1).ravel()
    resistance = padded(1 / diffusivity, 0).ravel()
    faces = (_harmonic(resistance, stride) * cells for stride in (1, width))
    T = Carried(np.zeros(width**2), padded(1 / capacity, 0).ravel(), next(faces), next(faces), 0)
    u, v = (_velocity(solid, viscosity * cells, offset, width) for offset in (1, width))
    fastest = max(viscosity, float((diffusivity / capacity).max()))
    calm_step = min(FOURIER / cells**2 / fastest, longest_step)
    cosines = np.ascontiguousarray(dct(np.eye(cells), axis=0, norm="ortho"), np.float32)
    p, heating = np.zeros(width**2), padded(heating, 0).ravel()
    return Flow(cells, T, u, v, p, heating, buoyancy, calm_step, cosines, _pivots(cells))


def _harmonic(resistance: Array, stride: int) -> Array:
    """Half of each cell lies between their centres, which keeps the heat flux continuous."""
    between = (resistance + np.roll(resistance, stride)) / 2
    return np.divide(1, between, out=np.zeros_like(between), where=between > 0)


def _velocity(solid: Array, viscosity: float, offset: int, width: int) -> Carried:
    """A point between two solid cells lies half a cell behind the wall: twice the shear."""
    beside = solid + np.roll(solid, offset)
    buried = beside == 2
    across, upward = (viscosity * (1.0 + (buried | np.roll(buried, s))) for s in (1, width))
    return Carried(np.zeros(len(solid)), 1.0 * (beside == 0), across, upward, offset)


def _pivots(cells: int) -> Single:
    """Cosines along x leave phi[j-1] + (eigenvalue - 2) phi[j] + phi[j+1] for each mode."""
    diagonal = np.tile(2 * np.cos(np.pi * np.arange(cells) / cells) - 4, (cells, 1))
    diagonal[[0, -1]] += 1  # nothing flows through the walls
    diagonal[-1, 0] -= 1  # fixes the pressure's free constant
    for row in range(1, cells):
        diagonal[row] -= 1 / diagonal[row - 1]
    return np.asarray(1 / diagonal, np.float32)


@kernel
def advance(flow: Flow, duration: float) -> None:
    size, width = len(flow.p), flow.cells + 2 * RIM
    fluxes, work = np.zeros((3, 2, size)), np.zeros((2, flow.cells, flow.cells), np.float32)
    back = np.ascontiguousarray(flow.cosines.T)
    u, v, phi, none = flow.u.values, flow.v.values, np.zeros(size), np.zeros(size)
    force = np.zeros(size)
    while duration > 0:
        rate = _fastest(u, v) * flow.cells / COURANT + 1 / flow.calm_step
        dt = duration / math.ceil(duration * rate)
        ratio = dt * flow.cells
        for number, one in enumerate((flow.T, flow.u, flow.v)):
            _flux(one.values, u, one.offset, one.across, 1, width, ratio, fluxes[number, 0])
            _flux(one.values, v, one.offset, one.upward, width, width, ratio, fluxes[number, 1])
        _gain(flow.T, fluxes[0], flow.heating, width, ratio, dt)
        _lift(flow.T.values, flow.buoyancy, width, force)
        _gain(flow.u, fluxes[1], none, width, ratio, dt)
        _gain(flow.v, fluxes[2], force, width, ratio, dt)
        _push(flow, flow.p, ratio)
        _pressure_change(flow, back, ratio, work, phi)
        _push(flow, phi, ratio)
        for k in range(size):
            flow.p[k] += phi[k]
        duration -= dt


@kernel
def _fastest(u: Array, v: Array) -> float:
    speeds = (np.abs(u) + np.abs(v)).view(np.int64)  # ordered alike, and their maximum vectorises
    most = 0
    for k in range(len(speeds)):
        most = max(most, speeds[k])
    return float(np.array([most]).view(np.float64)[0])


@kernel
def _flux(
    q: Array,
    speed: Array,
    offset: int,
    conductance: Array,
    stride: int,
    width: int,
    ratio: float,
    out: Array,
) -> None:
    """Between q[k - stride] and q[k]: Lax-Wendroff with van Leer's limiter, and diffusion.

    flux = w q_upwind + |w| (1 - |w| dt / dx) slope / 2 - conductance jump
    """
    first = RIM * width
    a, b, c, d = q[first - 2 * stride :], q[first - stride :], q[first:], q[first + stride :]
    near, far, g, flux = speed[first:], speed[first - offset :], conductance[first:], out[first:]
    for k in range(len(q) - first - width):
        w, jump = 0.5 * (near[k] + far[k]), c[k] - b[k]
        behind, ahead, low, high = b[k] - a[k], d[k] - c[k], b[k], c[k]
        upstream, upwind = behind if w > 0 else ahead, low if w > 0 else high
        half_slope = max(jump * upstream, 0.0) / (abs(jump + upstream) + 1e-300)
        limited = abs(w) * (1 - abs(w) * ratio) * math.copysign(half_slope, jump)
        flux[k] = w * upwind + limited - g[k] * jump


@kernel
def _gain(one: Carried, flux: Array, source: Array, width: int, ratio: float, dt: float) -> None:
    q, response = one.values, one.response
    left, right, below, above = flux[0], flux[0, 1:], flux[1], flux[1, width:]
    for k in range(len(above)):
        q[k] += response[k] * (ratio * (left[k] - right[k] + below[k] - above[k]) + dt * source[k])


@kernel
def _lift(T: Array, buoyancy: float, width: int, out: Array) -> None:
    above, force = T[width:], out[width:]
    for k in range(len(above)):
        force[k] = 0.5 * buoyancy * (T[k] + above[k])


@kernel
def _push(flow: Flow, p: Array, ratio: float) -> None:
    for one in (flow.u, flow.v):
        speed, free, ahead = one.values[one.offset :], one.response[one.offset :], p[one.offset :]
        for k in range(len(ahead)):
            speed[k] -= free[k] * ratio * (ahead[k] - p[k])


@kernel
def _pressure_change(flow: Flow, back: Single, ratio: float, work: Single, phi: Array) -> None:
    """lap phi = div U / dt, as if there were no solids.

    What holding them at rest leaves of the divergence goes in later steps, since phi adds up.
    """
    cells, width = flow.cells, flow.cells + 2 * RIM
    grid, modes, pivots, scale = work[0], work[1], flow.pivots, 1 / ratio
    for j in range(cells):
        first = (j + RIM) * width + RIM
        left, right = flow.u.values[first:], flow.u.values[first + 1 :]
        below, above = flow.v.values[first:], flow.v.values[first + width :]
        for i in range(cells):
            grid[j, i] = scale * (right[i] - left[i] + above[i] - below[i])
    np.dot(grid, back, modes)
    _sweep(modes, pivots)
    np.dot(modes, flow.cosines, grid)
    for j in range(cells):
        row = phi[(j + RIM) * width + RIM :]
        for i in range(cells):
            row[i] = grid[j, i]


@kernel
def _sweep(modes: Single, pivots: Single) -> None:
    """Thomas's algorithm along the rows, for all modes at once."""
    cells = len(modes)
    modes[0] *= pivots[0]
    for j in range(1, cells):
        row, below, pivot = modes[j], modes[j - 1], pivots[j]
        for i in range(cells):
            row[i] = (row[i] - below[i]) * pivot[i]
    for j in range(cells - 2, -1, -1):
        row, above, pivot = modes[j], modes[j + 1], pivots[j]
        for i in range(cells):
            row[i] -= pivot[i] * above[i]
