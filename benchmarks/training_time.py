"""What `steer train` costs, from its start to its end, as the runs and the quantities grow.

The runs are damped oscillators of 201 rows. Each is trained in a process of its own, on the CPU.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from studies import imported

from steer.series import Point, Series

CASES = (100, 3), (1000, 3), (5000, 3), (100, 10), (100, 50)  # runs, quantities
MORE = 15  # runs, after which the first case is trained again
TIMES = np.linspace(0, 10, 201)
STUDY = """\
parameters: {frequency: [1, 2], damping: [0.1, 0.6], force: [0.5, 2]}
time: {end: 10}
quantities: {%s}
"""


def oscillators(count: int, quantities: int, seed: int) -> Iterator[tuple[Point, Series]]:
    """Each quantity is a probe, which swings later and dies down sooner than the one before."""
    points = np.random.default_rng(seed).uniform([1, 0.1, 0.5], [2, 0.6, 2], (count, 3))
    places = np.linspace(0, 1, quantities)[:, None]
    for frequency, damping, force in points.tolist():
        swing = np.exp(-damping * (1 + places) * TIMES) * np.cos(frequency * TIMES - 3 * places)
        values = {f"x{n}": curve for n, curve in enumerate(force * (1 - swing))}
        yield {"frequency": frequency, "damping": damping, "force": force}, Series(TIMES, values)


def timed(study: Path, runs: int, quantities: int, seed: int = 0) -> str:
    """Adds the runs, and trains."""
    names = ", ".join(f"x{n}: {{}}" for n in range(quantities))
    imported(study, STUDY % names, oscillators(runs, quantities, seed))
    words = [sys.executable, "-P", "-m", "steer", "train", study, "--device", "cpu"]
    began = time.monotonic()
    _, status, used = os.wait4(subprocess.Popen(words, stdout=subprocess.DEVNULL).pid, 0)
    assert not status
    seconds, core_seconds = time.monotonic() - began, used.ru_utime + used.ru_stime
    return f"{seconds:.0f} | {core_seconds:.0f} | {used.ru_maxrss / 2**20:.1f} GB"


def main() -> None:
    print("| runs | quantities | seconds | core seconds | peak memory |\n|" + " --- |" * 5)
    for runs, quantities in CASES:
        with tempfile.TemporaryDirectory() as folder:
            print(
                f"| {runs} | {quantities} | {timed(Path(folder), runs, quantities)} |", flush=True
            )
            if (runs, quantities) == CASES[0]:
                again = timed(Path(folder), MORE, quantities, seed=1)
                print(f"| again, with {MORE} more | {quantities} | {again} |", flush=True)
