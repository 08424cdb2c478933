"""The solver's processes, as steer sees them through the keeper."""

import contextlib
import json
import logging
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence

import psutil

from steer.errors import SteerError
from steer.running import keeper, tree

INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_ECHO_SECONDS = 0.15  # by then the keeper has reported a signal that went to the whole group
_IDLE_SECONDS = 3.0  # after which what the command left in the background is not waited for

log = logging.getLogger("steer")


class SolverProcess:
    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        stdout: int | None,
        tidying: tuple[str, str],
    ) -> None:
        """`tidying` is the adapter and the trigger file, for the keeper to clear up after."""
        self.exit_code: int | None = None
        self.interruption: signal.Signals | None = None
        self._empty = False
        self._to_pass_on: dict[int, float] = {}
        self._echoes: dict[int, float] = {}
        self._awaited: set[psutil.Process] = set()
        self._busy = 0.0, time.monotonic()
        self._unread = b""
        self._handlers = {
            number: signal.signal(number, self._on_signal)
            for number in keeper.PASSED_ON
            if signal.getsignal(number) != signal.SIG_IGN
        }
        (orders, self._orders), (self._reports, reports) = os.pipe(), os.pipe()
        for pipe in (orders, reports):
            os.set_inheritable(pipe, True)
        program = sys.executable, "-P", "-m", keeper.__name__, str(orders), str(reports)
        self._keeper = subprocess.Popen(
            [*program, *tidying, *command],
            stdout=stdout,
            env={**os.environ, **environment},
            close_fds=False,
        )
        for pipe in filter(None, (orders, reports, stdout)):
            os.close(pipe)
        self._root = psutil.Process(self._keeper.pid)
        self._started = False
        while not self._started and self.exit_code is None:
            self._listen(1.0, command[0])

    def processes(self) -> list[psutil.Process]:
        return tree.descendants(self._root)

    def wait_for(self, processes: Sequence[psutil.Process]) -> None:
        """However long they take, even once the command has ended: they may be saving."""
        self._awaited.update(processes)

    def note_output(self) -> None:
        self._busy = self._busy[0], time.monotonic()

    def running(self, wait: float) -> bool:
        """Also passes on the signals that steer has had."""
        self._listen(wait)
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

    def release(self) -> None:
        """Let the keeper go, and with it anything that the command left idle."""
        with contextlib.suppress(BrokenPipeError):
            os.write(self._orders, b".")
        self._keeper.wait()
        os.close(self._orders)
        os.close(self._reports)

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
        if not select.select([self._reports], [], [], wait)[0]:
            return
        data = os.read(self._reports, 4096)
        if not data:  # the keeper was killed, and with it the means to follow the solver
            self.exit_code = -signal.SIGKILL if self.exit_code is None else self.exit_code
            self._empty = True
        *lines, self._unread = (self._unread + data).split(b"\n")
        for word, value in map(json.loads, lines):
            if word == "refused":
                self.release()
                self.restore_signals()
                raise SteerError(f"{program} cannot be started: {value}; try it without steer")
            if word == "exited":
                self.exit_code = value
                self.note_output()
            elif word == "signal":
                self._echoes[value] = time.monotonic()
            self._started |= word == "started"
            self._empty |= word == "empty"


def _in_our_group(process: psutil.Process) -> bool:
    try:
        return os.getpgid(process.pid) == os.getpgrp()
    except ProcessLookupError:
        return True
