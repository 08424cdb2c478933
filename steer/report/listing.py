"""What the page holds of every run: enough for the list, the map and the timeline."""

import math
from typing import Literal

from msgspec import Struct

from steer.report import privacy
from steer.study.record import Record
from steer.study.spec import Spec

Outcome = Literal["wrong", "audit", "running", "completed", "stopped", "failed", "interrupted"]

_LONGEST_REASON = 160  # characters; a run's detail has all of it


class Axis(Struct):
    name: str
    log: bool
    choices: tuple[str, ...] | None


class Entry(Struct, omit_defaults=True):
    run: str
    status: str
    role: str
    outcome: Outcome
    point: list[float | str | None]  # along the axes
    reason: str
    share: float  # of its length, that was simulated
    cost: float | None = None  # core seconds; an imported run's are not known
    cores: int = 1
    saved: float = 0.0
    uncertainty: float | None = None


def axes(spec: Spec) -> list[Axis]:
    return [Axis(name, p.scale == "log", p.choices) for name, p in spec.parameters.items()]


def outcome(record: Record) -> Outcome:
    """The status or, where a forecast was checked against the solver, what came of that."""
    if record.audit and record.audit.wrong:
        return "wrong"
    audited = record.role in ("audit", "shadow") and record.status == "completed"
    return "audit" if audited else record.status


def entry(spec: Spec, record: Record) -> Entry:
    values, reason = map(record.parameters.get, spec.parameters), privacy.reason(spec, record)
    return Entry(
        run=record.run,
        status=record.status,
        role=record.role,
        outcome=outcome(record),
        point=[_short(value) if isinstance(value, float) else value for value in values],
        reason=reason if len(reason) <= _LONGEST_REASON else reason[:_LONGEST_REASON] + "…",
        share=round(record.share, 4),
        cost=_short(record.core_seconds) or None,
        cores=record.cores,
        saved=round(record.saved, 4),
        uncertainty=uncertainty(record),
    )


def uncertainty(record: Record) -> float | None:
    """The widest ± of its answers, in tolerances: zero if they are simulated, None without any."""
    if not record.is_forecast:
        return 0.0 if record.status == "completed" and record.final else None
    widths = [
        (answer.upper - answer.lower) / 2 / quantity.tolerance
        for quantity in record.quantities
        if (answer := record.final.get(quantity.name))
        and answer.upper is not None
        and answer.lower is not None
    ]
    return _short(max(widths)) if widths and math.isfinite(max(widths)) else None


def _short(value: float) -> float:
    return float(f"{value:.6g}")
