"""Finding the wanted columns among a run's sources, and joining them on the times that they share.

A source is a file, a series of files, or standard output. A user names a column as in its header,
or as `file:column`.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from adapters.cells import find_name, usable, what_it_counts
from adapters.fields.mesh import Mesh
from adapters.formats import Chunk, HeldFrame
from adapters.left_out import Replacements, Tally
from adapters.reading.others import OtherColumns
from adapters.registry import frame_clocks
from adapters.rows import AdapterError, Array, Frames, LeftOut, MissingColumn, Rows, surviving
from adapters.tables import plain
from adapters.tables.settings import ROW, STATE_ROWS, STATE_TIME

_MOST_LISTED = 60  # columns, in one message

_OTHER_TABLE = "under a header that lacks the time or one of the study's columns"
_UNSHARED = "another file of the study's columns has no row at that time"

_ROUNDING = 5e-6  # relative, of a time printed with six digits
_LEAST_ALLOWED = 0.01  # of the gap between rows; times this close are always the same
_MOST_ALLOWED = 0.25  # of that gap; times further apart never are


@dataclass(frozen=True)
class _RowBatch:
    """Some rows of one source's wanted columns."""

    times: Array  # row
    gaps: Array  # row; since the row printed before it, or infinite
    blocks: Array  # row; 0 in a format without blocks
    values: dict[str, Array]  # by column, spelt as asked for

    def take(self, rows: NDArray[np.intp] | slice) -> "_RowBatch":
        values = {name: column[rows] for name, column in self.values.items()}
        return _RowBatch(self.times[rows], self.gaps[rows], self.blocks[rows], values)


class _SourceBuffer:
    """Collects the wanted columns of one source until the other sources have the same times."""

    def __init__(self, source: Path, wanted: Sequence[str]) -> None:
        self.source = source
        self.names: dict[str, None] = {}  # every column seen, in order
        self.axis: str | None = None  # of the last rows taken
        self.held: set[str] = set()  # the wanted columns that this source has
        self.untimed = False  # its last header had those columns and no time
        self.steady = False
        self.mask: NDArray[np.bool_] | None = None
        self.mesh: Mesh | None = None
        self.batches: list[_RowBatch] = []
        self.left_out = Tally()
        self._replacements = Replacements(self.left_out)
        self._rows_taken = self._foreign_rows = 0
        self._header: tuple[str, ...] = ()  # of the last rows taken
        self._wanted = wanted
        self._last_time = np.inf
        self._shapes: dict[str, tuple[int, ...]] = {}

    def add(self, chunk: Chunk, path: Path) -> dict[str, str] | None:
        """Takes in a chunk of the file at `path`, if it has all of this source's wanted columns.

        Gives the chunk's own name for each of those, or None if it lacks any.
        """
        self.names.update(dict.fromkeys(name for name in chunk.data if name != chunk.axis))
        columns = {}  # by the name that was asked for, the chunk's own
        for wanted in self._wanted:
            column = _column_for(wanted, (self.source, path), chunk)
            if column:
                columns[wanted] = column
        if columns.keys() - self.held:
            self.held |= columns.keys()
            self._begin_again()  # the rows so far lack a wanted column
        if columns.keys() != self.held or not columns or chunk.axis is None:
            self.left_out.add(_OTHER_TABLE, "", chunk.rows)
        if columns.keys() != self.held:
            return None
        if columns and chunk.refusal:
            self.batches = []  # they may be of several series already
            raise AdapterError(f"{path}, {chunk.refusal}")
        if columns and self._is_another_table(chunk):
            if self._rows_taken > 1:
                self._leave_out_summary(chunk, columns, path)
                return None
            self._begin_again()  # a table of one row holds a run's settings
        if columns:
            self._take(chunk, columns, path)
        return columns

    def _is_another_table(self, chunk: Chunk) -> bool:
        """Whether it has rows of a plain table that counts otherwise than the rows so far."""
        if chunk.format not in plain.FORMATS or not (chunk.rows and chunk.axis and self.axis):
            return False
        if chunk.axis == ROW:  # each table counts its own
            return tuple(chunk.data) != self._header
        return chunk.axis.casefold() != self.axis.casefold()

    def _leave_out_summary(self, chunk: Chunk, columns: Mapping[str, str], path: Path) -> None:
        """One row of another table is a run's summary. With more, it may as well be the run's."""
        self._foreign_rows += chunk.rows
        if self._foreign_rows > 1:
            raise AdapterError(
                f"{path}: two tables have {_listing(columns.values())}, one by {self.axis} and "
                f"one by {chunk.axis}; name the time as {STATE_TIME}, or the lines as {STATE_ROWS}"
            )
        self.left_out.add(_OTHER_TABLE, "", chunk.rows)

    def _begin_again(self) -> None:
        self.left_out.add(_OTHER_TABLE, "", self._rows_taken)
        self._replacements, self._rows_taken = Replacements(self.left_out), 0
        self.batches, self.axis = [], None

    def _take(self, chunk: Chunk, columns: Mapping[str, str], path: Path) -> None:
        # A table may end with another that has no time, such as a final profile.
        self.untimed = chunk.axis is None and (self.axis is None or chunk.block is not None)
        if chunk.axis is None:
            return
        times = usable(chunk.data[chunk.axis])
        if not len(times):
            return
        values = {wanted: usable(chunk.data[column]) for wanted, column in columns.items()}
        self._check_like_the_last(chunk, values, path)
        self.axis, self.steady = chunk.axis, chunk.steady
        self._replacements.add(chunk.axis, times)
        self._rows_taken += len(times)
        self._header = tuple(chunk.data)
        if chunk.mask is not None:
            self.mask = chunk.mask
        self.mesh = chunk.mesh
        gaps = np.diff(times, prepend=self._last_time)
        gaps[~(gaps > 0)] = np.inf
        self._last_time = times[-1]
        blocks = np.full(len(times), chunk.block or 0.0)
        self.batches.append(_RowBatch(times, gaps, blocks, values))

    def drain(self) -> _RowBatch:
        """Takes out the waiting rows, after later ones have replaced earlier ones."""
        batches, self.batches = self.batches, []
        whole = _RowBatch(
            np.concatenate([batch.times for batch in batches]),
            np.concatenate([batch.gaps for batch in batches]),
            np.concatenate([batch.blocks for batch in batches]),
            {name: np.concatenate([batch.values[name] for batch in batches]) for name in self.held},
        )
        rows = surviving(whole.times)
        return whole if len(rows) == len(whole.times) else whole.take(rows)

    def note_unshared(self, times: Array) -> None:
        """Counts rows that will never be joined with those of the other sources."""
        if len(times):
            self.left_out.add(_UNSHARED, f"{self.axis} {times[0]:g}", len(times))

    def _check_like_the_last(self, chunk: Chunk, values: dict[str, Array], path: Path) -> None:
        if chunk.block and self.axis not in (None, chunk.axis):
            raise AdapterError(
                f"{path}: block {chunk.block} counts in {chunk.axis} and the one before in "
                f"{self.axis}; name one of them as time.column in study.yaml"
            )
        for name, column in values.items():
            if self._shapes.setdefault(name, column.shape[1:]) != column.shape[1:]:
                raise AdapterError(
                    f"{path}: {name} has shape {column.shape[1:]}, after {self._shapes[name]}; "
                    "write every frame on the same grid"
                )


def _column_for(wanted: str, paths: Sequence[Path], chunk: Chunk) -> str | None:
    """The chunk's column that `wanted` names. `paths` are its source's and its file's."""
    candidates = _readings(wanted, paths)
    for name in candidates:
        if name in chunk.data:
            return name
    if chunk.any_case:
        names = [name for name in chunk.data if name != chunk.axis]  # T is not t
        return next(filter(None, (find_name(name, names) for name in candidates)), None)
    return None


def _readings(wanted: str, paths: Sequence[Path]) -> list[str]:
    """The names that `wanted` may stand for in these files: itself, or what follows `file:`."""
    return [wanted] + [
        wanted[i + 1 :]
        for i, letter in enumerate(wanted)
        if letter == ":" and any(_is_part(wanted[:i], path) for path in paths)
    ]


def find_column(wanted: str, columns: Sequence[tuple[str, str]]) -> int | None:
    """Which of these sources and names `wanted` means, if it is only one.

    Letter case is ignored where that is the only way to find any.
    """
    folded = wanted.casefold()
    exact, alike = [], []
    for place, (source, name) in enumerate(columns):
        if folded.endswith(name.casefold()):
            readings = _readings(wanted, [Path(source)])
            if name in readings:
                exact.append(place)
            elif find_name(name, readings):
                alike.append(place)
    found = exact or alike
    return found[0] if len(found) == 1 else None


def spellings(found: Mapping[Path, Collection[str]]) -> dict[tuple[Path, str], str]:
    """The shortest way to write each column of each source that names no other."""
    holders: dict[str, list[Path]] = {}
    for source, names in found.items():
        for name in names:
            holders.setdefault(name, []).append(source)
    return {
        (source, name): _spelling(name, source, holders[name], len(found) > 1)
        for source, names in found.items()
        for name in names
    }


def _listing(names: Collection[str]) -> str:
    """The names as a message lists them."""
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(list(names)[:_MOST_LISTED]) + more


def _spelling(name: str, source: Path, holders: list[Path], several: bool) -> str:
    others = [other for other in holders if other != source]
    if not others and not (several and name[:1].isdigit()):  # probe 0, but of which field?
        return name
    for length in range(1, len(source.parts) + 1):
        part = "/".join(source.parts[-length:])
        if not any(_is_part(part, other) for other in others):
            return f"{part}:{name}"
    return f"{source}:{name}"


def _is_part(part: str, path: Path) -> bool:
    """Whether `part` is one or more whole names within the path, with or without its suffix."""
    return any(f"/{part.strip('/')}/" in f"/{whole}/" for whole in (path, path.parent / path.stem))


class Join:
    """Merges the chunks of a run's sources into rows of the wanted columns.

    A row is given once. So after a restart, new rows are never joined with old ones. With
    `first_complete_wins`, the first source to give a row of every column is the only one used.
    `others` is shown every chunk.
    """

    def __init__(
        self,
        where: str,
        wanted: Sequence[str],
        time_column: str | None,
        frames: Frames,
        first_complete_wins: bool = False,
        others: OtherColumns | None = None,
    ) -> None:
        self._others = others
        self._where = where
        self._wanted = list(dict.fromkeys(wanted))
        self._time_column = time_column
        self._first_complete_wins = first_complete_wins
        self._buffers: dict[Path, _SourceBuffer] = {}
        self._only_source: _SourceBuffer | None = None
        self._last_chosen: list[_SourceBuffer] = []
        self._refused = False  # an error has been raised, after which there are no more rows
        self._clocks = {kind: kind(frames) for kind in frame_clocks()}
        self.frame_counter = ""  # the column of the steps, once a frame has needed a time

    def add(self, source: Path, path: Path, chunk: Chunk) -> None:
        """Takes in a chunk of the file at `path`, which belongs to `source`."""
        for clock in self._clocks.values():
            clock.note(source, chunk)
        self._store(source, path, chunk.header_only() if chunk.clock else chunk)
        if chunk.clock and self.uses(source):
            self.frame_counter = chunk.axis or ""
            self._clocks[chunk.clock].hold(HeldFrame(source, path, chunk))

    def uses(self, source: Path) -> bool:
        """Whether any of the wanted columns comes from this source."""
        buffer = self._buffers.get(source)
        has_columns = bool(buffer and buffer.held and not buffer.untimed)
        return has_columns and not self._is_ruled_out(source)

    def can_skip(self, source: Path) -> bool:
        """Whether the source need not be read. Any source may yet give frames their times."""
        return self._refused or (self._is_ruled_out(source) and not self.frame_counter)

    def rows(self, final: bool = False) -> Rows | None:
        """The rows that have become complete since the last call."""
        for clock in self._clocks.values():
            for frame in clock.release(final):
                self._store(frame.source, frame.path, frame.chunk)
        buffers = self._chosen()
        if not buffers or not all(buffer.batches for buffer in buffers):
            return None
        clash = self.axis_clash()
        if clash:
            self._refused = True
            raise MissingColumn(clash)
        batches = [buffer.drain() for buffer in buffers]
        if len(batches) > 1:
            batches = _shared(buffers, batches)
        if not len(batches[0].times):
            return None
        values = {name: column for batch in batches for name, column in batch.values.items()}
        return Rows(
            batches[0].times,
            {name: values[name] for name in self._wanted},
            block=int(max(batch.blocks[-1] for batch in batches)) or None,
            steady=all(buffer.steady for buffer in buffers),
            mask=next((buffer.mask for buffer in buffers if buffer.mask is not None), None),
            time_column=buffers[0].axis or "",
            mesh=buffers[0].mesh if len(buffers) == 1 else None,
        )

    def left_out(self, final: bool) -> list[LeftOut]:
        """The rows of the sources in use that were not given. `final` counts those that wait."""
        found = []
        for source, buffer in self._buffers.items():
            if self.uses(source):
                if final and buffer.batches:
                    buffer.note_unshared(buffer.drain().times)
                found += buffer.left_out.of(source)
        return found

    def has_headers(self) -> bool:
        return bool(self._buffers)

    def missing(self) -> str | None:
        """What is wrong with the names, by the headers seen so far."""
        if not self._buffers or self._only_source:
            return None
        absent = [name for name in self._wanted if not self._holders(name)]
        if absent:
            return (
                f"{self._where}: there is no column {' or '.join(map(repr, absent))}; "
                f"name one of those found: {_listing(self._spellings().values())}"
            )
        for buffer in (buffer for name in self._wanted for buffer in self._holders(name)):
            if buffer.untimed:
                return no_time(buffer.source, self._time_column, list(buffer.names))
        return None

    def ambiguity(self) -> str | None:
        """A message if a wanted column is in several sources."""
        if self._only_source:
            return None
        for name in self._wanted:
            holders = [buffer.source for buffer in self._holders(name)]
            if len(holders) > 1:
                choices = [
                    spelling
                    for (source, column), spelling in self._spellings().items()
                    if source in holders and f":{name}".casefold().endswith(f":{column}".casefold())
                ]
                return (
                    f"{self._where}: column {name!r} is in {len(holders)} files; "
                    f"write one of {_listing(choices)}"
                )
        return None

    def axis_clash(self) -> str | None:
        """A message if the sources count differently: step 2 and the time 2.0 are not one row."""
        buffers = [self._only_source] if self._only_source else self._buffers.values()
        kinds = {what_it_counts(buffer.axis): buffer for buffer in buffers if buffer.axis}
        if len(kinds) < 2:
            return None
        axes = " and ".join(f"{buffer.source} in {buffer.axis!r}" for buffer in kinds.values())
        return (
            f"{self._where}: the files count differently, {axes}; set time.column in study.yaml "
            "to a column that they all have"
        )

    def untimed_frames(self) -> str | None:
        """A message if there are frames, and the time of none could be found."""
        problems = (clock.why_no_times() for clock in self._clocks.values())
        return next(filter(None, problems), None)

    def _store(self, source: Path, path: Path, chunk: Chunk) -> None:
        if self._is_ruled_out(source):
            if self._others:
                self._others.add(source, chunk, {})
            return
        if source not in self._buffers:
            self._buffers[source] = _SourceBuffer(source, self._wanted)
        buffer = self._buffers[source]
        columns = buffer.add(chunk, path)
        if self._others and columns is not None:
            self._others.add(source, chunk, columns)
        if self._first_complete_wins and buffer.batches and len(buffer.held) == len(self._wanted):
            self._only_source = buffer
            if self._others:
                self._others.prefer(source)

    def _is_ruled_out(self, source: Path) -> bool:
        return self._refused or (
            self._only_source is not None and self._only_source.source != source
        )

    def _holders(self, name: str) -> list[_SourceBuffer]:
        """The sources with this column. One with no time, such as a profile, counts only alone."""
        holders = [buffer for buffer in self._buffers.values() if name in buffer.held]
        return [buffer for buffer in holders if not buffer.untimed] or holders[:1]

    def _spellings(self) -> dict[tuple[Path, str], str]:
        return spellings({source: buffer.names for source, buffer in self._buffers.items()})

    def _chosen(self) -> list[_SourceBuffer]:
        """The sources that give the rows; none until each column has exactly one."""
        if self._only_source:
            return [self._only_source]
        if self._refused or not all(map(self._holders, self._wanted)):
            return []
        ambiguity = self.ambiguity()
        if ambiguity:
            if self._first_complete_wins:  # a source with every column may yet give its first row
                return []
            before, self._last_chosen = self._last_chosen, []
            if before and all(buffer.batches for buffer in before):
                return before  # their last rows, in case a script has copied their files
            self._refused = True
            raise MissingColumn(ambiguity)
        self._last_chosen = list(dict.fromkeys(self._holders(name)[0] for name in self._wanted))
        return self._last_chosen


def no_time(path: Path, time_column: str | None, names: Sequence[str]) -> str:
    """The message for a file whose time column cannot be found."""
    error = f"there is no column {time_column!r}" if time_column else "no column is plainly a time"
    return f"{path}: {error}; name it as {STATE_TIME}: one of {_listing(names)}"


def _shared(buffers: list[_SourceBuffer], batches: list[_RowBatch]) -> list[_RowBatch]:
    """Each batch's rows at the times that all have. Rows that may yet be matched go back."""
    reached = min(batch.times[-1] if len(batch.times) else -np.inf for batch in batches)
    matches = np.array([_matching(batches[0], batch) for batch in batches])  # batch, row
    matches = matches[:, (matches >= 0).all(axis=0)]
    for buffer, batch, rows in zip(buffers, batches, matches, strict=True):
        first_unmatched = rows[-1] + 1 if len(rows) else 0
        start = max(int(np.searchsorted(batch.times, reached)), first_unmatched)
        buffer.note_unshared(np.delete(batch.times[:start], rows))
        if start < len(batch.times):
            buffer.batches.append(batch.take(slice(start, None)))
    return [batch.take(rows) for batch, rows in zip(batches, matches, strict=True)]


def matching_rows(ours: Array, theirs: Array) -> NDArray[np.intp]:
    """For each of our times, the place of theirs that is the same but for rounding, or -1."""

    def batch(times: Array) -> _RowBatch:
        return _RowBatch(times, np.diff(times, prepend=-np.inf), np.zeros(len(times)), {})

    return _matching(batch(ours), batch(theirs))


def _matching(ours: _RowBatch, theirs: _RowBatch) -> NDArray[np.intp]:
    """For each of our rows, theirs at the same time but for rounding, or -1."""
    if not len(theirs.times):
        return np.full(len(ours.times), -1)
    midpoints = (theirs.times[1:] + theirs.times[:-1]) / 2
    nearest = np.searchsorted(midpoints, ours.times)
    their_times = theirs.times[nearest]
    gaps = np.minimum(ours.gaps, theirs.gaps[nearest])
    least_allowed = np.where(gaps < np.inf, _LEAST_ALLOWED * gaps, 0)
    allowed = np.maximum(_ROUNDING * np.abs(ours.times), least_allowed)
    close = np.abs(their_times - ours.times) <= np.minimum(allowed, _MOST_ALLOWED * gaps)
    both_whole = (ours.times % 1 == 0) & (their_times % 1 == 0)
    different_steps = both_whole & (ours.times != their_times)  # steps are never rounded
    return np.where(close & ~different_steps, nearest, -1)
