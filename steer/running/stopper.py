"""Asks the solver to stop, and no other program that the command runs."""

import time

import psutil

from adapters import Stop
from steer.running import tree
from steer.running.process import SolverProcess

_LOOK_SECONDS = 0.2


class Stopper:
    def __init__(self, stop: Stop, process: SolverProcess) -> None:
        self.asked_at: float | None = None
        self._stop, self._process = stop, process
        self._latest: list[psutil.Process] = []
        self._suspects: list[psutil.Process] = []
        self._signalled: set[psutil.Process] = set()
        self._looked = 0.0

    def note_rows(self) -> None:
        """The solver is among the processes that were there before the latest rows came.

        One that started later may be post-processing what a solver that has just ended left.
        """
        if self.asked_at is None:
            self._suspects = self._latest
            if time.monotonic() - self._looked > _LOOK_SECONDS:
                self._latest = tree.solvers(self._process.processes())
                self._looked = time.monotonic()

    def ask(self) -> bool:
        """False while there is nobody to ask."""
        if not any(map(tree.alive, self._suspects)) and self._stop.signal is not None:
            return False
        self._stop.request()
        self.asked_at = time.monotonic()
        self._process.wait_for(self._suspects if self._stop.signal is not None else [])
        self.follow_up()
        return True

    def follow_up(self) -> None:
        """Each gets the signal once. A driver that dies of it leaves its solver on top."""
        if self._stop.signal is not None:
            targets = set(tree.topmost(self._suspects)) - self._signalled
            tree.send(targets, self._stop.signal)
            self._signalled |= targets
