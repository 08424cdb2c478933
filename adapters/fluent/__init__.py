"""Ansys Fluent."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from adapters.adapter import Adapter
from adapters.fluent import outputs, stop
from adapters.fluent.data import DataFiles
from adapters.fluent.exports import Exports
from adapters.fluent.journal import Journal, essence, fluent_calls, journal_of, read_journal
from adapters.fluent.reports import MonitorParser, ReportParser
from adapters.fluent.setup import setup_journal
from adapters.fluent.transcript import TranscriptParser
from adapters.fluent.xy import XyParser
from adapters.formats import Place
from adapters.launch import Launch
from adapters.stops import Stop


class Fluent(Adapter):
    name = "fluent"
    text_formats = (ReportParser, MonitorParser, TranscriptParser, XyParser)
    whole_formats = (Exports, DataFiles)

    def recognises(self, launch: Launch) -> bool:
        if not launch.command:
            return outputs.holds_output(launch.folder, self.watch(launch))
        return bool(fluent_calls(launch))

    def place(self, path: Path, head: bytes) -> Place | None:
        return outputs.leg_place(path, head)

    def variants(self, pattern: str) -> tuple[str, ...]:
        return outputs.variants(pattern)

    def watch(self, launch: Launch) -> tuple[str, ...]:
        return outputs.patterns(_journals(launch), launch.folder)

    def inputs(self, launch: Launch) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(path for journal in _journals(launch) for path in journal.files))

    def essence(self, text: str) -> str:
        return essence(text)

    def setup_files(self, columns: Sequence[str]) -> Mapping[str, str]:
        return {"steer.jou": setup_journal(columns)}

    def plan_stop(self, launch: Launch) -> Stop:
        return stop.plan_stop(launch)


def _journals(launch: Launch) -> list[Journal]:
    """With no command to say which was run, all those in the folder."""
    if not launch.command:
        return [read_journal(path, launch.folder) for path in sorted(launch.folder.glob("*.jou"))]
    return list(filter(None, map(journal_of, fluent_calls(launch))))
