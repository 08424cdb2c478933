"""The files that patterns match, and the source of rows that each is a part of."""

import contextlib
import glob
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from adapters.adapter import STDOUT
from adapters.formats import Chunk, FilePlace, Unfinished, WholeFormat
from adapters.reading.held import HeldFile
from adapters.reading.text import GrowingFile, Stamp
from adapters.registry import adapters, whole_formats
from adapters.rows import AdapterError, Frames, LeftOut
from adapters.tables.settings import UNSTATED, TableSettings

_HEAD = 512  # bytes by which a file is placed
_SHORTEST_HEAD = 8  # of a format that is read whole
_TEMPORARY = (".tmp", ".part", ".partial", "~")  # about to be renamed


@dataclass(frozen=True)
class ReadContext:
    """The settings and the readers of series that all the files of one run share."""

    time_column: str | None
    frames: Frames = field(default_factory=Frames)
    patterns: Sequence[str] = ()
    table: TableSettings = UNSTATED
    series: dict[Path, WholeFormat] = field(default_factory=dict)  # by source


def matching(folder: Path, patterns: Sequence[str]) -> list[Path]:
    """The files that the patterns match, and those that a solver wrote in their place."""
    found = dict.fromkeys(_glob(folder, patterns))
    variants = [
        variant
        for adapter in adapters()
        for pattern in patterns
        for variant in adapter.variants(pattern)
    ]
    for path in _glob(folder, variants):
        with contextlib.suppress(OSError):  # it has gone since the search
            if path not in found and _place(path, _head(path)).source in found:
                found[path] = None
    return list(found)


class OutputFile:
    """One file of any format, read from where the last read ended."""

    def __init__(self, path: Path, context: ReadContext) -> None:
        self.path = path
        self.place = FilePlace(path)
        self.followed = False  # the run has begun a later file of the same source
        self._context = context
        self._text = GrowingFile(path, context.time_column, context.table)
        self._whole: WholeFormat | None = None
        self._identified = False
        self._is_earlier = False  # it is as an earlier run left it
        self._last_read: Stamp | None = None
        self._awaits_closing = False

    @property
    def grows(self) -> bool:
        """Whether it is text that is read as it grows, and not a file that is read whole."""
        return self._whole is None

    @property
    def untouched(self) -> bool:
        """Whether this run has yet to write enough of it to tell its format."""
        return not self._identified

    def skip_existing(self) -> None:
        """Takes what the file holds now as an earlier run's."""
        self._last_read = Stamp.of(self.path.stat())
        self._text.skip_existing()
        self._is_earlier = True

    @property
    def held(self) -> HeldFile | None:
        return self._text.held

    @property
    def can_be_held(self) -> bool:
        """Whether it is this run's, and is text or may turn out to be."""
        return self.grows and not self._is_earlier

    def hold(self, run_folder: Path | None) -> None:
        """Keeps hold of it, so that a move or a deletion loses no row. None lets go of it."""
        self._text.hold(run_folder)

    def copy_new_text(self) -> None:
        self._text.copy_new_text()

    def identify(self, final: bool, is_gone: bool = False) -> bool:
        """Finds the file's kind and place, once it has changed and has enough bytes to tell."""
        if self._identified:
            return True
        path = self.held.path if is_gone and self.held else self.path
        stamp, context = Stamp.of(path.stat()), self._context
        if stamp == self._last_read:
            return False
        self._is_earlier = False
        if self._last_read and stamp.size < self._last_read.size:
            # Nothing is left of the earlier run.
            self._text = GrowingFile(self.path, context.time_column, context.table)
            self._last_read = None
        head = _head(path)
        kind = next((kind for kind in whole_formats() if kind.claims(self.path, head)), None)
        if kind:
            self.place = kind.place(self.path)
            new = kind(context.time_column, context.frames)
            self._whole = context.series.setdefault(self.place.source, new)
        elif not final and _too_short_to_tell(head):
            return False
        else:
            self.place = _place(self.path, head)
        self._identified = True
        return True

    def read(self, final: bool, finished: bool) -> Iterator[Chunk]:
        """The chunks that are new since the last read.

        `final` says that this read is the last, and `finished` that no stop or crash cut the file
        short.
        """
        if self._whole:
            return self._read_whole(self._whole, final, finished)
        return filter(self._is_wanted, self._read_text(final, finished))

    def table(self) -> Iterator[Chunk]:
        """The finished file by itself, and not as a part of a run."""
        return self._whole.table(self.path) if self._whole else self._read_text(True, True)

    def left_out(self) -> list[LeftOut]:
        """The lines so far that look like rows, and that its parser has not taken."""
        return self._text.left_out()

    def _is_wanted(self, chunk: Chunk) -> bool:
        patterns = self._context.patterns
        return not any(
            adapter.matched_by_accident(chunk.format, self.path, patterns) for adapter in adapters()
        )

    def _read_text(self, final: bool, finished: bool) -> Iterator[Chunk]:
        yield from self._text.read()
        if final:
            yield from self._text.close(finished)

    def _read_whole(self, whole: WholeFormat, final: bool, finished: bool) -> Iterator[Chunk]:
        stamp = Stamp.of(self.path.stat())
        closed = final or self.followed  # the solver will write no more of it
        if stamp == self._last_read and not (closed and self._awaits_closing):
            return
        self._last_read, self._awaits_closing = stamp, False
        try:
            if closed:
                yield from whole.read_closed(self.path, last=not self.followed)
            else:
                yield from whole.read(self.path)
        except Unfinished:
            self._awaits_closing = not closed
            if finished:
                raise


def in_order(files: Sequence[OutputFile]) -> list[OutputFile]:
    """The files in the order of their starts. Each learns whether a later one follows it."""
    ordered = sorted(files, key=lambda file: (file.place.start, file.place.attempt))
    latest = {file.place.source: file.place.start for file in ordered}
    for file in ordered:
        file.followed = file.place.start < latest[file.place.source]
    return ordered


def identified(paths: Sequence[Path], context: ReadContext) -> list[OutputFile]:
    """The files in the order of their starts. Of those with one start, only the last attempt."""
    files = [OutputFile(path, context) for path in paths]
    for file in files:
        try:
            file.identify(final=True)
        except OSError as error:
            raise unreadable(file.path, error) from None
    last_attempts = {(file.place.source, file.place.start): file for file in in_order(files)}
    return list(last_attempts.values())


def checked_io(file: OutputFile, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    try:
        yield from chunks
    except OSError as error:
        raise unreadable(file.path, error) from None


def unreadable(path: Path, error: OSError) -> AdapterError:
    return AdapterError(f"{path}: {error.strerror or error}; check the path and its permissions")


def _glob(folder: Path, patterns: Sequence[str]) -> list[Path]:
    """Unlike Path.glob, glob.glob takes absolute patterns and passes over hidden files."""
    found = (
        folder / name
        for pattern in patterns
        if pattern != STDOUT
        for name in sorted(glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207
        if name == pattern or not name.endswith(_TEMPORARY)
    )
    return [path for path in dict.fromkeys(found) if path.is_file()]


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD)


def _place(path: Path, head: bytes) -> FilePlace:
    places = (adapter.place(path, head) for adapter in adapters())
    return next(filter(None, places), FilePlace(path))


def _too_short_to_tell(head: bytes) -> bool:
    return len(head) < _SHORTEST_HEAD or (len(head) < _HEAD and b"\n" not in head)
