"""Points that fill the parameters' ranges evenly, whatever the runs give."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from steer.campaign.samplers import Sampler
from steer.campaign.samplers.space import PointKey, Space, point_key
from steer.series import Point

if TYPE_CHECKING:
    from steer.study.record import Run
    from steer.study.spec import Spec

_MOST_REPEATS = 1024  # if this many more points of the sequence are all tried, none is left
_BATCH = 256  # points of the sequence that are drawn at a time


class SobolSampler(Sampler):
    """This sampler follows a scrambled Sobol sequence, and skips the points that were tried."""

    needs_rows = False

    def __init__(self, spec: Spec, seed: int = 0) -> None:
        super().__init__(spec, seed)
        self.space = Space(spec)
        self.tried: set[PointKey] = set()
        batches = (self.space.sobol_shares(n, _BATCH, seed) for n in itertools.count(0, _BATCH))
        self._sequence = itertools.chain.from_iterable(batches)  # what is left of it

    def learn(self, run: Run) -> None:
        self.mark_tried([run.record.parameters])

    def choose(self, in_flight: Sequence[Point], count: int) -> list[Point]:
        """It gives fewer only if all parameters are choices, and those have run out."""
        self.mark_tried(in_flight)
        if count <= 0:
            return []
        chosen: list[Point] = []
        reach = len(self.tried) + count + _MOST_REPEATS
        for shares in itertools.islice(self._sequence, reach):
            point = self.space.point(shares)
            if point_key(self.spec, point) not in self.tried:
                self.mark_tried([point])
                chosen.append(point)
            if len(chosen) == count:
                break
        return chosen

    def mark_tried(self, points: Iterable[Point]) -> None:
        """Note that these points are not to be chosen."""
        self.tried.update(point_key(self.spec, point) for point in points)
