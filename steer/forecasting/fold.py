"""The surrogates that were trained without one share of the runs, and what they make of a run."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike

import surrogates
from steer.forecasting import clues
from steer.forecasting.codec import Codec
from steer.forecasting.examples import GriddedRun, Memo, stacked, tracked
from steer.forecasting.metadata import ModelMetadata
from steer.series import Array
from steer.stopping import tolerances
from steer.stopping.measures import Quantity
from surrogates.base import Layout, Lengths

_STAGES_BACK = 2  # to the earlier forecast that is held against the rows since


@dataclass(frozen=True)
class View:
    """One fold's forecasts for some runs, each at a stage of its own.

    Times are those after the shortest prefix, so a run's own rest is at their end.
    """

    means: list[Array]  # for each signal: run, forecast, time, element; see blend.rivals
    doubt: list[Array]  # for each signal: run, time; only its shape over time means anything
    clues: list[Array]  # for each signal: run, clue

    @classmethod
    def mean(cls, views: Sequence["View"]) -> "View":
        """A new run gets the mean of all folds. Their clues are scored one by one."""
        means = [np.mean(signal, 0) for signal in zip(*(v.means for v in views), strict=True)]
        doubt = [np.mean(signal, 0) for signal in zip(*(v.doubt for v in views), strict=True)]
        return cls(means, doubt, [])

    def rest(self, run: int, times: int) -> tuple[list[Array], list[Array]]:
        """One run's means and doubt, at the last so many times."""
        return [m[run, :, -times:] for m in self.means], [d[run, -times:] for d in self.doubt]


def resolutions(card: ModelMetadata) -> list[float]:
    """For each signal, the difference that matters; 0 where the tolerance is a time."""
    return [g.tolerance * (g.measure != "crossing") for g in (*card.quantities, *tracked(card))]


def _window(card: ModelMetadata, quantity: Quantity) -> int:
    if quantity.measure == "average":
        return sum(share >= 1 - quantity.window for share in card.grid.shares)
    return int(quantity.measure == "final")


class Fold:
    def __init__(self, card: ModelMetadata, codecs: Sequence[Codec]) -> None:
        self.card, self.codecs = card, codecs
        self.tolerances = [
            codec.in_channels(size) or 0.02
            for codec, size in zip(codecs, resolutions(card), strict=True)
        ]
        self.layout = Layout(
            parameters=sum(len(axis.choices) or 1 for axis in card.axes),
            times=len(card.grid.shares),
            groups=tuple(codec.modes.shape[1] for codec in codecs),
            windows=(
                *(_window(card, quantity) for quantity in card.quantities),
                *[1] * len(tracked(card)),
            ),
            enough=tuple(min(tolerance / 10, 5e-3) for tolerance in self.tolerances),
        )
        self.experts = [surrogates.named(name)(self.layout) for name in card.experts]

    def place(self, device: torch.device) -> None:
        for expert in self.experts:
            expert.place(device)

    def encode(self, signals: Sequence[Array]) -> Array:
        codes = [codec.encode(signal) for codec, signal in zip(self.codecs, signals, strict=True)]
        return np.concatenate(codes, -1)

    def absorb(self, points: Array, signals: Sequence[Array], seed: int) -> None:
        codes = self.encode(signals)
        for expert in self.experts:
            expert.absorb(points, codes, seed)

    def views(
        self,
        examples: Sequence[GriddedRun],
        stages: Iterable[ArrayLike],
        memos: Sequence[Memo] = (),
    ) -> Iterator[View]:
        """From the rows up to each stage and no others. A stage is all runs', or one for each."""
        lengths = np.array(self.card.grid.lengths)
        points, signals = stacked(examples, self.layout.times)
        codes = np.nan_to_num(self.encode(signals))
        made = [memo.setdefault(id(self), {}) for memo in memos or [{} for _ in examples]]
        for given in stages:
            now = np.broadcast_to(given, len(examples)).tolist()
            before = [max(stage - _STAGES_BACK, 0) for stage in now]
            lacking = [(r, s) for r, b in enumerate(before) for s in {0, b} - made[r].keys()]
            runs, wanted = np.array([*enumerate(now), *lacking]).T
            found = [e.forecast(points[runs], codes[runs], lengths[wanted]) for e in self.experts]
            mean = np.stack([prediction.mean for prediction in found], 1)
            for run, stage, forecast in zip(runs.tolist(), wanted.tolist(), mean, strict=True):
                made[run][stage] = forecast.copy()
            earlier = np.stack([own[stage] for own, stage in zip(made, before, strict=True)])
            blind = np.stack([own[0] for own in made]).mean(1)
            for own, latest in zip(made, before, strict=True):
                for stage in [stage for stage in own if 0 < stage <= latest]:
                    del own[stage]
            spread = np.stack([prediction.spread[: len(now)] for prediction in found], 1)
            parts = mean[: len(now)], spread, earlier, blind
            yield self._view(points, signals, lengths[now], *parts)

    def _view(
        self,
        points: Array,
        signals: list[Array],
        lengths: Lengths,
        mean: Array,
        spread: Array,
        earlier: Array,
        blind: Array,
    ) -> View:
        """The forecasts are as `clues.of_signal` takes them."""
        rest, latest = slice(lengths.min(), None), (np.arange(len(points)), lengths - 1)
        forecasts = np.concatenate([mean, blind[:, None]], 1)[:, :, rest]
        any_rows = lengths[:, None] > 0
        last = mean[:, 0][latest] * any_rows
        means, doubt, own = [], [], []
        for codec, group, signal in zip(self.codecs, self.layout.slices, signals, strict=True):
            means.append(codec.decode(forecasts[..., group]))
            doubt.append(clues.doubt(mean[:, :, rest, group], spread[:, :, rest, group]))
            lost = np.nan_to_num(codec.decode(last[:, group]) - signal[latest]) * any_rows
            parts = mean[..., group], spread[..., group], earlier[..., group], blind[..., group]
            own.append(clues.of_signal(lengths, *parts, lost * codec.in_channels(1.0)))
        common = [lengths / self.layout.times, points, last[:, self.layout.leading(1)]]
        return View(means, doubt, clues.combined(own, self._own_tolerances(mean), common))

    def _own_tolerances(self, mean: Array) -> list[Array]:
        """For each signal, each run's tolerance by the experts' forecasts, in channels."""
        card, factors = self.card, {}
        quantities = (*card.quantities, *tracked(card))
        for number, quantity in enumerate(
            quantities
        ):  # an amplitude's own signal has the last word
            factors[quantity.name] = np.ones(len(mean))
            if quantity.of_value and quantity.measure != "crossing":
                whole = self.codecs[number].decode(mean[..., self.layout.slices[number]].mean(1))
                size = np.abs(whole[:, -1, 0])
                if number < len(card.quantities):
                    size = tolerances.answer_size(quantity, np.array(card.grid.shares), whole)
                factors[quantity.name] = tolerances.amount(quantity, size) / quantity.tolerance
        return [
            usual * factors[g.name] for usual, g in zip(self.tolerances, quantities, strict=True)
        ]
