"""Where an answer seems to reach its limit, by the process that `--boundary` picks points with."""

import itertools
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from threadpoolctl import threadpool_limits

from steer.campaign.samplers import gaussian
from steer.campaign.samplers.gap_fit import GapFit
from steer.campaign.samplers.space import Space
from steer.campaign.standings import Standings
from steer.scales import ParameterScale
from steer.series import Array, Point
from steer.stopping.goal import Boundary

_NODES = 33  # along each side of a plane
_MOST_PARAMETERS = 8  # that planes are made for: those along which the answer changes fastest
_SURE = 1.96  # standard deviations, for 95%
_FURTHEST = 9  # times that; no contour is drawn beyond 1


class Plane(Struct):
    """The estimate over the ranges of two parameters."""

    names: tuple[str, str]
    nodes: tuple[list[float | str], list[float | str]]  # the values of each
    # As first parameter, second. It is 0 at the limit, and beyond ±1 where the side is 95% sure.
    sureness: list[list[float]]


class Estimate(Struct):
    """The boundary in planes through one run. The first plane shows it best."""

    through: str
    planes: list[Plane]


def estimate(standings: Standings) -> Estimate | None:
    """None unless the goal is a boundary over two ranges or more, with runs on both its sides."""
    goal = standings.goal
    if not isinstance(goal, Boundary):
        return None
    pair, runs = standings.closest_pair(), standings.answered[-gaussian.MOST_RUNS :]
    if not pair or sum(map(_is_a_range, standings.spec.scales)) < 2:
        return None
    space, through = Space(standings.spec), pair[0].record
    places = space.places([run.record.parameters for run in runs])
    shares = np.linspace(0, 1, _NODES).tolist()

    def plane(first: ParameterScale, second: ParameterScale) -> Plane:
        nodes = [*map(first.value, shares)], [*map(second.value, shares)]
        points: list[Point] = [
            {**through.parameters, first.name: a, second.name: b}
            for a, b in itertools.product(*nodes)
        ]
        gap, variance = fit.predict(space.places(points))
        sureness = (gap / (_SURE * np.sqrt(variance))).clip(-_FURTHEST, _FURTHEST)
        rows = sureness.round(2).reshape(_NODES, _NODES).tolist()
        return Plane((first.name, second.name), nodes, rows)

    with threadpool_limits(1):  # the matrices are small
        fit = GapFit(places, [run.answers[goal.quantity] for run in runs], goal.limit)
        ranges = _fastest_ranges(space.scales, fit.kernel.k1.k2.length_scale)
        return Estimate(through.run, [plane(*two) for two in itertools.combinations(ranges, 2)])


def _fastest_ranges(scales: Sequence[ParameterScale], lengths: Array) -> list[ParameterScale]:
    """`lengths` are the kernel's, by coordinate. The two shortest lead, in study.yaml's order."""
    of_coordinates = [scale for scale in scales for _ in range(scale.size)]
    ranges = [of_coordinates[n] for n in np.argsort(lengths) if _is_a_range(of_coordinates[n])]
    return sorted(ranges[:2], key=scales.index) + ranges[2:_MOST_PARAMETERS]


def _is_a_range(scale: ParameterScale) -> bool:
    """One that the search held at a single value is none."""
    return not scale.choices and scale.low < scale.high
