"""A study as one table, with what was simulated and what was forecast told apart."""

import csv
import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np

from steer.errors import SteerError
from steer.series import Array, flat
from steer.study.atomic import replacing
from steer.study.record import Run
from steer.study.spec import Spec, number
from steer.study.store import Store


def export(study: Path, spec: Spec, out: Path, report: Callable[[float], None]) -> int:
    """Gives the number of rows."""
    if out.suffix.lower() != ".csv":
        raise SteerError(f"{out}: steer exports CSV; give the file the ending .csv")
    if not out.parent.is_dir():
        raise SteerError(f"{out}: there is no folder {out.parent}; create it first")
    store, count = Store(study), 0
    records = store.records()
    with replacing(out) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(_header(spec))
        for done, record in enumerate(records, 1):
            if run := store.load(record.run):
                for row in _rows(spec, run):
                    writer.writerow(row)
                    count += 1
            report(done / len(records))
    return count


def as_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    formula = text.startswith(("=", "+", "-", "@", "\t", "\r")) and number(text) is None
    return f"'{text}" if formula else text


def blank_nan(numbers: list[float]) -> list[float | str]:
    return ["" if math.isnan(value) else value for value in numbers]


def _header(spec: Spec) -> list[str]:
    """A name that is taken already gets underscores, so that no reader mixes two columns up."""
    bounds = [name + end for name in spec.quantities for end in ("", "_lower", "_upper")]
    taken, names = {"run", "time", "source"}, []
    for name in [*spec.parameters, *bounds]:
        while name in taken:
            name += "_"
        taken.add(name)
        names.append(as_text(name))
    split = len(spec.parameters)
    return ["run", *names[:split], "time", "source", *names[split:]]


def _rows(spec: Spec, run: Run) -> Iterator[list[object]]:
    record, forecast = run.record, run.forecast
    values = (record.parameters.get(name, "") for name in spec.parameters)
    start = [as_text(record.run), *(as_text(v) if isinstance(v, str) else v for v in values)]
    names = [record.stored_as(name, column) or "" for name, column in spec.columns.items()]

    def cells(times: Array, *bands: Mapping[str, Array]) -> list[list[float]]:
        absent = np.full(len(times), np.nan)
        columns = [flat(b[n]).mean(1) if n in b else absent for n in names for b in bands]
        return np.column_stack([times, *columns]).tolist()  # type: ignore[no-any-return]

    parts = [("simulated", cells(run.rows.times, *[run.rows.values] * 3))]
    if forecast and record.status == "stopped":
        bands = forecast.mean, forecast.lower, forecast.upper
        parts.append(("forecast", cells(forecast.times, *bands)[1:]))
    for source, rows in parts:
        for time, *numbers in rows:
            yield [*start, time, source, *blank_nan(numbers)]
