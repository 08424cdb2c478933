"""Reading a Fluent journal for what steer must know before the run. Nothing in it is evaluated."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from adapters.launch import Call, Launch, calls

_PROGRAM = re.compile(r"fluent(\.exe)?")
_ARGUMENT = re.compile(r"[23]d(dp)?|-i.*")  # a folder or a module may be called fluent too
_TOKEN = re.compile(r'"(?:\\.|[^"\\\n])*"|;[^\n]*|[()\n]|[^\s()";]+')
_INCLUDE = re.compile(r"(?:/?file/)?read-journal|load")
_BOOKKEEPING = re.compile(r"checkpoint/|ckpt/|auto-save|/write-|start-transcript")
_DEPTH = 8  # journals within journals

Statement = list[str]  # words, brackets, and strings in their quotes


@dataclass(frozen=True)
class Journal:
    folder: Path  # where Fluent starts
    files: tuple[Path, ...]  # the journal, and those that it reads
    statements: list[Statement]  # with the journals that it reads put in their places


def fluent_calls(launch: Launch) -> list[Call]:
    return [
        call
        for call in calls(launch)
        if call.runs(_PROGRAM) and any(map(_ARGUMENT.fullmatch, call.words))
    ]


def journal_of(call: Call) -> Journal | None:
    joined = (word[2:].lstrip("=") for word in call.words if re.fullmatch(r"-i.+\.\w+", word))
    name = call.after("-i") or call.after("<") or next(joined, None)
    if name is None or not (path := call.folder / name).is_file():
        return None
    return read_journal(path, call.folder)


def read_journal(path: Path, folder: Path) -> Journal:
    files: list[Path] = []
    statements = list(_with_includes(path, folder, files, _DEPTH))
    return Journal(folder, tuple(files), statements)


def essence(text: str) -> str:
    text = _TOKEN.sub(lambda token: "" if token[0].startswith(";") else token[0], text)
    return "\n".join(line for line in text.splitlines() if not _BOOKKEEPING.search(line))


def unquoted(word: str) -> str:
    return word[1:-1].replace('\\"', '"').replace("\\\\", "\\") if word[0] == '"' else word


def _with_includes(path: Path, folder: Path, files: list[Path], depth: int) -> Iterator[Statement]:
    files.append(path)
    for statement in _statements(path):
        yield statement
        words = [word for word in statement if word not in ("(", ")", "file", "/file")]
        if depth and words and _INCLUDE.fullmatch(words[0]):
            for included in (folder / unquoted(word) for word in words[1:]):
                if included not in files and included.is_file():
                    yield from _with_includes(included, folder, files, depth - 1)


def _statements(path: Path) -> Iterator[Statement]:
    """A statement ends with the first line that leaves no bracket open."""
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return
    statement: Statement = []
    depth = 0
    for token in _TOKEN.findall(text + "\n"):
        depth += (token == "(") - (token == ")")
        if token == "\n" and depth <= 0 and statement:
            yield statement
            statement, depth = [], 0
        elif token != "\n" and token[0] != ";":
            statement.append(token)
