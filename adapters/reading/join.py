"""Finding the wanted columns among the sources, and joining them on the times that they share."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from adapters.cells import what_it_counts
from adapters.formats import Chunk, Frame
from adapters.reading.source import RowBatch, Source, listing, spellings
from adapters.registry import frame_clocks
from adapters.rows import Frames, MissingColumn, Rows

_ROUNDING = 5e-6  # of a time printed with six digits, OpenFOAM's default


class Join:
    """A row is given once. So after a restart, new rows are never joined with old ones."""

    def __init__(
        self,
        where: str,
        wanted: Sequence[str],
        time_column: str | None,
        frames: Frames,
        first_wins: bool = False,
    ) -> None:
        self._where = where
        self._wanted = list(dict.fromkeys(wanted))
        self._time_column = time_column
        self._first_wins = first_wins
        self._tracks: dict[Path, Source] = {}
        self._winner: Source | None = None
        self._refused = False
        self._clocks = {kind: kind(frames) for kind in frame_clocks()}
        self._frames_need_times = False

    def add(self, source: Path, path: Path, chunk: Chunk) -> None:
        for clock in self._clocks.values():
            clock.note(source, chunk)
        self._track(source, path, chunk.header_only() if chunk.clock else chunk)
        if chunk.clock and self.uses(source):
            self._frames_need_times = True
            self._clocks[chunk.clock].hold(Frame(source, path, chunk))

    def uses(self, source: Path) -> bool:
        track = self._tracks.get(source)
        return bool(track and track.held and not self._has_lost(source))

    def passes_over(self, source: Path) -> bool:
        """Whether the source need not be read. Any may yet give the frames their times."""
        return self._refused or (self._has_lost(source) and not self._frames_need_times)

    def rows(self, final: bool = False) -> Rows | None:
        """The rows that have become complete since the last call."""
        for clock in self._clocks.values():
            for frame in clock.release(final):
                self._track(frame.source, frame.path, frame.chunk)
        tracks = self._chosen()
        if not tracks or not all(track.batches for track in tracks):
            return None
        clash = self.axis_clash()
        if clash:
            self._refused = True
            raise MissingColumn(clash)
        batches = [track.drain() for track in tracks]
        if len(batches) > 1:
            batches = _shared(tracks, batches)
        if not len(batches[0].times):
            return None
        values = {name: column for batch in batches for name, column in batch.values.items()}
        return Rows(
            batches[0].times,
            {name: values[name] for name in self._wanted},
            block=int(max(batch.blocks[-1] for batch in batches)) or None,
            steady=all(track.steady for track in tracks),
            mask=next((track.mask for track in tracks if track.mask is not None), None),
            time_column=tracks[0].axis or "",
        )

    def has_headers(self) -> bool:
        return bool(self._tracks)

    def missing(self) -> str | None:
        """What is wrong with the names, by the headers seen so far."""
        if not self._tracks or self._winner:
            return None
        absent = [name for name in self._wanted if not self._holders(name)]
        if absent:
            return (
                f"{self._where}: there is no column {' or '.join(map(repr, absent))}; "
                f"name one of those found: {listing(self._spellings().values())}"
            )
        for track in self._tracks.values():
            if track.untimed:
                return no_time(track.source, self._time_column, list(track.names))
        return None

    def ambiguity(self) -> str | None:
        for name in [] if self._winner else self._wanted:
            if len(holders := [track.source for track in self._holders(name)]) > 1:
                ways = [
                    way
                    for (source, column), way in self._spellings().items()
                    if source in holders and f":{name}".casefold().endswith(f":{column}".casefold())
                ]
                return (
                    f"{self._where}: column {name!r} is in {len(holders)} files; "
                    f"write one of {listing(ways)}"
                )
        return None

    def axis_clash(self) -> str | None:
        """Step 2 and the time 2.0 are not one row."""
        tracks = [self._winner] if self._winner else self._tracks.values()
        kinds = {what_it_counts(track.axis): track for track in tracks if track.axis}
        if len(kinds) < 2:
            return None
        axes = " and ".join(f"{track.source} in {track.axis!r}" for track in kinds.values())
        return (
            f"{self._where}: the files count differently, {axes}; set time.column in study.yaml "
            "to a column that they all have"
        )

    def untimed_frames(self) -> str | None:
        problems = (clock.why_no_times() for clock in self._clocks.values())
        return next(filter(None, problems), None)

    def _track(self, source: Path, path: Path, chunk: Chunk) -> None:
        if self._has_lost(source):
            return
        if source not in self._tracks:
            self._tracks[source] = Source(source, self._wanted)
        track = self._tracks[source]
        track.add(chunk, path)
        if self._first_wins and track.batches and len(track.held) == len(self._wanted):
            self._winner = track

    def _has_lost(self, source: Path) -> bool:
        return self._refused or (self._winner is not None and self._winner.source != source)

    def _holders(self, name: str) -> list[Source]:
        return [track for track in self._tracks.values() if name in track.held]

    def _spellings(self) -> dict[tuple[Path, str], str]:
        return spellings({source: track.names for source, track in self._tracks.items()})

    def _chosen(self) -> list[Source]:
        if self._winner:
            return [self._winner]
        if self._refused or not all(map(self._holders, self._wanted)):
            return []
        ambiguity = self.ambiguity()
        if ambiguity:
            if self._first_wins:  # a source with every column may yet give its first row
                return []
            self._refused = True
            raise MissingColumn(ambiguity)
        return list(dict.fromkeys(self._holders(name)[0] for name in self._wanted))


def no_time(path: Path, time_column: str | None, names: Sequence[str]) -> str:
    fault = f"there is no column {time_column!r}" if time_column else "no column is plainly a time"
    return f"{path}: {fault}; set time.column in study.yaml to one of {listing(names)}"


def _shared(tracks: list[Source], batches: list[RowBatch]) -> list[RowBatch]:
    """Each part's rows at the times that all have. Rows that may yet be matched go back."""
    reached = min(batch.times[-1] if len(batch.times) else -np.inf for batch in batches)
    matches = np.array(
        [_matching(batches[0], batch) for batch in batches]
    )  # part, row of the first
    matches = matches[:, (matches >= 0).all(axis=0)]
    for track, batch, rows in zip(tracks, batches, matches, strict=True):
        start = max(int(np.searchsorted(batch.times, reached)), rows[-1] + 1 if len(rows) else 0)
        if start < len(batch.times):
            track.batches.append(batch.take(slice(start, None)))
    return [batch.take(rows) for batch, rows in zip(batches, matches, strict=True)]


def _matching(ours: RowBatch, theirs: RowBatch) -> NDArray[np.intp]:
    """For each of our rows, theirs at the same time but for rounding, or -1."""
    if not len(theirs.times):
        return np.full(len(ours.times), -1)
    nearest = np.searchsorted((theirs.times[1:] + theirs.times[:-1]) / 2, ours.times)
    gaps = np.minimum(ours.gaps, theirs.gaps[nearest])
    rounding = np.maximum(_ROUNDING * np.abs(ours.times), np.where(gaps < np.inf, gaps / 100, 0))
    close = np.abs(theirs.times[nearest] - ours.times) <= np.minimum(rounding, gaps / 4)
    whole = (ours.times % 1 == 0) & (theirs.times[nearest] % 1 == 0)  # steps are never rounded
    return np.where(close & ~(whole & (ours.times != theirs.times[nearest])), nearest, -1)
