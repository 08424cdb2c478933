"""The families of runs that first_runs.py draws from: real ones, and some that are solved here."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp

from steer.series import Array, Point, Series

SOLVED_RUNS = 100


@dataclass(frozen=True)
class Family:
    """Whole runs of one case, all at the same times."""

    parameters: Mapping[str, Array]  # run
    times: Array
    values: Mapping[str, Array]  # run, time

    def __len__(self) -> int:
        return len(next(iter(self.values.values())))

    def runs(self, numbers: Sequence[int]) -> list[tuple[Point, Series]]:
        return [
            (
                {name: float(values[run]) for name, values in self.parameters.items()},
                Series(self.times, {name: runs[run] for name, runs in self.values.items()}),
            )
            for run in numbers
        ]


def data_folder() -> Path:
    if "STEER_TEST_DATA" not in os.environ:
        sys.exit("Set STEER_TEST_DATA to the folder with families/, public-runs/ and reference/.")
    return Path(os.environ["STEER_TEST_DATA"])


def reference(name: str) -> ModuleType:
    """A module of the data folder's reference/."""
    folder = str(data_folder() / "reference")
    if folder not in sys.path:
        sys.path.append(folder)
    return import_module(name)


def real(name: str) -> Family:
    family = reference("families").load(data_folder() / "families" / name)
    return Family(
        dict(zip(family.parameters, family.points.T, strict=True)),
        family.times,
        dict(zip(family.quantities, np.moveaxis(family.values, 2, 0), strict=True)),
    )


def public_index() -> dict[str, Any]:
    return json.loads((data_folder() / "public-runs/index.json").read_text())


def public(name: str, quantity: str) -> Family:
    """One quantity of a public family whose runs are equally long."""
    stored = np.load(data_folder() / "public-runs" / f"{name}.npz")
    return Family(
        dict(zip(stored["parameters"].tolist(), stored["points"].T, strict=True)),
        stored["times"],
        {quantity: stored["values"][..., stored["quantities"].tolist().index(quantity)]},
    )


def lorenz(quantity: str) -> Family:
    """Lorenz's equations where they are chaotic. The quantity is x, y or z."""
    random = np.random.default_rng(0)
    rho, sigma = random.uniform([26, 9], [40, 12], (SOLVED_RUNS, 2)).T

    def rates(time: float, state: Array) -> Array:
        x, y, z = state.reshape(3, -1)
        return np.concatenate([sigma * (y - x), x * (rho - z) - y, x * y - 8 / 3 * z])

    times = np.linspace(0, 40, 801)
    solved = solve_ivp(rates, (0, 40), np.ones(3 * SOLVED_RUNS), t_eval=times, rtol=1e-7).y
    values = solved.reshape(3, SOLVED_RUNS, -1)["xyz".index(quantity)]
    return Family({"rho": rho, "sigma": sigma}, times, {quantity: values})


def spring(coefficients: float = 1.0, late_step: float = 0.0, seed: int = 0) -> Family:
    """A mass on a hardening spring, which swings and settles under a sudden load.

    `coefficients` multiplies the mass and both stiffnesses, none of which is a parameter. At 90% of
    each run, the load grows by the share `late_step`.
    """
    load, damping = np.random.default_rng(seed).uniform([1, 0.1], [3, 0.5], (SOLVED_RUNS, 2)).T

    def rates(time: float, state: Array) -> Array:
        x, speed = state.reshape(2, -1)
        force = load * (1 + late_step * (time >= 27)) - damping * speed
        return np.concatenate([speed, force / coefficients - x - 0.1 * x**3])

    times = np.linspace(0, 30, 201)
    solved = solve_ivp(rates, (0, 30), np.zeros(2 * SOLVED_RUNS), t_eval=times, rtol=1e-7).y
    return Family({"load": load, "damping": damping}, times, {"x": solved[:SOLVED_RUNS]})


def runaway() -> Family:
    """A cooled reactor, whose heat release alone is swept. Half way, the runs begin to ignite."""
    heat = np.linspace(0.38, 0.52, 40)

    def rates(time: float, state: Array) -> Array:
        temperature, fuel = state.reshape(2, -1)
        burning = heat * fuel * np.exp(temperature / (1 + 0.1 * temperature))
        return np.concatenate([burning - 0.8 * temperature, -burning / 40])

    times, cold = np.linspace(0, 15, 201), np.repeat([0.0, 1.0], len(heat))
    solved = solve_ivp(rates, (0, 15), cold, "LSODA", times, rtol=1e-7).y
    return Family({"heat": heat}, times, {"T": solved[: len(heat)]})
