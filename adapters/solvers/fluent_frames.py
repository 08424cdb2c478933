"""A solver's images as the ASCII exports that Fluent writes during a calculation."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from adapters.solvers.solver import State

_NAME = re.compile(r"export-\d+\.\d{6}")  # Fluent ends a name with the flow time


def sink(
    folder: Path, names: Mapping[str, str], mask: NDArray[np.bool_]
) -> Callable[[float, State], None]:
    """Of the fluid's cells only, so that the solids are holes in the mesh."""
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():  # they would be read as the rest of this run
        if _NAME.fullmatch(old.name):
            old.unlink()
    y, x = (np.argwhere(~mask) + 0.5).T / len(mask)
    columns = ["x-coordinate", "y-coordinate", *names.values()]
    header = ",".join(["cellnumber", *(f"{name:>16}" for name in columns)])
    formats = ["%10d", *["%16.9E"] * len(columns)]

    def add(time: float, state: State) -> None:
        fields = (np.asarray(state[name])[~mask] for name in names)
        rows = np.column_stack([np.arange(len(x)) + 1, x, y, *fields])
        draft = folder / f".export.{os.getpid()}.tmp"
        np.savetxt(draft, rows, formats, ",", header=header, comments="")
        draft.replace(folder / f"export-{time:.6f}")

    return add
