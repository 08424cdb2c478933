"""Ansys Fluent."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from adapters.adapter import Average
from adapters.conventions import Conventions
from adapters.fluent import files, stop
from adapters.fluent.data import DataFiles
from adapters.fluent.exports import Exports
from adapters.fluent.journal import (
    PROGRAM,
    FluentJournal,
    averages,
    end,
    essence,
    fluent_calls,
    is_fluent,
    journal_of,
    read_journal,
)
from adapters.fluent.stop import setup_journal
from adapters.fluent.text_formats import (
    MonitorParser,
    ReportParser,
    TranscriptParser,
    XyParser,
    says_converged,
)
from adapters.formats import FilePlace
from adapters.interest import Interest, interest_by_name
from adapters.launch import Call, Launch, in_turn
from adapters.launch.cores import CoreOptions
from adapters.launch.logs import common_verdict, log_endings
from adapters.launch.programs import python_script_importing
from adapters.script_copies import ScriptedAdapter, only_script
from adapters.stops import Stop

_DETAILS = {Interest.DETAIL: r"SV_(?![PTUVW]$).*"}  # a data file has every field of the solver
_RESIDUALS = {
    Interest.RESIDUAL: (
        r"[xyz]-velocity|swirl|energy|k|epsilon|omega|nut|intermit|retheta|p1|do-intensity"
        r"|[uvw]{2}-stress|vf-.*|uds-\d+"
    )
}


class Fluent(ScriptedAdapter):
    """The adapter for Ansys Fluent, which is stopped by its exit file."""

    name = "fluent"
    text_formats = (ReportParser, MonitorParser, TranscriptParser, XyParser)
    whole_formats = (Exports, DataFiles)
    conventions = Conventions(
        core_flags=(r"-t\d+",),
        core_options=(CoreOptions(PROGRAM.pattern, ranks="-t"),),
        cores_in_scripts=(r"(?<=\s-t)\d+\b",),
        idle_options=("-*cnf",),  # the list of hosts
        mesh_suffixes=("cas",),
    )

    def recognises(self, launch: Launch) -> bool:
        if not launch.command:
            return files.holds_output(launch.folder, self.watch(launch))
        return bool(fluent_calls(launch))

    def python_driver(self, launch: Launch) -> Path | None:
        """The script that runs Fluent through PyFluent, if the command has one."""
        return python_script_importing(launch, "ansys.fluent")

    def place(self, path: Path, head: bytes) -> FilePlace | None:
        return files.restart_place(path, head)

    def variants(self, pattern: str) -> tuple[str, ...]:
        return files.variants(pattern)

    def matched_by_accident(self, format: str, path: Path, patterns: Sequence[str]) -> bool:
        return format == TranscriptParser.format and files.only_usual_patterns_match(path, patterns)

    def watch(self, launch: Launch) -> tuple[str, ...]:
        own = files.patterns(_journals(launch), launch.folder)
        by_python = self.driver_without_call(launch)
        return (*own, *super().watch(launch)) if by_python else own

    def log_patterns(self, finished: Path) -> tuple[str, ...]:
        return ("*.trn",) if finished.suffix == ".trn" else ()

    def interest(self, column: str, columns: Collection[str]) -> Interest:
        """Without the transcript's `continuity`, a name such as `energy` is the user's own."""
        has_residuals = any(name.endswith("continuity") for name in columns)
        known = _DETAILS | _RESIDUALS if has_residuals else _DETAILS
        return interest_by_name(column, columns, known)

    def converged(self, launch: Launch, output: str, since: float) -> bool | None:
        folders = {launch.folder, *(call.folder for call in fluent_calls(launch))}
        transcripts = (path for folder in folders for path in folder.glob("*.trn"))
        said = says_converged(output)
        if said is not None:
            return said
        return common_verdict(map(says_converged, log_endings(launch, since, transcripts)))

    def end(self, launch: Launch) -> float | None:
        journal = _last_journal(launch)
        return end(journal.statements) if journal else None

    def averages(self, launch: Launch) -> tuple[Average, ...]:
        journal = _last_journal(launch)
        return averages(journal.statements) if journal else ()

    def solver_name(self, launch: Launch, words: Sequence[str]) -> str:
        return self.name if is_fluent(words) else ""

    def stages(self, launch: Launch) -> tuple[str, ...] | None:
        return in_turn([(self.name, call) for call in fluent_calls(launch)])

    def inputs(self, launch: Launch) -> tuple[Path, ...]:
        return files.files_read(_journals(launch))

    def essence(self, text: str) -> str:
        return essence(text)

    def setup_files(self, columns: Sequence[str]) -> Mapping[str, str]:
        return {"steer.jou": setup_journal(columns)}

    def plan_script_stop(self, launch: Launch) -> Stop:
        return stop.plan_stop(launch)

    def plan_own_stop(self, launch: Launch) -> Stop:
        return stop.plan_stop(launch, running=True)

    def script_files(self, launch: Launch) -> tuple[Path, ...]:
        journal = _last_journal(launch)
        return journal.files if journal else ()

    def likely_command(self, folder: Path) -> tuple[str, ...]:
        journal = only_script(folder, "*.jou")
        return ("fluent", "-i", journal) if journal else ()

    def refuse_python(self, launch: Launch, driver: Path) -> Stop:
        return stop.refuse_python(launch, driver)

    def solver_calls(self, launch: Launch) -> list[Call]:
        return fluent_calls(launch)


def _last_journal(launch: Launch) -> FluentJournal | None:
    found = fluent_calls(launch)
    return journal_of(found[-1]) if found else None


def _journals(launch: Launch) -> list[FluentJournal]:
    """With no command to say which was run, all those in the folder."""
    if not launch.command:
        return [read_journal(path, launch.folder) for path in sorted(launch.folder.glob("*.jou"))]
    return list(filter(None, map(journal_of, fluent_calls(launch))))
