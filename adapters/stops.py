"""Ways to ask a solver to stop. Whoever runs the solver sends the signal and waits."""

import contextlib
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from signal import SIGTERM, Signals

from adapters.launch import Launch
from adapters.rows import AdapterError

_COMMAND_WAIT = 5.0  # seconds; a stop command that takes longer is left to finish
_START_SECONDS = 1.0  # by which the time of a solver's start may be off


@dataclass(frozen=True, kw_only=True)
class Stop:
    """A way to stop one launch, planned before it starts. By itself it is only a signal."""

    how: str  # completes "steer will stop it by ..."
    command: tuple[str, ...]  # what to launch
    saves_state: bool | None = None  # None: that depends on the solver
    advice: str = ""
    environment: Mapping[str, str] = field(default_factory=dict)  # additions
    signal: int | None = None
    exit_codes: tuple[int, ...] = ()  # besides 0, with which the solver ends when it obeys
    refusal: str = ""  # why there is no clean stop; `advice` then says what to add

    def prepare(self) -> None:
        """Writes any file that `command` needs, just before the launch."""

    def request(self) -> None:
        """Does whatever the stop needs besides the signal."""

    def undo(self) -> None:
        """Removes the trigger file, and whatever `prepare` wrote."""


@dataclass(frozen=True, kw_only=True)
class FileStop(Stop):
    """A stop that creates an empty file, which the solver looks for."""

    trigger: Path

    def request(self) -> None:
        try:
            self.trigger.touch()
        except OSError as error:
            raise AdapterError(
                f"{self.trigger}: {error.strerror}; let steer create this file to stop the solver"
            ) from None

    def undo(self) -> None:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            if self.trigger.is_file() and not self.trigger.stat().st_size:  # else it is not ours
                self.trigger.unlink()


@dataclass(frozen=True, kw_only=True)
class CommandStop(Stop):
    """A stop that runs a shell line, which tells the solver to end."""

    line: str
    folder: Path

    def request(self) -> None:
        process = subprocess.Popen(self.line, shell=True, cwd=self.folder, stdin=subprocess.DEVNULL)
        with contextlib.suppress(subprocess.TimeoutExpired):
            code = process.wait(_COMMAND_WAIT)
            if code:
                raise AdapterError(
                    f"solver.stop: `{self.line}` exited with {code}; try it in {self.folder}"
                )


def terminate(launch: Launch) -> Stop:
    """The plan for a solver of which steer knows nothing but its table."""
    return Stop(how="sending TERM", command=launch.command, signal=SIGTERM)


def no_clean_stop(launch: Launch, why: str, advice: str) -> Stop:
    """The plan for a solver that a stop might harm. Its run goes to the end."""
    return Stop(how="", command=launch.command, refusal=why, advice=advice)


def only_if_launched(launch: Launch, why: str) -> Stop:
    """The plan for a running solver that steer could stop only if it had launched it."""
    advice = (
        "steer sends no signal to a process that it did not start. Launch the next run with "
        "`steer run`, or name a file or a command that stops the solver as solver.stop in "
        "study.yaml."
    )
    return no_clean_stop(launch, why, advice)


def changed_since(path: Path, started: float | None) -> bool:
    """Whether a file was written after a solver's start, if that is known."""
    with contextlib.suppress(OSError):
        return started is not None and path.stat().st_mtime > started + _START_SECONDS
    return False


def stop_from_setting(
    launch: Launch, signal: str | None, file: str | None, command: str | None
) -> Stop:
    """The stop that `solver.stop` in study.yaml names."""
    if sum(map(bool, (signal, file, command))) > 1:
        raise AdapterError("solver.stop: it names several ways; keep one of signal, file, command")
    if file:
        trigger = launch.folder / file
        if trigger.is_dir() or (trigger.exists() and trigger.stat().st_size):
            raise AdapterError(
                f"solver.stop: {trigger} exists and is not empty; name a file that only asks the "
                "solver to stop, or remove it"
            )
        return FileStop(how=f"creating {file}", command=launch.command, trigger=trigger)
    if command:
        how = f"running `{command}`"
        return CommandStop(how=how, command=launch.command, line=command, folder=launch.folder)
    chosen = _signal_named(signal or "TERM")
    how = f"sending {chosen.name.removeprefix('SIG')}"
    return Stop(how=how, command=launch.command, signal=chosen)


def _signal_named(name: str) -> Signals:
    for known in Signals:
        if name.strip().upper() in (known.name, known.name.removeprefix("SIG"), str(known.value)):
            return known
    raise AdapterError(
        f"solver.stop: there is no signal {name!r}; use a name such as TERM, INT, HUP, USR1 or USR2"
    )
