"""Which process owns a journal or a lease, and whether it is still alive."""

import contextlib
import errno
import os
import shutil
import socket
import threading
import time
import uuid
from collections.abc import Callable
from functools import cache
from pathlib import Path

import msgspec
import psutil

BEAT_SECONDS = 20
SILENCE_SECONDS = 600  # long, since the clocks of a cluster's hosts differ
_SAME_START_SECONDS = 2  # by which two readings of one process's start may differ
_OWNER_FILE = "holder"  # in a lease


class Owner(msgspec.Struct, frozen=True):
    """The process that writes a journal or holds a lease."""

    host: str
    pid: int
    born: float  # seconds after boot: tells the process from a later one with its pid
    namespace: int | None = None  # of its pid; a container has its own. None if it is not known

    @staticmethod
    def this_process() -> "Owner":
        return _owner_with(os.getpid())

    def alive(self, heartbeat_path: Path) -> bool:
        """Ask the process if it can be seen from here, or else go by its heartbeat."""
        if self.host == socket.gethostname() and self.namespace in (None, _pid_namespace()):
            with contextlib.suppress(psutil.AccessDenied):
                return self._runs_here()
        try:
            return time.time() - heartbeat_path.stat().st_mtime < SILENCE_SECONDS
        except FileNotFoundError:
            return False

    def _runs_here(self) -> bool:
        try:
            process = psutil.Process(self.pid)
            is_the_same = abs(_born(process) - self.born) < _SAME_START_SECONDS
            return is_the_same and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            if _belongs_to_another_user(self.pid):  # /proc may be set to hide those
                raise psutil.AccessDenied(self.pid) from None
            return False


def _belongs_to_another_user(pid: int) -> bool:
    try:
        os.kill(pid, 0)  # this sends nothing
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def _pid_namespace() -> int | None:
    try:
        return Path("/proc/self/ns/pid").stat().st_ino
    except OSError:
        return None


def _born(process: psutil.Process) -> float:
    return process.create_time() - psutil.boot_time()


@cache
def _owner_with(pid: int) -> Owner:
    """This process, which has another pid after a fork."""
    return Owner(socket.gethostname(), pid, _born(psutil.Process(pid)), _pid_namespace())


def heartbeat(path: Path) -> Callable[[], None]:
    """Touch `path` now and then, until the function that this gives is called."""
    paths, key = _touched_by(os.getpid()), object()
    paths[key] = path

    def stop() -> None:
        paths.pop(key, None)

    return stop


@cache
def _touched_by(pid: int) -> dict[object, Path]:
    """The paths that this process's one thread for heartbeats touches. A fork starts its own."""
    paths: dict[object, Path] = {}

    def beat() -> None:
        while True:
            time.sleep(BEAT_SECONDS)
            for path in paths.copy().values():
                with contextlib.suppress(OSError):
                    os.utime(path)

    threading.Thread(target=beat, daemon=True).start()
    return paths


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
        self._stop_heartbeat()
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
