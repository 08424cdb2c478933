"""How the solvers' kernels are compiled.

A solver's kernels share one file, because numba's cache misses a change to a callee in another.
"""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    return cast(Function, numba.njit(cache=True, error_model="numpy")(function))
