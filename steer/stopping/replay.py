"""What stopping would have done to finished runs, from forecasts by models that never saw them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from steer.series import NO_ROWS, Array
from steer.stopping import calibration
from steer.stopping.audits import Audit
from steer.stopping.calibration import Calibration, CalibrationTable
from steer.stopping.decision import Reason
from steer.stopping.evaluate import evaluate
from steer.stopping.forecast import CheckpointForecast
from steer.stopping.problem import Problem, RunSoFar
from steer.stopping.quantity import Quantity
from steer.stopping.rules import Experience
from steer.stopping.rules.calibrated import CalibratedRule

OTHER_TOLERANCES = {0.5: "half", 2.0: "twice", 4.0: "four times"}
_TAIL = 0.025  # on each side of a 95% interval


@dataclass(frozen=True)
class JudgedStop:
    """One run's stop, as it turned out."""

    saved: float  # the share of the run
    errors: Array  # quantity; in tolerances
    tolerances: Array  # quantity; as amounts

    @classmethod
    def of_audit(cls, audit: Audit, saved: float) -> Self:
        errors = [np.inf if error is None else error for error in audit.errors.values()]
        tolerances = np.array([audit.tolerances[name] for name in audit.errors])
        return cls(saved, errors / tolerances, tolerances)


@dataclass(frozen=True)
class Outcome:
    """What one way of stopping does to a set of runs."""

    runs: int
    stopped: int
    wrong: int
    saved: float  # the share of all simulated time
    worst: dict[str, float | None]  # each quantity's largest error; None is beyond any number
    worst_miss: str  # the error that is largest beside its tolerance, in words

    @classmethod
    def of(cls, quantities: Sequence[Quantity], runs: Sequence[JudgedStop | None]) -> Self:
        """From each run's stop, or None for a run that went to its end."""
        stops = [stop for stop in runs if stop]
        shape = len(stops), len(quantities)
        errors = np.reshape([stop.errors for stop in stops], shape)
        amounts = errors * np.reshape([stop.tolerances for stop in stops], shape)
        largest = [float(x) if np.isfinite(x) else None for x in amounts.max(0, initial=0)]
        worst = int(np.argmax(errors.max(0, initial=0)))
        return cls(
            runs=len(runs),
            stopped=len(stops),
            wrong=int((errors > 1).any(1).sum()),
            saved=float(sum(stop.saved for stop in stops) / max(len(runs), 1)),
            worst={quantity.name: x for quantity, x in zip(quantities, largest, strict=True)},
            worst_miss=_miss_in_words(quantities[worst], largest[worst]) if stops else "",
        )

    @property
    def sentence(self) -> str:
        return (
            f"Of {self.runs} finished runs, steer would have stopped {self.stopped} and saved "
            f"{self.saved:.0%} of all simulated time. Wrong stops: {self.wrong}."
        )


def _miss_in_words(quantity: Quantity, error: float | None) -> str:
    if error is None:
        return "a failure or a crossing that the forecast did not foresee"
    return f"{quantity.name} off by {quantity.amount(error)}"


def wrong_interval(wrong: int, runs: int) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval for the share of wrong stops among so many runs."""
    from scipy.special import betaincinv

    right = runs - wrong
    low = betaincinv(wrong, right + 1, _TAIL) if wrong else 0.0
    high = betaincinv(wrong + 1, right, 1 - _TAIL) if right else 1.0
    return float(low), float(high)


def lacks_runs(result: Calibration) -> str:
    """Why a model with too few calibration runs stops none."""
    runs = "run" if result.runs_lacking == 1 else "runs"
    return (
        f"The study's own model needs {result.runs_lacking} more finished {runs} before it can "
        "stop one."
    )


def caveat(result: Calibration, risk: float) -> str:
    """What a replay of a model with this calibration can show, and what it cannot."""
    if not result.is_enough:
        return f"{lacks_runs(result)} Until then its replay stops none either."
    limit = "one run" if result.runs == calibration.runs_needed(risk) else "the risk"
    return (
        f"The count of wrong stops cannot exceed {limit} here, since these same runs set the "
        "threshold. Audits are a real test, and so is `steer replay --refit`."
    )


@dataclass(frozen=True)
class Replay:
    """steer's outcome on a model's calibration runs, beside other ways of stopping them."""

    steer: Outcome
    other_tolerances: list[Outcome]  # steer's, for each of OTHER_TOLERANCES
    # These two are not worked out for fields on a mesh.
    plateau: Outcome | None
    parameters_only: Outcome | None  # no run is started at all
    noise: dict[str, float]  # the error that the runs' own scatter causes, as amounts

    def named(self) -> dict[str, Outcome]:
        """As a table for users lists them."""
        others = zip(OTHER_TOLERANCES.values(), self.other_tolerances, strict=True)
        named = {
            "steer": self.steer,
            **{f"steer, {word} the tolerance": outcome for word, outcome in others},
            "stop on a plateau": self.plateau,
            "parameters alone, no run": self.parameters_only,
        }
        return {name: outcome for name, outcome in named.items() if outcome}

    def with_tolerances_times(self, factor: float) -> Outcome:
        return self.other_tolerances[list(OTHER_TOLERANCES).index(factor)]


@dataclass(frozen=True)
class Replayer:
    """Takes calibration runs through their checkpoints again, with the table as the forecaster."""

    problem: Problem
    risk: float
    table: CalibrationTable
    runs: Sequence[RunSoFar]  # whole, in the table's order; their values are not needed
    runs_lacking: int = 0  # before the study can stop a run

    def by_steer(self, factor: float = 1.0) -> Outcome:
        """Each run under the threshold that the others give, with tolerances `factor` times these.

        Where the study has just enough runs, the others are one too few for the stated risk. They
        then vouch for the lowest risk that they can, so that a replay stops runs as the study does.
        """
        lowest = self.table.lowest_wrong(factor)
        just_enough = 1 < len(lowest) == calibration.runs_needed(self.risk)
        risk = 1 / len(lowest) if just_enough else self.risk
        others = (np.delete(lowest, run) for run in range(len(lowest)))
        return self._outcome([calibration.threshold(marks, risk) for marks in others], factor)

    def at_the_threshold(self) -> Outcome:
        """Under the threshold of all the runs, with the run that sets it stopped too."""
        threshold = calibration.threshold(self.table.lowest_wrong(), self.risk)
        return self._outcome([float(np.nextafter(threshold, np.inf))] * len(self.runs), 1.0)

    def by_parameters(self) -> Outcome:
        """From the forecasts that had no row."""
        first = zip(self.table.errors[:, 0], self.table.tolerances[:, 0], strict=True)
        return Outcome.of(self.problem.quantities, [JudgedStop(1.0, *run) for run in first])

    def _outcome(self, thresholds: Sequence[float], factor: float) -> Outcome:
        stops = [self._first_stop(n, threshold, factor) for n, threshold in enumerate(thresholds)]
        return Outcome.of(self.problem.quantities, stops)

    def _first_stop(self, number: int, threshold: float, factor: float) -> JudgedStop | None:
        table, run = self.table, self.runs[number]
        result = Calibration(threshold, runs_lacking=self.runs_lacking)
        rule = CalibratedRule(Experience(self.risk, calibration=result))
        seen = self.problem.grid.rows_seen(run.rows.times, run.end)
        # To go through the guards at the other checkpoints too would only take time.
        may_stop = (table.left[number] > 0) & (table.expected[number].max(1) / factor < threshold)
        for checkpoint in np.flatnonzero(may_stop).tolist():
            cell = number, checkpoint
            forecast = CheckpointForecast(
                checkpoint,
                self.problem.quantities,
                tuple((table.expected[cell] / factor).tolist()),
                Reason.UNLIKE_IN_ROWS if table.out_of_domain[cell] else None,
                rest=NO_ROWS,
                band={},
                margin={},
            )
            so_far = replace(run.after(seen[checkpoint]), may_skip=not checkpoint)
            if evaluate(rule, so_far, forecast).stop:
                errors, tolerances = table.errors[cell] / factor, table.tolerances[cell] * factor
                return JudgedStop(float(table.left[cell]), errors, tolerances)
        return None
