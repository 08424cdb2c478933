"""The world model as it forecasts a new run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec
import numpy as np
import torch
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
from surrogates.world.model import WorldNetwork
from surrogates.world.scene import Scene

MOST_SAMPLES = 200
_PATCHES = 4  # along a side; their means tell whether a run is like the known ones
_LEAST_ERROR = 1e-3  # in tolerances; members may agree exactly
_SMOOTHING = 9, 3, 3  # times, and cells along y and x, over which the members' spread is averaged


@dataclass(frozen=True)
class Factors:
    """What the held-out runs say that the ensemble's own estimates are to be multiplied by."""

    error: Array  # checkpoint, quantity: from the members' disagreement to the expected error
    spread: Array  # checkpoint, quantity: to the spread that holds half of all runs
    inflation: Array  # quantity: for the distances of samples from their mean

    @classmethod
    def ones(cls, problem: Problem) -> Self:
        shape = len(problem.grid.lengths), len(problem.quantities)
        return cls(np.ones(shape), np.ones(shape), np.ones(shape[1]))


@dataclass(frozen=True)
class WorldModel(Forecaster):
    """Forecasts the mean of an ensemble of videos, and expects an error by how they disagree."""

    kind = "world"

    problem: Problem
    setup: WorldSetup
    network: WorldNetwork
    factors: Factors
    usual_mask: Array  # of all runs, if they have one geometry

    @classmethod
    def needs_a_gpu(cls, settings: dict[str, Any]) -> bool:
        return bool(settings["size"] != "cpu")

    def forecast(self, runs: Sequence[GriddedRun]) -> list[RawForecast]:
        return [self.forecast_at(run, run.checkpoint) for run in runs]

    def forecast_at(self, run: GriddedRun, checkpoint: int) -> RawForecast:
        """From the run's frames up to this checkpoint, and no others."""
        network, length = self.network, self.problem.grid.lengths[checkpoint]
        scene = self.scene(run)
        scene = replace(scene, frames=scene.frames[:length])
        mean, deviation, members, stride = network.ensemble(scene)
        whole = np.concatenate([network.coarsened(scene.frames), mean])[:, ::stride, ::stride]
        errors = self.factors.error[checkpoint] * self._disagreement(run.times, whole, members)
        spread = self.factors.spread[checkpoint] * self._spread(deviation)
        rest = Series(run.times[length:], self._named(network.refined(scene, mean)))
        return RawForecast(rest, tuple(errors.tolist()), self._named(spread))

    def _disagreement(self, times: Array, whole: Array, members: Array) -> Array:
        """Each quantity's mean error between the members and their mean, in tolerances."""
        seen, errors = len(times) - members.shape[1], []
        for number, quantity in enumerate(self.problem.quantities):
            mean = flat(whole[..., number])
            each = members[..., number].reshape(*members.shape[:2], -1)
            error = quantity.measure.error(Hindsight(times, mean, seen, times[seen:], each)).mean()
            errors.append(error / quantity.for_run(times, mean).tolerance)
        return np.asarray(np.array(errors) + _LEAST_ERROR)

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
        points = np.array([run.coordinates for run in runs])
        return Positions(points, rows, np.array([scene.mask.ravel() for scene in scenes]))

    def members(self, run: RunSoFar, count: int) -> tuple[Scene, Array]:
        """Ways that the run may go on, on the coarse grid, spread as the held-out runs were."""
        scene = self.scene(GriddedRun.of(self.problem, run))
        if len(scene.frames) == self.network.design.times:
            raise SteerError("the run is at its end; give fewer rows")
        members = self.network.members(scene, count)
        mean = members.mean(0)
        return scene, mean + self.factors.inflation * (members - mean)

    def samples(self, run: RunSoFar, count: int) -> list[Series]:
        """Those members, on the study's own grid."""
        scene, members = self.members(run, count)
        later = self.problem.grid.times(run.end)[len(scene.frames) :]
        return [Series(later, self._named(self.network.refined(scene, one))) for one in members]

    def scene(self, run: GriddedRun) -> Scene:
        if run.mask is None and self.setup.settings.one_geometry:
            run = replace(run, mask=self.usual_mask)
        elif run.mask is None:
            run = replace(run, mask=self.setup.bundled_solids(run.point))
        return self.setup.scene(run)

    def _named(self, frames: Array) -> dict[str, Array]:
        return {q.name: frames[..., number] for number, q in enumerate(self.problem.quantities)}

    def settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self.setup.settings))
        return settings

    def parts(self) -> dict[str, Arrays]:
        return {
            "network": self.network.arrays(),
            "factors": vars(self.factors),
            "usual": {"mask": self.usual_mask},
        }

    @classmethod
    def restore(
        cls, problem: Problem, settings: dict[str, Any], arrays: Arrays, device: torch.device
    ) -> Self:
        setup = WorldSetup(problem, msgspec.convert(settings, WorldSettings))
        network = WorldNetwork(setup.design, device)
        network.restore(under("network", arrays))
        factors = Factors(**under("factors", arrays))
        return cls(problem, setup, network, factors, arrays["usual/mask"])
