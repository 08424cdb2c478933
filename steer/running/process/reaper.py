"""The reaper: a small process between steer and the solver, which leaves no orphan behind.

Signalling a process group misses MPI ranks, and a parent-death signal misses a shell's children.
As a subreaper this process inherits them all, and it ends them if its pipe from steer closes
before steer has released them. It imports little at first, so that it starts fast.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from steer.running.process.json_lines import READ_BYTES, JsonLines

if TYPE_CHECKING:
    import psutil

PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
QUIET_SECONDS = 3.0  # after TERM, a solver that has written nothing for this long is killed
LONGEST_SECONDS = 600.0  # after TERM, even one that is still writing is killed
_POLL_SECONDS = 0.05
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_LIBC = ctypes.CDLL(None)


class ReaperRequest(StrEnum):
    """These are the things that steer asks of the reaper."""

    START = "start"  # comes with a SpawnRequest
    END = "end"  # all of the command's processes
    RELEASE = "release"  # what is left of the command may outlive steer


class ReaperEvent(StrEnum):
    """These are the things that steer hears of the reaper."""

    STARTED = "started"  # comes with the command's pid
    REFUSED = "refused"  # comes with the reason why the command could not start
    EXITED = "exited"  # comes with the command's exit code
    SIGNAL = "signal"  # comes with the number of a signal that the reaper got
    EMPTY = "empty"  # none of the command's processes is left
    DIED = "died"  # the reaper's own pipe has closed


class SpawnRequest(NamedTuple):
    """This is a command for the reaper to start, and what to tidy up if steer dies meanwhile."""

    command: Sequence[str]
    folder: str
    environment: Mapping[str, str]
    stdout: str | None = None  # a path; None for steer's own
    stderr: str | None = None
    cpus: Sequence[int] = ()  # to run on; none for any
    adapter: str = "table"  # the name of the one that tidies the folder
    trigger: str = ""  # the file that asks the solver to stop


def serve(steer: JsonLines) -> None:
    """Run one command after another, and report on each, until steer closes the pipe."""
    inherit_orphans(True)
    signals = _signal_pipe()
    unreleased: SpawnRequest | None = None
    solver: subprocess.Popen[bytes] | None = None
    while True:
        readable, _, _ = select.select([steer.incoming, signals], [], [])
        if signals in readable:
            for number in set(os.read(signals, READ_BYTES)) - {signal.SIGCHLD}:
                steer.send((ReaperEvent.SIGNAL, number))
            _reap(solver, steer)
            continue
        requests = steer.receive()
        if requests is None:
            break
        for request, fields in requests:
            if request == ReaperRequest.START:
                unreleased = SpawnRequest(*fields)
                solver = _start(unreleased, steer)
            elif request == ReaperRequest.END:
                end_all(_descendants)
            elif request == ReaperRequest.RELEASE:
                unreleased = None
    if unreleased:
        end_all(_descendants)
        _tidy(unreleased)


def inherit_orphans(wanted: bool) -> None:
    """Set whether descendants of this process become its children when their parents die."""
    _LIBC.prctl(_PR_SET_CHILD_SUBREAPER, int(wanted), 0, 0, 0)


def open_to_append(path: str | Path) -> int:
    """Open a log, or a terminal without making it this process's own, and give the descriptor."""
    return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOCTTY, 0o666)


def _end_with_parent() -> None:
    """Have the kernel send TERM when the reaper dies, in case steer is killed along with it."""
    _LIBC.prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM), 0, 0, 0)


def _start(request: SpawnRequest, steer: JsonLines) -> subprocess.Popen[bytes] | None:
    try:
        with contextlib.ExitStack() as files:
            stdout = _open_output(request.stdout, files)
            stderr = _open_output(request.stderr, files)
            if request.cpus:
                os.sched_setaffinity(0, request.cpus)
            solver = subprocess.Popen(
                request.command,
                cwd=request.folder,
                env=request.environment,
                stdout=stdout,
                stderr=stderr,
                close_fds=False,
                preexec_fn=_end_with_parent,
            )
    except OSError as error:
        steer.send((ReaperEvent.REFUSED, error.strerror))
        return None
    steer.send((ReaperEvent.STARTED, solver.pid))
    return solver


def _open_output(path: str | None, files: contextlib.ExitStack) -> int | None:
    if not path:
        return None
    descriptor = open_to_append(path)
    files.callback(os.close, descriptor)
    return descriptor


def _reap(solver: subprocess.Popen[bytes] | None, steer: JsonLines) -> None:
    """Collect every child that has ended, and tell steer of the command's own and of the last."""
    events: list[tuple[ReaperEvent, int | None]] = []
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            events.append((ReaperEvent.EMPTY, None))
            break
        if not pid:
            break
        if solver and pid == solver.pid:
            solver.returncode = os.waitstatus_to_exitcode(status)
            events.append((ReaperEvent.EXITED, solver.returncode))
    steer.send(*events)


def _signal_pipe() -> int:
    """Make a pipe that gets a byte for each signal. Unlike ignoring them, this is not inherited."""
    read_end, write_end = os.pipe()
    os.set_blocking(write_end, False)
    signal.set_wakeup_fd(write_end)
    for number in (*PASSED_ON, signal.SIGQUIT):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    return read_end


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
    began = last_write = time.monotonic()
    written_before = None
    while left := living():
        now = time.monotonic()
        written = tree.bytes_written(left)
        if written != written_before:
            written_before, last_write = written, now
        if now - last_write > QUIET_SECONDS or now - began > LONGEST_SECONDS:
            tree.send(left, signal.SIGKILL)
        time.sleep(_POLL_SECONDS)


def _tidy(request: SpawnRequest) -> None:
    """Put the solver's folder in order, for a steer that was killed."""
    import adapters
    from steer.running import result

    result.interrupted(Path(request.folder))
    launch = adapters.Launch(Path(request.folder), tuple(request.command))
    if request.trigger:
        adapters.stop_from_setting(launch, None, request.trigger, None).undo()
    adapters.find_adapter(request.adapter, launch).tidy(launch)


if __name__ == "__main__":
    incoming, outgoing = map(int, sys.argv[1:])
    os.set_inheritable(incoming, False)
    os.set_inheritable(outgoing, False)
    serve(JsonLines(incoming, outgoing))
