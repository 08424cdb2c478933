"""The fingerprint that steer 0.1 recorded, and comparing a new run with runs that have only that.

For each text it holds a digest of the words and a list of the numbers. Every launch still makes
one, and it is used until a case has two runs with a fingerprint of today's form.
"""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from steer.series import Point
from steer.study.cases.inputs import COMMAND, NUMBER, WATCHED, WORDS, Fingerprint, number_value
from steer.study.record import Record
from steer.study.spec import number

_MOST_NUMBERS = 500
_AGREEING = 5  # the latest runs, which must agree on a value for it to be part of the case
_CORE_OPTIONS = r"-+(n(um)?-?)?(threads|cores|procs|tomp|t|p)(=.*)?"
_PARAMETER_MARK = "*"  # stood for a parameter's choice, and before a parameter's number


def of_text(label: str, text: str, point: Point) -> dict[str, str]:
    """The former fingerprint of one text."""
    for choice in (value for value in point.values() if isinstance(value, str)):
        text = re.sub(rf"(?<!\w){re.escape(choice)}(?!\w)", _PARAMETER_MARK, text)
    words = " ".join(NUMBER.sub("#", text).split()).encode(errors="replace")
    numbers = NUMBER.findall(text)[:_MOST_NUMBERS]
    return {
        label + WORDS: hashlib.sha256(words).hexdigest()[:12],
        f"{label}|numbers": " ".join(map(number_value, numbers)),
    }


def of_arguments(
    program: str, arguments: Sequence[str], core_flags: Sequence[str], point: Point
) -> dict[str, str]:
    """The former fingerprint of a program's arguments. `core_flags` are the solvers' patterns."""
    sets_cores = re.compile("|".join([*core_flags, _CORE_OPTIONS])).fullmatch
    kept = (argument for argument in arguments if not ("=" in argument and sets_cores(argument)))
    words, settings = [], []
    previous = ""
    for word in (part for argument in kept for part in argument.split("=") if part):
        if number(word) is None:
            words.append(Path(word).name)
        elif "seed" not in previous.lower() and not sets_cores(previous):
            settings.append(number_value(word))
            words.append("#")
        previous = word
    label = f"{COMMAND} of {NUMBER.sub('#', program)}"
    text = " ".join(word for word in words if not sets_cores(word))
    return of_text(label, text, point) | {f"{label}|settings": " ".join(settings)}


def is_former(record: Record) -> bool:
    """Whether the run lacks a fingerprint of today's form."""
    return COMMAND not in record.fingerprint and WATCHED not in record.fingerprint


def is_another_solver(runs: Sequence[Record], fingerprint: Fingerprint) -> bool:
    """Whether a launch has neither a program nor a file in common with these runs."""
    known = {
        key for run in runs if not run.campaign for key in run.fingerprint if key.endswith(WORDS)
    }
    return bool(known) and known.isdisjoint(fingerprint)


def changed(runs: Sequence[Record], fingerprint: Fingerprint, point: Point) -> tuple[str, ...]:
    """The texts in which a value is new, though the latest of these runs all agreed on it."""
    runs = runs[-_AGREEING:]
    a_parameter_moved = any(_first_moves(name, value, runs) for name, value in point.items())
    found = []
    for key, text in fingerprint.items():
        may_follow_parameter = a_parameter_moved and not key.endswith(WORDS)
        if runs and not may_follow_parameter and _has_new_value(key, text, runs):
            found.append(COMMAND if key.startswith(COMMAND) else key.partition("|")[0])
    return tuple(found)


def _first_moves(name: str, value: float | str, runs: Sequence[Record]) -> bool:
    earlier = {run.parameters.get(name) for run in runs}
    return len(earlier) == 1 and value not in earlier


def _has_new_value(key: str, text: str, runs: Sequence[Record]) -> bool:
    earlier = [run.fingerprint.get(key, run.fingerprint.get(f"{key}~", "")) for run in runs]
    for new, *old in zip(text.split(), *map(str.split, earlier), strict=False):
        was_constant = len(set(old)) == 1 and not old[0].startswith(_PARAMETER_MARK)
        if was_constant and new != old[0]:
            return True
    return False
