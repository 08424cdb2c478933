"""A server for one run, in a process of its own that ends when its parent does."""

import contextlib
import select
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from steer.errors import SteerError


class Embedded:
    def __init__(self, study: Path, model: str) -> None:
        # Only its owner can enter the folder. TMPDIR may be too long for a socket's path.
        self._folder = Path(tempfile.mkdtemp(prefix="steer-", dir="/tmp"))
        self.address = _address(self._folder)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(study.resolve()), model, str(self._folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the solver
        )

    def alive(self) -> bool:
        return self._process.poll() is None

    def wait_until_listening(self) -> None:
        while self.alive() and not any(self._folder.iterdir()):
            time.sleep(0.05)

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        shutil.rmtree(self._folder, ignore_errors=True)


def _address(folder: Path) -> str:
    return f"ipc://{folder}/socket"


def _serve(study: str, model: str, folder: Path) -> None:
    from steer.serving.server import Server  # only this process imports torch

    server = Server([Path(study)], _address(folder))
    with contextlib.suppress(SteerError):  # the client hears of it when it asks
        server.model(study, model)
    server.serve(lambda: not select.select([sys.stdin], [], [], 0)[0])


if __name__ == "__main__":
    try:
        _serve(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
    finally:
        shutil.rmtree(sys.argv[3], ignore_errors=True)
