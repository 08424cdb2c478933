"""Choosing how to make OpenFOAM write its state and end."""

import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from adapters.launch import Launch, calls, shell_line
from adapters.openfoam.case import control_dict
from adapters.openfoam.edit import add_stop, remove_stop
from adapters.openfoam.entries import is_on, read_entries
from adapters.openfoam.solvers import case_folder, solvers
from adapters.rows import AdapterError
from adapters.stops import Stop, no_clean_stop

# A process that has not asked for URG ignores it. USR2 would kill a `tee` beside the solver.
_SIGNAL = signal.SIGURG
_SWITCH = ("-opt-switch", f"stopAtWriteNowSignal={_SIGNAL.value}")
_WORD_END = re.compile(r"""(?<=[\w)}`"'])(?![^\s;&|<>)"'])""")


@dataclass(frozen=True)
class _Obstacle:
    """Why an edit of controlDict would not stop the solver, and what to do about that."""

    why: str
    advice: str


@dataclass(frozen=True, kw_only=True)
class EditStop(Stop):
    """Sets `stopAt writeNow` in the controlDict of a solver that rereads it."""

    control: Path

    def request(self) -> None:
        # The command may have written or changed the file since the stop was planned.
        if obstacle := _obstacle_to_editing(self.control):
            raise AdapterError(f"{obstacle.why}. {obstacle.advice}")
        try:
            add_stop(self.control)
        except OSError as error:
            raise AdapterError(
                f"{self.control}: {error.strerror}; let steer write in that folder to stop the run"
            ) from None

    def undo(self) -> None:
        restore(self.control)


def restore(control: Path) -> None:
    """Takes back any stop that was written to this controlDict."""
    try:
        remove_stop(control)
    except OSError as error:
        raise AdapterError(
            f"{control}: {error.strerror}; check that it does not end in `stopAt writeNow;`"
        ) from None


def plan_stop(launch: Launch) -> Stop:
    control = control_dict(case_folder(launch))
    if not control.exists():  # the command may be about to write it
        return _edit(launch, control, f"{control} will need `runTimeModifiable true;`.")
    obstacle = _obstacle_to_editing(control)
    if obstacle is None:
        return _edit(launch, control, "")
    if command := _with_switch(launch):
        how = "sending the signal to write and stop, which it switches on with -opt-switch"
        return Stop(how=how, command=command, saves_state=True, signal=_SIGNAL)
    return no_clean_stop(launch, obstacle.why, obstacle.advice)


def _edit(launch: Launch, control: Path, advice: str) -> Stop:
    return EditStop(
        how="setting stopAt writeNow in system/controlDict, and then restoring the file",
        command=launch.command,
        saves_state=True,
        advice=advice,
        control=control,
    )


def _obstacle_to_editing(control: Path) -> _Obstacle | None:
    system = control.parent
    if not control.exists():
        advice = "Start steer in the case's folder, or give the solver `-case FOLDER`."
        return _Obstacle(f"there is no {control}", advice)
    if not is_on(read_entries(control), "runTimeModifiable"):  # off unless it is set
        advice = f"Set this in {control}:\n    runTimeModifiable true;"
        return _Obstacle("OpenFOAM does not reread this case's controlDict while it runs", advice)
    if system.is_symlink():
        why = f"{system} is a link, so a change to its controlDict might stop other cases"
        return _Obstacle(why, f"Replace {system} with a copy of the folder that it links to.")
    if not os.access(system, os.W_OK):
        return _Obstacle(f"steer may not change {control}", f"Let steer write in {system}.")
    return None


def _with_switch(launch: Launch) -> tuple[str, ...] | None:
    """The command with the switch after its last solver, if the command's own words name that.

    Each place is tried, and the command read again to see that only this solver has changed.
    """
    solving = solvers(launch)
    if not solving:
        return None
    *earlier, last = solving
    if any(last.call.excludes(other.call) for other in earlier):  # either might be the last
        return None
    wanted = [call.words for call in calls(launch)]
    words, at = last.call.words, last.position + 1
    wanted[-1 - wanted[::-1].index(words)] = (*words[:at], *_SWITCH, *words[at:])
    for command in _insertions(launch.command):
        if [call.words for call in calls(Launch(launch.folder, command))] == wanted:
            return command if _takes_switch(last.program, last.call.folder) else None
    return None


def _insertions(command: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """The command with the switch after each of its words, and each word of its shell line."""
    for at in range(1, len(command) + 1):
        yield (*command[:at], *_SWITCH, *command[at:])
    if (line := shell_line(command)) is not None:
        text = command[line]
        for end in _WORD_END.finditer(text):
            changed = " ".join([text[: end.start()], *_SWITCH]) + text[end.start() :]
            yield (*command[:line], changed, *command[line + 1 :])


def _takes_switch(program: str, folder: Path) -> bool:
    """The .org line has no such option, and would refuse to start."""
    path = shutil.which(folder / program if "/" in program else program)
    if path is None:
        return False
    try:
        with Path(path).open("rb") as file:
            if file.read(2) == b"#!":  # a wrapper might start the run instead of printing help
                return False
        usage = subprocess.run(
            [path, "-help-full"], stdin=subprocess.DEVNULL, capture_output=True, timeout=10
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return _SWITCH[0].encode() in usage.stdout
