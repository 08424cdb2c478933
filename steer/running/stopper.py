"""Asks the solver to stop, and no other program that the command runs."""

import logging
import re
import socket
import subprocess
import time
from collections.abc import Callable, Sequence

import psutil

from adapters import Stop
from steer.running import tree
from steer.running.process import SolverProcess

_LOOK_SECONDS = 1.0  # a look reads all of /proc, so only a young run gets one before every poll
_YOUNG_SECONDS = 5.0

log = logging.getLogger("steer")


_STATE = {
    True: "it will save its state",
    False: "it will NOT save its state",
    None: "whether it saves its state is up to the solver",
}


def announce(stop: Stop) -> None:
    if stop.refusal:
        log.warning("steer has no clean way to stop this solver, and will not: %s", stop.refusal)
    else:
        log.info(
            "if the solver can stop early, steer will stop it by %s; %s",
            stop.how,
            _STATE[stop.saves_state],
        )
    if stop.advice:
        log.info("%s", stop.advice)


class Stopper:
    """Keeps track of which solver the command is running, and asks that one to stop."""

    def __init__(
        self, stop: Stop, process: SolverProcess, solver_name: Callable[[Sequence[str]], str]
    ) -> None:
        self.asked_at: float | None = None
        self.stages: tuple[str, ...] = ()  # the solvers that have been seen to run, in turn
        self._stop, self._process, self._solver_name = stop, process, solver_name
        self._stage: set[psutil.Process] = set()  # the latest one's processes
        self._latest: list[psutil.Process] = []
        self._suspects: list[psutil.Process] = []
        self._signalled: set[psutil.Process] = set()
        self._began = self._looked = time.monotonic()

    def look(self) -> None:
        """Call before polling for rows."""
        now = time.monotonic()
        due = now - self._began < _YOUNG_SECONDS or now - self._looked > _LOOK_SECONDS
        if due and self.asked_at is None:
            processes, self._looked = self._process.processes(), now
            self._note_stage(processes)
            if self._stop.signal is not None:
                self._latest = tree.solvers(processes)

    def _note_stage(self, processes: list[psutil.Process]) -> None:
        """A stage has begun when solvers run, and none of them is of the stage before."""
        names = {process: self._solver_name(tree.command_line(process)) for process in processes}
        solvers = {process: name for process, name in names.items() if name}
        if solvers and self._stage.isdisjoint(solvers):
            self.stages, self._stage = (*self.stages, next(iter(solvers.values()))), set()
        self._stage.update(solvers)

    def note_rows(self) -> None:
        """The solver is among the processes that were there before the latest rows came.

        One that started later may be post-processing what a solver that has just ended left.
        """
        self._suspects = self._latest

    def has_solver(self) -> bool:
        """False while there is nobody to ask."""
        if self._stop.signal is None:
            return True
        still = set(tree.solvers(self._process.processes()))
        if not (suspects := [process for process in self._suspects if process in still]):
            return False
        self._suspects = self._latest = suspects
        return True

    def ask(self) -> None:
        self._stop.request()
        self.asked_at = time.monotonic()
        self._process.wait_for(self._suspects)
        self.follow_up()

    def follow_up(self) -> None:
        """Each gets the signal once. A driver that dies of it leaves its solver on top."""
        if self._stop.signal is not None:
            targets = set(tree.topmost(self._suspects)) - self._signalled
            steps = {target for target in targets if tree.is_srun(target)}
            tree.send(targets - steps, self._stop.signal)
            for step in steps:
                _signal_step(step, self._stop.signal)
            self._signalled |= targets


def _signal_step(srun: psutil.Process, number: int) -> None:
    """Through Slurm, since srun itself answers TERM by killing its tasks."""
    listing = subprocess.run(["scontrol", "-o", "show", "step"], capture_output=True, text=True)
    host = re.escape(socket.gethostname().partition(".")[0])
    its = rf"StepId=(\S+).* SrunHost:Pid={host}(?:\.\S+)?:{srun.pid}\b"
    if steps := re.findall(its, listing.stdout):
        subprocess.run(["scancel", f"--signal={int(number)}", *steps])
