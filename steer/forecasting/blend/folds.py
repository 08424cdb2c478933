"""The codecs and surrogates of every fold, and their forecasts of a batch of runs.

A fold is trained without one share of the runs. A batch goes to the device as rows, and comes back
as the folds' mean forecasts. Its error features stay there for the error model.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

import surrogates
from steer.forecasting.blend import error_features
from steer.forecasting.blend.candidates import SURROGATES_MEAN, Candidates, mixtures
from steer.forecasting.blend.codec import Codec, squashed, unsquashed
from steer.forecasting.blend.error_features import Evidence
from steer.forecasting.gridded import GriddedRun, curve_quantities, with_own_curve
from steer.series import Array
from steer.stopping.problem import Problem
from surrogates.base import Runs, Surrogate, SurrogateSizes

_CHECKPOINTS_BACK = 2  # to the earlier forecast that is held against the rows since
_USUAL_TOLERANCE = 0.02  # in channels, where the tolerance has another unit
_FINER = 10  # surrogates need not improve on an error this many times below the tolerance
_NEGLIGIBLE_AT_MOST = 5e-3  # in channels
_NEIGHBOURS = 12  # curves at most, whose last values the error model of one is told


class _Group(NamedTuple):
    """The runs of a batch that are at one checkpoint."""

    checkpoint: int
    runs: list[GriddedRun]
    curves: list[Array]  # each as run, time, element, up to the checkpoint
    prefix: Runs
    # Each run's forecasts (fold, surrogate, channel, later time), by their checkpoint. They are in
    # its cache until they are past use.
    made: list[dict[int, Tensor]]

    @property
    def earlier(self) -> int:
        return max(self.checkpoint - _CHECKPOINTS_BACK, 0)

    def forget_the_used(self) -> None:
        for made in self.made:
            for checkpoint in [one for one in made if 0 < one <= self.earlier]:
                del made[checkpoint]


class _Question(NamedTuple):
    """Prefixes for the surrogates to continue, and where each run keeps the result."""

    prefix: Runs
    checkpoint: int
    made: list[dict[int, Tensor]]


def resolutions(problem: Problem) -> list[float]:
    """For each curve, the difference that matters; 0 where the tolerance has another unit."""
    own = [q.tolerance if q.measure.is_in_quantitys_unit else 0.0 for q in problem.quantities]
    return own + [quantity.tolerance for quantity in with_own_curve(problem)]


class Folds:
    """A codec for each curve, and the surrogates that work on their channels."""

    def __init__(
        self, problem: Problem, codecs: Sequence[Codec], models: dict[str, Surrogate]
    ) -> None:
        self.problem, self.codecs, self.surrogates = problem, codecs, models
        self.layout, self.device = next(iter(models.values())).layout, codecs[0].scale.device
        self._tolerances = _tolerances(problem, codecs)[:, None]
        self._neighbours = torch.tensor(self.layout.neighbours(1, _NEIGHBOURS), device=self.device)
        self._mixtures = mixtures(len(models))

    @classmethod
    def untrained(cls, problem: Problem, names: Sequence[str], codecs: Sequence[Codec]) -> Self:
        shares, tolerances = problem.grid.share_array, _tolerances(problem, codecs)
        windows = [quantity.measure.times_averaged(shares) for quantity in problem.quantities]
        layout = SurrogateSizes(
            folds=len(tolerances),
            parameters=problem.coordinate_count,
            times=len(shares),
            groups=tuple(codec.channels for codec in codecs),
            windows=(*windows, *[1] * len(with_own_curve(problem))),
            negligible=tuple((tolerances.mean(0) / _FINER).clamp_max(_NEGLIGIBLE_AT_MOST).tolist()),
        )
        return cls(problem, codecs, {name: surrogates.named(name).built(layout) for name in names})

    def only(self, fold: int) -> "Folds":
        one = slice(fold, fold + 1)
        models = {name: model.of_folds(one) for name, model in self.surrogates.items()}
        return Folds(self.problem, [codec.of_folds(one) for codec in self.codecs], models)

    def to(self, device: torch.device) -> "Folds":
        """Its surrogates are moved, not copied."""
        models = {name: model.to(device) for name, model in self.surrogates.items()}
        return Folds(self.problem, [codec.to(device) for codec in self.codecs], models)

    def encode(self, points: Array, curves: Sequence[Array]) -> Runs:
        """points: run, coordinate. Each curve: run, time, element."""
        codes = [
            codec.encode(torch.from_numpy(curve).to(self.device))
            for codec, curve in zip(self.codecs, curves, strict=True)
        ]
        return Runs(torch.from_numpy(points).to(self.device), squashed(torch.cat(codes, 2)))

    def leading_codes(self, curves: Sequence[Array], most: int) -> Array:
        """As run, time, channel: up to `most` of each curve, by the first fold's codecs."""
        codes = [
            codec.of_folds(slice(1)).encode(torch.from_numpy(curve).to(self.device))[0, :, :most]
            for codec, curve in zip(self.codecs, curves, strict=True)
        ]
        return np.asarray(squashed(torch.cat(codes, 1)).mT.contiguous().cpu().numpy())

    def absorb(self, runs: Runs) -> None:
        for model in self.surrogates.values():
            model.absorb(runs.to(self.device))

    @torch.inference_mode()
    def forecast(
        self, runs: Sequence[GriddedRun], checkpoints: Sequence[int]
    ) -> tuple[list[Candidates], Tensor]:
        """Each run from its rows up to its checkpoint, and no others.

        The error features are fold, run, quantity, feature.
        """
        numbers: dict[int, list[int]] = defaultdict(list)
        for number, checkpoint in enumerate(checkpoints):
            numbers[checkpoint].append(number)
        groups = [self._group([runs[n] for n in own], at) for at, own in numbers.items()]
        found, own_features, last_rows, factors = [], [], [], []
        for group, evidence in zip(groups, self._evidence(groups), strict=True):
            features, spreads = error_features.of_curves(evidence, self.layout)
            mixed, shapes = self._mixed(evidence), spreads.mean(0).cpu().numpy()
            for index, run in enumerate(group.runs):
                own = [curve[index] for curve in mixed]
                found.append(Candidates(self.problem, run, group.checkpoint, own, shapes[index]))
            own_features.append(features)
            last_rows.append(group.prefix.last_row[..., 0])
            factors.append(self._tolerance_factors(group, mixed))
        tolerances = self._tolerances * torch.from_numpy(np.concatenate(factors)).to(self.device)
        context = self._context(groups, torch.cat(last_rows, 1))
        features = error_features.combined(torch.cat(own_features, 1), tolerances, context)
        back = np.argsort(np.concatenate(list(numbers.values()))).tolist()
        return [found[n] for n in back], features[:, back, : len(self.problem.quantities)]

    def _group(self, runs: list[GriddedRun], checkpoint: int) -> _Group:
        length = self.problem.grid.lengths[checkpoint]
        by_curve = zip(*(run.curves for run in runs), strict=True)
        curves = [np.array([curve[:length] for curve in own]) for own in by_curve]
        prefix = self.encode(np.array([run.coordinates for run in runs]), curves)
        made = [run.cache.setdefault(id(self), {}) for run in runs]
        return _Group(checkpoint, runs, curves, prefix, made)

    def _evidence(self, groups: Sequence[_Group]) -> list[Evidence]:
        """The surrogates are asked once, also for the earlier forecasts that a run lacks."""
        now = [_Question(group.prefix, group.checkpoint, group.made) for group in groups]
        lacking = [question for group in groups for question in self._lacking(group)]
        answers = self._answered([*now, *lacking])[: len(now)]
        found = []
        for group, (mean, spread) in zip(groups, answers, strict=True):
            earlier = torch.stack([made[group.earlier] for made in group.made], 1)
            first = torch.stack([made[0][..., group.prefix.length :] for made in group.made], 1)
            lost = self._lost(group)
            found.append(Evidence(group.prefix, mean, spread, earlier, first.mean(2), lost))
        for group in groups:
            group.forget_the_used()
        return found

    def _lacking(self, group: _Group) -> Iterator[_Question]:
        """For the forecasts from no row and from the earlier checkpoint, where a run has none."""
        for checkpoint in {0, group.earlier} - {group.checkpoint}:
            runs = [number for number, made in enumerate(group.made) if checkpoint not in made]
            if runs:
                prefix = group.prefix.prefix(self.problem.grid.lengths[checkpoint]).picked(runs)
                yield _Question(prefix, checkpoint, [group.made[number] for number in runs])

    def _answered(self, questions: Sequence[_Question]) -> list[tuple[Tensor, Tensor]]:
        """Each one's mean and spread, as fold, run, surrogate, channel, time. Runs keep means."""
        prefixes, found = [question.prefix for question in questions], []
        by_surrogate = [model.forecast(prefixes) for model in self.surrogates.values()]
        for question, each in zip(questions, zip(*by_surrogate, strict=True), strict=True):
            mean, spread = (torch.stack(parts, 2) for parts in zip(*each, strict=True))
            for made, own in zip(question.made, mean.unbind(1), strict=True):
                made[question.checkpoint] = own.clone()  # a view would keep the batch in memory
            found.append((mean, spread))
        return found

    def _lost(self, group: _Group) -> Tensor:
        lost = self._tolerances.new_zeros(self.layout.folds, len(group.runs), len(self.codecs))
        for number, (codec, curve) in enumerate(zip(self.codecs, group.curves, strict=True)):
            if codec.is_field and group.prefix.length:
                lost[..., number] = codec.lost(torch.from_numpy(curve[:, -1]).to(self.device))
        return lost

    def _mixed(self, evidence: Evidence) -> list[Array]:
        """For each curve, in its own unit, as run, mixture, later time, element."""
        codes = unsquashed(torch.cat([evidence.mean, evidence.parameters_only[:, :, None]], 2))
        found = []
        for codec, own in zip(
            self.codecs, codes.split_with_sizes(self.layout.groups, 3), strict=True
        ):
            decoded = codec.decoded_mean(own).cpu().numpy()
            mixed = self._mixtures @ decoded.reshape(*decoded.shape[:2], -1)
            found.append(mixed.reshape(len(decoded), -1, *decoded.shape[2:]))
        return found

    def _tolerance_factors(self, group: _Group, mixed: list[Array]) -> Array:
        """As run, curve: each run's tolerance by the surrogates' mean, over the usual one."""
        problem, factors = self.problem, {}
        quantities = curve_quantities(problem)
        for number, quantity in enumerate(quantities):  # an answer's own curve has the last word
            factors[quantity.name] = np.ones(len(group.runs))
            is_answer, rest = number >= len(problem.quantities), mixed[number][:, SURROGATES_MEAN]
            if quantity.of_value and (is_answer or quantity.measure.is_in_quantitys_unit):
                if is_answer:
                    size = np.abs(rest[:, -1, 0])
                else:
                    whole = np.concatenate([group.curves[number], rest], 1)
                    size = quantity.answer_size(problem.grid.share_array, whole)
                factors[quantity.name] = quantity.tolerance_for(size) / quantity.tolerance
        return np.array([factors[quantity.name] for quantity in quantities]).T

    def _context(self, groups: Sequence[_Group], last_rows: Tensor) -> Tensor:
        """As fold, run, curve, feature: the time, the point, and nearby curves' last values."""
        times = [g.prefix.length / self.layout.times for g in groups for _ in g.runs]
        points = torch.cat([group.prefix.points for group in groups])
        common = torch.cat([points.new_tensor(times)[:, None], points], 1)
        near = last_rows[..., self._neighbours]
        return torch.cat([common[:, None].expand(*near.shape[:3], -1), near], -1)


def _tolerances(problem: Problem, codecs: Sequence[Codec]) -> Tensor:
    """The usual ones in channels, as fold, curve."""
    pairs = zip(codecs, resolutions(problem), strict=True)
    tolerances = torch.stack([codec.in_channels(size) for codec, size in pairs], 1)
    return torch.where(tolerances > 0, tolerances, _USUAL_TOLERANCE)
