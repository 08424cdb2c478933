"""The forms in which solvers, shells and Python repeat a command or a secret in their output.

These need no knowledge of the command, so they also cover what its scripts and variables add.
"""

import re
from collections.abc import Iterator

from steer.running.secrecy import HIDDEN, SECRET_NAME

_JOB_ENDS = (
    r"Done|Exit \d+|Killed|Terminated|Aborted|Segmentation fault|Bus error|Hangup|Interrupt|Quit"
    r"|Floating[ -]point exception|Illegal instruction|Broken pipe|Alarm clock|Bad system call"
    r"|Trace/breakpoint trap|User defined signal \d|(?:CPU time|File size) limit exceeded"
)
_LABELS = r"exec|executing|cmd|cmdline|command(?:[ _-]?line)?(?: arguments| args)?|argv|arguments"

# What comes before the command, on a line that repeats one.
_ECHO = re.compile(
    rf"(?:.*: line \d+:|\[\d+\][-+]?)?\s+(?:\d+ )?(?:{_JOB_ENDS})"
    r"(?:\s*\(core dumped\))?\s+(?:\|\s+)?"
    r"|.*: line \d+:\s+\d+ \S.*?\s\s+"  # the same from a shell that speaks another language
    r"|\s+\d+ [^|\d]{20,}\| "  # a further command of its pipeline
    r"|\++ "  # set -x
    rf"|(?i:[\W\d]*(?:{_LABELS})\s*[:=])\s*"
)
_PROGRAM = re.compile(r"(?:\[')?[\w./+-]+(?:'|(?=\s|$))")
_PYTHON_OUTCOME = r"' (?:returned non-zero exit status|died with|timed out after) "
_PYTHON_COMMAND = re.compile(rf"(?<=Command ').*?(?={_PYTHON_OUTCOME}|\Z)", re.DOTALL)
_PYTHON_END = re.compile(rf"{_PYTHON_OUTCOME}.*")

_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s'"]+)"""
_SECRET = rf"(?i:[\w-]{{0,40}}(?:{SECRET_NAME.pattern})[\w-]{{0,40}})"
_BEFORE_VALUES = (
    r"(?<![\w-])--?[A-Za-z][\w.-]*=",  # any option
    rf"(?<![\w-])--?{_SECRET}(?:', | +)",
    rf"(?<![\w-]){_SECRET}=",
    rf"(?<![\w-])(?=[A-Z0-9]+_[A-Z0-9_]+\b){_SECRET}['\"]? ?[:=] ",  # a variable
    r"(?i:\b(?:password|passphrase|secret|api[ _-]?key|licen[cs]e[ _-]?key)['\"]? ?[:=]) ?",
    r"\bBearer ",
)
_NAMED_VALUE = re.compile(rf"({'|'.join(_BEFORE_VALUES)}){_VALUE}")
_LOGIN = re.compile(r"(?<=://)[^\s/@]+(?=@)")
_LICENCE_SERVER = re.compile(r"\b\d{2,5}@[\w.-]+")
_RANDOM_KEY = re.compile(r"(?<!\w)(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{24,}(?!\w)")


def hidden(text: str) -> str:
    """Hide the arguments of each repeated command, and all that is written like a secret."""
    if "Command '" in text and (_PYTHON_END.search(text) or "Command '[" in text):
        text = _PYTHON_COMMAND.sub(HIDDEN, text)
    text = _NAMED_VALUE.sub(rf"\1{HIDDEN}", "\n".join(_without_arguments(text.split("\n"))))
    for form in (_LOGIN, _LICENCE_SERVER, _RANDOM_KEY):
        text = form.sub(HIDDEN, text)
    return text


def commands(text: str) -> list[str]:
    """List the commands that lines of the text repeat."""
    return [line[echo.end() :] for line in text.split("\n") if (echo := _ECHO.match(line))]


def without_cut_line(text: str) -> str:
    """Hide a first line whose start is missing, as there is no telling what it was part of."""
    first, newline, rest = text.partition("\n")
    outcome = _PYTHON_END.search(first)
    return HIDDEN + (outcome[0] if outcome else "") + newline + rest


def _without_arguments(lines: list[str]) -> Iterator[str]:
    place = 0
    while place < len(lines):
        line, place = lines[place], place + 1
        echo = _ECHO.match(line)
        if not echo:
            yield line
            continue
        command = line[echo.end() :]
        program = found[0] if (found := _PROGRAM.match(command)) else ""
        more = _further_lines(command, lines[place:])
        rest = f" {HIDDEN}" if more or command != program else ""
        yield echo[0] + (program + rest).strip()
        place += more


def _further_lines(command: str, following: list[str]) -> int:
    """Count the lines that a command goes on for: within quotes, or indented below a label."""
    if not command:
        return int(bool(following) and following[0].startswith(" "))
    for count, line in enumerate(following):
        if not _is_unfinished(command):
            return count
        command += f"\n{line}"
    return 0 if _is_unfinished(command) else len(following)


def _is_unfinished(command: str) -> bool:
    unquoted = re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", "", command, flags=re.DOTALL)
    return "'" in unquoted or '"' in unquoted or unquoted.endswith("\\")
