"""The files that patterns match, and the source of rows that each is a part of."""

import glob
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from adapters.adapter import STDOUT, Place
from adapters.formats import Chunk, Unfinished, WholeFormat
from adapters.registry import adapters, whole_formats
from adapters.rows import AdapterError
from adapters.tail import Stamp, Tail

_HEAD = 512  # bytes by which a file is placed
_SHORTEST_HEAD = 8  # of a format that is read whole
_NUMBERED = re.compile(r"(.*?)(\d+(?:\.\d+)?)((?:\.[A-Za-z]\w*)*)")
_TEMPORARY = (".tmp", ".part", ".partial", "~")  # about to be renamed

Series = dict[Path, WholeFormat]  # by source


def matching(folder: Path, patterns: Sequence[str]) -> list[Path]:
    """Unlike Path.glob, glob.glob takes absolute patterns and passes over hidden files."""
    found = (
        folder / name
        for pattern in patterns
        if pattern != STDOUT
        for name in sorted(glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207
        if name == pattern or not name.endswith(_TEMPORARY)
    )
    return [path for path in dict.fromkeys(found) if path.is_file()]


class File:
    """One file of any format, read from where the last read ended."""

    def __init__(self, path: Path, time_column: str | None, series: Series) -> None:
        self.path = path
        self.place = Place(path)
        self._time_column = time_column
        self._series = series
        self._tail = Tail(path, time_column)
        self._whole: WholeFormat | None = None
        self._identified = False
        self._last_read: Stamp | None = None

    @property
    def grows(self) -> bool:
        return self._whole is None

    @property
    def untouched(self) -> bool:
        return not self._identified

    def skip_existing(self) -> None:
        self._last_read = Stamp.of(self.path.stat())
        self._tail.skip_existing()

    def identify(self, final: bool) -> bool:
        """Finds the file's kind and place, once it has changed and has enough bytes to tell."""
        if self._identified:
            return True
        stamp = Stamp.of(self.path.stat())
        if stamp == self._last_read:
            return False
        if self._last_read and stamp.size < self._last_read.size:
            self._tail = Tail(self.path, self._time_column)  # nothing is left of the earlier run
        with self.path.open("rb") as file:
            head = file.read(_HEAD)
        kind = next((kind for kind in whole_formats() if kind.claims(self.path, head)), None)
        if kind:
            self.place = _frame_place(self.path)
            self._whole = self._series.setdefault(self.place.source, kind(self._time_column))
        elif not final and _too_short_to_tell(head):
            return False
        else:
            places = (adapter.place(self.path, head) for adapter in adapters())
            self.place = next(filter(None, places), self.place)
        self._identified = True
        return True

    def read(self, final: bool, finished: bool) -> Iterator[Chunk]:
        """`final`: for the last time. `finished`: it was not cut short by a stop or a crash."""
        if self._whole is None:
            yield from self._tail.read()
            if final:
                yield from self._tail.close(finished)
        elif (stamp := Stamp.of(self.path.stat())) != self._last_read:
            self._last_read = stamp
            try:
                yield from self._whole.read(self.path)
            except Unfinished:
                if finished:
                    raise


def unreadable(path: Path, error: OSError) -> AdapterError:
    return AdapterError(f"{path}: {error.strerror or error}; check the path and its permissions")


def _too_short_to_tell(head: bytes) -> bool:
    return len(head) < _SHORTEST_HEAD or (len(head) < _HEAD and b"\n" not in head)


def _frame_place(path: Path) -> Place:
    numbered = _NUMBERED.fullmatch(path.name)
    if not numbered:
        return Place(path)
    base, number, ending = numbered.groups()
    return Place(path.with_name(f"{base}*{ending}"), float(number))
