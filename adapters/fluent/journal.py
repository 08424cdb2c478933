"""Reading a Fluent journal for what steer must know before the run. Nothing in it is evaluated."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from adapters.adapter import Average
from adapters.cells import number
from adapters.launch import Call, Launch, calls
from adapters.launch.programs import program_in
from adapters.script_copies import read_exactly

PROGRAM = re.compile(r"fluent(\.exe)?")
_PROCESS = re.compile(r"(fluent(_mpi)?|cortex)(\.\d+)+")  # those that the launcher script starts
_ARGUMENT = re.compile(r"[23]d(dp)?|-i.*")  # a folder or a module may be called fluent too
_TOKEN = re.compile(r'"(?:\\.|[^"\\\n])*"|;[^\n]*|[()\n]|[^\s()";]+')
_INCLUDE = re.compile(r"(?:/?file/)?read-journal|load")
_SAVES_OR_STOPS = re.compile(r"checkpoint/|ckpt/|auto-save|/write-|start-transcript")
_COMMAND_LINE = re.compile(r"\s*(;|\(|/?[a-z-]+/[a-z])")  # elsewhere, ; may begin no comment
_NO_JOURNAL = re.compile(r"\0|^\s*#\s*(include|define)\b", re.MULTILINE)  # binary, or C
_DEPTH = 8  # journals within journals

Statement = list[str]  # words, brackets, and strings in their quotes


_SOLVES = re.compile(r"\biterate\b|\bsolve[/ ](it|d-?t-?i|dual)\b|/calculate\b")
_ITERATE = re.compile(r"/?solve[/ ]it(?:erate)? (\S+)")
_ADVANCE = re.compile(r"/?solve[/ ](?:d-?t-?i|dual[\w-]*) (\S+)")
_STEP_SIZE = re.compile(r"/?solve/set/(?:time-step|transient-controls/time-step-size) (\S+)")
_SAMPLING = re.compile(r"\bdata-sampling\?? (y|yes|n|no)\b")
_READS_DATA = re.compile(r"\b(read-(case-)?data|rc?d)\b")
_SETS_CLOCK = re.compile(r"adaptive|variable-time|rpsetvar '(flow-time|physical-time-step)")


@dataclass(frozen=True)
class FluentJournal:
    """The statements of a journal, in the order in which Fluent meets them."""

    folder: Path  # where Fluent starts
    files: tuple[Path, ...]  # the journal, and those that it reads
    statements: list[Statement]  # with the journals that it reads put in their places
    starts: list[int]  # in the first file's text, where each is written or its journal is read


def is_fluent(words: Sequence[str]) -> bool:
    """Whether this is the command line of Fluent's launcher or of one of its processes."""
    return _launches_fluent(words) or program_in(words, _PROCESS) is not None


def fluent_calls(launch: Launch) -> list[Call]:
    """The calls of Fluent, without those that its launcher, a shell script, makes of itself."""
    found: list[Call] = []
    for call in calls(launch):
        within = found and found[-1].expanded and not call.expanded
        repeats = within and journal_name(call) in (None, journal_name(found[-1]))
        if _launches_fluent(call.words) and not repeats:
            found.append(call)
    return found


def journal_name(call: Call) -> str | None:
    """The journal that a call of Fluent names after -i or <, as it is written there."""
    joined = (word[2:].lstrip("=") for word in call.words if re.fullmatch(r"-i.+\.\w+", word))
    return call.after("-i") or call.after("<") or next(joined, None)


def journal_of(call: Call) -> FluentJournal | None:
    """The journal that a call of Fluent reads, if it can be found."""
    name = journal_name(call)
    if name is None or not (call.folder / name).is_file():
        return None
    return read_journal(call.folder / name, call.folder)


def read_journal(path: Path, folder: Path) -> FluentJournal:
    """Reads a journal for a Fluent that starts in `folder`."""
    files: list[Path] = []
    found = list(_with_includes(path, folder, files, _DEPTH))
    return FluentJournal(
        folder, tuple(files), [words for words, _ in found], [at for _, at in found]
    )


def plain_words(statement: Statement) -> list[str]:
    """The words without brackets and quotes, also those of a command that Scheme passes on."""
    if "ti-menu-load-string" in statement:
        strings = (unquoted(word) for word in statement if word[0] == '"')
        statement = [word for string in strings for word in _TOKEN.findall(string)]
    return [unquoted(word) for word in statement if word not in ("(", ")", "\n")]


def essence(text: str) -> str:
    """A journal without its comments, and without the lines that only save or stop."""
    if _NO_JOURNAL.search(text):
        return text
    lines = map(_without_comment, text.splitlines())
    return "\n".join(line for line in lines if not _SAVES_OR_STOPS.search(line))


def unquoted(word: str) -> str:
    return word[1:-1].replace('\\"', '"').replace("\\\\", "\\") if word[0] == '"' else word


def _launches_fluent(words: Sequence[str]) -> bool:
    return program_in(words, PROGRAM) is not None and any(map(_ARGUMENT.fullmatch, words))


def _without_comment(line: str) -> str:
    if not _COMMAND_LINE.match(line):
        return line
    return _TOKEN.sub(lambda token: "" if token[0].startswith(";") else token[0], line)


def _with_includes(
    path: Path, folder: Path, files: list[Path], depth: int
) -> Iterator[tuple[Statement, int]]:
    files.append(path)
    for statement, start in _statements(path):
        yield statement, start
        words = [word for word in statement if word not in ("(", ")", "file", "/file")]
        if depth and words and _INCLUDE.fullmatch(words[0]):
            for included in (folder / unquoted(word) for word in words[1:]):
                if included not in files and included.is_file():
                    inner = _with_includes(included, folder, files, depth - 1)
                    yield from ((statement, start) for statement, _ in inner)


def _statements(path: Path) -> Iterator[tuple[Statement, int]]:
    """Each statement and where it starts. It ends with the first line that closes its brackets."""
    try:
        text = read_exactly(path).replace("\ufeff", " ")
    except OSError:
        return
    statement: Statement = []
    depth = start = 0
    for match in _TOKEN.finditer(text + "\n"):
        token = match[0]
        depth += (token == "(") - (token == ")")
        if token == "\n" and depth <= 0 and statement:
            yield statement, start
            statement, depth = [], 0
        elif token != "\n" and token[0] != ";":
            start = start if statement else match.start()
            statement.append(token)


def solves(statements: list[Statement]) -> list[int]:
    """Which of the statements iterate or advance in time."""
    return [i for i, words in enumerate(statements) if _SOLVES.search(" ".join(words))]


def is_steady(statements: list[Statement]) -> bool:
    """Whether the statements solve, and only by iterating."""
    found = solves(statements)
    return bool(found) and all(_ITERATE.match(_text(statements[i])) for i in found)


def is_plain(statement: Statement) -> bool:
    """Whether it is a single command, and no Scheme that may be repeated or skipped."""
    return statement[0] != "(" or statement[1:2] == ["ti-menu-load-string"]


def end(statements: list[Statement]) -> float | None:
    """A steady run's last iteration, or the last flow time if the journal reports that."""
    if not is_steady(statements):
        reports_time = any("flow-time" in plain_words(words) for words in statements)
        if not reports_time:
            return None
        return _flow_time(statements) or None
    if any(_READS_DATA.search(_text(words)) for words in statements):
        return None
    counts = [_count(_ITERATE, statements[i]) for i in solves(statements)]
    return None if None in counts else sum(filter(None, counts))


def averages(statements: list[Statement]) -> tuple[Average, ...]:
    """The sampling that is on in the last solve. It starts at infinity if its time is unknown."""
    switched_on = None
    for i, words in enumerate(statements[: max(solves(statements), default=0)]):
        answer = _SAMPLING.search(_text(words))
        if answer:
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
    """The number that follows this command, if the statement is such a command."""
    found = command.match(_text(statement)) if is_plain(statement) else None
    return number(found[1]) if found else None


def _text(statement: Statement) -> str:
    return " ".join(plain_words(statement))
