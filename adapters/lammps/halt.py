"""What a LAMMPS script already has of a clean stop: a halt on a file, a saved state, a flush."""

import operator
import re
from dataclasses import dataclass

from adapters.cells import number
from adapters.lammps.script import Command

_IS_FILE = re.compile(r"is_file\(([^()$]+)\)(?:==1|>0|!=0)?")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


@dataclass(frozen=True)
class Halt:
    """A `fix halt` that fires when a file exists, and not otherwise."""

    file: str
    hard: bool  # it ends LAMMPS with an error, so that no later command runs


def halt_in_force(commands: list[Command]) -> Halt | None:
    """The halt that is left after these commands; a soft one, if there is a choice."""
    formulas: dict[str, str] = {}
    for words in commands:
        match words:
            case ["variable", name, "equal" | "atom", *formula]:
                formulas[f"v_{name}"] = "".join(formula).replace(" ", "")
            case ["variable", name, "delete"]:
                formulas.pop(f"v_{name}", None)
            case ["compute", name, "all", "reduce", "max", variable]:
                formulas[f"c_{name}"] = variable
    fixes = (commands[i] for i in fixes_in_force(commands))
    halts = (_file_halt(words[4:], formulas) for words in fixes if words[3] == "halt")
    return min(filter(None, halts), key=lambda halt: halt.hard, default=None)


def fixes_in_force(commands: list[Command]) -> list[int]:
    """Which of these commands define the fixes that are left after them."""
    fixes: dict[str, int] = {}
    for i, words in enumerate(commands):
        match words:
            case ["fix", name, _, _, *_]:
                fixes[name] = i
            case ["unfix", name]:
                fixes.pop(name, None)
            case ["clear"]:
                fixes.clear()
    return list(fixes.values())


def saved_file(commands: list[Command]) -> str | None:
    """The first restart or data file that these commands write."""
    for words in commands:
        match words:
            case ["write_restart" | "write_data", name, *_]:
                return name
            case ["quit" | "clear", *_]:
                break
    return None


def flushes(commands: list[Command]) -> bool:
    """Whether each row goes to the log at once, after these commands."""
    flushing = False
    for name, *arguments in commands:
        if name in ("thermo_style", "clear"):  # either discards thermo_modify's settings
            flushing = False
        elif name == "thermo_modify" and "flush" in arguments[:-1]:
            flushing = arguments[arguments.index("flush") + 1] in ("yes", "on", "true", "1")
    return flushing


def _file_halt(arguments: Command, formulas: dict[str, str]) -> Halt | None:
    """The halt that these arguments of `fix halt` make, if it waits for a file."""
    if len(arguments) < 4:
        return None
    _, variable, comparison, threshold, *options = arguments
    compare, value = _COMPARISONS.get(comparison), number(threshold)
    if compare is None or value is None:
        return None
    fires_only_on_file = compare(1.0, value) and not compare(0.0, value)  # is_file gives 1 or 0
    if not fires_only_on_file:
        return None
    formula = variable
    for _ in formulas:  # a variable may stand for a compute, and that for another variable
        formula = formulas.get(formula, formula)
    for alternative in formula.split("||"):
        test = _IS_FILE.fullmatch(alternative)
        if test:
            return Halt(test[1], "hard" in options)
    return None
