"""A launch, the simple commands that it comes down to, and the programs that those run."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from adapters.launch.names import INTERPRETERS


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
    within: tuple[tuple[str, ...], ...] = ()  # the words before each shell line or script around it
    omp_threads: str = ""  # the OMP_NUM_THREADS that the command itself gives it

    def after(self, *flags: str) -> str | None:
        """The word that follows the last of these flags."""
        values = [value for flag, value in pairwise(self.words) if flag in flags]
        return values[-1] if values else None

    def excludes(self, other: "Call") -> bool:
        """Whether the two are in different branches of an `if` or a `case`."""
        taken = dict(self.branches)
        return any(taken.get(choice, branch) != branch for choice, branch in other.branches)


@dataclass(frozen=True)
class Program:
    """The program that a call runs, without the launchers before it."""

    folder: Path
    executable: str  # as written
    arguments: tuple[str, ...]  # with the file behind `<`, and without those behind `>`
    script: Path | None = None  # that an interpreter or a shell runs
    is_shell_script: bool = False  # its own commands follow it among the launch's programs

    @property
    def name(self) -> str:
        """The name of what it runs. An interpreter's name says nothing of that."""
        if self.script:
            return self.script.name
        return "interpreter" if self.is_interpreted else Path(self.executable).name

    @property
    def is_interpreted(self) -> bool:
        return bool(INTERPRETERS.fullmatch(Path(self.executable).name))

    @property
    def module(self) -> str | None:
        """The module that it runs with `python -m`."""
        if self.script or not self.is_interpreted or "-m" not in self.arguments[:-1]:
            return None
        return self.arguments[self.arguments.index("-m") + 1]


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
    distinct = dict.fromkeys((place, name) for place, name, _ in placed)
    return tuple(name for _, name in distinct)
