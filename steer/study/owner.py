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


class Owner(msgspec.Struct, frozen=True):
    host: str
    pid: int
    born: float  # seconds after boot: tells the process from a later one with its pid

    @classmethod
    def this_process(cls) -> "Owner":
        return cls(socket.gethostname(), os.getpid(), _born(psutil.Process()))

    def alive(self, beating: Path) -> bool:
        """On this host, by asking. On another, by when it last touched `beating`."""
        try:
            if self.host != socket.gethostname():
                return time.time() - beating.stat().st_mtime < SILENCE_SECONDS
            process = psutil.Process(self.pid)
            return abs(_born(process) - self.born) < 2 and process.status() != psutil.STATUS_ZOMBIE
        except (psutil.NoSuchProcess, FileNotFoundError):
            return False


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
