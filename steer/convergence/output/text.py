"""A result in words and in cells of text, for the terminal and the report."""

import math

from steer.convergence.methods.one_step import ROUND_OFF
from steer.convergence.result import NextGrid, QuantityResult, Result
from steer.series import Point

MISSING = "-"
_ZERO_LIMIT = 1e-6  # of its uncertainty: a smaller limit is printed as 0
_UNCERTAINTY_DIGITS = 3
_FEWEST_DIGITS, _MOST_DIGITS = 5, 15  # of a limit
_MINUTE, _HOUR = 60, 3600


def point_text(point: Point) -> str:
    return ", ".join(f"{name}={value_text(value)}" for name, value in point.items())


def value_text(value: float | str | None, digits: int = 12) -> str:
    if value is None:
        return MISSING
    return value if isinstance(value, str) else f"{value:.{digits}g}"


def percent_text(share: float | None) -> str:
    return MISSING if share is None else f"{100 * share:.4g}%"


def order_text(order: float | None) -> str:
    return MISSING if order is None else f"{order:.4f}"


def uncertainty_text(uncertainty: float | None) -> str:
    return value_text(uncertainty, _UNCERTAINTY_DIGITS)


def limit_text(limit: float | None, uncertainty: float | None) -> str:
    """The limit, down to the last digit that is printed of its uncertainty."""
    if not (limit and uncertainty) or uncertainty < 2 * ROUND_OFF * abs(limit):
        return value_text(limit)
    if abs(limit) < _ZERO_LIMIT * uncertainty:
        return "0"
    certain_digits = math.floor(math.log10(abs(limit))) - math.floor(math.log10(uncertainty))
    digits = min(max(certain_digits + _UNCERTAINTY_DIGITS, _FEWEST_DIGITS), _MOST_DIGITS)
    return f"{limit:#.{digits}g}".rstrip(".")


def with_uncertainty(limit: float, uncertainty: float) -> str:
    return f"{limit_text(limit, uncertainty)} +/- {uncertainty_text(uncertainty)}"


def next_grid_text(grid: NextGrid) -> str:
    """The words that follow "the next grid": its steps and its cost."""
    seconds = grid.core_seconds
    if seconds is None:
        return f"is {point_text(grid.steps)}"
    if seconds >= 1.5 * _HOUR:
        amount, unit = seconds / _HOUR, "hours"
    elif seconds >= 1.5 * _MINUTE:
        amount, unit = seconds / _MINUTE, "minutes"
    else:
        amount, unit = seconds, "seconds"
    rounded = float(f"{amount:.2g}")
    return f"is {point_text(grid.steps)}, for about {rounded:g} core {unit}"


def heading(result: Result) -> str:
    where = f" at {point_text(result.parameters)}" if result.parameters else ""
    finest = point_text(result.grids[0].steps)
    if result.learned:
        return f"Learned limit{where}; the finest grid's value is a forecast for {finest}."
    return f"Limit from {len(result.grids)} grids{where}; the finest has {finest}."


def summary(result: Result) -> list[tuple[str, ...]]:
    """A header, and a row for each quantity."""
    header = "quantity", "kind", "order", "limit", "+/-", "GCI", "finest grid", "method"
    rows: list[tuple[str, ...]] = [header]
    for name, found in result.quantities.items():
        if len(result.over) > 1 and found.along:
            orders = ", ".join(
                f"{order_text(along.estimate.order)} in {step}"
                for step, along in found.along.items()
            )
        else:
            orders = order_text(found.order)
        rows.append(
            (
                name,
                found.kind,
                orders,
                limit_text(found.limit, found.uncertainty),
                uncertainty_text(found.uncertainty),
                percent_text(found.gci),
                value_text(found.values[0] if found.values else None),
                found.method,
            )
        )
    return rows


def remarks(result: Result) -> list[str]:
    """The sentences that follow the summary."""
    lines = [
        f"{name}: {note}."
        for name, found in result.quantities.items()
        for note in (
            *found.notes,
            *_value_notes(found),
            *_other_method_notes(found),
            *_zero_limit_notes(found),
        )
    ]
    if result.target_met is not None:
        missed = [name for name, found in result.quantities.items() if found.target_met is False]
        lines.append(
            f"The target is NOT met by {', '.join(missed)}." if missed else "The target is met."
        )
    grid = result.next_grid
    if grid and grid.uncertainty:
        gains = ", ".join(f"{name} +/- {amount:.2g}" for name, amount in grid.uncertainty.items())
        lines.append(f"The next grid {next_grid_text(grid)}, and should give {gains}.")
    return [*lines, *(f"Note: {note}." for note in result.notes)]


def _value_notes(found: QuantityResult) -> list[str]:
    """With no limit, the grids' own values are all that the user has to go by."""
    if found.limit is not None or not found.values:
        return []
    return [f"from the finest grid on, the values are {', '.join(map(value_text, found.values))}"]


def _other_method_notes(found: QuantityResult) -> list[str]:
    """With four or more grids, the fit's result, and Celik's if steer gives another limit."""
    notes = []
    for step, along in found.along.items():
        where = f" in {step}" if len(found.along) > 1 else ""
        for other, gives in (
            (along.celik, "the finest three grids give"),
            (along.least_squares, "least squares on all grids gives"),
        ):
            if other is None or other.limit is None or other.uncertainty is None:
                continue
            if other is along.least_squares or other.limit != along.estimate.limit:
                limit = with_uncertainty(other.limit, other.uncertainty)
                notes.append(f"{gives} {limit}{where}, with the order {order_text(other.order)}")
    return notes


def _zero_limit_notes(found: QuantityResult) -> list[str]:
    if found.limit is None or found.uncertainty is None or found.kind == "converged":
        return []
    if found.gci is None or abs(found.limit) < found.uncertainty:
        return ["the limit may be zero, so go by the uncertainty; the GCI is a share of the value"]
    return []
