"""`steer watch` from its start: it claims the folder, and waits for the solver's first rows."""

import contextlib
import json
import logging
import signal
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from steer.errors import SteerError
from steer.running import result
from steer.running.ending import BY_A_SHELL
from steer.running.follower import POLL_SECONDS
from steer.running.process import tree
from steer.running.process.solver import INTERRUPTS
from steer.running.request import RunRequest
from steer.running.watching import finding
from steer.running.watching.finding import RunningSolver
from steer.running.watching.watcher import Watcher
from steer.study.owner import Lease
from steer.study.spec import Spec
from steer.study.store import Store

_LEASE = ".steer-watch"
# Between two searches for a solver and its first rows, steer waits a share of its time so far.
_RETRY_SHARE, _RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.25, 0.5, 20.0
_NO_SOLVER_SECONDS = 60.0  # after which a folder with neither is given up

log = logging.getLogger("steer")


def watch(
    study: Path, spec: Spec, request: RunRequest, may_stop: bool
) -> tuple[result.Fields, int]:
    """Follows the solver in the current folder. Gives its result, and the code to exit with."""
    folder, store = Path.cwd(), Store(study)
    store.check_writable()
    solver = finding.find(spec, folder)
    _check_not_followed(store, solver)
    with _claimed(folder), _interruptions() as signals:
        watcher = _with_first_rows(spec, solver, may_stop, signals)
        if watcher is None:
            fields = result.unrecorded("interrupted", "steer stopped watching before the first row")
            if _status_in(folder) == "running":
                _publish(folder, fields)
            return fields, BY_A_SHELL + signals[0]
        code = watcher.run(study, request)
        return watcher.result, code


def _check_not_followed(store: Store, solver: RunningSolver) -> None:
    folder = solver.launch.folder
    for record in store.records():
        if record.status == "running" and record.folder == str(folder):
            raise SteerError(
                f"steer already follows the run in {folder}, as {record.run}; "
                f"`steer report {store.folder.parent} --live` shows it"
            )
    if solver.was_launched_by_steer:
        raise SteerError(f"steer launched the solver in {folder}, and follows it already")
    may_be_run_elsewhere = not solver.processes and not (folder / _LEASE).exists()
    if may_be_run_elsewhere and _status_in(folder) == "running":
        raise SteerError(
            f"{folder / result.NAME} says that another steer follows this run; if that steer has "
            "ended, remove the file"
        )


def _status_in(folder: Path) -> object:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        return json.loads((folder / result.NAME).read_bytes())["status"]
    return None


@contextlib.contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    """A folder that steer cannot write in needs no claim, since its solver cannot be stopped."""
    lease = Lease(folder / _LEASE)
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            if not lease.acquire():
                raise SteerError(f"another `steer watch` follows the run in {folder}; end it first")
            stack.callback(lease.release)
        yield


@contextlib.contextmanager
def _interruptions() -> Iterator[list[signal.Signals]]:
    """Gives a list that takes each signal to end, so that steer can first close its record."""
    signals: list[signal.Signals] = []
    former = {
        number: signal.signal(number, lambda got, _: signals.append(signal.Signals(got)))
        for number in INTERRUPTS
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield signals
    finally:
        for number, handler in former.items():
            signal.signal(number, handler)


def _with_first_rows(
    spec: Spec, solver: RunningSolver, may_stop: bool, signals: Sequence[signal.Signals]
) -> Watcher | None:
    """None if steer is interrupted first. A solver that is about to start is waited for."""
    folder, said, first_try = solver.launch.folder, "", time.monotonic()
    deadline = first_try + (spec.solver.timeout or _NO_SOLVER_SECONDS)
    while not signals:
        began, is_alive = time.monotonic(), any(map(tree.alive, solver.processes))
        watcher = Watcher(spec, solver, may_stop, signals)
        has_rows = watcher.has_rows()
        # A solver that has only just started may have been missed by the last search.
        found = solver if solver.processes else finding.find(spec, folder)
        if found.processes and not solver.processes:
            solver = found
            continue
        if has_rows:
            return watcher
        why = watcher.why_no_rows()
        if solver.processes and not is_alive:
            _publish(folder, result.unrecorded("failed", why))
            raise SteerError(f"the solver in {folder} has ended without a row: {why}")
        if solver.processes:  # an earlier run's answer must not pass for this one's
            _publish(folder, watcher.result)
        elif watcher.lacks_a_column or began > deadline:
            raise SteerError(f"there is no run to watch in {folder}: {why}")
        if why != said:
            log.info("waiting for the first rows: %s", why)
        solver, said = found, why
        now = time.monotonic()
        seconds = min(max(_RETRY_SHARE * (now - first_try), _RETRY_SECONDS), _LONGEST_RETRY_SECONDS)
        _wait(seconds + now - began, solver, signals)  # a large log is read less often
    return None


def _wait(seconds: float, solver: RunningSolver, signals: Sequence[signal.Signals]) -> None:
    """Less long if the solver ends or steer is interrupted."""
    until, processes = time.monotonic() + seconds, list(map(tree.Followed, solver.processes))
    while time.monotonic() < until and not signals:
        time.sleep(POLL_SECONDS)
        if processes and not any(process.alive() for process in processes):
            return


def _publish(folder: Path, fields: result.Fields) -> None:
    with contextlib.suppress(OSError):  # the watcher says so, once there is a run to write of
        result.write(folder, fields)
