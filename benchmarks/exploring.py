"""The error of `study.forecast(point)` after an exploration, beside Sobol and a plain process.

usage: python benchmarks/exploring.py [SURROGATE [FIRST_SEED [SEEDS [WAY...]]]]
"""

import sys

import numpy as np
from model_problems import TIMES, problems
from studies import plain_process
from virtual import HOUR, Campaign

from steer.campaign.exploration import Explorer
from steer.campaign.scheduler import Limits
from steer.campaign.space import Space
from steer.forecasting.examples import Question
from steer.series import NO_ROWS, Array, Point, Series
from steer.study.spec import Spec

BUDGET = 64  # whole runs
FRESH = 256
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
        explorer = Explorer(spec, WAYS[way][0], seed)
        campaign = Campaign(spec, solve, explorer.choose, explorer.learn, seed, WAYS[way][1])
        model = campaign.conduct(Limits(core_seconds=BUDGET * HOUR)).trained()
        outlooks = model.outlooks([Question(point, NO_ROWS, 1.0) for point in fresh])
        return error(np.array([outlook.rest.values["y"] for outlook in outlooks]))

    known = space.sobol(0, BUDGET, seed)
    places, new = (np.array(list(map(space.coordinates, points))) for points in (known, fresh))
    baseline = error(plain_process(places, np.array([function(**p) for p in known]), new))
    return [explored(way) / baseline for way in ways]


def main(surrogate: str = "auto", first: str = "0", seeds: str = "5", *given: str) -> None:
    ways, means = list(given or WAYS), []
    print("| family | " + " | ".join(ways) + " |\n|" + " --- |" * (len(ways) + 1))
    for name in [*problems(), "all"]:
        if name != "all":
            found = [ratios(name, surrogate, int(first) + n, ways) for n in range(int(seeds))]
            means.append(np.log(found).mean(0))
        row = np.exp(np.mean(means, 0) if name == "all" else means[-1])
        print(f"| {name} | " + " | ".join(f"{ratio:.2f}" for ratio in row) + " |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
