"""A study as a CSV, HDF5 or XDMF file, with what was simulated and forecast told apart."""

import csv
import json
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import h5py
import numpy as np

from steer.errors import SteerError
from steer.series import Array, flat
from steer.study import run_file, today
from steer.study.expression import is_expression
from steer.study.frames import only_at_frames
from steer.study.record import Record, Run
from steer.study.spec import Spec, number
from steer.study.store import Store
from steer.study.writing import replacing

# A quantity has three columns. This is how their names end, by the forecast's curve.
COLUMN_ENDINGS = {"mean": "", "lower": "_lower", "upper": "_upper"}
_FORMULA_STARTS = "=", "+", "-", "@", "\t", "\r"


def export(
    study: Path, spec: Spec, out: Path, report: Callable[[float], None], only: str | None = None
) -> int:
    """Every run, or `only` the one of that name. Gives the number of rows."""
    writers: dict[str, Callable[[Path, Spec, Iterable[Run]], int]]
    writers = {".csv": _write_csv, ".h5": _write_hdf5, ".xdmf": partial(_write_xdmf, out)}
    if out.suffix.lower() not in writers:
        raise SteerError(
            f"{out}: the ending picks the format; use .csv, or .h5 or .xdmf for whole images, or "
            ".foam or .pvd for fields on a mesh"
        )
    check_folder_of(out)
    with replacing(out) as temporary:
        return writers[out.suffix.lower()](temporary, spec, _runs(spec, study, report, only))


def check_folder_of(out: Path) -> None:
    if not out.parent.is_dir():
        raise SteerError(f"{out}: there is no folder {out.parent}; create it first")
    if out.is_dir():
        raise SteerError(f"{out} is a folder; give a file's name")


def _runs(
    spec: Spec, study: Path, report: Callable[[float], None], only: str | None
) -> Iterator[Run]:
    store = Store(study)
    records = store.records()
    today.warn_of_changed_defaults(spec, records)
    records = [record for record in records if only in (None, record.run)]
    if only and not records:
        raise SteerError(f"{store.folder} has no run {only!r}; `steer results` lists the runs")
    for done, record in enumerate(records):
        report(done / len(records))
        run = store.load(record.run)
        if run:
            yield only_at_frames(study, today.run(spec, run))


@np.errstate(invalid="ignore")  # an expression may have no value in its last row
def to_the_end(spec: Spec, run: Run) -> tuple[Array, dict[str, Array]]:
    """A run's times, and each quantity's three columns. The run is as `today.run` gives it.

    First come the simulated rows, whose bounds are themselves, and then those of the forecast
    that it was ended on. A skipped run has only these. A steady run that converged gets one row at
    the end.
    """
    record = run.record
    forecast = run.forecast if goes_on_as_forecast(record) else None
    simulated_until = run.rows.times.max(initial=-np.inf)
    later = forecast.times[forecast.times > simulated_until] if forecast else []
    rows = run.rows.ending_at(record.end) if record.converged_early else run.rows
    times = np.concatenate([rows.times, later])
    columns = []
    for name, source in spec.columns.items():
        simulated = rows.values.get(name, np.full(len(rows), np.nan))
        if is_expression(source):
            simulated = np.where(np.isinf(simulated), np.nan, simulated)
        for curve in COLUMN_ENDINGS:
            rest = np.full((len(later), *simulated.shape[1:]), np.nan)
            if len(later) and name in getattr(forecast, curve):
                rest = getattr(forecast, curve)[name][-len(later) :]
            if len(later) and len(rows):
                columns.append(np.concatenate([simulated, rest]))
            else:
                columns.append(rest if len(later) else simulated)
    _, names = column_names(spec)
    return times, dict(zip(names, columns, strict=True))


def goes_on_as_forecast(record: Record) -> bool:
    """Whether a forecast stands for the rest of the run."""
    resumed_but_unfinished = record.resumed and not (record.is_whole(record.end) or record.diverged)
    return record.status == "stopped" or record.is_forecast or resumed_but_unfinished


def column_names(spec: Spec) -> tuple[list[str], list[str]]:
    """The names of the parameters' columns, and of the quantities' columns."""
    names = distinct_names([*spec.parameters, *quantity_columns(spec)], ("run", "time", "source"))
    return names[: len(spec.parameters)], names[len(spec.parameters) :]


def quantity_columns(spec: Spec) -> list[str]:
    return [name + ending for name in spec.quantities for ending in COLUMN_ENDINGS.values()]


def distinct_names(names: Sequence[str], reserved: Collection[str]) -> list[str]:
    """The names, with underscores added to any that is reserved or repeats an earlier one.

    A changed name never becomes another of `names`, so that no reader mixes two columns up.
    """
    found: list[str] = []
    for name in names:
        if name in reserved or name in found:
            while name in reserved or name in found or name in names:
                name += "_"
        found.append(name)
    return found


def _write_csv(path: Path, spec: Spec, runs: Iterable[Run]) -> int:
    count = 0
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(_csv_header(spec))
        for run in runs:
            rows = list(_csv_rows(spec, run))
            writer.writerows(rows)
            count += len(rows)
    return count


def _csv_header(spec: Spec) -> list[str]:
    parameters, quantities = column_names(spec)
    return [as_text(name) for name in ("run", *parameters, "time", "source", *quantities)]


def _csv_rows(spec: Spec, run: Run) -> Iterator[list[object]]:
    """A field's number is its spatial mean."""
    labels = [run.record.run, *(run.record.parameters.get(name, "") for name in spec.parameters)]
    labels = [as_text(label) if isinstance(label, str) else label for label in labels]
    times, columns = to_the_end(spec, run)
    table = np.column_stack([times, *(flat(column).mean(1) for column in columns.values())])
    for row, (time, *numbers) in enumerate(table.tolist()):
        source = "simulated" if row < len(run.rows) else "forecast"
        yield [*labels, time, source, *blank_nan(numbers)]


def as_text(text: str) -> str:
    """Text for a CSV cell. A spreadsheet would run one that starts like a formula."""
    is_formula = text.lstrip(" ").startswith(_FORMULA_STARTS) and number(text) is None
    return f"'{text}" if is_formula else text


def blank_nan(numbers: list[float]) -> list[float | str]:
    return ["" if math.isnan(value) else value for value in numbers]


def _write_hdf5(path: Path, spec: Spec, runs: Iterable[Run]) -> int:
    """A group for each run, in which `forecast` is 1 at the times that were not simulated."""
    count = 0
    with h5py.File(path, "w", locking=False) as file:
        for run in runs:
            times, columns = to_the_end(spec, run)
            group = file.create_group(run.record.run)
            group.attrs["parameters"] = json.dumps(run.record.parameters)
            group.attrs["status"] = run.record.status
            run_file.write_series(group, times, columns)
            marks = group.create_dataset(
                "forecast", data=np.arange(len(times)) >= len(run.rows), dtype="i1"
            )
            marks.dims[0].attach_scale(group["time"])
            run_file.write_mask(group, run.mask)
            count += len(times)
    return count


def _write_xdmf(out: Path, path: Path, spec: Spec, runs: Iterable[Run]) -> int:
    if ":" in out.name:
        raise SteerError(f"{out}: XDMF cannot refer to a file with a colon in its name; rename it")
    count, data = 0, out.with_name(f"{out.name}.h5")
    with replacing(data) as temporary, h5py.File(temporary, "w", locking=False) as file:
        index = _XdmfIndex(file, data.name)
        for run in runs:
            times, columns = to_the_end(spec, run)
            fields = {name: values for name, values in columns.items() if values.ndim > 1}
            if fields:
                index.add(run.record.run, times, fields, len(run.rows), run.mask)
                count += len(times)
        if not count:
            instead = "FOLDER/run.pvd, with --run" if spec.fields else ".csv"
            raise SteerError(
                f"{out}: the study has no profile or image; export to {instead} instead"
            )
        index.tree().write(path, "utf-8", xml_declaration=True)
    return count


class _XdmfIndex:
    """Fields for ParaView: an XML index, and beside it an HDF5 file with a dataset for each frame.

    ParaView's readers disagree about slices of a dataset, so none is used.
    """

    def __init__(self, data: Any, name: str) -> None:
        """`data` is the open HDF5 file, and `name` what it will be called."""
        self._data, self._name, self._stored = data, name, 0
        self._root = Element("Xdmf", Version="2.0")
        self._domain = SubElement(self._root, "Domain")

    def add(
        self,
        run: str,
        times: Array,
        fields: Mapping[str, Array],
        simulated: int,
        mask: Array | None,
    ) -> None:
        """A series in time for each size of field. The first `simulated` times are no forecast."""
        shapes = list(dict.fromkeys(values.shape[1:] for values in fields.values()))
        names = distinct_names(list(fields), ("mask", "forecast"))
        renamed = dict(zip(names, fields.values(), strict=True))
        for shape in shapes:
            title = run if len(shapes) == 1 else f"{run} {'x'.join(map(str, shape))}"
            series = SubElement(
                self._domain, "Grid", Name=title, GridType="Collection", CollectionType="Temporal"
            )
            of_this_shape = {name: v for name, v in renamed.items() if v.shape[1:] == shape}
            zeros, ones = self._item(np.zeros(shape)), self._item(np.ones(shape))
            solids = {"mask": self._item(mask)} if mask is not None and mask.shape == shape else {}
            for row, time in enumerate(times.tolist()):
                is_forecast = row >= simulated
                items = {name: self._item(values[row]) for name, values in of_this_shape.items()}
                items |= {**solids, "forecast": ones if is_forecast else zeros}
                grid = _xdmf_grid(series, title, time, shape, items)
                source = "forecast" if is_forecast else "simulated"
                SubElement(grid, "Information", Name="source", Value=source)

    def tree(self) -> "ElementTree[Element]":
        indent(self._root)
        return ElementTree(self._root)

    def _item(self, values: Array) -> Element:
        """Stores the values, and gives the element that refers to them."""
        key, cells = str(self._stored), _three_axes(values.shape)
        self._data[key] = values.reshape(cells)
        self._stored += 1
        item = Element("DataItem", Format="HDF", Precision="8", Dimensions=_dimensions(cells))
        item.text = f"{self._name}:/{key}"
        return item


def _xdmf_grid(
    series: Element, name: str, time: float, shape: tuple[int, ...], items: Mapping[str, Element]
) -> Element:
    """Of unit cells, one cell thick: a study does not know its fields' lengths."""
    grid = SubElement(series, "Grid", Name=name, GridType="Uniform")
    SubElement(grid, "Time", Value=f"{time:.12g}")  # or rounding would add time steps
    nodes = _dimensions(tuple(side + 1 for side in _three_axes(shape)))
    SubElement(grid, "Topology", TopologyType="3DCoRectMesh", Dimensions=nodes)
    geometry = SubElement(grid, "Geometry", GeometryType="ORIGIN_DXDYDZ")
    for text in ("0 0 0", "1 1 1"):
        SubElement(geometry, "DataItem", Format="XML", Dimensions="3").text = text
    for quantity, item in items.items():
        SubElement(grid, "Attribute", Name=quantity, Center="Cell").append(item)
    return grid


def _three_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (1,) * (3 - len(shape)) + shape


def _dimensions(numbers: tuple[int, ...]) -> str:
    return " ".join(map(str, numbers))
