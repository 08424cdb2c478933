"""What `steer run` costs beside LAMMPS, in processor time. Needs LAMMPS and two cores.

usage: python benchmarks/wrapping.py [prior | server] [STEPS]    a run's cost; prior by default
       python benchmarks/wrapping.py commands                    how quickly the commands answer

The two runs of a pair go at the same time and trade cores every 0.1 s, so that both meet the same
changes in the machine's speed. No run meets its tolerance, so every checkpoint is forecast.
There are a few pairs of short runs, and one of long runs, whose STEPS may be given.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
from scipy import stats
from serving import server
from studies import imported

from steer import Study
from steer.running.process import reaper, tree
from steer.series import Series

STEER = str(Path(sys.executable).with_name("steer"))
LAMMPS = "lmp -in in.quench -var rho 0.75 -var Tq 1.5 -var seed 1".split()  # noqa: SIM905
STEPS, LONG_STEPS = 300_000, 1_800_000  # of the short runs, and of the long ones
ROW_STEPS = 100  # as in the script
SHORT_PAIRS = 3
GOAL = 1.02  # wrapped over bare
FINISHED_RUNS = {"prior": 10, "server": 24}
TRADE_SECONDS = 0.1
PACKAGES = [Path(__file__).parents[1] / name for name in ("steer", "adapters", "surrogates")]
STUDY = """\
parameters: {{Tq: [1, 2]}}
time: {{end: {steps}}}
quantities: {{Temp: {{measure: average, tolerance: 1e-6}}}}
training: {{automatic: false}}
"""


@dataclass(frozen=True)
class Pair:
    """A bare and a wrapped run, in seconds of processor time."""

    bare: float
    wrapped: float  # of the solver, steer and its reaper
    own: float  # of steer and its reaper
    served: float  # of the shared server meanwhile
    megabytes: float  # that the wrapper held


def study_of(folder: Path, steps: int, runs: int) -> Path:
    """With finished runs, and with the folders of a bare and a wrapped run."""
    times, noise = np.arange(0.0, steps + 1, ROW_STEPS), np.random.default_rng(0)

    def like_lammps(heat: float) -> Series:
        cooling = heat + (2 - heat) * np.exp(-times / 600)
        return Series(times, {"Temp": cooling * noise.normal(1, 0.05, len(times))})

    finished = (({"Tq": heat}, like_lammps(heat)) for heat in np.linspace(1, 2, runs).tolist())
    imported(folder, STUDY.format(steps=steps), finished)
    script = (Path(__file__).parents[1] / "examples/lammps/in.quench").read_text()
    for name in "bare", "wrapped":
        (folder / name).mkdir()
        (folder / name / "in.quench").write_text(script.replace("run 40000", f"run {steps}"))
    return folder


def start(words: list[object], folder: Path) -> psutil.Popen:
    with (folder / "screen").open("w") as screen:
        return psutil.Popen(words, cwd=folder, stdout=screen, stderr=screen)


def collect(pid: int) -> float:
    """The processor time of an ended process and of all that it waited for."""
    _, status, usage = os.wait4(pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime


def own_seconds(process: psutil.Process | None) -> float:
    return sum(process.cpu_times()[:2]) if process else 0.0


def pair(study: Path, options: list[str], shared: psutil.Process | None) -> Pair:
    cores, others = sorted(os.sched_getaffinity(0))[:2], set(psutil.Process().children())
    served = own_seconds(shared)
    bare = start(LAMMPS, study / "bare")
    wrapped = start(
        [STEER, "run", study, "--set=Tq=1.5", *options, "--", *LAMMPS], study / "wrapped"
    )
    solver, reaping, most_bytes = None, 0.0, 0
    while tree.alive(wrapped):
        cores.reverse()
        with contextlib.suppress(psutil.NoSuchProcess):
            solver = solver or next(
                (p for p in tree.descendants(wrapped) if p.name() == "lmp"), None
            )
            if solver:
                bare.cpu_affinity(cores[:1])
                solver.cpu_affinity(cores[1:])
                reaping = max(reaping, own_seconds(solver.parent()))
                most_bytes = max(most_bytes, wrapped.memory_info().rss)
        time.sleep(TRADE_SECONDS)
    own = own_seconds(wrapped) + reaping
    wrapped_seconds, bare_seconds = collect(wrapped.pid), collect(bare.pid)
    # MPI's daemon outlives LAMMPS. The reaper counts the wrapped run's, and this the bare run's.
    bare_seconds += sum(collect(left.pid) for left in set(psutil.Process().children()) - others)
    said = (study / "wrapped/screen").read_text()
    was_forecast = "too uncertain" in said or "looks unlike" in said
    assert was_forecast and "no forecast" not in said, said[-500:]
    served = own_seconds(shared) - served
    return Pair(bare_seconds, wrapped_seconds, own, served, most_bytes / 2**20)


def pairs(folder: Path, kind: str, steps: int, count: int) -> list[Pair]:
    study = study_of(folder, steps, FINISHED_RUNS[kind])
    if kind == "prior":
        return [pair(study, [], None) for _ in range(count)]
    Study.open(study).train(minutes=0.1)
    with server(study, "cpu") as (process, address):
        ask_once = [STEER, "run", study, "--set=Tq=1.5", "--server", address, "--shadow", "--"]
        rows = f"(echo Step,Temp; seq -f %.0f,1.5 0 {ROW_STEPS} {steps // 4}) > load.csv"
        assert start([*ask_once, "sh", "-c", rows], study).wait() == 0  # it loads the model
        shutil.rmtree(max(study.glob("runs/run-*")))
        return [pair(study, ["--server", address], process) for _ in range(count)]


def with_interval(values: list[float]) -> str:
    half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{np.mean(values):.3f} ± {half:.3f}"


def mean_of(found: list[Pair]) -> Pair:
    return Pair(*np.mean([list(vars(one).values()) for one in found], axis=0))


def cost(root: Path, kind: str, steps: int) -> None:
    reaper.inherit_orphans(True)
    found = pairs(root / "short", kind, STEPS, SHORT_PAIRS)
    short, (long,) = mean_of(found), pairs(root / "long", kind, steps, 1)
    ratio = with_interval([one.wrapped / one.bare for one in found])
    print(f"wrapped over bare, {short.bare:.0f} s: {ratio} ({SHORT_PAIRS} pairs, 95% interval)")
    print(f"wrapped over bare, {long.bare:.0f} s: {long.wrapped / long.bare:.3f} (one pair)")
    if kind == "server":
        ratios = [f"{(one.wrapped + one.served) / one.bare:.3f}" for one in (short, long)]
        print("the same with the server's time:", " and ".join(ratios))
    slope = (long.own - short.own) / (long.bare - short.bare)
    fixed = long.own - slope * long.bare
    print(f"steer's own: {fixed:.2f} s, and {1e3 * slope:.1f} ms for each second of the solver")
    total = mean_of([*found, long])
    in_solver = (total.wrapped - total.own) / total.bare
    print(f"the wrapped LAMMPS alone over the bare one: {in_solver:.3f}")
    room = GOAL - in_solver - slope
    if long.wrapped / long.bare <= GOAL and room > 0:
        print(f"by those, the ratio is {GOAL} or less from {fixed / room:.0f} s on")
    else:
        print(f"the ratio is not down to {GOAL} by {long.bare:.0f} s; give more STEPS")
    print(f"the wrapper holds {short.megabytes:.0f} MB")


def timed(words: list[object], folder: Path) -> float:
    began = time.perf_counter()
    subprocess.run(words, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began


def commands(root: Path) -> None:
    study = study_of(root, STEPS, FINISHED_RUNS["prior"])
    folder, wrapper = study / "wrapped", [STEER, "run", study, "--set=Tq=1.5", "--"]
    timed([*wrapper, *LAMMPS], folder)
    run = max(study.glob("runs/run-*"))
    starts = []
    for _ in range(5):
        began = time.time()
        said = subprocess.run([*wrapper, "date", "+%s.%N"], cwd=folder, capture_output=True).stdout
        starts.append(float(said) - began)
    print(f"the solver starts after {np.median(starts):.2f} s")
    print(f"steer --help: {np.median([timed([STEER, '--help'], root) for _ in range(5)]):.2f} s")
    for number in range(10_000 - len(list(study.glob("runs/*")))):
        shutil.copytree(run, study / f"runs/copy-{number}")
    first, later = (timed([STEER, "status", study, "--json"], root) for _ in range(2))
    print(f"steer status on 10,000 runs: {first:.2f} s, and then {later:.2f} s")


def main(what: str = "prior", steps: str = str(LONG_STEPS)) -> None:
    subprocess.run([sys.executable, "-m", "compileall", "-q", *PACKAGES], check=True)  # as pip does
    with tempfile.TemporaryDirectory() as folder:
        if what == "commands":
            commands(Path(folder).resolve())
        else:
            cost(Path(folder).resolve(), what, int(steps))


if __name__ == "__main__":
    main(*sys.argv[1:])
