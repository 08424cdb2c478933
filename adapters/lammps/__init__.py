"""LAMMPS."""

import glob
import os
from collections.abc import Collection, Sequence
from pathlib import Path

from adapters.adapter import STDOUT, Average, LogState
from adapters.conventions import Conventions
from adapters.interest import Interest, Interests, interest_by_name
from adapters.lammps import settings, stop
from adapters.lammps.averages import AveragesParser
from adapters.lammps.inputs import files_read
from adapters.lammps.log import LogParser, log_state
from adapters.lammps.script import PROGRAM, Script, essence, lammps_calls, read_script
from adapters.launch import Call, Launch, Program, calls
from adapters.launch.cores import CoreOptions
from adapters.launch.programs import program_in, python_script_importing
from adapters.script_copies import ScriptedAdapter, only_script
from adapters.stops import Stop

_LOG = "log.lammps"
_INTERESTS: Interests = {
    Interest.ANSWER: r"[cfv]_\w+|c_\w+\[\d+\]",  # what the script itself works out
    Interest.MONITOR: r"Temp|Press|PotEng|E_pair|Density",
    Interest.DETAIL: (
        r"TotEng|KinEng|E_\w+|Enthalpy|Ecouple|Econserve|Volume|Atoms|[LP][xyz]{1,2}|[XYZ](?:lo|hi)"
        r"|Cell\w+|f_\w+\[\d+\]"
    ),
    Interest.RESIDUAL: r"Fmax|Fnorm",
    Interest.BOOKKEEPING: r"Dt|[ST]/CPU|CPU(?:Left|use)|Part|TimeoutLeft|Nbuild|Ndanger",
}


def _thread_words(program: Program, words: Sequence[str]) -> int:
    """`-pk omp 4` only sets the number of threads."""
    return 3 if words[0] in ("-pk", "-package") and "omp" in words[1:2] else 0


class Lammps(ScriptedAdapter):
    """The adapter for LAMMPS, which is stopped by a `fix halt` in its last run."""

    name = "lammps"
    axis_counts = "steps"
    text_formats = (LogParser, AveragesParser)
    timer_columns = ("CPU", "Elapsed", "Elaplong")
    conventions = Conventions(
        core_options=(CoreOptions(PROGRAM.pattern, threads="-(pk|package) omp|-k(okkos)? on t"),),
        idle_options=("-*screen",),
        variable_options=("-var", "-v"),
        idle_words=(_thread_words,),
        assignment_words=("equal", "index"),
        before_seeds=(
            r"\bvelocity \S+ create \S+ ",
            r"\blangevin(?: \S+){3} ",
            r"\b\d random \S+ ",
        ),
    )

    def recognises(self, launch: Launch) -> bool:
        if not launch.command:
            return (launch.folder / _LOG).is_file()
        return any(program_in(call.words, PROGRAM) for call in calls(launch))

    def python_driver(self, launch: Launch) -> Path | None:
        """The Python script that runs LAMMPS as a library, if the command has one."""
        return python_script_importing(launch, "lammps")

    def watch(self, launch: Launch) -> tuple[str, ...]:
        """The log that the last run goes to, or the screen if there is none or it is unknown."""
        found = lammps_calls(launch)
        if not found:
            return (*super().watch(launch), _LOG) if self.python_driver(launch) else (_LOG,)
        call = found[-1]
        log = call.after("-log", "-l") or _LOG
        script = read_script(call)
        if script:
            before, _ = script.split_at_last_run()
            named = [words[1] for words in before if words[0] == "log" and len(words) > 1]
            log = named[-1] if named else log
        if log == "none" or "$" in log:
            return (STDOUT,)
        return (glob.escape(os.path.relpath(call.folder / log, launch.folder)),)

    def interest(self, column: str, columns: Collection[str]) -> Interest:
        return interest_by_name(column, columns, _INTERESTS)

    def last_block(self, launch: Launch) -> int | None:
        found = lammps_calls(launch)
        if len(found) != 1 or found[0].after("-partition", "-p", "-skiprun", "-sr"):
            return 0
        script = read_script(found[0])
        return script.count_blocks() if script else 0

    def inputs(self, launch: Launch) -> tuple[Path, ...]:
        scripts = ((read_script(call), call.folder) for call in lammps_calls(launch))
        return files_read([(script, folder) for script, folder in scripts if script])

    def end(self, launch: Launch) -> float | None:
        script = _last_script(launch)
        return settings.last_step(script) if script else None

    def averages(self, launch: Launch) -> tuple[Average, ...]:
        script = _last_script(launch)
        return tuple(settings.averages(script)) if script else ()

    def solver_name(self, launch: Launch, words: Sequence[str]) -> str:
        return self.name if program_in(words, PROGRAM) else ""

    def essence(self, text: str) -> str:
        return essence(text)

    def plan_script_stop(self, launch: Launch) -> Stop:
        return stop.plan_stop(launch)

    def plan_own_stop(self, launch: Launch) -> Stop:
        return stop.plan_stop(launch, running=True)

    def script_files(self, launch: Launch) -> tuple[Path, ...]:
        script = _last_script(launch)
        return script.files if script else ()

    def likely_command(self, folder: Path) -> tuple[str, ...]:
        script = only_script(folder, "in.*", "*.in", "*.lmp") if (folder / _LOG).exists() else None
        return ("lmp", "-in", script) if script else ()

    def log_state(self, head: str, tail: str) -> LogState | None:
        return log_state(head, tail)

    def refuse_python(self, launch: Launch, driver: Path) -> Stop:
        return stop.refuse_python(launch, driver)

    def solver_calls(self, launch: Launch) -> list[Call]:
        return lammps_calls(launch)


def _last_script(launch: Launch) -> Script | None:
    found = lammps_calls(launch)
    return read_script(found[-1]) if found else None
