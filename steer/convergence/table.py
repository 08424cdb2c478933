"""A convergence study from a table: one row for each grid."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

import adapters
from adapters import Sheet, is_numeral
from steer.convergence import advice, steps
from steer.convergence.methods import several_steps
from steer.convergence.methods.one_step import ROUND_OFF
from steer.convergence.request import ConvergenceRequest
from steer.convergence.result import Result, ResultGrid, UnusableGrids
from steer.errors import SteerError
from steer.series import Array

MOST_GRIDS = 200
MOST_COLUMNS = 200
LARGEST = 1e100  # squares and ratios of larger numbers overflow


def converge(path: Path, request: ConvergenceRequest) -> Result:
    sheet = adapters.read_sheet(path)
    if len(sheet.columns) > MOST_COLUMNS or len(sheet.text(sheet.columns[0])) > MOST_GRIDS:
        raise SteerError(
            f"{path}: a table may have {MOST_GRIDS} rows and {MOST_COLUMNS} columns; "
            "give one row for each grid"
        )
    grids = np.column_stack([_steps(sheet, name) for name in request.step_names])  # row, step
    names, labels = _quantities(sheet, request)
    values = np.column_stack([_numbers(sheet, name) for name in names])  # row, quantity
    rows = _distinct_rows(path, request, grids, values, names)
    grids, values = grids[rows], values[rows]
    sizes = steps.sizes(request.over, grids.tolist())
    try:
        layout = several_steps.arrange(request.step_names, sizes, request.stated_orders)
    except UnusableGrids as fault:
        raise SteerError(f"{path}: {fault}") from None
    left_out = [f"{name!r} holds no numbers, so it is left out" for name in labels]
    result = Result(
        over=request.over,
        grids=[
            ResultGrid(dict(zip(request.step_names, grid, strict=True))) for grid in grids.tolist()
        ],
        quantities={
            name: several_steps.estimate(layout, column)
            for name, column in zip(names, values.T, strict=True)
        },
        notes=(*layout.notes, *left_out),
    )
    return advice.with_advice(request.with_targets(result), layout, request.ratio)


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
    row = np.abs(values).argmax()
    if abs(values[row]) > LARGEST:
        raise SteerError(
            f"{sheet.path}: {name} is {values[row]:g} in row {row + 1} under "
            "the header; remove the row if that run blew up, or else use a larger unit"
        )
    return values


def _quantities(sheet: Sheet, request: ConvergenceRequest) -> tuple[list[str], list[str]]:
    """The columns to extrapolate, and those that only label the rows."""
    used = {adapters.cells.find_name(name, sheet.columns) for name in request.step_names}
    others = [name for name in sheet.columns if name and name not in used]
    wanted = request.wanted_quantities(others, sheet.path)
    labels = [name for name in wanted if not any(map(is_numeral, sheet.text(name)))]
    if len(labels) == len(wanted):
        raise SteerError(
            f"{sheet.path}: no column besides {', '.join(request.step_names)} holds plain numbers; "
            "add one for each quantity, with its unit in the header and not in the cells"
        )
    return [name for name in wanted if name not in labels], labels


def _distinct_rows(
    path: Path, request: ConvergenceRequest, grids: Array, values: Array, names: Sequence[str]
) -> list[int]:
    """The rows from fine to coarse. A row that is there twice counts once."""
    first_row: dict[steps.GridValues, int] = {}
    for row, grid in enumerate(map(tuple, grids.tolist())):
        other = first_row.setdefault(grid, row)
        differs = ~np.isclose(values[row], values[other], rtol=ROUND_OFF, atol=0)
        if differs.any():
            which = ", ".join(
                f"{name} = {value:g}" for name, value in zip(request.step_names, grid, strict=True)
            )
            raise SteerError(
                f"{path}: {which} is repeated, in rows {other + 1} and {row + 1} under the header, "
                f"with different {names[differs.argmax()]}; keep one or, if another step differs "
                "between them, name both, like --over dx,dt"
            )
    return sorted(first_row.values(), key=lambda row: steps.fineness(request.over, grids[row]))
