"""The results that `steer converge` has kept, in its own words and as log-log plots."""

from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from steer.convergence import result, telling
from steer.convergence.result import Along, Result

_MOST_RESULTS = 8
_MOST_PANELS = 6  # of one result


class Panel(Struct):
    quantity: str
    step: str
    steps: list[float]
    errors: list[float]  # from the limit or, without one, from the next coarser grid
    has_limit: bool
    order: float | None  # of a line through the finest grid
    forecast: bool  # the values are learned, or some rest on forecast rows


@dataclass(frozen=True)
class Finding:
    heading: str
    table: list[tuple[str, ...]]  # under a header
    remarks: list[str]
    panels: list[Panel]


def findings(study: Path) -> tuple[list[Finding], int]:
    """The newest, and how many more there are."""
    results = result.load(study)
    shown = [
        Finding(telling.heading(one), telling.summary(one), telling.remarks(one), _panels(one))
        for one in results[:_MOST_RESULTS]
    ]
    return shown, len(results) - len(shown)


def _panels(found: Result) -> list[Panel]:
    forecast = found.learned or any(grid.forecast for grid in found.grids)
    panels = [
        _panel(name, step.label, along, forecast)
        for name, outcome in found.quantities.items()
        for step in found.over
        if (along := outcome.along.get(step.name)) and along.estimate.kind != "converged"
    ]
    return [panel for panel in panels if any(panel.errors)][:_MOST_PANELS]


def _panel(name: str, step: str, along: Along, forecast: bool) -> Panel:
    limit, values = along.estimate.limit, along.values
    others = values[1:] if limit is None else [limit] * len(values)
    errors = [value - other for value, other in zip(values, others, strict=False)]
    order = along.estimate.order if along.estimate.kind == "monotone" else None
    return Panel(name, step, along.steps[: len(errors)], errors, limit is not None, order, forecast)
