"""One holder at a time, on file systems whose locks cannot be trusted."""

import contextlib
import errno
import shutil
import uuid
from pathlib import Path

import msgspec

from steer.study.owner import Owner, heartbeat


class Lease:
    """A folder with its holder's name inside. Renaming onto such a folder fails, atomically."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def held(self) -> bool:
        holder = self._holder()
        return holder is not None and holder.alive(self._path)

    def acquire(self) -> bool:
        holder = self._holder()
        if holder is not None:
            if holder.alive(self._path):
                return False
            # The dead holder's folder stays, under a name that every rival also picks, so a slow
            # rival cannot move the next holder's folder aside as well.
            name = f"{holder.host}-{holder.namespace or 0}-{holder.pid}-{holder.born:.0f}"
            _rename(self._path, self._beside(name))
        offer = self._beside(uuid.uuid4().hex)
        offer.mkdir(parents=True)
        try:
            (offer / "holder").write_bytes(msgspec.json.encode(Owner.this_process()))
            if not _rename(offer, self._path):
                return False
        finally:
            shutil.rmtree(offer, ignore_errors=True)
        self._done = heartbeat(self._path)
        return True

    def release(self) -> None:
        self._done.set()
        gone = self._beside(uuid.uuid4().hex)
        with contextlib.suppress(OSError):  # on a full disk, it lapses when this process ends
            if self._holder() == Owner.this_process() and _rename(self._path, gone):
                shutil.rmtree(gone)

    def _holder(self) -> Owner | None:
        try:
            return msgspec.json.decode((self._path / "holder").read_bytes(), type=Owner)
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
