"""A study for a notebook: as a pandas table of runs, or an xarray dataset of their rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from steer.errors import SteerError
from steer.series import Array, flat, interpolate
from steer.study import today
from steer.study.frames import only_at_frames
from steer.study.io.exporting import COLUMN_ENDINGS, column_names, distinct_names, to_the_end
from steer.study.io.results import Results
from steer.study.record import Record, Run
from steer.study.run_file import axis_names
from steer.study.spec import Spec
from steer.study.store import Store

MOST_VALUES = 500_000_000  # 4 GB
_BYTES_A_VALUE = 8
_TIME_DIGITS = 12  # times that agree to this many digits are the same time

_Shape = tuple[int, ...]


@dataclass(frozen=True)
class _AlignedRun:
    """One run, and where it lies on the dataset's axis of time."""

    run: Run
    times: Array
    columns: dict[str, Array]
    places: NDArray[np.intp]  # on the axis
    times_there: Array  # at those places; `times` itself if nothing is to be interpolated


def to_pandas(study: Path, spec: Spec) -> pd.DataFrame:
    """A row for each run, in launch order. Parameters and quantities are named as in an export."""
    results = Results.of_study(study, spec)
    records = [run.record for run in results.runs]
    parameters, quantities = column_names(spec)
    rows = [results.values(run) for run in results.runs]
    values = pd.DataFrame(rows, columns=[*parameters, *quantities])
    values = values.astype(dict.fromkeys(quantities, float))
    first = pd.DataFrame(
        {
            "run": [r.run for r in records],
            "status": [r.status for r in records],
            "source": [run.source for run in results.runs],
        }
    )
    last = pd.DataFrame(
        {
            "reason": [r.reason for r in records],
            "role": [r.role for r in records],
            "simulated_until": np.array([r.simulated_until for r in records], float),
            "saved": np.array([r.saved for r in records], float),
            "core_seconds": np.array([_cost(r) for r in records], float),
            "cores": np.array([r.cores for r in records], int),
            "launched": pd.to_datetime([r.launched for r in records], unit="s", utc=True),
            "checked_stop": np.array([r.audit and r.audit.stop_at for r in records], float),
            "wrong": pd.array([r.audit and r.audit.wrong for r in records], "boolean"),
        }
    )
    values.columns = distinct_names([*parameters, *quantities], [*first.columns, *last.columns])
    return pd.concat([first, values, last], axis=1)


def _cost(record: Record) -> float | None:
    return None if record.role == "imported" else record.core_seconds


def to_xarray(
    study: Path, spec: Spec, runs: Sequence[str] | None = None, times: ArrayLike | None = None
) -> xr.Dataset:
    """Each quantity and its bounds by run and time, named and with `source` as in an export.

    The times are all that any run has, with NaN where a run has no row. Given `times`, each run
    is interpolated on them.
    """
    loaded = _load(spec, Store(study), runs)
    if times is None:
        loaded = [only_at_frames(study, run) for run in loaded]
    axis, aligned = _align(spec, loaded, times)
    parameters, quantities = column_names(spec)
    shapes = {name: _shape(name, aligned) for name in quantities}
    values_a_row = 1 + sum(map(math.prod, shapes.values()))
    _check_size(len(aligned) * len(axis) * values_a_row)

    coordinates = _coordinates(axis, aligned)
    field_axes = [name for shape in shapes.values() for name in axis_names(shape)]
    names = [*parameters, *quantities]
    renamed = dict(zip(names, distinct_names(names, [*coordinates, *field_axes]), strict=True))
    for column, parameter in zip(parameters, spec.parameters, strict=True):
        given = [one.run.record.parameters.get(parameter, np.nan) for one in aligned]
        coordinates[renamed[column]] = "run", given

    units = [quantity.unit for quantity in spec.quantities.values() for _ in COLUMN_ENDINGS]
    variables = {}
    for (column, shape), unit in zip(shapes.items(), units, strict=True):
        axes = "run", "time", *axis_names(shape)
        variables[renamed[column]] = axes, _values(column, shape, axis, aligned), {"units": unit}
    return xr.Dataset(variables, coordinates)


def _load(spec: Spec, store: Store, names: Sequence[str] | None) -> list[Run]:
    known = [record.run for record in store.records()]
    if names is None:
        names = known
    wanted = [names] if isinstance(names, str) else list(names)
    unknown = sorted(map(str, set(wanted) - set(known)))
    if unknown:
        raise SteerError(f"{store.folder} has no run {unknown[0]!r}; to_pandas() lists the runs")
    return [today.run(spec, run) for run in map(store.load, wanted) if run]


def _align(spec: Spec, runs: list[Run], times: ArrayLike | None) -> tuple[Array, list[_AlignedRun]]:
    """The dataset's axis of time, and the runs on it."""
    tables = [(run, *to_the_end(spec, run)) for run in runs]
    aligned = []
    if times is None:
        rounded = [np.array([float(f"{t:.{_TIME_DIGITS}g}") for t in own]) for _, own, _ in tables]
        axis = np.unique(np.concatenate([[], *rounded]))
        for (run, own, columns), own_rounded in zip(tables, rounded, strict=True):
            aligned.append(_AlignedRun(run, own, columns, np.searchsorted(axis, own_rounded), own))
    else:
        axis = _checked_times(times)
        for run, own, columns in tables:
            within = (axis >= own.min(initial=np.inf)) & (axis <= own.max(initial=-np.inf))
            aligned.append(_AlignedRun(run, own, columns, np.flatnonzero(within), axis[within]))
    return axis, aligned


def _checked_times(times: ArrayLike) -> Array:
    try:
        axis = np.asarray(times, float)
    except (TypeError, ValueError):
        axis = np.array(np.nan)
    if axis.ndim != 1 or not np.isfinite(axis).all():
        raise SteerError("times must be a list of numbers, like numpy.linspace(0, 10, 101)")
    return axis


def _shape(name: str, aligned: list[_AlignedRun]) -> _Shape:
    """A run without the quantity has a column of NaN, which fits any shape."""
    runs = {
        one.columns[name].shape[1:]: one.run.record.run
        for one in aligned
        if not np.isnan(one.columns[name]).all()
    }
    if len(runs) > 1:
        found = " and ".join(f"{shape} in {run}" for shape, run in list(runs.items())[:2])
        raise SteerError(f"{name} has the shape {found}; pick the runs of one grid with runs=")
    return next(iter(runs), ())


def _check_size(values: int) -> None:
    if values > MOST_VALUES:
        gigabytes = values * _BYTES_A_VALUE / 1e9
        raise SteerError(
            f"the dataset would take {gigabytes:.3g} GB; pick fewer with runs=, or put runs "
            "whose times differ on one axis with times="
        )


def _values(name: str, shape: _Shape, axis: Array, aligned: list[_AlignedRun]) -> Array:
    values = np.full((len(aligned), len(axis), *shape), np.nan)  # run, time, a field's own axes
    for number, one in enumerate(aligned):
        column = one.columns[name]
        if len(one.times_there) and column.shape[1:] == shape:
            if one.times_there is not one.times:
                column = interpolate(one.times_there, one.times, flat(column))
            values[number, one.places] = column.reshape(-1, *shape)
    return values


def _coordinates(axis: Array, aligned: list[_AlignedRun]) -> dict[str, Any]:
    source = np.full((len(aligned), len(axis)), "", object)
    for number, one in enumerate(aligned):
        simulated = one.times_there <= one.run.rows.times.max(initial=-np.inf)
        source[number, one.places[simulated]] = "simulated"
        source[number, one.places[~simulated]] = "forecast"
    found = {
        "run": [one.run.record.run for one in aligned],
        "time": axis,
        "source": (("run", "time"), source),
        "status": ("run", [one.run.record.status for one in aligned]),
    }
    masks = [one.run.mask for one in aligned]
    shapes = {mask.shape for mask in masks if mask is not None}
    if len(shapes) == 1:
        (shape,) = shapes
        solid = [np.zeros(shape, bool) if mask is None else mask > 0 for mask in masks]
        found["mask"] = ("run", *axis_names(shape)), np.array(solid)
    return found
