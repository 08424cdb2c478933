"""What a sweep of 300 real runs costs from no history, on the virtual clock.

usage: python benchmarks/sweeps.py [FAMILY]...   with the families in the folder STEER_TEST_DATA
"""

import os
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from virtual import HOUR, Campaign

from steer.campaign import plan
from steer.campaign.scheduler import Limits
from steer.series import Series
from steer.study.scaffold import Draft, range_of
from steer.study.spec import Quantity

TOLERANCE = 0.02  # of the runs' whole range


def sweep(name: str) -> str:
    data = Path(os.environ["STEER_TEST_DATA"])
    sys.path.insert(0, str(data / "reference"))
    import families

    family = families.load(data / "families" / name)
    ranges = {n: range_of(v) for n, v in zip(family.parameters, family.points.T, strict=True)}
    spec = Draft(ranges, family.quantities, float(family.times[-1])).spec(Path())
    sizes = zip(family.quantities, TOLERANCE * np.ptp(family.values, (0, 1)), strict=True)
    quantities = {name: Quantity.model_validate({"tolerance": size}) for name, size in sizes}
    spec = spec.model_copy(update={"quantities": quantities})
    points = [dict(zip(family.parameters, p, strict=True)) for p in family.points.tolist()]
    left = [wanted.point for wanted in plan.shuffled(plan.listed(spec, points))]

    def solve(point: dict[str, float]) -> Series:
        curves = family.values[points.index(point)].T
        return Series(family.times, dict(zip(family.quantities, curves, strict=True)))

    done = Campaign(spec, solve, lambda _, n: [left.pop(0) for _ in left[:n]]).conduct(Limits())
    roles = Counter(run.record.role for run in done.runs.values())
    return (
        f"| {name} | {done.core_seconds / HOUR / len(points):.1%} | {done.wrong} of {len(points)} "
        f"| {roles['history']} | {roles['audit']} | {done.training / 60:.0f} min |"
    )


if __name__ == "__main__":
    print("| family | cost | wrong stops | warm-up runs | audits | training |\n|" + " --- |" * 6)
    for family in sys.argv[1:] or ("cantera-ignition", "pybamm-discharge"):
        print(sweep(family), flush=True)
