"""A run's log tail and reason as a page may show them, since a page gets passed around."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from adapters.launch import Launch, calls
from steer.report import echoes
from steer.running.process import tree
from steer.running.secrecy import HIDDEN, SECRET_NAME, secrets_in
from steer.study.record import Record
from steer.study.spec import Spec

_SHORTEST = 4  # characters; a shorter argument is hidden only beside another
_DISTINCTIVE = 8  # characters; an argument this long is hidden within other words too
_LONG_TAIL = 2000  # characters; the first line of such a tail may have been cut
_LOG_END = 1 << 16  # bytes, in which to look for a tail's first line

_ORDINARY_WORD = re.compile(
    r"solver|time|mesh|case|file|error|exit|code|study|step|steady|true|false|none|null"
    r"|[-+]?(\d{1,6}|\d*\.\d*)([eE][-+]?\d+)?"
)
_MESSAGES = ("echo", "printf", "grep")  # their arguments are what the user wants to read
_REDIRECTION = re.compile(r"\d*(>|>>|>&|&>|&>>|<)")
_ASSIGNED = re.compile(r"""[\w-]=("[^"]*"|'[^']*'|[^\s'";&|()]+)""")
_JINJA = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)


def log_tail(spec: Spec, record: Record) -> str:
    """Give the end of the run's log, without the command's arguments or any secret."""
    text = record.log_tail
    if not text:
        return ""
    private = _private_words(spec, record)
    if _starts_within_a_line(record, private):
        text = echoes.without_cut_line(text)
    return _without(private, echoes.hidden(text))


def reason(spec: Spec, record: Record) -> str:
    """Give the run's reason, which may quote an error, with the same left out."""
    text = echoes.hidden(record.reason)
    # A study has thousands of reasons, and few have any word in common with their commands.
    words = re.findall(rf"[\w.-]{{{_SHORTEST},}}", " ".join(record.command))
    in_common = any(word in text and not _ORDINARY_WORD.fullmatch(word) for word in words)
    quotes_an_error = record.status == "failed" or "has died" in text
    return _without(_private_words(spec, record), text) if in_common or quotes_an_error else text


def _private_words(spec: Spec, record: Record) -> set[str]:
    """Look in study.yaml too, for solver.mesh, and in the tail, for what variables stood for."""
    lines = (_JINJA.sub("0", line) for line in (spec.solver.command, spec.solver.mesh) if line)
    echoed = echoes.commands(record.log_tail)
    commands = [record.command, *(("sh", "-c", line) for line in (*lines, *echoed))]
    words = {word for command in commands for word in _arguments(record.folder, command)}
    words |= secrets_in(os.environ, " ".join(word for command in commands for word in command))
    public = {*record.parameters, *map(str, record.parameters.values()), *record.columns}
    return (words | {record.folder}) - public - {"", "/"}


@lru_cache(4096)
def _arguments(folder: str, command: tuple[str, ...]) -> frozenset[str]:
    """Find each argument, its parts, and each pair of them, in the command and its scripts."""
    found = {value.strip("'\"") for value in _ASSIGNED.findall(" ".join(command))}
    certain = set()
    for call in calls(Launch(Path(folder), command)):
        words = list(_after_the_program(call.words))
        if call.words[0] in _MESSAGES:
            found |= {word for word in words if re.fullmatch(r"(?=.*\d)(?=.*[A-Z])\S+", word)}
            continue
        found |= {part for word in words for part in (word, *re.split(r"[=,:@\n]", word))}
        found |= {word.partition("=")[2] for word in words}
        for before, word in zip(["", *words], words, strict=False):
            option, _, value = word.partition("=") if "=" in word else (before, "", word)
            if option.startswith("-") and SECRET_NAME.search(option):
                certain.add(value)
            if before.startswith("-"):
                found.add(f"{before} {word}")
    plain = (word.strip() for word in found)
    telling = {w for w in plain if len(w) >= _SHORTEST and not _ORDINARY_WORD.fullmatch(w)}
    return frozenset(telling | {value for value in certain if len(value) > 1})


def _after_the_program(words: Sequence[str]) -> Iterator[str]:
    """Leave out redirections, the program, and the one that a launcher such as mpirun starts."""
    launching, before = True, ""
    for word in words:
        if _REDIRECTION.fullmatch(word) or _REDIRECTION.fullmatch(before):
            pass
        elif launching and not (before.startswith("-") or re.match(r"[-\d]|.*=", word)):
            name = Path(word).name
            launching = bool(tree.LAUNCHERS.fullmatch(name) or tree.PREFIXES.fullmatch(name))
        else:
            yield word
        before = word


def _without(private: Iterable[str], text: str) -> str:
    present = sorted((word for word in private if word in text), key=len, reverse=True)
    patterns = [
        re.escape(word) if len(word) >= _DISTINCTIVE else rf"(?<![^\W_]){re.escape(word)}(?![^\W_])"
        for word in present
    ]
    return re.sub("|".join([re.escape(HIDDEN), *patterns]), HIDDEN, text)


def _starts_within_a_line(record: Record, private: Iterable[str]) -> bool:
    """Tell by the run's log whether its tail was cut so, or by the look of it if that has gone."""
    first = record.log_tail.partition("\n")[0]
    lines = _last_lines(Path(record.folder).parent / "log") if record.folder else []
    verbatim, hidden, _ = first.partition(HIDDEN)
    if first in lines or (hidden and any(line.startswith(verbatim) for line in lines)):
        return False
    if any(verbatim in line for line in lines) or len(record.log_tail) > _LONG_TAIL:
        return True
    start = re.split(r"[\s'\",]", first)[0]
    return bool(start) and any(word.endswith(start) and word != start for word in private)


def _last_lines(log: Path) -> list[str]:
    try:
        with log.open("rb") as file:
            file.seek(max(log.stat().st_size - _LOG_END, 0))
            return file.read().decode(errors="replace").splitlines()
    except OSError:
        return []
