"""A trained model. Live runs, audits, benchmarks and `study.forecast` all decide through it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from steer.learning import territory
from steer.learning.blend import rivals
from steer.learning.card import FIRST_CHECKPOINT, Card
from steer.learning.examples import Example, Memo, Question, example, in_batches, stacked
from steer.learning.fold import Fold, View
from steer.learning.score import Expectation, Scorer
from steer.learning.territory import Territory
from steer.series import Array, Point, Series
from steer.stopping import forecast
from steer.stopping.decision import Decision, decide, go_on, needs_runs
from steer.stopping.forecast import Outlook
from steer.study.record import Check


@dataclass(frozen=True)
class Bands:
    """What the scorers' expectations are multiplied by to cover the truth."""

    width: Array  # stage
    margin: Array  # stage, quantity


@dataclass(frozen=True)
class Model:
    card: Card
    folds: Sequence[Fold]
    scorers: Sequence[Scorer]  # one for each quantity
    bands: Bands
    territory: Territory

    def outlook(self, point: Point, rows: Series, end: float) -> Outlook:
        return self.outlooks([Question(point, rows, end)])[0]

    def outlooks(self, questions: Sequence[Question]) -> list[Outlook]:
        """Each at the latest checkpoint that its rows have passed. They are forecast together."""
        for question in questions:
            self.card.check_shapes(question.rows)
        runs = [example(self.card, q.point, q.rows.numbers(), q.end) for q in questions]
        found: list[Outlook] = []
        for batch in in_batches(np.arange(len(runs)), runs):
            stages = np.array([len(runs[index].seen) - 1 for index in batch])
            memos = [questions[index].memo for index in batch]
            found += next(self._outlooks([runs[i] for i in batch], [stages], memos)).values()
        return [self._standing(*pair) for pair in zip(questions, found, strict=True)]

    def _standing(self, question: Question, outlook: Outlook) -> Outlook:
        obstacle = self.card.obstacle(question.rows, question.end)
        if not obstacle and outlook.decision.stop:
            obstacle = forecast.contradiction(outlook, question.rows.numbers())
        return replace(outlook, decision=go_on(obstacle)) if obstacle else outlook

    def check(self, ended: Question, broke: bool) -> Check:
        """What stopping would have done to a live run that was left to end."""
        self.card.check_shapes(ended.rows)
        rows = self.card.grid.to_end(ended.rows.numbers(), ended.end, whole=not broke)
        until = np.inf if broke else ended.rows.times[-1]
        return self.checks([example(self.card, ended.point, rows, ended.end, until)], [broke])[0]

    def checks(self, runs: Sequence[Example], broke: Sequence[bool]) -> list[Check]:
        """What stopping would have done to runs that went on to their end, or broke."""
        checks = [Check()] * len(runs)
        stages = range(FIRST_CHECKPOINT, max(len(run.seen) for run in runs))
        for stage, outlooks in zip(stages, self._outlooks(runs, stages), strict=True):
            for index, outlook in outlooks.items():
                first = checks[index].stop_at is None and runs[index].could_stop(stage)
                if first and outlook.decision.stop:
                    checks[index] = _check(outlook, runs[index], stage, broke[index])
            if all(check.stop_at is not None for check in checks):
                break
        return checks

    def _outlooks(
        self, runs: Sequence[Example], stages: Sequence[ArrayLike], memos: Sequence[Memo] = ()
    ) -> Iterator[dict[int, Outlook]]:
        """For each stage, common or one for each run, the outlooks of those that reached it."""
        points, rows = whereabouts(self.folds[0], runs)
        far, lengths = self.territory.strange_points(points), self.card.grid.lengths
        all_views = zip(*(fold.views(runs, stages, memos) for fold in self.folds), strict=True)
        for given, views in zip(stages, all_views, strict=True):
            view, each = View.mean(views), np.broadcast_to(given, len(runs))
            expected = [
                scorer.expect(np.stack([one.clues[number] for one in views]))
                for number, scorer in enumerate(self.scorers)
            ]
            odd = np.zeros(len(runs), bool)
            for stage in set(each.tolist()):
                there = each == stage
                odd[there] = self.territory.strange_rows(rows[there], stage, lengths[stage])
            outlooks = {}
            for index, (run, stage) in enumerate(zip(runs, each.tolist(), strict=True)):
                if stage < len(run.seen):
                    scores = [float(expectation.error[index]) for expectation in expected]
                    decision = self._decide(stage, scores, far[index], odd[index])
                    outlooks[index] = self._assemble(decision, run, stage, view, expected, index)
            yield outlooks

    def _decide(self, stage: int, scores: list[float], far: bool, odd: bool) -> Decision:
        card = self.card
        if card.missing:
            return go_on(f"the study {needs_runs(card.missing)}")
        if far:
            return go_on("no run that calibrated the risk had parameters near these")
        if stage < FIRST_CHECKPOINT:
            return go_on("the first checkpoint is still to come")
        if odd:
            return go_on("no run that calibrated the risk had rows like these")
        return decide(card.goals, scores, card.threshold)

    def _assemble(
        self,
        decision: Decision,
        run: Example,
        stage: int,
        view: View,
        expected: list[Expectation],
        index: int,
    ) -> Outlook:
        card, later = self.card, run.times[self.card.grid.lengths[stage] :]
        means, doubt = view.rest(index, len(later))
        values, band, margin = {}, {}, {}
        for number, (goal, expectation) in enumerate(zip(card.goals, expected, strict=True)):
            name = goal.name
            rest = rivals(card, goal, run, stage, means)[expectation.rival[index]]
            values[name] = rest.reshape(-1, *card.shapes[name])
            width = self.bands.width[stage] * expectation.width[index]
            band[name] = width * doubt[number]
            margin[name] = float(self.bands.margin[stage, number] * expectation.error[index])
            if goal.measure in ("max", "mean", "final"):
                margin[name] = float(band[name][-1])
        return Outlook(decision, card.goals, Series(later, values), band, margin)


def whereabouts(fold: Fold, runs: Sequence[Example]) -> tuple[Array, Array]:
    """The runs in the territory's coordinates."""
    points, signals = stacked(runs, fold.layout.times)
    return points, fold.encode(signals)[..., fold.layout.leading(territory.MODES)]


def _check(outlook: Outlook, run: Example, stage: int, broke: bool) -> Check:
    seen = int(run.seen[stage])
    hidden = {goal.name: np.inf for goal in outlook.goals}
    errors = hidden if broke else forecast.errors(outlook.goals, outlook.rest, run.rows, seen)
    return Check.of(float(run.rows.times[seen - 1]), outlook.goals, errors)
