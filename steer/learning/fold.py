"""The surrogates that were trained without one share of the runs, and what they make of a run."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from steer.learning import clues
from steer.learning.card import Card
from steer.learning.codec import Codec
from steer.learning.examples import Example, stacked, tracked
from steer.series import Array
from steer.stopping.measures import Goal
from surrogates.base import Layout, Prediction, Surrogate
from surrogates.gaussian import Gaussian
from surrogates.seq2seq import Seq2Seq
from surrogates.transition import Transition

EXPERTS: dict[str, type[Surrogate]] = {
    "seq2seq": Seq2Seq,
    "gaussian": Gaussian,
    "transition": Transition,
}
_STAGES_BACK = 2  # to the earlier forecast that is held against the rows since


@dataclass(frozen=True)
class View:
    """One fold's forecasts for some runs at one stage."""

    means: list[Array]  # for each signal: run, forecast, time, element; see blend.rivals
    doubt: list[Array]  # for each signal: run, time; only its shape over time means anything
    clues: list[Array]  # for each signal: run, clue

    @classmethod
    def mean(cls, views: Sequence["View"]) -> "View":
        """A new run gets the mean of all folds. Their clues are scored one by one."""
        means = [np.mean(signal, 0) for signal in zip(*(v.means for v in views), strict=True)]
        doubt = [np.mean(signal, 0) for signal in zip(*(v.doubt for v in views), strict=True)]
        return cls(means, doubt, [])


def resolutions(card: Card) -> list[float]:
    """For each signal, the difference that matters; 0 where the tolerance is a time."""
    return [g.tolerance * (g.measure != "crossing") for g in (*card.goals, *tracked(card))]


def _window(card: Card, goal: Goal) -> int:
    if goal.measure == "average":
        return sum(share >= 1 - goal.window for share in card.grid.shares)
    return int(goal.measure == "final")


class Fold:
    def __init__(self, card: Card, codecs: Sequence[Codec]) -> None:
        self.card, self.codecs = card, codecs
        self.tolerances = [
            codec.in_channels(size) or 0.02
            for codec, size in zip(codecs, resolutions(card), strict=True)
        ]
        self.layout = Layout(
            parameters=sum(len(axis.choices) or 1 for axis in card.axes),
            times=len(card.grid.shares),
            groups=tuple(codec.modes.shape[1] for codec in codecs),
            windows=(*(_window(card, goal) for goal in card.goals), *[1] * len(tracked(card))),
            enough=tuple(min(tolerance / 10, 5e-3) for tolerance in self.tolerances),
        )
        self.experts = [EXPERTS[name](self.layout) for name in card.experts]

    def encode(self, signals: Sequence[Array]) -> Array:
        codes = [codec.encode(signal) for codec, signal in zip(self.codecs, signals, strict=True)]
        return np.concatenate(codes, -1)

    def absorb(self, points: Array, signals: Sequence[Array], seed: int) -> None:
        codes = self.encode(signals)
        for expert in self.experts:
            expert.absorb(points, codes, seed)

    def views(self, examples: Sequence[Example], stages: Iterable[int]) -> Iterator[View]:
        """At each stage, from the rows up to it and no others."""
        lengths = self.card.grid.lengths
        points, signals = stacked(examples, self.layout.times)
        codes = np.nan_to_num(self.encode(signals))
        made: dict[int, list[Prediction]] = {}
        for stage in stages:
            earlier = max(stage - _STAGES_BACK, 0)
            made = {s: predictions for s, predictions in made.items() if s >= earlier or s == 0}
            for needed in {0, earlier, stage} - made.keys():
                prefix = codes[:, : lengths[needed]]
                made[needed] = [expert.forecast(points, prefix) for expert in self.experts]
            seen = [signal[:, : lengths[stage]] for signal in signals]
            yield self._view(
                points, seen, codes[:, : lengths[stage]], made[stage], made[earlier], made[0]
            )

    def _view(
        self,
        points: Array,
        signals: list[Array],
        prefix: Array,
        now: list[Prediction],
        before: list[Prediction],
        at_first: list[Prediction],
    ) -> View:
        mean, spread = np.stack([p.mean for p in now], 1), np.stack([p.spread for p in now], 1)
        earlier = np.stack([p.mean for p in before], 1)
        blind = np.mean([p.mean[:, None, prefix.shape[1] :] for p in at_first], 0)
        means, doubt, own = [], [], []
        for codec, group, signal in zip(self.codecs, self.layout.slices, signals, strict=True):
            means.append(codec.decode(np.concatenate([mean, blind], 1)[..., group]))
            doubt.append(clues.doubt(mean[..., group], spread[..., group]))
            lost = np.nan_to_num(codec.decode(prefix[:, -1:, group]) - signal[:, -1:])
            parts = prefix[..., group], mean[..., group], spread[..., group], earlier[..., group]
            own.append(
                clues.of_signal(*parts, blind[..., group], lost=lost * codec.in_channels(1.0))
            )
        levels = prefix[:, -1:, self.layout.leading(1)].sum(1)
        share = np.full((len(points), 1), prefix.shape[1] / self.layout.times)
        return View(means, doubt, clues.combined(own, self.tolerances, [share, points, levels]))
