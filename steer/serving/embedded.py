"""A server for one run or campaign, in a process of its own that ends when its parent does."""

import contextlib
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from steer.errors import SteerError


class Embedded:
    def __init__(self, study: Path, model: str, remote: bool = False) -> None:
        """It listens on a private path or, if runs are on `remote` hosts, over TCP with CURVE."""
        # Only its owner can enter the folder. TMPDIR may be too long for a socket's path.
        self._folder = Path(tempfile.mkdtemp(prefix="steer-", dir="/tmp"))
        self.address = bind = f"ipc://{self._folder}/socket"
        if remote:
            with socket.create_server(("", 0)) as free:
                port = free.getsockname()[1]
            self.address, bind = f"tcp://{socket.gethostname()}:{port}", f"tcp://*:{port}"
        self._arguments = str(study.resolve()), model, bind, str(self._folder)
        self.start()

    def start(self) -> None:
        """Again, after it has died: its clients refill it."""
        self._folder.mkdir(0o700, exist_ok=True)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *self._arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the solver
        )

    def alive(self) -> bool:
        return self._process.poll() is None

    def wait_until_ready(self) -> None:
        while self.alive() and not (self._folder / "ready").exists():
            time.sleep(0.05)

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        shutil.rmtree(self._folder, ignore_errors=True)


def _serve(study: str, model: str, bind: str, folder: str) -> None:
    from steer.serving.listener import Listener

    with contextlib.closing(Listener([Path(study)], bind)) as listener:
        from steer.learning import devices  # only this process imports torch
        from steer.serving.server import Server

        server = Server(listener, devices.named("cpu"))  # a GPU may be the solver's
        with contextlib.suppress(SteerError):  # the client hears of it when it asks
            server.model(study, model)
        Path(folder, "ready").touch()
        server.serve(lambda: not select.select([sys.stdin], [], [], 0)[0])


if __name__ == "__main__":
    try:
        _serve(*sys.argv[1:])
    finally:
        shutil.rmtree(sys.argv[4], ignore_errors=True)
