"""SU2."""

import glob
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from adapters.adapter import Adapter, Average, LogState
from adapters.conventions import Conventions, option_length
from adapters.interest import Interest, Interests, interest_by_name
from adapters.launch import Call, Launch, Program, calls
from adapters.launch.cores import CoreOptions
from adapters.launch.logs import common_verdict, log_endings
from adapters.launch.programs import program_in, python_script_importing
from adapters.stops import Stop, only_if_launched
from adapters.su2 import config, stop
from adapters.su2.history import HistoryParser

_PROGRAM = re.compile(r"SU2_CFD(_[A-Z]+|\.py)?|parallel_computation\.py")
_ANY_PROGRAM = re.compile(r"SU2_\w+|parallel_computation\.py")
_EXIT = "- Solver Exit -"
_BEGIN = "- Begin Solver -"
_SUCCESS, _ERROR = "- Exit Success (SU2_CFD) -", "- Error Exit -"
_UNMET = re.compile(r"\|\s*No\|")  # a line of its table of criteria
_INTERESTS: Interests = {  # a name may end in the number of its zone
    Interest.ANSWER: r"C[DL](?:\[\d+\])?",
    Interest.DETAIL: r"(?:C[DL]\(|CSF|C[MF][xyz]|CEff|RefForce|AoA|d?tavg\[).*",
    Interest.RESIDUAL: r"(?:rel)?(?:rms|max|bgs|avg|Cauchy)\[.*|LinSolRes.*",
    Interest.BOOKKEEPING: r"(?:Time\(sec\)|LinSolIter|(?:Min|Max|Avg) (?:DT|CFL)|Nonphysical).*",
}


def _core_words(program: Program, words: Sequence[str]) -> int:
    """To SU2's programs, -n and -t are counts of cores."""
    counts_cores = words[0] in ("-n", "-t") and _ANY_PROGRAM.fullmatch(program.name)
    return option_length(words) if counts_cores else 0


class Su2(Adapter):
    """The adapter for SU2, whose steady runs are stopped by TERM."""

    name = "su2"
    text_formats = (HistoryParser,)
    conventions = Conventions(
        core_options=(CoreOptions(_ANY_PROGRAM.pattern, "-n|--partitions", "-t|--threads"),),
        idle_words=(_core_words,),
        mesh_suffixes=("su2",),
    )

    def recognises(self, launch: Launch) -> bool:
        return bool(_su2_calls(launch))

    def python_driver(self, launch: Launch) -> Path | None:
        """The Python script that runs SU2, if the command has one."""
        return python_script_importing(launch, "pysu2") or python_script_importing(launch, "SU2")

    def watch(self, launch: Launch) -> tuple[str, ...]:
        case = _last_config(launch)
        if case is None:
            by_python = not _su2_calls(launch) and self.python_driver(launch)
            return super().watch(launch) if by_python else ("history*.csv", "history*.dat")
        names = [case.text("CONV_FILENAME", "history").removesuffix(".csv")]
        names += [case.path.stem] if case.is_multizone() else []
        stems = [glob.escape(os.path.relpath(case.folder / name, launch.folder)) for name in names]
        return tuple(f"{stem}*{ending}" for stem in stems for ending in (".csv", ".dat"))

    def interest(self, column: str, columns: Collection[str]) -> Interest:
        return interest_by_name(column, columns, _INTERESTS)

    def steady(self, launch: Launch) -> bool:
        case = _last_config(launch)
        return case is not None and not case.is_on("TIME_DOMAIN")

    def converged(self, launch: Launch, output: str, since: float) -> bool | None:
        said = _says_converged(output)
        if said is not None:
            return said
        return common_verdict(map(_says_converged, log_endings(launch, since)))

    def end(self, launch: Launch) -> float | None:
        case = _last_config(launch)
        return config.end(case) if case else None

    def averages(self, launch: Launch) -> tuple[Average, ...]:
        case = _last_config(launch)
        return config.averages(case) if case else ()

    def solver_name(self, launch: Launch, words: Sequence[str]) -> str:
        return self.name if program_in(words, _PROGRAM) else ""

    def inputs(self, launch: Launch) -> tuple[Path, ...]:
        return config.files_read(list(filter(None, map(config.config_of, _su2_calls(launch)))))

    def plan_stop(self, launch: Launch) -> Stop:
        found = _su2_calls(launch)
        return stop.plan_stop(launch, found[-1] if found else None)

    def likely_command(self, folder: Path) -> tuple[str, ...]:
        """A case of several zones has a file for each, and one that lists them."""
        commands = [("SU2_CFD", path.name) for path in folder.glob("*.cfg")]
        cases = {command: config.config_of(Call(folder, command)) for command in commands}
        options = {command: case.options for command, case in cases.items() if case}
        listing = [command for command in options if "CONFIG_LIST" in options[command]]
        found = listing or [command for command in options if "SOLVER" in options[command]]
        return found[0] if len(found) == 1 else ()

    def log_state(self, head: str, tail: str) -> LogState | None:
        if "Suite (Computational Fluid Dynamics Code)" not in head:
            return None
        last_run = tail.rpartition(_BEGIN)[2]
        failed = _ERROR in last_run
        return LogState(ended=failed or _SUCCESS in last_run, failed=failed)

    def plan_running_stop(self, launch: Launch, started: float | None) -> Stop:
        return only_if_launched(launch, "SU2 looks for no file, and is stopped only by a signal")


def _su2_calls(launch: Launch) -> list[Call]:
    return [call for call in calls(launch) if program_in(call.words, _PROGRAM)]


def _last_config(launch: Launch) -> config.Config | None:
    found = _su2_calls(launch)
    return config.config_of(found[-1]) if found else None


def _says_converged(text: str) -> bool | None:
    """What SU2's exit summary says.

    After TERM, it claims that all criteria are satisfied, above a table that says No.
    """
    _, ended, summary = text.rpartition(_EXIT)
    if "SU2 has diverged" in summary:
        return False
    if not ended:
        return None
    if "before convergence" in summary or _UNMET.search(summary) or "Interrupt signal" in text:
        return False
    return True if "All convergence criteria satisfied" in summary else None
