"""What a sweep of real runs saves from no history, with the default settings, on a virtual clock.

usage: python benchmarks/sweeps.py [FAMILY]...   with the families in the folder STEER_TEST_DATA
"""

import os
import sys
from collections import Counter
from pathlib import Path

from virtual import HOUR, Campaign

from steer.campaign import plan
from steer.campaign.scheduler import CampaignLimits
from steer.series import Series
from steer.study.spec import QuantitySpec
from steer.study.starter_spec import StarterSpec, range_of

FAMILIES = {  # and the measure; a quench is noisy, so only its average can be known
    "cantera-ignition": "max",
    "pybamm-discharge": "max",
    "openfoam-buoyant": "max",
    "lammps-quench": "average",
}


def sweep(name: str) -> str:
    data = Path(os.environ["STEER_TEST_DATA"])
    sys.path.insert(0, str(data / "reference"))
    import families

    family = families.load(data / "families" / name)
    ranges = {n: range_of(v) for n, v in zip(family.parameters, family.points.T, strict=True)}
    spec = StarterSpec(ranges, family.quantities, float(family.times[-1])).spec(Path())
    quantity = QuantitySpec.model_validate({"measure": FAMILIES[name]})
    quantities = dict.fromkeys(family.quantities, quantity)
    spec = spec.model_copy(update={"quantities": quantities})
    points = [dict(zip(family.parameters, p, strict=True)) for p in family.points.tolist()]
    left = [wanted.point for wanted in plan.shuffled(plan.listed(spec, points))]

    def solve(point: dict[str, float]) -> Series:
        curves = family.values[points.index(point)].T
        return Series(family.times, dict(zip(family.quantities, curves, strict=True)))

    done = Campaign(spec, solve, lambda _, n: [left.pop(0) for _ in left[:n]]).run_all(
        CampaignLimits()
    )
    roles = Counter(run.record.role for run in done.runs.values())
    stopped = sum(run.record.status == "stopped" for run in done.runs.values())
    saved = 1 - done.core_seconds / HOUR / len(points)
    return (
        f"| {name} | {len(points)} | {saved:.1%} | {stopped} | {done.wrong} "
        f"| {roles['history']} | {roles['audit']} | {done.training / 60:.0f} min |"
    )


if __name__ == "__main__":
    print("| family | runs | saved | stopped | wrong stops | warm-up | audits | training |")
    print("|" + " --- |" * 8)
    for family in sys.argv[1:] or FAMILIES:
        print(sweep(family), flush=True)
