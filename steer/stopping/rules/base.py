"""What every stop rule provides, and what it may know."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from steer.stopping.calibration import Calibration, Pause
from steer.stopping.decision import Decision
from steer.stopping.forecast import CheckpointForecast


@dataclass(frozen=True)
class Experience:
    """The user's settings, and what the earlier runs of a case have come to."""

    risk: float
    audit: float = 0.0  # stopping.audit
    whole_runs: int = 0  # known to their end
    calibration_runs: int = 0  # bound to finish at their launch, and now whole or failed
    judged_runs: int = 0  # of either kind
    own_runs: int = 0  # that the forecaster has to keep for its training, and never calibrates on
    pause: Pause | None = None
    calibration: Calibration | None = None  # of the case's current model, if it has one


@dataclass(frozen=True)
class StopRule(ABC):
    """Decides how long a study warms up, how often it is audited, and on which forecasts to stop.

    A rule is a pure function of its experience and the forecast. The guards are not its concern,
    but the forecast's `out_of_domain` is, if its risk holds only for runs like the study's own.
    """

    experience: Experience

    name: ClassVar[str]  # in a run's record

    @abstractmethod
    def runs_lacking(self) -> int:
        """How many more runs must finish before it can stop one."""

    @abstractmethod
    def warm_up(self) -> Decision | None:
        """Why it cannot stop any run yet; None once it can."""

    @abstractmethod
    def decide(self, forecast: CheckpointForecast) -> Decision:
        """Whether this forecast is within the tolerances, at the stated risk."""

    def audit_rate(self) -> float:
        """The share of runs that go to the end regardless, to check the rule."""
        return self.experience.audit
