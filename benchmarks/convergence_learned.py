"""The learned limit at parameters that no run had: on diffusion, and on harder made-up families."""

import numpy as np
import torch
from convergence_diffusion import TIMES, limit_in_dx, solved

from steer.convergence.learned import ScatteredRuns, learn_limit, learn_trajectory
from steer.series import Array
from surrogates.limit import LimitInputs

SEEDS = range(100, 104)  # the model was developed on seeds below 100
FAMILY_SEEDS = range(200, 260)
UNSEEN = 25


def diffusion_runs(seed: int) -> tuple[ScatteredRuns, Array]:
    """200 runs, with dx uniform for an even seed and log-uniform for an odd one; wanted at 1.34."""
    random = np.random.default_rng(seed)
    D, shares = random.uniform(1, 3, 200), random.random(200)
    dx = 1e-3 * 10**shares if seed % 2 else 1e-3 + 9e-3 * shares
    runs = np.array([solved(*point) for point in zip(D, dx, strict=True)])
    return ScatteredRuns(["dx"], (D[:, None] - 1) / 2, dx[:, None], np.array([0.17])), runs


def on_diffusion(seed: int) -> None:
    scattered, runs = diffusion_runs(seed)
    found, fit = learn_limit(scattered, runs[:, -1])
    D = np.random.default_rng([seed, 1]).uniform(1, 3, UNSEEN)
    wanted = LimitInputs((D[:, None] - 1) / 2, np.zeros((UNSEEN, 1)))
    mean, band = (column[:, 0] for column in fit.forecast(scattered.inputs, runs[:, -1:], wanted))
    truth = np.array([limit_in_dx(each)[-1] for each in D])
    finest = np.abs([solved(each, 1e-3)[-1] for each in D] - truth)
    off = np.abs(mean - truth)
    curve = learn_trajectory(scattered, fit, TIMES, runs)
    inside = np.mean(np.abs(curve.limit - limit_in_dx(1.34)) <= curve.band)
    print(
        f"seed {seed}: order {found.order:.4f}; error over that of a run at 1e-3: median "
        f"{np.median(off / finest):.2g}, worst {np.max(off / finest):.2g}; covered "
        f"{np.mean(off <= band):.0%}; trajectory at 1.34 inside its band {inside:.1%}",
        flush=True,
    )


def on_a_family(seed: int) -> Array:
    """60 runs of three parameters, with a higher term and noise. Gives error, band and the
    error of a run on the finest grid, for each unseen point."""
    random = np.random.default_rng(seed)
    waves, phases = random.normal(0, 1.5, (3, 3)), random.uniform(0, 6, 3)
    order, size = random.choice([1, 1.5, 2, 3]), 10 ** random.uniform(-1.5, 0)

    def value(x: Array, h: Array) -> Array:
        limit, leading, higher = np.sin(x @ waves + phases).T
        return limit + x[:, 0] ** 2 + size * h**order * (1 + 0.5 * leading + 0.3 * higher * h)

    points, steps = random.random((60, 3)), 5 ** -random.random(60)
    answers = value(points, steps) + size * 10 ** random.uniform(-4, -2) * random.normal(size=60)
    scattered = ScatteredRuns(["h"], points, steps[:, None], points[0])
    _, fit = learn_limit(scattered, answers)
    x, zero = random.random((UNSEEN, 3)), np.zeros(UNSEEN)
    finest = np.abs(value(x, zero + steps.min()) - value(x, zero))
    if fit is None:  # no limit: not covered
        return np.array([zero + np.inf, zero, finest])
    mean, band = fit.forecast(scattered.inputs, answers[:, None], LimitInputs(x, zero[:, None]))
    return np.array([np.abs(mean[:, 0] - value(x, zero)), band[:, 0], finest])


def main() -> None:
    torch.set_num_threads(1)
    for seed in SEEDS:
        on_diffusion(seed)
    off, band, finest = np.hstack([on_a_family(seed) for seed in FAMILY_SEEDS])
    print(
        f"made-up families: covered {np.mean(off <= band):.1%}; "
        f"no limit {np.isinf(off).mean():.1%}; "
        f"median error over the finest grid's {np.median(off / finest):.2g}"
    )
