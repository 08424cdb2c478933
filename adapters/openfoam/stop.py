"""Choosing how to make OpenFOAM write its state and end."""

import os
import re
import shutil
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from adapters.launch import Launch, shell_line
from adapters.openfoam.case import case_folder, control_dict, dictionary, setting
from adapters.openfoam.edit import add_stop
from adapters.rows import AdapterError
from adapters.stops import Stop, terminate

_ON = ("true", "on", "yes", "y", "t", "1")
# A process that has not asked for URG ignores it. USR2 would kill a `tee` beside the solver.
_SIGNAL = signal.SIGURG
_SWITCH = ("-opt-switch", f"stopAtWriteNowSignal={_SIGNAL.value}")
_BEFORE_A_PROGRAM = re.compile(r"(^|[;&|(\n]|\b(exec|time|mpirun|mpiexec|srun)\b[^;&|<>]*)\s*$")


@dataclass(frozen=True, kw_only=True)
class EditStop(Stop):
    control: Path

    def request(self) -> None:
        try:
            add_stop(self.control)
        except OSError as error:
            raise AdapterError(
                f"{self.control}: {error.strerror}; let steer write in that folder to stop the run"
            ) from None


def plan_stop(launch: Launch) -> Stop:
    control = control_dict(case_folder(launch))
    settings = dictionary(control)
    if not settings:  # the command may be about to write it
        return _edit(launch, control, None, f"{control} needs `runTimeModifiable true;`.")
    obstacle = _obstacle_to_editing(control, settings)
    if obstacle is None:
        return _edit(launch, control, True, "")
    if command := _with_switch(launch, setting(settings, "application")):
        how = "sending the signal to write and stop, which it switches on with -opt-switch"
        return Stop(how=how, command=command, saves_state=True, signal=_SIGNAL)
    return terminate(launch, False, f"For OpenFOAM to write its state when stopped, {obstacle}")


def _edit(launch: Launch, control: Path, saves_state: bool | None, advice: str) -> Stop:
    return EditStop(
        how="setting stopAt writeNow in system/controlDict, and then restoring the file",
        command=launch.command,
        saves_state=saves_state,
        advice=advice,
        control=control,
    )


def _obstacle_to_editing(control: Path, settings: str) -> str | None:
    if setting(settings, "runTimeModifiable") not in _ON:
        return f"set this in {control}:\n    runTimeModifiable true;"
    if control.parent.is_symlink():
        return f"make {control.parent} a folder of its own: other cases may share it by the link."
    if not os.access(control.parent, os.W_OK):
        return f"let steer write in {control.parent}."
    return None


def _with_switch(launch: Launch, application: str | None) -> tuple[str, ...] | None:
    """The command with the switch after the solver, if it names the solver exactly once."""
    name = re.escape(application) if application else r"\w+Foam"
    solver = re.compile(rf"(?<![^\s;&|(])(?:[\w./-]*/)?{name}(?![^\s;&|)])")
    words = list(launch.command)
    found = [(i, match) for i, word in enumerate(words) for match in solver.finditer(word)]
    if len(found) != 1:
        return None
    ((i, match),) = found
    if i == shell_line(words):
        line = words[i]
        if not _BEFORE_A_PROGRAM.search(line[: match.start()]):
            return None
        words[i] = f"{line[: match.end()]} {' '.join(_SWITCH)}{line[match.end() :]}"
    elif match[0] == words[i]:
        words[i + 1 : i + 1] = _SWITCH
    else:
        return None
    return tuple(words) if _takes_switch(match[0], launch.folder) else None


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
