"""How training time grows with the runs: damped oscillators, of 201 rows and three quantities."""

import resource
import time

import numpy as np
from studies import trained, training_runs

SIZES = (100, 1000, 5000)


def main() -> None:
    times = np.linspace(0, 10, 201)
    print("| runs | seconds | seconds a run | peak memory so far |\n|" + " --- |" * 4)
    for size in SIZES:
        points = np.random.default_rng(0).uniform([1, 0.1, 0.5], [2, 0.6, 2], (size, 3))
        frequency, damping, force = points.T[..., None]
        x = force * (1 - np.exp(-damping * times) * np.cos(frequency * times))
        values = {"x": x, "v": np.gradient(x, times, axis=1), "work": force * x}
        runs = training_runs(["frequency", "damping", "force"], points, times, values)
        began = time.monotonic()
        trained(runs, {name: {} for name in values})
        seconds, peak = time.monotonic() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(
            f"| {size} | {seconds:.0f} | {seconds / size:.2f} | {peak / 2**20:.1f} GB |", flush=True
        )
