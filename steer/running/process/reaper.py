"""The small process between steer and the solver, which leaves no orphan if steer is killed.

Signalling a process group misses MPI ranks, and a parent-death signal misses a shell's children.
As a subreaper this process inherits them all, and it ends them when its pipe from steer closes
before they are released.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import psutil

PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
QUIET_SECONDS = 3.0  # after TERM, a solver that has written nothing for this long is killed
LONGEST_SECONDS = 600.0
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_LIBC = ctypes.CDLL(None)
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOCTTY

Report = Callable[..., None]


class SpawnRequest(NamedTuple):
    command: Sequence[str]
    folder: str
    environment: Mapping[str, str]
    stdout: str | None = None  # a path; None for steer's own
    stderr: str | None = None
    cpus: Sequence[int] = ()
    adapter: str = "table"  # and the trigger file: what to clear up after, if steer dies
    trigger: str = ""


def keep(orders: int, reports: int) -> None:
    """Run one command after another, and report on each, until steer closes the pipe."""

    def report(*words: object) -> None:
        with contextlib.suppress(BrokenPipeError):
            os.write(reports, f"{json.dumps(words)}\n".encode())

    inherit_orphans(True)
    signals, unread, held, solver = _listen(), b"", None, None
    while True:
        ready = select.select([orders, signals], [], [])[0]
        if signals in ready:
            for number in set(os.read(signals, 256)) - {signal.SIGCHLD}:
                report("signal", number)
            _reap(solver, report)
            continue
        if not (data := os.read(orders, 1 << 16)):
            break
        *lines, unread = (unread + data).split(b"\n")
        for word, order in map(json.loads, lines):
            if word == "start":
                solver = _start(held := SpawnRequest(*order), report)
            elif word == "end":
                end_all(_descendants)
            else:
                held = None
    if held:
        end_all(_descendants)
        _tidy(held)


def inherit_orphans(wanted: bool) -> None:
    """Set whether descendants of this process become its children when their parents die."""
    _LIBC.prctl(_PR_SET_CHILD_SUBREAPER, int(wanted), 0, 0, 0)


def _end_with_parent() -> None:
    """Have the kernel send TERM when the keeper dies, in case steer is killed along with it."""
    _LIBC.prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM), 0, 0, 0)


def _start(order: SpawnRequest, report: Report) -> subprocess.Popen[bytes] | None:
    try:
        with contextlib.ExitStack() as files:
            paths = order.stdout, order.stderr
            out, err = (os.open(path, _APPEND, 0o666) if path else None for path in paths)
            for file in filter(None, (out, err)):
                files.callback(os.close, file)
            if order.cpus:
                os.sched_setaffinity(0, order.cpus)
            solver = subprocess.Popen(
                order.command,
                cwd=order.folder,
                env=order.environment,
                stdout=out,
                stderr=err,
                close_fds=False,
                preexec_fn=_end_with_parent,
            )
    except OSError as error:
        report("refused", error.strerror)
        return None
    report("started", solver.pid)
    return solver


def _reap(solver: subprocess.Popen[bytes] | None, report: Report) -> None:
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if solver and ended[0] == solver.pid:
                solver.returncode = os.waitstatus_to_exitcode(ended[1])
                report("exited", solver.returncode)
    except ChildProcessError:
        report("empty", None)


def _listen() -> int:
    """A pipe that gets a byte for each signal. Unlike ignoring them, this is not inherited."""
    heard, told = os.pipe()
    os.set_blocking(told, False)
    signal.set_wakeup_fd(told)
    for number in (*PASSED_ON, signal.SIGQUIT):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    return heard


def _descendants() -> list[psutil.Process]:
    import psutil

    from steer.running.process import tree

    return tree.descendants(psutil.Process())


def end_all(living: Callable[[], list[psutil.Process]], signalled: int | None = None) -> None:
    """Send TERM, wait for as long as anything is being written, and then send KILL.

    The process with the pid `signalled` has had its TERM, and a second could cut its save short.
    """
    from steer.running.process import tree

    tree.send((process for process in living() if process.pid != signalled), signal.SIGTERM)
    began = moved = time.monotonic()
    written = -1
    while left := living():
        now = time.monotonic()
        if written != (written := tree.bytes_written(left)):
            moved = now
        if now - moved > QUIET_SECONDS or now - began > LONGEST_SECONDS:
            tree.send(left, signal.SIGKILL)
        time.sleep(0.05)


def _tidy(order: SpawnRequest) -> None:
    """Put the solver's folder in order, for a steer that was killed."""
    import adapters
    from steer.running import result

    result.interrupted(Path(order.folder))
    launch = adapters.Launch(Path(order.folder), tuple(order.command))
    if order.trigger:
        adapters.stop_from_setting(launch, None, order.trigger, None).undo()
    adapters.find_adapter(order.adapter, launch).tidy(launch)


if __name__ == "__main__":
    pipes = int(sys.argv[1]), int(sys.argv[2])
    for pipe in pipes:
        os.set_inheritable(pipe, False)
    keep(*pipes)
