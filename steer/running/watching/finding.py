"""Finding the solver that runs in a folder. Its processes are only looked at, never signalled."""

import contextlib
import os
import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from adapters import Adapter, Launch, find_adapter, registry
from adapters.launch import names
from adapters.reading.files import matching
from steer.running.case.commands import cores_asked_for
from steer.running.process import reaper, tree
from steer.study.spec import Spec

_TICK_SECONDS = 0.01  # Linux rounds a process's start down to this


@dataclass(frozen=True)
class RunningSolver:
    """What can be seen of the solver in a folder. One on another machine has no processes."""

    adapter: Adapter
    launch: Launch  # with the solver's own command if that was seen, or else with a likely one
    processes: tuple[psutil.Process, ...] = ()
    command_was_seen: bool = False
    started: float | None = None  # seconds since 1970
    cores: int | None = None
    output: Path | None = None  # the file that its standard output goes to
    script: psutil.Process | None = None  # a shell around it that runs other solvers too
    stages: tuple[str, ...] | None = ()  # that shell's solvers in turn; None for a loop

    @property
    def was_launched_by_steer(self) -> bool:
        parents = (parent for process in self.processes for parent in _parents(process))
        return any(reaper.__name__ in tree.command_line(parent) for parent in parents)


def find(spec: Spec, folder: Path) -> RunningSolver:
    """By its program's name or else, as for a plain table, by who writes the watched files."""
    adapter, launch = registry.launch_in(spec.solver.adapter, folder)
    ours = {psutil.Process(), *psutil.Process().parents()}
    others = [process for process in psutil.process_iter() if process not in ours]
    candidates = [adapter] if spec.solver.adapter else registry.adapters()
    for candidate in candidates:
        named = [process for process in others if _is_solver_of(candidate, folder, process)]
        solvers = _without_launchers(named)
        if _are_one_solver(solvers):
            launches = (Launch(folder, tuple(tree.command_line(each))) for each in named)
            asked_for = (cores_asked_for(each).cores for each in launches)
            cores = max([*filter(None, asked_for), len(solvers)])
            return _seen(candidate, launch, solvers, cores)
    files = {
        str(path.resolve()) for path in matching(folder, spec.solver.watch or adapter.watch(launch))
    }
    writers = [process for process in others if files and _writes_one_of(files, process)]
    solvers = tree.topmost(tree.workers(writers))
    if not _are_one_solver(solvers):
        return RunningSolver(adapter, launch)
    by_command = find_adapter(spec.solver.adapter, Launch(folder, _command(solvers[0])))
    chosen = adapter if type(by_command) is Adapter else by_command
    return _seen(chosen, launch, solvers, len(solvers))


def _seen(
    adapter: Adapter, likely: Launch, solvers: Sequence[psutil.Process], cores: int
) -> RunningSolver:
    first, folder = solvers[0], likely.folder
    started_here = _folder_of(first) == folder
    found = RunningSolver(
        adapter,
        Launch(folder, _command(first)) if started_here else likely,
        tuple(solvers),
        command_was_seen=started_here,
        started=_start_time(first),
        cores=cores if cores > 1 else None,
        output=_file_behind(first, descriptor=1),
    )
    for shell in _parents(first):
        words, place = tree.command_line(shell), _folder_of(shell)
        if place == folder and names.ANY_SHELL.fullmatch(Path(words[0]).name):
            stages = adapter.stages(Launch(folder, tuple(words)))
            if stages is None or len(stages) > 1:
                found = replace(found, script=shell, stages=stages)
    return found


def _is_solver_of(adapter: Adapter, folder: Path, process: psutil.Process) -> bool:
    """Whether it is the solver or its launcher, and not a program that was given the name."""
    words, place = tree.command_line(process), _folder_of(process)
    first = Path(words[0]).name
    if names.ANY_SHELL.fullmatch(first) or names.INTERPRETERS.fullmatch(first):
        words = words[1:]  # the solver may be a script
    if place is None or not words or not words[0]:
        return False
    here = Launch(folder, ())
    is_launcher = names.LAUNCHERS.fullmatch(Path(words[0]).name)
    if not (is_launcher or adapter.solver_name(here, words[:1])):
        return False
    if not adapter.solver_name(here, words):
        return False
    case = adapter.case_folder(Launch(place, tuple(words))) or place
    return case.resolve() == folder


def _without_launchers(named: list[psutil.Process]) -> list[psutil.Process]:
    """The solver's first process, or each of its ranks. If none is here, its launcher."""
    programs = {process: Path(tree.command_line(process)[0]).name for process in named}
    own = [process for process in named if not names.LAUNCHERS.fullmatch(programs[process])]
    return tree.topmost(own or named)


def _are_one_solver(processes: Sequence[psutil.Process]) -> bool:
    return len({tuple(tree.command_line(process)) for process in processes}) == 1


def _writes_one_of(files: set[str], process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error, OSError):
        return any(file.path in files and file.mode != "r" for file in process.open_files())
    return False


def _command(process: psutil.Process) -> tuple[str, ...]:
    """Its words, as a shell line if a file is its standard input."""
    words, given = tree.command_line(process), _file_behind(process, descriptor=0)
    if given is None:
        return tuple(words)
    name = os.path.relpath(given, _folder_of(process))
    return "sh", "-c", f"{shlex.join(words)} < {shlex.quote(name)}"


def _file_behind(process: psutil.Process, descriptor: int) -> Path | None:
    with contextlib.suppress(OSError):
        path = Path(f"/proc/{process.pid}/fd/{descriptor}").readlink()
        return path if path.is_absolute() and path.is_file() else None
    return None


def _folder_of(process: psutil.Process) -> Path | None:
    with contextlib.suppress(psutil.Error):
        return Path(process.cwd()) if process.cwd() else None
    return None


def _parents(process: psutil.Process) -> list[psutil.Process]:
    with contextlib.suppress(psutil.Error):
        return list(process.parents())
    return []


def _start_time(process: psutil.Process) -> float | None:
    """From the time since boot, since psutil knows the time of the boot only to a second."""
    with contextlib.suppress(psutil.Error):
        after_boot: float = process.create_time() - psutil.boot_time() + _TICK_SECONDS
        return time.time() - (time.clock_gettime(time.CLOCK_BOOTTIME) - after_boot)
    return None
