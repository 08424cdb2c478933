"""A convergence study from a table: one row for each grid."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import adapters
from adapters import Sheet
from adapters.tables.dialect import MEAN_WORDS, STATISTIC_WORDS, SUM_WORDS
from steer.convergence import advice, columns, steps
from steer.convergence.methods import several_steps
from steer.convergence.methods.one_step import ROUND_OFF
from steer.convergence.request import ConvergenceRequest
from steer.convergence.result import Result, ResultGrid, UnusableGrids
from steer.convergence.steps import GridStep
from steer.errors import SteerError
from steer.series import Array

MOST_GRIDS = 200
MOST_COLUMNS = 200
LARGEST = 1e100  # squares and ratios of larger numbers overflow
_SUM_ROUNDING, _MEAN_ROUNDING = 1e-3, 0.02
_SUMMARY = re.compile(f"(?i)({SUM_WORDS}|{MEAN_WORDS}|{STATISTIC_WORDS}):?")
_REFERENCE = re.compile(r"(?i)extrap|richardson|limit|exact|analyt|exp(\b|er)|ref(\b|er)|benchmark")


def converge(path: Path, request: ConvergenceRequest) -> Result:
    sheet = adapters.read_sheet(path)
    if len(sheet.columns) > MOST_COLUMNS or len(sheet) > MOST_GRIDS:
        raise SteerError(
            f"{path}: a table may have {MOST_GRIDS} rows and {MOST_COLUMNS} columns; "
            "give one row for each grid"
        )
    sheet, other_rows = _without_references(sheet, request)
    grids = np.column_stack([_steps(sheet, step) for step in request.over])  # row, step
    sizes = steps.sizes(request.over, grids.tolist())
    names, left_out = _quantities(sheet, request, sizes)
    values = np.column_stack([_numbers(sheet, name) for name in names])  # row, quantity
    _refuse_total(sheet, grids, values)
    rows = _distinct_rows(sheet, request, grids, values, names)
    grids, sizes, values = grids[rows], sizes[rows], values[rows]
    try:
        layout = several_steps.arrange(request.step_names, sizes, request.stated_orders)
    except UnusableGrids as fault:
        raise SteerError(f"{path}: {fault}") from None
    result = Result(
        over=request.over,
        grids=[
            ResultGrid(dict(zip(request.step_names, grid, strict=True))) for grid in grids.tolist()
        ],
        quantities={
            name: several_steps.estimate(layout, column)
            for name, column in zip(names, values.T, strict=True)
        },
        notes=(*layout.notes, *other_rows, *left_out),
    )
    return advice.with_advice(request.with_targets(result), layout, request.ratio)


def _without_references(sheet: Sheet, request: ConvergenceRequest) -> tuple[Sheet, list[str]]:
    """The table without rows like `experiment` that have no step, and a note on each of those."""
    labels, step = sheet.text(sheet.columns[0]), request.step_names[0]
    rows = [
        row
        for row, cell in enumerate(sheet.text(step) if sheet.has(step) else ())
        if _REFERENCE.match(labels[row]) and not re.match(r"[\d.,]*[1-9]", cell)
    ]
    if len(rows) == len(sheet):
        return sheet, []
    return sheet.without(rows), [
        f"the row {labels[row]!r} is no grid, so it is left out" for row in rows
    ]


def _steps(sheet: Sheet, step: GridStep) -> Array:
    name = step.name
    if not sheet.has(name) and name in sheet.text(sheet.columns[0]):
        raise SteerError(f"{sheet.path}: {name} is a row; turn the table, so that each grid is one")
    if not sheet.has(name):
        raise SteerError(
            f"{sheet.path}: there is no column {name!r} among {', '.join(sheet.columns)}; name the "
            "step with --over COLUMN, or the count of cells with --cells COLUMN --dim D"
        )
    values = sheet.counts(name, step.dim) if step.dim else sheet.numbers(name)
    is_usable = (values >= 1 / LARGEST) & (values <= LARGEST)
    if not is_usable.all():
        row = int(is_usable.argmin())
        raise SteerError(
            f"{sheet.where(row)}: {name} is {values[row]:g}, which is no grid's step or count of "
            "cells; mend or remove that row"
        )
    return values


def _numbers(sheet: Sheet, name: str) -> Array:
    values = sheet.numbers(name)
    row = int(np.abs(values).argmax())
    if abs(values[row]) > LARGEST:
        raise SteerError(
            f"{sheet.where(row)}: {name} is {values[row]:g}; remove the row if that run blew up, "
            "or else use a larger unit"
        )
    return values


def _quantities(
    sheet: Sheet, request: ConvergenceRequest, sizes: Array
) -> tuple[list[str], list[str]]:
    """The columns to extrapolate, and a note on each other one. One that is asked for is taken."""
    used = {sheet.find(name) for name in request.step_names}
    others = [name for name in sheet.columns if name and name not in used]
    wanted = request.wanted_quantities(others, sheet.path)
    why_not = {
        name: "" if request.names(name) else columns.why_no_result(sheet, name, sizes)
        for name in wanted
    }
    notes = [f"{name!r} {why}, so it is left out" for name, why in why_not.items() if why]
    if len(notes) == len(wanted):
        raise SteerError(
            f"{sheet.path}: no column besides {', '.join(request.step_names)} holds results"
            f"{''.join(f'; {note}' for note in notes)}; add one, or name it with --quantity"
        )
    return [name for name in wanted if not why_not[name]], notes


def _refuse_total(sheet: Sheet, grids: Array, values: Array) -> None:
    """A row of sums or means would pass for a grid, if its label is none or in another language."""
    numbers = np.column_stack([grids, values])
    is_sum = np.isclose(numbers[-1], numbers[:-1].sum(0), rtol=_SUM_ROUNDING, atol=0)
    is_mean = np.isclose(numbers[-1], numbers.mean(0), rtol=_MEAN_ROUNDING, atol=0)
    is_named_so = _SUMMARY.fullmatch(sheet.text(sheet.columns[0])[-1])
    if is_named_so or (len(sheet) > 3 and (is_sum.all() or is_mean.all())):
        raise SteerError(
            f"{sheet.where(len(sheet) - 1)}: this row looks like a Total or a mean, not a grid; "
            "remove it or, if it is a grid, move it up"
        )


def _distinct_rows(
    sheet: Sheet, request: ConvergenceRequest, grids: Array, values: Array, names: Sequence[str]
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
                f"{sheet.where(row)}: {which} is repeated, with different "
                f"{names[differs.argmax()]}; keep one row or, if another step differs between "
                "them, name both, like --over dx,dt"
            )
    return sorted(first_row.values(), key=lambda row: steps.fineness(request.over, grids[row]))
