"""One quantity on a ladder of grids, fine to coarse: which procedure to believe, and how far."""

import math
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from msgspec.structs import replace

from steer.convergence import least_squares, richardson
from steer.convergence.estimate import SAFETY, Estimate, Kind, Unfit, share
from steer.convergence.least_squares import LOWEST_PLAUSIBLE, USUAL_ORDER
from steer.series import Array

LEAST_RATIO = 1.05  # closer grids differ by little more than their noise
ADVISED_RATIO = 1.3  # Celik's
ROUND_OFF = 1e-12  # of a value, after a solver's many operations
_PRINTED_DIGITS = 6  # with fewer, a last digit is as likely to be exact as rounded
_SAME_ORDER = 0.05  # of an order

NO_LIMIT = "the changes do not shrink as the grid is refined, so there is no limit to give"


@dataclass(frozen=True)
class Verdict:
    """The estimate to believe, and the published procedures' own."""

    best: Estimate
    celik: Estimate | None = None
    fitted: Estimate | None = None  # Eça and Hoekstra's


def spaced(steps: Array, ratio: float = LEAST_RATIO) -> list[int]:
    """The finest grid, and each next one that is clearly coarser than the last taken."""
    taken = [0]
    for index, step in enumerate(steps):
        if step >= ratio * steps[taken[-1]] * (1 - 1e-9):
            taken.append(index)
    return taken


def fewest(formal: float | None) -> int:
    """The grids that a ladder needs."""
    return 2 if formal else 3


def check(steps: Array, formal: float | None) -> tuple[str, ...]:
    """Raises Unfit if the steps make no ladder, and gives warnings if they make a poor one."""
    apart = spaced(steps)
    if len(apart) < fewest(formal):
        raise Unfit(_too_few(steps, len(apart)))
    closest = float(np.exp(np.diff(np.log(steps)).min()))
    if closest >= ADVISED_RATIO - 0.005 or len(apart) > 3:
        return ()
    return (
        f"two grids differ in step by a ratio of only {closest:.4g}, which magnifies any noise in "
        f"their values; {ADVISED_RATIO} or more is advised",
    )


def round_off(values: Array) -> float:
    """The largest difference that arithmetic, or printing with these digits, can explain."""
    size = float(np.abs(values).max())
    digits = max(len(Decimal(repr(v)).normalize().as_tuple().digits) for v in values.tolist())
    if size == 0 or digits < _PRINTED_DIGITS:
        return ROUND_OFF * size
    return max(ROUND_OFF * size, 1.01 * 10.0 ** (math.floor(math.log10(size)) + 1 - digits))


def judge(steps: Array, values: Array, formal: float | None = None) -> Verdict:
    """For steps that pass `check`. `formal` is the scheme's order, if the user knows it."""
    apart = spaced(steps)
    h, f, noise = steps[apart], values[apart], round_off(values)
    if np.abs(np.diff(f[:3])).max() <= noise or abs(f[1] - f[0]) <= ROUND_OFF * abs(f[0]):
        return Verdict(converged(f[:3], noise))
    if formal and len(h) == 2:
        note = f"two grids cannot confirm the order {formal:g}; a third would"
        return Verdict(richardson.from_two(h, f, formal).noting(note))
    celik = richardson.from_three(h, f)
    kind = _kind(h, f, celik)
    if kind == "divergent":
        return Verdict(celik.noting(NO_LIMIT), celik)
    if len(h) == 3:
        return Verdict(_at_least(_of_three(h, f, celik, formal), noise), celik)
    fitted = least_squares.estimate(steps, values, kind, formal)
    best = _if_settled(h, f, celik) or _from_the_fit(celik, fitted)
    return Verdict(_at_least(best, noise), celik, fitted)


def _too_few(steps: Array, apart: int) -> str:
    if apart < len(steps):
        closest = np.exp(np.diff(np.log(steps)).min())
        return (
            f"two grids differ in step by a ratio of only {closest:.4g}, too close to 1 to "
            f"extrapolate from; use three grids with ratios of {ADVISED_RATIO} or more"
        )
    if apart == 2:
        return "two grids do not show the order; add a third, or state it, like --order 2"
    return "one grid shows no convergence; give three, or two and --order"


def converged(values: Array, noise: float) -> Estimate:
    spread = float(np.ptp(values))
    found = Estimate(
        kind="converged",
        limit=float(values[0]),
        uncertainty=max(spread, noise),
        gci=share(spread, float(values[0])) if spread else 0.0,
    )
    if spread <= 2 * noise:
        return found
    return found.noting("the finest two grids agree, but the third does not, so it may be chance")


def _kind(steps: Array, values: Array, celik: Estimate) -> Kind:
    """Scatter on the finest grids is not divergence if the coarser ones changed far more."""
    if celik.kind != "divergent":
        return celik.kind
    changes = np.diff(values) / np.diff(np.log(steps))
    if len(steps) == 3 or abs(changes[0]) >= 0.9 * np.abs(changes[1:]).mean():
        return "divergent"
    return "monotone" if abs(np.sign(changes).sum()) == len(changes) else "oscillatory"


def _at_least(found: Estimate, uncertainty: float) -> Estimate:
    return replace(found, uncertainty=max(found.uncertainty or 0.0, uncertainty))


def _of_three(steps: Array, values: Array, celik: Estimate, formal: float | None) -> Estimate:
    """Three values fit any order exactly, so the bar must also hold their other explanations."""
    assert celik.order and celik.limit is not None and celik.uncertainty is not None
    if celik.kind == "oscillatory":
        note = "the values swing from grid to grid, so the order means little; add a finer grid"
        others = np.append(values[:3], _two_terms(steps, values, 1.0))
        return _at_least(celik, float(np.abs(others - celik.limit).max())).noting(note)
    expected = formal or float(np.clip(round(celik.order), USUAL_ORDER, 4))
    if abs(celik.order - expected) <= _SAME_ORDER * expected:
        return celik
    # A high order is more often a first and a second that nearly cancel than the scheme's own.
    rival = _two_terms(steps, values, formal or 1.0)
    found = _at_least(celik, celik.uncertainty + SAFETY * abs(rival - celik.limit))
    if formal or not LOWEST_PLAUSIBLE <= celik.order <= USUAL_ORDER:
        return found.noting(
            f"the order {celik.order:.3g} is not {f'{formal:g}' if formal else 'a usual one'}: "
            "the grids may be too coarse, so the uncertainty is widened; add a finer one"
            + ("" if formal else ", or state the scheme's --order")
        )
    return found


def _two_terms(steps: Array, values: Array, order: float) -> float:
    """The limit if the error is a h^order + b h^(order + 1)."""
    return least_squares.with_orders(steps[:3], values[:3], (order, order + 1), np.ones(3)).limit


def _if_settled(steps: Array, values: Array, celik: Estimate) -> Estimate | None:
    """The finest three grids' estimate, if the next three bear its order out.

    Coarser grids then add nothing to a fit but their higher terms.
    """
    if celik.order is None or celik.limit is None or celik.uncertainty is None:
        return None
    coarser = richardson.from_three(steps[1:], values[1:])
    if coarser.kind != celik.kind or coarser.order is None or coarser.limit is None:
        return None
    if abs(coarser.order - celik.order) > 3 * _SAME_ORDER * celik.order:
        return None
    if celik.kind == "oscillatory":
        return _of_three(steps, values, celik, None)
    return _at_least(celik, celik.uncertainty + SAFETY * abs(coarser.limit - celik.limit))


def _from_the_fit(celik: Estimate, fitted: Estimate) -> Estimate:
    if celik.kind == "divergent":
        return fitted.noting("the finest three grids alone do not converge; check them for noise")
    note = "the order has not settled, so the limit is from a least-squares fit to all grids"
    return replace(fitted, gci=celik.gci).noting(note)
