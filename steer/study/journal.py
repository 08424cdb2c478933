"""The append-only file of a live run. A crash costs at most the entry being written."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from adapters import OtherRows
from steer.errors import SteerError
from steer.packing import pack, unpack
from steer.series import Array, Growing, Series
from steer.study.other_columns import Collector
from steer.study.owner import heartbeat
from steer.study.record import FORMAT_VERSION, Run, Source, updated_from_rows

_SIGNATURE = b"steer journal %d\n" % FORMAT_VERSION
_HEADER = struct.Struct("<II")  # an entry's length and CRC-32


# The tags are on disk, so they stay as they are when a class is renamed.
class LaunchEntry(msgspec.Struct, tag="Launched"):
    """The first entry. A resumed run comes with the rows and the forecast that it had before."""

    run: Run


class RowsEntry(msgspec.Struct, tag="Arrived"):
    """New rows from the solver. They take the place of all from their first time on."""

    rows: Series
    source: Source
    core_seconds: float
    mask: Array | None = None


class OthersEntry(msgspec.Struct, tag="Others"):
    """New rows of the columns that are no quantities, at their own times."""

    others: OtherRows


class EndEntry(msgspec.Struct, tag="Ended"):
    """The ended run, written before run.h5, which needs more room on the disk.

    Its rows take the place of all from their first time on.
    """

    run: Run


Entry = LaunchEntry | RowsEntry | OthersEntry | EndEntry


class JournalWriter:
    """Appends to a live run's journal, and touches it to show that the run is alive."""

    def __init__(self, path: Path, run: Run) -> None:
        self._file = path.open("xb", buffering=0)
        self._write(_SIGNATURE)
        self.append(LaunchEntry(run))
        self._stop_heartbeat = heartbeat(path)

    def append(self, entry: Entry) -> None:
        data = pack(entry)
        self._write(_HEADER.pack(len(data), zlib.crc32(data)) + data)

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
        self._stop_heartbeat()
        self._file.close()


def read(path: Path) -> Run | None:
    """The run as far as the journal is whole; None if not even its launch is there."""
    run: Run | None = None
    latest: RowsEntry | None = None  # if it is newer than the run's record
    rows, mask, others = Growing(), None, Collector()
    for entry in _entries(path):
        if isinstance(entry, RowsEntry):
            latest = entry
            rows.add(entry.rows)
            if entry.mask is not None:
                mask = entry.mask
        elif isinstance(entry, OthersEntry):
            others.add(entry.others)
        else:
            run, latest = entry.run, None
            others.begin_with(run)
            rows.add(run.rows)
    if run is None:
        return None
    record = run.record
    if latest:
        record = updated_from_rows(record, rows.series, latest.source)
        record = msgspec.structs.replace(record, core_seconds=latest.core_seconds)
    mask = run.mask if mask is None else mask
    return others.added_to(Run(record, rows.series, run.forecast, mask))


def _entries(path: Path) -> Iterator[Entry]:
    with path.open("rb") as file:
        if not _SIGNATURE.startswith(file.read(len(_SIGNATURE))):
            raise SteerError(f"{path} is damaged, or was written by a newer steer")
        while len(header := file.read(_HEADER.size)) == _HEADER.size:
            size, checksum = _HEADER.unpack(header)
            data = file.read(size)
            if not data or zlib.crc32(data) != checksum:
                return
            yield unpack(data, Entry)
