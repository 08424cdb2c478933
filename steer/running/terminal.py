"""Passes a solver's standard output through, and shows it to steer on the way."""

import contextlib
import os
import termios
import threading
from collections.abc import Callable


class Terminal:
    """A pseudo-terminal, since programs hold back what they write to a pipe until 4 kB are full."""

    def __init__(self, feed: Callable[[bytes], None]) -> None:
        self._ours, self.solvers_end = os.openpty()
        modes = termios.tcgetattr(self.solvers_end)
        modes[1] &= ~termios.OPOST  # no CR before each newline
        termios.tcsetattr(self.solvers_end, termios.TCSANOW, modes)
        self._thread = threading.Thread(target=self._pump, args=(feed,), daemon=True)
        self._thread.start()

    def drain(self, seconds: float | None) -> None:
        """Wait for the end of the output."""
        self._thread.join(seconds)

    def _pump(self, feed: Callable[[bytes], None]) -> None:
        with contextlib.suppress(OSError):  # EIO is how a pseudo-terminal says that it is done
            while data := os.read(self._ours, 1 << 16):
                feed(data)
                with contextlib.suppress(OSError):  # the reader has gone; the solver runs on
                    while data:
                        data = data[os.write(1, data) :]
        os.close(self._ours)
