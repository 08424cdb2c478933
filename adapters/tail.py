"""Following one file as it grows, is rewritten or is replaced."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from adapters.formats import Chunk
from adapters.stream import Stream

_PIECE = 1 << 19  # bytes
_SAMPLE = 4096  # bytes at each end of what was read, which an append leaves as they were
_COARSEST_CLOCK = 2.0  # seconds; within this, a file can change and keep its time stamp
CLOCK_TICK = 0.02  # seconds; local file systems stamp files at least this finely


class Stamp(NamedTuple):
    inode: int
    size: int
    modified: int  # nanoseconds

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_ino, status.st_size, status.st_mtime_ns)

    def age(self) -> float:
        return time.time() - self.modified / 1e9


class Tail:
    """The file is opened for each read: held open on NFS, it would make `rm -r` fail."""

    def __init__(self, path: Path, time_column: str | None) -> None:
        self._path = path
        self._time_column = time_column
        self._stream: Stream | None = None  # None until the first new byte
        self._stamp: Stamp | None = None
        self._offset = 0
        self._sample = (b"", b"")

    def skip_existing(self) -> None:
        """Takes what the file holds now as an earlier run's."""
        with self._path.open("rb", buffering=0) as file:
            self._stamp = Stamp.of(os.fstat(file.fileno()))
            self._offset = self._stamp.size
            self._sample = self._sample_of(file)

    def read(self) -> Iterator[Chunk]:
        stamp = Stamp.of(self._path.stat())
        if stamp == self._stamp and abs(stamp.age()) > _COARSEST_CLOCK:
            return
        with self._path.open("rb", buffering=0) as file:
            stamp = self._settled_stamp(file)
            if self._was_rewritten(file, stamp):
                self._stream, self._offset, self._sample = None, 0, (b"", b"")
            self._stamp = stamp
            if stamp.size > self._offset:
                yield from self._read_new(file, stamp.size)

    def close(self, finished: bool) -> list[Chunk]:
        stream, self._stream = self._stream, None
        return stream.close(finished) if stream else []

    def _settled_stamp(self, file: BinaryIO) -> Stamp:
        stamp = Stamp.of(os.fstat(file.fileno()))
        if self._stamp and stamp != self._stamp and stamp.size == self._offset > 0:
            time.sleep(CLOCK_TICK)  # an append sets the time first and the size after
            return Stamp.of(os.fstat(file.fileno()))
        return stamp

    def _was_rewritten(self, file: BinaryIO, stamp: Stamp) -> bool:
        if self._stamp is None:
            return False
        return (
            stamp.inode != self._stamp.inode
            or (stamp != self._stamp and stamp.size <= self._offset)
            or self._sample_of(file) != self._sample
        )

    def _read_new(self, file: BinaryIO, size: int) -> Iterator[Chunk]:
        if self._stream is None:
            self._stream = self._stream_after_old_rows(file)
        for piece in _pieces(file, self._offset, size):
            head, tail = self._sample
            self._sample = (head + piece[:_SAMPLE])[:_SAMPLE], (tail + piece[-_SAMPLE:])[-_SAMPLE:]
            self._offset += len(piece)
            yield from self._stream.feed(piece)

    def _stream_after_old_rows(self, file: BinaryIO) -> Stream:
        stream = Stream(str(self._path), self._time_column)
        if self._offset:
            for piece in _pieces(file, 0, self._offset):
                stream.feed(piece)
            stream.forget()
        return stream

    def _sample_of(self, file: BinaryIO) -> tuple[bytes, bytes]:
        length = min(self._offset, _SAMPLE)
        head, tail = (os.pread(file.fileno(), length, at) for at in (0, self._offset - length))
        return head, tail


def _pieces(file: BinaryIO, start: int, end: int) -> Iterator[bytes]:
    while start < end and (piece := os.pread(file.fileno(), min(_PIECE, end - start), start)):
        start += len(piece)
        yield piece
