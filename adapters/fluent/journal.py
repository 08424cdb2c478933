"""Reading a Fluent journal for what steer must know before the run. Nothing in it is evaluated."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from adapters.copies import read_exactly
from adapters.launch import Call, Launch, calls
from adapters.programs import program_in

PROGRAM = re.compile(r"fluent(\.exe)?")
_PROCESS = re.compile(r"(fluent(_mpi)?|cortex)(\.\d+)+")  # those that the launcher script starts
_ARGUMENT = re.compile(r"[23]d(dp)?|-i.*")  # a folder or a module may be called fluent too
_TOKEN = re.compile(r'"(?:\\.|[^"\\\n])*"|;[^\n]*|[()\n]|[^\s()";]+')
_INCLUDE = re.compile(r"(?:/?file/)?read-journal|load")
_BOOKKEEPING = re.compile(r"checkpoint/|ckpt/|auto-save|/write-|start-transcript")
_COMMAND_LINE = re.compile(r"\s*(;|\(|/?[a-z-]+/[a-z])")  # elsewhere, ; may begin no comment
_NO_JOURNAL = re.compile(r"\0|^\s*#\s*(include|define)\b", re.MULTILINE)  # binary, or C
_DEPTH = 8  # journals within journals

Statement = list[str]  # words, brackets, and strings in their quotes


@dataclass(frozen=True)
class Journal:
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
    joined = (word[2:].lstrip("=") for word in call.words if re.fullmatch(r"-i.+\.\w+", word))
    return call.after("-i") or call.after("<") or next(joined, None)


def journal_of(call: Call) -> Journal | None:
    name = journal_name(call)
    if name is None or not (path := call.folder / name).is_file():
        return None
    return read_journal(path, call.folder)


def read_journal(path: Path, folder: Path) -> Journal:
    files: list[Path] = []
    found = list(_with_includes(path, folder, files, _DEPTH))
    return Journal(folder, tuple(files), [words for words, _ in found], [at for _, at in found])


def plain_words(statement: Statement) -> list[str]:
    """The words without brackets and quotes, also those of a command that Scheme passes on."""
    if "ti-menu-load-string" in statement:
        strings = (unquoted(word) for word in statement if word[0] == '"')
        statement = [word for string in strings for word in _TOKEN.findall(string)]
    return [unquoted(word) for word in statement if word not in ("(", ")", "\n")]


def essence(text: str) -> str:
    if _NO_JOURNAL.search(text):
        return text
    lines = map(_without_comment, text.splitlines())
    return "\n".join(line for line in lines if not _BOOKKEEPING.search(line))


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
