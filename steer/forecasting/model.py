"""A trained model. Live runs, audits, benchmarks and `study.forecast` all decide through it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from steer.forecasting.examples import GriddedRun, Memo, Question, example, in_batches
from steer.forecasting.metadata import FIRST_CHECKPOINT, ModelMetadata
from steer.forecasting.model_store import Arrays
from steer.series import Point, Series
from steer.stopping import forecast
from steer.stopping.decision import Decision, decide, go_on, needs_runs
from steer.stopping.forecast import Outlook
from steer.stopping.measures import Quantity
from steer.study.record import Audit


@dataclass(frozen=True)
class Model(ABC):
    card: ModelMetadata

    def outlook(self, point: Point, rows: Series, end: float) -> Outlook:
        return self.outlooks([Question(point, rows, end)])[0]

    def outlooks(self, questions: Sequence[Question]) -> list[Outlook]:
        """Each at the latest checkpoint that its rows have passed. They are forecast together."""
        runs = list(map(self.example, questions))
        found: list[Outlook] = []
        for batch in in_batches(np.arange(len(runs)), runs):
            stages = np.array([len(runs[index].seen) - 1 for index in batch])
            memos = [questions[index].memo for index in batch]
            found += next(self._outlooks([runs[i] for i in batch], [stages], memos)).values()
        return [self._standing(*pair) for pair in zip(questions, found, strict=True)]

    def example(self, asked: Question) -> GriddedRun:
        self.card.check_shapes(asked.rows)
        return example(self.card, asked.point, asked.rows.numbers(), asked.end, mask=asked.mask)

    def _standing(self, question: Question, outlook: Outlook) -> Outlook:
        obstacle = self.card.obstacle(question.rows, question.end, question.earliest)
        if not obstacle and outlook.decision.stop:
            obstacle = forecast.contradiction(outlook, question.rows.numbers())
        return replace(outlook, decision=go_on(obstacle)) if obstacle else outlook

    def check(self, ended: Question, broke: bool) -> Audit:
        """What stopping would have done to a live run that was left to end."""
        self.card.check_shapes(ended.rows)
        rows = self.card.grid.to_end(ended.rows.numbers(), ended.end, not broke, self.card.steady)
        until = np.inf if broke else ended.rows.times[-1]
        run = example(self.card, ended.point, rows, ended.end, until, ended.mask, ended.earliest)
        return self.checks([run], [broke])[0]

    def checks(self, runs: Sequence[GriddedRun], broke: Sequence[bool]) -> list[Audit]:
        """What stopping would have done to runs that went on to their end, or broke."""
        checks = [Audit()] * len(runs)
        stages = range(FIRST_CHECKPOINT, max(len(run.seen) for run in runs))
        for stage, outlooks in zip(stages, self._outlooks(runs, stages), strict=True):
            for index, outlook in outlooks.items():
                first = checks[index].stop_at is None and runs[index].could_stop(stage)
                if first and outlook.decision.stop:
                    checks[index] = _check(outlook, runs[index], stage, broke[index])
            if all(check.stop_at is not None for check in checks):
                break
        return checks

    @abstractmethod
    def parts(self) -> dict[str, Arrays]:
        """All that it has learned, for `storage`."""

    @abstractmethod
    def _outlooks(
        self, runs: Sequence[GriddedRun], stages: Sequence[ArrayLike], memos: Sequence[Memo] = ()
    ) -> Iterator[dict[int, Outlook]]:
        """For each stage, common or one for each run, the outlooks of those that reached it."""

    def _decide(
        self, quantities: Sequence[Quantity], stage: int, scores: list[float], far: bool, odd: bool
    ) -> Decision:
        card = self.card
        if card.missing:
            return go_on(f"the study {needs_runs(card.missing)}")
        if far:
            return go_on("no run that calibrated the risk had parameters near these")
        if stage < FIRST_CHECKPOINT:
            return go_on("the first checkpoint is still to come")
        if odd:
            return go_on("no run that calibrated the risk had rows like these")
        return decide(quantities, scores, card.threshold)


def _check(outlook: Outlook, run: GriddedRun, stage: int, broke: bool) -> Audit:
    seen = int(run.seen[stage])
    stop_at = float(run.rows.times[seen - 1])
    if broke:
        return Audit.of(
            stop_at, outlook.quantities, {quantity.name: np.inf for quantity in outlook.quantities}
        )
    errors = forecast.errors(outlook.quantities, outlook.rest, run.rows, seen)
    return Audit.of(stop_at, forecast.judged_by(outlook.quantities, run.rows), errors)
