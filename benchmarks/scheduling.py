"""What a campaign itself costs, beside libEnsemble with as many workers.

usage: python benchmarks/scheduling.py [rate | growth]

With `rate`, only trivial runs are timed, beside bare subprocesses, and libEnsemble is not needed.
With `growth`, only the manager's time for a run is measured, in a small and in a large study.
"""

import heapq
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from msgspec.structs import replace

from steer.campaign.resources import Needs
from steer.campaign.scheduler import CampaignJob, CampaignLimits, JobEnded, JobsOffered, Scheduler
from steer.study.record import Record
from steer.study.store import Store

STEER = sys.executable, "-P", "-m", "steer"
TRIVIAL_RUNS = 300
ROUNDS = 5  # of those, of which the median counts
STUDY_SIZES = 200, 5000  # runs
STOPPED_RUNS = 12
HISTORY_RUNS = 24  # to train on, before those
POLL_SECONDS = 0.001
STUDY = """\
parameters: {{a: [0, 1]}}
time: {{end: 40}}
quantities: {{y: {{tolerance: 0.1}}}}
stopping: {{audit: 0}}
surrogate: gaussian
training: {{automatic: false}}
solver: {{watch: out.csv, command: '{command}'}}
"""
HEADER = "echo time,y > out.csv"
ROWS = "for t in {0..40}; do echo $t,{{ a }} >> out.csv; done"


def study_of(folder: Path, command: str) -> Path:
    folder.mkdir(exist_ok=True)
    (folder / "study.yaml").write_text(STUDY.format(command=command))
    return folder


def campaign(study: Path, *options: object, launcher: tuple[str, ...] = ()) -> psutil.Popen:
    words = [*launcher, *STEER, "campaign", study, "--sampler=sobol", *map(str, options)]
    return psutil.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def records(study: Path, *options: object) -> list[Record]:
    assert campaign(study, "--cores=2", *options).wait() == 0
    return Store(study).records()


def trivial_rate(folder: Path) -> float:
    """Runs a second, when the solver takes no time."""
    runs = records(study_of(folder, f"{HEADER}; {ROWS}"), "--runs", TRIVIAL_RUNS)
    assert all(run.status == "completed" and run.simulated_until == run.end for run in runs)
    return len(runs) / (max(run.ended for run in runs) - runs[0].launched)


def bare_rate(folder: Path, at_once: int) -> float:
    """The same, when each command only gets a folder and a subprocess."""

    def run(number: int) -> None:
        work = folder / str(number)
        work.mkdir(parents=True)
        line = f"{HEADER}; {ROWS}".replace("{{ a }}", str(number / TRIVIAL_RUNS))
        subprocess.run(["bash", "-c", line], cwd=work, check=True)

    began = time.perf_counter()
    with ThreadPoolExecutor(at_once) as threads:
        list(threads.map(run, range(TRIVIAL_RUNS)))
    return TRIVIAL_RUNS / (time.perf_counter() - began)


def print_rates(root: Path) -> None:
    rounds = [
        (
            trivial_rate(root / f"a{n}"),
            bare_rate(root / f"one{n}", 1),
            bare_rate(root / f"two{n}", 2),
        )
        for n in range(ROUNDS)
    ]
    ours, one, two = np.median(rounds, axis=0)
    print(f"trivial runs a second: {ours:.0f}; bare, {one:.0f} in turn and {two:.0f} two at once")


def manager_seconds(folder: Path, size: int) -> float:
    """The manager's processor time for a trivial run, in a study that has so many runs."""
    study, start_up = study_of(folder, f"{HEADER}; {ROWS}"), 50  # runs, which are not timed
    store, draw = Store(study), random.Random(0)
    run = store.load(records(study, "--runs=1")[0].run)
    for number in range(1, size - start_up):
        launched, point = run.record.launched + 1e-6 * number, {"a": draw.random()}
        name = store.claim([f"run-{number + 1:04}"])
        record = replace(run.record, run=name, launched=launched, parameters=point)
        store.seal(replace(run, record=record))
    process = campaign(study, "--cores=2", "--runs", size + TRIVIAL_RUNS + start_up)
    seconds = []
    for number in size, size + TRIVIAL_RUNS:
        while not (store.folder / f"run-{number:04}").exists():
            assert process.poll() is None
            time.sleep(10 * POLL_SECONDS)
        seconds.append(sum(process.cpu_times()[:2]))
    assert process.wait() == 0
    return (seconds[1] - seconds[0]) / TRIVIAL_RUNS


def print_growth(root: Path) -> None:
    for size in STUDY_SIZES:
        seconds = manager_seconds(root / f"size{size}", size)
        print(f"the manager's time for a run, after {size:,} runs: {1e3 * seconds:.1f} ms")


def wait_for_stop(log: Path) -> bool:
    """Wait until the run's log tells of a stop, or give False if the run ends without one."""
    while not log.exists() or "stopping:" not in log.read_text():
        if log.with_name("run.h5").exists():
            return False
        time.sleep(POLL_SECONDS)
    return True


def stop_delay(folder: Path) -> float:
    """From the line that tells of the decision until the solver's process is gone."""
    paced = ROWS.replace("done", "test $t -lt 8 || sleep $PACE; done")
    study = study_of(folder, f"echo $$ > pid; {HEADER}; {paced}")
    os.environ["PACE"] = "0"
    records(study, "--runs", HISTORY_RUNS)
    subprocess.run([*STEER, "train", study], check=True, capture_output=True)
    os.environ["PACE"] = "0.5"
    total = HISTORY_RUNS + STOPPED_RUNS
    process = campaign(study, "--cores=1", "--runs", total)
    delays = []
    for number in range(HISTORY_RUNS + 1, total + 1):
        log = study / f"runs/run-{number:04}/log"
        if wait_for_stop(log):
            decided = log.stat().st_mtime
            pid = int((log.parent / "work/pid").read_text())
            while psutil.pid_exists(pid):
                time.sleep(POLL_SECONDS)
            delays.append(time.time() - decided)
    process.wait()
    return float(np.median(delays))


def busy_share(folder: Path) -> float:
    """By the solvers' own clocks, from the first one's start to the last one's end."""
    now = "date +%s.%N >> clock"
    study = study_of(folder, f"{now}; sleep 10; {HEADER}; {ROWS}; {now}")
    records(study, "--runs", 8)
    clocks = np.array([np.loadtxt(path) for path in study.glob("runs/*/work/clock")])
    return float(np.diff(clocks).sum() / (2 * np.ptp(clocks)))


def idle_rank(folder: Path) -> float:
    """The share of a core that a worker's rank uses while it has no run."""
    launcher = "mpiexec", "--oversubscribe", "-n", "3"
    process = campaign(
        study_of(folder, f"sleep 14; {HEADER}; {ROWS}"), "--runs=1", launcher=launcher
    )
    time.sleep(6)
    ranks = {rank.environ()["OMPI_COMM_WORLD_RANK"]: rank for rank in process.children()}
    share = ranks["2"].cpu_percent(8) / 100
    process.wait()
    return share


def event_seconds(workers: int = 10_000, runs: int = 100_000) -> float:
    """The scheduler's processor time for one event, on a virtual cluster."""
    draw = random.Random(0)
    now = 0.0
    ends = []  # a heap of the time and the job
    scheduler = Scheduler([f"node{slot // 100}" for slot in range(workers)], CampaignLimits())
    jobs = [CampaignJob(number, {}, 1, Needs(draw.choice([1, 1, 2, 8]))) for number in range(runs)]
    began = time.process_time()
    launches = scheduler.step(JobsOffered(jobs))
    for _ in range(runs):
        for launch in launches:
            heapq.heappush(ends, (now + draw.uniform(0.1, 1), launch.job.number))
        now, number = heapq.heappop(ends)
        launches = scheduler.step(JobEnded(number, 1.0, True))
    return (time.process_time() - began) / runs


def peer(folder: Path) -> list[float]:
    """libEnsemble's runs a second, and its seconds from a decision to a dead solver."""
    script = Path(__file__).with_name("scheduling_peer.py")
    words = [sys.executable, script, str(TRIVIAL_RUNS // 3), str(STOPPED_RUNS)]
    return list(map(float, subprocess.check_output(words, cwd=folder).split()[-2:]))


def print_the_rest(root: Path) -> None:
    rate, delay = peer(root)
    print(f"libEnsemble's trivial runs a second: {rate:.1f}")
    ours = stop_delay(root / "b")
    print(f"decision to dead solver: {1e3 * ours:.0f} ms; libEnsemble {1e3 * delay:.0f} ms")
    print(f"cores busy with 10 s runs: {busy_share(root / 'c'):.1%}")
    print(f"an idle rank: {idle_rank(root / 'd'):.1%} of a core")
    print(f"scheduling, 10,000 cores: {1e6 * event_seconds():.0f} µs an event")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        parts = {"rate": [print_rates], "growth": [print_growth]}
        for part in (
            parts[sys.argv[1]] if sys.argv[1:] else [print_rates, print_growth, print_the_rest]
        ):
            part(Path(name))
