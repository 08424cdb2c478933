"""What the current model's calibration runs show: when each quantity becomes predictable."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from steer.forecasting.model_store import ModelMetadata
from steer.report.curves import Numbers, to_digits
from steer.series import Array
from steer.stopping.calibration import CalibrationTable
from steer.stopping.quantity import Quantity
from steer.stopping.replay import caveat

_DIGITS = 3


class ErrorCurves(Struct):
    """Of one quantity's forecasts, in tolerances, by the share of the run that they had seen."""

    name: str
    shares: Numbers
    median: Numbers
    high: Numbers  # that all but the risk's share of runs stay below


@dataclass(frozen=True)
class LimitingQuantity:
    """A quantity, and for how long it holds runs back."""

    quantity: Quantity
    ready: float  # the mean share of a run from which its forecasts stayed within the tolerance
    noise: float  # in the tolerance's unit


@dataclass(frozen=True)
class ReplayFigures:
    """A model's replay, with what hindsight adds to it."""

    model: ModelMetadata
    hindsight: float  # the share saved by stopping each run as soon as that would have been right
    limiting: list[LimitingQuantity]  # the quantity that is ready last comes first
    errors: list[ErrorCurves]  # in the same order

    @classmethod
    def of(cls, model: ModelMetadata, table: CalibrationTable) -> Self:
        wrong = ~(table.errors <= 1) & (table.left > 0)[..., None]
        limiting, errors = [], []
        for number, quantity in enumerate(model.problem.quantities):
            ready = 1 - _savable(wrong[..., number], table.left)
            limiting.append(LimitingQuantity(quantity, ready, model.replay.noise[quantity.name]))
            errors.append(_curves(quantity, table.errors[..., number], table.left, model.risk))
        order = sorted(range(len(limiting)), key=lambda number: -limiting[number].ready)
        hindsight = _savable(np.asarray(wrong.any(2)), table.left)
        return cls(model, hindsight, [limiting[n] for n in order], [errors[n] for n in order])

    @property
    def caveat(self) -> str:
        return caveat(self.model.replay.steer.runs, self.model.risk)


def _savable(wrong: NDArray[np.bool_], left: Array) -> float:
    """By stopping after each run's last wrong forecast. Both are run, checkpoint."""
    wrong_later = np.logical_or.accumulate(wrong[:, ::-1], axis=1)[:, ::-1]
    return float(np.where(wrong_later, 0, left).max(1, initial=0).mean())


def _curves(quantity: Quantity, errors: Array, left: Array, risk: float) -> ErrorCurves:
    """`errors` and `left` are run, checkpoint."""
    rows = []
    for checkpoint in np.flatnonzero(left.any(0)):
        there = left[:, checkpoint] > 0
        median, high = np.quantile(errors[there, checkpoint], [0.5, 1 - risk], method="higher")
        rows.append((1 - np.median(left[there, checkpoint]), median, high))
    columns = np.reshape(rows, (-1, 3)).T
    return ErrorCurves(quantity.name, *(to_digits(column, _DIGITS) for column in columns))
