"""Ansys Fluent."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from adapters.adapter import Adapter, Average
from adapters.fluent import files, stop
from adapters.fluent.data import DataFiles
from adapters.fluent.exports import Exports
from adapters.fluent.journal import (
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
from adapters.launch import Launch, in_turn
from adapters.launch.logs import common_verdict, log_endings
from adapters.launch.programs import python_script_importing
from adapters.script_copies import remove_abandoned
from adapters.stops import Stop


class Fluent(Adapter):
    """Ansys Fluent, which is stopped by its exit file."""

    name = "fluent"
    text_formats = (ReportParser, MonitorParser, TranscriptParser, XyParser)
    whole_formats = (Exports, DataFiles)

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

    def watch(self, launch: Launch) -> tuple[str, ...]:
        own = files.patterns(_journals(launch), launch.folder)
        by_python = not fluent_calls(launch) and self.python_driver(launch)
        return (*own, *super().watch(launch)) if by_python else own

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

    def plan_stop(self, launch: Launch) -> Stop:
        if not fluent_calls(launch) and (driver := self.python_driver(launch)):
            return stop.refuse_python(launch, driver)
        return stop.plan_stop(launch)

    def tidy(self, launch: Launch) -> None:
        super().tidy(launch)
        for call in fluent_calls(launch):
            remove_abandoned(call.folder)


def _last_journal(launch: Launch) -> FluentJournal | None:
    found = fluent_calls(launch)
    return journal_of(found[-1]) if found else None


def _journals(launch: Launch) -> list[FluentJournal]:
    """With no command to say which was run, all those in the folder."""
    if not launch.command:
        return [read_journal(path, launch.folder) for path in sorted(launch.folder.glob("*.jou"))]
    return list(filter(None, map(journal_of, fluent_calls(launch))))
