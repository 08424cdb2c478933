"""What the current model's ledger says: the replay, and when each quantity becomes predictable."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from steer.forecasting.metadata import ModelMetadata
from steer.forecasting.model_store import ModelStore, under
from steer.report.curves import Numbers, to_digits
from steer.series import Array
from steer.stopping import replay
from steer.stopping.calibration import runs_needed
from steer.stopping.measures import Quantity
from steer.stopping.replay import CalibrationTable, Outcome


class Errors(Struct):
    """Of one quantity's forecasts, in tolerances, by the share of the run that they had seen."""

    name: str
    shares: Numbers
    median: Numbers
    high: Numbers  # that all but the risk's share of runs stay below


@dataclass(frozen=True)
class Brake:
    quantity: Quantity
    ready: float  # the mean share of a run from which its forecasts stayed within the tolerance
    noise: float  # in the tolerance's unit


@dataclass(frozen=True)
class Replay:
    card: ModelMetadata
    steer: Outcome
    doubled: Outcome  # with twice every tolerance
    rules: dict[str, Outcome]
    hindsight: float  # the share saved by stopping each run as soon as that would have been right
    brakes: list[Brake]  # the quantity that is ready last comes first
    errors: list[Errors]

    @classmethod
    def of(cls, card: ModelMetadata, ledger: CalibrationTable) -> Self:
        sizes = 1.0, *replay.OTHER_TOLERANCES
        scaled = {size: replay.by_steer(ledger, card.risk, size) for size in sizes}
        simpler = replay.by_plateau(ledger), replay.by_parameters(ledger)
        rules = replay.named(scaled[1.0], scaled, *simpler)
        wrong = ~(ledger.errors <= 1) & (ledger.left > 0)[..., None]
        brakes = [
            Brake(
                quantity,
                1 - _savable(wrong[..., n], ledger.left),
                ledger.noise[n] * quantity.tolerance,
            )
            for n, quantity in enumerate(card.quantities)
        ]
        order = sorted(range(len(brakes)), key=lambda n: -brakes[n].ready)
        errors = [_errors(card, ledger, n) for n in order]
        hindsight = _savable(np.asarray(wrong.any(2)), ledger.left)
        ranked = [brakes[n] for n in order]
        return cls(card, scaled[1.0], scaled[2.0], rules, hindsight, ranked, errors)

    @property
    def too_few(self) -> bool:
        """Each run is judged by the others, so a replay needs one more run than stopping does."""
        return self.steer.runs <= runs_needed(self.card.risk)


def stored(models: ModelStore, name: str) -> Replay | None:
    """None for a model that no run calibrates."""
    card, arrays = models.load(name)
    ledger = CalibrationTable(**under("ledger", arrays))
    return Replay.of(card, ledger) if len(ledger.scores) else None


def _savable(wrong: NDArray[np.bool_], left: Array) -> float:
    """By stopping after each run's last wrong forecast. Both are run, checkpoint."""
    wrong_later = np.logical_or.accumulate(wrong[:, ::-1], axis=1)[:, ::-1]
    return float(np.where(wrong_later, 0, left).max(1, initial=0).mean())


def _errors(card: ModelMetadata, ledger: CalibrationTable, quantity: int) -> Errors:
    table = [
        (
            1 - np.median(left[left > 0]),
            *np.quantile(errors[left > 0], [0.5, 1 - card.risk], method="higher"),
        )
        for left, errors in zip(ledger.left.T, ledger.errors[..., quantity].T, strict=True)
        if (left > 0).any()
    ]
    columns = np.array(table).reshape(-1, 3).T
    return Errors(card.quantities[quantity].name, *(to_digits(column, 3) for column in columns))
