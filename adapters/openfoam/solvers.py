"""Telling OpenFOAM's solvers from its other programs, and finding the case that they solve."""

import os
import re
import shutil
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from adapters.launch import Call, Launch, calls
from adapters.launch.names import CONTAINERS, STARTERS
from adapters.openfoam.dictionary import control_dict, read_entries, word

RUN_FUNCTIONS = ("runApplication", "runParallel")

_SOLVER = re.compile(r"\w+Foam|foamRun|foamMultiRun")
_NO_STAGE = re.compile(r"\w+ToFoam|paraFoam|(potential|overPotential)Foam|\w+Mesh")
_NOT_SOLVING = re.compile(r"-(postProcess|dry-run.*|help.*|doc.*|srcDoc|list[A-Z-].*)")
# Such as `$(getApplication)` or `$application`, which stand for the one that controlDict names.
_APPLICATION = re.compile(r"(?is)\$\(.*application.*\)|\$\{?\w*(application|solver)([:?-].*)?\}?")
_LAUNCHER = re.compile(
    rf"{STARTERS.pattern}|{CONTAINERS.pattern}|xargs|parallel"
    r"|foamJob|foamExec|openfoam\d*|python[\d.]*|pyFoam\w*Runner\.py|runApplication|runParallel"
)
# By option, how many words after it are its own. Any other option may or may not take one.
_LAUNCHER_OPTIONS = {
    **dict.fromkeys(("--oversubscribe", "--allow-run-as-root", "--use-hwthread-cpus"), 0),
    **dict.fromkeys(("-J", "--job-name", "-o", "--output", "-e", "--error", "-case"), 1),
    **dict.fromkeys(("-D", "--chdir", "-wdir", "--wdir", "-output-filename"), 1),
    **dict.fromkeys(("-mca", "--mca", "-genv", "-env"), 2),
}
_RUN_FUNCTION_OPTIONS = {
    **dict.fromkeys(("-a", "-append", "-o", "-overwrite"), 0),
    **dict.fromkeys(("-s", "-suffix", "-n", "-np", "-decomposeParDict"), 1),
}
_NO_PROGRAM = re.compile(r"(?s)[\d.]+[smhd]?|\w+=.*|\$\(.*\)|\$[^/]*")
_WRAPPER_BYTES = 8192
_REMEMBERED_SECONDS = 2


@dataclass(frozen=True)
class SolverCall:
    """A call that runs one of OpenFOAM's solvers."""

    name: str  # as its process will be named
    call: Call
    position: int  # of the program among the call's words
    program: str  # as the shell will look for it
    case: Path


def solvers(launch: Launch) -> list[SolverCall]:
    """The solvers that the command runs, in the order written."""
    return _solvers(launch, calls(launch))


def solver_name(launch: Launch, words: Sequence[str]) -> str:
    """The solver that a process is, or that it launches; empty for any other process."""
    applications = _remembered_applications(launch, int(time.monotonic() / _REMEMBERED_SECONDS))
    position = _find_solver(words, applications)
    return "" if position is None else _stage_name(words[position], words)


def case_folder(launch: Launch) -> Path:
    """The case of the last solver, which may not exist yet.

    Where no solver is in sight, it is the first case that `-case`, the launch or a `cd` leads to.
    """
    found = calls(launch)
    solving = _solvers(launch, found)
    if solving:
        return solving[-1].case
    named = [_case_of(call) for call in reversed(found) if call.after("-case")]
    folders = [*named, launch.folder, *(call.folder for call in found)]
    return next((folder for folder in folders if control_dict(folder).exists()), launch.folder)


def _solvers(launch: Launch, found: list[Call]) -> list[SolverCall]:
    applications = _applications(launch, found)
    solving = []
    for call in found:
        is_run_function = call.words[0] in RUN_FUNCTIONS
        inside_run_function = any(name in RUN_FUNCTIONS for name in call.functions)
        if inside_run_function or (call.expanded and not is_run_function):
            continue
        words = _program_and_arguments(call)
        position = _find_solver(words, applications)
        if position is None:
            continue
        case, program = _case_of(call), words[position]
        if _APPLICATION.fullmatch(program):
            program = _application(case) or program
        name = _stage_name(program, words)
        if name:
            solving.append(SolverCall(name, call, position, program, case))
    return solving


def _program_and_arguments(call: Call) -> list[str]:
    """The words before any redirection."""
    ends = (i for i, each in enumerate(call.words) if re.fullmatch(r"[<>&|-]*[<>][&|-]?", each))
    return list(map(_from_environment, call.words[: next(ends, None)]))


def _from_environment(written: str) -> str:
    """The word with the environment's variables replaced, if that leaves it one word."""
    value = os.path.expandvars(written)
    return value if len(value.split()) == 1 else written


def _find_solver(words: Sequence[str], applications: Collection[str]) -> int | None:
    """Which word is the program behind any launchers, if that program is a solver."""
    options = _LAUNCHER_OPTIONS
    skipped = 0
    may_be_value = False
    for position, each in enumerate(words):
        name = each.rpartition("/")[2]
        if skipped:
            skipped -= 1
        elif each.startswith("-"):
            skipped = options.get(each, 0)
        elif _LAUNCHER.fullmatch(name):
            options = _RUN_FUNCTION_OPTIONS if name in RUN_FUNCTIONS else _LAUNCHER_OPTIONS
        elif re.match(r"\w+=", each):
            pass
        elif _SOLVER.fullmatch(name) or name in applications or _APPLICATION.fullmatch(each):
            return position
        elif not may_be_value and not _NO_PROGRAM.fullmatch(each):
            return None
        may_be_value = each.startswith("-") and "=" not in each and each not in options
    return None


def _stage_name(program: str, words: Sequence[str]) -> str:
    """The solver's name; empty for a program that no later solver continues from in time."""
    name = program if _APPLICATION.fullmatch(program) else program.rpartition("/")[2]
    if _NO_STAGE.fullmatch(name) or any(map(_NOT_SOLVING.fullmatch, words)):
        return ""
    return _wrapped_solver(program, os.environ.get("PATH")) or name


@lru_cache(64)
def _wrapped_solver(program: str, search_path: str | None) -> str:
    """The program that a script of this name runs, or empty if it is no such script.

    From version 11 of the .org line, simpleFoam and its like are scripts that run foamRun.
    """
    try:
        with Path(shutil.which(program, path=search_path) or "").open("rb") as file:
            head = file.read(_WRAPPER_BYTES)
    except OSError:
        return ""
    named = re.findall(rb"\bfoam(?:Multi)?Run\b", head) if head.startswith(b"#!") else []
    return named[-1].decode() if named else ""


def _case_of(call: Call) -> Path:
    named = os.path.expandvars(call.after("-case") or ".")
    return call.folder if "$" in named else call.folder / named


def _application(case: Path) -> str:
    return word(read_entries(control_dict(case)), "application")


def _applications(launch: Launch, found: Sequence[Call]) -> frozenset[str]:
    """The programs that the launch's cases name as their solvers."""
    cases = {launch.folder, *map(_case_of, found)}
    return frozenset(Path(_application(case)).name for case in cases) - {""}


@lru_cache(8)
def _remembered_applications(launch: Launch, period: int) -> frozenset[str]:
    """A new period reads them again, since the command may write a controlDict."""
    return _applications(launch, calls(launch))
