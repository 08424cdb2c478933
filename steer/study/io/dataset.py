"""A study as an xarray dataset."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from steer.errors import SteerError
from steer.series import Array, flat, interpolate
from steer.study.io.exporting import column_names, to_the_end
from steer.study.io.notebook import apart
from steer.study.record import Run
from steer.study.spec import Spec
from steer.study.store import Store

MOST_VALUES = 500_000_000  # 4 GB
_DIGITS = 12  # times that agree to these are one

Shape = tuple[int, ...]


@dataclass(frozen=True)
class _Placed:
    """One run on the dataset's axis of time."""

    run: Run
    times: Array
    columns: dict[str, Array]
    places: NDArray[np.intp]  # on the axis
    at: Array  # the run's own times at those places


def to_xarray(
    study: Path, spec: Spec, runs: Sequence[str] | None = None, times: ArrayLike | None = None
) -> xr.Dataset:
    """Each quantity and its bounds by run and time, named and with `source` as in an export.

    The times are all that any run has, with NaN where a run has no row. Given `times`, each run
    is interpolated on them.
    """
    axis, placed = _placed(spec, _loaded(Store(study), runs), times)
    names, split = column_names(spec), len(spec.parameters)
    shapes = {name: _shape(name, placed) for name in names[split:]}
    _check_size(len(placed) * len(axis) * (1 + sum(map(math.prod, shapes.values()))))
    ours = _coordinates(axis, placed)
    cells = {dim for shape in shapes.values() for dim in _cell_dims(shape)}
    called = apart(names, [*ours, *cells])
    units = [quantity.unit for quantity in spec.quantities.values() for _ in range(3)]
    variables = [
        (("run", "time", *_cell_dims(shape)), _values(name, shape, axis, placed), {"units": unit})
        for (name, shape), unit in zip(shapes.items(), units, strict=True)
    ]
    points = [
        ("run", [one.run.record.parameters.get(name, np.nan) for one in placed])
        for name in spec.parameters
    ]
    return xr.Dataset(
        dict(zip(called[split:], variables, strict=True)),
        ours | dict(zip(called[:split], points, strict=True)),
    )


def _loaded(store: Store, names: Sequence[str] | None) -> list[Run]:
    known = [record.run for record in store.records()]
    wanted = known if names is None else [names] if isinstance(names, str) else list(names)
    if unknown := sorted(map(str, set(wanted) - set(known))):
        raise SteerError(f"{store.folder} has no run {unknown[0]!r}; to_pandas() lists the runs")
    return [run for name in wanted if (run := store.load(name))]


def _placed(spec: Spec, runs: list[Run], times: ArrayLike | None) -> tuple[Array, list[_Placed]]:
    tables = [(run, *to_the_end(spec, run)) for run in runs]
    if times is None:
        labels = [np.array([float(f"{t:.{_DIGITS}g}") for t in own]) for _, own, _ in tables]
        axis = np.unique(np.concatenate([[], *labels]))
        return axis, [
            _Placed(run, own, columns, np.searchsorted(axis, label), own)
            for (run, own, columns), label in zip(tables, labels, strict=True)
        ]
    axis, placed = _given(times), []
    for run, own, columns in tables:
        within = (axis >= own.min(initial=np.inf)) & (axis <= own.max(initial=-np.inf))
        placed.append(_Placed(run, own, columns, np.flatnonzero(within), axis[within]))
    return axis, placed


def _given(times: ArrayLike) -> Array:
    try:
        axis = np.asarray(times, float)
    except (TypeError, ValueError):
        axis = np.array(np.nan)
    if axis.ndim != 1 or not np.isfinite(axis).all():
        raise SteerError("times must be a list of numbers, like numpy.linspace(0, 10, 101)")
    return axis


def _shape(name: str, placed: list[_Placed]) -> Shape:
    """A run without the quantity has a column of NaN, which fits any shape."""
    runs = {
        one.columns[name].shape[1:]: one.run.record.run
        for one in placed
        if not np.isnan(one.columns[name]).all()
    }
    if len(runs) > 1:
        found = " and ".join(f"{shape} in {run}" for shape, run in list(runs.items())[:2])
        raise SteerError(f"{name} has the shape {found}; pick the runs of one grid with runs=")
    return next(iter(runs), ())


def _check_size(values: int) -> None:
    if values > MOST_VALUES:
        raise SteerError(
            f"the dataset would take {8e-9 * values:.3g} GB; pick fewer with runs=, or put runs "
            "whose times differ on one axis with times="
        )


def _values(name: str, shape: Shape, axis: Array, placed: list[_Placed]) -> Array:
    values = np.full((len(placed), len(axis), *shape), np.nan)  # run, time, a field's own axes
    for number, one in enumerate(placed):
        column = one.columns[name]
        if len(one.at) and column.shape[1:] == shape:
            rows = column if one.at is one.times else interpolate(one.at, one.times, flat(column))
            values[number, one.places] = rows.reshape(-1, *shape)
    return values


def _cell_dims(shape: Shape) -> list[str]:
    """As in run.h5."""
    return [f"axis_{number}_{size}" for number, size in enumerate(shape)]


def _coordinates(axis: Array, placed: list[_Placed]) -> dict[str, Any]:
    source = np.full((len(placed), len(axis)), "", object)
    for number, one in enumerate(placed):
        simulated = one.at <= one.run.rows.times.max(initial=-np.inf)
        source[number, one.places[simulated]] = "simulated"
        source[number, one.places[~simulated]] = "forecast"
    found = {
        "run": [one.run.record.run for one in placed],
        "time": axis,
        "source": (("run", "time"), source),
        "status": ("run", [one.run.record.status for one in placed]),
    }
    masks = [one.run.mask for one in placed]
    if len(shapes := {mask.shape for mask in masks if mask is not None}) == 1:
        (shape,) = shapes
        solid = [np.zeros(shape, bool) if mask is None else mask > 0 for mask in masks]
        found["mask"] = ("run", *_cell_dims(shape)), np.array(solid)
    return found
