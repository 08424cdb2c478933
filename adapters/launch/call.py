"""A launch, and one of the simple commands that it comes down to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

# To these programs, a solver's or a script's name is only text or a file.
RUNS_NOTHING = re.compile(
    r"echo|printf|which|type|command|module|test|\[|rm|mkdir|cp|mv|ln|ls|touch|chmod|cat|tee"
    r"|head|tail|[ef]?grep|sed|awk|diff|tar|rsync|ldd|dirname|basename|readlink|realpath"
)


@dataclass(frozen=True)
class Launch:
    """A command and the folder that it starts in. A finished run's folder has no command."""

    folder: Path
    command: tuple[str, ...]


@dataclass(frozen=True)
class Call:
    """One simple command. Whatever only a running shell could work out keeps its `$`."""

    folder: Path
    words: tuple[str, ...]  # the program and its arguments, then redirections such as `<`, `in`
    output: Path | None = None  # the file that its standard output goes to
    looped: bool = False
    expanded: bool = False  # it runs a shell script or function, whose calls follow it
    functions: tuple[str, ...] = ()  # the shell functions that it is inside
    branches: tuple[tuple[int, int], ...] = ()  # each `if` or `case` around it, and which branch

    def after(self, *flags: str) -> str | None:
        """The word that follows the last of these flags."""
        pairs = zip(self.words, self.words[1:], strict=False)
        return next((value for flag, value in reversed(list(pairs)) if flag in flags), None)

    def runs(self, program: re.Pattern[str]) -> bool:
        """Whether it runs this program, by itself or through a launcher."""
        if RUNS_NOTHING.fullmatch(self.words[0]):
            return False
        return any(program.fullmatch(Path(word).name) for word in self.words)

    def excludes(self, other: "Call") -> bool:
        """Whether the two are in different branches of an `if` or a `case`."""
        taken = dict(self.branches)
        return any(taken.get(choice, branch) != branch for choice, branch in other.branches)


def in_turn(solvers: Sequence[tuple[str, Call]]) -> tuple[str, ...] | None:
    """The names of these calls in order; None if one is in a loop.

    A solver that several branches have in the same place, such as one that runs either in serial
    or in parallel, counts once. No way through the branches runs more solvers than are listed.
    """
    if any(call.looped for _, call in solvers):
        return None
    placed: list[tuple[int, str, Call]] = []
    for name, call in solvers:
        before = (place for place, _, earlier in placed if not call.excludes(earlier))
        placed.append((max(before, default=0) + 1, name, call))
    return tuple(name for _, name in dict.fromkeys((place, name) for place, name, _ in placed))
