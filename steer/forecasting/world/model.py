"""A trained and calibrated world model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from steer.errors import SteerError
from steer.forecasting.examples import GriddedRun, Memo, Question
from steer.forecasting.model import Model
from steer.forecasting.model_store import Arrays
from steer.forecasting.territory import Territory
from steer.forecasting.world.drawing import drawn, whereabouts
from steer.forecasting.world.footprint import Footprint
from steer.forecasting.world.scenes import bundled_solids, image_shape, scene_of, setting_of
from steer.series import Array, Series
from steer.stopping.decision import go_on
from steer.stopping.forecast import Outlook, own_quantities
from surrogates.world.model import WorldNetwork
from surrogates.world.scene import Scene

MOST_SAMPLES = 200


@dataclass(frozen=True)
class Factors:
    """What the held-out runs say that the ensemble's own doubts are to be multiplied by."""

    error: Array  # stage, quantity: from a drawing's doubt to its score
    width: Array  # stage, quantity: from its spread to its band
    margin: Array  # stage, quantity: from its doubt to the margin of its answer
    inflation: Array  # quantity: for the members' distances from their mean


@dataclass(frozen=True)
class WorldModel(Model):
    world: WorldNetwork
    factors: Factors
    territory: Territory
    footprint: Footprint
    usual_mask: Array  # of all runs, if they have one geometry

    def parts(self) -> dict[str, Arrays]:
        return {
            "world": self.world.arrays(),
            "factors": vars(self.factors),
            "territory": vars(self.territory),
            "footprint": vars(self.footprint),
            "usual": {"mask": self.usual_mask},
        }

    def members(self, question: Question, count: int) -> tuple[Scene, Array]:
        """Ways that the run may go on, on the coarse grid, spread as the held-out runs were."""
        scene = self._scene(self.example(question))
        if len(scene.frames) == self.world.design.times:
            raise SteerError("the run is at its end; give fewer rows")
        members = self.world.members(scene, count)
        mean = members.mean(0)
        return scene, mean + self.factors.inflation * (members - mean)

    def samples(self, question: Question, count: int) -> list[Series]:
        """Those members, on the study's own grid."""
        scene, members = self.members(question, count)
        later = self.card.grid.times(question.end)[len(scene.frames) :]
        return [Series(later, self._named(self.world.refined(scene, one))) for one in members]

    def _outlooks(
        self, runs: Sequence[GriddedRun], stages: Sequence[ArrayLike], memos: Sequence[Memo] = ()
    ) -> Iterator[dict[int, Outlook]]:
        scenes = [self._scene(run) for run in runs]
        for given in stages:
            each = np.broadcast_to(given, len(runs)).tolist()
            yield {
                index: self._outlook(run, scene, stage)
                for index, (run, scene, stage) in enumerate(zip(runs, scenes, each, strict=True))
                if stage < len(run.seen)
            }

    def _outlook(self, run: GriddedRun, scene: Scene, stage: int) -> Outlook:
        card, factors, length = self.card, self.factors, self.card.grid.lengths[stage]
        drawing = drawn(self.world, card, scene, run.times, length)
        rows = whereabouts(self.world, replace(scene, frames=scene.frames[:length]))
        far = self.territory.strange_points(run.coordinates[None])[0]
        odd = self.territory.strange_rows(rows[None], stage, length)[0]
        rest = Series(run.times[length:], self._named(drawing.mean))
        quantities = own_quantities(card.quantities, run.rows[: run.seen[stage]], rest)
        scores = (factors.error[stage] * drawing.doubt).tolist()
        decision = self._decide(quantities, stage, scores, far, odd)
        if card.can_stop and not far and self.footprint.strange(scene.mask):
            decision = go_on("no run that calibrated the risk had a geometry like this one")
        doubted = drawing.doubt * [quantity.tolerance for quantity in quantities]
        margins = np.minimum(factors.margin[stage] * doubted, np.finfo(float).max).tolist()
        return Outlook(
            decision,
            quantities,
            rest,
            self._named(factors.width[stage] * drawing.spread),
            {
                quantity.name: margin
                for quantity, margin in zip(card.quantities, margins, strict=True)
            },
        )

    def _named(self, frames: Array) -> dict[str, Array]:
        return {
            quantity.name: frames[..., number]
            for number, quantity in enumerate(self.card.quantities)
        }

    def _scene(self, run: GriddedRun) -> Scene:
        setting = setting_of(self.card)
        if run.mask is not None or setting.one_geometry:
            return scene_of(self.card, run, self.usual_mask)
        if not setting.solver:
            raise SteerError(
                "the study's runs differ in their solids, so a forecast needs this run's "
                "geometry; give a file that has it, or pass mask= in Python"
            )
        solids = bundled_solids(setting.solver, run.point, image_shape(self.card))
        return scene_of(self.card, run, np.asarray(solids, float))
