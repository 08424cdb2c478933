"""What in a command can bear on the results: its programs, their arguments and its variables.

An option, a variable or a number is "idle" if it has no such bearing.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from adapters import all_conventions
from adapters.conventions import any_of, option_length
from adapters.launch import Call, Launch, Program, calls, in_turn, names
from adapters.launch.cores import CoreRequest, core_request
from adapters.launch.programs import is_file, is_shell_script, without_output
from steer.running.secrecy import SECRET_NAME

_PLOTTERS = ("gnuplot",)
_LAUNCHER_OPTIONS = re.compile(  # those that take a value which is no number
    r"-x|-H|-f|-+(host(file)?|machinefile|bind-to|map-by|rank-by|wdir)"
)
_INLINE_CODE = ("-m", "-c", "-e")  # after these, an interpreter is given no script
_IDLE_OPTIONS = (
    r"-np|-nt|-*(n|n?um)?[-_]?(threads|cores|procs|cpus|jobs|workers|tomp)",
    r"-*[\w-]*seed",
    r"-*(o|out(put)?([-_]?(file|dir|name|path|folder|prefix))?|log([-_]?file)?|prefix)",
    r"-*(((run|job|case)[-_]?)?(name|id)|tag|label|title)",
    r"-*(licen[cs]e[\w-]*|token|password|api[-_]?key)",
)
_ASSIGNMENT = re.compile(r"(?<![^\s;&|(])([A-Za-z_]\w*)=(\"[^\"]*\"|'[^']*'|[^\s;&|)]*)")
_IDLE_VARIABLES = re.compile(r"THREADS|^(OMP|I_MPI|MPI|UCX|PYTHON)|PATH$|VISIBLE_DEVICES|^TMPDIR$")


def programs(launch: Launch) -> list[Program]:
    """The programs that the command runs, without a shell's chores and those that only observe."""
    return list(filter(None, map(_program_of, calls(launch))))


def in_order(launch: Launch) -> tuple[str, ...]:
    """The names of those programs. One that is in both branches of an `if` counts once."""
    named = []
    for call in calls(launch):
        program = _program_of(call)
        if program:
            named.append((program.name, replace(call, looped=False)))
    return in_turn(named) or ()


def cores_asked_for(launch: Launch) -> CoreRequest:
    """The ranks and threads that the command's launcher or solver is told to use."""
    return core_request(launch, all_conventions().core_options)


def settings(program: Program) -> list[str]:
    """A program's arguments without the idle ones, and with each `--a=b` as two words."""
    kept: list[str] = []
    rest = list(program.arguments)
    while rest:
        idle = _count_idle(program, rest, previous=kept[-1] if kept else "")
        if idle:
            del rest[:idle]
            continue
        word = rest.pop(0)
        option, equals, value = word.partition("=")
        if equals and re.fullmatch(r"[\w.-]+", option):
            kept += [option, value]
        else:
            kept.append(word)
    return kept


def variables(launch: Launch, programs: Sequence[Program]) -> list[str]:
    """The variables that the command itself sets, as NAME=VALUE, without idle or secret ones."""
    arguments = {word for program in programs for word in program.arguments}
    found = []
    for assignment in _ASSIGNMENT.finditer(" ".join(launch.command)):
        name = assignment[1]
        is_idle = _is_idle_option(name) or _IDLE_VARIABLES.search(name)
        if assignment[0] not in arguments and not is_idle and not SECRET_NAME.search(name):
            found.append(assignment[0])
    return found


def observers() -> str:
    """A pattern for the names of the programs that only look at a case or its results."""
    return any_of([*all_conventions().observers, *_PLOTTERS])


def _count_idle(program: Program, words: Sequence[str], previous: str) -> int:
    """How many words at the start of these arguments are idle."""
    conventions = all_conventions()
    word = words[0]
    is_option = "=" in word or word.startswith("-") or previous in conventions.variable_options
    is_order = word == "-o" and "".join(words[1:2]).isdigit()  # of a scheme, and no output's name
    if is_option and not is_order and _is_idle_option(word.partition("=")[0]):
        return option_length(words)
    if re.fullmatch(any_of(conventions.core_flags), word):
        return 1
    return max((count(program, words) for count in conventions.idle_words), default=0)


def _is_idle_option(name: str) -> bool:
    pattern = any_of([*_IDLE_OPTIONS, *all_conventions().idle_options])
    return bool(re.fullmatch(pattern, name, re.IGNORECASE))


def _program_of(call: Call) -> Program | None:
    conventions = all_conventions()
    opaque_functions = any_of([*conventions.launchers, *conventions.shell_functions])
    if any(re.fullmatch(opaque_functions, function) for function in call.functions):
        return None  # the call of that function stands for it
    words = without_output(_without_launchers(call.words))
    if not words:
        return None
    folder = call.folder
    executable, *arguments = (_from_environment(word, folder) for word in words)
    name = Path(executable).name or "."
    by_shell = bool(names.ANY_SHELL.fullmatch(name)) or name in names.SOURCING
    if by_shell or names.INTERPRETERS.fullmatch(name):
        operands = (word for word in arguments if not word.startswith("-") or word in _INLINE_CODE)
        script = next(operands, "-")
        if is_file(folder / script):
            rest = tuple(arguments[arguments.index(script) + 1 :])
            return Program(folder, executable, rest, folder / script, by_shell)
    if is_shell_script(folder / executable):
        script_path = folder / executable
        return Program(folder, executable, tuple(arguments), script_path, is_shell_script=True)
    is_filter = names.FILTERS.fullmatch(name) and not names.EDITORS.fullmatch(name)
    only_observes = re.fullmatch(observers(), name)
    if by_shell or is_filter or only_observes or names.SHELL_CHORES.fullmatch(name):
        return None
    return Program(folder, executable, tuple(arguments))


def _from_environment(word: str, folder: Path) -> str:
    """The word with its variables filled in, if it then names a file.

    Any other variable is left, since it may be a job's number.
    """
    value = os.path.expandvars(os.path.expanduser(word))  # noqa: PTH111
    return value if value != word and is_file(folder / value.rpartition("=")[2]) else word


def _without_launchers(given: Sequence[str]) -> list[str]:
    """The words from the program on, without the launchers before it and their options."""
    conventions = all_conventions()
    general = (names.PREFIXES, names.LAUNCHERS, names.KEYWORDS)
    words = list(given)
    while words:
        name = Path(words[0]).name
        is_solvers_own = re.fullmatch(any_of(conventions.launchers), name)
        if not is_solvers_own and not any(kind.fullmatch(name) for kind in general):
            break
        own_options = conventions.launcher_options if is_solvers_own else ()
        words.pop(0)
        while words and (words[0].startswith("-") or "=" in words[0] or words[0][:1].isdigit()):
            option = words.pop(0)
            if option.endswith("mca"):  # Open MPI's, with a name and a value
                del words[:2]
            elif option in own_options or _LAUNCHER_OPTIONS.fullmatch(option):
                del words[:1]
    return words
