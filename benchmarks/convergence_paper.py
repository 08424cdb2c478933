"""Figure 5 of "Predicting the time-evolution of multi-physics systems with sequence-to-sequence
models": its plain network asked for smaller and smaller dx, beside the learned limit."""

import numpy as np
import torch
from convergence_diffusion import TIMES, D, limit_in_dx, solved
from convergence_learned import SEEDS, diffusion_runs
from matplotlib.figure import Figure
from paper_gru import PlainGru
from studies import IMAGES

from steer.convergence.learned import ScatteredRuns, learn_limit, learn_trajectory
from steer.series import Array

GRU_SECONDS = 60
STRIDE = 10  # the network takes one time a step, and does badly with 1,000
CELLS = np.array([100, 200, 500, 1000, 2000, 5000, 10_000, 20_000])


def by_plain_network(scattered: ScatteredRuns, runs: Array, steps: Array) -> Array:
    """As step, time. As in the paper: 14 units, batches of 20, and all data scaled to [0, 1]."""
    low, span, top = scattered.sizes.min(), np.ptp(scattered.sizes), runs.max()
    torch.manual_seed(0)
    network = PlainGru(2, 1, 14)
    known = np.hstack([scattered.points, (scattered.sizes - low) / span])
    network.fit(known, runs[:, ::STRIDE, None] / top, 20, range(1, 2), GRU_SECONDS)
    wanted = np.column_stack([np.full(len(steps), scattered.wanted_point[0]), (steps - low) / span])
    start = np.zeros((len(steps), len(TIMES[::STRIDE]), 1))
    return top * network.forecast(wanted, start, 1)[..., 0]


def main() -> None:
    torch.set_num_threads(1)
    scattered, runs = diffusion_runs(SEEDS[0])
    truth, steps = limit_in_dx(D), np.append(1 / CELLS, 0.0)
    plain = by_plain_network(scattered, runs, steps)
    _, fit = learn_limit(scattered, runs[:, -1])
    ours = fit.forecast(scattered.inputs, runs[:, -1:], scattered.on_grids(steps[:, None]))[0][:, 0]
    curve = np.array(learn_trajectory(scattered, fit, TIMES, runs).limit)
    solver = np.array([solved(D, step) for step in steps[:-1]])

    figure = Figure(figsize=(11, 3.4), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    later = slice(STRIDE, None, STRIDE)
    left.plot(1e3 * TIMES, truth, "k", linewidth=4, alpha=0.25, label="true limit")
    for values, style, label in (
        (solver[3, later], "k:", "solver, dx = 0.001"),
        (plain[-1], "C1", "the paper's GRU, dx = 0"),
        (curve[later], "C0--", "steer, dx = 0"),
    ):
        left.plot(1e3 * TIMES[later], values, style, label=label)
        middle.semilogy(1e3 * TIMES[later], np.abs(values - truth[later]), style)
        print(f"{label}: off by {abs(values[-1] - truth[-1]):.2g} at the end")
    left.set(xlabel="time, ms", ylabel="total")
    middle.set(xlabel="time, ms", ylabel="error")
    right.axvspan(1e-3, 1e-2, color="0.93", label="training runs")
    for values, style, label in (
        (solver[:, -1], "k.-", "solver"),
        (plain[:-1, -1], "C1*", "the paper's GRU"),
        (ours[:-1], "C0x", "steer"),
    ):
        right.loglog(steps[:-1], np.abs(values - truth[-1]), style, label=label)
    right.set(xlabel="dx", ylabel="error at the end")
    left.legend(frameon=False)
    right.legend(frameon=False)
    figure.savefig(IMAGES / "convergence-learned.png", dpi=90)
