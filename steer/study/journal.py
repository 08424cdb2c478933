"""The append-only file of a live run. A crash costs at most the entry being written."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from steer.errors import SteerError
from steer.packing import pack, unpack
from steer.series import Array, Growing, Series
from steer.study.owner import heartbeat
from steer.study.record import FORMAT_VERSION, Run, Source, describing

_SIGNATURE = b"steer journal %d\n" % FORMAT_VERSION
_FRAME = struct.Struct("<II")  # the entry's length and CRC-32


class Launched(msgspec.Struct, tag=True):
    """With the rows and the forecast that it had before, if the run is being resumed."""

    run: Run


class Arrived(msgspec.Struct, tag=True):
    rows: Series
    source: Source
    core_seconds: float
    mask: Array | None = None


class Ended(msgspec.Struct, tag=True):
    """Written before sealing, which needs more room on the disk.

    Its rows take the place of all from their first time on.
    """

    run: Run


Entry = Launched | Arrived | Ended


class Journal:
    def __init__(self, path: Path, run: Run) -> None:
        self._file = path.open("xb", buffering=0)
        self._write(_SIGNATURE)
        self.append(Launched(run))
        self._done = heartbeat(path)

    def append(self, entry: Entry) -> None:
        data = pack(entry)
        self._write(_FRAME.pack(len(data), zlib.crc32(data)) + data)

    def _write(self, data: bytes) -> None:
        """All of it or none, so that an entry that a full disk cut short hides no later one."""
        size, left = self._file.tell(), memoryview(data)
        try:
            while left:
                left = left[self._file.write(left) :]
        except OSError:
            self._file.seek(size)
            self._file.truncate()
            raise

    def close(self) -> None:
        self._done.set()
        self._file.close()


def read(path: Path) -> Run | None:
    """The run as far as the journal is whole; None if not even its launch is there."""
    run, rows, mask, last = None, Growing(), None, None
    for entry in _entries(path):
        if isinstance(entry, Arrived):
            rows.add(entry.rows)
            mask, last = mask if entry.mask is None else entry.mask, entry
        else:
            run, last = entry.run, None
            rows.add(run.rows)
    if run is None:
        return None
    record = run.record
    if last:
        record = describing(record, rows.series, last.source)
        record = msgspec.structs.replace(record, core_seconds=last.core_seconds)
    return Run(record, rows.series, run.forecast, run.mask if mask is None else mask)


def _entries(path: Path) -> Iterator[Entry]:
    with path.open("rb") as file:
        if not _SIGNATURE.startswith(file.read(len(_SIGNATURE))):
            raise SteerError(f"{path} is damaged, or was written by a newer steer")
        while len(frame := file.read(_FRAME.size)) == _FRAME.size:
            size, checksum = _FRAME.unpack(frame)
            data = file.read(size)
            if not data or zlib.crc32(data) != checksum:
                return
            yield unpack(data, Entry)
