"""The rows of a run as its solver writes them."""

import contextlib
import glob
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from adapters import limits
from adapters.adapter import STDOUT
from adapters.fields.rows import FrameSink
from adapters.formats import FRAME_NUMBER
from adapters.reading.files import OutputFile, ReadContext, in_order, matching, unreadable
from adapters.reading.held import identity
from adapters.reading.join import Join
from adapters.reading.latest_run import modification_times, of_the_latest_run
from adapters.reading.others import OtherColumns
from adapters.reading.text import CLOCK_TICK, Stamp, TextStream
from adapters.rows import AdapterError, Frames, LeftOut, Rows
from adapters.tables.settings import UNSTATED, TableSettings

_MOST_HELD = 64  # files; a process may usually have 1,024 open


class Watch:
    """Gives the rows of a live run as its solver writes them.

    Make it just before the solver starts: whatever is there by then is an earlier run's.
    """

    def __init__(
        self,
        folder: Path,
        patterns: Sequence[str],
        columns: Sequence[str],
        time_column: str | None,
        frames: Frames = Frames(),  # noqa: B008
        others: OtherColumns | None = None,
        table: TableSettings = UNSTATED,
    ) -> None:
        if table.states_header:  # it would make rows of any numbers among the screen's output
            patterns = [pattern for pattern in patterns if pattern != STDOUT] or patterns
        self.others = others or OtherColumns(folder)  # the columns besides those asked for
        self._folder = folder
        self._patterns = tuple(patterns)
        self._context = ReadContext(time_column, frames, self._patterns, table)
        self._join = Join(
            ", ".join(patterns),
            columns,
            time_column,
            frames,
            first_complete_wins=STDOUT in patterns,
            others=self.others,
        )
        self._for_others: set[Path] = set()  # the files that are read only for `others`
        self._stdout = (
            TextStream(STDOUT, time_column, table, mixed=True) if STDOUT in patterns else None
        )
        self._stdout_is_open = True
        self._finished = False
        self._unread_stdout: list[bytes] = []
        self._files: dict[Path, OutputFile] = {}
        self._growing: list[OutputFile] = []  # those that are read without a search
        self._held: list[OutputFile] = []  # those that are still read if they are moved or deleted
        self._gone: set[Path] = set()  # those that the last search did not find
        self._has_frames = False  # some of the rows come from files that are read whole
        self._errors: dict[Path, AdapterError] = {}
        self._unreported: list[AdapterError] = []
        self._any_written = False
        self._earlier: set[tuple[int, int]] = set()  # size and time: a rename keeps both
        self._note_existing()

    def deliver_to(self, sink: FrameSink) -> None:
        """It gets the frames of fields on a mesh. Only a `FieldWatch` has any."""

    def continue_from(self, time: float, means: Mapping[str, float]) -> None:
        """Takes the last means of a resumed run's fields on a mesh, by their names."""

    @property
    def reached(self) -> float | None:
        """The time of the latest row that waits for a frame."""
        return None

    def why_no_fields(self) -> str:
        """A message if fields are wanted, and there was no frame or not all could be read."""
        return ""

    def include_existing(self, started: float | None) -> None:
        """Gives the rows that are there already too, of a solver that has run since `started`."""
        for path in of_the_latest_run(list(self._files), self._context, started):
            self._add_file(path, earlier=False)

    def last_written(self) -> float | None:
        """When the run last wrote to one of its files, in seconds since 1970."""
        used = (file for file in self._files.values() if self._join.uses(file.place.source))
        return max(modification_times(file.path for file in used).values(), default=None)

    def feed(self, data: bytes) -> None:
        """Takes the solver's standard output. It may be called from another thread."""
        if self._stdout and self._stdout_is_open:
            self._unread_stdout.append(data)

    @property
    def files_found(self) -> int:
        return len(self._files)

    @property
    def files_followed(self) -> int:
        """How many files a poll reads if it does not search."""
        return len(self._growing)

    @property
    def awaits_files(self) -> bool:
        """Whether the next rows may well need a file that only a search can find."""
        return self._has_frames or not self._has_text

    @property
    def awaited_patterns(self) -> tuple[str, ...]:
        """The patterns of such files, from the run's folder."""
        if self._has_text and not self._has_frames:
            return ()
        return tuple(pattern for pattern in self._patterns if pattern != STDOUT)

    @property
    def _has_text(self) -> bool:
        return bool(self._growing) or self._join.uses(Path(STDOUT))

    @property
    def growing_files(self) -> list[Path]:
        """Ways to the text files that give the rows, which last until the next poll."""
        return [file.held.path for file in self._growing if file.held]

    def copy_new_text(self) -> None:
        """Keeps what those have gained for the next poll, by when they may be overwritten."""
        for file in self._growing:
            file.copy_new_text()

    def poll(self, search: bool = True) -> list[Rows]:
        """The rows that have become complete since the last call.

        Without `search`, only the text that is known to give the rows is read.
        """
        self._read(search, final=False)
        if self._unreported:
            raise self._unreported.pop(0)
        rows = self._join.rows()
        return [rows] if rows else []

    def finish(self) -> list[Rows]:
        """The last rows, once the solver has ended. Errors are left to `why_no_rows`."""
        self._read(search=True, final=True)
        self._finished = True
        with contextlib.suppress(AdapterError):
            rows = self._join.rows(final=True)
            if rows:
                return [rows]
        return []

    def sources(self) -> tuple[str, ...]:
        """The files, or series of them, that the rows come from."""
        used = filter(self._join.uses, (file.place.source for file in self._files.values()))
        return tuple(sorted({str(self._folder / source) for source in used}))

    def left_out(self) -> list[LeftOut]:
        """The rows so far that were left out or replaced, in the sources that give the rows."""
        files = (file for file in self._files.values() if self._join.uses(file.place.source))
        lines = [one for file in files for one in file.left_out()]
        if self._stdout and self._join.uses(Path(STDOUT)):
            lines += self._stdout.left_out()
        return lines + self._join.left_out(self._finished)

    def missing_column(self) -> str | None:
        """A message if the headers so far lack a wanted column, and no more are awaited."""
        return None if self._awaited_series() else self._join.missing()

    def why_no_rows(self) -> str:
        """The likeliest reason that there have been no rows, as a message."""
        errors = [str(error) for error in self._errors.values()]
        series = self._awaited_series()
        if series and self._join.missing():
            return f"no frame of {series} has been written; also, {self._join.missing()}"
        names = self._join.ambiguity() or self._join.missing()
        if names:
            return "; also, ".join([names, *errors[:1]])
        if errors:
            return errors[0]
        clash = self._join.axis_clash() or self._join.untimed_frames()
        if clash:
            return clash
        where = " or ".join(self._patterns)
        if self._join.has_headers():
            return f"{where} has the columns, but no time with a row of them all"
        if self._any_written:
            return (
                f"{where} holds no table with a time column and a whole row; check solver.watch "
                "and time.column, and that the solver flushes its output"
            )
        if self._files:
            return f"nothing new was written to {where} in {self._folder}; check solver.watch"
        return f"no file matches {where} in {self._folder}; check solver.watch"

    def _awaited_series(self) -> str:
        """The patterns of numbered frames, until one has begun. They bring more columns."""
        series = [pattern for pattern in self._patterns if FRAME_NUMBER in pattern]
        written = [file.path for file in self._files.values() if not file.untouched]
        begun = any(path.match(pattern) for pattern in series for path in written)
        return "" if begun else " or ".join(series)

    def _note_existing(self) -> None:
        recent = False
        for path in matching(self._folder, self._patterns):
            with contextlib.suppress(OSError):
                stamp = Stamp.of(path.stat())
                self._earlier.add((stamp.size, stamp.modified))
                self._add_file(path, earlier=True)
                recent |= abs(stamp.age()) < CLOCK_TICK
        if recent:
            time.sleep(CLOCK_TICK)  # so that a rewrite gets a later time stamp

    def _add_file(self, path: Path, earlier: bool) -> None:
        file = OutputFile(path, self._context)
        if earlier:
            file.skip_existing()
        self._files[path] = file

    def _read(self, search: bool, final: bool) -> None:
        self._read_stdout(final)
        files = self._search(final) if search else self._growing
        for file in files:
            if file.path in self._errors:
                continue
            if not self._join.can_skip(file.place.source) or self._may_have_others(file):
                self._read_file(file, final)
        if search:
            used = [file for file in files if self._join.uses(file.place.source)]
            self._growing = [file for file in used if file.grows]
            self._has_frames = len(self._growing) < len(used)
            unknown = (file for file in self._files.values() if file.untouched)
            others = (file for file in files if file.path not in self._gone)
            self._hold([] if final else [*self._growing, *unknown, *others])

    def _hold(self, files: list[OutputFile]) -> None:
        """Holds the first of these that may give rows, and no others."""
        wanted = [file for file in dict.fromkeys(files) if file.can_be_held][:_MOST_HELD]
        for file in set(self._held).difference(wanted):
            file.hold(None)
        for file in wanted:
            file.hold(self._folder)
        self._held = wanted

    def _may_have_others(self, file: OutputFile) -> bool:
        """Whether a file that the rows do not need is cheap enough to read all the same."""
        if not file.grows:
            return False
        if len(self._for_others) < limits.OTHER_FILES:
            self._for_others.add(file.path)
        try:
            is_small = file.path.stat().st_size <= limits.OTHER_FILE_BYTES
        except OSError:
            return False
        return is_small and file.path in self._for_others

    def _search(self, final: bool) -> list[OutputFile]:
        """The files that this run has written to, each source's in order."""
        written, paths = [], matching(self._folder, self._patterns)
        for path in paths:
            with contextlib.suppress(OSError):  # it has gone since the search
                if path not in self._files:
                    self._add_file(path, earlier=self._has_no_new_rows(path))
                if self._files[path].identify(final):
                    written.append(self._files[path])
        self._gone = self._files.keys() - paths
        for path in sorted(self._gone):
            file = self._files[path]
            with contextlib.suppress(OSError):
                if file.held and file.identify(final, is_gone=True):
                    written.append(file)
            if file.untouched:  # what comes in its place may well begin the same
                del self._files[path]
        self._any_written |= bool(written)
        return in_order(written)

    def _has_no_new_rows(self, path: Path) -> bool:
        """Whether a file that has just been found is an earlier run's, or gives the rows already.

        Any other that was held under a former name is read under this one.
        """
        status = path.stat()
        for file in self._held:
            if file.held and file.held.identity == identity(status):
                if file in self._growing and not file.path.exists():
                    return True
                file.hold(None)
        return (status.st_size, status.st_mtime_ns) in self._earlier

    def _read_file(self, file: OutputFile, final: bool) -> None:
        try:
            for chunk in file.read(final, finished=False):
                self._join.add(file.place.source, file.path, chunk)
                if not file.grows and not self._join.uses(file.place.source):
                    break  # its header has no wanted column, and the rest may be large
        except FileNotFoundError:
            return
        except OSError as error:
            self._note_error(file.path, file.place.source, unreadable(file.path, error))
        except AdapterError as error:
            self._note_error(file.path, file.place.source, error)

    def _read_stdout(self, final: bool) -> None:
        source = Path(STDOUT)
        count = len(self._unread_stdout)
        data = b"".join(self._unread_stdout[:count])
        del self._unread_stdout[:count]
        if self._stdout is None or not self._stdout_is_open or self._join.can_skip(source):
            return
        self._any_written |= bool(data)
        try:
            chunks = self._stdout.feed(data) if data else []
            for chunk in chunks + (self._stdout.close(finished=False) if final else []):
                self._join.add(source, source, chunk)
        except AdapterError as error:
            self._stdout_is_open = False
            self._note_error(source, source, error)
        if final:
            self._stdout_is_open = False

    def _note_error(self, path: Path, source: Path, error: AdapterError) -> None:
        """Keeps an error to be raised, unless its file is not needed or a wildcard caught it."""
        self._errors[path] = error
        if self._join.can_skip(source):
            return
        named = not any(map(glob.has_magic, self._patterns))
        if named or self._join.uses(source) or path.suffix == ".csv":
            self._unreported.append(error)
