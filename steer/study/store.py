"""A study's runs: a journal while one is live, run.h5 once it has ended."""

import contextlib
import itertools
import logging
import os
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from steer.errors import SteerError
from steer.study import journal, other_columns, run_file
from steer.study.record import Record, Run
from steer.study.writing import allocate, replacing

log = logging.getLogger("steer")
T = TypeVar("T")

_Stamp = tuple[int, int, int]  # a file's inode, size and time of change
_Index = dict[str, tuple[_Stamp, Record]]  # the records that were read before, by run
# The name changes with the fields, so that no steer takes another version's index for complete.
_INDEX_NAME = f".index-{zlib.crc32(repr(Record.__struct_fields__).encode()):08x}"
_WORTH_INDEXING = 200  # files
LEAST_ROOM = 1 << 16  # bytes, for a run's record
_RESERVE = ".reserve"
_READ_ERRORS = OSError, KeyError, RuntimeError, TypeError, msgspec.DecodeError, SteerError


class Store:
    """The runs of one study, each in its own folder under runs/.

    To seal a run is to write its run.h5 and remove its journal.
    """

    def __init__(self, study: Path) -> None:
        self.study, self.folder = study, study / "runs"
        self._reported: set[str] = set()  # runs that cannot be read
        self._index: _Index = {}
        self._index_path = study / _INDEX_NAME
        self._opened = 0  # files, since the index was last written

    def claim(self, names: Iterable[str] | None = None) -> str:
        """The first of `names` that no other run has, even one being launched just now."""
        self.folder.mkdir(exist_ok=True)
        for name in names or self.numbered():
            with contextlib.suppress(FileExistsError):
                (self.folder / name).mkdir()
                return name
        raise SteerError(f"{self.folder} has no free name for a run")

    def check_writable(self) -> None:
        """Refuses a study in which a new run could not be recorded."""
        try:
            self.folder.mkdir(exist_ok=True)
            with tempfile.TemporaryFile(dir=self.folder) as file:
                allocate(file, LEAST_ROOM)
        except OSError as error:
            raise SteerError(
                f"{self.folder} cannot take a new run ({error.strerror}), so nothing was started; "
                "make it writable, or make room on its disk"
            ) from None

    def reserve(self, name: str, size: int) -> None:
        """Keeps room on the disk for a live run, until `release`."""
        with (self.folder / name / _RESERVE).open("wb") as file:
            allocate(file, size)

    def release(self, name: str) -> None:
        (self.folder / name / _RESERVE).unlink(missing_ok=True)

    def numbered(self) -> Iterator[str]:
        return (f"run-{number:04}" for number in itertools.count(len(self._names()) + 1))

    def begin(self, run: Run) -> journal.JournalWriter:
        return journal.JournalWriter(self.folder / run.record.run / "journal", run)

    def seal(self, run: Run) -> None:
        folder = self.folder / run.record.run
        self.release(run.record.run)
        try:
            run_file.write(folder / "run.h5", run)
        except OSError:
            if run.others is None:
                raise
            run_file.write(folder / "run.h5", other_columns.dropped(run))  # which needs less room
        (folder / "journal").unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            os.utime(self.folder)  # so that one look tells whether any run has changed

    def records(self) -> list[Record]:
        """In launch order."""
        if not self._index:
            with contextlib.suppress(OSError, msgspec.DecodeError):
                self._index = msgspec.msgpack.decode(self._index_path.read_bytes(), type=_Index)
        found = [record for record in map(self.record, self._names()) if record]
        if self._opened >= _WORTH_INDEXING:
            self._opened = 0
            with contextlib.suppress(OSError), replacing(self._index_path) as temporary:
                temporary.write_bytes(msgspec.msgpack.encode(self._index))
        return sorted(found, key=lambda record: (record.launched, record.run))

    def record(self, name: str) -> Record | None:
        return self._read_or_warn(self._record, name)

    def load(self, name: str) -> Run | None:
        """None, after a warning, for a run that cannot be read."""
        return self._read_or_warn(self._run, name)

    def _names(self) -> list[str]:
        if not self.folder.is_dir():
            return []
        with os.scandir(self.folder) as entries:
            return [entry.name for entry in entries if entry.is_dir()]

    def _read_or_warn(self, read: Callable[[str], T | None], name: str) -> T | None:
        try:
            return read(name)
        except _READ_ERRORS as error:
            if name not in self._reported:
                log.warning("skipping %s, which cannot be read: %s", self.folder / name, error)
            self._reported.add(name)
            return None

    def _record(self, name: str) -> Record | None:
        live = self._from_journal(name)
        if live:
            return live.record
        path = self.folder / name / "run.h5"
        try:
            status = path.stat()
        except FileNotFoundError:
            return None
        stamp = status.st_ino, status.st_size, status.st_mtime_ns
        if name not in self._index or self._index[name][0] != stamp:
            self._index[name] = stamp, _named(run_file.read_record(path), name)
            self._opened += 1
        return self._index[name][1]

    def _run(self, name: str) -> Run | None:
        live = self._from_journal(name)
        if live:
            return live
        path = self.folder / name / "run.h5"
        if not path.exists():
            return None
        run = run_file.read(path)
        return msgspec.structs.replace(run, record=_named(run.record, name))

    def _from_journal(self, name: str) -> Run | None:
        """The journal's run, which is sealed now if the process that wrote it is gone."""
        path = self.folder / name / "journal"
        try:
            run = journal.read(path)
            if run is None or (run.record.owner and run.record.owner.alive(path)):
                return run
            run = journal.read(path)  # the owner may have written its last entry meanwhile
        except FileNotFoundError:
            return None
        assert run
        record = _named(run.record, name)
        if record.status == "running":
            reason = "steer was killed while the solver ran"
            record = msgspec.structs.replace(record, status="interrupted", reason=reason)
        run = msgspec.structs.replace(run, record=record)
        with contextlib.suppress(OSError):  # a reader may have no right to write
            self.seal(run)
        return run


def variants(stem: str) -> Iterator[str]:
    """A name, and those to fall back on if it is taken."""
    return itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))


def _named(record: Record, name: str) -> Record:
    """The folder names the run, so that runs can be copied between studies."""
    return msgspec.structs.replace(record, run=name)
