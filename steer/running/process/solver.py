"""The solver's processes, as steer sees them through the reaper."""

import contextlib
import logging
import os
import signal
import sys
import time
from collections.abc import Sequence

import psutil

from steer.errors import SteerError
from steer.running.process import reaper, tree
from steer.running.process.reaper import ReaperEvent, ReaperRequest, SpawnRequest
from steer.running.process.reaper_client import Reaper

INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PASS_ON_SECONDS = 0.15  # by then the reaper has reported a signal that went to the whole group
_SAME_SIGNAL_SECONDS = 1.0  # steer's signal and the reaper's are one if they came this close
_IDLE_SECONDS = 3.0  # after which a program that the command left running is not waited for
_IDLE_FILTER_SECONDS = 0.5  # the same, if it left only shells and filters such as tee
_MOST_FOLLOWED = 4  # processes; the ranks of one solver end together
_WAIT_SECONDS = 1.0  # at a time, for an event that must come
_OWN_PROGRAM = "\0".join([sys.executable, "-P", "-m", "steer."])  # how their command lines begin

log = logging.getLogger("steer")


class SolverProcess:
    """This starts one command through a reaper, and follows all of its processes to their end."""

    def __init__(self, client: Reaper, request: SpawnRequest) -> None:
        self.exit_code: int | None = None
        self.interruption: signal.Signals | None = None
        self._program = request.command[0]
        self._pid: int | None = None  # of the command, once it has started
        self._all_ended = False
        self._awaited: set[psutil.Process] = set()
        self._listed: list[psutil.Process] = []  # the command's, when they were last listed
        self._solvers: list[tree.Followed] = []  # the latest of those that may be the solver
        self._cpu_seconds = 0.0  # of what the command left running
        self._last_active = time.monotonic()
        self._signals_to_pass_on: dict[int, float] = {}  # when steer got each
        self._signals_to_reaper: dict[int, float] = {}  # when steer heard that the reaper got each
        self._former_handlers = {
            number: signal.signal(number, self._on_signal)
            for number in (() if client.detached else reaper.PASSED_ON)
            if signal.getsignal(number) != signal.SIG_IGN
        }
        self._reaper = client
        reaper.inherit_orphans(True)  # in case the reaper is killed
        client.send(ReaperRequest.START, request)
        while self._pid is None and self.exit_code is None:
            self._receive(_WAIT_SECONDS)

    def processes(self) -> list[psutil.Process]:
        """List the command's living processes, at any depth."""
        processes = self._reaper.descendants.living()
        if processes != self._listed:
            self._listed = processes
            self._solvers = list(map(tree.Followed, tree.solvers(processes)[-_MOST_FOLLOWED:]))
        return processes

    def a_solver_has_ended(self) -> bool:
        """Say, once, that a process which may have been the solver has ended since `processes`."""
        before, self._solvers = self._solvers, [one for one in self._solvers if one.alive()]
        return len(self._solvers) < len(before)

    def wait_for(self, processes: Sequence[psutil.Process]) -> None:
        """Count the command as running for as long as these live: they may be saving."""
        self._awaited.update(processes)

    def note_output(self) -> None:
        """Note that the command has just written something, and so is not idle."""
        self._last_active = time.monotonic()

    def running(self, wait: float, wakers: Sequence[int] = ()) -> bool:
        """Say whether the command, or something that it left behind, is still at work.

        This waits at most `wait` seconds for news, and passes on the signals that steer has had.
        It waits no longer once one of the descriptors `wakers` is readable.
        """
        self._receive(0 if self._all_ended else wait, wakers)
        self._pass_on_signals()
        if self._all_ended:
            return False
        if self.exit_code is None or time.monotonic() - self._last_active < _IDLE_FILTER_SECONDS:
            return True
        left = tree.workers(self.processes())
        cpu_seconds = tree.cpu_seconds(left)
        if cpu_seconds != self._cpu_seconds:
            self._cpu_seconds = cpu_seconds
            self._last_active = time.monotonic()
        idle_limit = _IDLE_SECONDS if left else _IDLE_FILTER_SECONDS
        is_active = time.monotonic() - self._last_active < idle_limit
        return is_active or any(map(tree.alive, self._awaited))

    @property
    def left_nothing(self) -> bool:
        """Whether every process of the command has ended."""
        return self._all_ended

    def end_all(self) -> None:
        """Send TERM, wait for as long as anything is being written, and then send KILL."""
        self._reaper.send(ReaperRequest.END)
        while not self._all_ended:
            self._receive(_WAIT_SECONDS)

    def release(self) -> None:
        """Let whatever the command left idle outlive steer."""
        self._reaper.send(ReaperRequest.RELEASE)
        reaper.inherit_orphans(False)

    def restore_signals(self) -> None:
        for number, handler in self._former_handlers.items():
            signal.signal(number, handler)

    def _on_signal(self, number: int, _: object) -> None:
        self._signals_to_pass_on.setdefault(number, time.monotonic())
        if number in INTERRUPTS:
            self.interruption = signal.Signals(number)

    def _pass_on_signals(self) -> None:
        for number, when in list(self._signals_to_pass_on.items()):
            if time.monotonic() - when >= _PASS_ON_SECONDS:
                del self._signals_to_pass_on[number]
                self._pass_on(number, when)

    def _pass_on(self, number: int, when: float) -> None:
        processes = self.processes()
        if number in INTERRUPTS:
            targets = tree.outside_launchers(processes)
            self.wait_for(tree.workers(processes))
        else:  # a shell would die of it
            targets = tree.topmost(tree.solvers(processes))
        # Ctrl-C reaches the whole group by itself, and a second one would cut a save short.
        reached_group = abs(self._signals_to_reaper.get(number, 0.0) - when) < _SAME_SIGNAL_SECONDS
        if reached_group:
            targets = [process for process in targets if not _in_our_group(process)]
        tree.send(targets, number)

    def _receive(self, seconds: float, wakers: Sequence[int] = ()) -> None:
        for event, value in self._reaper.receive(seconds, wakers):
            match event:
                case ReaperEvent.STARTED:
                    self._pid = value
                case ReaperEvent.REFUSED:
                    self.release()
                    self.restore_signals()
                    raise SteerError(
                        f"{self._program} cannot be started: {value}; try it without steer"
                    )
                case ReaperEvent.EXITED:
                    self.exit_code = value
                    self.note_output()
                case ReaperEvent.SIGNAL:
                    self._signals_to_reaper[value] = time.monotonic()
                case ReaperEvent.EMPTY if self._pid is not None:  # else it is an earlier command's
                    self._all_ended = True
                case ReaperEvent.DIED if not self._all_ended:
                    self._end_orphans()

    def _end_orphans(self) -> None:
        """End the processes that a killed reaper has left to steer, as the reaper would have."""
        log.warning("the process through which steer follows the solver was killed, so both end")
        reaper_created = psutil.Process(self._reaper.process.pid).create_time()
        self._reaper.process.wait()  # only now are its children steer's
        inherited: set[psutil.Process] = set()

        def living() -> list[psutil.Process]:
            children = psutil.Process().children()
            inherited.update(child for child in children if _was_inherited(child, reaper_created))
            orphans = list(filter(tree.alive, inherited))
            return orphans + [below for orphan in orphans for below in tree.descendants(orphan)]

        reaper.end_all(living, signalled=self._pid)
        for orphan in inherited:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(orphan.pid, os.WNOHANG)
        if self.exit_code is None:
            self.exit_code = -signal.SIGKILL
        self.interruption = self.interruption or signal.SIGKILL
        self._all_ended = True


def _was_inherited(child: psutil.Process, reaper_created: float) -> bool:
    """Whether a child of steer's came from the reaper, and is not the server or the trainer."""
    try:
        if "\0".join(child.cmdline()).startswith(_OWN_PROGRAM):
            return False
        return tree.alive(child) and child.create_time() >= reaper_created
    except psutil.Error:
        return False


def _in_our_group(process: psutil.Process) -> bool:
    try:
        return os.getpgid(process.pid) == os.getpgrp()
    except ProcessLookupError:
        return True
