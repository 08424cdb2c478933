"""The world model as it forecasts a new run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from torch.nn.functional import adaptive_avg_pool2d

from steer.errors import SteerError
from steer.forecasting.forecaster import Forecaster, RawForecast
from steer.forecasting.gridded import GriddedRun
from steer.forecasting.model_store import Arrays, under
from steer.forecasting.world.setup import WorldSettings, WorldSetup
from steer.series import Array, Series, flat
from steer.stopping.domain import Positions
from steer.stopping.measures import Hindsight
from steer.stopping.problem import Problem, RunSoFar
from surrogates.world.layers import enlarged
from surrogates.world.model import Ensemble, WorldNetwork
from surrogates.world.scene import Scene

MOST_SAMPLES = 200
_PATCHES = 4  # along a side; their means tell whether a run is like the known ones
_LEAST_ERROR = 1e-3  # in tolerances; members may agree exactly
_SMOOTHING = 9, 3, 3  # times, and cells along y and x, over which the members' spread is averaged


@dataclass(frozen=True)
class Factors:
    """What the held-out runs say that the ensemble's own estimates are to be multiplied by."""

    error: Array  # checkpoint, quantity: from a fold's doubt to the expected error
    spread: Array  # checkpoint, quantity: to the spread that holds half of all runs
    inflation: Array  # channel: for the distances of samples from their mean

    @classmethod
    def ones(cls, setup: WorldSetup) -> Self:
        shape = len(setup.problem.grid.lengths), len(setup.problem.quantities)
        return cls(np.ones(shape), np.ones(shape), np.ones(setup.design.channels))


@dataclass(frozen=True)
class WorldModel(Forecaster):
    """Forecasts the median of an ensemble of videos, as the mean over its folds."""

    kind = "world"

    problem: Problem
    setup: WorldSetup
    folds: tuple[WorldNetwork, ...]
    factors: Factors
    usual_mask: Array  # of all runs, if they have one geometry

    @classmethod
    def needs_a_gpu(cls, settings: dict[str, Any]) -> bool:
        return bool(settings["size"] != "cpu")

    @property
    def network(self) -> WorldNetwork:
        """The first fold's, for all but stage 1."""
        return self.folds[0]

    def forecast(self, runs: Sequence[GriddedRun]) -> list[RawForecast]:
        return [self._forecast(run) for run in runs]

    def _forecast(self, run: GriddedRun) -> RawForecast:
        """From the run's frames up to its checkpoint, and no others."""
        network, checkpoint = self.network, run.checkpoint
        scene, length = self.scene(run), self.problem.grid.lengths[checkpoint]
        scene = replace(scene, frames=scene.frames[:length])
        ensembles = [fold.ensemble(scene) for fold in self.folds]
        each = zip(self.folds, ensembles, strict=True)
        doubts = [self._doubt(fold, run, scene, ensemble) for fold, ensemble in each]
        errors = self.factors.error[checkpoint] * np.mean(doubts, 0)
        spread = self._spread(np.mean([one.deviation for one in ensembles], 0))
        spread *= self.setup.by_channel(self.factors.spread[checkpoint])
        median = network.refined(scene, np.mean([one.median for one in ensembles], 0))
        rest = Series(run.times[length:], self.setup.named(median))
        return RawForecast(rest, tuple(errors.tolist()), self.setup.named(spread))

    def _doubt(
        self, fold: WorldNetwork, run: GriddedRun, scene: Scene, ensemble: Ensemble
    ) -> Array:
        """For each quantity, the geometric mean of three signs of its error, in tolerances.

        They are how far the members are from their median, how much change is still to come, and
        how far off the frames since the last checkpoint were forecast. The first alone is a poor
        sign: members agree about a flow that is unlike those they learnt from.
        """
        so_far, seen, times = fold.coarsened(scene.frames), len(scene.frames), run.times
        others = []
        if seen:
            before = self.problem.grid.lengths[run.checkpoint - 1]
            lately = fold.next_frames(replace(scene, frames=scene.frames[:before]), seen - before)
            others = [ensemble.median - so_far[-1], lately - so_far[before:]]
        named, stride, doubts = self.setup.named, ensemble.stride, []
        wholes = named(np.concatenate([so_far, ensemble.median])[:, ::stride, ::stride])
        members, differences = named(ensemble.thinned), list(map(named, others))
        for quantity in self.problem.quantities:
            whole, each = flat(wholes[quantity.name]), members[quantity.name]
            hindsight = Hindsight(
                times, whole, seen, times[seen:], each.reshape(*each.shape[:2], -1)
            )
            signs = [quantity.measure.error(hindsight).mean()]
            signs += [np.abs(one[quantity.name]).mean() for one in differences]
            doubts.append(np.divide(signs, quantity.for_run(times, whole).tolerance))
        return np.asarray(np.exp(np.log(np.array(doubts) + _LEAST_ERROR).mean(1)))

    def _spread(self, deviation: Array) -> Array:
        """Smoothed and given a floor, since a few members miss much of what can happen."""
        network, scale = self.network, self.network.scale.numpy()
        relative = (deviation / scale).astype(np.float32)
        for axis, size in enumerate(_SMOOTHING):
            relative = uniform_filter1d(relative, size, axis, mode="nearest")
        relative = relative + relative.mean((1, 2), keepdims=True) + 1e-6
        fine = enlarged(torch.from_numpy(relative), network.padding.factor)
        return np.asarray(network.padding.cropped(fine).numpy() * scale)

    def positions(self, runs: Sequence[GriddedRun]) -> Positions:
        design, scenes = self.network.design, [self.scene(run) for run in runs]
        rows = np.full((len(runs), design.times, _PATCHES**2 * design.channels), np.nan)
        for number, scene in enumerate(scenes):
            if len(scene.frames):
                patches = adaptive_avg_pool2d(self.network.scaled(scene).movedim(-1, 1), _PATCHES)
                rows[number, : len(scene.frames)] = patches.flatten(1).numpy()
        solids = np.array([scene.mask.ravel() for scene in scenes])
        return Positions(np.array([run.coordinates for run in runs]), rows, solids)

    def solids(self, runs: Sequence[GriddedRun]) -> NDArray[np.bool_]:
        unknown = self.usual_mask
        return np.array([(unknown if run.mask is None else run.mask).ravel() != 0 for run in runs])

    def members(self, run: RunSoFar, count: int) -> tuple[Scene, Array]:
        """Ways that the run may go on, on the coarse grid, spread as the held-out runs were."""
        scene = self.scene(GriddedRun.of(self.problem, run))
        if len(scene.frames) == self.network.design.times:
            raise SteerError("the run is at its end; give fewer rows")
        shares = map(len, np.array_split(range(count), len(self.folds)))
        drawn = (fold.members(scene, n) for fold, n in zip(self.folds, shares, strict=True) if n)
        members = np.concatenate(list(drawn))
        mean = members.mean(0)
        return scene, mean + self.factors.inflation * (members - mean)

    def samples(self, run: RunSoFar, count: int) -> list[Series]:
        """Those members, on the study's own grid."""
        scene, members = self.members(run, count)
        later = self.problem.grid.times(run.end)[len(scene.frames) :]
        refined = (self.network.refined(scene, one) for one in members)
        return [Series(later, self.setup.named(frames)) for frames in refined]

    def scene(self, run: GriddedRun) -> Scene:
        if run.mask is None and self.setup.settings.one_geometry:
            run = replace(run, mask=self.usual_mask)
        elif run.mask is None:
            run = replace(run, mask=self.setup.bundled_solids(run.point))
        return self.setup.scene(run)

    def settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self.setup.settings))
        return settings | {"folds": len(self.folds)}

    def parts(self) -> dict[str, Arrays]:
        folds = {f"fold-{number}": fold.arrays() for number, fold in enumerate(self.folds)}
        return {**folds, "factors": vars(self.factors), "usual": {"mask": self.usual_mask}}

    @classmethod
    def restore(
        cls, problem: Problem, settings: dict[str, Any], arrays: Arrays, device: torch.device
    ) -> Self:
        setup = WorldSetup(problem, msgspec.convert(settings, WorldSettings))
        folds = tuple(WorldNetwork(setup.design, device) for _ in range(settings["folds"]))
        for number, fold in enumerate(folds):
            fold.restore(under(f"fold-{number}", arrays))
        factors = Factors(**under("factors", arrays))
        return cls(problem, setup, folds, factors, arrays["usual/mask"])
