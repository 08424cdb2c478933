"""Reading a LAMMPS input script for what steer must know before the run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from adapters.launch import Call, Launch, calls

PROGRAM = re.compile(r"lmp([_-][\w.-]+)?(\.exe)?|lammps")
_WORD = re.compile(r'"""(.*?)"""|"([^"\n]*)"|\'([^\'\n]*)\'|(#[^\n]*)|(\n)|([^\s#]+)', re.DOTALL)
_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|(\w))")
_RUNS = ("run", "minimize")
# These repeat, skip or hide runs.
_UNCOUNTABLE = frozenset(
    "jump include quit python partition rerun neb neb/spin prd tad hyper temper temper/npt "  # noqa: SIM905
    "temper/grem".split()
)
_BOOKKEEPING = re.compile(
    r"^((thermo|thermo_style|(un)?dump\w*|restart|write_\w+|log|echo|print|processors) .*"
    r"|thermo_modify|variable .*is_file.*|fix \S+ \S+ halt \S+ v_.*)$"
)
_DEPTH = 8  # includes within includes

Command = list[str]


@dataclass(frozen=True)
class Script:
    path: Path
    commands: list[Command]  # with the includes that could be read put in their places
    files: tuple[Path, ...]  # the script and those includes

    def split_at_last_run(self) -> tuple[list[Command], list[Command]]:
        """The commands before the last run or minimization, and those after it."""
        runs = [i for i, words in enumerate(self.commands) if words[0] in _RUNS]
        last = runs[-1] if runs else len(self.commands)
        return self.commands[:last], self.commands[last + 1 :]

    def count_blocks(self) -> int:
        """How many thermo blocks it prints, or 0 if only running it would tell."""
        count = 0
        for name, *arguments in self.commands:
            inner = {word for argument in arguments for word in argument.split()[:1]}
            hidden = name == "if" and inner & {*_RUNS, *_UNCOUNTABLE, "log"}
            stepped = name == "run" and "every" in arguments
            if (
                hidden
                or stepped
                or name in _UNCOUNTABLE
                or "$" in name
                or (name == "log" and count)
            ):
                return 0
            count += name in _RUNS
        return count


def lammps_calls(launch: Launch) -> list[Call]:
    found = calls(launch)
    return [call for call in found if call.runs(PROGRAM)] or [
        call for call in found if call.after("-in")
    ]


def read_script(call: Call) -> Script | None:
    name = call.after("-in", "-i") or call.after("<")
    if name is None or not (path := call.folder / name).is_file():
        return None
    words = call.words
    variables = {
        words[i + 1]: words[i + 2] for i in range(len(words) - 2) if words[i] in ("-var", "-v")
    }
    files: list[Path] = []
    commands = list(_commands(path, call.folder, variables, files, _DEPTH))
    return Script(path, commands, tuple(files))


def _commands(
    path: Path, folder: Path, variables: dict[str, str], files: list[Path], depth: int
) -> Iterator[Command]:
    files.append(path)
    for written in _lines(path):
        words = [_VARIABLE.sub(lambda m: variables.get(m[1] or m[2], m[0]), w) for w in written]
        match words:
            case ["variable", name, "index", value]:
                variables.setdefault(name, value)
            case ["variable", name, "string", value]:
                variables[name] = value
            case ["include", name] if depth and (folder / name).is_file():
                yield from _commands(folder / name, folder, variables, files, depth - 1)
                continue
        yield words


def essence(text: str) -> str:
    lines = (" ".join(words) for words in _split(text))
    return "\n".join(_BOOKKEEPING.sub("", re.sub(r" flush \w+", "", line)) for line in lines)


def _lines(path: Path) -> Iterator[Command]:
    try:
        return _split(path.read_text(errors="replace"))
    except OSError:
        return _split("include unreadable")


def _split(text: str) -> Iterator[Command]:
    words: Command = []
    for token in _WORD.finditer(re.sub(r"&[ \t]*\n", " ", text) + "\n"):
        if token[5] and words:
            yield words
            words = []
        elif not token[4] and not token[5]:
            words.append(token[1] or token[2] or token[3] or token[6] or "")
