"""The stop rule whose threshold comes from the study's own finished runs."""

import math

from steer.stopping.calibration import runs_needed
from steer.stopping.decision import Decision, Reason
from steer.stopping.forecast import CheckpointForecast
from steer.stopping.rules.base import StopRule, by_score

FEWEST_RUNS = 4  # whole ones, to train a model on at all


class CalibratedRule(StopRule):
    """Stops a run that is like the calibration runs, once its score is below their threshold."""

    name = "calibrated"
    basis = "a model of this study's own runs"

    def runs_lacking(self) -> int:
        known = self.experience
        to_calibrate = runs_needed(known.risk) - known.calibration_runs
        return max(to_calibrate, FEWEST_RUNS - known.whole_runs, 0)

    def warm_up(self) -> Decision | None:
        known, lacking = self.experience, self.runs_lacking()
        pause, calibration = known.pause, known.calibration
        if pause and (lacking or not calibration or calibration.since != pause.at):
            figures = {"wrong": pause.wrong, "audits": pause.audits, "risk": known.risk}
            return Decision(Reason.PAUSED, figures | {"runs": runs_needed(known.risk)})
        if calibration and calibration.is_enough:
            return None
        if lacking and known.prior and known.prior_rejected:
            figures = {"wrong": known.prior_rejected.wrong, "runs": lacking}
            return Decision(Reason.PRIOR_REJECTED, figures)
        if lacking:
            return Decision(Reason.NEEDS_RUNS, {"runs": lacking})
        return Decision(Reason.NO_MODEL)

    def expected_saving(self) -> float:
        assert self.experience.calibration
        return self.experience.calibration.saved

    def risk_note(self) -> str:
        result = self.experience.calibration
        assert result
        return (
            f"on average, at most {100 * self.experience.risk:g}% of runs are stopped outside a "
            f"tolerance; calibrated on {result.runs} runs"
            + (f"; worst known miss: {result.worst_miss}" if result.worst_miss else "")
        )

    def decide(self, forecast: CheckpointForecast, beside_pruning: bool = False) -> Decision:
        result = self.experience.calibration
        assert result
        return by_score(forecast, result.pruning_threshold if beside_pruning else result.threshold)

    def margins(self, forecast: CheckpointForecast) -> dict[str, float]:
        """Each is the tolerance at which that quantity's score would reach the threshold."""
        assert self.experience.calibration
        threshold = self.experience.calibration.pruning_threshold
        margins = {}
        for quantity, score in zip(forecast.quantities, forecast.expected_errors, strict=True):
            times_wider = score / threshold if threshold and math.isfinite(score) else math.inf
            margins[quantity.name] = quantity.tolerance * max(times_wider, 1.0)
        return margins
