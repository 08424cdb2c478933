"""One owner at a time, on file systems whose locks cannot be trusted."""

import contextlib
import errno
import shutil
import uuid
from pathlib import Path

import msgspec

from steer.study.owner import Owner, heartbeat

_OWNER_FILE = "holder"


class Lease:
    """The right to do a job that only one process may do, where file locks cannot be trusted.

    It is a folder with its owner's name inside. Renaming onto such a folder fails, atomically.
    """

    def __init__(self, path: Path) -> None:
        self._path = path

    def held(self) -> bool:
        owner = self._owner()
        return owner is not None and owner.alive(self._path)

    def acquire(self) -> bool:
        owner = self._owner()
        if owner is not None:
            if owner.alive(self._path):
                return False
            # The dead owner's folder stays, under a name that every other process also picks, so
            # that a slow one cannot move the next owner's folder aside as well.
            name = f"{owner.host}-{owner.namespace or 0}-{owner.pid}-{owner.born:.0f}"
            _rename(self._path, self._beside(name))
        new_folder = self._beside(uuid.uuid4().hex)
        new_folder.mkdir(parents=True)
        try:
            (new_folder / _OWNER_FILE).write_bytes(msgspec.json.encode(Owner.this_process()))
            if not _rename(new_folder, self._path):
                return False
        finally:
            shutil.rmtree(new_folder, ignore_errors=True)
        self._stop_heartbeat = heartbeat(self._path)
        return True

    def release(self) -> None:
        self._stop_heartbeat.set()
        gone = self._beside(uuid.uuid4().hex)
        with contextlib.suppress(OSError):  # on a full disk, it lapses when this process ends
            if self._owner() == Owner.this_process() and _rename(self._path, gone):
                shutil.rmtree(gone)

    def _owner(self) -> Owner | None:
        try:
            return msgspec.json.decode((self._path / _OWNER_FILE).read_bytes(), type=Owner)
        except FileNotFoundError:
            return None
        except msgspec.DecodeError:  # its host lost power before the name reached the disk
            shutil.rmtree(self._path, ignore_errors=True)
            return None

    def _beside(self, suffix: str) -> Path:
        return self._path.with_name(f"{self._path.name}.{suffix}")


def _rename(source: Path, target: Path) -> bool:
    try:
        source.rename(target)
    except OSError as error:
        if error.errno in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOENT):
            return False
        raise
    return True
