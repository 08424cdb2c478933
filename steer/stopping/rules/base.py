"""What every stop rule provides, and what it may know."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from steer.stopping.calibration import Calibration, Pause
from steer.stopping.decision import Decision, Reason
from steer.stopping.forecast import CheckpointForecast
from steer.stopping.problem import Behaviour

USUAL_AUDIT_RATE = 0.1
_JUST_OVER = 1.01  # so that no ratio is printed as 1


@dataclass(frozen=True)
class Experience:
    """The user's settings, and what the earlier runs of a case have come to."""

    risk: float
    audit: float | None = None  # stopping.audit, if it is stated
    behaviour: Behaviour = "transient"
    skip: bool = False  # stopping.skip
    prior: bool = False  # study.yaml allows the prior, and the quantities are no fields
    usable_runs: int = 0  # that have ended, in whatever way
    free_runs: int = 0  # that were launched with leave to stop
    whole_runs: int = 0  # known to their end
    calibration_runs: int = 0  # bound to finish at their launch, and now whole or failed
    pause: Pause | None = None  # by the audits of the study's own models
    prior_rejected: Pause | None = None  # by the audits of the prior
    prior_saved: float | None = None  # the mean share that it saved, once a few runs tell
    calibration: Calibration | None = None  # of the case's current model, if it has one


@dataclass(frozen=True)
class StopRule(ABC):
    """Decides how long a study warms up, how often it is audited, and on which forecasts to stop.

    A rule is a pure function of its experience and the forecast. The guards are not its concern,
    but the forecast's `out_of_domain` is, if its risk holds only for runs like the study's own.
    """

    experience: Experience

    name: ClassVar[str]  # in a run's record
    basis: ClassVar[str]  # ends the sentence "Runs can be stopped, by ..."

    @abstractmethod
    def runs_lacking(self) -> int:
        """How many more runs must finish before it can stop one."""

    @abstractmethod
    def warm_up(self) -> Decision | None:
        """Why it cannot stop any run yet; None once it can."""

    @abstractmethod
    def expected_saving(self) -> float:
        """The share that it saves within the risk, as far as the study's own runs tell."""

    @abstractmethod
    def risk_note(self) -> str:
        """How often a stop is wrong, and how that is known, for users."""

    @abstractmethod
    def decide(self, forecast: CheckpointForecast, beside_pruning: bool = False) -> Decision:
        """Whether this forecast is within the tolerances, at the stated risk.

        Where the run may also be pruned, this and `margins` have to share that risk.
        """

    @abstractmethod
    def margins(self, forecast: CheckpointForecast) -> dict[str, float]:
        """How far off each answer may be, if the run is pruned now. None is below its tolerance."""

    def audit_rate(self, beside_pruning: bool = False) -> float:
        """The share of runs that go to the end regardless, to check the rule."""
        stated = self.experience.audit
        return USUAL_AUDIT_RATE if stated is None else stated


def by_score(forecast: CheckpointForecast, threshold: float) -> Decision:
    """The score is the largest of the quantities' expected errors, in tolerances."""
    if forecast.out_of_domain:
        return Decision(forecast.out_of_domain)
    worst = int(np.argmax(forecast.expected_errors))  # the first NaN, if there is one
    score, about = forecast.expected_errors[worst], (forecast.quantities[worst],)
    if not np.isfinite(score):
        return Decision(Reason.CANNOT_FORECAST, quantities=about)
    if score >= threshold:
        ratio = max(score / threshold, _JUST_OVER) if threshold else np.inf
        return Decision(Reason.TOO_UNCERTAIN, {"ratio": ratio}, about)
    return Decision(Reason.WITHIN_TOLERANCE, quantities=forecast.quantities)
