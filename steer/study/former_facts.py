"""Comparing a run with those that steer 0.1 recorded, which have facts in another form.

Those facts are, for each text, a digest of its words and a list of its numbers. Every launch
still makes them, and they are used until a case has two runs with facts of today's form.
"""

import hashlib
import re
from collections.abc import Sequence

from steer.series import Point
from steer.study.inputs import COMMAND, WORDS, Fingerprint
from steer.study.record import Record
from steer.study.spec import number

NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?")
_MOST_NUMBERS = 500
_AGREEING = 5  # the latest runs, which must agree on a value for it to be part of the case


def of_text(label: str, text: str, point: Point) -> dict[str, str]:
    """The former facts of one text."""
    for choice in (value for value in point.values() if isinstance(value, str)):
        text = re.sub(rf"(?<!\w){re.escape(choice)}(?!\w)", "*", text)
    words = " ".join(NUMBER.sub("#", text).split()).encode(errors="replace")
    numbers = NUMBER.findall(text)[:_MOST_NUMBERS]
    return {
        label + WORDS: hashlib.sha256(words).hexdigest()[:12],
        f"{label}|numbers": " ".join(map(spelt, numbers)),
    }


def spelt(text: str) -> str:
    """A number in one spelling."""
    return f"{number(text) or 0.0:.12g}"


def is_another_solver(runs: Sequence[Record], fingerprint: Fingerprint) -> bool:
    """Whether a launch has neither a program nor a file in common with these runs."""
    known = {
        key for run in runs if not run.campaign for key in run.fingerprint if key.endswith(WORDS)
    }
    return bool(known) and known.isdisjoint(fingerprint)


def changed(runs: Sequence[Record], fingerprint: Fingerprint, point: Point) -> tuple[str, ...]:
    """The texts in which a value is new, though the latest of these runs all agreed on it."""
    runs, found = runs[-_AGREEING:], []
    moved = any(
        len(seen := {run.parameters.get(name) for run in runs}) == 1 and value not in seen
        for name, value in point.items()
    )
    for key, text in fingerprint.items():
        rows = [
            run.fingerprint.get(key, run.fingerprint.get(f"{key}~", "")).split() for run in runs
        ]
        columns = zip(text.split(), *rows, strict=False) if rows else ()
        # A star marked a parameter's value.
        new = any(
            len(set(old)) == 1 and old[0][0] != "*" and old[0] != now for now, *old in columns
        )
        if new and (key.endswith(WORDS) or not moved):
            found.append(COMMAND if key.startswith(COMMAND) else key.partition("|")[0])
    return tuple(found)
