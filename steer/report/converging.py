"""The results that `steer converge` has kept, in its own words and as log-log plots."""

from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from steer.convergence import result
from steer.convergence.output import text
from steer.convergence.result import AlongStep, Result

_MOST_RESULTS = 8
_MOST_PANELS = 6  # of one result


class Panel(Struct):
    """One log-log plot of a quantity's error against a step, as the page's script reads it."""

    quantity: str
    step: str
    steps: list[float]
    errors: list[float]  # from the limit or, without one, from the next coarser grid
    has_limit: bool
    order: float | None  # of a line through the finest grid
    forecast: bool  # the values are learned, or some rest on forecast rows


@dataclass(frozen=True)
class Finding:
    """One kept result, as the report shows it."""

    heading: str
    table: list[tuple[str, ...]]  # the first row is the header
    remarks: list[str]
    panels: list[Panel]


def findings(study: Path) -> tuple[list[Finding], int]:
    """The newest results, and how many more there are."""
    results = result.load(study)
    shown = [
        Finding(text.heading(one), text.summary(one), text.remarks(one), _panels(one))
        for one in results[:_MOST_RESULTS]
    ]
    return shown, len(results) - len(shown)


def _panels(found: Result) -> list[Panel]:
    forecast = found.learned or any(grid.forecast for grid in found.grids)
    panels = []
    for name, quantity in found.quantities.items():
        for step in found.over:
            along = quantity.along.get(step.name)
            if along and along.estimate.kind != "converged":
                panels.append(_panel(name, step.label, along, forecast))
    return [panel for panel in panels if any(panel.errors)][:_MOST_PANELS]


def _panel(name: str, step: str, along: AlongStep, forecast: bool) -> Panel:
    limit, values = along.estimate.limit, along.values
    others = values[1:] if limit is None else [limit] * len(values)
    errors = [value - other for value, other in zip(values, others, strict=False)]
    order = along.estimate.order if along.estimate.kind == "monotone" else None
    return Panel(name, step, along.steps[: len(errors)], errors, limit is not None, order, forecast)
