"""What an adapter is. As it stands, this class is the one for any solver that prints a table."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from adapters.formats import Parser, Place, WholeFormat
from adapters.launch import Launch
from adapters.stops import Stop, terminate

STDOUT = "stdout"  # the pattern for the solver's standard output


class Adapter:
    """Everything particular to one solver. Subclasses override what differs."""

    name = "table"
    text_formats: tuple[type[Parser], ...] = ()
    whole_formats: tuple[type[WholeFormat], ...] = ()

    def recognises(self, launch: Launch) -> bool:
        """Whether the command, or with no command the folder, is this solver's."""
        return False

    def place(self, path: Path, head: bytes) -> Place | None:
        """The place of a text file that begins with `head`, if this solver spreads its rows."""
        return None

    def variants(self, pattern: str) -> tuple[str, ...]:
        """Patterns for what the solver writes when the name is taken. `place` has the last word."""
        return ()

    def watch(self, launch: Launch) -> tuple[str, ...]:
        """The patterns to watch when the study names none."""
        return (STDOUT, "*.csv")

    def steady(self, launch: Launch) -> bool:
        """Whether the case's time counts the iterations of a steady solver."""
        return False

    def last_block(self, launch: Launch) -> int | None:
        """The number of the output's last block: 0 if unknown, None if there are no blocks."""
        return None

    def inputs(self, launch: Launch) -> tuple[Path, ...]:
        """The existing files that define the case, by which a change to it is noticed."""
        return ()

    def essence(self, text: str) -> str:
        """An input file without its comments, and without how the run is written and stopped."""
        return text

    def setup_files(self, columns: Sequence[str]) -> Mapping[str, str]:
        """By file name, text that helps to set the solver up for a study of these columns."""
        return {}

    def plan_stop(self, launch: Launch) -> Stop:
        """How this launch can be stopped. Planning changes nothing on disk."""
        return terminate(launch)

    def tidy(self, launch: Launch) -> None:
        """Undoes whatever a stop left behind, from the disk alone. Safe to call at any time."""
        self.plan_stop(launch).undo()
