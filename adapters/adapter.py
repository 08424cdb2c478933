"""What an adapter is. As it stands, this class is the one for any solver that prints a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from adapters.formats import FilePlace, Parser, WholeFormat
from adapters.launch import Launch, calls, in_turn
from adapters.stops import Stop, terminate

STDOUT = "stdout"  # the pattern for the solver's standard output


@dataclass(frozen=True)
class Average:
    """A time average that the solver collects, with its window on the output's time axis."""

    name: str  # as the user would look for it in the case
    start: float | None = None  # None: the run's start; infinite if it cannot be told
    end: float | None = None  # None: the run's end


class Adapter:
    """Everything particular to one solver. Subclasses override what differs."""

    name = "table"
    axis_counts = "time"  # or "steps": the axis that `end` and `averages` are on
    text_formats: tuple[type[Parser], ...] = ()
    whole_formats: tuple[type[WholeFormat], ...] = ()

    def recognises(self, launch: Launch) -> bool:
        """Whether the command, or with no command the folder, is this solver's."""
        return False

    def place(self, path: Path, head: bytes) -> FilePlace | None:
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

    def converged(self, launch: Launch, output: str, since: float) -> bool | None:
        """Whether a steady solver that has ended says that it converged; None if it says neither.

        `output` is the end of its standard output, and may be empty. A log that was last written
        before `since`, in seconds since 1970, is another run's.
        """
        return None

    def end(self, launch: Launch) -> float | None:
        """The time or iteration at which the case's own settings end a run, if they say."""
        return None

    def averages(self, launch: Launch) -> tuple[Average, ...]:
        """The time averages that the case itself collects, and that a stop would cut short."""
        return ()

    def solver_name(self, launch: Launch, words: Sequence[str]) -> str:
        """The solver that a process with this command line runs; empty for any other program."""
        return ""

    def stages(self, launch: Launch) -> tuple[str, ...] | None:
        """The solvers that the command runs in turn, by `solver_name`; None if they are in a loop.

        Only the last may be stopped, since a later one continues from an earlier one's state.
        """
        named = [(self.solver_name(launch, call.words), call) for call in calls(launch)]
        return in_turn([(name, call) for name, call in named if name])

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
