"""All that the page shows of the run that the reader has picked."""

import base64
import zlib

import msgspec
import numpy as np
from msgspec import Struct

from steer.report import curves, frames, privacy
from steer.report.curves import Curves
from steer.stopping.forecast import Answer
from steer.stopping.quantity import Quantity
from steer.study import answers
from steer.study.record import Record, Run
from steer.study.spec import Spec

_BYTES_A_POINT = 11  # once it is packed, with its share of the forecast
_FEWEST, _MOST = 36, 3000  # points of a curve


class QuantityDetail(Struct, omit_defaults=True):
    """One quantity of one run, with its measure put into words for the page."""

    name: str
    answer_name: str
    when: str = ""  # at which its tolerance holds
    unit: str = ""
    is_time: bool = False  # its answer and tolerance are, and so do not have its unit
    bounds_every_row: bool = False
    tolerance: float | None = None  # as it was for this run; None if that is not known
    field: bool = False
    answer: Answer | None = None
    off: float | str | None = None  # how far the forecast proved to be off; "far" beyond numbers
    curves: Curves | None = None


class Detail(Struct, omit_defaults=True):
    """The command, its folder and its host stay out: a page gets passed around."""

    reason: str
    parameters: dict[str, float | str]
    axis: str
    end: float
    rows: int
    quantities: list[QuantityDetail]
    stop: float | None = None  # where it was stopped, or would have been
    forecast: bool = False  # its answers are forecast, and not simulated
    holds: bool = False
    resumed: bool = False
    log_tail: str = ""


def packed(content: object) -> str:
    """Each run is packed by itself, so that the browser unpacks only what it shows."""
    return base64.b64encode(zlib.compress(msgspec.json.encode(content))).decode()


@np.errstate(all="ignore")  # a run that diverged has values that overflow
def described(spec: Spec, run: Run, room: float) -> str:
    """In about `room` bytes, unless that would leave too little of the curves."""
    record, names = run.record, list(dict.fromkeys([*run.record.columns, *run.rows.values]))
    count = min(max(int(room / _BYTES_A_POINT / max(len(names), 1)), _FEWEST), _MOST)
    return packed(
        Detail(
            reason=privacy.reason(spec, record),
            parameters=record.parameters,
            axis=record.time_column or "time",
            end=record.end,
            rows=len(run.rows),
            quantities=[_quantity(spec, run, name, count) for name in names],
            stop=_stop(run),
            forecast=record.is_forecast,
            holds=record.holds,
            resumed=record.resumed,
            log_tail=privacy.log_tail(spec, record),
        )
    )


@np.errstate(all="ignore")
def filmed(run: Run, room: float) -> str:
    names = frames.fields(run)
    return packed([(name, frames.of(run, name, room / len(names))) for name in names])


def _stop(run: Run) -> float | None:
    if run.record.status == "stopped":
        return run.record.simulated_until
    if run.record.audit:
        return run.record.audit.stop_at
    return float(run.forecast.times[0]) if run.forecast else None


def _as_judged(spec: Spec, record: Record, name: str) -> Quantity:
    """Give the measure that the run had, or else today's."""
    today = (
        spec.quantities[name].quantity(name, 0.0)
        if name in spec.quantities
        else Quantity(name, 0.0)
    )
    return next((quantity for quantity in record.quantities if quantity.name == name), today)


def _quantity(spec: Spec, run: Run, name: str, count: int) -> QuantityDetail:
    record, quantity = run.record, _as_judged(spec, run.record, name)
    measure = quantity.measure
    shown = QuantityDetail(
        name,
        measure.answer_name,
        measure.when,
        quantity.unit,
        measure.is_time,
        measure.bounds_every_row,
        tolerance=record.tolerances.get(name) or None,
        answer=answers.of(record, name, quantity, lambda: run),
    )
    if record.audit and name in record.audit.errors:
        error = record.audit.errors[name]
        shown.tolerance = record.audit.tolerances.get(name, shown.tolerance)
        shown.off = "far" if error is None else error
    if len(run.rows) and name in run.rows.values:
        shown.field = run.rows.values[name].ndim > 1
        fineness = None if measure.is_time else shown.tolerance
        shown.curves = curves.of(run, name, fineness, count)
    return shown
