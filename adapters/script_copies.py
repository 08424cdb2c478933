"""Launching a solver on a copy of its script, to which steer has added the lines for a stop.

The copy lies in the folder where the solver starts. Its name tells the machine, the process of
steer and the command, so that runs in one folder keep apart, and so that the files of a steer that
was killed can be told from those in use.
"""

import contextlib
import os
import re
import socket
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from adapters.adapter import Adapter
from adapters.launch import Call, Launch, calls, shell_line
from adapters.launch.names import ATTACHED_STARTERS, SHELLS, WRITES_NO_SCRIPT
from adapters.launch.programs import program_in
from adapters.rows import AdapterError
from adapters.stops import FileStop, Stop, changed_since, no_clean_stop

_IN_USE = "STEER_COPY"  # set to the files' stem in the solver's environment
_OTHER_FOLDER = re.compile(r"(--?wd(ir)?|--chdir)(=.*)?|-[CD].*")


class CannotCopy(Exception):
    """The lines cannot safely be added. The message completes "steer cannot add them, as ..."."""


@dataclass(frozen=True, kw_only=True)
class CopyStop(FileStop):
    """A stop by a trigger file, for a command that reads copies of the user's files."""

    copies: Mapping[Path, str]  # their texts

    def prepare(self) -> None:
        for path, text in self.copies.items():
            try:
                path.write_bytes(text.encode(errors="surrogateescape"))
            except OSError as error:
                self.undo()
                raise AdapterError(
                    f"{path}: {error.strerror}; let steer write its copy of the script there"
                ) from None

    def undo(self) -> None:
        super().undo()
        for path in self.copies:
            path.unlink(missing_ok=True)


class ScriptedAdapter(Adapter, ABC):
    """An adapter for a solver that reads a script, of which steer may have to launch a copy."""

    @abstractmethod
    def solver_calls(self, launch: Launch) -> list[Call]:
        """The calls of the solver in the command."""

    @abstractmethod
    def plan_script_stop(self, launch: Launch) -> Stop:
        """How the solver is stopped by its script, or by a copy of that."""

    @abstractmethod
    def plan_own_stop(self, launch: Launch) -> Stop:
        """How the solver is stopped by its script as it is, with no copy."""

    @abstractmethod
    def script_files(self, launch: Launch) -> tuple[Path, ...]:
        """The script of the solver's last call, and those that it includes."""

    @abstractmethod
    def refuse_python(self, launch: Launch, driver: Path) -> Stop:
        """Says why a solver that `driver` runs from Python is not stopped, and what to add."""

    def driver_without_call(self, launch: Launch) -> Path | None:
        """The Python script that runs the solver, unless the command also calls the solver."""
        return None if self.solver_calls(launch) else self.python_driver(launch)

    def plan_stop(self, launch: Launch) -> Stop:
        driver = self.driver_without_call(launch)
        return self.refuse_python(launch, driver) if driver else self.plan_script_stop(launch)

    def plan_running_stop(self, launch: Launch, started: float | None) -> Stop:
        driver = self.driver_without_call(launch)
        if driver:
            return self.refuse_python(launch, driver)
        stop = self.plan_own_stop(launch)
        changed = [path for path in self.script_files(launch) if changed_since(path, started)]
        if changed and not stop.refusal:
            why = f"{changed[0].name} was changed after the solver started"
            return no_clean_stop(launch, why, "Lines for a stop count only from the next launch.")
        return stop

    def tidy(self, launch: Launch) -> None:
        super().tidy(launch)
        for call in self.solver_calls(launch):
            _remove_abandoned(call.folder)


def only_script(folder: Path, *patterns: str) -> str | None:
    """The name of the one file in a folder that matches, other than steer's copies."""
    names = {path.name for pattern in patterns for path in folder.glob(pattern) if path.is_file()}
    own = [name for name in names if not name.startswith("steer") and not name.endswith("~")]
    return own[0] if len(own) == 1 else None


def read_exactly(path: Path) -> str:
    """The text of a file, from which `CopyStop` writes the same bytes and line ends again."""
    return path.read_bytes().decode(errors="surrogateescape")


def stem_for(launch: Launch) -> str:
    """How the names of this run's files begin."""
    return f"steer-{_machine()}-{os.getpid()}-{_digest(repr(launch.command))}"


def in_use(stem: str) -> dict[str, str]:
    """What to add to the solver's environment, so that its files outlast a killed steer."""
    return {_IN_USE: stem}


def command_reading(
    launch: Launch, program: re.Pattern[str], script: str, copy: str
) -> tuple[str, ...]:
    """The command, with its last call of the program reading `copy` in place of `script`."""
    command = _with_copy_named(launch.command, script, copy)
    found = calls(Launch(launch.folder, command))
    reading = [i for i, call in enumerate(found) if any(copy in word for word in call.words)]
    later = found[reading[-1] + 1 :] if reading else []
    missed = any(program_in(call.words, program) and script in call.words for call in later)
    if not reading or missed:
        raise CannotCopy("the solver is called inside a script file")
    if shell_line(command) is not None:
        _check_launcher(command, next(word for word in command if Path(word).name in SHELLS))
    solver = found[reading[0]]
    if solver.looped:
        raise CannotCopy("the command runs the solver in a loop")
    _check_launcher(solver.words, program_in(solver.words, program))
    for call in found[: reading[0]]:
        _check_leaves_script(call, program, script)
    if not os.access(solver.folder, os.W_OK):
        raise CannotCopy(f"it cannot write in {solver.folder}")
    return command


def _with_copy_named(command: tuple[str, ...], script: str, copy: str) -> tuple[str, ...]:
    """Replaces the script's name after the last -i, -in or <, also within a shell line."""
    joined = "\0".join(command)
    option = r"""(?:(?<![^\s\0])-in?[=\s\0]*|<\s*)['"]?"""
    word_end = r"""(?![^\s\0'";&|)<>])"""
    matches = list(re.finditer(f"{option}({re.escape(script)}){word_end}", joined))
    if not matches:
        raise CannotCopy(f"the command itself does not name {script} after -i or <")
    start, end = matches[-1].span(1)
    return tuple(f"{joined[:start]}{copy}{joined[end:]}".split("\0"))


def _remove_abandoned(folder: Path) -> None:
    """Removes the files that a killed steer left on this machine, once their solver has ended."""
    ours = re.compile(rf"(steer-{_machine()}-(\d+)-[0-9a-f]{{8}})\..+")
    for path in folder.glob("steer-*"):
        name = ours.fullmatch(path.name)
        if name and not _is_in_use(name[1], int(name[2])):
            with contextlib.suppress(OSError):  # it may be another user's
                path.unlink()


def _check_launcher(words: tuple[str, ...], started: str | None) -> None:
    """What stands before the solver, or before its shell, must start it in the same folder."""
    before = words[: words.index(started)] if started else words
    if before and not (started and ATTACHED_STARTERS.fullmatch(Path(before[0]).name)):
        raise CannotCopy(f"the solver is started through {words[0]}")
    if any(map(_OTHER_FOLDER.fullmatch, before)):
        raise CannotCopy(f"{words[0]} starts the solver in another folder")


def _check_leaves_script(call: Call, program: re.Pattern[str], script: str) -> None:
    """The copy is made before the command starts, so it would miss whatever the command writes."""
    names_script = any(Path(word).name == Path(script).name for word in call.words)
    harmless = WRITES_NO_SCRIPT.fullmatch(call.words[0]) and not names_script
    if not harmless and not program_in(call.words, program):
        raise CannotCopy(f"`{call.words[0]}` runs first, and might change {script}")


def _is_in_use(stem: str, steer_pid: int) -> bool:
    """Whether the steer that wrote these files is still running, or else its solver is."""
    import psutil

    with contextlib.suppress(psutil.NoSuchProcess):
        if psutil.Process(steer_pid).status() != psutil.STATUS_ZOMBIE:
            return True
    environments = (process.info["environ"] for process in psutil.process_iter(["environ"]))
    return any(environment.get(_IN_USE) == stem for environment in filter(None, environments))


def _machine() -> str:
    return _digest(socket.gethostname())


def _digest(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='surrogateescape')):08x}"
