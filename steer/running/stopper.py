"""Asks the solver to stop, and no other program that the command runs."""

import time

import psutil

from adapters import Stop
from steer.running import tree
from steer.running.process import SolverProcess

_LOOK_SECONDS = 1.0  # a look reads all of /proc, so only a young run gets one before every poll
_YOUNG_SECONDS = 5.0


class Stopper:
    def __init__(self, stop: Stop, process: SolverProcess) -> None:
        self.asked_at: float | None = None
        self._stop, self._process = stop, process
        self._latest: list[psutil.Process] = []
        self._suspects: list[psutil.Process] = []
        self._signalled: set[psutil.Process] = set()
        self._began = self._looked = time.monotonic()

    def look(self) -> None:
        """Call before polling for rows."""
        now = time.monotonic()
        due = now - self._began < _YOUNG_SECONDS or now - self._looked > _LOOK_SECONDS
        if due and self._stop.signal is not None and self.asked_at is None:
            self._latest, self._looked = tree.solvers(self._process.processes()), now

    def note_rows(self) -> None:
        """The solver is among the processes that were there before the latest rows came.

        One that started later may be post-processing what a solver that has just ended left.
        """
        self._suspects = self._latest

    def ask(self) -> bool:
        """False while there is nobody to ask."""
        if self._stop.signal is not None:
            still = set(tree.solvers(self._process.processes()))
            if not (suspects := [process for process in self._suspects if process in still]):
                return False
            self._suspects = self._latest = suspects
        self._stop.request()
        self.asked_at = time.monotonic()
        self._process.wait_for(self._suspects)
        self.follow_up()
        return True

    def follow_up(self) -> None:
        """Each gets the signal once. A driver that dies of it leaves its solver on top."""
        if self._stop.signal is not None:
            targets = set(tree.topmost(self._suspects)) - self._signalled
            tree.send(targets, self._stop.signal)
            self._signalled |= targets
