"""The blend as it forecasts a new run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from steer.forecasting.blend.codec import Codec
from steer.forecasting.blend.error_model import ErrorModel
from steer.forecasting.blend.folds import Folds
from steer.forecasting.forecaster import Forecaster, RawForecast
from steer.forecasting.gridded import GriddedRun, curve_quantities, stacked
from steer.forecasting.model_store import Arrays, under
from steer.series import Series
from steer.stopping.domain import Positions
from steer.stopping.problem import Problem
from surrogates.forest import Forests

_DOMAIN_MODES = 8  # of a field, that tell whether a run is like the known ones
_CODEC = "centre", "modes", "scale"


@dataclass(frozen=True)
class Blend(Forecaster):
    """Averages its folds' forecasts, and lets the error model pick each quantity's candidate."""

    kind = "blend"

    problem: Problem
    folds: Folds
    error_model: ErrorModel
    # For the next training to go on from: the fold that never saw each run, by the run's name, and
    # whether a time limit cut this training short.
    fold_of: dict[str, int] = field(default_factory=dict)
    was_hurried: bool = False

    @torch.inference_mode()
    def forecast(self, runs: Sequence[GriddedRun]) -> list[RawForecast]:
        problem = self.problem
        each, features = self.folds.forecast(runs, [run.checkpoint for run in runs])
        choices = (part.tolist() for part in self.error_model.choose(features))
        found = []
        for candidates, best, expected, sizes in zip(each, *choices, strict=True):
            values, spreads, answers = {}, {}, {}
            for number, quantity in enumerate(problem.quantities):
                name, (forecasts, apart) = quantity.name, candidates.of(number)
                values[name] = forecasts[best[number]].reshape(-1, *problem.shapes[name])
                if apart is not None:
                    answers[name] = float(apart[best[number]])
                spreads[name] = np.float64(sizes[number]) * candidates.spreads[number]
            later = candidates.run.times[problem.grid.lengths[candidates.checkpoint] :]
            found.append(RawForecast(Series(later, values), tuple(expected), spreads, answers))
        return found

    @torch.inference_mode()
    def positions(self, runs: Sequence[GriddedRun]) -> Positions:
        points, curves = stacked(runs, self.folds.layout.times)
        rows = self.folds.leading_codes(curves, _DOMAIN_MODES)
        return Positions(points, rows, np.zeros((len(runs), 0), bool))

    def settings(self) -> dict[str, Any]:
        names = list(self.folds.surrogates)
        return {"surrogates": names, "fold_of": self.fold_of, "was_hurried": self.was_hurried}

    def parts(self) -> dict[str, Arrays]:
        tensors = {name: part._asdict() for name, part in self.error_model._asdict().items()}
        for number, codec in enumerate(self.folds.codecs):
            tensors[f"codec/{number}"] = {name: getattr(codec, name) for name in _CODEC}
        parts: dict[str, Arrays] = {
            group: {name: tensor.cpu().numpy() for name, tensor in part.items()}
            for group, part in tensors.items()
        }
        return parts | {name: model.arrays() for name, model in self.folds.surrogates.items()}

    @classmethod
    def restore(
        cls, problem: Problem, settings: dict[str, Any], arrays: Arrays, device: torch.device
    ) -> Self:
        def tensors(group: str) -> dict[str, Tensor]:
            return {name: torch.tensor(array) for name, array in under(group, arrays).items()}

        codecs = [Codec(**tensors(f"codec/{n}")) for n in range(len(curve_quantities(problem)))]
        folds = Folds.untrained(problem, settings["surrogates"], codecs)
        for name, model in folds.surrogates.items():
            model.restore(under(name, arrays))
        error_model = ErrorModel(*(Forests(**tensors(name)) for name in ErrorModel._fields))
        trained = settings["fold_of"], settings["was_hurried"]
        return cls(problem, folds.to(device), error_model.to(device), *trained)
