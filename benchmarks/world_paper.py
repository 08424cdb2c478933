"""The evaluation of arXiv 2601.22086, for its way of training beside steer's.

Run: python benchmarks/world_paper.py FOLDER [--minutes M] [--options]

As in the paper, each model makes whole runs from parameters and geometry, with no frame given.
Unlike there, no member is discarded or shifted in time.
"""

from collections.abc import Mapping
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import world_metrics as metrics
from studies import IMAGES
from world_metrics import Curve, fisher
from world_runs import UNSEEN
from world_study import CHANNELS, SCORED, Solved, arguments, scored, trained

from steer.series import Array
from surrogates.device import pick

MEMBERS, WINDOW = 19, 16
COLOURS = {"simulation": "black", "steer's training": "tab:blue", "paper's training": "tab:orange"}


def curves(runs: Array, x_A: float, channel: int) -> dict[str, Curve]:
    """runs: member, time, y, x, channel. One alone is the simulation."""
    field, column = runs[..., channel], int(x_A * SCORED)
    count, times = field.shape[:2]
    box = field[..., 15:30, max(column - 4, 0) : column + 5]  # the plume, from just above the disc
    probe = field[..., 25, column]
    means, spread = field.mean((2, 3)), metrics.variance(field, WINDOW)
    frames, windows = times, times - WINDOW - np.arange(WINDOW) + 1
    if count > 1:
        frames = windows = count
    return {
        "mean, by frame": Curve(means.mean(0), means.min(0), means.max(0)),
        "correlation, by rows apart": fisher(metrics.spatial_correlation(box), frames),
        "correlation, by columns apart": fisher(metrics.spatial_correlation(box.mT), frames),
        "correlation, by frames apart": fisher(
            metrics.temporal_correlation(probe, WINDOW), windows
        ),
        "variance, by lag": Curve(spread, spread, spread),
    }


def jumping(runs: Array) -> int:
    """How many have a mean temperature that falls back by a quarter of its whole range."""
    means = runs[..., 0].mean((2, 3))
    fall = (np.maximum.accumulate(means, 1) - means).max(1)
    return int((fall > np.ptp(means, axis=1) / 4).sum())


def distance(found: Mapping[str, Curve], true: Mapping[str, Curve]) -> str:
    mean, *correlations, _ = (np.nanmean(np.abs(found[t].value - true[t].value)) for t in true)
    ratio = found["variance, by lag"].value[0] / true["variance, by lag"].value[0]
    listed = ", ".join(f"{off:.2f}" for off in correlations)
    return f"mean curve off by {mean:.2g}; correlations by {listed}; variance x {ratio:.2f}"


def evaluate(name: str, x_A: float, sources: Mapping[str, Array]) -> None:
    figure, axes = plt.subplots(4, 5, figsize=(14, 8.5), layout="constrained")
    figure.suptitle(f"{name} geometry, x_A = {x_A}")
    for channel, row in enumerate(axes):
        found = {source: curves(runs, x_A, channel) for source, runs in sources.items()}
        for axis, title in zip(row, found["simulation"], strict=True):
            axis.set_title(f"{CHANNELS[channel]}: {title}", fontsize=10)
            for source, colour in COLOURS.items():
                value, lower, upper = found[source][title]
                axis.plot(value, color=colour, label=source)
                axis.fill_between(range(len(value)), lower, upper, color=colour, alpha=0.2, lw=0)
        for source in list(sources)[1:]:
            label = f"{name} {CHANNELS[channel]} {source}"
            print(f"{label:<28}", distance(found[source], found["simulation"]))
    print(name, "jump back in time:", {s: f"{jumping(r)} of {len(r)}" for s, r in sources.items()})
    axes[0, 0].legend(fontsize=8)
    figure.savefig(IMAGES / f"world-{name}.png", dpi=64)


def main(folder: Path, runs: int, minutes: float, options: bool) -> None:
    device = pick("auto")
    ours = trained(folder, runs, minutes, options, device)
    theirs = trained(folder, runs, minutes, options, device, recipe="paper")
    seen = min(ours.learned.items(), key=lambda item: abs(item[1]["x_A"] - 0.35))
    for name, item in {"seen": seen, "unseen": ("unseen-0.22", UNSEEN["unseen-0.22"])}.items():
        run = Solved.of(folder, *item)
        scene = ours.world.members(run.so_far(0), 1)[0]
        # Without the inflation, which would lend the paper's training a calibration that it lacks.
        members = [made.world.network.members(scene, MEMBERS) for made in (ours, theirs)]
        sources = zip(COLOURS, map(scored, [run.frames[None], *members]), strict=True)
        evaluate(name, run.settings["x_A"], dict(sources))


if __name__ == "__main__":
    main(**vars(arguments(__doc__, minutes=10)))
