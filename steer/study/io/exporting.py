"""A study as one table, with what was simulated and what was forecast told apart."""

import csv
import json
import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from steer.errors import SteerError
from steer.series import Array, flat
from steer.study import run_file
from steer.study.atomic import replacing
from steer.study.io import xdmf
from steer.study.record import Run
from steer.study.spec import Spec, number
from steer.study.store import Store


def export(study: Path, spec: Spec, out: Path, report: Callable[[float], None]) -> int:
    """Gives the number of rows."""
    writers: dict[str, Callable[[Path, Spec, Iterable[Run]], int]]
    writers = {".csv": _write_csv, ".h5": _write_frames, ".xdmf": partial(_write_xdmf, out)}
    if out.suffix.lower() not in writers:
        raise SteerError(
            f"{out}: the ending picks the format; use .csv, or .h5 or .xdmf for whole fields"
        )
    if not out.parent.is_dir():
        raise SteerError(f"{out}: there is no folder {out.parent}; create it first")
    with replacing(out) as draft:
        return writers[out.suffix.lower()](draft, spec, _runs(Store(study), report))


def _runs(store: Store, report: Callable[[float], None]) -> Iterator[Run]:
    records = store.records()
    for done, record in enumerate(records):
        report(done / len(records))
        if run := store.load(record.run):
            yield run


def _write_csv(path: Path, spec: Spec, runs: Iterable[Run]) -> int:
    count = 0
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(_header(spec))
        for run in runs:
            rows = list(_rows(spec, run))
            writer.writerows(rows)
            count += len(rows)
    return count


def _write_frames(path: Path, spec: Spec, runs: Iterable[Run]) -> int:
    """A group for each run, in which `forecast` is 1 at the times that were not simulated."""
    count = 0
    with h5py.File(path, "w", locking=False) as file:
        for run in runs:
            times, bands = to_the_end(spec, run)
            group = file.create_group(run.record.run)
            group.attrs["parameters"] = json.dumps(run.record.parameters)
            group.attrs["status"] = run.record.status
            run_file.write_series(group, times, bands)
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
    with replacing(data) as draft, h5py.File(draft, "w", locking=False) as file:
        index = xdmf.Index(file, data.name)
        for run in runs:
            times, bands = to_the_end(spec, run)
            if fields := {name: values for name, values in bands.items() if values.ndim > 1}:
                index.add(run.record.run, times, fields, len(run.rows), run.mask)
                count += len(times)
        if not count:
            raise SteerError(f"{out}: the study has no profile or image; export to .csv instead")
        index.tree().write(path, "utf-8", xml_declaration=True)
    return count


def to_the_end(spec: Spec, run: Run) -> tuple[Array, dict[str, Array]]:
    """Simulated rows, whose bounds are themselves, and then those of a stopped run's forecast.

    A steady run that converged gets one row at the end.
    """
    record = run.record
    unfinished = record.resumed and not (record.is_whole(record.end) or record.diverged)
    forecast = (
        run.forecast if record.status == "stopped" or record.is_forecast or unfinished else None
    )
    later = forecast.times[forecast.times > run.rows.times[-1]] if forecast else []
    rows = run.rows.ending_at(run.record.end) if run.record.holds else run.rows
    times = np.concatenate([rows.times, later])
    names, columns = iter(column_names(spec)[len(spec.parameters) :]), {}
    for quantity, column in spec.columns.items():
        stored = run.record.stored_as(quantity, column) or ""
        for band in ("mean", "lower", "upper"):
            values = rows.values.get(stored, np.full(len(times), np.nan))
            if len(later) and stored in rows.values:
                values = np.concatenate([values, getattr(forecast, band)[stored][-len(later) :]])
            columns[next(names)] = values
    return times, columns


def as_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    formula = text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) and number(text) is None
    return f"'{text}" if formula else text


def blank_nan(numbers: list[float]) -> list[float | str]:
    return ["" if math.isnan(value) else value for value in numbers]


def column_names(spec: Spec) -> list[str]:
    """A name that is taken already gets underscores, so that no reader mixes two columns up."""
    bounds = [name + end for name in spec.quantities for end in ("", "_lower", "_upper")]
    names = ["run", "time", "source"]
    for name in [*spec.parameters, *bounds]:
        while name in names:
            name += "_"
        names.append(name)
    return names[3:]


def _header(spec: Spec) -> list[str]:
    names, split = list(map(as_text, column_names(spec))), len(spec.parameters)
    return ["run", *names[:split], "time", "source", *names[split:]]


def _rows(spec: Spec, run: Run) -> Iterator[list[object]]:
    """A field's number is its spatial mean."""
    values = (run.record.parameters.get(name, "") for name in spec.parameters)
    start = [as_text(run.record.run), *(as_text(v) if isinstance(v, str) else v for v in values)]
    times, columns = to_the_end(spec, run)
    table = np.column_stack([times, *(flat(column).mean(1) for column in columns.values())])
    for row, (time, *numbers) in enumerate(table.tolist()):
        source = "simulated" if row < len(run.rows) else "forecast"
        yield [*start, time, source, *blank_nan(numbers)]
