"""The small process between steer and the solver, which leaves no orphan if steer is killed.

Signalling a process group misses MPI ranks, and a parent-death signal misses a shell's children.
As a subreaper this process inherits them all, and it ends them when its pipe from steer closes
without a word.
"""

import contextlib
import ctypes
import json
import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
QUIET_SECONDS = 3.0  # after TERM, a solver that has written nothing for this long is killed
LONGEST_SECONDS = 600.0
_PR_SET_CHILD_SUBREAPER = 36


def keep(orders: int, reports: int, command: list[str]) -> bool:
    """Run the command and report on it. False if steer has died."""

    def report(*words: object) -> None:
        with contextlib.suppress(BrokenPipeError):
            os.write(reports, f"{json.dumps(words)}\n".encode())

    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signals = _listen()
    try:
        solver = subprocess.Popen(command, close_fds=False)
    except OSError as error:
        report("refused", error.strerror)
        return True
    report("started", solver.pid)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # so that the output ends with the solver
    while orders not in select.select([orders, signals], [], [])[0]:
        for number in set(os.read(signals, 256)) - {signal.SIGCHLD}:
            report("signal", number)
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == solver.pid:
                    solver.returncode = os.waitstatus_to_exitcode(ended[1])
                    report("exited", solver.returncode)
        except ChildProcessError:
            report("empty", None)
    return bool(os.read(orders, 1))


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


def end_all() -> None:
    """TERM, then time for as long as anything is being written, then KILL."""
    import psutil

    from steer.running import tree

    me = psutil.Process()
    tree.send(tree.descendants(me), signal.SIGTERM)
    began = moved = time.monotonic()
    written = -1
    while left := tree.descendants(me):
        now = time.monotonic()
        if written != (written := tree.bytes_written(left)):
            moved = now
        if now - moved > QUIET_SECONDS or now - began > LONGEST_SECONDS:
            tree.send(left, signal.SIGKILL)
        time.sleep(0.05)


def _tidy(adapter: str, trigger: str, command: list[str]) -> None:
    import adapters

    launch = adapters.Launch(Path.cwd(), tuple(command))
    if trigger:
        adapters.stop_from_setting(launch, None, trigger, None).undo()
    adapters.find_adapter(adapter, launch).tidy(launch)


if __name__ == "__main__":
    pipes = int(sys.argv[1]), int(sys.argv[2])
    for pipe in pipes:
        os.set_inheritable(pipe, False)
    if not keep(*pipes, sys.argv[5:]):
        end_all()
        _tidy(sys.argv[3], sys.argv[4], sys.argv[5:])
