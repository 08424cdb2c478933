"""The steps at which a LAMMPS script ends, and over which it averages."""

import math
from collections.abc import Iterator

from adapters.adapter import Average
from adapters.cells import number
from adapters.lammps.halt import fixes_in_force
from adapters.lammps.script import OTHER_RUNS, RUNS, Command, Script, nested

# After these, only running the script tells the step.
_UNKNOWN_STEP = OTHER_RUNS | {"minimize", "read_restart", "read_dump", "label", "jump"}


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
    for i in fixes_in_force(script.commands[:last]):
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
