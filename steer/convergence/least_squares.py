"""The procedure of Eça and Hoekstra, "A procedure for the estimation of the numerical
uncertainty of CFD calculations based on grid refinement studies", 2014.

It takes four or more grids, from fine to coarse, and bears scatter in their values.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from steer.convergence.estimate import SAFETY, WIDE_SAFETY, Estimate, Kind, share
from steer.series import Array

LOWEST_PLAUSIBLE = 0.5
USUAL_ORDER = 2.0  # the paper's solvers', and most others'
_TRIED = np.arange(-2.05, 10, 0.2)  # orders; a fit can have several minima


@dataclass(frozen=True)
class Fit:
    """limit + a sum of powers of the step."""

    order: float  # the lowest power
    limit: float
    fitted: Array  # grid
    deviation: float


def solve(terms: Array, values: Array, weights: Array, unknowns: int, order: float) -> Fit:
    """terms: grid, term. The weights' mean is 1."""
    design, root = np.column_stack([np.ones(len(values)), terms]), np.sqrt(weights)
    # From the finest value, so that a large offset costs no digits.
    found = np.linalg.lstsq(design * root[:, None], (values - values[0]) * root)[0]
    fitted = values[0] + design @ found
    squares = weights @ (values - values[0] - design @ found) ** 2
    deviation = float(np.sqrt(squares / max(len(values) - unknowns, 1)))
    return Fit(order, float(values[0] + found[0]), fitted, deviation)


def with_orders(steps: Array, values: Array, orders: Sequence[float], weights: Array) -> Fit:
    terms = (steps / steps[-1])[:, None] ** np.array(orders)
    return solve(terms, values, weights, 1 + len(orders), orders[0])


def with_free_order(steps: Array, values: Array, weights: Array) -> Fit:
    def fit(order: float) -> Fit:
        terms = (steps / steps[-1 if order > 0 else 0]) ** order
        return solve(terms, values, weights, 3, float(order))

    start = min(map(fit, _TRIED), key=lambda found: found.deviation).order
    best = minimize_scalar(
        lambda order: fit(order).deviation ** 2,
        bounds=(start - 0.2, start + 0.2),
        options={"xatol": 1e-10},
    )
    return fit(best.x)


def estimate(steps: Array, values: Array, kind: Kind, formal: float | None = None) -> Estimate:
    """`order` is the observed one, also where the limit comes from a fit with fixed orders."""
    highest = max(formal or USUAL_ORDER, USUAL_ORDER)
    weightings = np.ones(len(steps)), (1 / steps) / np.mean(1 / steps)
    free = [with_free_order(steps, values, weights) for weights in weightings]
    plausible = [fit for fit in free if LOWEST_PLAUSIBLE <= fit.order <= highest]
    observed = _closest(plausible or [fit for fit in free if fit.order > 0] or free).order
    rivals = [(highest - 1,), (highest,)] + [(1.0, 2.0)] * (observed < LOWEST_PLAUSIBLE)
    fit = _closest(
        plausible or [with_orders(steps, values, o, w) for o in rivals for w in weightings]
    )
    error = abs(float(fit.fitted[0]) - fit.limit)
    uncertainty = uncertainty_of(error, fit, values, LOWEST_PLAUSIBLE <= observed < 1.05 * highest)
    return Estimate(
        kind=kind,
        method="least squares",
        order=observed if observed > 0 else None,
        limit=fit.limit,
        uncertainty=uncertainty,
        gci=share(uncertainty, float(values[0])),
    )


def _closest(fits: Sequence[Fit]) -> Fit:
    return min(fits, key=lambda fit: fit.deviation)


def uncertainty_of(error: float, fit: Fit, values: Array, plausible: bool) -> float:
    """For the finest grid: its error, the scatter, and its own distance from the fit."""
    spacing = float(np.ptp(values)) / (len(values) - 1)  # the paper's data range parameter
    scatter = fit.deviation + abs(float(values[0] - fit.fitted[0]))
    if fit.deviation >= spacing:
        return WIDE_SAFETY * fit.deviation / spacing * (error + scatter)
    return (SAFETY if plausible else WIDE_SAFETY) * error + scatter
