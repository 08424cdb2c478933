"""Asks the solver to stop, and no other program that the command runs."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import psutil

from adapters import Stop
from steer.errors import SteerError
from steer.running.process import job_steps, tree
from steer.running.process.solver import SolverProcess
from steer.stopping.problem import Stages

_LOOK_SECONDS = 1.0  # a look reads all of /proc, so only a young run gets one before every poll
_YOUNG_SECONDS = 5.0
_RETRY_SECONDS = 10.0  # between two attempts to send a signal through Slurm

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


class StagesSeen:
    """The solvers that a command has been seen to start, in turn."""

    def __init__(self, solver_name: Callable[[Sequence[str]], str]) -> None:
        self.seen: tuple[str, ...] = ()
        self.running = ""  # the latest, if it was there at the last look
        self._solver_name = solver_name
        self._processes: set[psutil.Process] = set()  # of the latest

    def note(self, command_lines: Mapping[psutil.Process, Sequence[str]]) -> None:
        """A stage has begun when solvers run, and none of them is of the stage before."""
        names = {process: self._solver_name(words) for process, words in command_lines.items()}
        solvers = {process: name for process, name in names.items() if name}
        if solvers and self._processes.isdisjoint(solvers):
            self.seen, self._processes = (*self.seen, next(iter(solvers.values()))), set()
        self._processes.update(solvers)
        self.running = self.seen[-1] if solvers else ""


class Stopper:
    """Keeps track of which solver the command is running, and asks that one to stop."""

    def __init__(
        self,
        stop: Stop,
        process: SolverProcess,
        solver_name: Callable[[Sequence[str]], str],
        programs: Sequence[str],
    ) -> None:
        """`solver_name` is the adapter's, and `programs` are all that the command runs."""
        self.asked_at: float | None = None
        self._stop, self._process = stop, process
        self._repeated = {name: count for name, count in Counter(programs).items() if count > 1}
        self._solvers, self._repeats = StagesSeen(solver_name), StagesSeen(self._repeated_name)
        self._latest: list[psutil.Process] = []
        self._candidates: list[psutil.Process] = []
        self._signalled: set[psutil.Process] = set()
        self._latest_rows = 0.0  # when they came, in seconds since 1970
        self._next_try = 0.0
        self._failures: set[str] = set()  # that have been logged
        self._began = self._looked = time.monotonic()

    def look(self) -> None:
        """Call before polling for rows."""
        now = time.monotonic()
        due = now - self._began < _YOUNG_SECONDS or now - self._looked > _LOOK_SECONDS
        if due and self.asked_at is None:
            processes, self._looked = self._process.processes(), now
            command_lines = {process: tree.command_line(process) for process in processes}
            self._solvers.note(command_lines)
            self._repeats.note(command_lines)
            if self._stop.signal is not None:
                self._latest = tree.solvers(processes)

    @property
    def stages(self) -> tuple[str, ...]:
        """The adapter's solvers that have been seen to run, in turn."""
        return self._solvers.seen

    @property
    def repeats(self) -> Stages:
        """For a solver that no adapter knows: how often the command has started it, and will."""
        name = self._repeats.running
        if self.stages or not name:
            return Stages((), ())
        return Stages(self._repeats.seen, (name,) * self._repeated[name])

    def _repeated_name(self, words: Sequence[str]) -> str:
        """A script follows its interpreter, and the interpreter's options."""
        names = [Path(word).name for word in words if not word.startswith("-")][:2]
        return next((name for name in names if name in self._repeated), "")

    def note_rows(self) -> None:
        """The solver is among the processes that were there before the latest rows came.

        One that started later may be post-processing what a solver that has just ended left.
        """
        self._candidates = self._latest
        self._latest_rows = time.time()

    def has_solver(self) -> bool:
        """False while there is nobody to ask."""
        if self._stop.signal is None:
            return True
        still = set(tree.solvers(self._process.processes()))
        candidates = [process for process in self._candidates if process in still]
        if not candidates:
            return False
        self._candidates = self._latest = candidates
        return True

    def ask(self) -> None:
        self._stop.request()
        self.asked_at = time.monotonic()
        self._process.wait_for(self._candidates)
        self.follow_up()

    def follow_up(self) -> None:
        """Each gets the signal once. A driver that dies of it leaves its solver on top."""
        if self._stop.signal is not None:
            targets = set(tree.topmost(self._candidates)) - self._signalled
            sruns = set(filter(tree.is_srun, targets))
            tree.send(targets - sruns, self._stop.signal)
            self._signalled |= targets - sruns
            if sruns and time.monotonic() > self._next_try:
                self._signal_steps(sruns, self._stop.signal)

    def _signal_steps(self, sruns: set[psutil.Process], number: int) -> None:
        """Through Slurm, since srun itself answers TERM by killing its tasks."""
        self._next_try = time.monotonic() + _RETRY_SECONDS
        for srun in sruns:
            try:
                job_steps.send(srun, number, self._latest_rows)
            except SteerError as error:
                if str(error) not in self._failures and tree.alive(srun):
                    self._failures.add(str(error))
                    log.warning("the stop has not reached the solver, so it runs on: %s", error)
            else:
                self._signalled.add(srun)
