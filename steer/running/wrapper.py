"""`steer run`: a solver's command, with a runner beside it."""

from __future__ import annotations

import logging
import os
import shutil
import time
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import adapters
from adapters import STDOUT, Launch, Rows
from adapters.launch.shell import scripts_unchanged
from steer.errors import SteerError
from steer.running import log_tail, result
from steer.running.case import commands, fingerprinting
from steer.running.ending import BY_A_SHELL, Ending, obeyed
from steer.running.follower import POLL_SECONDS, Follower, overriding_stop
from steer.running.hooks import CampaignHooks
from steer.running.process.output import Output
from steer.running.process.queue_wait import QueueWait
from steer.running.process.reaper import SpawnRequest
from steer.running.process.reaper_client import Reaper
from steer.running.process.solver import SolverProcess
from steer.running.process.terminal import Terminal
from steer.running.request import RunRequest
from steer.running.stopper import Stopper, announce
from steer.study import sources
from steer.study.record import Run
from steer.study.spec import Spec
from steer.study.store import Store

if TYPE_CHECKING:
    from steer.running.runner import Runner

OUTPUT_BYTES = 1 << 16  # of a steady solver's last output, in which to look for its verdict
LEFTOVER_SECONDS = 1.0  # to wait for the output of a command that left a program running
SLURM_SECONDS = 0.3  # Slurm ends a job by signalling each process, and steer may be the last

log = logging.getLogger("steer")


class Wrapper(Follower):
    """Launches a solver's command, hands its rows to a runner, and stops it when the runner says.

    All that can be refused is refused before the solver starts.
    """

    @scripts_unchanged()  # until the solver starts
    def __init__(
        self, study: Path, spec: Spec, request: RunRequest, hooks: CampaignHooks | None = None
    ) -> None:
        self._study, self._hooks = study, hooks
        self._halted: Ending | None = None
        launch = Launch(Path.cwd(), request.command)
        _check_program(request.command[0])
        adapter = adapters.find_adapter(spec.solver.adapter, launch)
        adapter.tidy(launch)
        if not hooks:  # a campaign's worker does it
            Store(study).check_writable()
        stop = overriding_stop(spec, launch, adapter.stages(launch)) or adapter.plan_stop(launch)
        stop.undo()
        if request.resume:  # it goes to the end, under the user's own command
            stop = adapters.no_clean_stop(launch, "it is resumed", "")
        super().__init__(spec, adapter, launch, stop)
        self._inputs = fingerprinting.Inputs(spec, adapter, launch, request.point)
        fingerprint = {**request.fingerprint, **self._inputs.fingerprint}
        self._request = self._with_findings(replace(request, fingerprint=fingerprint))
        self._programs = commands.in_order(launch)
        self._last_output = b""  # the end of the solver's standard output, if steer sees it

    def run(self, reaper: Reaper) -> tuple[Run | None, int]:
        """The run, unless steer could not record it, and the code to exit with."""
        stop, hooks = self._stop, self._hooks
        self._queue_wait = hooks.queue_wait if hooks else QueueWait(reaper.descendants)
        self._watch = sources.watch(self._spec, self._adapter, self._launch, self._patterns)
        self._continue_fields(self._request.resume)
        listening = STDOUT in self._patterns or self._steady  # it may say that it has converged
        terminal = Terminal(self._hear, hooks.log if hooks else None) if listening else None
        output = None if hooks else Output(with_stdout=not terminal)
        readers = [reader for reader in (terminal, output) if reader]
        if not self._request.resume:
            announce(stop)
        stop.prepare()
        # In a campaign's new folder, no earlier run's answer could come back after a loss of power.
        self._launched = self._publish(self.result, durable=not hooks) or time.time()
        self._began, runner = time.monotonic(), None
        try:
            self._process = process = SolverProcess(reaper, self._spawn_request(terminal, output))
        except SteerError as error:
            self._tidy()
            self._publish(result.unrecorded("failed", str(error)))
            raise
        finally:
            for reader in readers:
                reader.hand_over()
        name_of = lru_cache(partial(self._adapter.solver_name, self._launch))  # it may read files
        self._stopper = Stopper(stop, process, lambda words: name_of(tuple(words)), self._programs)
        try:
            from steer.running.runner import Runner  # only now: the solver need not wait for it

            registry = hooks.registry if hooks else None
            runner = Runner(self._study, self._spec, self._request, self._began, registry)
            if process.running(POLL_SECONDS):
                self._publish(result.of(runner.record))
                self._follow(runner, process)
        except Exception as error:  # whatever it is, it must not cost the user the run
            log.warning("steer has stopped watching, and the solver runs on: %r", error)
        while self._running(process, None):
            pass
        if hooks and not process.left_nothing:
            process.end_all()  # its cores go to the next run
        for reader in readers:
            reader.drain(None if process.left_nothing else LEFTOVER_SECONDS)
        self._tidy()
        run = None
        if runner:
            run = self._finish(runner, partial(self._ending, runner, process, output))
        code = self._exit_code(run, process)
        unknown = result.unrecorded("failed" if code else "completed", "steer could not record it")
        self._publish(result.of(run.record) if run else unknown)
        process.release()
        process.restore_signals()
        return run, code

    def _exit_code(self, run: Run | None, process: SolverProcess) -> int:
        code = process.exit_code or 0
        if run and run.record.unheeded and not self._request.resume:
            code = code or 1
        elif run and self._obeyed(process):
            code = 0
        return code if code >= 0 else BY_A_SHELL - code

    def _hear(self, output: bytes) -> None:
        self._last_output = (self._last_output + output)[-OUTPUT_BYTES:]
        if STDOUT in self._patterns:
            self._watch.feed(output)

    def _spawn_request(self, terminal: Terminal | None, output: Output | None) -> SpawnRequest:
        stop, own, folder = self._stop, self._spec.solver.stop, self._launch.folder
        streams = (output.stdout, output.stderr) if output else (None, None)
        spawn = SpawnRequest(stop.command, str(folder), os.environ, *streams)
        spawn = self._hooks.spawn_request(stop.command, folder) if self._hooks else spawn
        return spawn._replace(
            environment={**spawn.environment, **stop.environment},
            stdout=terminal.path if terminal else spawn.stdout,
            adapter=self._adapter.name,
            trigger=(own and own.file) or "",
        )

    def _running(self, process: SolverProcess, runner: Runner | None) -> bool:
        seconds, wakers = self._pause() if runner else (POLL_SECONDS, [])
        if not process.running(seconds, wakers):
            # What the command left behind is not idle if it has written rows since the last look.
            return bool(runner and not process.left_nothing and self._look(runner, search=True))
        if self._hooks and not self._halted:
            reached = self._watch.reached
            self._halted = self._hooks.halt(runner.progress(reached) if runner else None)
            timed_out = self._halted and self._halted.error
            if (
                timed_out
                and runner
                and (self._look(runner, True) or self._watch.reached != reached)
            ):
                self._halted = None  # there were rows since the last look
            if self._halted:
                process.end_all()
        return True

    def _obeyed(self, process: SolverProcess) -> bool:
        if self._stopper.asked_at is None or process.interruption or self._halted:
            return False
        return obeyed(process.exit_code or 0, self._stop.signal, self._stop.exit_codes)

    def _follow(self, runner: Runner, process: SolverProcess) -> None:
        stopper = self._stopper
        while self._running(process, runner):
            if process.a_solver_has_ended():
                # Its last rows come first, so that the next program is not taken for their writer.
                self._look(runner, search=True, at_processes=False)
                self._pace.start_anew(time.monotonic())
            may_stop = self._turn(runner) and not (process.interruption or self._halted)
            if may_stop and stopper.has_solver():
                self._ask(runner, stopper.ask)
            self._queue_wait.look_if_due()
            runner.note_queue_wait(self._queue_wait.seconds)

    def _look(self, runner: Runner, search: bool, at_processes: bool = True) -> bool:
        stopper = self._stopper
        if search and at_processes:
            stopper.look()
            runner.note_stages(stopper.stages, stopper.repeats)
        got_rows = self._take_rows(runner, search)
        if got_rows:
            self._process.note_output()
            stopper.note_rows()
        if not (self._any_rows or self._queue_wait.goes_on):
            self._explain_silence(time.monotonic() - self._began - self._queue_wait.seconds)
        if stopper.asked_at is not None:
            stopper.follow_up()
            self._explain_slow_stop(stopper.asked_at)
        return got_rows

    def _add(self, runner: Runner, rows: Rows) -> None:
        self._queue_wait.note_progress()
        runner.note_queue_wait(self._queue_wait.seconds)
        super()._add(runner, rows)

    def _ending(self, runner: Runner, process: SolverProcess, output: Output | None) -> Ending:
        hooks, code, share = self._hooks, process.exit_code or 0, runner.progress()
        if not self._halted and share is not None and (code or share < 1):
            if "SLURM_JOB_ID" in os.environ:
                time.sleep(SLURM_SECONDS)
            self._halted = hooks.halt(None) if hooks else None
        by = process.interruption.name if process.interruption else ""
        ending = self._halted or Ending(interruption=by, obeyed=self._obeyed(process))
        return replace(
            ending,
            exit_code=code,
            log_tail=self._log_tail(output),
            written=self._inputs.written(),
            stages=self._stopper.stages,
            converged=self._says_converged(),
        )

    def _log_tail(self, output: Output | None) -> str:
        if output:
            return log_tail.of_command(self._launch, self._launched, self._last_output, output)
        return log_tail.of_log(self._hooks.log) if self._hooks else ""

    def _says_converged(self) -> bool | None:
        output = self._last_output.decode(errors="replace")
        return self._adapter.converged(self._launch, output, self._launched)


def _check_program(program: str) -> None:
    if shutil.which(program):
        return
    if Path(program).is_file():
        mend = f"write ./{program}" if "/" not in program else f"run chmod +x {program}"
        raise SteerError(f"{program} is not a command that can be run; {mend}")
    hint = "for a shell line, write -- sh -c '...'" if " " in program else "check its name and PATH"
    raise SteerError(f"the command {program} does not exist; {hint}")
