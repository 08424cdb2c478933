"""Small solvers that ship with steer, each a generator of (time, state)."""

from collections.abc import Mapping
from importlib import import_module

import numpy as np
from numpy.typing import NDArray

from adapters.rows import AdapterError
from adapters.solvers.solver import BundledSolver, State

__all__ = ["NAMES", "BundledSolver", "State", "load", "solids", "with_solids"]

NAMES: tuple[str, ...] = ("diffusion", "radhydro", "implosion", "convection")


def load(name: str) -> BundledSolver:
    """Import one solver only, so that those without compiled kernels start without numba."""
    if name not in NAMES:
        raise AdapterError(f"no bundled solver is called {name!r}; use one of {', '.join(NAMES)}")
    solver: BundledSolver = import_module(f"{__name__}.{name}").SOLVER
    return solver


def with_solids() -> tuple[str, ...]:
    """The names of the solvers whose images have solid cells. This imports every solver."""
    return tuple(name for name in NAMES if load(name).solids)


def solids(
    solver: str, point: Mapping[str, float | str], shape: tuple[int, ...]
) -> NDArray[np.bool_] | None:
    """True in the solid cells of the solver's images, with `shape[0]` cells along each side.

    The solver's defaults stand in for what the point leaves out. Text, and names that the solver
    does not know, are ignored. None for a solver without solids.
    """
    loaded = load(solver)
    settings = {
        name: value
        for name, value in point.items()
        if name in loaded.defaults and not isinstance(value, str)
    }
    return loaded.mask({**settings, "cells": shape[0]})
