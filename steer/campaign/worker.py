"""Carries out one order after another, through the same wrapper as `steer run`."""

import contextlib
import logging
import os
import signal
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from adapters import AdapterError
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
from steer.campaign.recipe import Recipe, programs
from steer.campaign.template import prune
from steer.errors import SteerError
from steer.running import tree
from steer.running.admission import Admission
from steer.running.custody import Keeper
from steer.running.ending import Ending, tail
from steer.running.process import INTERRUPTS, SolverProcess
from steer.running.request import Request
from steer.running.supervision import Supervision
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
        self._keeper = Keeper(detached=True)
        try:
            while not self._dismissed:
                message = self._receive(1.0)
                if isinstance(message, Briefing):
                    self._study = Path(message.study)
                    self._spec = spec_file.parse(message.spec, self._study)
                    self._recipe: Recipe | None = None
                elif isinstance(message, Order):
                    self._line.send(Done(self._carry_out(message), self._warning))
        finally:
            self._keeper.close()

    def admit(self, request: Request) -> tuple[str, Admission, str | None]:
        self._line.send(Started(dict(request.facts)))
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

    def _carry_out(self, order: Order) -> Record | None:
        self._order, self._warning, launched = order, "", time.time()
        if self._keeper.process.poll() is not None:
            self._keeper.close()
            self._keeper = Keeper(detached=True)
        folder = Store(self._study).folder / order.run
        try:
            with _logging_to(folder / "log"):
                try:
                    return self._run(folder)
                except (SteerError, AdapterError, OSError) as error:
                    return self._unstarted(str(error), launched, folder / "log")
        except OSError:  # the disk is full, or the folder has gone
            return None

    def _run(self, folder: Path) -> Record | None:
        order, spec, work = self._order, self._spec, folder / "work"
        self._recipe = recipe = self._recipe or Recipe(self._study, spec, frozen=True)
        values = recipe.values(order.point, order.run, order.placing.seed)
        recipe.prepare(work, values)
        command, cores = recipe.command(values), len(order.placing.slots)
        environment = for_solver(os.environ, programs(command, work), cores, order.spans_hosts)
        supervision = Supervision(self, environment, folder / "log", order.cpus, self._halt)
        began = time.time()
        if mesh := recipe.mesh(values):
            self._mesh(mesh, work, supervision)
        self._share, self._moved = 0.0, time.monotonic()
        request = Request(
            order.point,
            command=command,
            facts={f"the campaign's command or template{WORDS}": order.placing.recipe},
            cores=cores,
            campaign=order.placing,
            prepared=time.time() - began,
        )
        with contextlib.chdir(work):
            run, _ = Wrapper(self._study, spec, request, supervision).run(self._keeper)
        sound = run and (run.record.status == "stopped" or run.record.is_whole(run.record.end))
        if sound and run and run.record.fruitful and spec.solver.keep is not None:
            self._warning = prune(work, spec.solver.keep)
        if run is None and self._leaving:
            raise SteerError(self._leaving)
        return run.record if run else None

    def _mesh(self, command: tuple[str, ...], work: Path, supervision: Supervision) -> None:
        process = SolverProcess(self._keeper, supervision.order(command, work))
        while process.running(POLL_SECONDS) and not self._interruption():
            pass
        if not process.left_nothing:
            process.end_all()
        process.release()
        if process.exit_code or self._leaving:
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

    def _unstarted(self, reason: str, launched: float, output: Path) -> Record:
        order, cores = self._order, len(self._order.placing.slots)
        record = Record(
            run=order.run,
            status="interrupted" if self._leaving else "failed",
            reason=f"{self._leaving} ended it at its start" if self._leaving else reason,
            role="history",
            launched=launched,
            ended=time.time(),
            parameters=order.point,
            columns=self._spec.columns,
            end=self._spec.end(order.point),
            folder=str(output.with_name("work")),
            cores=cores,
            core_seconds=cores * (time.time() - launched),
            campaign=order.placing,
            log_tail=tail(output),
        )
        Store(self._study).seal(Run(record, NO_ROWS))
        return record


@contextlib.contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    handler = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(logging.Formatter("steer: %(message)s"))
    log.setLevel(logging.INFO)
    log.handlers, before = [handler], log.handlers
    try:
        yield
    finally:
        log.handlers = before
        with contextlib.suppress(OSError):
            handler.close()
