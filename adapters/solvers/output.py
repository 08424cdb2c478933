"""Writes a solver's states as CSV, as one HDF5 file, as a folder of frames or as Fluent would."""

import csv
import itertools
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

import h5py
import numpy as np
from numpy.typing import NDArray

from adapters.rows import AdapterError
from adapters.solvers.solver import State

Sink = Callable[[float, State], None]  # writes one time's state

ENDINGS = (".csv", ".h5", ".hdf5")
BATCH = 256  # rows to one HDF5 write, which costs more than a step of a small solver
_FLUENT_EXPORT = re.compile(r"export-\d+\.\d{6}")  # Fluent ends a name with the flow time


@dataclass(frozen=True)
class Mesh:
    """What the files say of a run besides its states: its solids, and Fluent's names."""

    mask: NDArray[np.bool_] | None = None  # y, x; true in solids
    fluent_names: Mapping[str, str] = field(default_factory=dict)


def write(
    states: Iterable[tuple[float, State]],
    out: Path | None,
    frames: Path | None = None,
    fluent: Path | None = None,
    mesh: Mesh | None = None,
) -> int:
    """Write every state to each destination that is given, or else as CSV to standard output.

    SIGTERM ends the run after the row at hand, with every file whole. Returns the rows written.
    """
    _check(out, [folder for folder in (frames, fluent) if folder])
    rows = 0
    with _deferred_term() as terminated, ExitStack() as stack:
        sinks = _open(stack, out, frames, fluent, mesh or Mesh())
        for time, state in states:
            for sink in sinks:
                sink(time, state)
            rows += 1
            if terminated.is_set():
                break
    return rows


def _check(out: Path | None, folders: list[Path]) -> None:
    if out and out.suffix.lower() not in ENDINGS:
        raise AdapterError(f"{out}: the ending picks the format; use one of {', '.join(ENDINGS)}")
    if out and out.is_dir():
        raise AdapterError(f"{out} is a folder; name a file")
    for folder in folders:
        if folder.exists() and not folder.is_dir():
            raise AdapterError(f"{folder} is a file; name a folder for the frames")
    for path in (out, *folders):
        if path and not path.parent.is_dir():
            raise AdapterError(f"{path}: there is no folder {path.parent}; create it first")


def _open(
    stack: ExitStack, out: Path | None, frames: Path | None, fluent: Path | None, mesh: Mesh
) -> list[Sink]:
    if fluent and not mesh.fluent_names:
        raise AdapterError("only convection writes Fluent's exports; use --frames or --out")
    sinks = []
    try:
        if out and out.suffix.lower() == ".csv":
            sinks.append(_csv(stack.enter_context(out.open("w", newline=""))))
        elif out:
            sinks.append(stack.enter_context(_hdf5(out, mesh)))
        if frames:
            sinks.append(_frames(frames, mesh))
        if fluent and mesh.mask is not None:
            sinks.append(_fluent_exports(fluent, mesh.fluent_names, mesh.mask))
    except OSError as error:
        path, reason = error.filename or out, error.strerror or error
        raise AdapterError(f"{path} cannot be written ({reason}); name another place") from error
    return sinks or [_csv(sys.stdout)]


@contextmanager
def _deferred_term() -> Iterator[threading.Event]:
    """Inside this, SIGTERM sets the event and does not end the process."""
    terminated = threading.Event()
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            previous = signal.signal(signal.SIGTERM, lambda *_: terminated.set())
            stack.callback(signal.signal, signal.SIGTERM, previous or signal.SIG_DFL)
        yield terminated


def _csv(stream: TextIO) -> Sink:
    writer = csv.writer(stream, lineterminator="\n")
    rows = itertools.count()

    def add(time: float, state: State) -> None:
        if next(rows) == 0:
            names = (f"mean({name})" if np.ndim(value) else name for name, value in state.items())
            writer.writerow(["time", *names])
        writer.writerow([float(time), *(float(np.mean(value)) for value in state.values())])
        stream.flush()

    return add


def _frames(folder: Path, mesh: Mesh) -> Sink:
    folder.mkdir(exist_ok=True)
    # Frames left by a longer run would be read as the rest of this one.
    for old in folder.glob(f"frame-{'[0-9]' * 6}.h5"):
        old.unlink()
    numbers = itertools.count()

    def add(time: float, state: State) -> None:
        with _atomic_hdf5(folder / f"frame-{next(numbers):06d}.h5", mesh) as file:
            for name, value in {"time": time, **state}.items():
                file[name] = np.array([value], dtype=np.float64)

    return add


def _fluent_exports(folder: Path, names: Mapping[str, str], mask: NDArray[np.bool_]) -> Sink:
    """Fluent's ASCII exports. They hold only the fluid's cells, so solids are holes in the mesh."""
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():  # they would be read as the rest of this run
        if _FLUENT_EXPORT.fullmatch(old.name):
            old.unlink()
    y, x = (np.argwhere(~mask) + 0.5).T / len(mask)
    columns = ["x-coordinate", "y-coordinate", *names.values()]
    header = ",".join(["cellnumber", *(f"{name:>16}" for name in columns)])
    formats = ["%10d", *["%16.9E"] * len(columns)]

    def add(time: float, state: State) -> None:
        fields = (np.asarray(state[name])[~mask] for name in names)
        rows = np.column_stack([np.arange(len(x)) + 1, x, y, *fields])
        draft = folder / f".export.{os.getpid()}.tmp"
        np.savetxt(draft, rows, formats, ",", header=header, comments="")
        draft.replace(folder / f"export-{time:.6f}")

    return add


@contextmanager
def _hdf5(path: Path, mesh: Mesh) -> Iterator[Sink]:
    batch: list[State] = []

    def add(time: float, state: State) -> None:
        batch.append({"time": time, **state})
        if len(batch) == BATCH:
            _append(file, batch)
            batch.clear()

    with _atomic_hdf5(path, mesh) as file:
        yield add
        if batch:
            _append(file, batch)


def _append(file: h5py.File, batch: list[State]) -> None:
    for name in batch[0]:
        values = np.array([row[name] for row in batch], dtype=np.float64)
        if name in file:
            file[name].resize(len(file[name]) + len(values), axis=0)
            file[name][-len(values) :] = values
        else:
            file.create_dataset(name, data=values, maxshape=(None, *values.shape[1:]))


@contextmanager
def _atomic_hdf5(path: Path, mesh: Mesh) -> Iterator[h5py.File]:
    """An HDF5 file that takes its name only once it is whole."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        # One writer needs no lock, and some cluster file systems offer none.
        with h5py.File(temporary, "w", track_order=True, locking=False) as file:
            yield file
            if mesh.mask is not None:
                file["mask"] = mesh.mask.astype("i1")
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
