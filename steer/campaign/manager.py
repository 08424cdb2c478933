"""Joins the scheduler to real workers, the store and the surrogate server."""

import errno
import logging
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from steer.campaign import messages
from steer.campaign.job_source import JobSource
from steer.campaign.messages import Admitted, Briefing, Dismissed, Executor, FromWorker, Order
from steer.campaign.scheduler import Advanced, Drain, Ended, Event, Launch, Offered, Spent
from steer.campaign.study_cache import StudyCache
from steer.errors import SteerError
from steer.running.process.solver import INTERRUPTS
from steer.running.request import RunRequest
from steer.serving.embedded import EmbeddedServer
from steer.study import spec_file
from steer.study.record import Allocation, Record
from steer.study.spec import Spec
from steer.study.store import Store, variants

ATTEMPTS = 2  # at a point whose worker dies under it
_SERVER_REST = 30.0  # seconds, before a dead server is started again

log = logging.getLogger("steer")


@dataclass
class RunningJob:
    launch: Launch
    run: str
    launched: float
    share: float = 0.0
    role: str = "starting"


class Manager:
    def __init__(
        self,
        study: Path,
        spec: Spec,
        study_cache: StudyCache,
        job_source: JobSource,
        executor: Executor,
    ) -> None:
        self.study_cache, self.job_source, self.scheduler = (
            study_cache,
            job_source,
            job_source.scheduler,
        )
        self.flights: dict[int, RunningJob] = {}  # by first slot
        self.ended: list[Record] = []
        self.signal: signal.Signals | None = None
        self._study, self._spec, self._executor, self._store = study, spec, executor, Store(study)
        self._briefing = Briefing(str(study), spec_file.read(study))
        self._names = self._store.numbered()
        self._attempts: dict[int, int] = {}
        self._server: EmbeddedServer | None = None
        self._server_began = 0.0
        self._server_deaths: set[str] = set()  # the causes that have been told
        self._training = study_cache.models.training_seconds()
        self._dismissed = False
        self.trouble = ""  # why no more runs are launched

    def conduct(self, show: Callable[["Manager"], None]) -> None:
        numbers = *INTERRUPTS, signal.SIGUSR1
        wanted = (n for n in numbers if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN)
        before = {number: signal.signal(number, self._on_signal) for number in wanted}
        try:
            while self._turn():
                show(self)
        finally:
            self._dismiss("an error in the scheduler")
            while self.flights:
                self._listen()
            self.job_source.close()
            if self._server:
                self._server.close()
            for number, handler in before.items():
                signal.signal(number, handler)

    def _on_signal(self, number: int, _: object) -> None:
        if self.signal in (None, signal.SIGUSR1):
            self.signal = signal.Signals(number)

    def _turn(self) -> bool:
        if self.signal and not self.scheduler.draining:
            log.info("%s: no more runs are launched", self.signal.name)
            self._step(Drain())
        if self.signal in INTERRUPTS:
            self._dismiss(self.signal.name)
        if not self.scheduler.draining:
            self._offer()
        if not self.flights and (self.scheduler.spent or self.job_source.exhausted):
            return False
        self._listen()
        self._refresh()
        self._tell_if_server_died()
        return True

    def _refresh(self) -> None:
        try:
            self.study_cache.refresh()
            training = self.study_cache.models.training_seconds()
        except OSError as error:  # it must not cost the runs in flight
            self._give_up(_in_words(error))
            return
        if training > self._training:
            self._step(Spent(training - self._training))
            self._training = training

    def _offer(self) -> None:
        flying = (flight.launch.job.point for flight in self.flights.values())
        try:
            jobs = self.job_source.more(self.study_cache, flying)
        except Exception as error:  # whatever it is, it must not cost the runs in flight
            self._give_up(str(error) if isinstance(error, SteerError) else repr(error))
        else:
            self._step(Offered(jobs))

    def _give_up(self, trouble: str) -> None:
        if not self.trouble:
            log.warning("no more runs are launched: %s", trouble)
            self.trouble = trouble
        self._step(Drain())

    def _dismiss(self, reason: str) -> None:
        self.scheduler.step(Drain())
        for slot in () if self._dismissed else self.flights:
            self._executor.send(slot, Dismissed(reason))
        self._dismissed = True

    def _listen(self) -> None:
        for slot, message in self._executor.receive(0.02 if self.job_source.thinking else 0.2):
            if slot in self.flights:
                self._hear(slot, self.flights[slot], message)

    def _step(self, event: Event) -> None:
        for launch in self.scheduler.step(event):
            job = launch.job
            try:
                run = self._store.claim(variants(job.name) if job.name else self._names)
            except OSError as error:
                self._give_up(_in_words(error))
                self._step(Ended(job.number, 0.0, None))
                continue
            flight = RunningJob(launch, run, time.time())
            allocation = Allocation(self.job_source.recipe, launch.slots, job.seed)
            self._executor.order(
                launch.slots, self._briefing, Order(run, dict(job.point), allocation)
            )
            self.flights[launch.slots[0]] = flight

    def _hear(self, slot: int, flight: RunningJob, message: FromWorker) -> None:
        if isinstance(message, messages.Started):
            try:
                self._executor.send(slot, self._admit(flight, message))
            except OSError as error:  # it costs this run, which has just begun, and no other
                self._give_up(_in_words(error))
                self._executor.send(slot, Dismissed("an error in the scheduler"))
        elif isinstance(message, messages.Progress):
            flight.share = message.share
            self._step(Advanced(message.share))
        else:
            del self.flights[slot]
            if isinstance(message, messages.Done) and message.unpruned:
                log.warning("solver.keep: %s keeps its files: %s", flight.run, message.unpruned)
            if isinstance(message, messages.Done) and message.trouble:
                self._give_up(message.trouble)
            told = message.record if isinstance(message, messages.Done) else None
            self._land(flight, told or self._store.record(flight.run))

    def _admit(self, flight: RunningJob, started: messages.Started) -> Admitted:
        plan, point = self.job_source.plan, flight.launch.job.point
        request = RunRequest(
            point,
            plan.to_the_end,
            same_case=plan.same_case,
            fingerprint=started.fingerprint,
            stop=started.stop,
        )
        admitted = self.study_cache.admit(request)
        flight.role = admitted.role
        record = Record(
            run=flight.run,
            status="running",
            role=admitted.role,
            launched=flight.launched,
            parameters=dict(point),
            columns=self._spec.columns,
            end=self._spec.end(point),
            case=admitted.case,
            same_as=admitted.same_as,
            fingerprint=started.fingerprint,
        )
        self.study_cache.enter(record)
        return Admitted(admitted, self._address(admitted.model.name) if admitted.model else None)

    def _address(self, model: str) -> str:
        if given := self.job_source.plan.server:
            return given
        if self._server is None:
            self._server = EmbeddedServer(self._study, model, self._executor.remote)
        elif not self._server.alive() and time.monotonic() > self._server_began + _SERVER_REST:
            self._tell_if_server_died()
            self._server.start()
            self._server_began = time.monotonic()
        return self._server.address

    def _tell_if_server_died(self) -> None:
        if self._server is None or self._server.alive():
            return
        if (cause := self._server.cause_of_death()) not in self._server_deaths:
            self._server_deaths.add(cause)
            log.warning("the surrogate server has died, and a later run will restart it: %s", cause)

    def _land(self, flight: RunningJob, record: Record | None) -> None:
        job = flight.launch.job
        if record is None or record.status == "running":  # its worker died on another host
            known = record or self.study_cache.records.get(flight.run)
            record = known and replace(known, status="interrupted", reason="its worker was lost")
        if record:
            self.study_cache.enter(record)
            self.ended.append(record)
        if record and record.status != "interrupted":
            self._step(Ended(job.number, record.core_seconds, record.fruitful, record.share))
            return
        self._attempts[job.number] = attempts = self._attempts.get(job.number, 0) + 1
        if attempts >= ATTEMPTS and not self.scheduler.draining:
            self._give_up(f"{flight.run} lost its worker again")
        self._step(Ended(job.number, record.core_seconds if record else 0.0, None))
        self._step(Offered([job]))


def _in_words(error: OSError) -> str:
    full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    what = "the disk is full" if full else error.strerror or str(error)
    return f"{what}, at {error.filename}" if error.filename else what
