"""Whether a study's next run can be stopped, as `status`, `train` and the report tell it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from steer.forecasting import history as histories
from steer.forecasting.history import History
from steer.forecasting.model_store import ModelRef, ModelStore
from steer.stopping.decision import Decision
from steer.stopping.rules import StopRule
from steer.stopping.rules.prior import PriorRule
from steer.study import cases
from steer.study.record import Record
from steer.study.spec import Spec


@dataclass(frozen=True)
class Readiness:
    """Of the case that ran last, since the next run is likeliest to be of that one."""

    rule: StopRule  # that stops its runs, or else the one that lacks the fewest
    earlier_case_is_ready: bool = False

    @classmethod
    def of_case(cls, history: History, model: ModelRef | None) -> Self:
        return cls(history.rule(model))

    @classmethod
    def of_study(
        cls, spec: Spec, records: Sequence[Record], main: History, models: ModelStore
    ) -> Self:
        """`main` is the history of the study's main case."""
        of_main = cls.of_case(main, models.current(spec, main.case))
        latest = next(iter(cases.by_case(records)), main.case)
        if latest == main.case:
            return of_main
        history = histories.review_case(spec, records, latest)
        rule = history.rule(models.current(spec, latest))
        return cls(rule, earlier_case_is_ready=not of_main.warm_up)

    @property
    def warm_up(self) -> Decision | None:
        """Why no run is stopped."""
        return self.rule.warm_up()

    @property
    def runs_lacking(self) -> int:
        return self.rule.runs_lacking() if self.warm_up else 0

    @property
    def rule_name(self) -> str | None:
        """None while no run is stopped."""
        return None if self.warm_up else self.rule.name

    @property
    def by_the_prior(self) -> bool:
        return self.rule_name == PriorRule.name

    @property
    def risk_note(self) -> str | None:
        """None while no run is stopped."""
        return None if self.warm_up else self.rule.risk_note()

    @property
    def why_not_the_model(self) -> str:
        """Empty unless the study has a calibrated model, and the prior is used all the same."""
        calibration = self.rule.experience.calibration
        if not (self.by_the_prior and calibration and calibration.is_enough):
            return ""
        return (
            f"On your finished runs the prior saves {calibration.saved_by_prior:.0%}, and the "
            f"study's own model {calibration.saved:.0%}."
        )

    @property
    def lines(self) -> list[str]:
        """Whether runs are stopped, by which rule, and at what risk."""
        risk = f"Risk: {self.risk_note}." if self.risk_note else ""
        return [line for line in (self.sentence, self.why_not_the_model, risk) if line]

    @property
    def sentence(self) -> str:
        if not self.warm_up:
            return f"Runs can be stopped, by {self.rule.basis}."
        if self.earlier_case_is_ready:
            return (
                "The case has changed, and no run of the new one is stopped for now: "
                f"{self.warm_up.explanation}. If the change does not bear on the results, launch "
                "the next run with --same-case."
            )
        return f"No run is stopped for now: {self.warm_up.explanation}."
