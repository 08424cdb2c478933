"""What a forecast costs: alone, beside busy solvers, in batches, and from a server under load.

usage: python benchmarks/serving.py [RUNS [DEVICE [SECONDS]]]

RUNS are live at once, and are timed for SECONDS; a whole run takes 100. A DEVICE other than the CPU
is measured beside it.
"""

import contextlib
import gc
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import zmq
from studies import imported

from adapters import solvers
from steer import Study
from steer.forecasting import devices
from steer.forecasting.model import Model
from steer.forecasting.model_store import ModelRef, ModelStore
from steer.series import Point, Series
from steer.serving.client import AskingRun, Client
from steer.serving.protocol import Answered
from steer.stopping.grid import FIRST_CHECKPOINT, Grid
from steer.stopping.problem import RunSoFar

STUDY = "parameters: {D: [1, 3]}\ntime: {end: 1e-3}\nquantities: {total: {}}\n"
ONLY_A_MODEL = "stopping: {prior: false}\n"
KNOWN, END = 64, 1e-3
ROWS, ROWS_A_SECOND = 1001, 10
RAMP, WARM_UP = 20, 25  # seconds: runs join over the first, and are timed after the second
CORES = len(os.sched_getaffinity(0))

Curve = tuple[Point, Series]


def diffusion(count: int, seed: int) -> Iterator[Curve]:
    """Runs of 1,001 rows."""
    for value in np.random.default_rng(seed).uniform(1, 3, count).tolist():
        times, states = zip(*solvers.load("diffusion").run({"D": value, "dx": 0.01}), strict=True)
        yield (
            {"D": value},
            Series(np.array(times), {"total": np.array([s["total"] for s in states])}),
        )


def one_forecast(study: Path, curves: list[Curve]) -> str:
    """`study.forecast` on runs that it has not seen, quiet and with a busy process on each core."""
    opened = Study.open(study)

    def milliseconds() -> float:
        began = time.perf_counter()
        for number in range(190):
            point, rows = curves[number % len(curves)]
            so_far = rows[: 25 * (number % 19 * 2 + 1) + 1]
            opened.forecast(point, so_far.times, so_far.values)
        return 1000 * (time.perf_counter() - began) / 190

    milliseconds()  # it loads the model
    quiet = milliseconds()
    spinning = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(CORES)]
    try:
        busy = milliseconds()
    finally:
        for solver in spinning:
            solver.kill()
            solver.wait()
    return f"{quiet:.1f} ms, and {busy / quiet:.1f} times that beside busy cores"


def batching(study: Path, name: str, curves: list[Curve], device: str) -> str:
    """Runs in order of age, each at three checkpoints and then at a fourth, which is timed."""
    model, rates = Model.restore(*ModelStore(study).load(name), devices.named(device)), []
    for size, batches in ((1, 33), (1024, 1)):
        caches = [{} for _ in range(size * batches)]
        for step in range(4):
            asked = [
                RunSoFar(
                    point, rows[: 25 * (33 * n // len(caches) + step + 1) + 1], END, cache=cache
                )
                for n, cache in enumerate(caches)
                for point, rows in [curves[n % len(curves)]]
            ]
            began = time.perf_counter()
            for start in range(0, len(asked), size):
                model.forecast(asked[start : start + size])
        rates.append(len(asked) / (time.perf_counter() - began))
    return f"{rates[1]:.0f} forecasts a second in batches, {rates[0]:.0f} one at a time"


class Load:
    """Live runs at every checkpoint, none of which heeds a stop. One that ends is replaced."""

    def __init__(self, address: str, subject: AskingRun, grid: Grid, curves: list[Curve]) -> None:
        self.address, self.subject, self.curves = address, subject, curves
        self.context = zmq.Context()
        self.context.max_sockets = 60_000
        self.checkpoints = set(grid.lengths[FIRST_CHECKPOINT:])

    def client(self, number: int) -> tuple[Client, Series]:
        point, rows = self.curves[number % len(self.curves)]
        subject = AskingRun(self.subject.study, self.subject.model, point, END)
        return Client(self.context, self.address, subject), rows

    def latencies(self, runs: int, seconds: float, seed: int) -> np.ndarray:
        """From when a checkpoint's row was due until its forecast is here."""
        live = [self.client(number) for number in range(runs)]
        seen = np.random.default_rng(seed).integers(0, 1000, runs).tolist()
        had, waiting, found = [0] * runs, {}, []
        gc.freeze()
        began, tick = time.monotonic(), 0
        while (due := began + tick / 10 / ROWS_A_SECOND) < began + WARM_UP + seconds or waiting:
            time.sleep(max(due - time.monotonic(), 0))
            joined = min(int(runs * (due - began) / RAMP), runs)
            for n in range(tick % 10, joined * (due < began + WARM_UP + seconds), 10):
                if (count := seen[n] + 1) > ROWS and n not in waiting:
                    live[n][0].close()
                    live[n], had[n], count = self.client(n + tick), 0, 1
                client, rows = live[n]
                seen[n] = min(count, ROWS)
                # Like `steer run`, it takes rows in once a second and at a checkpoint.
                if count in self.checkpoints or count % ROWS_A_SECOND == 0:
                    client.update(rows[:count], had[n])
                    had[n] = seen[n]
                if count in self.checkpoints:
                    client.ask(count)
                    waiting.setdefault(n, due)
            sockets = {live[n][0].socket: n for n in waiting}
            ready = zmq.zmq_poll([(socket, zmq.POLLIN) for socket in sockets], 0)
            for n in (sockets[socket] for socket, _ in ready):
                if (reply := live[n][0].receive()) and not live[n][0].silence:
                    assert isinstance(reply, Answered), reply
                    if (asked := waiting.pop(n)) > began + WARM_UP:
                        found.append(time.monotonic() - asked)
            tick += 1
        for client, _ in live:
            client.close()
        return np.array(found)

    def finish(self, runs: int) -> None:
        for _ in range(runs // 100):
            batch = [self.client(number) for number in range(100)]
            for client, rows in batch:
                client.update(rows[:500], 0)
                client.ask(500)
            for client, _ in batch:
                assert client.receive(60)
                client.close()


@contextlib.contextmanager
def server(study: Path, device: str) -> Iterator[tuple[psutil.Popen, str]]:
    words = [sys.executable, "-P", "-m", "steer", "serve", study, "--device", device]
    process = psutil.Popen([*words, "--bind", "tcp://127.0.0.1:*"], stderr=subprocess.PIPE)
    try:
        yield process, process.stderr.readline().split()[-1].decode()
    finally:
        process.terminate()
        process.wait()


def _latencies(load: tuple[str, AskingRun, Grid, list[Curve]], *arguments: Any) -> np.ndarray:
    return Load(*load).latencies(*arguments)


def under_load(study: Path, model: ModelRef, device: str, runs: int, seconds: float) -> None:
    """The runs are played by one process for every two cores."""
    players = min(max(CORES // 2, 1), 8)
    with server(study, device) as (process, address):
        subject, grid = AskingRun(study, model.name, {}, END), model.metadata.problem.grid
        load, sizes = (address, subject, grid, list(diffusion(20, 1))), []
        for count in (300, 2700):
            Load(*load).finish(count)
            sizes.append(f"{process.memory_info().rss / 2**20:.0f} MB")
        print(f"{device}: {sizes[0]} after 300 finished runs, {sizes[1]} after 3,000")
        before = sum(process.cpu_times()[:2])
        with ProcessPoolExecutor(players, get_context("spawn")) as pool:
            each = [
                pool.submit(_latencies, load, runs // players, seconds, n) for n in range(players)
            ]
            waits = np.concatenate([one.result() for one in each])
        cores = (sum(process.cpu_times()[:2]) - before) / (seconds + WARM_UP - RAMP / 2)
        size = process.memory_info().rss / 2**20
    middle, slow = 1e3 * np.quantile(waits, [0.5, 0.99])
    print(
        f"{device}: {runs} live runs, {len(waits) / seconds:.0f} decisions a second; median "
        f"{middle:.0f} ms, 99% within {slow:.0f} ms; {cores:.2f} cores, {size:.0f} MB"
    )


def main(runs: str = "3000", device: str = "cpu", seconds: str = "100") -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    curves = list(diffusion(20, 1))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        study = imported(folder / "model", STUDY + ONLY_A_MODEL, diffusion(KNOWN, 0))
        for where in dict.fromkeys(["cpu", device]):
            model = Study.open(study).train(device=where)
            print(f"{where}: trained in {model.metadata.seconds:.0f} s")
            if where == device == "cpu":
                print(f"one forecast by the model: {one_forecast(study, curves)}")
                few = imported(folder / "prior", STUDY, diffusion(10, 0))
                print(f"by the prior, with 10 finished runs: {one_forecast(few, curves)}")
            print(f"{where}: {batching(study, model.name, curves, where)}")
            under_load(study, model, where, int(runs), float(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
