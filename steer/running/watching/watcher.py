"""Follows a solver that is already running, from the rows that it has written to its end."""

import logging
import select
import signal
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from adapters import STDOUT, OtherColumns, Rows, Stop, only_if_launched
from steer.errors import SteerError
from steer.running import messages, result
from steer.running.case import fingerprinting
from steer.running.ending import BY_A_SHELL, Ending
from steer.running.follower import Follower, overriding_stop
from steer.running.request import CaseTiming, RunRequest
from steer.running.runner import Runner
from steer.running.stopper import announce
from steer.running.watching import earlier as earlier_runs
from steer.running.watching.activity import Activity
from steer.running.watching.earlier import Earlier, ReplacingRegistry, SeenRun
from steer.running.watching.finding import RunningSolver
from steer.running.watching.view import WatchView
from steer.stopping.problem import Stages, is_at_end
from steer.study import sources
from steer.study.record import Record
from steer.study.spec import Spec
from steer.study.store import Store

_LOOK_SECONDS = 0.5  # at least, between two looks at the solver's log
_LAST_LINES_SECONDS = 0.2  # for a launcher or `tee` to write the last lines of the log
_NO_REPEATS = Stages((), ())

log = logging.getLogger("steer")


class Watcher(Follower):
    """Records a run that is under way. It touches the solver's files only to stop it, if it may."""

    def __init__(
        self, spec: Spec, solver: RunningSolver, may_stop: bool, signals: Sequence[signal.Signals]
    ) -> None:
        """`signals` grows by each interruption that steer gets."""
        self._solver, self._may_stop, self._signals = solver, may_stop, signals
        self._activity = Activity(solver, spec.solver.timeout)
        self._asked_at: float | None = None
        self._looked = time.monotonic()  # at the solver's log
        self._began_again = False  # another run has taken the files over
        self._first: Rows | None = None  # the rows that were there
        self._block = 0  # of the latest rows
        unplanned = Stop(how="", command=solver.launch.command)  # until the log has been read
        super().__init__(spec, solver.adapter, solver.launch, unplanned)
        if STDOUT in self._patterns and solver.output:
            self._patterns = (*self._patterns, str(solver.output))
        if self._patterns == (STDOUT,):
            raise SteerError(
                "steer cannot read the standard output of a solver that it did not launch; name "
                "the file that it goes to as solver.watch in study.yaml"
            )
        self._watch = sources.watch(spec, solver.adapter, solver.launch, self._patterns)
        self._watch.include_existing(solver.started)

    def has_rows(self) -> bool:
        """Reads what the solver has written so far."""
        self._first = self._first or next(iter(self._watch.poll()), None)
        return self._first is not None

    def why_no_rows(self) -> str:
        return self._watch.why_no_rows()

    @property
    def lacks_a_column(self) -> bool:
        """Whether the headers lack one, and no later block of the log may have it."""
        return self._last_block is None and self._watch.missing_column() is not None

    def run(self, study: Path, request: RunRequest) -> int:
        """Follows the solver once it has rows, and gives the code to exit with."""
        assert self._first
        spec, activity = self._spec, self._activity
        activity.look(self._watch.last_written())
        rows, _, _ = sources.from_adapter(spec.columns, self._first)
        has_ended = activity.has_ended(is_at_end(rows.times, spec.end(request.point)))
        seen = SeenRun(self._launch.folder, request.point, rows, activity.started, has_ended)
        earlier = earlier_runs.find(Store(study), spec, seen)
        if earlier and earlier.action == "keep":
            log.info("the study has this run already, as %s", earlier.run.record.run)
            messages.ended(earlier.run.record)
            self._publish(result.of(earlier.run.record))
            return self._exit_code(earlier.run.record)

        runner = self._runner(study, request, earlier, has_ended)
        self._publish(result.of(runner.record))
        self._add(runner, self._first)
        self._pace.note_look(time.monotonic(), searched=True, rows=len(rows))
        ended = False
        try:
            with WatchView(spec, runner) as view:
                ended = has_ended or self._follow(runner, view)
        except Exception as error:  # whatever it is, the case must be left as it was
            log.warning("steer has stopped watching, and the solver runs on: %r", error)
        if self._asked_at is not None or (self._may_stop and ended):
            self._tidy()
        run = self._finish(runner, partial(self._ending, ended))
        if run is None:
            self._publish(result.unrecorded("interrupted", "steer could not record it"))
            return 1
        self._publish(result.of(run.record))
        return self._exit_code(run.record)

    def _runner(
        self, study: Path, request: RunRequest, earlier: Earlier | None, has_ended: bool
    ) -> Runner:
        solver, activity = self._solver, self._activity
        resumed = earlier.run if earlier and earlier.action == "resume" else None
        replaced = earlier.run.record if earlier and earlier.action == "replace" else None
        if replaced:
            log.info("the study has the beginning of this run, as %s", replaced.run)
        was_audit = replaced is not None and replaced.role == "audit"
        self._introduce(has_ended)
        stoppable = self._may_stop and not (has_ended or resumed) and self._plan_stop(was_audit)

        inputs = fingerprinting.Inputs(self._spec, self._adapter, self._launch, request.point)
        request = replace(
            request,
            shadow=not stoppable,
            resume=resumed,
            command=self._launch.command if solver.command_was_seen else (),
            fingerprint=inputs.of_watched_run(solver.command_was_seen),
            cores=solver.cores or (activity.log.state.cores if activity.log else None),
            watched=True,
            launched=replaced.launched if replaced else None,
        )
        self._request = self._with_findings(request)
        registry = ReplacingRegistry(study, self._spec, replaced) if replaced else None
        began = time.monotonic() - self._seconds_so_far(
            resumed.record if resumed else None, has_ended
        )
        runner = Runner(study, self._spec, self._request, began, registry)
        runner.note_stages(activity.stages, _NO_REPEATS)
        return runner

    def _seconds_so_far(self, resumed: Record | None, has_ended: bool) -> float:
        """The wall time that the solver has had and no record counts; zero if that is not known."""
        started = self._activity.started
        if started is None:
            return 0.0
        started = max(started, (resumed.ended or 0.0) if resumed else 0.0)
        until = time.time() - (self._activity.silence if has_ended else 0.0)
        return max(until - started, 0.0)

    def _introduce(self, has_ended: bool) -> None:
        solver, folder = self._solver, self._launch.folder
        if has_ended:
            log.info("no solver runs in %s any more, so steer records what it has left", folder)
        elif solver.processes:
            log.info(
                "watching process %d in %s (%s)",
                solver.processes[0].pid,
                folder,
                self._adapter.name,
            )
        else:
            log.info(
                "watching %s (%s). steer sees no solver's process on this machine, so it goes by "
                "what is written there",
                folder,
                self._adapter.name,
            )
        if not (has_ended or self._may_stop):
            log.info("without --stop, steer only says when it would stop the solver")

    def _plan_stop(self, was_audit: bool) -> bool:
        """Says how the solver will be stopped, and gives whether it can be."""
        if was_audit:
            log.info("it was drawn as an audit then, so it goes to the end")
            return False
        launch = self._launch
        stop = overriding_stop(self._spec, launch, self._solver.stages)
        stop = stop or self._adapter.plan_running_stop(launch, self._activity.started)
        if stop.signal is not None:
            stop = only_if_launched(launch, "solver.stop in study.yaml is a signal")
        announce(stop)
        self._stop = stop
        return not stop.refusal

    def _follow(self, runner: Runner, view: WatchView) -> bool:
        """True once the solver has ended, and false if the watching ends before it."""
        activity = self._activity
        while not self._is_told_to_leave():
            if activity.a_stage_has_ended():
                self._pace.start_anew(time.monotonic())
            if activity.has_ended(runner.at_end):
                activity.look(self._watch.last_written())  # it may have written since the last look
                if activity.has_ended(runner.at_end):
                    return True
            may_stop = self._turn(runner)
            if self._began_again:
                return False
            if self._asked_at is not None:
                self._explain_slow_stop(self._asked_at)
            elif may_stop and activity.is_known_to_run and not self._signals:
                self._ask(runner, self._request_stop)
            view.update()
            seconds, wakers = self._pause()
            select.select(wakers, [], [], seconds)
        return False

    def _look(self, runner: Runner, search: bool) -> bool:
        if self._solver.processes:  # they tell whether it still runs, so its log need not
            if search:
                self._activity.look_at_processes()
                runner.note_stages(self._activity.stages, _NO_REPEATS)
        elif search or time.monotonic() - self._looked > _LOOK_SECONDS:
            self._activity.look(self._watch.last_written(), search)
            self._looked = time.monotonic()
        return self._take_rows(runner, search)

    def _is_told_to_leave(self) -> bool:
        if self._asked_at is not None and list(self._signals) == [signal.SIGINT]:
            self._warn(
                "the solver has been asked to stop, and steer waits for that; Ctrl-C again takes "
                "the request back"
            )
            return False
        return bool(self._signals)

    def _request_stop(self) -> None:
        self._stop.request()
        self._asked_at = time.monotonic()

    def _add(self, runner: Runner, rows: Rows) -> None:
        """Rows that start from the beginning again are another run's, maybe at another point."""
        known = runner.rows.times
        if self._any_rows and len(known) > 1 and rows.times[0] <= known[0]:
            is_later_part = (rows.block or 0) > self._block or self._solver.script
            self._began_again |= not is_later_part
        if self._began_again:
            runner.keep(OtherColumns(self._launch.folder))  # those that were read may be its too
        else:
            self._block = rows.block or 0
            super()._add(runner, rows)

    def _timing(self, end: float) -> CaseTiming:
        """The stages are those of the script around the solver."""
        return replace(super()._timing(end), stages=self._solver.stages or ())

    def _ending(self, ended: bool) -> Ending:
        assert self._first
        activity = self._activity
        if self._began_again:
            return Ending(lost="another run began to write the same files")
        if not ended:
            return Ending(lost="steer stopped watching; `steer watch` takes the run up again")
        time.sleep(_LAST_LINES_SECONDS)
        written = self._watch.last_written()
        activity.look(written)
        ending = activity.ending(self._asked_at is not None)
        output = activity.log.tail if activity.log else ""
        converged = self._adapter.converged(
            self._launch, output, activity.started or written or 0.0
        )
        return replace(ending, stages=activity.stages, converged=converged)

    def _exit_code(self, record: Record) -> int:
        if record.status in ("completed", "stopped"):
            return 0
        return BY_A_SHELL + self._signals[0] if self._signals else 1
