"""Families that follow small systems of ordinary differential equations.

Each function gives run, quantity, time.
"""

import math

import numba
import numpy as np

from prior_training.drawing import Draw
from steer.series import Array

_NETWORK, _REACTIONS, _SPRING, _TRANSPORT, _ROESSLER = range(5)
_FASTEST = 350.0  # rate, at which the steps are still stable
_STEPS = 600


def network(draw: Draw, count: int) -> Array:
    """Coupled states that saturate: relaxation, overshoot, several steady states and cycles."""
    states = int(draw.rng.integers(2, 8))
    links = draw.rng.normal(size=states**2) * draw.log(0.4, 3.5) / math.sqrt(states)
    rates = draw.varied(draw.log(3, 60) * 10 ** draw.rng.uniform(-0.6, 0.5, states), 0.7)
    drives = draw.varied(draw.rng.normal(size=states) * draw.log(0.03, 1.5))
    start = draw.varied(draw.rng.normal(size=states)) * draw.rng.choice([0, 0, 0.01, 0.6])
    coefficients = [rates.clip(0, _FASTEST / 2), drives, draw.varied(links, 0.3)]
    return draw.picked(_solved(draw, _NETWORK, start, coefficients, draw.forcing()), count)


def reactions(draw: Draw, count: int) -> Array:
    """Mass action. Each reaction takes two species and gives two; the last species is "none"."""
    species, steps = int(draw.rng.integers(3, 7)), int(draw.rng.integers(2, 8))
    scheme = draw.rng.integers(0, species, (steps, 4))
    for reaction in scheme:
        if draw.chance(0.5):
            reaction[[1, 3]] = species
        elif draw.chance(0.5):
            reaction[2:] = reaction[1]  # it makes more of itself
    scarce = 10 ** draw.rng.uniform(-8, -1, species)
    start = draw.varied(np.where(draw.rng.random(species) < 0.5, 1, scarce), 0.5)
    rates = draw.varied(draw.log(3, 40) * 10 ** draw.rng.uniform(-1, 0.7, steps))
    coefficients = [rates.clip(0, _FASTEST / 2), np.tile(scheme.ravel(), (draw.runs, 1))]
    start = np.column_stack([start, np.ones(draw.runs)])
    states = _solved(draw, _REACTIONS, start, coefficients, np.abs(draw.forcing()))
    return draw.picked(states[:-1], count)


def spring(draw: Draw, count: int) -> Array:
    """A mass on a spring that stiffens or softens. Its damping may be negative when it is slow."""
    excited = draw.chance(0.25)
    coefficients = [
        draw.varied(draw.log(8, 130), 0.5).clip(0, 200),
        draw.varied(draw.log(0.03, 1.5)).clip(0, 3) * (-1 if excited else 1),
        draw.varied(draw.log(0.1, 1)) * (excited or draw.chance(0.3)),
        draw.varied(draw.rng.uniform(-0.9, 2) * draw.chance(0.6), 0.1),
        draw.varied(draw.rng.uniform(0, 1), 0.5),
        draw.varied(draw.log(1, 40)).clip(0, _FASTEST),
    ]
    start = draw.varied([*draw.rng.normal(size=2) * draw.rng.choice([0.01, 1]), 0], 0.5)
    return draw.picked(_solved(draw, _SPRING, start, coefficients, draw.forcing(), 3), count)


def transport(draw: Draw, count: int) -> Array:
    """Advection, diffusion and reaction along a line of cells, seen by probes and as a mean."""
    cells = int(draw.rng.integers(4, 16))
    coefficients = [
        draw.varied(draw.log(0.5, 15) * cells) * draw.chance(0.6),
        draw.varied(draw.log(0.1, 4) * cells**2 / 2),
        draw.varied(draw.log(3, 80)) * draw.chance(0.3),
        draw.varied(draw.log(0.05, 5)),
        draw.varied(0.7, 0.5),
        draw.varied(draw.log(0.3, 5)) * draw.chance(0.4),  # the flow grows with what it carries
    ]
    coefficients = [one.clip(0, _FASTEST / 2) for one in coefficients]
    start = np.zeros((draw.runs, cells))
    states = _solved(draw, _TRANSPORT, start, coefficients, np.abs(draw.forcing()), 2)
    probes = [states[cell] for cell in draw.rng.permutation(cells)[:3]]
    return draw.picked([*probes, np.mean(states, 0), states[0] - states[1]], count)


def chaos(draw: Draw, count: int) -> Array:
    """Rössler's system, or a large network with strong links."""
    constant = np.ones((draw.runs, len(draw.time)))
    if draw.chance(0.4):
        pace = draw.varied(draw.log(30, 400), 0.2)
        coefficients = [pace, draw.varied(0.2, 0.2), draw.varied(draw.log(4, 10), 0.3)]
        start = draw.effect(3) * [4, 4, 0] + [1, 1, 0.1]
        return draw.picked(_solved(draw, _ROESSLER, start, coefficients, constant, 12), count)
    states = 10
    links = draw.rng.normal(size=(states, states)) * 2 * (1 - np.eye(states))
    rates = draw.varied(np.full(states, draw.log(40, 200)), 0.2).clip(0, _FASTEST)
    coefficients = [rates, 0 * rates, draw.varied(links.ravel(), 0.1)]
    start = draw.varied(draw.rng.normal(size=states)) * draw.log(1e-3, 1)
    return draw.picked(_solved(draw, _NETWORK, start, coefficients, constant), count)


def _solved(
    draw: Draw, system: int, start: Array, coefficients: list[Array], drive: Array, finer: int = 1
) -> list[Array]:
    substeps = math.ceil(finer * _STEPS / (len(draw.time) - 1))
    return list(_midpoint_steps(system, start, np.column_stack(coefficients), drive, substeps))


@numba.njit(cache=True, fastmath=True)
def _midpoint_steps(
    system: int, start: Array, coefficients: Array, drive: Array, substeps: int
) -> Array:
    """State, run, time."""
    (runs, states), rows = start.shape, drive.shape[1]
    result, step = np.empty((states, runs, rows)), 1 / ((rows - 1) * substeps)
    slope, halfway = np.empty(states), np.empty(states)
    for run in range(runs):
        x, own = start[run].copy(), coefficients[run]
        result[:, run, 0] = x
        for row in range(1, rows):
            for _ in range(substeps):
                _slope(system, x, own, drive[run, row], slope)
                for i in range(states):
                    halfway[i] = x[i] + step / 2 * slope[i]
                _slope(system, halfway, own, drive[run, row], slope)
                for i in range(states):
                    x[i] = min(max(x[i] + step * slope[i], -1e6), 1e6)
            for i in range(states):
                result[i, run, row] = x[i]
    return result


@numba.njit(cache=True, fastmath=True, inline="always")
def _slope(system: int, x: Array, c: Array, drive: float, slope: Array) -> None:
    """`c` are the coefficients, in the order in which the functions above list them."""
    n = len(x)
    if system == _NETWORK:
        for i in range(n):
            total = c[n + i] * drive
            for j in range(n):
                total += c[(2 + i) * n + j] * x[j]
            slope[i] = c[i] * (total / math.sqrt(1 + total * total) - x[i])
    elif system == _REACTIONS:
        for i in range(n):
            slope[i] = 0
        steps = len(c) // 5
        for step in range(steps):
            at = steps + 4 * step
            rate = c[step] * max(x[int(c[at])], 0.0) * max(x[int(c[at + 1])], 0.0)
            rate *= drive if step == 0 else 1.0
            for side in range(4):
                slope[int(c[at + side])] += rate if side > 1 else -rate
        slope[n - 1] = 0
    elif system == _SPRING:
        square = min(x[0] * x[0], 9.0)
        stiffness = 1 + c[3] * square / (1 + square)
        slope[0] = c[0] * x[1]
        slope[1] = c[0] * (c[4] * drive - stiffness * x[0] - (c[1] + c[2] * square) * x[1])
        slope[2] = c[5] * (x[1] * x[1] - x[2])
    elif system == _TRANSPORT:
        speed = min(c[0] * (1 + c[5] * abs(x[n // 2])), _FASTEST)
        for i in range(n):
            left, right = x[i - 1] if i else c[4] * drive, x[min(i + 1, n - 1)]
            carried = speed * (left - x[i]) + c[1] * (left + right - 2 * x[i])
            slope[i] = carried + x[i] * (c[2] * (1 - x[i]) - c[3])
    else:
        slope[0] = c[0] * (-x[1] - x[2])
        slope[1] = c[0] * (x[0] + c[1] * x[1])
        slope[2] = c[0] * (0.2 + x[2] * (x[0] - c[2]))
