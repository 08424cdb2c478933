"""A worker does one run after another for the manager, through the same wrapper as `steer run`."""

import contextlib
import signal
import time
from collections.abc import Sequence
from pathlib import Path

import psutil
from msgspec.structs import replace

from adapters import AdapterError, Launch
from adapters.launch.shell import scripts_unchanged
from steer.campaign import machine, recording
from steer.campaign.environment import solver_environment
from steer.campaign.keep import apply_keep
from steer.campaign.messages import (
    AskEquipment,
    CurrentGoal,
    HostEquipment,
    ManagerConnection,
    Quit,
    RunAdmitted,
    RunEnded,
    RunOrder,
    RunProgress,
    RunStarted,
    ToWorker,
    WorkerSetup,
)
from steer.campaign.run_template import RunTemplate
from steer.errors import SteerError
from steer.running import log_tail
from steer.running.admission import Admission
from steer.running.ending import Ending
from steer.running.follower import POLL_SECONDS
from steer.running.hooks import CampaignHooks
from steer.running.process import tree
from steer.running.process.queue_wait import QueueWait
from steer.running.process.reaper_client import Reaper
from steer.running.process.solver import INTERRUPTS, SolverProcess
from steer.running.request import RunRequest
from steer.running.wrapper import Wrapper
from steer.series import NO_ROWS
from steer.stopping.goal import Goal
from steer.study import spec_file
from steer.study.cases import WORDS
from steer.study.record import Allocation, Record, Run
from steer.study.store import Store

_PROGRESS_SECONDS = 1.0  # between two looks at a run's progress
_ROOM_SECONDS = 1.0  # at least, between two trials of the disk, which take milliseconds
_WAIT_SECONDS = 1.0  # at a time, for the manager's next message
_NO_PROGRESS = "share", 0.0


class Worker:
    """A worker prepares, runs and records each run that it is ordered to, until it is told to quit.

    It is also each run's RunRegistry, and passes the wrapper's questions on to the manager.
    """

    def __init__(self, manager: ManagerConnection) -> None:
        self.goal: Goal | None = None
        self._manager = manager
        self._told_to_quit = False
        self._interruption = ""  # the signal, or the manager's reason, that ends this worker's run
        self._template: RunTemplate | None = None
        self._progress = _NO_PROGRESS  # the run's, at the last look
        self._last_look = 0.0
        self._room_checked = 0.0
        self._last_progress = 0.0  # when it last changed
        for number in INTERRUPTS:
            is_ignored = signal.getsignal(number) == signal.SIG_IGN  # as under nohup
            signal.signal(number, (lambda *_: None) if is_ignored else self._on_signal)
        signal.signal(signal.SIGUSR1, lambda *_: None)  # a drain, which concerns only the manager

    def work(self) -> None:
        self._reaper = Reaper(detached=True)
        try:
            while not self._told_to_quit:
                message = self._receive(_WAIT_SECONDS)
                if isinstance(message, WorkerSetup):
                    self._study = Path(message.study)
                    self._spec = spec_file.parse(message.spec, self._study)
                    self._in_campaign = message.in_campaign
                elif isinstance(message, AskEquipment):
                    self._manager.send(HostEquipment(machine.equipment()))
                elif isinstance(message, RunOrder):
                    self._manager.send(self._run_and_record(message))
        finally:
            self._reaper.close()

    def admit(self, request: RunRequest) -> tuple[str, Admission, str | None]:
        self._manager.send(RunStarted(dict(request.fingerprint), request.stop))
        while not self._told_to_quit:
            answer = self._receive(_WAIT_SECONDS)
            if isinstance(answer, RunAdmitted):
                return self._order.run, answer.admission, answer.server
        raise SteerError(f"{self._interruption} came first")

    def shares_a_file(self, record: Record) -> bool:
        return False  # each run has a folder of its own

    def ended(self, record: Record) -> None:
        """Do nothing: the manager hears of the end once the run's cores are free."""

    def _on_signal(self, number: int, _: object) -> None:
        self._interruption = self._interruption or signal.Signals(number).name

    def _receive(self, seconds: float) -> ToWorker | None:
        message = self._manager.receive(seconds)
        if isinstance(message, Quit):
            self._told_to_quit = True
            self._interruption = self._interruption or message.reason
        elif isinstance(message, CurrentGoal):
            self.goal = message.goal
        return message

    def _run_and_record(self, order: RunOrder) -> RunEnded:
        self._order = order
        self._launched = time.time()
        self._mesh_interruption = ""  # the signal that killed the reaper during solver.mesh
        self._prepared: list[Path] = []  # what the run's folder held before the solver started
        if self._reaper.process.poll() is not None:
            self._reaper.close()
            self._reaper = Reaper(detached=True)
        self._queue = QueueWait(self._reaper.descendants)  # of the command that is running
        store, spec = Store(self._study), self._spec
        folder = store.folder / order.run
        with recording.logging_to(folder / "log"):
            try:
                run = self._run(folder) or store.load(order.run)
            except (SteerError, AdapterError, OSError) as error:
                run = self._unstarted_run(str(error), folder)
                recording.try_to_seal(store, run)
            if run is None or recording.is_lost(store, run):
                return recording.record_as_lost(store, spec, run or self._unstarted_run("", folder))
            recording.hide_secrets(store, spec, run)
        why_nothing_deleted = apply_keep(spec, run.record, folder / "work", self._prepared)
        return RunEnded(run.record, why_nothing_deleted)

    def _run(self, folder: Path) -> Run | None:
        order, spec, work = self._order, self._spec, folder / "work"
        allocation = order.allocation
        if self._template is None:
            self._template = RunTemplate(self._study, spec, from_copy=self._in_campaign)
        if time.monotonic() - self._room_checked > _ROOM_SECONDS:
            Store(self._study).check_writable()
            self._room_checked = time.monotonic()
        values = self._template.values(order.point, order.run, allocation.seed)
        self._template.prepare(work, values)
        command = self._template.command(values)
        began = time.time()
        mesh = self._template.mesh(values)
        if mesh:
            self._mesh(mesh, work, self._hooks(mesh, work))
            began += self._queue.seconds
            self._queue = QueueWait(self._reaper.descendants)
        if spec.solver.keep is not None:
            self._prepared = list(work.rglob("*"))
        self._progress = _NO_PROGRESS
        self._last_progress = time.monotonic()
        request = RunRequest(
            order.point,
            command=command,
            fingerprint={f"the campaign's command or template{WORDS}": allocation.template_digest},
            cores=len(allocation.slots),
            campaign=self._recorded_allocation,
            prepared=time.time() - began,
        )
        with contextlib.chdir(work):
            with scripts_unchanged():
                wrapper = Wrapper(self._study, spec, request, self._hooks(command, work))
            run, _ = wrapper.run(self._reaper)
        if run is None and self._interruption:
            raise SteerError(self._interruption)
        return run

    def _hooks(self, command: tuple[str, ...], work: Path) -> CampaignHooks:
        order = self._order
        environment = solver_environment(order, Launch(work, command), work.with_name("hosts"))
        log = work.with_name("log")
        return CampaignHooks(self, environment, log, order.cpus, self._why_to_end, self._queue)

    @property
    def _recorded_allocation(self) -> Allocation:
        """The run's allocation. Outside a campaign, other live runs have the same slots."""
        allocation = self._order.allocation
        return allocation if self._in_campaign else replace(allocation, slots=())

    def _mesh(self, command: Sequence[str], work: Path, hooks: CampaignHooks) -> None:
        process = SolverProcess(self._reaper, hooks.spawn_request(command, work))
        while process.running(POLL_SECONDS):
            if self._is_interrupted():
                break
            self._queue.look_if_due()
        if not process.left_nothing:
            process.end_all()
        process.release()
        if process.interruption:
            self._mesh_interruption = process.interruption.name
        if process.exit_code or self._mesh_interruption or self._interruption:
            raise SteerError(f"solver.mesh exited with code {process.exit_code}")

    def _is_interrupted(self) -> bool:
        self._receive(0)
        return bool(self._interruption)

    def _why_to_end(self, share: float | None) -> Ending | None:
        """Report the run's progress, and give an ending if it is interrupted or has timed out."""
        if self._is_interrupted():
            return Ending(interruption=self._interruption)
        now = time.monotonic()
        if now - self._last_look < _PROGRESS_SECONDS:
            return None
        self._last_look = now
        if share:
            self._manager.send(RunProgress(share))
        progress = _progress(share)
        if progress != self._progress:
            self._progress, self._last_progress = progress, now
        timeout = self._spec.solver.timeout
        if timeout and self._has_stalled_for(timeout):
            error = f"gave no new row for {timeout:g} s (solver.timeout), and was ended"
            return Ending(error=error)
        return None

    def _has_stalled_for(self, seconds: float) -> bool:
        if time.monotonic() - max(self._last_progress, self._queue.until) <= seconds:
            return False
        self._queue.look()  # the last look may have missed a wait
        return time.monotonic() - self._queue.until > seconds

    def _unstarted_run(self, reason: str, folder: Path) -> Run:
        """Make the record of a run that ended before the wrapper had one."""
        order = self._order
        cores = len(order.allocation.slots)
        interruption = self._interruption or self._mesh_interruption
        record = Record(
            run=order.run,
            status="interrupted" if interruption else "failed",
            reason=f"{interruption} ended it at its start" if interruption else reason,
            role="history",
            launched=self._launched,
            ended=time.time(),
            parameters=order.point,
            columns=self._spec.columns,
            end=self._spec.end(order.point),
            folder=str(folder / "work"),
            cores=cores,
            core_seconds=cores * (time.time() - self._launched - self._queue.seconds),
            campaign=self._recorded_allocation,
            log_tail=log_tail.of_log(folder / "log"),
        )
        return Run(record, NO_ROWS)


def _progress(share: float | None) -> tuple[str, float]:
    """Give something that changes for as long as the solver is not stalled.

    One that has been asked to stop has no share. It may be saving, so any writing counts.
    """
    if share is None:
        return "bytes written", tree.bytes_written(tree.descendants(psutil.Process()))
    return "share", share
