"""The stop rule whose threshold comes from the study's own finished runs."""

import numpy as np

from steer.stopping.calibration import runs_needed
from steer.stopping.decision import Decision, Reason
from steer.stopping.forecast import CheckpointForecast
from steer.stopping.rules.base import StopRule

FEWEST_RUNS = 4  # whole ones, to train a model on at all
_JUST_OVER = 1.01  # so that no ratio is printed as 1


class CalibratedRule(StopRule):
    """Stops a run that is like the calibration runs, once its score is below their threshold.

    The score is the largest of the quantities' expected errors, in tolerances.
    """

    name = "calibrated"

    def runs_lacking(self) -> int:
        known = self.experience
        needed = runs_needed(known.risk)
        return max(
            needed - known.calibration_runs,
            needed + known.own_runs - known.judged_runs,
            FEWEST_RUNS - known.whole_runs,
            0,
        )

    def warm_up(self) -> Decision | None:
        known, lacking = self.experience, self.runs_lacking()
        pause, calibration = known.pause, known.calibration
        if pause and (lacking or not calibration or calibration.since != pause.at):
            figures = {"wrong": pause.wrong, "audits": pause.audits, "risk": known.risk}
            return Decision(Reason.PAUSED, figures | {"runs": runs_needed(known.risk)})
        if calibration and calibration.is_enough:
            return None
        if lacking:
            return Decision(Reason.NEEDS_RUNS, {"runs": lacking})
        return Decision(Reason.NO_MODEL)

    def decide(self, forecast: CheckpointForecast) -> Decision:
        assert self.experience.calibration
        threshold = self.experience.calibration.threshold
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
