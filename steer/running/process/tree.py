"""Telling the solver from the shells, launchers and filters around it.

The reaper uses this module, and must end a solver without delay. So `adapters`, which loads numpy,
is imported only by the functions that need its names of programs.
"""

import contextlib
import os
import re
import weakref
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TypeVar

import psutil

T = TypeVar("T")
Processes = Iterable[psutil.Process]

_STATUS_BYTES = 256  # of /proc/PID/stat, which hold the name, the state and the parent


def _unless_gone(question: Callable[[], T], gone: T) -> T:
    """The answer to a question about a process, or `gone` if that can no longer be asked."""
    try:
        return question()
    except psutil.Error:
        return gone


def alive(process: psutil.Process) -> bool:
    return _unless_gone(
        lambda: process.is_running() and process.status() != psutil.STATUS_ZOMBIE, False
    )


def descendants(root: psutil.Process) -> list[psutil.Process]:
    children: list[psutil.Process] = _unless_gone(lambda: root.children(recursive=True), [])
    return list(filter(alive, children))


class Descendants:
    """The living processes below a subreaper, for one who asks again and again.

    A process is below it from its start to its end, or never. So each is asked for its parent only
    once, whereas `descendants` reads a file for every process of the machine each time.
    """

    def __init__(self, root: int) -> None:
        self._root = root
        # By pid and by the inode of its folder, which tells it from a later process with that pid.
        self._known: dict[tuple[int, int], psutil.Process | None] = {}  # None if it is not below

    def living(self) -> list[psutil.Process]:
        return list(filter(alive, self.listed()))

    def listed(self) -> list[psutil.Process]:
        """With those that have just ended, which saves asking each."""
        with os.scandir("/proc") as entries:
            present = [(int(one.name), one.inode()) for one in entries if one.name.isdigit()]
        known = {key: self._known[key] for key in present if key in self._known}
        parents = {key: _parent_of(key[0]) for key in present if key not in known}
        is_below = {pid: process is not None for (pid, _), process in known.items()}
        is_below |= {0: False, self._root: True}
        # A process whose parent ended meanwhile is left for the next time, when it has a new one.
        while placed := [key for key, parent in parents.items() if parent in is_below]:
            for key in placed:
                pid, below = key[0], is_below[parents.pop(key)]
                known[key] = _unless_gone(partial(psutil.Process, pid), None) if below else None
                is_below.setdefault(pid, below)
        self._known = known
        return [process for process in known.values() if process]


def _parent_of(pid: int) -> int:
    """Zero if it has none, or cannot be asked."""
    with contextlib.suppress(OSError, IndexError):
        descriptor = os.open(f"/proc/{pid}/stat", os.O_RDONLY)
        try:
            return int(_status_fields(os.read(descriptor, _STATUS_BYTES))[1])
        finally:
            os.close(descriptor)
    return 0


def _status_fields(line: bytes) -> list[bytes]:
    """The state, the parent and the rest of /proc/PID/stat, after the program's name."""
    return line.rpartition(b")")[2].split(maxsplit=2)


class Followed:
    """One process, whose status file is kept open so that asking after it costs one read."""

    def __init__(self, process: psutil.Process) -> None:
        self._descriptor: int | None = None
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            descriptor = os.open(f"/proc/{process.pid}/stat", os.O_RDONLY)
            weakref.finalize(self, os.close, descriptor)
            self._descriptor = descriptor if process.is_running() else None  # or its pid is reused

    def alive(self) -> bool:
        if self._descriptor is None:
            return False
        try:
            return _status_fields(os.pread(self._descriptor, _STATUS_BYTES, 0))[0] != b"Z"
        except ProcessLookupError:
            return False


def command_line(process: psutil.Process) -> list[str]:
    words: list[str] = _unless_gone(process.cmdline, [])
    return words or [""]


def _runs(process: psutil.Process, *kinds: re.Pattern[str]) -> bool:
    program = _program(process)
    return any(kind.fullmatch(program) for kind in kinds)


def _program(process: psutil.Process) -> str:
    """The name of its executable as it is now. Its own name would be that of its script.

    psutil's `exe` keeps its first answer, which for a new process may still be its parent's.
    """
    try:
        return Path(f"/proc/{process.pid}/exe").readlink().name.removesuffix(" (deleted)")
    except OSError:  # it has ended, or may not be asked
        return _unless_gone(process.name, "")


def is_srun(process: psutil.Process) -> bool:
    return _runs(process, re.compile("srun"))


def workers(processes: Processes) -> list[psutil.Process]:
    """The processes that are no shell, launcher or filter."""
    from adapters.launch import names

    helpers = (names.ANY_SHELL, names.LAUNCHERS, names.PREFIXES, names.FILTERS)
    return [process for process in processes if not _runs(process, *helpers)]


def solvers(processes: list[psutil.Process]) -> list[psutil.Process]:
    """Those that may be the solver. Where nothing else runs, a shell script is the solver.

    Ranks that Slurm starts, or that run on other hosts, are out of sight. Their launcher stands in.
    """
    from adapters.launch import names

    launchers = topmost(process for process in processes if _runs(process, names.LAUNCHERS))
    return (
        [*workers(processes), *filter(is_srun, launchers)]
        or launchers
        or [process for process in processes if not _runs(process, names.FILTERS)]
        or processes
    )


def topmost(processes: Processes) -> list[psutil.Process]:
    """Those with no ancestor among the others.

    A solver's own helpers are for it to end: it may need them to write its state.
    """
    living = set(filter(alive, processes))
    return [process for process in living if living.isdisjoint(_unless_gone(process.parents, []))]


def outside_launchers(processes: list[psutil.Process]) -> list[psutil.Process]:
    """Those that no launcher has started. It passes signals on, and its ranks must not get two."""
    from adapters.launch import names

    launchers = {process for process in processes if _runs(process, names.LAUNCHERS)}
    return [
        process for process in processes if launchers.isdisjoint(_unless_gone(process.parents, []))
    ]


def send(processes: Processes, number: int) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)


def cpu_seconds(processes: Processes) -> float:
    used = (_unless_gone(process.cpu_times, None) for process in processes)
    return sum(times.user + times.system for times in used if times)


def bytes_written(processes: Processes) -> int:
    counters = (_unless_gone(process.io_counters, None) for process in processes)
    return sum(counter.write_chars for counter in counters if counter)
