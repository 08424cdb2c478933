"""Compiled kernels for buoyant flow around heated solids, in a closed square.

    U_t + div(U U) = -grad p + nu lap U + buoyancy T y        div U = 0, and U = 0 in solids
    capacity T_t + div(U T) = div(diffusivity grad T) + heating

T is the rise over the ambient, and heat is counted in units of the gas's capacity. The grid is
staggered: u[k] is on the left face of cell k, and v[k] on its lower face. Arrays are flat, so that
loops are long enough to vectorise, and have a border of solid cells that serves as the walls.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct

from adapters.rows import Array
from adapters.solvers.compiled import kernel

BORDER = 2  # cells; the limiter looks two upstream
COURANT, FOURIER = 0.8, 0.2

# Single precision is twice as fast, and enough for a change of pressure: the next step corrects it.
Single = NDArray[np.float32]


class TransportedField(NamedTuple):
    """One of the fields T, u and v, with its coefficients. Each array has a value for each cell."""

    values: Array
    response: Array  # its change for a unit of inflow; 0 where it is held
    across: Array  # diffusivity over dx, towards the left neighbour
    upward: Array  # the same, towards the lower one
    offset: int  # to the other cell that it lies between; 0 for a cell's centre


class Flow(NamedTuple):
    """The state of the gas and the solids. `advance` changes its arrays in place."""

    cells: int  # along a side
    T: TransportedField
    u: TransportedField
    v: TransportedField
    p: Array  # over the density
    heating: Array
    buoyancy: float
    step_at_rest: float  # the longest step of a gas at rest
    cosines: Single  # mode, column
    pivots: Single  # row, mode: reciprocals, of the pressure's tridiagonal systems


def padded(values: Array, border: float) -> Array:
    return np.pad(values, BORDER, constant_values=border)


def interior(flow: Flow, values: Array, right: int = 0, up: int = 0) -> Array:
    """As row, column, without the border; or the neighbours of those cells."""
    grid = values.reshape(flow.cells + 2 * BORDER, -1)
    return grid[BORDER + up : up - BORDER, BORDER + right : right - BORDER]


def at_rest(
    mask: NDArray[np.bool_],
    capacity: Array,
    diffusivity: Array,
    heating: Array,
    viscosity: float,
    buoyancy: float,
    longest_step: float,
) -> Flow:
    """A flow at rest in a square of side 1, whose walls are held at T = 0.

    The arrays are as row (upwards), column.
    """
    cells = len(mask)
    width, solid = cells + 2 * BORDER, padded(mask.astype(float), 1).ravel()
    resistance = padded(1 / diffusivity, 0).ravel()
    across, upward = (_harmonic(resistance, stride) * cells for stride in (1, width))
    T = TransportedField(np.zeros(width**2), padded(1 / capacity, 0).ravel(), across, upward, 0)
    u, v = (_velocity(solid, viscosity * cells, offset, width) for offset in (1, width))
    fastest = max(viscosity, float((diffusivity / capacity).max()))
    step_at_rest = min(FOURIER / cells**2 / fastest, longest_step)
    cosines = np.ascontiguousarray(dct(np.eye(cells), axis=0, norm="ortho"), np.float32)
    p, heating = np.zeros(width**2), padded(heating, 0).ravel()
    return Flow(cells, T, u, v, p, heating, buoyancy, step_at_rest, cosines, _pivots(cells))


def _harmonic(resistance: Array, stride: int) -> Array:
    """Half of each cell lies between their centres, which keeps the heat flux continuous."""
    between = (resistance + np.roll(resistance, stride)) / 2
    return np.divide(1, between, out=np.zeros_like(between), where=between > 0)


def _velocity(solid: Array, viscosity: float, offset: int, width: int) -> TransportedField:
    """A point between two solid cells lies half a cell behind the wall: twice the shear."""
    solid_sides = solid + np.roll(solid, offset)
    inside = solid_sides == 2
    across = viscosity * (1.0 + (inside | np.roll(inside, 1)))
    upward = viscosity * (1.0 + (inside | np.roll(inside, width)))
    return TransportedField(np.zeros(len(solid)), 1.0 * (solid_sides == 0), across, upward, offset)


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
    """Move on by exactly `duration`, in explicit steps that each end in a projection."""
    size, width = len(flow.p), flow.cells + 2 * BORDER
    fluxes = np.zeros((3, 2, size))  # field, direction, cell
    work = np.zeros((2, flow.cells, flow.cells), np.float32)
    to_modes = np.ascontiguousarray(flow.cosines.T)
    u, v = flow.u.values, flow.v.values
    phi, force, no_force = np.zeros(size), np.zeros(size), np.zeros(size)
    while duration > 0:
        rate = _fastest(u, v) * flow.cells / COURANT + 1 / flow.step_at_rest
        dt = duration / math.ceil(duration * rate)
        ratio = dt * flow.cells
        for number, one in enumerate((flow.T, flow.u, flow.v)):
            _flux(one.values, u, one.offset, one.across, 1, width, ratio, fluxes[number, 0])
            _flux(one.values, v, one.offset, one.upward, width, width, ratio, fluxes[number, 1])
        _add_fluxes(flow.T, fluxes[0], flow.heating, width, ratio, dt)
        _buoyant_force(flow.T.values, flow.buoyancy, width, force)
        _add_fluxes(flow.u, fluxes[1], no_force, width, ratio, dt)
        _add_fluxes(flow.v, fluxes[2], force, width, ratio, dt)
        _apply_pressure(flow, flow.p, ratio)
        _pressure_change(flow, to_modes, ratio, work, phi)
        _apply_pressure(flow, phi, ratio)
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
    first = BORDER * width
    a, b, c, d = q[first - 2 * stride :], q[first - stride :], q[first:], q[first + stride :]
    near, far, g, flux = speed[first:], speed[first - offset :], conductance[first:], out[first:]
    for k in range(len(q) - first - width):
        w, jump = 0.5 * (near[k] + far[k]), c[k] - b[k]
        behind, ahead, low, high = b[k] - a[k], d[k] - c[k], b[k], c[k]
        upstream = behind if w > 0 else ahead
        upwind = low if w > 0 else high
        half_slope = max(jump * upstream, 0.0) / (abs(jump + upstream) + 1e-300)
        limited = abs(w) * (1 - abs(w) * ratio) * math.copysign(half_slope, jump)
        flux[k] = w * upwind + limited - g[k] * jump


@kernel
def _add_fluxes(
    one: TransportedField, flux: Array, source: Array, width: int, ratio: float, dt: float
) -> None:
    q, response = one.values, one.response
    left, right, below, above = flux[0], flux[0, 1:], flux[1], flux[1, width:]
    for k in range(len(above)):
        q[k] += response[k] * (ratio * (left[k] - right[k] + below[k] - above[k]) + dt * source[k])


@kernel
def _buoyant_force(T: Array, buoyancy: float, width: int, out: Array) -> None:
    above, force = T[width:], out[width:]
    for k in range(len(above)):
        force[k] = 0.5 * buoyancy * (T[k] + above[k])


@kernel
def _apply_pressure(flow: Flow, p: Array, ratio: float) -> None:
    for one in (flow.u, flow.v):
        speed, free, ahead = one.values[one.offset :], one.response[one.offset :], p[one.offset :]
        for k in range(len(ahead)):
            speed[k] -= free[k] * ratio * (ahead[k] - p[k])


@kernel
def _pressure_change(flow: Flow, to_modes: Single, ratio: float, work: Single, phi: Array) -> None:
    """lap phi = div U / dt, as if there were no solids.

    Holding the solids at rest leaves some divergence. Later steps remove it, since phi adds up.
    """
    cells, width = flow.cells, flow.cells + 2 * BORDER
    grid, modes, pivots, scale = work[0], work[1], flow.pivots, 1 / ratio
    for j in range(cells):
        first = (j + BORDER) * width + BORDER
        left, right = flow.u.values[first:], flow.u.values[first + 1 :]
        below, above = flow.v.values[first:], flow.v.values[first + width :]
        for i in range(cells):
            grid[j, i] = scale * (right[i] - left[i] + above[i] - below[i])
    np.dot(grid, to_modes, modes)
    _solve_tridiagonal(modes, pivots)
    np.dot(modes, flow.cosines, grid)
    for j in range(cells):
        row = phi[(j + BORDER) * width + BORDER :]
        for i in range(cells):
            row[i] = grid[j, i]


@kernel
def _solve_tridiagonal(modes: Single, pivots: Single) -> None:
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
