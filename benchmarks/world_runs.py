"""The convection runs of the world model's benchmarks, solved once and kept in a folder."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import cores
import numpy as np
from scipy.stats import qmc

from adapters.solvers import load, output

Settings = Mapping[str, float]

GAP = 0.02  # m, from an unseen geometry to any in the study, and to its mirror image

UNSEEN: dict[str, Settings] = {
    f"unseen-{x}": {"x_A": x, "Q_A": power}
    for x, power in zip(
        (0.22, 0.31, 0.40, 0.48, 0.52, 0.60, 0.69, 0.78),
        (100, 70, 130, 100, 100, 80, 120, 90),
        strict=True,
    )
}
# The study never varies these, so only the mask and the frames so far can tell of them.
CHANGED: dict[str, Settings] = {
    "B moved left": {"x_A": 0.31, "Q_A": 100, "x_B": 0.35},
    "B moved up": {"x_A": 0.40, "Q_A": 100, "y_B": 0.75},
    "larger B": {"x_A": 0.60, "Q_A": 100, "r_B": 0.08},
    "larger A": {"x_A": 0.69, "Q_A": 100, "r_A": 0.065},
}


def study_points(count: int) -> dict[str, Settings]:
    low, high = np.array(list(load("convection").ranges.values())).T
    points = qmc.scale(qmc.Sobol(2, rng=0).random(4096), low, high).round(4)
    unseen = np.array([point["x_A"] for point in UNSEEN.values()])
    clear = np.abs(points[:, :1] - np.append(unseen, 1 - unseen)).min(1) >= GAP
    return {
        f"run-{number:03}": {"x_A": x, "Q_A": power}
        for number, (x, power) in enumerate(points[clear][:count].tolist())
    }


def solve_all(folder: Path, runs: int) -> None:
    """A study of so many runs, and those that it is judged on."""
    points = study_points(runs) | UNSEEN | CHANGED
    with cores.pool() as pool:
        list(pool.map(partial(solved, folder), points, points.values()))


def solved(folder: Path, name: str, settings: Settings) -> Path:
    path = folder / "solved" / f"{name}.h5"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        solver = load("convection")
        output.write(solver.run(settings), path, mesh=output.Mesh(solver.mask(settings)))
    return path
