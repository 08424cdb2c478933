"""A study's quantities out of solvers' files and users' arrays."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

import adapters
from adapters import AdapterError, Frames, Launch, MissingColumn, Rows, Watch, surviving
from steer.errors import SteerError
from steer.series import Array, Series
from steer.study.record import Source
from steer.study.spec import Spec

Reading = tuple[Series, Source, Array | None]  # the rows, where they came from, and the mask


def _frames(spec: Spec) -> Frames:
    return Frames(spec.solver.step_size, spec.solver.grid)


def watch(spec: Spec, folder: Path, patterns: Sequence[str]) -> Watch:
    columns = list(dict.fromkeys(spec.columns.values()))
    return Watch(folder, patterns, columns, spec.time.column, frames=_frames(spec))


def from_adapter(
    columns: Mapping[str, str], rows: Rows, steady: bool = False, files: tuple[str, ...] = ()
) -> Reading:
    """An adapter's rows under the quantities' names. `columns` gives each one's column."""
    series = Series(rows.times, {name: rows.values[column] for name, column in columns.items()})
    mask = None if rows.mask is None else rows.mask.astype(float)
    return series, Source(rows.time_column, rows.block, rows.steady or steady, files), mask


def read(spec: Spec, path: Path) -> tuple[dict[str, str], Reading]:
    """From a solver's output, or from a table headed by the quantities' own names.

    Also gives the columns that it took.
    """

    def read_columns(columns: dict[str, str]) -> tuple[dict[str, str], Reading]:
        wanted = list(dict.fromkeys(columns.values()))
        found = adapters.read_run(path, wanted, spec.time.column, spec.solver.watch, _frames(spec))
        return columns, from_adapter(columns, found)

    try:
        return read_columns(spec.columns)
    except MissingColumn as missing:
        try:
            return read_columns({name: name for name in spec.quantities})
        except MissingColumn:
            raise missing from None


def says_converged(path: Path) -> bool | None:
    """The solver's own word on a finished run, from the logs in the run's folder."""
    if not path.is_dir():
        return None
    launch = Launch(path, ())
    return adapters.find_adapter(None, launch).converged(launch, "", 0.0)


def header(spec: Spec, path: Path) -> tuple[str, ...]:
    """Every column that a study could ask of a finished run, as far as they can be read."""
    try:
        rows = adapters.read_run(path, None, spec.time.column, spec.solver.watch, _frames(spec))
    except AdapterError:
        return ()
    return tuple(rows.values)


def given(spec: Spec, times: ArrayLike, values: Mapping[str, ArrayLike]) -> Series:
    """Rows from a program's arrays, which are copied."""
    if set(values) != set(spec.quantities):
        raise SteerError(
            f"the values are of {', '.join(values) or 'nothing'}; give the quantities of "
            f"study.yaml: {', '.join(spec.quantities)}"
        )
    axis = np.asarray(times, float)
    if axis.ndim != 1 or not np.isfinite(axis).all():
        raise SteerError("the times must be a list of finite numbers")
    arrays = {name: np.asarray(values[name], float) for name in spec.quantities}
    for name, array in arrays.items():
        if array.shape[:1] != axis.shape:
            raise SteerError(
                f"{name} has the shape {array.shape}, for {len(axis)} times; put time first"
            )
    rows = surviving(axis)
    return Series(axis[rows], {name: array[rows] for name, array in arrays.items()})
