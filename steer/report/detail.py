"""All that the page shows of the run that the reader has picked."""

import base64
import zlib
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from adapters.fields.plane import without_plane
from steer.report import privacy, slices, thinning
from steer.report.thinning import QuantityCurves
from steer.stopping.forecast import Answer
from steer.stopping.quantity import Quantity
from steer.study import answers
from steer.study.frames import fields_of
from steer.study.io.results_text import answer_text
from steer.study.record import Record, Run
from steer.study.spec import Spec

_BYTES_A_POINT = 11  # once it is packed, with its share of the forecast
_FEWEST_POINTS, _MOST_POINTS = 36, 3000  # of a curve
_SIMULATED_DIGITS = 12  # of an answer: so many that it lies within any bounds that hold its value


class QuantityDetail(Struct, omit_defaults=True):
    """One quantity of one run, with its measure put into words for the page."""

    name: str
    answer_name: str
    when: str = ""  # the words for where in the run its tolerance applies
    unit: str = ""
    answer_unit: str = ""  # also that of its tolerance
    is_time: bool = False  # its answer and tolerance are times
    bounds_every_row: bool = False
    level: float | None = None  # that it is to cross
    tolerance: float | None = None  # as it was for this run; None if that is not known
    field: bool = False
    on_mesh: bool = False  # then its curves are those of its mean by volume
    on_plane: bool = False  # through that mesh, so that the mean is by area
    answer: Answer | None = None
    answer_text: str = ""
    off: float | str | None = None  # how far the forecast proved to be off; "far" beyond numbers
    curves: QuantityCurves | None = None


class RunDetail(Struct, omit_defaults=True):
    """One run as the page shows it.

    The command, its folder and its host stay out, since a page gets passed around.
    """

    reason: str
    parameters: dict[str, float | str]
    axis: str
    end: float
    rows: int
    quantities: list[QuantityDetail]
    stop: float | None = None  # where it was stopped, or would have been
    forecast: bool = False  # its answers are forecast, and not simulated
    converged_early: bool = False
    resumed: bool = False
    log_tail: str = ""


def packed_bytes(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content)).decode()


def _packed(content: object) -> str:
    """Each run is packed by itself, so that the browser unpacks only what it shows."""
    return packed_bytes(msgspec.json.encode(content))


@np.errstate(all="ignore")  # a run that diverged has values that overflow
def packed_detail(study: Path, spec: Spec, run: Run, budget: float) -> str:
    """In about `budget` bytes, unless that would leave too little of the curves."""
    record, drawn = run.record, replace(run, rows=slices.from_the_first_frame(study, run))
    names = list(dict.fromkeys([*record.columns, *run.rows.values]))
    fitting = int(budget / _BYTES_A_POINT / max(len(names), 1))
    count = min(max(fitting, _FEWEST_POINTS), _MOST_POINTS)
    return _packed(
        RunDetail(
            reason=privacy.reason(spec, record),
            parameters=record.parameters,
            axis=record.time_column or "time",
            end=record.end,
            rows=len(run.rows),
            quantities=[_quantity(spec, run, drawn, name, count) for name in names],
            stop=_stop(run),
            forecast=record.is_forecast,
            converged_early=record.converged_early,
            resumed=record.resumed,
            log_tail=privacy.log_tail(spec, record),
        )
    )


@np.errstate(all="ignore")
def packed_frames(study: Path, run: Run, budget: float) -> str:
    """The frames of all its fields, in about `budget` bytes."""
    names = thinning.field_names(run)
    each = budget / max(len(names) + len(fields_of(run.record)), 1)
    images = [(name, thinning.frames_of(run, name, each)) for name in names]
    return _packed([*images, *slices.of_run(study, run, each).items()])


def _stop(run: Run) -> float | None:
    if run.record.status in ("stopped", "pruned"):
        return run.record.simulated_until
    if run.record.audit:
        return run.record.audit.stop_at
    return float(run.forecast.times[0]) if run.forecast else None


def _as_judged(spec: Spec, record: Record, name: str) -> Quantity:
    """Give the measure that the run had, or else today's."""
    for quantity in record.quantities:
        if quantity.name == name:
            return quantity
    return spec.quantities[name].quantity(name) if name in spec.quantities else Quantity(name, 0.0)


def _quantity(spec: Spec, run: Run, drawn: Run, name: str, count: int) -> QuantityDetail:
    """`drawn` is the run with the rows that its curves show."""
    record, quantity = run.record, _as_judged(spec, run.record, name)
    measure = quantity.measure
    shown = QuantityDetail(
        name,
        measure.answer_name,
        measure.when,
        quantity.unit,
        quantity.answer_unit,
        measure.is_time,
        measure.bounds_every_row,
        level=quantity.level if measure.takes_level else None,
        tolerance=record.tolerances.get(name) or None,
        answer=answers.of(record, name, quantity, lambda: run),
    )
    if shown.answer:
        shown.answer_text = answer_text(shown.answer, _SIMULATED_DIGITS)
    if record.audit and name in record.audit.errors:
        error = record.audit.errors[name]
        shown.tolerance = record.audit.tolerances.get(name, shown.tolerance)
        shown.off = "far" if error is None else error
    if len(run.rows) and name in run.rows.values:
        stored_as = fields_of(record).get(name, "")
        shown.field, shown.on_mesh = run.rows.values[name].ndim > 1, bool(stored_as)
        shown.on_plane = stored_as != without_plane(stored_as)
        value_tolerance = shown.tolerance if measure.is_in_quantitys_unit else None
        shown.curves = thinning.curves_of(drawn, name, value_tolerance, count)
    return shown
