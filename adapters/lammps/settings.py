"""What a LAMMPS script sets up for its last run: a halt, a saved state, an end and averages."""

import math
import operator
import re
from collections.abc import Iterator
from dataclasses import dataclass

from adapters.adapter import Average
from adapters.cells import number
from adapters.lammps.script import OTHER_RUNS, RUNS, Command, Script, nested

_IS_FILE = re.compile(r"is_file\(([^()$]+)\)(?:==1|>0|!=0)?")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


# After these, only running the script tells the step.
_UNKNOWN_STEP = OTHER_RUNS | {"minimize", "read_restart", "read_dump", "label", "jump"}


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
    fixes = (commands[i] for i in _fixes_in_force(commands))
    halts = (_file_halt(words[4:], formulas) for words in fixes if words[3] == "halt")
    return min(filter(None, halts), key=lambda halt: halt.hard, default=None)


def _fixes_in_force(commands: list[Command]) -> list[int]:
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


def last_step(script: Script) -> float | None:
    """The step at which the last run ends, if the log counts steps."""
    last = script.last_run()
    if last is None or not script.count_blocks() or not _prints_step(script.commands[:last]):
        return None
    return _steps(script.commands)[last + 1]


def averages(script: Script) -> Iterator[Average]:
    """The running averages of the last run, and those that it writes only once."""
    last = script.last_run()
    if last is None:
        return
    steps = _steps(script.commands)
    for i in _fixes_in_force(script.commands[:last]):
        _, name, _, style, *arguments = script.commands[i]
        if not style.startswith("ave/") or len(arguments) < 3:
            continue
        label = f"fix {name} {style}"
        if _option(arguments, "ave") == "running":
            yield Average(label, _start(arguments, steps[last]))
        elif step := _only_output(arguments[2], script.commands[last], steps[last]):
            yield Average(label, step - 1, step)  # half of its real window would write nothing


def _steps(commands: list[Command]) -> list[float | None]:
    """The step before each command, and after the last."""
    steps: list[float | None] = [0]
    for words in commands:
        steps.append(_step_after(words, steps[-1]))
    return steps


def _step_after(words: Command, step: float | None) -> float | None:
    if any(inner[0] in {*RUNS, *_UNKNOWN_STEP, "reset_timestep"} for inner in nested(words)):
        return None
    match words:
        case ["clear"]:
            return 0
        case ["reset_timestep", value, *_]:
            return number(value)
        case ["run", value, *options] if "upto" in options:
            return number(value)
        case ["run", value, *_]:
            count = number(value)
            return None if step is None or count is None else step + count
    return None if words[0] in _UNKNOWN_STEP else step


def _start(arguments: Command, run_start: float | None) -> float | None:
    """Where a running average starts, if that is after the start of the last run."""
    start = number(_option(arguments, "start") or "0")
    if start is None:
        return math.inf
    return start if start > (run_start or 0) else None


def _only_output(every: str, run: Command, start: float | None) -> float | None:
    """The step of a fix's output if the run has just one; infinite if that step is unknown."""
    interval, end = number(every), _step_after(run, start)
    if interval and start is not None and end is not None:
        first = (start // interval + 1) * interval
        return first if first <= end < first + interval else None
    length = number(run[1]) if run[0] == "run" and len(run) > 1 else None
    as_long_as_run = run[1:2] == [every] or (interval and length and 2 * interval > length)
    return math.inf if as_long_as_run else None


def _option(arguments: Command, keyword: str) -> str | None:
    return arguments[arguments.index(keyword) + 1] if keyword in arguments[:-1] else None


def _prints_step(commands: list[Command]) -> bool:
    styles = [words[1:] for words in commands if words[0] == "thermo_style"]
    return not styles or styles[-1][:1] != ["custom"] or "step" in styles[-1]
