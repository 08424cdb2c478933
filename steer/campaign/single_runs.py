"""`study.run`: runs of the run template, at points that the user's own program chooses.

Each call manages one run, as a campaign's manager does many. The run has a worker process of its
own, since a wrapper needs the process's signals and working folder, which threads would share.
"""

import contextlib
import itertools
import logging
import threading
import weakref
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from steer.campaign import plan as plans
from steer.campaign import versions
from steer.campaign.executors import Executor, executor_here
from steer.campaign.machine import gpus_hidden
from steer.campaign.messages import (
    Quit,
    RunAdmitted,
    RunEnded,
    RunOrder,
    RunStarted,
    WorkerExited,
    WorkerSetup,
)
from steer.campaign.own_server import OwnServer
from steer.campaign.resources import FreeEquipment, Needs, Place
from steer.campaign.run_template import RunTemplate
from steer.errors import NoAnswerError, SteerError
from steer.running.registry import LocalRegistry
from steer.running.request import RunRequest
from steer.series import Point
from steer.stopping.forecast import Answer, Forecast
from steer.study.record import Allocation, Record, Status
from steer.study.spec import Spec
from steer.study.store import Store

_WAIT_SECONDS = 1.0  # at a time, for the worker's messages

log = logging.getLogger("steer")


@dataclass(frozen=True)
class FinishedRun:
    """This is what `study.run` gives: how a run ended, and its answers."""

    run: str  # its name in the study
    status: Status
    reason: str
    parameters: Mapping[str, float | str]
    final: Mapping[str, Answer]  # if it is empty, asking it raises `NoAnswerError`
    tolerances: Mapping[str, float]  # as amounts
    saved: float  # the share of its length that a stop spared
    folder: Path  # in which the solver ran
    forecast: Forecast | None = field(repr=False)  # of a stopped run


class _NoAnswers(dict[str, Answer]):
    """This is the empty `final` of a run without a result. Asked for an answer, it says why."""

    def __init__(self, why: str) -> None:
        self._why = why

    def __missing__(self, name: str) -> Answer:
        raise NoAnswerError(self._why)


class SingleRuns:
    """This runs a study's points as they are asked for, by any number of threads at once."""

    def __init__(self, study: Path, spec: Spec, spec_text: bytes) -> None:
        self._study = study
        self._spec = spec
        self._setup = WorkerSetup(str(study), spec_text, in_campaign=False)
        self._lock = threading.Condition()  # for all that follows, and for the GPUs' variable
        self._store = Store(study)
        self._registry = LocalRegistry(study, spec)
        self._server: OwnServer | None = None
        self._seeds_in_use: set[int] = set()  # of the runs in flight
        self._busy_cores: Counter[str] = Counter()  # by host
        self._free: FreeEquipment | None = None  # from the first run on

    def run(self, request: RunRequest) -> FinishedRun:
        """Run one point, and return once its solver has ended, whatever happens."""
        template = RunTemplate(self._study, self._spec)
        with self._lock:
            executor = executor_here(allow_copies=False)(None)
            executor.start(self._setup, template)
        with self._ordered(request, template, executor) as order:
            try:
                executor.launch(order)
                ended = self._follow(executor, request)
            except KeyboardInterrupt:
                executor.send(order.allocation.slots[0], Quit("Ctrl-C"))
                raise
            finally:
                executor.close()
        with self._lock, gpus_hidden(executor.runs_have_gpus):
            return self._finished(self._record(order, ended))

    @contextlib.contextmanager
    def _ordered(
        self, request: RunRequest, template: RunTemplate, executor: Executor
    ) -> Iterator[RunOrder]:
        """Give the run its name, seed and host, after refusing whatever can be refused."""
        with contextlib.ExitStack() as held:
            with self._lock:
                self._store.check_writable()
                records = self._store.records()
                seed = self._new_seed(request.point, records)
                values = template.values(request.point, "run", seed)
                template.check(values)
                version = self._version_name(template, records, request.same_case)
                needs = executor.completed(template.needs(values))
                counted = replace(needs, cores=1) if executor.may_overload_cores else needs
                shortfall = executor.shortfall(counted)
                if shortfall:
                    raise SteerError(f"the run at {dict(request.point)} {shortfall}")
                self._seeds_in_use.add(seed)
                held.callback(self._release_seed, seed)
                place = held.enter_context(self._place_for(needs, executor))
                allocation = Allocation(version, place.slots, seed)
                run = self._store.claim()
            yield RunOrder(run, dict(request.point), allocation, needs, place.gpus)

    @contextlib.contextmanager
    def _place_for(self, needs: Needs, executor: Executor) -> Iterator[Place]:
        """Wait for the run's GPUs and memory, and hold them on the host with most free cores."""
        cores_of = executor.cores_of_host
        large_enough = [host for host in cores_of if cores_of[host] >= needs.cores] or cores_of
        with self._lock:
            free = self._free = self._free or FreeEquipment(executor.equipment)
            hosts = self._lock.wait_for(
                lambda: [host for host in large_enough if free.runs_that_fit(host, needs)]
            )
            host = max(hosts, key=lambda host: cores_of[host] - self._busy_cores[host])
            gpus = free.take(host, needs)
            self._busy_cores[host] += needs.cores
        first = executor.hosts.index(host)
        try:
            yield Place(tuple(range(first, first + needs.cores)), gpus)
        finally:
            with self._lock:
                self._busy_cores[host] -= needs.cores
                free.give_back(host, needs, gpus)
                self._lock.notify_all()

    def _new_seed(self, point: Point, records: Sequence[Record]) -> int:
        """Give the seed that a sweep would: a repeat gets another, and a new attempt the same."""
        used = self._seeds_in_use | {
            record.campaign.seed
            for record in records
            if record.campaign and (record.has_result or record.status == "running")
        }
        seeds = (plans.PointRequest(point, repeat=repeat).seed for repeat in itertools.count())
        return next(seed for seed in seeds if seed not in used)

    def _release_seed(self, seed: int) -> None:
        with self._lock:
            self._seeds_in_use.remove(seed)

    def _version_name(
        self, template: RunTemplate, records: Sequence[Record], same_case: bool
    ) -> str:
        version = template.version(records)
        same = plans.same_versions(self._study, version.name, records, same_case)
        versions.keep(self._study, version)
        return plans.version_run_first(same, records) or version.name

    def _follow(self, executor: Executor, request: RunRequest) -> RunEnded | None:
        """Answer the worker until the run has ended. None means that the worker has died."""
        while True:
            for slot, message in executor.receive(_WAIT_SECONDS):
                match message:
                    case RunStarted(fingerprint, stop):
                        started = replace(request, fingerprint=fingerprint, stop=stop)
                        executor.send(slot, self._admit(started, executor))
                    case RunEnded():
                        return message
                    case WorkerExited():
                        return None

    def _admit(self, request: RunRequest, executor: Executor) -> RunAdmitted:
        with self._lock, gpus_hidden(executor.runs_have_gpus):
            admission = self._registry.admission(request)
            if request.server or not admission.model:
                return RunAdmitted(admission, request.server)
            if self._server is None:
                self._server = OwnServer(self._study, executor.remote)
                weakref.finalize(self, self._server.close)
            return RunAdmitted(admission, self._server.address(admission.model))

    def _record(self, order: RunOrder, ended: RunEnded | None) -> Record:
        """Give the run's record, or raise if it has none or no further run could have one."""
        if ended and ended.fault:
            raise SteerError(ended.fault)
        if ended and ended.why_nothing_deleted:
            log.warning("solver.keep: %s keeps its files: %s", order.run, ended.why_nothing_deleted)
        record = ended.record if ended else self._store.record(order.run)
        if record is None or record.status == "running":
            raise SteerError(f"{order.run} lost the process that was to run and record it")
        self._registry.ended(record)
        return record

    def _finished(self, record: Record) -> FinishedRun:
        folder = self._store.folder / record.run
        stored = self._store.load(record.run) if record.status == "stopped" else None
        why_none = f"{record.run} has no answer: {record.reason}; see {folder / 'log'}"
        if record.final:
            log.info("%s: %s", record.run, record.reason)
        else:
            log.warning("%s", why_none)
        return FinishedRun(
            record.run,
            record.status,
            record.reason,
            record.parameters,
            record.final or _NoAnswers(f"{why_none}\n{record.log_tail}".strip()),
            record.tolerances,
            record.saved,
            folder / "work",
            stored.forecast if stored else None,
        )
