"""One server under many live runs, and what batching gains.

usage: python benchmarks/serving.py [RUNS [DEVICE]]     on a GPU: 10000 cuda
"""

import contextlib
import gc
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
import torch
import zmq
from studies import imported

from adapters import solvers
from steer import Study
from steer.forecasting import devices
from steer.forecasting.model import Model
from steer.forecasting.model_store import ModelStore
from steer.series import Point, Series
from steer.serving.client import AskingRun, Client
from steer.serving.protocol import Answered
from steer.stopping.grid import FIRST_CHECKPOINT, Grid
from steer.stopping.problem import RunSoFar

STUDY = "parameters: {D: [1, 3]}\ntime: {end: 1e-3}\nquantities: {total: {}}\n"
KNOWN, END = 64, 1e-3
ROWS_A_SECOND = 10
RAMP, WARM_UP, SECONDS = 12, 20, 30  # runs join over the first, and are timed after the second

Curve = tuple[Point, Series]


def diffusion(count: int, seed: int) -> Iterator[Curve]:
    """Runs of 1,001 rows."""
    for value in np.random.default_rng(seed).uniform(1, 3, count).tolist():
        times, states = zip(*solvers.load("diffusion").run({"D": value, "dx": 0.01}), strict=True)
        yield (
            {"D": value},
            Series(np.array(times), {"total": np.array([s["total"] for s in states])}),
        )


def batching(study: Path, name: str, curves: list[Curve], device: str) -> str:
    """Runs of all ages, each at three checkpoints in a row and then a fourth, which is timed."""
    model, rates = Model.restore(*ModelStore(study).load(name), devices.named(device)), []
    for size, batches in ((1, 33), (256, 1)):
        caches = [{} for _ in range(size * batches)]
        for step in range(4):
            asked = [
                RunSoFar(point, rows[: 25 * (n % 33 + step + 1) + 1], END, cache=cache)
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

    def latencies(self, runs: int) -> np.ndarray:
        """From when a checkpoint's row was due until its forecast is here."""
        live = [self.client(number) for number in range(runs)]
        seen = np.random.default_rng(0).integers(0, 1000, runs).tolist()
        had, waiting, found = [0] * runs, {}, []
        gc.freeze()
        began, tick = time.monotonic(), 0
        while (due := began + tick / 10 / ROWS_A_SECOND) < began + WARM_UP + SECONDS or waiting:
            time.sleep(max(due - time.monotonic(), 0))
            joined = min(int(runs * (due - began) / RAMP), runs)
            for n in range(tick % 10, joined * (due < began + WARM_UP + SECONDS), 10):
                if (count := seen[n] + 1) > len(live[n][1]) and n not in waiting:
                    live[n][0].close()
                    live[n], had[n], count = self.client(n + tick), 0, 1
                client, rows = live[n]
                client.update(rows[:count], had[n])
                had[n] = seen[n] = min(count, len(rows))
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


def main(runs: str = "1000", device: str = "cpu") -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    curves = list(diffusion(20, 1))
    with tempfile.TemporaryDirectory() as folder:
        study = imported(Path(folder).resolve(), STUDY, diffusion(KNOWN, 0))
        for where in dict.fromkeys(["cpu", device]):
            model = Study.open(study).train(device=where)
            torch.set_num_threads(1)
            print(f"{where}: trained in {model.metadata.seconds:.0f} s")
            print(f"{where}: {batching(study, model.name, curves, where)}")
            with server(study, where) as (process, address):
                load = Load(
                    address,
                    AskingRun(study, model.name, {}, END),
                    model.metadata.problem.grid,
                    curves,
                )
                sizes = []
                for count in (300, 2700):
                    load.finish(count)
                    sizes.append(f"{process.memory_info().rss / 2**20:.0f} MB")
                print(f"{where}: {sizes[0]} after 300 finished runs, {sizes[1]} after 3,000")
                waits = load.latencies(int(runs))
            middle, slow = 1e3 * np.quantile(waits, [0.5, 0.99])
            rate = len(waits) / SECONDS
            print(
                f"{where}: {rate:.0f} decisions a second; median {middle:.0f} ms, 99% {slow:.0f} ms"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
