"""Small solvers that ship with steer, each a generator of (time, state)."""

from importlib import import_module

from adapters.rows import AdapterError
from adapters.solvers.solver import Solver, State

__all__ = ["NAMES", "Solver", "State", "load"]

NAMES: tuple[str, ...] = ("diffusion", "radhydro", "implosion", "convection")


def load(name: str) -> Solver:
    """Import one solver only, so that those without compiled kernels start without numba."""
    if name not in NAMES:
        raise AdapterError(f"no bundled solver is called {name!r}; use one of {', '.join(NAMES)}")
    solver: Solver = import_module(f"{__name__}.{name}").SOLVER
    return solver
