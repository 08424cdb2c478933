"""How grids with one or more steps make up ladders, and the limit in all steps at once.

The errors of different steps are taken to add: f = limit + a dx^p + b dt^q.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares as optimise

from steer.convergence import ladder, least_squares
from steer.convergence.estimate import SAFETY, Estimate, Kind, Unfit, share
from steer.convergence.least_squares import LOWEST_PLAUSIBLE, Fit
from steer.convergence.result import Along
from steer.convergence.richardson import LOWEST_ORDER
from steer.series import Array

Orders = Sequence[float | None]  # as the user stated them, for each step
_WORST_FIRST: tuple[Kind, ...] = ("divergent", "oscillatory", "monotone", "converged")


@dataclass(frozen=True)
class Design:
    """Each line is a ladder in one step. They cross at the corner; scattered grids have none."""

    names: tuple[str, ...]
    sizes: Array  # grid, step
    formal: tuple[float | None, ...]
    lines: tuple[NDArray[np.intp], ...]  # grids, fine to coarse
    corner: int
    notes: tuple[str, ...] = ()

    @property
    def together(self) -> bool:
        """Whether several steps were refined in proportion, and so make one ladder."""
        return len(self.lines) == 1 < len(self.names)


def arranged(names: Sequence[str], sizes: Array, formal: Orders) -> Design:
    """The grids must be distinct. Raises Unfit if they show no limit."""
    given = tuple(names), sizes, tuple(formal)
    if len(names) == 1:
        line = np.argsort(sizes[:, 0])
        return Design(*given, (line,), int(line[0]), ladder.check(sizes[line, 0], formal[0]))
    for name, column, order in zip(names, sizes.T, formal, strict=True):
        if len(ladder.spaced(np.sort(column))) < ladder.fewest(order):
            raise Unfit(
                f"{name} takes too few different values; give three, or two and --order, "
                f"or leave {name} out of --over"
            )
    finest_first = np.argsort(np.log(sizes).sum(1)).tolist()
    for corner in finest_first:
        if lines := _lines_through(corner, sizes, formal):
            return Design(*given, lines, corner)
    if powers := _powers(sizes):
        stated = [order * power for order, power in zip(formal, powers, strict=True) if order]
        note = (
            f"{' and '.join(names)} were refined together, so there is one order, in {names[0]}; "
            "refine one at a time to tell their errors apart"
        )
        line = np.argsort(sizes[:, 0])
        return Design(*given[:2], (min(stated, default=None),), (line,), int(line[0]), (note,))
    if len(sizes) < 2 * len(names) + 2:
        raise Unfit(
            f"these {len(sizes)} grids do not tell the errors of {' and '.join(names)} apart; "
            "from the finest grid, coarsen each step twice while the others stay"
        )
    return Design(*given, (), finest_first[0])


def _lines_through(corner: int, sizes: Array, formal: Orders) -> tuple[NDArray[np.intp], ...]:
    same, lines = np.isclose(sizes, sizes[corner], rtol=1e-9, atol=0), []
    for step, order in enumerate(formal):
        line = np.flatnonzero(np.delete(same, step, 1).all(1))
        lines.append(line[np.argsort(sizes[line, step])])
        if len(ladder.spaced(sizes[lines[-1], step])) < ladder.fewest(order):
            return ()
    return tuple(lines)


def _powers(sizes: Array) -> list[float]:
    """What power of the first step each one is, if they all shrink together like that."""
    logs = np.log(sizes) - np.log(sizes).mean(0)
    powers = logs[:, 0] @ logs / (logs[:, 0] @ logs[:, 0])
    fits = np.abs(logs - np.outer(logs[:, 0], powers)).max() < 0.02
    return list(map(float, powers)) if fits and powers.min() > 0 else []


def judge(design: Design, values: Array) -> tuple[Estimate, dict[str, Along]]:
    """The limit in all steps, and how the values approach it along each."""
    if not design.lines:
        return _fitted(design, values)
    along = {}
    for step, line in enumerate(design.lines):
        steps = design.sizes[line, step]
        verdict = ladder.judge(steps, values[line], design.formal[step])
        along[design.names[step]] = Along(
            steps.tolist(), values[line].tolist(), verdict.best, verdict.celik, verdict.fitted
        )
    if len(along) == 1:
        return along[design.names[0]].estimate, along
    return _added(design, float(values[design.corner]), along), along


def _added(design: Design, corner: float, along: dict[str, Along]) -> Estimate:
    parts = [line.estimate for line in along.values()]
    kind = next(kind for kind in _WORST_FIRST if any(part.kind == kind for part in parts))
    notes = tuple(f"in {name}, {note}" for name, a in along.items() for note in a.estimate.notes)
    changes = [part.limit - corner for part in parts if part.limit is not None]
    if len(changes) < len(parts):
        return Estimate(kind=kind, notes=notes)
    uncertainty = sum(part.uncertainty or 0.0 for part in parts)
    if any(line[0] != design.corner for line in design.lines):
        # Each step's error was measured where the others' were large, and may scale with them.
        *_, second, first = sorted(map(abs, changes))
        uncertainty += SAFETY * first * second / max(abs(corner), first) if first else 0.0
    indices = [part.gci for part in parts if part.gci is not None]
    return Estimate(
        kind=kind,
        method=parts[0].method,
        order=parts[0].order,
        limit=corner + math.fsum(changes),
        uncertainty=uncertainty,
        gci=sum(indices) if len(indices) == len(parts) else None,
        notes=notes,
    )


def _fitted(design: Design, values: Array) -> tuple[Estimate, dict[str, Along]]:
    """Scattered grids: Eça and Hoekstra's fit and uncertainty, with one term for each step."""
    if np.ptp(values) <= (noise := ladder.round_off(values)):
        return ladder.converged(values, noise), {}
    first = np.argsort(np.log(design.sizes).sum(1))
    shares, values = design.sizes[first] / design.sizes.max(0), values[first]
    orders, fit = _with_free_orders(shares, values)
    parts = np.linalg.lstsq(shares**orders, fit.fitted - fit.limit)[0] * shares**orders
    felt = np.ptp(parts, axis=0) > max(3 * fit.deviation, 1e-6 * np.ptp(values))
    if (orders[felt] < LOWEST_ORDER).any() or not felt.any():
        return Estimate(kind="divergent", method="least squares", notes=(ladder.NO_LIMIT,)), {}
    # The steps' errors may cancel on the finest grid by chance, so their sizes are added.
    error = float(np.abs(parts[0]).sum())
    plausible = bool((orders[felt] >= LOWEST_PLAUSIBLE).all())
    uncertainty = least_squares.uncertainty_of(error, fit, values, plausible)
    along = {}
    for step in np.flatnonzero(felt):
        rows = np.argsort(shares[:, step])
        alone = values - parts.sum(1) + parts[:, step]
        found = Estimate(
            kind="monotone",
            method="least squares",
            order=float(orders[step]),
            limit=fit.limit,
            uncertainty=uncertainty,
            gci=share(uncertainty, float(values[0])),
        )
        steps = design.sizes[first[rows], step]
        along[design.names[step]] = Along(steps.tolist(), alone[rows].tolist(), found)
    return next(iter(along.values())).estimate, along


def _with_free_orders(shares: Array, values: Array) -> tuple[Array, Fit]:
    count, weights = shares.shape[1], np.ones(len(values))

    def fit(orders: Array) -> Fit:
        return least_squares.solve(shares**orders, values, weights, 1 + 2 * count, orders[0])

    def misses(orders: Array) -> Array:
        return np.asarray((fit(orders).fitted - values) / np.ptp(values))

    starts = [np.full(count, order) for order in (1.0, 2.0, -0.5)]
    found = [optimise(misses, start, bounds=(-2, 8), gtol=1e-14) for start in starts]
    orders = min(found, key=lambda result: result.cost).x
    return orders, fit(orders)
