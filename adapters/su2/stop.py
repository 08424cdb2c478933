"""Stopping SU2 by TERM, in the runs where that is clean.

SU2 takes TERM to mean that its iterations have converged. That ends a steady run, which then
writes its files. Any loop around those iterations goes on, with one iteration each time.
"""

import contextlib
import mmap
import re
from dataclasses import dataclass
from pathlib import Path
from signal import SIGTERM

from adapters.launch import Call, Launch
from adapters.launch.programs import find_program, program_in
from adapters.rows import AdapterError
from adapters.stops import Stop, no_clean_stop
from adapters.su2.config import Config, config_of

_SOLVER = re.compile(r"SU2_CFD")
_EQUATIONS = re.compile(r"(INC_)?(EULER|NAVIER_STOKES|RANS)|HEAT_EQUATION")
_HANDLER = b"Interrupt signal ("  # the start of what it prints on TERM
_OLD = "this SU2 is older than release 8, and TERM would kill it before it saves"
_RUN_DIRECTLY = "Run SU2 itself, as in `SU2_CFD case.cfg` or `mpirun -n 4 SU2_CFD case.cfg`."
_KILL_ADVICE = (
    "SU2 has no clean stop for such a run. To end it all the same, and lose the work since its "
    "last restart file (see OUTPUT_WRT_FREQ), write this in study.yaml:\n"
    "    solver: {stop: {signal: INT}}"
)


@dataclass(frozen=True, kw_only=True)
class CheckedTerm(Stop):
    """A stop by TERM, once the SU2 that is running has been seen to handle that signal.

    The command may have chosen another SU2 than steer's PATH has, or rewritten its configuration.
    """

    call: Call

    def request(self) -> None:
        config = config_of(self.call)
        programs = _running_programs(config) if config else set()
        if config is None or not programs:
            raise AdapterError("steer finds no SU2_CFD of this run on this machine")
        if not all(map(_saves_on_term, programs)):
            raise AdapterError(_OLD)
        refusal = _why_not_clean(config)
        if refusal:
            raise AdapterError(refusal[0])


def plan_stop(launch: Launch, call: Call | None) -> Stop:
    """TERM for the last call of SU2, if that would end it with a restart file."""
    program = program_in(call.words, _SOLVER) if call else None
    if call is None or program is None:
        why = "TERM is known to be clean only for SU2_CFD, with no Python script around it"
        return no_clean_stop(launch, why, _RUN_DIRECTLY)
    config = config_of(call)
    if config is None:
        advice = "Write it before steer starts, and give its name as a plain word after SU2_CFD."
        return no_clean_stop(launch, "steer cannot find SU2's configuration file", advice)
    refusal = _why_not_clean(config)
    if refusal:
        return no_clean_stop(launch, *refusal)
    path = find_program(program, call.folder)
    if path and _is_old(path):
        return no_clean_stop(launch, _OLD, "Use SU2 8 or later.")
    restart = config.zones()[0].text("RESTART_FILENAME", "restart")
    return CheckedTerm(
        how=f"sending TERM, on which it writes its RESTART_FILENAME, `{restart}`",
        command=launch.command,
        saves_state=True,
        signal=SIGTERM,
        call=call,
    )


def _why_not_clean(config: Config) -> tuple[str, str] | None:
    """Why TERM would not be clean, and what to do about it."""
    for zone in config.zones():
        if zone.is_on("TIME_DOMAIN") or zone.keywords("TIME_MARCHING", "NO") != ["NO"]:
            return "on TERM, unsteady SU2 goes on with one inner iteration a step", _KILL_ADVICE
        if zone.is_on("FIXED_CL_MODE"):
            return (
                "on TERM, SU2 with FIXED_CL_MODE goes on, changing the angle too soon",
                _KILL_ADVICE,
            )
        is_direct = zone.keywords("MATH_PROBLEM", "DIRECT") == ["DIRECT"]
        if not is_direct or not _EQUATIONS.fullmatch(zone.text("SOLVER", "").upper()):
            return "TERM is known to be clean only for SU2's flow and heat solvers", _KILL_ADVICE
        if not {"RESTART", "RESTART_ASCII"} & set(zone.keywords("OUTPUT_FILES", "RESTART")):
            return "SU2 would write no restart file", f"Add RESTART to OUTPUT_FILES in {zone.path}."
    return None


def _is_old(program: Path) -> bool:
    """Whether it is an SU2 before release 8. For a wrapper script, that is told at the stop."""
    return _contains(program, b"The Open-Source CFD Code") and not _saves_on_term(program)


def _saves_on_term(program: Path) -> bool:
    return _contains(program, _HANDLER)


def _contains(path: Path, text: bytes) -> bool:
    with (
        contextlib.suppress(OSError, ValueError),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        return content.find(text) >= 0
    return False


def _running_programs(config: Config) -> set[Path]:
    """The executable of each SU2_CFD that runs on this configuration."""
    import psutil

    programs = set()
    for process in psutil.process_iter(["name"]):
        with contextlib.suppress(psutil.Error):
            if process.info["name"] == _SOLVER.pattern:
                named = {Path(process.cwd(), word).resolve() for word in process.cmdline()}
                if config.path.resolve() in named:
                    programs.add(Path(process.exe()))
    return programs
