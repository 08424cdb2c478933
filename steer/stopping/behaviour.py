"""Whether a run's rows contradict the behaviour that the user has stated for it.

With no finished run beside it, a swing that grows or a mean that drifts may lead anywhere.
"""

import numpy as np

from steer.series import Array
from steer.stopping.decision import Reason

_BLOCKS = 7  # they overlap by half
_LOOKED_AT = 0.6  # the share of the values so far, at their end
_STANDARD_ERRORS = 3.0  # a trend that is this far from zero is no accident
_STILL_GROWING = 1.01  # from the middle blocks to the last ones
_SUDDEN = 2.0  # times the largest earlier swing
_SLOWED = 0.8  # of its pace in the first block, by the last
_NEGLIGIBLE_DRIFT = 0.1  # tolerances, were it to go on to the end
_ROUNDING = 1e-6  # tolerances


def contradiction(values: Array, scatter: Array, times_left: int) -> Reason | None:
    """`values` are evenly spaced and in tolerances; `scatter` is that of the rows about each."""
    length = max(int(_LOOKED_AT * len(values)) * 2 // (_BLOCKS + 1), 3)
    stride = max(length // 2, 1)
    firsts = len(values) - length - stride * np.arange(_BLOCKS)[::-1]
    if firsts[0] < 0:
        return Reason.TOO_FEW_ROWS
    blocks = firsts[:, None] + np.arange(length)
    taper = np.hanning(length + 2)[1:-1]  # so that a part of a cycle does not move a block's mean
    taper /= taper.sum()
    means = values[blocks] @ taper
    about_the_trend = _fit(values[blocks].T, degree=1)[1].T
    if _grows(np.sqrt((about_the_trend**2 + scatter[blocks] ** 2 / 8) @ taper) + _ROUNDING):
        return Reason.SWING_GROWS
    if _drifts(means, stretches_left=times_left / (stride * (_BLOCKS - 1))):
        return Reason.MEAN_DRIFTS
    return None


def _grows(swings: Array) -> bool:
    if swings[-1] > _SUDDEN * swings[:-2].max():
        return True
    logs = np.log(swings)
    has_grown = _significance(logs, degree=1) > _STANDARD_ERRORS
    return bool(has_grown and logs[-2:].mean() - logs[-4:-2].mean() > np.log(_STILL_GROWING))


def _drifts(means: Array, stretches_left: float) -> bool:
    if abs(_significance(means, degree=1)) < _STANDARD_ERRORS:
        return False
    (_, slope, bend), _ = _fit(means, degree=2)
    first, last = np.sign(slope) * (slope - 2 * bend), np.sign(slope) * (slope + 2 * bend)
    has_bent = abs(_significance(means, degree=2)) > _STANDARD_ERRORS
    if has_bent and last < _SLOWED * first:
        return False
    speeds_up = has_bent and _SLOWED * last > first and abs(slope) > _ROUNDING
    return bool(speeds_up or 2 * abs(slope) * stretches_left > _NEGLIGIBLE_DRIFT)


def _powers(count: int, degree: int) -> Array:
    return np.vander(np.linspace(-1, 1, count), degree + 1, increasing=True)


def _fit(values: Array, degree: int) -> tuple[Array, Array]:
    """A polynomial's coefficients, with the first axis going from -1 to 1, and what it leaves."""
    powers = _powers(len(values), degree)
    coefficients = np.linalg.pinv(powers) @ values
    return coefficients, values - powers @ coefficients


def _significance(values: Array, degree: int) -> float:
    """The highest coefficient of such a polynomial, in its standard errors."""
    coefficients, left = _fit(values, degree)
    variance = left @ left / (len(values) - degree - 1)
    gain = np.linalg.norm(np.linalg.pinv(_powers(len(values), degree))[-1])
    return float(coefficients[-1] / (gain * np.sqrt(variance) + 1e-300))
