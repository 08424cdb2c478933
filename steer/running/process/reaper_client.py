"""steer's end of the line to the keeper. It imports little, so the keeper can start early."""

import contextlib
import json
import os
import select
import subprocess
import sys
from typing import Any

from steer.running.process import reaper


class Reaper:
    def __init__(self, detached: bool = False) -> None:
        """A `detached` one shares no terminal, signals or open files with the solvers."""
        self.detached = detached
        (orders, self._orders), (self._reports, reports) = os.pipe(), os.pipe()
        for pipe in (orders, reports):
            os.set_inheritable(pipe, True)
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", reaper.__name__, str(orders), str(reports)],
            stdin=subprocess.DEVNULL if detached else None,
            close_fds=detached,
            pass_fds=(orders, reports) if detached else (),
            start_new_session=detached,
        )
        os.close(orders)
        os.close(reports)
        self._unread = b""

    def tell(self, word: str, order: reaper.SpawnRequest | None = None) -> None:
        data = f"{json.dumps([word, order])}\n".encode()
        with contextlib.suppress(BrokenPipeError):
            while data:
                data = data[os.write(self._orders, data) :]

    def reports(self, wait: float) -> list[tuple[str, Any]]:
        if not select.select([self._reports], [], [], wait)[0]:
            return []
        if not (data := os.read(self._reports, 4096)):
            return [("gone", None)]
        *lines, self._unread = (self._unread + data).split(b"\n")
        return list(map(json.loads, lines))

    def close(self) -> None:
        """A command that has not been released ends with it."""
        os.close(self._orders)
        self.process.wait()
        os.close(self._reports)
