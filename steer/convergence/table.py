"""A convergence study from a table: one row a grid."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import asdict

import adapters
from adapters import Sheet, is_numeral
from steer.convergence import design, ladder, outlook, steps
from steer.convergence.estimate import Unfit
from steer.convergence.request import Request
from steer.convergence.result import Grid, Outcome, Result
from steer.errors import SteerError
from steer.series import Array

MOST_GRIDS = 200
MOST_COLUMNS = 200
LARGEST = 1e100  # squares and ratios of larger numbers overflow


def converge(path: Path, request: Request) -> Result:
    sheet = adapters.read_sheet(path)
    if len(sheet.columns) > MOST_COLUMNS or len(sheet.text(sheet.columns[0])) > MOST_GRIDS:
        raise SteerError(
            f"{path}: a table may have {MOST_GRIDS} rows and {MOST_COLUMNS} columns; "
            "give one row for each grid"
        )
    grids = np.column_stack([_steps(sheet, name) for name in request.names])
    names, skipped = _quantities(sheet, request)
    values = np.column_stack([_numbers(sheet, name) for name in names])
    rows = _distinct(path, request, grids, values, names)
    grids, values = grids[rows], values[rows]
    try:
        plan = design.arranged(
            request.names, steps.sizes(request.over, grids.tolist()), request.formal
        )
    except Unfit as fault:
        raise SteerError(f"{path}: {fault}") from None
    quantities = {}
    for name, column in zip(names, values.T, strict=True):
        estimate, along = design.judge(plan, column)
        quantities[name] = Outcome(**asdict(estimate), values=column.tolist(), along=along)
    result = Result(
        over=request.over,
        grids=[Grid(dict(zip(request.names, grid, strict=True))) for grid in grids.tolist()],
        quantities=quantities,
        notes=(*plan.notes, *(f"{name!r} holds no numbers, so it is left out" for name in skipped)),
    )
    return outlook.added(request.with_targets(result), plan, request.ratio)


def _steps(sheet: Sheet, name: str) -> Array:
    if not sheet.has(name):
        raise SteerError(
            f"{sheet.path}: there is no column {name!r} among {', '.join(sheet.columns)}; name the "
            "step with --over COLUMN, or the count of cells with --cells COLUMN --dim D"
        )
    values = _numbers(sheet, name)
    if values.min() < 1 / LARGEST:
        raise SteerError(
            f"{sheet.path}: {name} is {values.min():g} in row {values.argmin() + 1} under the "
            "header; a step or a count of cells is above zero, so mend or remove that row"
        )
    return values


def _numbers(sheet: Sheet, name: str) -> Array:
    values = sheet.numbers(name)
    if (size := np.abs(values)).max() > LARGEST:
        raise SteerError(
            f"{sheet.path}: {name} is {values[size.argmax()]:g} in row {size.argmax() + 1} under "
            "the header; remove the row if that run blew up, or else use a larger unit"
        )
    return values


def _quantities(sheet: Sheet, request: Request) -> tuple[list[str], list[str]]:
    """The columns to extrapolate, and those that only label the rows."""
    used = {adapters.cells.spelt(name, sheet.columns) for name in request.names}
    others = [name for name in sheet.columns if name and name not in used]
    wanted = request.among(others, sheet.path)
    labels = [name for name in wanted if not any(map(is_numeral, sheet.text(name)))]
    if len(labels) == len(wanted):
        raise SteerError(
            f"{sheet.path}: no column besides {', '.join(request.names)} holds plain numbers; "
            "add one for each quantity, with its unit in the header and not in the cells"
        )
    return [name for name in wanted if name not in labels], labels


def _distinct(
    path: Path, request: Request, grids: Array, values: Array, names: Sequence[str]
) -> list[int]:
    """The rows from fine to coarse. A row that is there twice counts once."""
    first: dict[tuple[float, ...], int] = {}
    for row, grid in enumerate(map(tuple, grids.tolist())):
        other = first.setdefault(grid, row)
        differs = ~np.isclose(values[row], values[other], rtol=ladder.ROUND_OFF, atol=0)
        if differs.any():
            which = ", ".join(f"{n} = {x:g}" for n, x in zip(request.names, grid, strict=True))
            raise SteerError(
                f"{path}: {which} is repeated, in rows {other + 1} and {row + 1} under the header, "
                f"with different {names[differs.argmax()]}; keep one or, if another step differs "
                "between them, name both, like --over dx,dt"
            )
    return sorted(first.values(), key=lambda row: steps.fineness(request.over, grids[row]))
