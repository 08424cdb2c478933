"""The procedure of Eça and Hoekstra, "A procedure for the estimation of the numerical
uncertainty of CFD calculations based on grid refinement studies", 2014.

It takes four or more grids, from fine to coarse, and bears scatter in their values.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from steer.convergence.methods.richardson import SAFETY, WIDE_SAFETY
from steer.convergence.result import Estimate, Kind, share
from steer.series import Array

LOWEST_PLAUSIBLE_ORDER = 0.5
USUAL_ORDER = 2.0  # of the paper's solvers, and of most others
_ORDER_SLACK = 1.05  # an observed order may be this many times the highest, and still be trusted
_ORDER_SPACING = 0.2
_TRIED_ORDERS = np.arange(-2.05, 10, _ORDER_SPACING)  # a fit can have several minima


@dataclass(frozen=True)
class PowerFit:
    """A fit of the form limit + a sum of powers of the step."""

    order: float  # the lowest power
    limit: float
    fitted: Array  # grid
    deviation: float  # the standard deviation of the values about the fit


def fit_terms(terms: Array, values: Array, weights: Array, unknowns: int, order: float) -> PowerFit:
    """Fit the limit and a factor for each of `terms` (grid, term). The weights' mean is 1."""
    matrix = np.column_stack([np.ones(len(values)), terms])
    root_weights = np.sqrt(weights)
    changes = values - values[0]  # from the finest value, so that a large offset costs no digits
    factors = np.linalg.lstsq(matrix * root_weights[:, None], changes * root_weights)[0]
    squares = weights @ (changes - matrix @ factors) ** 2
    deviation = float(np.sqrt(squares / max(len(values) - unknowns, 1)))
    return PowerFit(order, float(values[0] + factors[0]), values[0] + matrix @ factors, deviation)


def fit_at_orders(steps: Array, values: Array, orders: Sequence[float], weights: Array) -> PowerFit:
    terms = (steps / steps[-1])[:, None] ** np.array(orders)
    return fit_terms(terms, values, weights, 1 + len(orders), orders[0])


def fit_free_order(steps: Array, values: Array, weights: Array) -> PowerFit:
    def fit(order: float) -> PowerFit:
        reference = steps[-1] if order > 0 else steps[0]  # so that no term is above 1
        terms = (steps / reference) ** order
        return fit_terms(terms, values, weights, unknowns=3, order=float(order))

    start = _closest([fit(order) for order in _TRIED_ORDERS]).order
    best = minimize_scalar(
        lambda order: fit(order).deviation ** 2,
        bounds=(start - _ORDER_SPACING, start + _ORDER_SPACING),
        options={"xatol": 1e-10},
    )
    return fit(best.x)


def estimate(
    steps: Array, values: Array, kind: Kind, stated_order: float | None = None
) -> Estimate:
    """The limit of all grids. Its `order` is the observed one, also if the fit has fixed orders."""
    highest = max(stated_order or USUAL_ORDER, USUAL_ORDER)
    weightings = np.ones(len(steps)), (1 / steps) / np.mean(1 / steps)
    free = [fit_free_order(steps, values, weights) for weights in weightings]
    plausible = [fit for fit in free if LOWEST_PLAUSIBLE_ORDER <= fit.order <= highest]
    converging = [fit for fit in free if fit.order > 0]
    observed = _closest(plausible or converging or free).order
    if plausible:
        best = _closest(plausible)
    else:
        fixed: list[tuple[float, ...]] = [(highest - 1,), (highest,)]
        if observed < LOWEST_PLAUSIBLE_ORDER:
            fixed.append((1.0, 2.0))
        best = _closest(
            [
                fit_at_orders(steps, values, orders, weights)
                for orders in fixed
                for weights in weightings
            ]
        )
    error = abs(float(best.fitted[0]) - best.limit)
    trusted = LOWEST_PLAUSIBLE_ORDER <= observed < _ORDER_SLACK * highest
    uncertainty = uncertainty_of(error, best, values, trusted)
    return Estimate(
        kind=kind,
        method="least squares",
        order=observed if observed > 0 else None,
        limit=best.limit,
        uncertainty=uncertainty,
        gci=share(uncertainty, float(values[0])),
    )


def _closest(fits: Sequence[PowerFit]) -> PowerFit:
    return min(fits, key=lambda fit: fit.deviation)


def uncertainty_of(error: float, fit: PowerFit, values: Array, plausible: bool) -> float:
    """The finest grid's uncertainty: its error, the scatter, and its own distance from the fit."""
    spacing = float(np.ptp(values)) / (len(values) - 1)  # the paper's data range parameter
    scatter = fit.deviation + abs(float(values[0] - fit.fitted[0]))
    if fit.deviation >= spacing:
        return WIDE_SAFETY * fit.deviation / spacing * (error + scatter)
    return (SAFETY if plausible else WIDE_SAFETY) * error + scatter
