"""Where a Fluent journal solves, how far, and from when it samples data for time statistics."""

import math
import re

from adapters.adapter import Average
from adapters.cells import number
from adapters.fluent.journal import Statement, plain_words

_SOLVES = re.compile(r"\biterate\b|\bsolve[/ ](it|d-?t-?i|dual)\b|/calculate\b")
_ITERATE = re.compile(r"/?solve[/ ]it(?:erate)? (\S+)")
_ADVANCE = re.compile(r"/?solve[/ ](?:d-?t-?i|dual[\w-]*) (\S+)")
_STEP_SIZE = re.compile(r"/?solve/set/(?:time-step|transient-controls/time-step-size) (\S+)")
_SAMPLING = re.compile(r"\bdata-sampling\?? (y|yes|n|no)\b")
_READS_DATA = re.compile(r"\b(read-(case-)?data|rc?d)\b")
_SETS_CLOCK = re.compile(r"adaptive|variable-time|rpsetvar '(flow-time|physical-time-step)")


def solves(statements: list[Statement]) -> list[int]:
    """Which of the statements iterate or advance in time."""
    return [i for i, words in enumerate(statements) if _SOLVES.search(" ".join(words))]


def is_steady(statements: list[Statement]) -> bool:
    found = solves(statements)
    return bool(found) and all(_ITERATE.match(_text(statements[i])) for i in found)


def is_plain(statement: Statement) -> bool:
    """Whether it is a single command, and no Scheme that may be repeated or skipped."""
    return statement[0] != "(" or statement[1:2] == ["ti-menu-load-string"]


def end(statements: list[Statement]) -> float | None:
    """A steady run's last iteration, or the last flow time if the journal reports that."""
    if not is_steady(statements):
        reports_time = any("flow-time" in plain_words(words) for words in statements)
        return (_flow_time(statements) or None) if reports_time else None
    if any(_READS_DATA.search(_text(words)) for words in statements):
        return None
    counts = [_count(_ITERATE, statements[i]) for i in solves(statements)]
    return None if None in counts else sum(filter(None, counts))


def averages(statements: list[Statement]) -> tuple[Average, ...]:
    """The sampling that is on in the last solve. It starts at infinity if its time is unknown."""
    switched_on = None
    for i, words in enumerate(statements[: max(solves(statements), default=0)]):
        if answer := _SAMPLING.search(_text(words)):
            switched_on = i if answer[1].startswith("y") else None
    if switched_on is None:
        return ()
    earlier = statements[:switched_on]
    start = None
    if solves(earlier):
        start = end(earlier) if is_steady(statements) else _flow_time(earlier)
        start = math.inf if start is None else start
    return (Average("data sampling for time statistics", start),)


def _flow_time(statements: list[Statement]) -> float | None:
    """The flow time after these statements, if they alone fix it."""
    time, step_size, solving = 0.0, None, solves(statements)
    for i, words in enumerate(statements):
        text = _text(words)
        if _READS_DATA.search(text) or _SETS_CLOCK.search(text):
            return None
        if _STEP_SIZE.match(text):
            step_size = _count(_STEP_SIZE, words)
        elif "initialize" in text and time:
            return None
        elif i in solving and not _ITERATE.match(text):
            steps = _count(_ADVANCE, words)
            if steps is None or step_size is None:
                return None
            time += steps * step_size
    return time


def _count(command: re.Pattern[str], statement: Statement) -> float | None:
    found = command.match(_text(statement)) if is_plain(statement) else None
    return number(found[1]) if found else None


def _text(statement: Statement) -> str:
    return " ".join(plain_words(statement))
