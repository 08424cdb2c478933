"""Telling the solver from the shells, launchers and filters around it.

The reaper uses this module, and must end a solver without delay. So `adapters`, which loads numpy,
is imported only by the functions that need its names of programs.
"""

import contextlib
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import psutil

T = TypeVar("T")
Processes = Iterable[psutil.Process]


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


def command_line(process: psutil.Process) -> list[str]:
    words: list[str] = _unless_gone(process.cmdline, [])
    return words or [""]


def _runs(process: psutil.Process, *kinds: re.Pattern[str]) -> bool:
    """Whether its executable is of one of these kinds. Its name would be that of its script."""
    program = Path(_unless_gone(process.exe, "") or _unless_gone(process.name, "")).name
    return any(kind.fullmatch(program) for kind in kinds)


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
