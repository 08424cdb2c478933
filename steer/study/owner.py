"""Whether the process behind a journal or a lease is still there."""

import contextlib
import os
import socket
import threading
import time
from pathlib import Path

import msgspec
import psutil

BEAT_SECONDS = 20
SILENCE_SECONDS = 600  # long, since the clocks of a cluster's hosts differ
_SAME_START_SECONDS = 2  # by which two readings of one process's start may differ


class Owner(msgspec.Struct, frozen=True):
    """The process that writes a journal or holds a lease."""

    host: str
    pid: int
    born: float  # seconds after boot: tells the process from a later one with its pid
    namespace: int | None = None  # of its pid; a container has its own. None if it is not known

    @classmethod
    def this_process(cls) -> "Owner":
        return cls(socket.gethostname(), os.getpid(), _born(psutil.Process()), _pid_namespace())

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


def heartbeat(path: Path) -> threading.Event:
    """Touch `path` now and then, until the event is set."""
    done = threading.Event()

    def beat() -> None:
        while not done.wait(BEAT_SECONDS):
            with contextlib.suppress(OSError):
                os.utime(path)

    threading.Thread(target=beat, daemon=True).start()
    return done
