"""Saved share and wrong stops on four families of real runs, beside the reference rules."""

import os
import sys
from pathlib import Path

import cores
import matplotlib.pyplot as plt
import numpy as np
from studies import IMAGES, trained, training_runs

from steer.forecasting import refit
from steer.stopping.replay import Outcome

FAMILIES = {  # the measure, and the most runs that the model may know
    "cantera-ignition": ("max", 100),
    "openfoam-buoyant": ("max", 60),
    "lammps-quench": ("average", 60),
    "pybamm-discharge": ("max", 100),
}
FEWER = (20, 40)
SHUFFLES = 5
TOLERANCE = 0.02  # of the known runs' whole range, as the reference has it

Result = tuple[Outcome, dict[str, tuple[float, float]]]


def one_shuffle(job: tuple[str, int, int]) -> Result:
    name, known, seed = job
    data = Path(os.environ["STEER_TEST_DATA"])
    sys.path.insert(0, str(data / "reference"))
    import baseline
    import families

    family = families.load(data / "families" / name)
    family = family.pick(np.random.default_rng(seed).permutation(len(family.points)))
    values = dict(zip(family.quantities, np.moveaxis(family.values, 2, 0), strict=True))
    runs = training_runs(family.parameters, family.points, family.times, values)
    measure = FAMILIES[name][0]
    quantities = {
        quantity: {"tolerance": TOLERANCE * np.ptp(curves[:known]), "measure": measure}
        for quantity, curves in values.items()
    }
    outcome = refit.outcome(trained(runs[:known], quantities), runs[known:])
    return outcome, baseline.compare(family, known, measure, TOLERANCE)


def main() -> None:
    cases = [(name, most) for name, (_, most) in FAMILIES.items()]
    cases += [(name, known) for known in FEWER for name in FAMILIES]
    saved, pooled = {}, {}
    print("| family | known runs | steer | calibrated GP | plateau |\n|" + " --- |" * 5)
    with cores.pool() as pool:
        results = pool.map(
            one_shuffle, [(*case, seed) for case in cases for seed in range(SHUFFLES)]
        )
        for name, known in cases:
            outcomes, references = zip(*(next(results) for _ in range(SHUFFLES)), strict=True)
            rules = [np.mean([(o.saved, o.wrong / o.runs) for o in outcomes], 0)]
            rules += [
                np.mean([r[rule] for r in references], 0) for rule in ("calibrated GP", "plateau")
            ]
            cells = " | ".join(f"{share:.1%}, {wrong:.1%}" for share, wrong in rules)
            print(f"| {name} | {known} | {cells} |", flush=True)
            saved[name, known] = rules[0][0], rules[1][0]
            pooled.setdefault(known if known in FEWER else "most", []).extend(outcomes)
    for known, group in pooled.items():
        wrong, runs = sum(o.wrong for o in group), sum(o.runs for o in group)
        mean = np.mean([o.saved for o in group])
        print(f"{known} known: mean saved {mean:.1%}, {wrong} wrong of {runs} ({wrong / runs:.1%})")
    plot(saved)


def plot(saved: dict[tuple[str, int], tuple[float, float]]) -> None:
    figure, axes = plt.subplots(figsize=(6.5, 4), layout="constrained")
    for number, (name, (_, most)) in enumerate(FAMILIES.items()):
        known = [*FEWER, most]
        ours, theirs = 100 * np.array([saved[name, count] for count in known]).T
        axes.plot(known, ours, f"C{number}o-", label=name)
        axes.plot(known, theirs, f"C{number}:")
    axes.set(xlabel="known runs", ylabel="saved, %", ylim=(0, 100))
    axes.set_title("steer (solid) and a calibrated Gaussian process (dotted)", fontsize=10)
    axes.legend(ncols=2, fontsize=8, loc="upper left")
    figure.savefig(IMAGES / "saved.png", dpi=110)
