"""Stopping Fluent by its exit file, if the journal has pinned that file to the run's folder.

Left to itself, Fluent looks for a name that every other job looks for too, and older releases
look for it in /tmp.
"""

import re
from pathlib import Path

from adapters.fluent.journal import Journal, Statement, fluent_calls, journal_of, unquoted
from adapters.launch import Launch
from adapters.stops import FileStop, Stop, terminate

PIN = '(set! checkpoint/exit-filename "./steer-exit-fluent")'
WHOLE_STEPS = "(ckpt/time-step? #t)"

_VARIABLE = "checkpoint/exit-filename"
_SOLVES = re.compile(r"\biterate\b|\bsolve[/ ](it|d-?t-?i|dual)\b|/calculate\b")
_STEADY = re.compile(r"/?solve[/ ]it(erate)? ")
_MOVES = re.compile(r"chdir\b")
_EVERYONES = Path("/tmp")


def plan_stop(launch: Launch) -> Stop:
    found = fluent_calls(launch)
    if (journal := journal_of(found[-1]) if found else None) is None:
        where = "the journal (and name it with -i)"
        return terminate(launch, False, _advice(where, [PIN, WHOLE_STEPS]))
    setup = _before_last_solve(journal.statements)
    whole_steps = [] if _ends_steps(setup) or _is_steady(journal) else [WHOLE_STEPS]
    where = str(journal.files[0])
    if (trigger := _trigger(journal, setup)) is None:
        return terminate(launch, False, _advice(where, [PIN, *whole_steps]))
    if not _is_private(trigger, launch.folder):
        shared = f"Other jobs may look for {trigger}; give this run a folder of its own.\n"
        return terminate(launch, False, shared + _advice(where, [PIN, *whole_steps]))
    return FileStop(
        how=f"creating {trigger.name}, on which Fluent saves and exits",
        command=launch.command,
        saves_state=True,
        advice=_advice(where, whole_steps),
        trigger=trigger,
    )


def _solves(statement: Statement) -> bool:
    return bool(_SOLVES.search(" ".join(statement)))


def _before_last_solve(statements: list[Statement]) -> list[Statement]:
    solves = [i for i, statement in enumerate(statements) if _solves(statement)]
    return statements[: solves[-1] + 1] if solves else statements


def _is_steady(journal: Journal) -> bool:
    solves = [" ".join(statement) for statement in journal.statements if _solves(statement)]
    return bool(solves) and all(map(_STEADY.match, solves))


def _ends_steps(setup: list[Statement]) -> bool:
    settings = [statement for statement in setup if "ckpt/time-step?" in statement]
    return settings[-1:] == [["(", "ckpt/time-step?", "#t", ")"]]


def _trigger(journal: Journal, setup: list[Statement]) -> Path | None:
    """The exit file, if the last word on it is a plain name."""
    moves = any(_MOVES.search(" ".join(statement)) for statement in setup)
    match next((words for words in reversed(setup) if _VARIABLE in words), []):
        case ["(", "set!" | "SET!", _, name, ")"] if re.fullmatch(r'"[^~$].*"', name):
            path = Path(unquoted(name))
            return None if moves and not path.is_absolute() else journal.folder / path
    return None


def _is_private(trigger: Path, folder: Path) -> bool:
    place = trigger.resolve().parent
    return place.is_relative_to(folder.resolve()) and place != _EVERYONES.resolve()


def _advice(where: str, lines: list[str]) -> str:
    return "\n    ".join([f"Add to {where}, just before it solves:", *lines]) if lines else ""
