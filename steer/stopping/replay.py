"""What stopping would have done to finished runs, from forecasts by models that never saw them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from steer.series import Array
from steer.stopping import calibration
from steer.stopping.measures import Quantity

PLATEAU = 0.1  # in tolerances: the plateau rule stops when the last tenth of a run moved less


@dataclass(frozen=True)
class CalibrationTable:
    """The calibration runs at their checkpoints. Scores and errors are in tolerances."""

    scores: Array  # run, checkpoint; inf where the run never got there
    errors: Array  # run, checkpoint, quantity
    left: Array  # run, checkpoint: the share of the run that a stop saves
    strange: NDArray[np.bool_]  # run, checkpoint
    moved: Array  # run, checkpoint: over the last tenth of a run
    held_errors: Array  # run, checkpoint, quantity: of holding the last row
    blind_errors: Array  # run, quantity: of a forecast from the parameters alone
    tolerances: Array  # run, checkpoint, quantity: as amounts
    noise: Array  # quantity: the error that the runs' own scatter causes

    @classmethod
    def joined(cls, parts: Sequence["CalibrationTable"]) -> "CalibrationTable":
        *columns, noise = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns), noise=np.median(noise, 0))  # type: ignore[misc]

    def of_runs(self, runs: NDArray[np.bool_]) -> "CalibrationTable":
        return replace(self, **{k: v[runs] for k, v in vars(self).items() if k != "noise"})

    def lowest_wrong(self, tolerance: float = 1.0) -> Array:
        return calibration.lowest_wrong(self.scores / tolerance, self.errors.max(2) > tolerance)


@dataclass(frozen=True)
class Outcome:
    runs: int
    stopped: int
    wrong: int
    saved: float
    worst: tuple[float, ...]  # each quantity's largest error in a stopped run, in tolerances
    worst_amounts: tuple[float, ...] = ()  # and in its own unit

    @classmethod
    def of(
        cls, stopped: NDArray[np.bool_], errors: Array, left: Array, tolerances: Array
    ) -> "Outcome":
        """From each run's stop. `errors`, in tolerances, and `tolerances` are run, quantity."""
        wrong = int((errors[stopped] > 1).any(1).sum())
        saved = float(left[stopped].sum() / max(len(stopped), 1))
        worst = tuple(errors[stopped].max(0, initial=0).tolist())
        amounts = tuple((errors * tolerances)[stopped].max(0, initial=0).tolist())
        return cls(len(stopped), int(stopped.sum()), wrong, saved, worst, amounts)

    def interval(self, among: int) -> tuple[float, float]:
        """Clopper and Pearson's 95% interval for the share of wrong stops among so many runs."""
        from scipy.special import betaincinv

        right = among - self.wrong
        low = betaincinv(self.wrong, right + 1, 0.025) if self.wrong else 0.0
        return float(low), float(betaincinv(self.wrong + 1, right, 0.975) if right else 1.0)

    def worst_miss(self, quantities: Sequence[Quantity]) -> str:
        """The miss that is largest beside its tolerance, in the quantity's unit."""
        number = int(np.argmax(self.worst))
        quantity, amount = quantities[number], self.worst_amounts[number]
        if np.isinf(amount):
            return "a failure or a crossing that the forecast did not foresee"
        return f"{quantity.name} off by {quantity.amount(amount)}" if self.stopped else ""


def by_steer(ledger: CalibrationTable, risk: float, tolerance: float = 1.0) -> Outcome:
    """Each run under the threshold that the other runs give. `tolerance` scales all of them."""
    lowest = ledger.lowest_wrong(tolerance)
    thresholds = [calibration.threshold(np.delete(lowest, run), risk) for run in range(len(lowest))]
    stops = (ledger.scores / tolerance < np.array(thresholds)[:, None]) & ~ledger.strange
    outcome = _at_first(
        stops, ledger.errors / tolerance, ledger.left, ledger.tolerances * tolerance
    )
    return replace(outcome, worst=tuple(tolerance * worst for worst in outcome.worst))


def worst_known(ledger: CalibrationTable, risk: float) -> Outcome:
    """With the threshold's own run stopped too, which a slightly lower score would have done."""
    limit = calibration.threshold(ledger.lowest_wrong(), risk)
    stops = (ledger.scores <= limit) & ~ledger.strange
    return _at_first(stops, ledger.errors, ledger.left, ledger.tolerances)


def by_plateau(ledger: CalibrationTable) -> Outcome:
    return _at_first(ledger.moved < PLATEAU, ledger.held_errors, ledger.left, ledger.tolerances)


def by_parameters(ledger: CalibrationTable) -> Outcome:
    """No run is started at all."""
    runs = len(ledger.blind_errors)
    tolerances = ledger.tolerances[:, 0]
    return Outcome.of(np.ones(runs, bool), ledger.blind_errors, np.ones(runs), tolerances)


def _at_first(stops: NDArray[np.bool_], errors: Array, left: Array, tolerances: Array) -> Outcome:
    first = np.arange(len(stops)), stops.argmax(1)
    return Outcome.of(np.asarray(stops.any(1)), errors[first], left[first], tolerances[first])


OTHER_TOLERANCES = {0.5: "half", 2.0: "twice", 4.0: "four times"}


def named(
    steer: Outcome, others: Mapping[float, Outcome], plateau: Outcome, blind: Outcome
) -> dict[str, Outcome]:
    """As a table for users lists them. `others` are steer's at the other tolerances."""
    return {
        "steer": steer,
        **{f"steer, {word} the tolerance": others[size] for size, word in OTHER_TOLERANCES.items()},
        "stop on a plateau": plateau,
        "parameters alone, no run": blind,
    }
