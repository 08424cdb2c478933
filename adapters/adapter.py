"""The interface behind which all knowledge of a particular solver lies."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from adapters.conventions import Conventions
from adapters.fields.mesh import ExportFrame
from adapters.fields.reader import FrameReader
from adapters.formats import FilePlace, Parser, WholeFormat
from adapters.interest import Interest, interest_by_name
from adapters.launch import Call, Launch, calls, in_turn
from adapters.stops import Stop, only_if_launched, terminate

STDOUT = "stdout"  # the pattern for the solver's standard output


@dataclass(frozen=True)
class Average:
    """A time average that the solver collects, with its window on the output's time axis."""

    name: str  # as the user would look for it in the case
    start: float | None = None  # None: the run's start; infinite if it cannot be told
    end: float | None = None  # None: the run's end


@dataclass(frozen=True)
class LogState:
    """What a solver's log says of its run, for a solver whose exit code steer cannot see."""

    ended: bool = False  # it has the solver's closing words, or an error that ended the run
    failed: bool = False  # by such an error
    seconds: float | None = None  # of wall time, from the solver's start to the log's last line
    cores: int | None = None


class Adapter:
    """Everything that is particular to one solver. A subclass overrides what differs.

    Without a subclass, it is the adapter for any solver that prints a table.
    """

    name = "table"

    # Recognising the solver

    def recognises(self, launch: Launch) -> bool:
        """Whether the command, or with no command the folder, is this solver's."""
        return False

    def python_driver(self, launch: Launch) -> Path | None:
        """The Python script that runs the solver as a library, if the command has one."""
        return None

    def solver_name(self, launch: Launch, words: Sequence[str]) -> str:
        """The solver that a process with this command line runs; empty for any other program."""
        return ""

    def stages(self, launch: Launch) -> tuple[str, ...] | None:
        """The solvers that the command runs in turn, by `solver_name`; None if they are in a loop.

        Only the last may be stopped, since a later one continues from an earlier one's state.
        """
        named: list[tuple[str, Call]] = []
        for call in calls(launch):
            name = self.solver_name(launch, call.words)
            if name:
                named.append((name, call))
        return in_turn(named)

    # Reading its output

    text_formats: tuple[type[Parser], ...] = ()
    whole_formats: tuple[type[WholeFormat], ...] = ()
    timer_columns: tuple[str, ...] = ()  # they tell how long it has run, and so are no quantities

    def watch(self, launch: Launch) -> tuple[str, ...]:
        """The patterns to watch when the study names none."""
        return (STDOUT, "*.csv")

    def log_patterns(self, finished: Path) -> tuple[str, ...]:
        """What a new study must watch, if it is made from a log that live runs leave unread.

        `finished` is that file, or a folder with no other output.
        """
        return ()

    def interest(self, column: str, columns: Collection[str]) -> Interest:
        """What one of a run's `columns` is to the user. `steer init` chooses quantities by it."""
        return interest_by_name(column, columns, {})

    def place(self, path: Path, head: bytes) -> FilePlace | None:
        """Where a text file that begins with `head` belongs, if it is one of several in a row."""
        return None

    def variants(self, pattern: str) -> tuple[str, ...]:
        """Patterns for the files that the solver writes instead when a name is taken.

        Such a file is read only if `place` then puts it with a file that the pattern matches.
        """
        return ()

    def matched_by_accident(self, format: str, path: Path, patterns: Sequence[str]) -> bool:
        """Whether a text file of this format is to be skipped, although the patterns match it."""
        return False

    def last_block(self, launch: Launch) -> int | None:
        """The number of the output's last block: 0 if unknown, None if there are no blocks.

        A block is the rows of one of several runs that a single script makes.
        """
        return None

    def converged(self, launch: Launch, output: str, since: float) -> bool | None:
        """Whether a steady solver that has ended says that it converged; None if it says neither.

        `output` is the end of its standard output, and may be empty. A log that was last written
        before `since`, in seconds since 1970, is another run's.
        """
        return None

    # Its fields

    case_ending = ""  # of the file that names a case, if `write_case` writes one

    def frame_reader(self, launch: Launch, fields: Sequence[str]) -> FrameReader | None:
        """The reader of these fields, if they are neither in `whole_formats` nor in VTK files."""
        return None

    def field_names(self, finished: Path) -> tuple[str, ...]:
        """The fields that such a reader would find in a finished run's folder."""
        return ()

    def write_case(self, out: Path, mesh: Path, frames: Iterable[ExportFrame]) -> None:
        """Writes frames in the solver's own format. `mesh` is the folder of `Mesh.save`."""
        raise NotImplementedError

    # Reading its settings

    axis_counts = "time"  # or "steps": the axis that `end` and `averages` are on

    def steady(self, launch: Launch) -> bool:
        """Whether the case's time counts the iterations of a steady solver."""
        return False

    def end(self, launch: Launch) -> float | None:
        """The time or iteration at which the case's own settings end a run, if they say."""
        return None

    def averages(self, launch: Launch) -> tuple[Average, ...]:
        """The time averages that the case itself collects, and that a stop would cut short."""
        return ()

    def setup_files(self, columns: Sequence[str]) -> Mapping[str, str]:
        """By file name, text that helps to set the solver up for a study of these columns."""
        return {}

    # Noticing a changed case

    conventions = Conventions()
    one_language = False  # `essence` reads all of the files of `inputs`, and no other file

    def inputs(self, launch: Launch) -> tuple[Path, ...]:
        """The existing files that define the case, by which a change to it is noticed."""
        return ()

    def essence(self, text: str) -> str:
        """An input file without its comments, and without how the run is written and stopped."""
        return text

    def case_folder(self, launch: Launch) -> Path | None:
        """The case's folder, if the solver knows each of its inputs by its place in that folder."""
        return None

    # Stopping it

    def plan_stop(self, launch: Launch) -> Stop:
        """How this launch can be stopped. Planning changes nothing on disk."""
        return terminate(launch)

    def tidy(self, launch: Launch) -> None:
        """Undoes whatever a stop left behind, from the disk alone. Safe to call at any time."""
        self.plan_stop(launch).undo()

    # Following a run that steer did not launch

    def likely_command(self, folder: Path) -> tuple[str, ...]:
        """A command that names the folder's script or configuration, if it has only one."""
        return ()

    def log_state(self, head: str, tail: str) -> LogState | None:
        """What a log says, from its first and its last lines; None if it is not this solver's."""
        return None

    def plan_running_stop(self, launch: Launch, started: float | None) -> Stop:
        """How a solver that is already running can be stopped: with its command as it is.

        It has run since `started`, in seconds since 1970, if that is known. A file that was
        changed after that may not be what the solver read.
        """
        stop = self.plan_stop(launch)
        if stop.signal is None and stop.command == launch.command:
            return stop
        return only_if_launched(launch, "steer knows no file that stops this solver")
