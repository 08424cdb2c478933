"""Which point of a study a ladder stands at, where --set does not say it all."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from steer.convergence import samples
from steer.convergence.request import Request
from steer.errors import SteerError
from steer.series import Point
from steer.study.record import Record
from steer.study.spec import Spec, number

_FOLLOWING = 0.01  # in the logarithm: room for rounding to whole cells or steps


@dataclass(frozen=True)
class Place:
    point: Point  # without the steps and the followers
    followers: tuple[str, ...] = ()  # parameters that change with the grid, like a count of steps


def located(
    study: Path, spec: Spec, request: Request, given: Point, records: Sequence[Record]
) -> Place:
    """A parameter that is not given must follow the grid, or have one value on every ladder."""
    runs = [record for record in records if samples.matches(record, given)]
    free = [name for name in spec.parameters if name not in (*given, *request.names)]
    followers = tuple(name for name in free if follows(name, runs, request))
    free = [name for name in free if name not in followers]
    groups: dict[tuple[float | str, ...], set[tuple[float, ...]]] = {}
    for record in runs:
        values = tuple(record.parameters[name] for name in free)
        groups.setdefault(values, set()).add(samples.grid_of(record, request))
    ladders = [values for values, grids in groups.items() if len(grids) > 1 or len(groups) == 1]
    if free and len(ladders) != 1:
        options = " ".join(f"--set {name}=VALUE" for name in free)
        found = f"has ladders at {len(ladders)} points" if ladders else "has no ladder yet"
        raise SteerError(f"{study} {found}; say where to converge, with {options}")
    point = {**given, **dict(zip(free, ladders[0] if free else (), strict=True))}
    return Place({name: point[name] for name in spec.parameters if name in point}, followers)


def follows(name: str, runs: Sequence[Record], request: Request) -> bool:
    """Whether the parameter is a power of the steps, with a grid to spare to show it."""
    values = np.array([number(record.parameters[name]) or 0.0 for record in runs])
    if len(runs) < 3 or values.min() <= 0 or values.max() < 1.1 * values.min():
        return False
    grids = np.log([samples.grid_of(record, request) for record in runs])
    terms = np.column_stack([np.ones(len(runs)), grids])
    found, _, rank, _ = np.linalg.lstsq(terms, np.log(values), 1e-6)
    missed = np.abs(terms @ found - np.log(values)).max()
    return bool(len(np.unique(grids, axis=0)) > rank and missed < _FOLLOWING)
