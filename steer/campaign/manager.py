"""The manager joins the scheduler to real workers, the store and the surrogate server."""

import dataclasses
import logging
import random
import signal
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from steer.campaign.executors import Executor
from steer.campaign.job_source import JobSource
from steer.campaign.machine import gpus_hidden
from steer.campaign.messages import (
    CurrentGoal,
    FromWorker,
    Quit,
    RunAdmitted,
    RunEnded,
    RunOrder,
    RunProgress,
    RunStarted,
    WorkerExited,
    WorkerSetup,
)
from steer.campaign.own_server import OwnServer
from steer.campaign.plan import Plan
from steer.campaign.recording import DISK_FULL_ERRORS, try_to_seal
from steer.campaign.run_template import RunTemplate
from steer.campaign.scheduler import (
    CampaignJob,
    CoreTimeSpent,
    Drain,
    Event,
    JobAdvanced,
    JobEnded,
    JobsOffered,
    ScheduledJob,
)
from steer.campaign.skipping import Skipper
from steer.campaign.study_cache import StudyCache
from steer.errors import SteerError
from steer.running.process.solver import INTERRUPTS
from steer.running.request import RunRequest
from steer.study import spec_file
from steer.study.record import Allocation, Record
from steer.study.spec import Spec
from steer.study.store import Store, variants

HOW_TO_GO_ON = "Once that is mended, the same command runs every point that is missing"
_ATTEMPTS = 2  # at a point whose worker dies under it
_DRAIN_SIGNAL = signal.SIGUSR1
_SIGNALLED_EXIT_CODE = 128  # to which a shell adds the signal's number
_OWN_ERROR = "an error in the campaign's manager"  # why a run was interrupted
_WAIT_SECONDS = 0.2  # for the workers' messages, in each turn
_WAIT_WHILE_CHOOSING_SECONDS = 0.02  # the same, while the sampler may finish at any moment

log = logging.getLogger("steer")


@dataclass
class RunningJob:
    """This is a job whose run is in flight, with the latest news of it."""

    job: CampaignJob
    run: str
    launched: float  # seconds since 1970
    coin: float  # random, from 0 to 1: it draws the audits
    share: float = 0.0  # that is done
    role: str = "starting"


class Manager:
    """The manager launches what the scheduler says, admits each run, and notes how it ended."""

    def __init__(self, study: Path, spec: Spec, plan: Plan, executor: Executor) -> None:
        setup = WorkerSetup(str(study), spec_file.read(study))
        template = RunTemplate(study, spec)
        executor.start(setup, template)
        with gpus_hidden(executor.runs_have_gpus):
            self.study_cache = StudyCache(study, spec)
        self.job_source = JobSource(study, spec, plan, template, self.study_cache, executor)
        self.scheduler = self.job_source.scheduler
        self.running: dict[int, RunningJob] = {}  # by first slot
        self.ended: list[Record] = []
        self.signal: signal.Signals | None = None  # that ends the campaign
        self.fault = ""  # why no more runs are launched
        self._spec = spec
        self._plan = plan
        self._executor = executor
        self._store = Store(study)
        self._run_names = self._store.numbered()
        self._interruptions: Counter[int] = Counter()  # by the job's number
        self._server = OwnServer(study, executor.remote)
        self._skipper = Skipper(study, spec, self.study_cache, self._server_of)
        self._skipped: list[tuple[CampaignJob, Record]] = []  # whose cores are yet to be freed
        self._training_seconds = self.study_cache.training_seconds
        self._has_ended_runs = False

    def run(self, after_turn: Callable[[], None]) -> None:
        """Run the campaign to its end. Whatever happens, no run is in flight afterwards."""
        numbers = [*INTERRUPTS, _DRAIN_SIGNAL]
        if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:  # as under nohup
            numbers.remove(signal.SIGHUP)
        former_handlers = {number: signal.signal(number, self._on_signal) for number in numbers}
        try:
            with gpus_hidden(self._executor.runs_have_gpus):
                while self._turn():
                    after_turn()
        finally:
            self._end_all_runs(_OWN_ERROR)
            while self.running:
                self._receive()
            self.job_source.close()
            self._server.close()
            for number, handler in former_handlers.items():
                signal.signal(number, handler)

    @property
    def finished_runs(self) -> list[Record]:
        """The runs of this campaign that have ended, and were not interrupted."""
        return [record for record in self.ended if record.status != "interrupted"]

    @property
    def why_ended_early(self) -> str:
        """Why the campaign ended before it had done what was asked. It is empty if it did not."""
        # A fault was logged when it arose. Slurm's cancel causes one if it gets to a worker first.
        if self.fault and self.signal not in INTERRUPTS:
            return f"the campaign ended early, for the reason above. {HOW_TO_GO_ON}"
        if self.signal:
            name = self.signal.name
            return f"{name} ended the campaign early; the same command goes on from here"
        if not (self.finished_runs and self.scheduler.failing):
            return ""
        last = self.finished_runs[-1]
        return (
            f"{self.scheduler.failures} runs in a row gave no result, so no more are launched. "
            f"Mend the cause, and give the same command again. {last.run}: {last.reason}; "
            f"see {Path(last.folder).with_name('log')}\n{last.log_tail}"
        ).strip()

    @property
    def exit_code(self) -> int:
        """The command's exit code. A drain counts as an orderly end."""
        if self.signal == _DRAIN_SIGNAL:
            return 1 if self.fault else 0
        if self.signal:
            return _SIGNALLED_EXIT_CODE + self.signal
        return 1 if self.why_ended_early else 0

    def _on_signal(self, number: int, _: object) -> None:
        if self.signal in (None, _DRAIN_SIGNAL):
            self.signal = signal.Signals(number)

    def _turn(self) -> bool:
        """Do all that is due, and say whether the campaign goes on."""
        if self.signal and not self.scheduler.draining:
            log.info("%s: no more runs are launched", self.signal.name)
            self._step(Drain())
        if self.signal in INTERRUPTS:
            self._end_all_runs(self.signal.name)
        skipped, self._skipped = self._skipped, []
        for job, record in skipped:
            self._note_finished(job, record)
        if not self.scheduler.draining:
            self._offer_jobs()
        is_idle = not (self.running or self._skipped)
        if is_idle and (self.scheduler.finished or self.job_source.exhausted):
            return False
        self._receive()
        self._refresh_study()
        self._server.warn_if_dead()
        return True

    def _offer_jobs(self) -> None:
        try:
            jobs = self.job_source.more_jobs([one.job.point for one in self.running.values()])
        except Exception as error:  # whatever it is, it must not cost the runs in flight
            self._launch_no_more(str(error) if isinstance(error, SteerError) else repr(error))
        else:
            self._step(JobsOffered(jobs))

    def _refresh_study(self) -> None:
        try:
            self.study_cache.refresh()
        except OSError as error:  # it must not cost the runs in flight
            self._launch_no_more(_in_words(error))
            return
        training_seconds = self.study_cache.training_seconds
        if training_seconds > self._training_seconds:
            self._step(CoreTimeSpent(training_seconds - self._training_seconds))
            self._training_seconds = training_seconds

    def _launch_no_more(self, fault: str) -> None:
        if not self.fault:
            log.warning("no more runs are launched: %s", fault)
            self.fault = fault
        self._step(Drain())

    def _end_all_runs(self, reason: str) -> None:
        self._step(Drain())
        if not self._has_ended_runs:
            for slot in self.running:
                self._executor.send(slot, Quit(reason))
        self._has_ended_runs = True

    def _step(self, event: Event) -> None:
        """Tell the scheduler of an event, and launch what it says."""
        for scheduled in self.scheduler.step(event):
            self._launch(scheduled)

    def _launch(self, scheduled: ScheduledJob) -> None:
        job, slots = scheduled.job, scheduled.place.slots
        try:
            run = self._store.claim(variants(job.name) if job.name else self._run_names)
        except OSError as error:
            self._launch_no_more(_in_words(error))
            self._step(JobEnded(job.number, 0.0, gave_result=None))
            return
        launched, coin = time.time(), random.SystemRandom().random()
        allocation = Allocation(self.job_source.template_version, slots, job.seed)
        skipped = self._skipper.skipped(run, job.point, allocation, self.job_source.goal, coin)
        if skipped and try_to_seal(self._store, skipped):
            self._enter(skipped.record)
            self._skipped.append((job, skipped.record))
            return
        order = RunOrder(run, dict(job.point), allocation, job.needs, scheduled.place.gpus)
        self._executor.launch(order)
        self.running[slots[0]] = RunningJob(job, run, launched, coin)

    def _receive(self) -> None:
        seconds = _WAIT_WHILE_CHOOSING_SECONDS if self.job_source.choosing else _WAIT_SECONDS
        for slot, message in self._executor.receive(0 if self._skipped else seconds):
            if slot in self.running:
                self._handle(slot, message)

    def _handle(self, slot: int, message: FromWorker) -> None:
        running = self.running[slot]
        match message:
            case RunStarted():
                self._executor.send(slot, CurrentGoal(self.job_source.goal))
                try:
                    self._executor.send(slot, self._admit(running, message))
                except OSError as error:  # it costs this run, which has just begun, and no other
                    self._launch_no_more(_in_words(error))
                    self._executor.send(slot, Quit(_OWN_ERROR))
            case RunProgress(share):
                running.share = share
                self._step(JobAdvanced(share))
            case RunEnded(record, why_nothing_deleted, fault):
                del self.running[slot]
                if why_nothing_deleted:
                    text = "solver.keep: %s keeps its files: %s"
                    log.warning(text, running.run, why_nothing_deleted)
                if fault:
                    self._launch_no_more(fault)
                self._note_end(running, record)
            case WorkerExited():
                del self.running[slot]
                self._note_end(running, self._store.record(running.run))

    def _admit(self, running: RunningJob, started: RunStarted) -> RunAdmitted:
        point = running.job.point
        request = RunRequest(
            point,
            self._plan.to_the_end,
            same_case=self._plan.same_case,
            fingerprint=started.fingerprint,
            stop=started.stop,
            has_goal=self._plan.goal is not None,
        )
        admission = self.study_cache.admit(request, running.coin)
        if self._plan.skip:
            self._skipper.launched = request
            admission = dataclasses.replace(admission, audits_skip=admission.role == "audit")
        running.role = admission.role
        record = Record(
            run=running.run,
            status="running",
            role=admission.role,
            launched=running.launched,
            parameters=dict(point),
            columns=self._spec.columns,
            end=self._spec.end(point),
            case=admission.case,
            same_as=admission.same_as,
            fingerprint=started.fingerprint,
        )
        self.study_cache.enter(record)
        return RunAdmitted(admission, self._server_of(admission.model) if admission.model else None)

    def _server_of(self, model: str) -> str:
        return self._plan.server or self._server.address(model)

    def _note_end(self, running: RunningJob, record: Record | None) -> None:
        """Free the run's cores, and queue its job again if the run was interrupted."""
        job = running.job
        if record is None or record.status == "running":  # its worker died on another host
            record = record or self.study_cache.records.get(running.run)
            if record:
                record = replace(record, status="interrupted", reason="its worker was lost")
        if record:
            self._enter(record)
        if record and record.status != "interrupted":
            self._note_finished(job, record)
            return
        self._interruptions[job.number] += 1
        if self._interruptions[job.number] >= _ATTEMPTS and not self.scheduler.draining:
            self._launch_no_more(f"{running.run} lost its worker again")
        core_seconds = record.core_seconds if record else 0.0
        self._step(JobEnded(job.number, core_seconds, gave_result=None))
        self._step(JobsOffered([job]))

    def _enter(self, record: Record) -> None:
        self.study_cache.enter(record)
        self.ended.append(record)

    def _note_finished(self, job: CampaignJob, record: Record) -> None:
        """Tell the runs in flight if this one is the best so far, and free its cores."""
        before = self.job_source.goal
        try:
            self.job_source.note_end(record)
        except (SteerError, OSError) as error:  # it must not cost the runs in flight
            self._launch_no_more(str(error))
        if self.job_source.goal != before:
            for slot in self.running:
                self._executor.send(slot, CurrentGoal(self.job_source.goal))
        self._step(JobEnded(job.number, record.core_seconds, record.has_result, record.share))


def _in_words(error: OSError) -> str:
    what = error.strerror or str(error)
    if error.errno in DISK_FULL_ERRORS:
        what = "the disk is full"
    return f"{what}, at {error.filename}" if error.filename else what
