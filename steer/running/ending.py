"""What became of a run, in a word and in a sentence."""

import signal
from dataclasses import dataclass
from pathlib import Path

from steer.study.record import Record, Status


@dataclass(frozen=True)
class Ending:
    exit_code: int = 0  # negative for a signal
    interruption: str = ""  # by what
    error: str = ""  # what a Python solver raised, or why steer ended one
    obeyed: bool = False  # it was asked to stop, and that is what its exit code comes from
    log_tail: str = ""
    written: tuple[str, ...] = ()  # files that looked like inputs, and that the run itself wrote


_CRASHES = signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV


def tail(log: Path) -> str:
    """Its last lines."""
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - 4000, 0))
        lines = file.read().decode(errors="replace").splitlines()
    return "\n".join([line for line in lines if not line.startswith("steer: ")][-20:])


def obeyed(code: int, sent: int | None, further: float) -> bool:
    """Of a solver that was asked to stop, and then ran a `further` share of the run.

    Solvers and launchers give all sorts of codes when stopped, but not those of a crash.
    """
    killer = -code if code < 0 else code - 128
    return code == 0 or killer == sent or (killer not in _CRASHES and further < 0.1)


def conclude(record: Record, ending: Ending, asked: str, otherwise: str) -> tuple[Status, str]:
    """`asked` is the reason that the solver was asked to stop for; `otherwise`, why it was not."""
    status, reason = _conclude(record, ending, asked, otherwise)
    if record.shared:
        reason += (
            ". Another run followed the same file, so these rows are not used: "
            "give each run a folder of its own"
        )
    return status, reason


def _conclude(record: Record, ending: Ending, asked: str, otherwise: str) -> tuple[Status, str]:
    until, end = record.simulated_until, record.end
    where = "before its first row" if until is None else f"at {until:g} of {end:g}"
    finished = record.reached(end)
    if record.diverged:
        return (
            "failed",
            f"the solver's values stopped being numbers {where.replace('at', 'after', 1)}",
        )
    if ending.interruption and not (finished and ending.exit_code == 0):
        return "interrupted", f"{ending.interruption} ended it {where}"
    if asked and not finished and ending.obeyed:
        return "stopped", f"stopped {where}: {asked.removeprefix('stopping: ')}"
    if ending.error or (ending.exit_code and not ending.obeyed):
        return "failed", f"the solver {ending.error or _exit(ending.exit_code)} {where}"
    if finished:
        late = "the solver did not stop when it was asked to"
        return "completed", f"ran to the end: {late if asked else otherwise}"
    if record.converged:
        return "completed", f"converged {where}, before time.end; its last values hold to the end"
    return "completed", f"the solver ended by itself {where}, before time.end"


def _exit(code: int) -> str:
    return f"exited with code {code}" if code > 0 else f"was killed ({signal.strsignal(-code)})"
