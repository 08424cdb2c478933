"""A result in words and in cells of text."""

import math

from steer.convergence.ladder import ROUND_OFF
from steer.convergence.result import NextGrid, Outcome, Result
from steer.series import Point

NONE = "-"


def phrase(point: Point) -> str:
    return ", ".join(f"{name}={plain(value)}" for name, value in point.items())


def plain(value: float | str | None, digits: int = 12) -> str:
    if value is None:
        return NONE
    return value if isinstance(value, str) else f"{value:.{digits}g}"


def percent(share: float | None) -> str:
    return NONE if share is None else f"{100 * share:.4g}%"


def order_of(order: float | None) -> str:
    return NONE if order is None else f"{order:.4f}"


def to_its_bar(limit: float | None, uncertainty: float | None) -> str:
    """To the uncertainty's third digit, and to five of its own unless it is zero beside that."""
    if not (limit and uncertainty) or uncertainty < 2 * ROUND_OFF * abs(limit):
        return plain(limit)
    if abs(limit) < 1e-6 * uncertainty:
        return "0"
    digits = math.floor(math.log10(abs(limit))) - math.floor(math.log10(uncertainty)) + 3
    return f"{limit:#.{min(max(digits, 5), 15)}g}".rstrip(".")


def with_bar(limit: float, uncertainty: float) -> str:
    return f"{to_its_bar(limit, uncertainty)} +/- {uncertainty:.3g}"


def cost_phrase(grid: NextGrid) -> str:
    seconds = grid.core_seconds
    if seconds is None:
        return f"is {phrase(grid.steps)}"
    size, unit = (3600, "hours") if seconds >= 5400 else (60, "minutes")
    size, unit = (size, unit) if seconds >= 90 else (1, "seconds")
    return f"is {phrase(grid.steps)}, for about {float(f'{seconds / size:.2g}'):g} core {unit}"


def heading(result: Result) -> str:
    where = f" at {phrase(result.parameters)}" if result.parameters else ""
    finest = phrase(result.grids[0].steps)
    if result.learned:
        return f"Learned limit{where}; the finest grid's value is a forecast for {finest}."
    return f"Limit from {len(result.grids)} grids{where}; the finest has {finest}."


def summary(result: Result) -> list[tuple[str, ...]]:
    """A header, and a row for each quantity."""
    header = "quantity", "kind", "order", "limit", "+/-", "GCI", "finest grid", "method"
    rows: list[tuple[str, ...]] = [header]
    for name, found in result.quantities.items():
        orders = [order_of(along.estimate.order) for along in found.along.values()]
        named = [f"{order} in {step}" for order, step in zip(orders, found.along, strict=True)]
        rows.append(
            (
                name,
                found.kind,
                ", ".join(named) if len(result.over) > 1 and named else order_of(found.order),
                to_its_bar(found.limit, found.uncertainty),
                plain(found.uncertainty, 3),
                percent(found.gci),
                plain(found.values[0] if found.values else None),
                found.method,
            )
        )
    return rows


def remarks(result: Result) -> list[str]:
    lines = [
        f"{name}: {note}."
        for name, found in result.quantities.items()
        for note in (*found.notes, *_other_procedures(found), *_no_index(found))
    ]
    if result.target_met is not None:
        missed = [name for name, found in result.quantities.items() if found.target_met is False]
        lines.append(
            f"The target is NOT met by {', '.join(missed)}." if missed else "The target is met."
        )
    if (grid := result.next_grid) and grid.uncertainty:
        gains = ", ".join(f"{name} +/- {bar:.2g}" for name, bar in grid.uncertainty.items())
        lines.append(f"The next grid {cost_phrase(grid)}, and should give {gains}.")
    return [*lines, *(f"Note: {note}." for note in result.notes)]


def _other_procedures(found: Outcome) -> list[str]:
    """With four or more grids, the published procedure that was not chosen."""
    lines = []
    for step, along in found.along.items():
        by_fit = along.estimate.method == "least squares"
        other = along.celik if by_fit else along.least_squares
        if other and other.limit is not None and other.uncertainty is not None:
            what = "the finest three grids give" if by_fit else "least squares on all grids gives"
            where = f" in {step}" if len(found.along) > 1 else ""
            bar = with_bar(other.limit, other.uncertainty)
            lines.append(f"{what} {bar}{where}, with the order {order_of(other.order)}")
    return lines


def _no_index(found: Outcome) -> list[str]:
    if found.limit is None or found.uncertainty is None or found.kind == "converged":
        return []
    if found.gci is None or abs(found.limit) < found.uncertainty:
        return ["the limit may be zero, so go by the uncertainty; the GCI is a share of the value"]
    return []
