"""What the next grid would cost and gain, and what the limit leaves out."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from steer.convergence import ladder, richardson
from steer.convergence.design import Design
from steer.convergence.result import Grid, NextGrid, Outcome, Result
from steer.convergence.steps import Step
from steer.series import Array

_USUAL_POWER = 4.0  # of the step, in a run's cost at most: three axes and time


def added(result: Result, design: Design, ratio: float) -> Result:
    result = result.noting(
        *_ignored(result), *_mistaken(result), *_needed(result), remainder(result.over)
    )
    if not design.lines:
        return result
    step = neediest(result, design)
    grid = dict(result.grids[design.lines[step][0]].steps)
    finest = result.over[step].size(grid[design.names[step]])
    for index, each in enumerate(result.over):
        if index == step or design.together:
            span = np.log(design.sizes.max(0) / design.sizes.min(0))
            grid[each.name] = each.refined(grid[each.name], ratio ** (span[index] / span[step]))
    line = design.lines[step]
    apart = line[ladder.spaced(design.sizes[line, step])]
    finer = result.over[step].size(grid[design.names[step]])
    cost = predicted_cost(design.sizes[apart, step], [result.grids[i] for i in apart], finer)
    expected = {
        name: expected_uncertainty(outcome, design.names[step], finest / finer)
        for name, outcome in result.quantities.items()
        if outcome.uncertainty is not None
    }
    return replace(result, next_grid=NextGrid(grid, cost, expected))


def remainder(over: Sequence[Step]) -> str:
    names = " and ".join(step.name for step in over)
    rest = "iteration and modelling errors remain"
    if len(over) > 1:
        return f"the limit is in {names}: {rest}"
    return (
        f"the limit is in {names} alone: the error of any step that was held, such as the time "
        "step, remains and is not in the uncertainty; --over takes several steps, like dx,dt"
    )


def _ignored(result: Result) -> list[str]:
    """A solver that is never given the step seems to have converged."""
    return [
        f"every grid gave the very same values; check that {step.name} reaches the solver"
        for step in result.over
        for lines in [
            [o.along[step.name] for o in result.quantities.values() if step.name in o.along]
        ]
        if lines and all(len(set(line.values)) == 1 for line in lines)
    ]


def _mistaken(result: Result) -> list[str]:
    """Cell counts that are taken for steps seem to diverge."""
    diverges = any(outcome.kind == "divergent" for outcome in result.quantities.values())
    return [
        f"if {step.name} counts cells, write --cells {step.name} --dim D in place of --over"
        for step in result.over
        for values in [[grid.steps[step.name] for grid in result.grids]]
        if diverges and not step.dim and all(v >= 8 and v.is_integer() for v in values)
    ]


def _needed(result: Result) -> list[str]:
    """How fine a grid each missed target would take, at the order seen so far."""
    step, notes = result.over[0], []
    for name, found in result.quantities.items() if len(result.over) == 1 else ():
        if found.target and found.uncertainty and found.order and not found.target_met:
            log_ratio = math.log(found.uncertainty / found.target) / found.order
            if found.kind == "monotone" and log_ratio < math.log(1e6):
                value = step.refined(result.grids[0].steps[step.name], math.exp(log_ratio))
                notes.append(f"{name} should meet its target at about {step.name} = {value:.2g}")
    return notes


def neediest(result: Result, design: Design) -> int:
    """The line that holds most of the uncertainty, of the quantities that miss their targets."""
    outcomes = list(result.quantities.values())
    needs = np.zeros(len(design.lines))
    for outcome in [o for o in outcomes if o.target_met is False] or outcomes:
        for step, along in enumerate(outcome.along.values()):
            part = along.estimate.uncertainty
            needs[step] += 1.0 if part is None else part / (outcome.uncertainty or math.inf)
    return int(needs.argmax())


def expected_uncertainty(outcome: Outcome, step: str, ratio: float) -> float:
    estimate = outcome.along[step].estimate
    gain = 1 - math.pow(ratio, -(estimate.order or 0.0))
    return max((outcome.uncertainty or 0.0) - (estimate.uncertainty or 0.0) * gain, 0.0)


def next_changes(outcome: Outcome, ratio: float) -> list[float]:
    """How much a finer grid should change the quantity, along each step; 0 if that is unknown."""
    return [
        abs(along.values[0] - found.limit) * (1 - ratio**-found.order)
        if found.kind == "monotone" and found.order and found.limit is not None
        else 0.0
        for along in outcome.along.values()
        for found in [along.estimate]
    ]


def predicted_cost(steps: Array, grids: Sequence[Grid], finer: float) -> float | None:
    """In core seconds, as a fixed start-up plus a power of the step. Grids go from fine to coarse.

    That is Richardson's form, with the ladder upside down.
    """
    timed = [(h, g.core_seconds) for h, g in zip(steps, grids, strict=True) if g.core_seconds][:3]
    if len(timed) < 2:
        return None
    h, cost = np.array(timed).T
    power = float(np.clip(np.log(cost[0] / cost[1]) / np.log(h[1] / h[0]), 0, 5))
    if len(cost) < 3 or cost[0] < 1.5 * cost[1]:  # smaller differences may be the clock's noise
        return float(cost[0] * (h[0] / finer) ** power)
    growth = float((cost[0] - cost[1]) / max(cost[1] - cost[2], 1e-3 * cost[1]))
    power = max(min(richardson.observed_order(1 / h[::-1], growth) or 0.0, _USUAL_POWER), power)
    work = (cost[0] - cost[1]) / (1 - (h[0] / h[1]) ** power)
    return float(cost[0] + work * ((h[0] / finer) ** power - 1))
