import os
import random
import signal
import subprocess
import time

import numpy as np
import psutil
import pytest

from adapters import Watch, find_adapter, read_file, read_run


def _merge(stream):
    """A stream of Rows as {time: {column: value}}, with later rows replacing earlier ones."""
    merged = {}
    for rows in stream:
        assert np.all(np.diff(rows.times) > 0)
        while merged and next(reversed(merged)) >= rows.times[0]:
            merged.popitem()
        for i, at in enumerate(rows.times):
            merged[at] = {name: values[i] for name, values in rows.values.items()}
    return merged


@pytest.fixture
def merge():
    return _merge


@pytest.fixture
def assert_contract():
    """Every format's contract: growing by pieces cut at any byte, a file reads as it does whole."""

    def check(path, folder):
        table = read_file(path)
        last = zip(table.columns, table.values[-1], strict=True)
        columns = [name for name, value in last if np.isfinite(value)][-3:]
        whole = read_run(path, columns, None, ())
        data = path.read_bytes()
        for seed in range(3):
            count = len(data) if seed == 0 and len(data) < 1000 else min(len(data), 60)
            cuts = sorted(random.Random(seed).sample(range(len(data)), count))
            watch, stream = Watch(folder, [f"live{seed}"], columns, None), []
            with (folder / f"live{seed}").open("wb", buffering=0) as live:
                for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True):
                    live.write(data[start:end])
                    stream += watch.poll()
            stream += watch.finish()
            merged = _merge(stream)
            assert list(merged) == list(whole.times), (path, seed)
            for name in columns:
                np.testing.assert_array_equal(
                    [r[name] for r in merged.values()], whole.values[name]
                )
            assert stream[-1].block == whole.block

    return check


@pytest.fixture
def run_and_stop():
    """Runs a real solver, stops it as planned at its first rows, and gives (stop, code, rows)."""

    def run(launch, columns, program):
        adapter = find_adapter(None, launch)
        stop = adapter.plan_stop(launch)
        watch = Watch(launch.folder, adapter.watch(launch), columns, None)
        process = psutil.Popen(
            stop.command,
            cwd=launch.folder,
            env={**os.environ, **stop.environment},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )
        try:
            deadline = time.monotonic() + 60
            while not (stream := watch.poll()):
                assert process.poll() is None, watch.why_no_rows()
                assert time.monotonic() < deadline, watch.why_no_rows()
                time.sleep(0.02)
            stop.request()
            for member in [process, *process.children(recursive=True)] if stop.signal else []:
                if program.startswith(member.name()):
                    member.send_signal(stop.signal)
            code = process.wait(60)
        finally:
            if process.is_running():
                for member in [*process.children(recursive=True), process]:
                    member.send_signal(signal.SIGKILL)
            adapter.tidy(launch)
        return stop, code, _merge(stream + watch.finish())

    return run
