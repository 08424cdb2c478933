"""Following text as it grows, and parsing it in whichever format it turns out to have."""

import codecs
import contextlib
import io
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from adapters import limits
from adapters.formats import BadLine, Chunk, Parser
from adapters.left_out import Tally
from adapters.reading.held import HeldFile, identity
from adapters.registry import text_formats
from adapters.rows import AdapterError, LeftOut
from adapters.tables.plain import TableParser
from adapters.tables.settings import TableSettings

_UNCLAIMED_LINES = 5_000  # after these, the text can only be a plain table


_PIECE = 1 << 19  # bytes
_COPIED_PIECE = 1 << 16  # bytes
_SAMPLE = 4096  # bytes at each end of what was read, which an append leaves as they were
_COARSEST_CLOCK = 2.0  # seconds; within this, a file can change and keep its time stamp
CLOCK_TICK = 0.02  # seconds; local file systems stamp files at least this finely


class TextStream:
    """Turns bytes, cut anywhere, into chunks of rows.

    The format is that of the first parser to claim a line. Lines are held until then.
    """

    def __init__(
        self, name: str, time_column: str | None, table: TableSettings, mixed: bool = False
    ) -> None:
        self._name = name
        self._mixed = mixed
        self._candidates = [parser(time_column, mixed) for parser in text_formats()]
        self._candidates.append(TableParser(time_column, mixed, table))
        self._parser: Parser | None = None
        self._decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder("utf-8-sig")("replace"), translate=True
        )
        self._held: list[str] = []
        self._seen: list[str] = []  # the held lines that are not blank, stripped
        self._partial = ""
        self._skip_line = False
        self._line_count = 0

    def feed(self, data: bytes) -> list[Chunk]:
        """The chunks that these further bytes complete."""
        if not self._mixed and b"\0" in data:
            raise AdapterError(f"{self._name}: it is not UTF-8 text; save it as CSV in UTF-8")
        return self._parse(self._lines(self._decoder.decode(data)))

    def close(self, finished: bool) -> list[Chunk]:
        """Ends the text. Only a finished plain table may lack its last newline."""
        chunks = self._parse(self._lines(self._decoder.decode(b"", final=True)))
        parser = self._parser or self._candidates[-1]
        last = [self._partial] if finished and not parser.needs_last_newline else []
        return chunks + self._run(parser, self._held + last, final=True)

    def forget(self) -> None:
        """Takes all that was fed so far as an earlier run's, with the line that it broke off in."""
        self._parse(self._lines(self._decoder.decode(b"", final=True)))
        self._skip_line = bool(self._partial)
        if self._parser:
            self._parser.forget()
            self._parser.left_out = Tally()

    def left_out(self) -> list[LeftOut]:
        return (self._parser or self._candidates[-1]).left_out.of(self._name)

    def _lines(self, text: str) -> list[str]:
        lines = (self._partial + text).split("\n")
        if len(self._partial) + len(text) > limits.LINE_LENGTH:
            self._check_lengths(lines)
        self._partial = lines.pop()
        self._line_count += len(lines)
        if self._skip_line and lines:
            lines[0], self._skip_line = "", False
        return lines

    def _check_lengths(self, lines: list[str]) -> None:
        longest = max(lines, key=len)
        if len(longest) > limits.LINE_LENGTH:
            raise AdapterError(
                f"{self._name}, line {self._line_count + lines.index(longest) + 1}: it is longer "
                f"than the limit of {limits.LINE_LENGTH:,} characters; write one row to a line"
            )

    def _parse(self, lines: list[str]) -> list[Chunk]:
        if self._parser is None:
            self._held += lines
            self._parser = self._recognise(lines)
            if self._parser is None:
                return []
            lines, self._held, self._seen = self._held, [], []
        return self._run(self._parser, lines)

    def _recognise(self, lines: list[str]) -> Parser | None:
        for line in filter(str.strip, lines):
            for parser in self._candidates:
                parser.unstripped = line
                try:
                    if parser.claims(line.strip(" "), self._seen):
                        return parser
                except BadLine:
                    return parser  # which will meet the fault again, and know its line
            self._seen.append(line.strip(" "))
            if len(self._seen) > _UNCLAIMED_LINES:
                return self._candidates[-1]
        return None

    def _run(self, parser: Parser, lines: list[str], final: bool = False) -> list[Chunk]:
        try:
            return parser.parse(lines, final)
        except BadLine as error:
            raise AdapterError(f"{self._name}, line {parser.line_number}: {error}") from None


class Stamp(NamedTuple):
    """What the file system says of a file, by which a change to it is noticed."""

    inode: int
    size: int
    modified: int  # nanoseconds

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_ino, status.st_size, status.st_mtime_ns)

    def age(self) -> float:
        return time.time() - self.modified / 1e9


class GrowingFile:
    """Follows one text file as it grows, is rewritten or is replaced.

    One that is held is followed after a move or a deletion too, until another takes its name.
    """

    def __init__(self, path: Path, time_column: str | None, table: TableSettings) -> None:
        self.held: HeldFile | None = None
        self._run_folder: Path | None = None  # while the file is to be held
        self._path = path
        self._time_column = time_column
        self._table = table
        self._stream: TextStream | None = None  # None until the first new byte
        self._closed: TextStream | None = None
        self._stamp: Stamp | None = None
        self._offset = 0
        self._sample = (b"", b"")
        self._copied = bytearray()  # what followed the offset, in case it is gone by the next read

    def skip_existing(self) -> None:
        """Takes what the file holds now as an earlier run's."""
        with self._path.open("rb", buffering=0) as file:
            self._stamp = Stamp.of(os.fstat(file.fileno()))
            self._offset = self._stamp.size
            self._sample = self._sample_of(file)

    def hold(self, run_folder: Path | None) -> None:
        """Keeps hold of whichever file has the name. None lets go of it."""
        self._run_folder = run_folder
        if run_folder is None:
            self.held = None
        elif self.held is None:
            with contextlib.suppress(OSError):  # it has gone, or too many files are open
                self.held = HeldFile(self._path, run_folder)

    def copy_new_text(self) -> None:
        """Keeps what has been appended, unparsed. That costs far less than a read."""
        if self._stream is None or self.held is None or self.held.descriptor is None:
            return
        with contextlib.suppress(OSError):  # the next read will meet it too
            while True:
                known = (self._sample[1] + self._copied[-_SAMPLE:])[-_SAMPLE:]
                start = self._offset + len(self._copied) - len(known)
                piece = os.pread(self.held.descriptor, _COPIED_PIECE, start)
                if not piece.startswith(known):  # it has been rewritten
                    return
                self._copied += piece[len(known) :]
                if len(piece) < _COPIED_PIECE:
                    return

    def read(self) -> Iterator[Chunk]:
        """The chunks that have been added since the last read."""
        try:
            if self._is_unchanged(self._path):
                return
            file = self._path.open("rb", buffering=0)
        except FileNotFoundError:
            if self.held is None:
                raise
            yield from self._read_held(self.held)
            return
        with file:
            status = os.fstat(file.fileno())
            if self.held and self.held.identity != identity(status):
                yield from self._read_held(self.held)
                self.held = None
                status = os.fstat(file.fileno())
            self.hold(self._run_folder)
            yield from self._read_open(file, status)

    def close(self, finished: bool) -> list[Chunk]:
        """The chunks that the end of the file completes."""
        self._closed, self._stream = self._stream, None
        return self._closed.close(finished) if self._closed else []

    def left_out(self) -> list[LeftOut]:
        stream = self._stream or self._closed
        return stream.left_out() if stream else []

    def _is_unchanged(self, path: Path) -> bool:
        stamp = Stamp.of(path.stat())
        return stamp == self._stamp and abs(stamp.age()) > _COARSEST_CLOCK

    def _read_held(self, held: HeldFile) -> Iterator[Chunk]:
        with contextlib.suppress(OSError):  # on NFS, another host may have deleted it for good
            if self._is_unchanged(held.path):
                return
            with held.path.open("rb", buffering=0) as file:
                status = os.fstat(file.fileno())
                if identity(status) == held.identity:
                    yield from self._read_open(file, status)

    def _read_open(self, file: BinaryIO, status: os.stat_result) -> Iterator[Chunk]:
        stamp = self._settled(file, Stamp.of(status))
        copied, self._copied = bytes(self._copied), bytearray()
        if self._was_rewritten(file, stamp, copied):
            stream, self._stream, self._offset, self._sample = self._stream, None, 0, (b"", b"")
            if stream:
                yield from stream.feed(copied) + stream.close(finished=False)
        self._stamp = stamp
        if stamp.size > self._offset:
            yield from self._read_new(file, stamp.size)

    def _settled(self, file: BinaryIO, stamp: Stamp) -> Stamp:
        if self._stamp and stamp != self._stamp and stamp.size == self._offset > 0:
            time.sleep(CLOCK_TICK)  # an append sets the time first and the size after
            return Stamp.of(os.fstat(file.fileno()))
        return stamp

    def _was_rewritten(self, file: BinaryIO, stamp: Stamp, copied: bytes) -> bool:
        if self._stamp is None:
            return False
        tail = copied[-_SAMPLE:]
        return (
            stamp.inode != self._stamp.inode
            or (stamp != self._stamp and stamp.size <= self._offset)
            or self._sample_of(file) != self._sample
            or os.pread(file.fileno(), len(tail), self._offset + len(copied) - len(tail)) != tail
        )

    def _read_new(self, file: BinaryIO, size: int) -> Iterator[Chunk]:
        if self._stream is None:
            self._stream = self._stream_after_old_rows(file)
        for piece in _pieces(file, self._offset, size):
            head, tail = self._sample
            head = (head + piece[:_SAMPLE])[:_SAMPLE]
            tail = (tail + piece[-_SAMPLE:])[-_SAMPLE:]
            self._sample = head, tail
            self._offset += len(piece)
            yield from self._stream.feed(piece)

    def _stream_after_old_rows(self, file: BinaryIO) -> TextStream:
        stream = TextStream(str(self._path), self._time_column, self._table)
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
    while start < end:
        piece = os.pread(file.fileno(), min(_PIECE, end - start), start)
        if not piece:
            return
        start += len(piece)
        yield piece
