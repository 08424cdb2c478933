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
from steer.study.record import FORMAT_VERSION, Record, Run, describing

_SIGNATURE = b"steer journal %d\n" % FORMAT_VERSION
_FRAME = struct.Struct("<II")  # the entry's length and CRC-32


class Launched(msgspec.Struct, tag=True):
    record: Record


class Arrived(msgspec.Struct, tag=True):
    rows: Series
    block: int | None
    steady: bool
    core_seconds: float
    mask: Array | None = None


class Ended(msgspec.Struct, tag=True):
    """Written before sealing, which needs more room on the disk. Its run has no rows."""

    run: Run


Entry = Launched | Arrived | Ended


class Journal:
    def __init__(self, path: Path, record: Record) -> None:
        self._file = path.open("xb")
        self._file.write(_SIGNATURE)
        self.append(Launched(record))
        self._done = heartbeat(path)

    def append(self, entry: Entry) -> None:
        data = pack(entry)
        self._file.write(_FRAME.pack(len(data), zlib.crc32(data)) + data)
        self._file.flush()

    def close(self) -> None:
        self._done.set()
        self._file.close()


def read(path: Path) -> Run | None:
    """The run as far as the journal is whole; None if not even its launch is there."""
    record, rows, mask, last = None, Growing(), None, None
    for entry in _entries(path):
        if isinstance(entry, Ended):
            return Run(entry.run.record, rows.series, entry.run.forecast, mask)
        if isinstance(entry, Launched):
            record = entry.record
        else:
            rows.add(entry.rows)
            mask, last = mask if entry.mask is None else entry.mask, entry
    if record and last:
        record = describing(record, rows.series, last.block, last.steady)
        record = msgspec.structs.replace(record, core_seconds=last.core_seconds)
    return Run(record, rows.series, None, mask) if record else None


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
