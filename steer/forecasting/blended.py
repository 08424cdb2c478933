"""The model of K folds, whose surrogates' forecasts are rivals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from steer.forecasting import territory
from steer.forecasting.blend import rivals
from steer.forecasting.examples import GriddedRun, Memo, stacked
from steer.forecasting.fold import Fold, View
from steer.forecasting.model import Model
from steer.forecasting.model_store import Arrays
from steer.forecasting.score import Expectation, Scorer
from steer.forecasting.territory import Territory
from steer.series import Array, Series
from steer.stopping.forecast import Outlook, own_quantities
from steer.stopping.measures import AT_THE_END


@dataclass(frozen=True)
class Bands:
    """What the scorers' expectations are multiplied by to cover the truth."""

    width: Array  # stage
    margin: Array  # stage, quantity


@dataclass(frozen=True)
class Blended(Model):
    folds: Sequence[Fold]
    scorers: Sequence[Scorer]  # one for each quantity
    bands: Bands
    territory: Territory

    def parts(self) -> dict[str, Arrays]:
        parts: dict[str, Arrays] = {"bands": vars(self.bands), "territory": vars(self.territory)}
        for number, scorer in enumerate(self.scorers):
            parts |= {f"score/{number}/{name}": vars(trees) for name, trees in vars(scorer).items()}
        for number, fold in enumerate(self.folds):
            parts |= {f"fold/{number}/codec/{i}": vars(one) for i, one in enumerate(fold.codecs)}
            parts |= {f"fold/{number}/expert/{i}": e.arrays() for i, e in enumerate(fold.experts)}
        return parts

    def _outlooks(
        self, runs: Sequence[GriddedRun], stages: Sequence[ArrayLike], memos: Sequence[Memo] = ()
    ) -> Iterator[dict[int, Outlook]]:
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
                    strange = far[index], odd[index]
                    outlooks[index] = self._assemble(run, stage, view, expected, index, strange)
            yield outlooks

    def _assemble(
        self,
        run: GriddedRun,
        stage: int,
        view: View,
        expected: list[Expectation],
        index: int,
        strange: tuple[bool, bool],  # in its parameters, and in its rows
    ) -> Outlook:
        card, later = self.card, run.times[self.card.grid.lengths[stage] :]
        means, doubt = view.rest(index, len(later))
        values, band, margin = {}, {}, {}
        for quantity, expectation in zip(card.quantities, expected, strict=True):
            best = rivals(card, quantity, run, stage, means)[expectation.rival[index]]
            values[quantity.name] = best.reshape(-1, *card.shapes[quantity.name])
        rest = Series(later, values)
        quantities = own_quantities(card.quantities, run.rows[: run.seen[stage]], rest)
        scores = [float(expectation.error[index]) for expectation in expected]
        for number, (quantity, expectation) in enumerate(zip(quantities, expected, strict=True)):
            name = quantity.name
            band[name] = self.bands.width[stage] * expectation.width[index] * doubt[number]
            margin[name] = float(
                self.bands.margin[stage, number] * scores[number] * quantity.tolerance
            )
            if quantity.measure in AT_THE_END:
                margin[name] = float(band[name][-1])
        return Outlook(
            self._decide(quantities, stage, scores, *strange), quantities, rest, band, margin
        )


def whereabouts(fold: Fold, runs: Sequence[GriddedRun]) -> tuple[Array, Array]:
    """The runs in the territory's coordinates."""
    points, signals = stacked(runs, fold.layout.times)
    return points, fold.encode(signals)[..., fold.layout.leading(territory.MODES)]
