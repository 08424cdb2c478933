"""Advice that goes with a result: likely mistakes, and what the next grid would cost and gain."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from steer.convergence.methods import richardson
from steer.convergence.methods.several_steps import GridLayout
from steer.convergence.result import NextGrid, QuantityResult, Result, ResultGrid
from steer.convergence.steps import GridStep
from steer.series import Array

_FEWEST_CELLS = 8  # whole numbers from here up look like counts of cells
_MOST_REFINEMENT = 1e6  # no grid is suggested that is this many times finer
# A run's cost is taken to grow as a power of 1 / step.
_USUAL_COST_POWER = 4.0  # at most: three axes and time
_HIGHEST_COST_POWER = 5
_CLEAR_COST_RATIO = 1.5  # smaller differences may be the clock's noise
_LEAST_COST_CHANGE = 1e-3  # of a cost; it keeps a ratio of changes finite


def with_advice(result: Result, layout: GridLayout, ratio: float) -> Result:
    """Add notes and, if the grids make ladders, the next grid: `ratio` times finer."""
    result = result.with_notes(
        *_unused_step_notes(result),
        *_cell_count_notes(result),
        *_missed_target_notes(result),
        remaining_errors_note(result.over),
    )
    if not layout.ladders:
        return result
    return replace(result, next_grid=_next_grid(result, layout, ratio))


def remaining_errors_note(over: Sequence[GridStep]) -> str:
    """Say which errors the limit still has."""
    names = " and ".join(step.name for step in over)
    if len(over) > 1:
        return f"the limit is in {names}: iteration and modelling errors remain"
    return (
        f"the limit is in {names} alone: the error of any step that was held, such as the time "
        "step, remains and is not in the uncertainty; --over takes several steps, like dx,dt"
    )


def _unused_step_notes(result: Result) -> list[str]:
    """A solver that is never given the step seems to have converged."""
    notes = []
    for step in result.over:
        name = step.name
        ladders = [found.along[name] for found in result.quantities.values() if name in found.along]
        if ladders and all(len(set(ladder.values)) == 1 for ladder in ladders):
            notes.append(
                f"every grid gave the very same values; check that {name} reaches the solver"
            )
    return notes


def _cell_count_notes(result: Result) -> list[str]:
    """Counts of cells that are taken for sizes seem to diverge."""
    if all(found.kind != "divergent" for found in result.quantities.values()):
        return []
    notes = []
    for step in result.over:
        values = [grid.steps[step.name] for grid in result.grids]
        if not step.dim and all(value >= _FEWEST_CELLS and value.is_integer() for value in values):
            notes.append(
                f"if {step.name} counts cells, write --cells {step.name} --dim D in place of --over"
            )
    return notes


def _missed_target_notes(result: Result) -> list[str]:
    """How fine a grid each missed target would take, at the order seen so far."""
    if len(result.over) > 1:
        return []
    step, notes = result.over[0], []
    for name, found in result.quantities.items():
        if found.target_met or not (found.target and found.uncertainty and found.order):
            continue
        log_ratio = math.log(found.uncertainty / found.target) / found.order
        if found.kind == "monotone" and log_ratio < math.log(_MOST_REFINEMENT):
            value = step.refined(result.grids[0].steps[step.name], math.exp(log_ratio))
            notes.append(f"{name} should meet its target at about {step.name} = {value:.2g}")
    return notes


def _next_grid(result: Result, layout: GridLayout, ratio: float) -> NextGrid:
    chosen = step_to_refine(result, layout)
    step = result.over[chosen]
    finest = result.grids[layout.ladders[chosen][0]].steps
    finer = dict(finest)
    spans = np.log(layout.sizes.max(0) / layout.sizes.min(0))  # step
    for index, each in enumerate(result.over):
        if index == chosen or layout.refined_together:
            own_ratio = ratio ** (spans[index] / spans[chosen])
            finer[each.name] = each.refined(finest[each.name], own_ratio)
    finest_size, finer_size = step.size(finest[step.name]), step.size(finer[step.name])
    ladder = layout.well_spaced(chosen)
    grids = [result.grids[index] for index in ladder]
    cost = predicted_cost(layout.sizes[ladder, chosen], grids, finer_size)
    expected = {
        name: _expected_uncertainty(found, step.name, finest_size / finer_size)
        for name, found in result.quantities.items()
        if found.uncertainty is not None
    }
    return NextGrid(finer, cost, expected)


def step_to_refine(result: Result, layout: GridLayout) -> int:
    """The step that holds most of the uncertainty, of the quantities that miss their targets."""
    quantities = list(result.quantities.values())
    missed = [found for found in quantities if found.target_met is False]
    shares = np.zeros(len(layout.ladders))
    for found in missed or quantities:
        for step, along in enumerate(found.along.values()):
            part = along.estimate.uncertainty
            shares[step] += 1.0 if part is None else part / (found.uncertainty or math.inf)
    return int(shares.argmax())


def _expected_uncertainty(found: QuantityResult, step_name: str, ratio: float) -> float:
    estimate = found.along[step_name].estimate
    gain = 1 - math.pow(ratio, -(estimate.order or 0.0))
    return max((found.uncertainty or 0.0) - (estimate.uncertainty or 0.0) * gain, 0.0)


def expected_changes(found: QuantityResult, ratio: float) -> list[float]:
    """How much a finer grid should change the quantity, along each step; 0 if that is unknown."""
    changes = []
    for along in found.along.values():
        estimate = along.estimate
        if estimate.kind == "monotone" and estimate.order and estimate.limit is not None:
            changes.append(abs(along.values[0] - estimate.limit) * (1 - ratio**-estimate.order))
        else:
            changes.append(0.0)
    return changes


def predicted_cost(sizes: Array, grids: Sequence[ResultGrid], finer_size: float) -> float | None:
    """The core seconds of a finer grid, as a fixed start-up plus a power of the step.

    Grids go from fine to coarse. The cost has Richardson's form, with the ladder upside down.
    """
    timed = [
        (size, grid.core_seconds)
        for size, grid in zip(sizes, grids, strict=True)
        if grid.core_seconds
    ]
    if len(timed) < 2:
        return None
    h, cost = np.array(timed[:3]).T
    power = float(np.clip(np.log(cost[0] / cost[1]) / np.log(h[1] / h[0]), 0, _HIGHEST_COST_POWER))
    if len(cost) < 3 or cost[0] < _CLEAR_COST_RATIO * cost[1]:
        return float(cost[0] * (h[0] / finer_size) ** power)
    growth = float((cost[0] - cost[1]) / max(cost[1] - cost[2], _LEAST_COST_CHANGE * cost[1]))
    power_after_start_up = richardson.observed_order(1 / h[::-1], growth) or 0.0
    power = max(min(power_after_start_up, _USUAL_COST_POWER), power)
    work = (cost[0] - cost[1]) / (1 - (h[0] / h[1]) ** power)  # the finest grid's, after start-up
    return float(cost[0] + work * ((h[0] / finer_size) ** power - 1))
