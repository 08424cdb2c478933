"""A solver's command, and the programs that it runs through shells and scripts."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

SHELLS = frozenset({"sh", "bash", "dash", "zsh", "ksh"})
_DEPTH = 4  # scripts within scripts
_SCRIPT_BYTES = 1 << 18
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|(\w+))")


@dataclass(frozen=True)
class Launch:
    """A command and the folder that it starts in. A finished run's folder has no command."""

    folder: Path
    command: tuple[str, ...]


@dataclass(frozen=True)
class Call:
    """One simple command. Whatever only a running shell could work out keeps its `$`."""

    folder: Path
    words: tuple[str, ...]

    def after(self, *flags: str) -> str | None:
        """The word that follows the last of these flags."""
        pairs = zip(self.words, self.words[1:], strict=False)
        return next((value for flag, value in reversed(list(pairs)) if flag in flags), None)

    def runs(self, program: re.Pattern[str]) -> bool:
        if self.words[0] in ("echo", "cd", "which", "command", "module", "rm", "mkdir", "cp", "mv"):
            return False
        return any(program.fullmatch(Path(word).name) for word in self.words)


def calls(launch: Launch) -> list[Call]:
    """Every simple command of the launch, in the order written. Nothing is run."""
    return list(_expand(Call(launch.folder, launch.command), _DEPTH)) if launch.command else []


def shell_line(words: Sequence[str]) -> int | None:
    """Which word is the line of a `sh -c`."""
    shell = next((i for i, word in enumerate(words) if Path(word).name in SHELLS), len(words))
    flags = (
        i for i in range(shell + 1, len(words) - 1) if re.fullmatch(r"-[a-z]*c[a-z]*", words[i])
    )
    return next((i + 1 for i in flags), None)


def _expand(call: Call, depth: int) -> Iterator[Call]:
    if depth and (line := shell_line(call.words)) is not None:
        yield from _shell_calls(call.words[line], call.folder, call.words[line + 1 :], depth)
        return
    yield call
    for i, word in enumerate(call.words if depth else ()):
        by_shell = any(Path(w).name in {*SHELLS, ".", "source"} for w in call.words[:i])
        if script := _script(call.folder / word, by_shell and word[:1] != "-"):
            yield from _shell_calls(script, call.folder, call.words[i:], depth)
            return


def _script(path: Path, by_shell: bool) -> str | None:
    try:
        if not path.is_file() or path.stat().st_size > _SCRIPT_BYTES:
            return None
        text = path.read_text(errors="replace")
    except OSError:
        return None
    is_script = by_shell or path.suffix == ".sh" or re.match(r"#!.*sh\b", text)
    return text if is_script else None


def _shell_calls(text: str, folder: Path, arguments: Sequence[str], depth: int) -> Iterator[Call]:
    known = {str(i): argument for i, argument in enumerate(arguments)}
    for written in _simple_commands(text):
        words: list[str] = []
        for word in written:
            value = _VARIABLE.sub(lambda use: known.get(use[1] or use[2], use[0]), word)
            if word in ("$@", "$*"):
                words += arguments[1:]
            else:
                words += value.split() if _VARIABLE.fullmatch(word) else [value]
        while words and (words[0] == "export" or _ASSIGNMENT.fullmatch(words[0])):
            name, _, value = words.pop(0).partition("=")
            known[name] = value
        if words[:1] == ["cd"] and len(words) > 1 and not re.search(r"[$`]", words[1]):
            folder = folder / words[1]
        elif words:
            yield from _expand(Call(folder, tuple(words)), depth - 1)


@lru_cache(64)  # every adapter asks about the same command
def _simple_commands(text: str) -> tuple[list[str], ...]:
    return tuple(_split(text))


def _split(text: str) -> Iterator[list[str]]:
    for line in text.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        try:
            tokens = list(lexer)
        except ValueError:  # a quote that spans lines
            continue
        words: list[str] = []
        for token in [*tokens, ";"]:
            if token and not token.strip(";&|()"):
                yield words
                words = []
            else:
                words.append(token)
