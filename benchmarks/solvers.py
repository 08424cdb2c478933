"""CPU time and accuracy of the bundled solvers. Run: python benchmarks/solvers.py"""

import itertools
import math
import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from scipy.linalg.lapack import dpttrs
from threadpoolctl import threadpool_limits

from adapters.solvers import load
from adapters.solvers.diffusion import factorise

REPEATS = 5
D, DT, STEPS = 1.34, 1e-6, 1000


def cpu_seconds(*jobs: Callable[[], object], repeats: int = REPEATS) -> list[float]:
    """The median for each job. They take turns, so that a busy machine slows all alike."""
    seconds: list[list[float]] = [[] for _ in jobs]
    for _ in range(repeats):
        for job, record in zip(jobs, seconds, strict=True):
            start = time.process_time()
            job()
            record.append(time.process_time() - start)
    return [statistics.median(record) for record in seconds]


def run(name: str, settings: Mapping[str, float]) -> None:
    for _ in load(name).run(settings):
        pass


def diffusion_total(cells: int) -> float:
    *_, (_, state) = load("diffusion").run({"D": D, "dx": 1 / cells, "dt": DT, "steps": STEPS})
    return float(state["total"])


def diffusion_accuracy() -> None:
    coarse, middle, fine = map(diffusion_total, (1000, 2000, 4000))
    order = math.log2((coarse - middle) / (middle - fine))
    limit = fine + (fine - middle) / (2**order - 1)
    ratio = math.exp(math.lgamma(STEPS + 0.5) - math.lgamma(STEPS))
    exact = math.sqrt(D * DT) * ratio / math.gamma(1.5)
    print(f"diffusion  total {coarse:.12f} with 1,000 cells, {fine:.12f} with 4,000")
    print(f"diffusion  Richardson: order {order:.4f}, limit off by {abs(limit - exact):.1e}")


def diffusion_speed(cells: int = 100_000) -> None:
    factors = factorise(D * DT * cells**2, cells)

    def bare_solves() -> None:
        u = np.ones(cells)  # stays clear of denormals, which would slow the baseline
        for _ in range(STEPS):
            dpttrs(*factors, u, overwrite_b=True)

    ours, bare = cpu_seconds(partial(diffusion_total, cells), bare_solves)
    print(f"diffusion  {cells:,} cells {ours:.3f} s, bare LAPACK {bare:.3f} s: {ours / bare:.2f}x")


def corner_speed(name: str, repeats: int = REPEATS) -> None:
    ranges = load(name).ranges
    corners = [dict(zip(ranges, at, strict=True)) for at in itertools.product(*ranges.values())]
    run(name, {})  # compiles, or loads the cache
    jobs = (partial(run, name, point) for point in [{}, *corners])
    default, *others = cpu_seconds(*jobs, repeats=repeats)
    print(f"{name:<10} default {default * 1e3:.0f} ms, slowest corner {max(others) * 1e3:.0f} ms")


def main() -> None:
    with threadpool_limits(1):
        diffusion_accuracy()
        diffusion_speed()
        corner_speed("radhydro")
        corner_speed("implosion")
        corner_speed("convection", repeats=1)


if __name__ == "__main__":
    main()
