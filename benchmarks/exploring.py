"""The error of `study.forecast(point)` after an exploration, beside Sobol and a plain process.

usage: python benchmarks/exploring.py [SURROGATE [FIRST_SEED [SEEDS [WAY...]]]]
"""

import sys

import numpy as np
from model_problems import TIMES, problems
from studies import plain_process
from virtual import HOUR, Campaign

from steer.campaign.samplers import make_sampler
from steer.campaign.samplers.space import Space
from steer.campaign.scheduler import CampaignLimits
from steer.series import NO_ROWS, Array, Point, Series
from steer.stopping.problem import RunSoFar
from steer.study.spec import Spec

BUDGET = 64  # whole runs
FRESH = 256  # points at which the forecasts are judged
WAYS = {  # the sampler, and whether runs are stopped
    "sobol": ("sobol", False),
    "adaptive": ("adaptive", False),
    "sobol+stops": ("sobol", True),
    "adaptive+stops": ("adaptive", True),
}


def ratios(name: str, surrogate: str, seed: int, ways: list[str]) -> list[float]:
    """Each way's RMS error over the baseline's."""
    function, ranges = problems()[name]
    given = {"parameters": {n: list(ends) for n, ends in ranges.items()}, "time": {"end": 1}}
    spec = Spec.model_validate(given | {"quantities": {"y": {}}, "surrogate": surrogate})
    space = Space(spec)
    fresh = list(map(space.point, np.random.default_rng(seed).random((FRESH, space.size))))
    truth = np.array([function(**point) for point in fresh])

    def error(forecasts: Array) -> float:
        return float(np.sqrt(np.square(forecasts - truth).mean()))

    def solve(point: Point) -> Series:
        return Series(TIMES, {"y": function(**point)})

    def explored(way: str) -> float:
        sampler_name, stopping = WAYS[way]
        sampler = make_sampler(sampler_name, spec, seed)
        campaign = Campaign(spec, solve, sampler.choose, sampler.learn, seed, stopping)
        model = campaign.run_all(CampaignLimits(core_seconds=BUDGET * HOUR)).trained()
        forecasts = model.forecast([RunSoFar(point, NO_ROWS, 1.0) for point in fresh])
        return error(np.array([forecast.rest.values["y"] for forecast in forecasts]))

    known = space.sobol(0, BUDGET, seed)
    known_places = np.array([space.coordinates(point) for point in known])
    known_curves = np.array([function(**point) for point in known])
    fresh_places = np.array([space.coordinates(point) for point in fresh])
    baseline = error(plain_process(known_places, known_curves, fresh_places))
    return [explored(way) / baseline for way in ways]


def print_row(name: str, log_ratios: Array) -> None:
    cells = [f"{ratio:.2f}" for ratio in np.exp(log_ratios)]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main(surrogate: str = "auto", first: str = "0", seeds: str = "5", *given: str) -> None:
    """Print each family's geometric mean over the seeds, and then that of all families."""
    ways = list(given or WAYS)
    print(f"| family | {' | '.join(ways)} |")
    print("|" + " --- |" * (len(ways) + 1))
    means = []
    for name in problems():
        found = [ratios(name, surrogate, int(first) + n, ways) for n in range(int(seeds))]
        means.append(np.log(found).mean(0))
        print_row(name, means[-1])
    print_row("all", np.mean(means, 0))


if __name__ == "__main__":
    main(*sys.argv[1:])
