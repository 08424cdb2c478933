"""How grids with one or more steps make up ladders, and the limit in all steps at once.

The errors of different steps are taken to add: f = limit + a dx^p + b dt^q.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import asdict
from numpy.typing import NDArray
from scipy import optimize

from steer.convergence.methods import least_squares, one_step
from steer.convergence.methods.least_squares import LOWEST_PLAUSIBLE_ORDER, PowerFit
from steer.convergence.methods.richardson import LOWEST_ORDER, SAFETY
from steer.convergence.result import (
    AlongStep,
    Estimate,
    Kind,
    QuantityResult,
    UnusableGrids,
    share,
)
from steer.convergence.steps import SAME_SIZE
from steer.series import Array

StatedOrders = Sequence[float | None]  # for each step
Indices = NDArray[np.intp]

_WORST_FIRST: tuple[Kind, ...] = ("divergent", "oscillatory", "monotone", "converged")
_IN_PROPORTION = 0.02  # in the logarithm: how far steps that are refined together may stray
_STARTING_ORDERS = (1.0, 2.0, -0.5)
_ORDER_BOUNDS = (-2, 8)
# A step has an effect if its term spans more than both of these.
_EFFECT_IN_DEVIATIONS = 3  # of the values about the fit
_EFFECT_IN_SPANS = 1e-6  # of the values


@dataclass(frozen=True)
class GridLayout:
    """A set of grids, sorted into a ladder for each step. Scattered grids have no ladders."""

    step_names: tuple[str, ...]
    sizes: Array  # grid, step
    stated_orders: tuple[float | None, ...]  # for each ladder
    ladders: tuple[Indices, ...]  # each lists its grids, from fine to coarse
    shared_grid: int  # the one that is on every ladder
    notes: tuple[str, ...] = ()

    @property
    def refined_together(self) -> bool:
        """Whether several steps were refined in proportion, and so make one ladder."""
        return len(self.ladders) == 1 and len(self.step_names) > 1

    def well_spaced(self, step: int) -> Indices:
        """That step's ladder, without the grids that are too close to a finer one."""
        ladder = self.ladders[step]
        return ladder[one_step.well_spaced(self.sizes[ladder, step])]


def arrange(step_names: Sequence[str], sizes: Array, stated_orders: StatedOrders) -> GridLayout:
    """Find the ladders among distinct grids. Raise UnusableGrids if they can show no limit."""
    names, orders = tuple(step_names), tuple(stated_orders)
    by_first_step = np.argsort(sizes[:, 0])
    if len(names) == 1:
        notes = one_step.check(sizes[by_first_step, 0], orders[0])
        return GridLayout(names, sizes, orders, (by_first_step,), int(by_first_step[0]), notes)
    for name, column, order in zip(names, sizes.T, orders, strict=True):
        if not one_step.is_ladder(np.sort(column), order):
            raise UnusableGrids(
                f"{name} takes too few different values; give three, or two and --order, "
                f"or leave {name} out of --over"
            )
    finest_first = np.argsort(np.log(sizes).sum(1)).tolist()
    for grid in finest_first:
        ladders = _ladders_through(grid, sizes, orders)
        if ladders:
            return GridLayout(names, sizes, orders, ladders, grid)
    powers = _powers_of_first_step(sizes)
    if powers:
        stated = [order * power for order, power in zip(orders, powers, strict=True) if order]
        lowest = min(stated, default=None)
        note = (
            f"{' and '.join(names)} were refined together, so there is one order, in {names[0]}; "
            "refine one at a time to tell their errors apart"
        )
        return GridLayout(names, sizes, (lowest,), (by_first_step,), int(by_first_step[0]), (note,))
    if len(sizes) <= _unknowns(len(names)):
        raise UnusableGrids(
            f"these {len(sizes)} grids do not tell the errors of {' and '.join(names)} apart; "
            "from the finest grid, coarsen each step twice while the others stay"
        )
    return GridLayout(names, sizes, orders, (), finest_first[0])


def _unknowns(steps: int) -> int:
    """The limit, and a factor and an order for each step."""
    return 1 + 2 * steps


def _ladders_through(grid: int, sizes: Array, stated_orders: StatedOrders) -> tuple[Indices, ...]:
    """A ladder in each step that holds this grid; none unless every step has one."""
    same = np.isclose(sizes, sizes[grid], rtol=SAME_SIZE, atol=0)  # grid, step
    ladders = []
    for step, order in enumerate(stated_orders):
        others_held = np.flatnonzero(np.delete(same, step, 1).all(1))
        ladder = others_held[np.argsort(sizes[others_held, step])]
        if not one_step.is_ladder(sizes[ladder, step], order):
            return ()
        ladders.append(ladder)
    return tuple(ladders)


def _powers_of_first_step(sizes: Array) -> list[float]:
    """What power of the first step each one is, if they all shrink together like that."""
    logs = np.log(sizes) - np.log(sizes).mean(0)
    powers = logs[:, 0] @ logs / (logs[:, 0] @ logs[:, 0])
    fits = np.abs(logs - np.outer(logs[:, 0], powers)).max() < _IN_PROPORTION
    return list(map(float, powers)) if fits and powers.min() > 0 else []


def estimate(layout: GridLayout, values: Array) -> QuantityResult:
    """The limit in all steps of one value for each grid, and how it is approached along each."""
    if layout.ladders:
        overall, along = _from_ladders(layout, values)
    else:
        overall, along = _from_scattered_grids(layout, values)
    return QuantityResult(**asdict(overall), values=values.tolist(), along=along)


def _from_ladders(layout: GridLayout, values: Array) -> tuple[Estimate, dict[str, AlongStep]]:
    along = {}
    for step, ladder in enumerate(layout.ladders):
        sizes = layout.sizes[ladder, step]
        found = one_step.estimate(sizes, values[ladder], layout.stated_orders[step])
        along[layout.step_names[step]] = AlongStep(
            sizes.tolist(), values[ladder].tolist(), found.best, found.celik, found.least_squares
        )
    if len(along) == 1:
        return along[layout.step_names[0]].estimate, along
    return _sum_over_steps(layout, float(values[layout.shared_grid]), along), along


def _sum_over_steps(layout: GridLayout, shared: float, along: dict[str, AlongStep]) -> Estimate:
    """Add each step's correction to `shared`, the value on the grid that the ladders share."""
    parts = [each.estimate for each in along.values()]
    kind = min((part.kind for part in parts), key=_WORST_FIRST.index)
    notes = tuple(
        f"in {name}, {note}" for name, each in along.items() for note in each.estimate.notes
    )
    corrections = [part.limit - shared for part in parts if part.limit is not None]
    if len(corrections) < len(parts):
        return Estimate(kind=kind, notes=notes)
    uncertainty = sum(part.uncertainty or 0.0 for part in parts)
    second, largest = sorted(map(abs, corrections))[-2:]
    shared_is_finest = all(ladder[0] == layout.shared_grid for ladder in layout.ladders)
    if largest and not shared_is_finest:
        # Each step's error was measured where the others' were large, and may scale with them.
        uncertainty += SAFETY * largest * second / max(abs(shared), largest)
    gcis = [part.gci for part in parts if part.gci is not None]
    return Estimate(
        kind=kind,
        method=parts[0].method,
        order=parts[0].order,
        limit=shared + math.fsum(corrections),
        uncertainty=uncertainty,
        gci=sum(gcis) if len(gcis) == len(parts) else None,
        notes=notes,
    )


def _from_scattered_grids(
    layout: GridLayout, values: Array
) -> tuple[Estimate, dict[str, AlongStep]]:
    """Eça and Hoekstra's fit and uncertainty, with one term for each step."""
    noise = one_step.round_off(values)
    if np.ptp(values) <= noise:
        return one_step.converged(values, noise), {}
    finest_first = np.argsort(np.log(layout.sizes).sum(1))
    sizes, values = layout.sizes[finest_first], values[finest_first]
    shares = sizes / sizes.max(0)
    orders, fit = _fit_free_orders(shares, values)
    factors = np.linalg.lstsq(shares**orders, fit.fitted - fit.limit)[0]
    errors = factors * shares**orders  # grid, step
    least_effect = max(_EFFECT_IN_DEVIATIONS * fit.deviation, _EFFECT_IN_SPANS * np.ptp(values))
    has_effect = np.ptp(errors, axis=0) > least_effect  # step
    if (orders[has_effect] < LOWEST_ORDER).any() or not has_effect.any():
        return Estimate(kind="divergent", method="least squares", notes=(one_step.NO_LIMIT,)), {}
    # The steps' errors may cancel on the finest grid by chance, so their sizes are added.
    finest_error = float(np.abs(errors[0]).sum())
    plausible = bool((orders[has_effect] >= LOWEST_PLAUSIBLE_ORDER).all())
    uncertainty = least_squares.uncertainty_of(finest_error, fit, values, plausible)
    along = {}
    for step in np.flatnonzero(has_effect):
        rows = np.argsort(shares[:, step])
        without_other_steps = values - errors.sum(1) + errors[:, step]
        found = Estimate(
            kind="monotone",
            method="least squares",
            order=float(orders[step]),
            limit=fit.limit,
            uncertainty=uncertainty,
            gci=share(uncertainty, float(values[0])),
        )
        along[layout.step_names[step]] = AlongStep(
            sizes[rows, step].tolist(), without_other_steps[rows].tolist(), found
        )
    return next(iter(along.values())).estimate, along


def _fit_free_orders(shares: Array, values: Array) -> tuple[Array, PowerFit]:
    """Each step's order, and the fit. `shares` (grid, step) are of each step's coarsest size."""
    steps, weights = shares.shape[1], np.ones(len(values))

    def fit(orders: Array) -> PowerFit:
        return least_squares.fit_terms(shares**orders, values, weights, _unknowns(steps), orders[0])

    def residuals(orders: Array) -> Array:
        return np.asarray((fit(orders).fitted - values) / np.ptp(values))

    attempts = [
        optimize.least_squares(residuals, np.full(steps, start), bounds=_ORDER_BOUNDS, gtol=1e-14)
        for start in _STARTING_ORDERS
    ]
    orders = min(attempts, key=lambda attempt: attempt.cost).x
    return orders, fit(orders)
