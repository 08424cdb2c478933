"""Passes a solver's standard output through, and shows it to steer on the way."""

import contextlib
import os
import termios
import threading
from collections.abc import Callable
from pathlib import Path


class Terminal:
    """A pseudo-terminal, since programs hold back what they write to a pipe until 4 kB are full."""

    def __init__(self, feed: Callable[[bytes], None], log: Path | None) -> None:
        self._ours, self._solvers = os.openpty()
        self.path = os.ttyname(self._solvers)
        self._out = (
            os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666) if log else os.dup(1)
        )
        modes = termios.tcgetattr(self._solvers)
        modes[1] &= ~termios.OPOST  # no CR before each newline
        termios.tcsetattr(self._solvers, termios.TCSANOW, modes)
        self._thread = threading.Thread(target=self._pump, args=(feed,), daemon=True)
        self._thread.start()

    def hand_over(self) -> None:
        """The solver has opened `path`, so the output can end with it."""
        os.close(self._solvers)

    def drain(self, seconds: float | None) -> None:
        """Wait for the end of the output."""
        self._thread.join(seconds)

    def _pump(self, feed: Callable[[bytes], None]) -> None:
        with contextlib.suppress(OSError):  # EIO is how a pseudo-terminal says that it is done
            while data := os.read(self._ours, 1 << 16):
                feed(data)
                with contextlib.suppress(OSError):  # the reader has gone; the solver runs on
                    while data:
                        data = data[os.write(self._out, data) :]
        os.close(self._ours)
        os.close(self._out)
