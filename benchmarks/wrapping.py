"""What `steer run` costs a solver, and how quickly the commands answer. Needs LAMMPS.

usage: python benchmarks/wrapping.py
"""

import os
import select
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from serving import server
from studies import imported

from steer import Study
from steer.series import Series

STEER = str(Path(sys.executable).with_name("steer"))
STEPS = 300_000
STUDY = f"""\
parameters: {{Tq: [1, 2]}}
time: {{end: {STEPS}}}
quantities: {{Temp: {{measure: average}}}}
training: {{automatic: false}}
"""
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def timed(words: list[object], folder: Path) -> tuple[float, float]:
    """Its seconds, and the most megabytes that its first process held."""
    began, most = time.perf_counter(), 0
    process = subprocess.Popen(words, cwd=folder, **QUIET)
    ended = os.pidfd_open(process.pid)
    while not select.select([ended], [], [], 0.5)[0]:
        most = max(most, psutil.Process(process.pid).memory_info().rss)
    assert process.wait() == 0
    return time.perf_counter() - began, most / 2**20


def main(root: Path) -> None:
    script = (Path(__file__).parents[1] / "examples/lammps/in.quench").read_text()
    (root / "in.quench").write_text(script.replace("run 40000", f"run {STEPS}"))
    # The history only has to give the server a model to answer with.
    times, noise = np.arange(0, STEPS + 1, 100.0), np.random.default_rng(0)
    history = (
        ({"Tq": heat}, Series(times, {"Temp": noise.normal(heat, 0.05, len(times))}))
        for heat in np.linspace(1, 2, 24).tolist()
    )
    study = imported(root / "study", STUDY, history)
    Study.open(study).train(minutes=0.1)
    lammps = "lmp -in in.quench -var rho 0.75 -var Tq 1.5 -var seed 1 -screen none".split()  # noqa: SIM905
    with server(study, "cpu") as (_, address):
        wrapper = [STEER, "run", study, "--set", "Tq=1.5", "--shadow", "--server", address, "--"]
        commands = lammps, [*wrapper, *lammps], [*wrapper, *lammps], lammps
        (first, _), (one, memory), (other, _), (last, _) = (timed(c, root) for c in commands)
        print(f"LAMMPS: {first:.1f} and {last:.1f} s bare, {one:.1f} and {other:.1f} s wrapped")
        print(f"ratio {(one + other) / (first + last):.3f}; the wrapper holds {memory:.0f} MB")
        starts = []
        for _ in range(5):
            began = time.time()
            said = subprocess.check_output(
                [*wrapper, "date", "+%s.%N"], cwd=root, stderr=subprocess.DEVNULL
            )
            starts.append(float(said) - began)
    print(f"the solver starts after {np.median(starts):.2f} s")
    print(f"steer --help: {np.median([timed([STEER, '--help'], root)[0] for _ in range(5)]):.2f} s")
    for number in range(10_000 - len(list(study.glob("runs/*")))):
        shutil.copytree(study / "runs/run-0025", study / f"runs/copy-{number}")
    first, later = (timed([STEER, "status", study, "--json"], root)[0] for _ in range(2))
    print(f"steer status on 10,000 runs: {first:.2f} s, and then {later:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder).resolve())
