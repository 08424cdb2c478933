"""Families that can be solved at any point, each with one quantity over a time from 0 to 1."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.integrate import odeint

from adapters import solvers
from steer.series import Array

TIMES = np.linspace(0, 1, 81)


def oscillator(frequency: float, damping: float, stiffening: float) -> Array:
    """Duffing's, under a step load."""

    def rates(y: Array, t: float) -> list[float]:
        return [y[1], frequency**2 * (1 - y[0] - stiffening * y[0] ** 3) - damping * y[1]]

    return odeint(rates, [0, 0], TIMES)[:, 0]


def runaway(rate: float, heat: float, cooling: float) -> Array:
    """Semenov's reactor: the temperature creeps, and then may ignite."""

    def rates(y: Array, t: float) -> list[float]:
        burning = rate * (1 - y[1]) * np.exp(y[0] / (1 + 0.1 * y[0]))
        return [heat * burning - cooling * y[0], burning]

    return odeint(rates, [0, 0], TIMES)[:, 0]


def slab(**point: float) -> Array:
    """The bundled radhydro solver's mean pressure."""
    times, states = zip(*solvers.load("radhydro").run(point), strict=True)
    shares = (np.array(times) - times[0]) / (times[-1] - times[0])
    return np.interp(TIMES, shares, [state["p"].mean() for state in states])


def network(**point: float) -> Array:
    """Three bodies in a row, heated at one end and radiating at the other; ten parameters."""
    power, c1, c2, c3, k1, k2, loss, radiation, ramp, start = point.values()

    def rates(y: Array, t: float) -> list[float]:
        first, second = k1 * (y[0] - y[1]), k2 * (y[1] - y[2])
        given, lost = power * (1 - np.exp(-ramp * t)), radiation * ((1 + y[2]) ** 4 - 1)
        return [(given - first) / c1, (first - second - loss * y[1]) / c2, (second - lost) / c3]

    return odeint(rates, [start] * 3, TIMES)[:, 1]


@cache
def problems() -> dict[str, tuple[Callable[..., Array], dict[str, tuple[float, float]]]]:
    heated = {"power": (2, 10), "c1": (0.1, 1), "c2": (0.1, 1), "c3": (0.1, 1), "k1": (1, 10)}
    cooled = {"k2": (1, 10), "loss": (0.5, 5), "radiation": (0.1, 2), "ramp": (3, 30)}
    return {
        "oscillator": (oscillator, {"frequency": (6, 16), "damping": (3, 9), "stiffening": (0, 2)}),
        "runaway": (runaway, {"rate": (0.3, 1.5), "heat": (3, 7), "cooling": (3, 10)}),
        "slab": (slab, dict(solvers.load("radhydro").ranges)),
        "network": (network, heated | cooled | {"start": (0, 1)}),
    }
