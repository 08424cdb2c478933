"""Telling the solver from the shells, launchers and filters around it."""

import contextlib
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import psutil

SHELLS = re.compile(r"(ba|da|z|k|t?c|fi)?sh|busybox")
LAUNCHERS = re.compile(
    r"mpi(run|exec)(\.\w+)?|[op]rterun|[op]rted|prte|hydra_\w+|srun|aprun|jsrun|ibrun"
)
PREFIXES = re.compile(r"env|exec|time|timeout|nice|ionice|nohup|setsid|stdbuf|taskset|numactl")
FILTERS = re.compile(
    r"tee|cat|[ef]?grep|sed|[gm]?awk|tail|head|cut|tr|ts|gzip|xz|zstd|sleep|xargs|make|flock|script"
)

T = TypeVar("T")
Processes = Iterable[psutil.Process]


def _asking(question: Callable[[], T], gone: T) -> T:
    try:
        return question()
    except psutil.Error:
        return gone


def alive(process: psutil.Process) -> bool:
    return _asking(lambda: process.is_running() and process.status() != psutil.STATUS_ZOMBIE, False)


def descendants(root: psutil.Process) -> list[psutil.Process]:
    children: list[psutil.Process] = _asking(lambda: root.children(recursive=True), [])
    return list(filter(alive, children))


def command_line(process: psutil.Process) -> list[str]:
    words: list[str] = _asking(process.cmdline, [])
    return words or [""]


def _is(process: psutil.Process, *kinds: re.Pattern[str]) -> bool:
    """By its program and not its name, which for a script is the script's."""
    program = Path(_asking(process.exe, "") or _asking(process.name, "")).name
    return any(kind.fullmatch(program) for kind in kinds)


def is_srun(process: psutil.Process) -> bool:
    return _is(process, re.compile("srun"))


def workers(processes: Processes) -> list[psutil.Process]:
    return [p for p in processes if not _is(p, SHELLS, LAUNCHERS, PREFIXES, FILTERS)]


def solvers(processes: list[psutil.Process]) -> list[psutil.Process]:
    """Those that may be the solver. Where nothing else runs, a shell script is the solver."""
    return workers(processes) or [p for p in processes if not _is(p, FILTERS)] or processes


def topmost(processes: Processes) -> list[psutil.Process]:
    """A solver's own helpers are for it to end: it may need them to write its state."""
    living = set(filter(alive, processes))
    return [process for process in living if living.isdisjoint(_asking(process.parents, []))]


def outside_launchers(processes: list[psutil.Process]) -> list[psutil.Process]:
    """A launcher passes signals on to its ranks, which must not get them twice."""
    launchers = {process for process in processes if _is(process, LAUNCHERS)}
    return [process for process in processes if launchers.isdisjoint(_asking(process.parents, []))]


def send(processes: Processes, number: int) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)


def cpu_seconds(processes: Processes) -> float:
    used = (_asking(process.cpu_times, None) for process in processes)
    return sum(times.user + times.system for times in used if times)


def bytes_written(processes: Processes) -> int:
    counters = (_asking(process.io_counters, None) for process in processes)
    return sum(counter.write_chars for counter in counters if counter)
