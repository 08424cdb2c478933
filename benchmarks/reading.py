"""Reading a Fluent report of a million rows beside numpy.loadtxt, and following live output."""

import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np

from adapters import Frames, Watch, read_file, read_run

ROWS = 1_000_000
HEADER = '"drag"\n"Time Step" "drag etc.."\n("Time Step" "drag" "lift" "torque" "flow-time")'
CELLS = 200  # along each side of the exported plane
EXPORT = "cellnumber,x-coordinate,y-coordinate,z-coordinate,pressure,x-velocity,y-velocity,density"


def cpu_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(repeats))


def peak_megabytes(work: Callable[[], object]) -> float:
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def poll_seconds(path: Path, polls: int = 1000) -> float:
    """For a poll that finds one new row at the end of the file."""
    watch = Watch(path.parent, [path.name], ["drag"], None)
    with path.open("ab", buffering=0) as file:

        def poll() -> None:
            file.write(b"1000001 0.5 0.5 0.5 1000.001\n")
            watch.poll()

        poll()
        return cpu_seconds(lambda: [poll() for _ in range(polls)], 1) / polls


def frame_seconds(folder: Path, frames: int = 7) -> list[float]:
    """For the poll after each export. The first is read, and its weights found, with the second."""
    random = np.random.default_rng(0)
    cells = np.indices((CELLS, CELLS, 1)).reshape(3, -1).T / CELLS
    cells[:, :2] += random.uniform(0, 0.5 / CELLS, (len(cells), 2))
    watch = Watch(folder, ["plane-*"], EXPORT.split(",")[4:], None, Frames(step_size=1.0))
    seconds, rows = [], []
    for step in range(frames):
        values = random.normal(size=(len(cells), 4))
        table = np.column_stack([np.arange(len(cells)) + 1, random.permutation(cells), values])
        formats = ["%10d", *["%16.9E"] * 7]
        np.savetxt(folder / f"plane-{step:04d}", table, formats, ",", header=EXPORT, comments="")
        seconds.append(cpu_seconds(lambda: rows.extend(watch.poll()), 1))
    assert sum(len(part.times) for part in rows) == frames
    return seconds


def main() -> None:
    steps = np.arange(ROWS)
    values = np.column_stack([steps, np.random.default_rng(0).normal(size=(ROWS, 3)), steps / 1e3])
    with tempfile.TemporaryDirectory() as folder:
        large, small = Path(folder, "large.out"), Path(folder, "small.out")
        np.savetxt(large, values, "%.16g", header=HEADER, comments="")
        np.savetxt(small, values[:10], "%.16g", header=HEADER, comments="")
        readers: dict[str, Callable[[], object]] = {
            "numpy.loadtxt": lambda: np.loadtxt(large, skiprows=3),
            "read_file": lambda: read_file(large),
            "read_run, one column": lambda: read_run(large, ["drag"], None, ()),
            "read_run, every column": lambda: read_run(large, None, None, ()),
        }
        seconds = {name: cpu_seconds(reader) for name, reader in readers.items()}
        for name, reader in readers.items():
            ratio = seconds[name] / seconds["numpy.loadtxt"]
            print(f"{name:24}{seconds[name]:6.2f} s {ratio:5.2f}x {peak_megabytes(reader):5.0f} MB")
        for path in (small, large):
            print(f"{f'poll of {path.name}':24}{poll_seconds(path) * 1e3:6.2f} ms")
        _, first, *later = frame_seconds(Path(folder))
        print(f"{'first two frames':24}{first:6.2f} s of {CELLS**2:,} cells each")
        print(f"{'slowest later frame':24}{max(later):6.2f} s")


if __name__ == "__main__":
    main()
