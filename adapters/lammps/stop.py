"""Stopping LAMMPS through a `fix halt` that its script already has."""

import operator
import re
from dataclasses import dataclass

from adapters.cells import number
from adapters.lammps.script import Command, lammps_calls, read_script
from adapters.launch import Launch
from adapters.stops import FileStop, Stop, terminate

_IS_FILE = re.compile(r"is_file\(([^()$]+)\)(?:==1|>0|!=0)?")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_HALT = (
    "variable steer_stop equal is_file(STEER_STOP)",
    "fix steer_stop all halt 100 v_steer_stop != 0 error soft",
)
_FLUSH = "thermo_modify flush yes"
_SAVE = "write_restart stopped.restart"


@dataclass(frozen=True)
class _Halt:
    file: str
    hard: bool  # it ends LAMMPS with an error, so that no later command runs


def plan_stop(launch: Launch) -> Stop:
    found = lammps_calls(launch)
    script = read_script(found[-1]) if found else None
    if script is None:
        advice = _advice("the input script (and name it with -in)", [*_HALT, _FLUSH], [_SAVE])
        return terminate(launch, False, advice)
    before, after = script.split_at_last_run()
    halt = _halt_in_force(before)
    saves = any(words[0] in ("write_restart", "write_data") for words in _until_quit(after))
    flushes = _flushes(before) or bool({"-nonbuf", "-nb"} & set(found[-1].words))
    lines = [*([] if halt else _HALT), *([] if flushes else [_FLUSH])]
    advice = _advice(str(script.path), lines, [] if saves else [_SAVE])
    if halt is None:
        return terminate(launch, False, advice)
    if halt.hard:
        advice = f"In {script.path}, change `error hard` to `error soft` in fix halt.\n{advice}"
    return FileStop(
        how=f"creating {halt.file}, which its fix halt looks for",
        command=launch.command,
        saves_state=saves and not halt.hard,
        advice=advice.strip(),
        trigger=found[-1].folder / halt.file,
    )


def _halt_in_force(commands: list[Command]) -> _Halt | None:
    formulas: dict[str, str] = {}
    fixes: dict[str, Command] = {}
    for words in commands:
        match words:
            case ["variable", name, "equal", *formula]:
                formulas[f"v_{name}"] = "".join(formula).replace(" ", "")
            case ["variable", name, "delete"]:
                formulas.pop(f"v_{name}", None)
            case ["fix", name, _, "halt", *arguments]:
                fixes[name] = arguments
            case ["unfix", name]:
                fixes.pop(name, None)
            case ["clear"]:
                fixes.clear()
    halts = filter(None, (_file_halt(arguments, formulas) for arguments in fixes.values()))
    return min(halts, key=lambda halt: halt.hard, default=None)


def _file_halt(arguments: Command, formulas: dict[str, str]) -> _Halt | None:
    """The halt, if it fires when a file exists and not otherwise."""
    if len(arguments) < 4:
        return None
    _, variable, comparison, threshold, *options = arguments
    compare, value = _COMPARISONS.get(comparison), number(threshold)
    if compare is None or value is None or compare(0.0, value) or not compare(1.0, value):
        return None
    for alternative in formulas.get(variable, "").split("||"):
        if test := _IS_FILE.fullmatch(alternative):
            return _Halt(test[1], "hard" in options)
    return None


def _until_quit(commands: list[Command]) -> list[Command]:
    names = [words[0] for words in commands]
    return commands[: names.index("quit")] if "quit" in names else commands


def _flushes(commands: list[Command]) -> bool:
    flushes = False
    for name, *arguments in commands:
        if name in ("thermo_style", "clear"):  # either discards thermo_modify's settings
            flushes = False
        elif name == "thermo_modify" and "flush" in arguments[:-1]:
            flushes = arguments[arguments.index("flush") + 1] in ("yes", "on", "true", "1")
    return flushes


def _advice(where: str, before: list[str], after: list[str]) -> str:
    places = (("just before", before), ("after", after))
    return "\n".join(
        "\n    ".join([f"Add to {where}, {place} its last run:", *lines])
        for place, lines in places
        if lines
    )
