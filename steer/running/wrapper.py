"""`steer run`: a solver's command, with a runner beside it."""

from __future__ import annotations

import logging
import os
import shutil
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import adapters
from adapters import STDOUT, Adapter, AdapterError, Launch, Rows, Stop
from steer.errors import SteerError
from steer.running import result
from steer.running.case import commands, fingerprinting
from steer.running.ending import BY_A_SHELL, Ending, obeyed, tail
from steer.running.hooks import CampaignHooks
from steer.running.process.reaper import SpawnRequest
from steer.running.process.reaper_client import Reaper
from steer.running.process.solver import SolverProcess
from steer.running.process.terminal import Terminal
from steer.running.request import CaseTiming, RunRequest, StopMethod
from steer.running.stopper import Stopper, announce
from steer.stopping.decision import Decision, Reason
from steer.study import sources
from steer.study.record import Run
from steer.study.spec import Spec
from steer.study.store import Store

if TYPE_CHECKING:
    from steer.running.runner import Runner

POLL_SECONDS = 0.05
NO_ROWS_SECONDS = 30.0
NO_COLUMN_SECONDS = 2.0
SLOW_STOP_SECONDS = 20.0
OUTPUT_BYTES = 1 << 16  # of a steady solver's last output, in which to look for its verdict
SLURM_SECONDS = 0.3  # Slurm ends a job by signalling each process, and steer may be the last

log = logging.getLogger("steer")


class Wrapper:
    """Launches a solver's command, hands its rows to a runner, and stops it when the runner says.

    All that can be refused is refused before the solver starts.
    """

    def __init__(
        self, study: Path, spec: Spec, request: RunRequest, hooks: CampaignHooks | None = None
    ) -> None:
        self._study, self._spec, self._hooks = study, spec, hooks
        self._halted: Ending | None = None
        self._launch = launch = Launch(Path.cwd(), request.command)
        _check_program(request.command[0])
        self._adapter = adapter = adapters.find_adapter(spec.solver.adapter, launch)
        adapter.tidy(launch)
        Store(study).check_writable()
        self._stop = stop = _planned_stop(spec, adapter, launch)
        stop.undo()
        if request.resume:  # it goes to the end, under the user's own command
            self._stop = stop = adapters.no_clean_stop(launch, "it is resumed", "")
        self._steady = adapter.steady(launch)
        self._inputs = fingerprinting.Inputs(spec, adapter, launch, request.point)
        stated_cores = spec.solver.cores if isinstance(spec.solver.cores, int) else 1
        self._request = replace(
            request,
            fingerprint={**request.fingerprint, **self._inputs.fingerprint},
            cores=request.cores or fingerprinting.ranks(launch) or stated_cores,
            last_block=adapter.last_block(launch),
            stop=StopMethod(stop.how, stop.signal is not None, stop.refusal),
            timing=CaseTiming.of(adapter, launch, spec.time.column, spec.end(request.point)),
        )
        self._programs = commands.in_order(launch)
        self._patterns = spec.solver.watch or adapter.watch(launch)
        self._warned: set[str] = set()
        self._any_rows = False
        self._last_output = b""  # the end of the solver's standard output, if steer sees it
        self.result = result.unrecorded("running", "")  # as in steer-result.json

    def run(self, reaper: Reaper) -> tuple[Run | None, int]:
        """The run, unless steer could not record it, and the code to exit with."""
        stop, hooks = self._stop, self._hooks
        self._watch = sources.watch(self._spec, self._launch.folder, self._patterns)
        output = hooks.log if hooks else None
        listening = STDOUT in self._patterns or self._steady  # it may say that it has converged
        terminal = Terminal(self._hear, output) if listening else None
        if not self._request.resume:
            announce(stop)
        stop.prepare()
        self._launched = self._publish(self.result) or time.time()
        began, runner = time.monotonic(), None
        try:
            process = SolverProcess(reaper, self._spawn_request(terminal))
        except SteerError as error:
            self._tidy()
            self._publish(result.unrecorded("failed", str(error)))
            raise
        finally:
            if terminal:
                terminal.hand_over()
        solver_name = partial(self._adapter.solver_name, self._launch)
        self._stopper = Stopper(stop, process, solver_name, self._programs)
        try:
            from steer.running.runner import Runner  # only now: the solver need not wait for it

            registry = hooks.registry if hooks else None
            runner = Runner(self._study, self._spec, self._request, began, registry)
            self._publish(result.of(runner.record))
            self._follow(runner, process, began)
        except Exception as error:  # whatever it is, it must not cost the user the run
            log.warning("steer has stopped watching, and the solver runs on: %r", error)
        while self._running(process, None):
            pass
        if hooks and not process.left_nothing:
            process.end_all()  # its cores go to the next run
        if terminal:
            terminal.drain(None if process.left_nothing else 1.0)
        self._tidy()
        run = self._finish(runner, process) if runner else None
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

    def _publish(self, fields: result.Fields) -> float | None:
        """Writes steer-result.json, and gives the file system's time unless that failed."""
        self.result = fields
        try:
            return result.write(self._launch.folder, fields)
        except OSError as error:
            self._warn(f"cannot write {result.NAME}: {error.strerror}", "no result")
            return None

    def _hear(self, output: bytes) -> None:
        self._last_output = (self._last_output + output)[-OUTPUT_BYTES:]
        if STDOUT in self._patterns:
            self._watch.feed(output)

    def _spawn_request(self, terminal: Terminal | None) -> SpawnRequest:
        stop, own, folder = self._stop, self._spec.solver.stop, self._launch.folder
        spawn = SpawnRequest(stop.command, str(folder), os.environ)
        spawn = self._hooks.spawn_request(stop.command, folder) if self._hooks else spawn
        return spawn._replace(
            environment={**spawn.environment, **stop.environment},
            stdout=terminal.path if terminal else spawn.stdout,
            adapter=self._adapter.name,
            trigger=(own and own.file) or "",
        )

    def _running(self, process: SolverProcess, runner: Runner | None) -> bool:
        if not process.running(POLL_SECONDS):
            return False
        if self._hooks and not self._halted:
            self._halted = self._hooks.halt(runner.progress() if runner else None)
            if self._halted:
                process.end_all()
        return True

    def _obeyed(self, process: SolverProcess) -> bool:
        if self._stopper.asked_at is None or process.interruption or self._halted:
            return False
        return obeyed(process.exit_code or 0, self._stop.signal, self._stop.exit_codes)

    def _follow(self, runner: Runner, process: SolverProcess, began: float) -> None:
        stopper = self._stopper
        while self._running(process, runner):
            stopper.look()
            runner.note_stages(stopper.stages, stopper.repeats)
            for rows in self._poll():
                self._add(runner, rows)
                process.note_output()
                stopper.note_rows()
            if not self._any_rows:
                self._explain_silence(time.monotonic() - began)
            if stopper.asked_at is not None:
                stopper.follow_up()
                if time.monotonic() - stopper.asked_at > SLOW_STOP_SECONDS:
                    self._warn(
                        "the solver has yet to end; steer waits for it, and will not kill it"
                    )
            elif runner.may_stop() and not (process.interruption or self._halted):
                self._ask(runner)

    def _poll(self) -> list[Rows]:
        try:
            return self._watch.poll()
        except AdapterError as error:
            self._warn(f"{error}. The solver runs on")
            return []

    def _add(self, runner: Runner, rows: Rows) -> None:
        if not self._any_rows:  # by now the command has written any files that it writes
            runner.keep(self._watch.others)
            self._steady = self._adapter.steady(self._launch)
            axis, end = self._spec.time.column, runner.record.end
            runner.note_timing(CaseTiming.of(self._adapter, self._launch, axis, end))
        self._any_rows = True
        runner.add(
            *sources.from_adapter(self._spec.columns, rows, self._steady, self._watch.sources())
        )

    def _ask(self, runner: Runner) -> None:
        """The forecast is on the disk before the solver hears of the stop."""
        if not self._stopper.has_solver():
            return
        stopped = runner.prepare_stop()
        clock = self._publish(result.of(stopped)) if stopped else None
        for rows in self._poll():  # so that all later rows are known to follow the request
            self._add(runner, rows)
        if clock is None:
            runner.go_on(Decision(Reason.NOT_RECORDED))
        elif runner.still_may_stop:
            try:
                self._stopper.ask()
                runner.asked(clock)
                return
            except AdapterError as error:
                runner.go_on(Decision(Reason.COULD_NOT_ASK, {"error": error}))
        self._publish(result.of(runner.record))

    def _explain_silence(self, seconds: float) -> None:
        blocks = self._request.last_block is not None  # a later one may well have the columns
        soon = not blocks and seconds > NO_COLUMN_SECONDS and self._watch.missing_column()
        if "no rows" not in self._warned and (soon or seconds > NO_ROWS_SECONDS):
            self._warn(f"no rows yet: {self._watch.why_no_rows()}", "no rows")

    def _tidy(self) -> None:
        try:
            self._stop.undo()
            self._adapter.tidy(self._launch)
        except (AdapterError, OSError) as error:
            log.warning("could not undo the stop, so check the case before a restart: %s", error)

    def _finish(self, runner: Runner, process: SolverProcess) -> Run | None:
        try:
            for rows in self._watch.finish():
                self._add(runner, rows)
            if not self._any_rows:
                log.warning("no rows arrived: %s", self._watch.why_no_rows())
            return runner.finish(self._ending(runner, process))
        except Exception as error:  # the solver's own result and exit code still stand
            log.warning("steer could not close its record of the run: %r", error)
            return None

    def _ending(self, runner: Runner, process: SolverProcess) -> Ending:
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
            log_tail=tail(hooks.log) if hooks else "",
            written=self._inputs.written(),
            stages=self._stopper.stages,
            converged=self._says_converged(),
        )

    def _says_converged(self) -> bool | None:
        output = self._last_output.decode(errors="replace")
        return self._adapter.converged(self._launch, output, self._launched)

    def _warn(self, message: str, topic: str | None = None) -> None:
        if (topic or message) not in self._warned:
            self._warned.add(topic or message)
            log.warning("%s", message)


def _planned_stop(spec: Spec, adapter: Adapter, launch: Launch) -> Stop:
    own = spec.solver.stop
    if own:
        return adapters.stop_from_setting(launch, own.signal, own.file, own.command)
    if adapter.stages(launch) is None:
        why = "the command runs the solver in a loop, and steer cannot tell which turn is the last"
        return adapters.no_clean_stop(launch, why, "Launch each turn as a run of its own.")
    return adapter.plan_stop(launch)


def _check_program(program: str) -> None:
    if shutil.which(program):
        return
    if Path(program).is_file():
        mend = f"write ./{program}" if "/" not in program else f"run chmod +x {program}"
        raise SteerError(f"{program} is not a command that can be run; {mend}")
    hint = "for a shell line, write -- sh -c '...'" if " " in program else "check its name and PATH"
    raise SteerError(f"the command {program} does not exist; {hint}")
