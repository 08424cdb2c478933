"""A study's quantities out of solvers' files and users' arrays."""

import glob
import logging
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

import adapters
from adapters import (
    Adapter,
    AdapterError,
    Chunk,
    Frames,
    Launch,
    LeftOut,
    MissingColumn,
    OtherColumns,
    OtherRows,
    Rows,
    Watch,
    surviving,
)
from adapters.fields.plane import PlaneFrames
from adapters.fields.reader import FrameReader
from adapters.fields.rows import FrameSink, field_of
from adapters.fields.watch import FieldWatch, frame_reader, with_frames, without_vtk
from steer.errors import SteerError
from steer.series import Array, Series
from steer.study.expression import columns_of, is_expression, values_of
from steer.study.record import Source
from steer.study.spec import Spec

Reading = tuple[Series, Source, Array | None]  # the rows, where they came from, and the mask
_PROGRAM = Path("python")  # the source of the columns that a program gives

log = logging.getLogger("steer")


def _frames(spec: Spec) -> Frames:
    return Frames(spec.solver.step_size, spec.solver.grid)


def _wanted(columns: Mapping[str, str]) -> list[str]:
    """The solver's columns that the quantities are read from."""
    numbers = (source for source in columns.values() if not field_of(source))
    return list(dict.fromkeys(one for source in numbers for one in columns_of(source)))


def _others(columns: Mapping[str, str], folder: Path) -> OtherColumns:
    return OtherColumns(folder, stored=set(columns.values()))


def patterns(spec: Spec, adapter: Adapter, launch: Launch) -> Sequence[str]:
    """The files that a run's columns are looked for in."""
    return without_vtk(spec.solver.watch) or adapter.watch(launch)


def watch(spec: Spec, adapter: Adapter, launch: Launch, patterns: Sequence[str]) -> Watch:
    wanted, others = _wanted(spec.columns), _others(spec.columns, launch.folder)
    how = launch.folder, patterns, wanted, spec.time.column, _frames(spec), others
    if spec.fields:
        return FieldWatch(
            reader_of_fields(spec, adapter, launch, spec.solver.watch), *how, spec.table.settings
        )
    return Watch(*how, spec.table.settings)


def reader_of_fields(
    spec: Spec, adapter: Adapter, launch: Launch, stated: Sequence[str]
) -> FrameReader:
    fields = [one.field for one in spec.quantities.values() if one.field]
    reader = frame_reader(adapter, launch, fields, stated, spec.time.column, _frames(spec))
    return PlaneFrames(reader, spec.plane, launch.folder) if spec.plane else reader


def _read_run(
    spec: Spec, path: Path, columns: Sequence[str] | None, others: OtherColumns | None = None
) -> Rows:
    frames, table = _frames(spec), spec.table.settings
    return adapters.read_run(
        path, columns, spec.time.column, without_vtk(spec.solver.watch), frames, others, table
    )


def say_left_out(left_out: Iterable[LeftOut]) -> None:
    for rows in left_out:
        log.warning("%s", rows)


def from_adapter(
    columns: Mapping[str, str], rows: Rows, steady: bool = False, files: tuple[str, ...] = ()
) -> Reading:
    """An adapter's rows under the quantities' names. `columns` gives each one's column."""
    series = Series(rows.times, {n: values_of(c, rows.values) for n, c in columns.items()})
    mask = None if rows.mask is None else rows.mask.astype(float)
    return series, Source(rows.time_column, rows.block, rows.steady or steady, files), mask


def read(
    spec: Spec, path: Path, sink: FrameSink = lambda frame: None
) -> tuple[Reading, dict[str, str], OtherRows]:
    """From a solver's output, or from a table headed by the quantities' own names.

    Also gives the columns that it took, and the rows of the others. The frames of fields on a
    mesh go to `sink`.
    """
    if spec.fields:
        return _read_with_fields(spec, path, sink)

    def read_columns(columns: dict[str, str]) -> tuple[Reading, dict[str, str], OtherRows]:
        others = _others(columns, path if path.is_dir() else path.parent)
        found = _read_run(spec, path, _wanted(columns), others)
        say_left_out(found.left_out)
        return from_adapter(columns, found), columns, others.take()

    try:
        return read_columns(spec.columns)
    except MissingColumn as missing:
        # In `T: {expression: T - 273}`, a column T is the solver's and not the quantity.
        own_names = {n: c if n in columns_of(c) else n for n, c in spec.columns.items()}
        try:
            reading, _, others = read_columns(own_names)
        except MissingColumn:
            raise missing from None
    return reading, {n: c if is_expression(c) else n for n, c in spec.columns.items()}, others


def _read_with_fields(
    spec: Spec, path: Path, sink: FrameSink
) -> tuple[Reading, dict[str, str], OtherRows]:
    """From a run's folder, or from the .pvd or .foam file in it."""
    folder, stated = path, spec.solver.watch
    if not path.is_dir():
        folder, stated = path.parent, (glob.escape(path.name),)
        if not (
            path.is_file() and (path.suffix == ".pvd" or adapters.adapter_for_case(path.suffix))
        ):
            raise SteerError(f"{path}: a study with fields needs a run's folder, or its .pvd file")
    launch, wanted, others = (
        Launch(folder, ()),
        _wanted(spec.columns),
        _others(spec.columns, folder),
    )
    adapter = adapters.find_adapter(spec.solver.adapter, launch)
    numbers = _read_run(spec, folder, wanted, others) if wanted else None
    found = with_frames(path, numbers, reader_of_fields(spec, adapter, launch, stated), sink)
    say_left_out(found.left_out)
    return from_adapter(spec.columns, found, adapter.steady(launch)), spec.columns, others.take()


def says_converged(path: Path) -> bool | None:
    """The solver's own word on a finished run, from the logs in the run's folder."""
    if not path.is_dir():
        return None
    launch = Launch(path, ())
    return adapters.find_adapter(None, launch).converged(launch, "", 0.0)


def header(spec: Spec, path: Path) -> tuple[str, ...]:
    """Every column that a study could ask of a finished run, as far as they can be read."""
    try:
        rows = _read_run(spec, path, None)
    except AdapterError:
        return ()
    return tuple(rows.values)


def given(spec: Spec, times: ArrayLike, values: Mapping[str, object]) -> Series:
    """Rows from a program's arrays, which are copied.

    They have the quantities' names. An expression is worked out if its columns are given.
    """
    if spec.fields:
        raise SteerError(
            f"{next(iter(spec.fields))} is a `field`, which is read from the solver's files and "
            "cannot be given as an array; for an array, leave `field` out of study.yaml"
        )
    axis = np.asarray(times, float)
    if axis.ndim != 1 or not np.isfinite(axis).all():
        raise SteerError("the times must be a list of finite numbers")
    rows, sources = surviving(axis), spec.columns
    keys = {key: key for key in _no_quantities(sources, values)}
    keys |= {c: n for n, c in sources.items() if n in values and not is_expression(c)}  # by column

    def array(key: str) -> Array:
        found = np.asarray(values[key], float)
        if found.shape[:1] != axis.shape:
            raise SteerError(
                f"{key} has the shape {found.shape}, for {len(axis)} times; put time first"
            )
        return found[rows]

    def quantity(name: str, source: str) -> Array:
        columns = columns_of(source)
        if is_expression(source):
            if all(column in keys for column in columns):
                return values_of(source, {column: array(keys[column]) for column in columns})
            if name in columns:
                raise _lacking(spec, values)
        if name not in values:
            raise _lacking(spec, values)
        return array(name)

    return Series(axis[rows], {name: quantity(name, source) for name, source in sources.items()})


def keep_given(spec: Spec, time: float, row: Mapping[str, ArrayLike], others: OtherColumns) -> None:
    """Passes on those of a program's numbers at one time that are no quantities."""
    keys = _no_quantities(spec.columns, row)
    columns = {key: np.array([row[key]]) for key in keys if _is_a_number(row[key])}
    if columns:
        others.add(_PROGRAM, Chunk("python", {"": np.array([time]), **columns}, axis=""), {})


def _is_a_number(value: object) -> bool:
    return isinstance(value, Real) or (isinstance(value, np.ndarray) and value.ndim == 0)


def _no_quantities(sources: Mapping[str, str], keys: Iterable[str]) -> list[str]:
    """The keys that name a column. In `T: {expression: T - 273}`, T does."""
    return [
        key
        for key in keys
        if key not in sources or (is_expression(sources[key]) and key in columns_of(sources[key]))
    ]


def _lacking(spec: Spec, values: Mapping[str, object]) -> SteerError:
    def what_to_give(name: str, source: str) -> str:
        columns = " and ".join(columns_of(source))
        if not is_expression(source):
            return name
        return columns if name in columns_of(source) else f"{name} (or {columns})"

    return SteerError(
        f"the values are of {', '.join(values) or 'nothing'}; give the quantities of study.yaml: "
        + ", ".join(what_to_give(name, source) for name, source in spec.columns.items())
    )
