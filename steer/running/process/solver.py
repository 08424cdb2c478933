"""The solver's processes, as steer sees them through the keeper."""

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
from steer.running.process.reaper_client import Reaper

INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_ECHO_SECONDS = 0.15  # by then the keeper has reported a signal that went to the whole group
_IDLE_SECONDS = 3.0  # after which what the command left in the background is not waited for
_HELPER = "\0".join([sys.executable, "-P", "-m", "steer."])  # how steer starts its own programs

log = logging.getLogger("steer")


class SolverProcess:
    def __init__(self, custody: Reaper, order: reaper.SpawnRequest) -> None:
        self.exit_code: int | None = None
        self.interruption: signal.Signals | None = None
        self._empty = False
        self._to_pass_on: dict[int, float] = {}
        self._echoes: dict[int, float] = {}
        self._awaited: set[psutil.Process] = set()
        self._busy = 0.0, time.monotonic()
        self._handlers = {
            number: signal.signal(number, self._on_signal)
            for number in (() if custody.detached else reaper.PASSED_ON)
            if signal.getsignal(number) != signal.SIG_IGN
        }
        self._reaper, self._root = custody, psutil.Process(custody.process.pid)
        self._keeper_born = self._root.create_time()
        self._pid: int | None = None  # of the command, once it has started
        reaper.inherit_orphans(True)  # in case the keeper is killed
        custody.tell("start", order)
        while self._pid is None and self.exit_code is None:
            self._listen(1.0, order.command[0])

    def processes(self) -> list[psutil.Process]:
        return tree.descendants(self._root)

    def wait_for(self, processes: Sequence[psutil.Process]) -> None:
        """However long they take, even once the command has ended: they may be saving."""
        self._awaited.update(processes)

    def note_output(self) -> None:
        self._busy = self._busy[0], time.monotonic()

    def running(self, wait: float) -> bool:
        """Also passes on the signals that steer has had."""
        self._listen(0 if self._empty else wait)
        self._pass_on_signals()
        if self.exit_code is None or self._empty:
            return not self._empty
        left = tree.workers(self.processes())
        if (used := tree.cpu_seconds(left)) != self._busy[0]:
            self._busy = used, time.monotonic()
        recently = time.monotonic() - self._busy[1] < (_IDLE_SECONDS if left else 0.5)
        return recently or any(map(tree.alive, self._awaited))

    @property
    def left_nothing(self) -> bool:
        return self._empty

    def end_all(self) -> None:
        """TERM, then time for as long as anything is being written, then KILL."""
        self._reaper.tell("end")
        while not self._empty:
            self._listen(1.0)

    def release(self) -> None:
        """Whatever the command left idle no longer ends with steer."""
        self._reaper.tell("release")
        reaper.inherit_orphans(False)

    def restore_signals(self) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _on_signal(self, number: int, _: object) -> None:
        self._to_pass_on.setdefault(number, time.monotonic())
        if number in INTERRUPTS:
            self.interruption = signal.Signals(number)

    def _pass_on_signals(self) -> None:
        """Ctrl-C reaches the whole group by itself, and a second one would cut a save short."""
        for number, when in list(self._to_pass_on.items()):
            if time.monotonic() - when < _ECHO_SECONDS:
                continue
            del self._to_pass_on[number]
            processes = self.processes()
            targets = tree.outside_launchers(processes)
            if number not in INTERRUPTS:  # a shell would die of it
                targets = tree.topmost(tree.solvers(processes))
            if abs(self._echoes.get(number, 0.0) - when) < 1:
                targets = [process for process in targets if not _in_our_group(process)]
            if number in INTERRUPTS:
                self.wait_for(tree.workers(processes))
            tree.send(targets, number)

    def _listen(self, wait: float, program: str = "") -> None:
        for word, value in self._reaper.reports(wait):
            if word == "gone" and not self._empty:
                self._end_orphans()
            if word == "refused":
                self.release()
                self.restore_signals()
                raise SteerError(f"{program} cannot be started: {value}; try it without steer")
            if word == "exited":
                self.exit_code = value
                self.note_output()
            elif word == "signal":
                self._echoes[value] = time.monotonic()
            elif word == "started":
                self._pid = value
            self._empty |= word == "empty" and self._pid is not None

    def _end_orphans(self) -> None:
        """End the processes that a killed keeper has left to steer, as the keeper would have."""
        log.warning("the process through which steer follows the solver was killed, so both end")
        self._reaper.process.wait()  # only now are its children steer's
        inherited: set[psutil.Process] = set()

        def living() -> list[psutil.Process]:
            inherited.update(filter(self._was_inherited, psutil.Process().children()))
            orphans = list(filter(tree.alive, inherited))
            return orphans + [below for orphan in orphans for below in tree.descendants(orphan)]

        reaper.end_all(living, signalled=self._pid)
        for orphan in inherited:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(orphan.pid, os.WNOHANG)
        self.exit_code = -signal.SIGKILL if self.exit_code is None else self.exit_code
        self._empty, self.interruption = True, self.interruption or signal.SIGKILL

    def _was_inherited(self, child: psutil.Process) -> bool:
        """Whether a child of steer's came from the keeper, and is not the server or the trainer."""
        try:
            is_helper = "\0".join(child.cmdline()).startswith(_HELPER)
            return tree.alive(child) and not is_helper and child.create_time() >= self._keeper_born
        except psutil.Error:
            return False


def _in_our_group(process: psutil.Process) -> bool:
    try:
        return os.getpgid(process.pid) == os.getpgrp()
    except ProcessLookupError:
        return True
