"""A server for one run or campaign, in a process of its own that ends when its parent does."""

import contextlib
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections import deque
from pathlib import Path
from typing import IO

_LONGEST_CAUSE = 300  # characters


class EmbeddedServer:
    """The handle of that process."""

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
            stderr=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the solver
        )
        self._last_line: deque[bytes] = deque(maxlen=1)
        self._reader = threading.Thread(
            target=_read_lines, args=(self._process.stderr, self._last_line), daemon=True
        )
        self._reader.start()

    def alive(self) -> bool:
        return self._process.poll() is None

    def cause_of_death(self) -> str:
        """Say in one line why a server that is no longer alive has ended."""
        code = self._process.wait()
        self._reader.join(1.0)
        said = b"".join(self._last_line.copy()).decode(errors="replace").strip()[:_LONGEST_CAUSE]
        if code == -signal.SIGKILL:
            return "it was killed, as happens when memory runs out"
        if code < 0:
            ended = f"it was ended by a signal ({signal.strsignal(-code)})"
            return f"{ended}, after it said: {said}" if said else ended
        return said or f"it exited with code {code}"

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        assert self._process.stdin
        self._process.stdin.close()
        shutil.rmtree(self._folder, ignore_errors=True)


def _read_lines(pipe: IO[bytes], lines: deque[bytes]) -> None:
    """Read all that comes, since a full pipe would hold the server up."""
    with pipe:
        lines.extend(line for line in pipe if line.strip())


def _serve(study: str, model: str, bind: str) -> None:
    from steer.serving.listener import Listener

    with contextlib.closing(Listener([Path(study)], bind)) as listener:
        from steer.serving.server import ForecastServer  # only this process imports torch

        server = ForecastServer(listener)
        server.prepare(study, model)
        server.serve(lambda: not select.select([sys.stdin], [], [], 0)[0])


if __name__ == "__main__":
    try:
        _serve(*sys.argv[1:4])
    except Exception as error:  # its parent passes the last line on
        sys.exit(" ".join([f"{type(error).__name__}:", *str(error).split()]))
    finally:
        shutil.rmtree(sys.argv[4], ignore_errors=True)
