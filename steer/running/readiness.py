"""Whether a study's next run can be stopped, as `status`, `train` and the report tell it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from steer.forecasting import history as histories
from steer.forecasting.history import History
from steer.forecasting.model_store import ModelRef, ModelStore
from steer.stopping.decision import Decision
from steer.study import cases
from steer.study.record import Record
from steer.study.spec import Spec


@dataclass(frozen=True)
class Readiness:
    """Of the case that ran last, since the next run is likeliest to be of that one."""

    warm_up: Decision | None  # why no run of it is stopped
    runs_lacking: int
    earlier_case_is_ready: bool = False

    @classmethod
    def of_case(cls, history: History, model: ModelRef | None) -> Self:
        rule = history.rule(model)
        return cls(rule.warm_up(), rule.runs_lacking() if rule.warm_up() else 0)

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
        own = cls.of_case(history, models.current(spec, latest))
        return cls(own.warm_up, own.runs_lacking, earlier_case_is_ready=not of_main.warm_up)

    @property
    def sentence(self) -> str:
        if not self.warm_up:
            return "Runs can be stopped."
        if self.earlier_case_is_ready:
            return (
                "The case has changed, and no run of the new one is stopped for now: "
                f"{self.warm_up.explanation}. If the change does not bear on the results, launch "
                "the next run with --same-case."
            )
        return f"No run is stopped for now: {self.warm_up.explanation}."
