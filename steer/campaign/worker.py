"""Carries out one order after another, through the same wrapper as `steer run`."""

import contextlib
import io
import logging
import os
import signal
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
from msgspec.structs import replace

import adapters
from adapters import AdapterError, Launch
from steer.campaign import disk
from steer.campaign.environment import for_solver
from steer.campaign.messages import (
    Admitted,
    Briefing,
    Dismissed,
    Done,
    Line,
    Order,
    Progress,
    Started,
    ToWorker,
)
from steer.campaign.run_template import RunTemplate, programs
from steer.campaign.template import for_restart, prune
from steer.errors import SteerError
from steer.running import result
from steer.running.admission import Admission
from steer.running.ending import Ending, tail
from steer.running.hooks import CampaignHooks
from steer.running.process import tree
from steer.running.process.reaper_client import Reaper
from steer.running.process.solver import INTERRUPTS, SolverProcess
from steer.running.request import RunRequest
from steer.running.secrecy import HIDDEN, secrets_in
from steer.running.wrapper import POLL_SECONDS, Wrapper
from steer.series import NO_ROWS
from steer.study import spec_file
from steer.study.cases import WORDS
from steer.study.record import Record, Run
from steer.study.store import Store

PROGRESS_SECONDS = 1.0

log = logging.getLogger("steer")


class Worker:
    def __init__(self, line: Line) -> None:
        self._line = line
        self._leaving = ""  # why
        self._dismissed = False
        self._share, self._moved, self._told = 0.0, 0.0, 0.0
        for number in INTERRUPTS:
            signal.signal(number, self._on_signal)
        signal.signal(signal.SIGUSR1, lambda *_: None)  # a drain, which is the scheduler's business

    def work(self) -> None:
        self._reaper = Reaper(detached=True)
        try:
            while not self._dismissed:
                message = self._receive(1.0)
                if isinstance(message, Briefing):
                    self._study = Path(message.study)
                    self._spec = spec_file.parse(message.spec, self._study)
                    self._recipe: RunTemplate | None = None
                elif isinstance(message, Order):
                    self._line.send(self._carry_out(message))
        finally:
            self._reaper.close()

    def admit(self, request: RunRequest) -> tuple[str, Admission, str | None]:
        self._line.send(Started(dict(request.fingerprint), request.stop))
        while not self._dismissed:
            if isinstance(answer := self._receive(1.0), Admitted):
                return self._order.run, answer.admission, answer.server
        raise SteerError(f"{self._leaving} came first")

    def shares_a_file(self, record: Record) -> bool:
        return False  # each run has a folder of its own

    def ended(self, record: Record) -> None:
        """The scheduler hears of it once the cores are free."""

    def _on_signal(self, number: int, _: object) -> None:
        self._leaving = self._leaving or signal.Signals(number).name

    def _receive(self, seconds: float) -> ToWorker | None:
        if isinstance(message := self._line.receive(seconds), Dismissed):
            self._dismissed, self._leaving = True, self._leaving or message.reason
        return message

    def _carry_out(self, order: Order) -> Done:
        self._order, self._launched = order, time.time()
        self._cut_short = ""  # the signal that killed the keeper during solver.mesh
        if self._reaper.process.poll() is not None:
            self._reaper.close()
            self._reaper = Reaper(detached=True)
        store = Store(self._study)
        folder = store.folder / order.run
        with _logging_to(folder / "log"):
            try:
                run = self._run(folder) or store.load(order.run)
            except (SteerError, AdapterError, OSError) as error:
                run = self._unstarted(str(error), folder)
                _try_to_seal(store, run)
            if run is None or not _is_sealed(folder) or _failed_for_lack_of_room(run, folder):
                return self._lost(store, run or self._unstarted("", folder))
            if (discreet := self._without_secrets(run)) is not run:
                _try_to_seal(store, discreet)
        return Done(run.record, self._prune(run.record, folder / "work"))

    def _without_secrets(self, run: Run) -> Run:
        """Hide the environment's secrets in the log tail. A later report cannot know them."""
        if not (text := run.record.log_tail):
            return run
        solver = self._spec.solver
        secrets = secrets_in(os.environ, f"{solver.command} {solver.mesh}")
        for secret in sorted(secrets, key=len, reverse=True):
            text = text.replace(secret, HIDDEN)
        if text == run.record.log_tail:
            return run
        return replace(run, record=replace(run.record, log_tail=text))

    def _lost(self, store: Store, run: Run) -> Done:
        """Leave the run as interrupted or else not at all, so that its point is run again."""
        folder = store.folder / run.record.run
        if disk.was_full(run.record, folder):
            reason, trouble = "there was no room to write", f"the disk is full, at {folder}"
        else:
            reason = "its record was not written"
            trouble = f"{run.record.run} could not be recorded; see {folder / 'log'}"
        record = replace(run.record, status="interrupted", reason=reason, final={}, audit=None)
        interrupted = self._without_secrets(replace(run, record=record))
        if not _try_to_seal(store, interrupted):
            for name in ("run.h5", "journal"):  # either might say that the point has failed
                with contextlib.suppress(OSError):
                    (folder / name).unlink()
            _try_to_seal(store, interrupted)
        with contextlib.suppress(OSError):
            result.write(folder / "work", result.of(record))
        return Done(record, trouble=trouble)

    def _prune(self, record: Record, work: Path) -> str:
        """Apply solver.keep to a run that gave its result. Says why nothing was deleted, if so."""
        solver, stopped = self._spec.solver, record.status == "stopped"
        if solver.keep is None or not _is_sound(record):
            return ""
        if not stopped:
            return prune(work, solver.keep)
        launch = Launch(work, record.command)
        try:
            inputs = [*adapters.find_adapter(solver.adapter, launch).inputs(launch)]
            inputs += [path for p in solver.inputs if p[:1] != "/" for path in work.glob(p)]
            needed = for_restart(work, record.asked or 0.0, self._prepared, inputs)
        except (AdapterError, OSError) as error:
            return str(error)
        return prune(work, solver.keep, needed)

    def _run(self, folder: Path) -> Run | None:
        order, spec, work = self._order, self._spec, folder / "work"
        self._recipe = recipe = self._recipe or RunTemplate(self._study, spec, frozen=True)
        values = recipe.values(order.point, order.run, order.allocation.seed)
        recipe.prepare(work, values)
        command, cores = recipe.command(values), len(order.allocation.slots)
        environment = for_solver(os.environ, programs(command, work), cores, order.spans_hosts)
        hooks = CampaignHooks(self, environment, folder / "log", order.cpus, self._halt)
        began = time.time()
        if mesh := recipe.mesh(values):
            self._mesh(mesh, work, hooks)
        self._prepared = [] if spec.solver.keep is None else list(work.rglob("*"))
        self._share, self._moved = 0.0, time.monotonic()
        request = RunRequest(
            order.point,
            command=command,
            fingerprint={f"the campaign's command or template{WORDS}": order.allocation.recipe},
            cores=cores,
            campaign=order.allocation,
            prepared=time.time() - began,
        )
        with contextlib.chdir(work):
            run, _ = Wrapper(self._study, spec, request, hooks).run(self._reaper)
        if run is None and self._leaving:
            raise SteerError(self._leaving)
        return run

    def _mesh(self, command: tuple[str, ...], work: Path, hooks: CampaignHooks) -> None:
        process = SolverProcess(self._reaper, hooks.order(command, work))
        while process.running(POLL_SECONDS) and not self._interruption():
            pass
        if not process.left_nothing:
            process.end_all()
        process.release()
        self._cut_short = process.interruption.name if process.interruption else ""
        if process.exit_code or self._cut_short or self._leaving:
            raise SteerError(f"solver.mesh exited with code {process.exit_code}")

    def _interruption(self) -> Ending | None:
        self._receive(0)
        return Ending(interruption=self._leaving) if self._leaving else None

    def _halt(self, share: float | None) -> Ending | None:
        now, patience = time.monotonic(), self._spec.solver.timeout
        if (ending := self._interruption()) or now - self._told < PROGRESS_SECONDS:
            return ending
        self._told = now
        if share is None:  # it may be saving its state, and is stalled only if it writes nothing
            solver = tree.descendants(psutil.Process())
            share = -1.0 - tree.bytes_written(solver)
        elif share:
            self._line.send(Progress(share))
        if share != self._share:
            self._share, self._moved = share, now
        if patience and now - self._moved > patience:
            return Ending(
                error=f"gave no new row for {patience:g} s (solver.timeout), and was ended"
            )
        return None

    def _unstarted(self, reason: str, folder: Path) -> Run:
        order, cores, launched = self._order, len(self._order.allocation.slots), self._launched
        interruption, log_tail = self._leaving or self._cut_short, ""
        with contextlib.suppress(OSError):
            log_tail = tail(folder / "log")
        record = Record(
            run=order.run,
            status="interrupted" if interruption else "failed",
            reason=f"{interruption} ended it at its start" if interruption else reason,
            role="history",
            launched=launched,
            ended=time.time(),
            parameters=order.point,
            columns=self._spec.columns,
            end=self._spec.end(order.point),
            folder=str(folder / "work"),
            cores=cores,
            core_seconds=cores * (time.time() - launched),
            campaign=order.allocation,
            log_tail=log_tail,
        )
        return Run(record, NO_ROWS)


def _is_sound(record: Record) -> bool:
    return record.fruitful and (record.status == "stopped" or record.is_whole(record.end))


def _is_sealed(folder: Path) -> bool:
    try:
        return (folder / "run.h5").is_file()
    except OSError:
        return False


def _try_to_seal(store: Store, run: Run) -> bool:
    try:
        store.seal(run)
    except (OSError, RuntimeError) as error:  # h5py raises both
        log.warning("cannot write the run into %s: %s", store.folder, error)
        return False
    return True


def _failed_for_lack_of_room(run: Run, folder: Path) -> bool:
    """A solver need not say so, or even exit with an error: its rows may just end early."""
    if _is_sound(run.record):
        return False
    return disk.was_full(run.record, folder)


class _RunLog(logging.Handler):
    """Appends steer's messages to a run's log, and drops those that cannot be written."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError), self._path.open("ab") as file:
            file.write(f"steer: {record.getMessage()}\n".encode(errors="backslashreplace"))


@contextlib.contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    """Send steer's messages to the run's log, and those that h5py prints about a full disk."""
    log.setLevel(logging.INFO)
    log.handlers, before = [_RunLog(path)], log.handlers
    printed = io.StringIO()
    try:
        with contextlib.redirect_stderr(printed):
            yield
    finally:
        for line in printed.getvalue().splitlines():
            log.warning("%s", line)
        log.handlers = before
