"""What `steer run` and `steer watch` share: from a solver's files to a runner, and to a stop."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from adapters import (
    Adapter,
    AdapterError,
    Launch,
    Rows,
    Stop,
    Watch,
    no_clean_stop,
    stop_from_setting,
)
from steer.running import result
from steer.running.case import commands
from steer.running.ending import Ending
from steer.running.notices import Notices
from steer.running.pace import Pace
from steer.running.request import CaseTiming, RunRequest, StopMethod
from steer.stopping.decision import Decision, Reason
from steer.study import sources
from steer.study.record import Run
from steer.study.spec import Spec

if TYPE_CHECKING:
    from steer.running.runner import Runner

# Of a turn, in which steer heeds signals and forecasts, and looks if that is due.
POLL_SECONDS = 0.05
NO_ROWS_SECONDS = 30.0
NO_COLUMN_SECONDS = 2.0
SLOW_STOP_SECONDS = 20.0

log = logging.getLogger("steer")


class Follower:
    """Hands a solver's rows to a runner, asks for its stop, and keeps steer-result.json."""

    _watch: Watch  # a subclass makes it, when it knows which rows are the run's

    def __init__(self, spec: Spec, adapter: Adapter, launch: Launch, stop: Stop) -> None:
        self._spec, self._adapter, self._launch, self._stop = spec, adapter, launch, stop
        self._steady = adapter.steady(launch)
        self._last_block = adapter.last_block(launch)
        self._patterns = sources.patterns(spec, adapter, launch)
        self._warned: dict[str, str] = {}  # each topic's message
        self._any_rows = False
        self._pace = Pace(time.monotonic())
        self._notices = Notices(launch.folder)
        self._stop_was_allowed = False  # in the last turn
        self.result = result.unrecorded("running", "")  # as in steer-result.json

    def _with_findings(self, request: RunRequest) -> RunRequest:
        """The request, with what the adapter and the command say of the run."""
        spec, launch, stop = self._spec, self._launch, self._stop
        stated_cores = spec.solver.cores if isinstance(spec.solver.cores, int) else 1
        return replace(
            request,
            cores=request.cores or commands.cores_asked_for(launch).cores or stated_cores,
            last_block=self._last_block,
            stop=StopMethod(stop.how, stop.signal is not None, stop.refusal),
            timing=self._timing(spec.end(request.point)),
        )

    def _timing(self, end: float) -> CaseTiming:
        return CaseTiming.of(self._adapter, self._launch, self._spec.time.column, end)

    def _continue_fields(self, resumed: Run | None) -> None:
        """Between a resumed run's last frame and its next, the means lie between those two."""
        last = resumed.rows.numbers()[-1:] if resumed else None
        if last:
            means = {
                field: float(last.values[name][0]) for name, field in self._spec.fields.items()
            }
            self._watch.continue_from(float(last.times[0]), means)

    def _pause(self) -> tuple[float, list[int]]:
        """The longest wait before the next turn, and the descriptors that end it when readable."""
        seconds = self._pace.until_next_notice(time.monotonic())
        return (
            (min(seconds, POLL_SECONDS), [])
            if seconds
            else (POLL_SECONDS, self._notices.descriptors)
        )

    def _turn(self, runner: Runner) -> bool:
        """Takes any look that is due. True if the solver may be stopped, by its newest rows."""
        now, watch = time.monotonic(), self._watch
        has_notice, has_new_file = self._notices.take()
        if has_notice:
            watch.copy_new_text()
            self._pace.note_notice(now, has_new_file)
        search = self._pace.take_noticed_search(now, watch.files_found)
        search = search or self._pace.search_is_due(now, watch.files_found, watch.awaits_files)
        is_due = search or self._pace.read_is_due(now, watch.files_followed)
        got_rows = is_due and self._look(runner, search)
        was_allowed, self._stop_was_allowed = self._stop_was_allowed, runner.listen()
        has_news = got_rows or search or not was_allowed  # else it would fail as it did before
        if not (self._stop_was_allowed and has_news):
            return False
        self._look(runner, search=True)
        return runner.may_stop()

    def _look(self, runner: Runner, search: bool) -> bool:
        """A subclass adds its look at the solver's processes. True if there were new rows."""
        return self._take_rows(runner, search)

    def _take_rows(self, runner: Runner, search: bool) -> bool:
        try:
            found = self._watch.poll(search)
        except AdapterError as error:
            self._warn(f"{error}. The solver runs on", str(error))
            found = []
        if search:
            self._notices.follow(self._watch.growing_files, self._watch.awaited_patterns)
        self._pace.note_look(time.monotonic(), search, sum(len(rows.times) for rows in found))
        for rows in found:
            self._add(runner, rows)
            self._pace.note_progress(
                float(rows.times[-1]), runner.next_checkpoint(), runner.record.end
            )
        return bool(found)

    def _add(self, runner: Runner, rows: Rows) -> None:
        if not self._any_rows:  # by now the command has written any files that it writes
            runner.keep(self._watch.others)
            self._watch.deliver_to(runner.add_frame)
            self._steady = self._adapter.steady(self._launch)
            runner.note_timing(self._timing(runner.record.end))
        self._any_rows = True
        for left_out in self._watch.left_out():  # each reason at once, and its total at the end
            self._warn(str(left_out), f"{left_out.file} {left_out.why}")
        runner.add(
            *sources.from_adapter(self._spec.columns, rows, self._steady, self._watch.sources())
        )

    def _ask(self, runner: Runner, ask: Callable[[], None]) -> None:
        """The forecast is on the disk before `ask` tells the solver of the stop."""
        stopped = runner.prepare_stop()
        clock = self._publish(result.of(stopped)) if stopped else None
        self._take_rows(runner, search=True)  # so that later rows are known to follow the request
        if clock is None:
            runner.go_on(Decision(Reason.NOT_RECORDED))
        elif runner.still_may_stop:
            try:
                ask()
                runner.asked(clock)
                self._pace.note_stop(time.monotonic())
                return
            except AdapterError as error:
                runner.go_on(Decision(Reason.COULD_NOT_ASK, {"error": error}))
        self._publish(result.of(runner.record))

    def _explain_slow_stop(self, asked_at: float) -> None:
        if time.monotonic() - asked_at > SLOW_STOP_SECONDS:
            self._warn("the solver has yet to end; steer waits for it, and will not kill it")

    def _explain_silence(self, seconds: float) -> None:
        blocks = self._last_block is not None  # a later one may well have the columns
        soon = not blocks and seconds > NO_COLUMN_SECONDS and self._watch.missing_column()
        if "no rows" not in self._warned and (soon or seconds > NO_ROWS_SECONDS):
            self._warn(f"no rows yet: {self._watch.why_no_rows()}", "no rows")

    def _publish(self, fields: result.Fields, durable: bool = True) -> float | None:
        """Writes steer-result.json, and gives the file system's time unless that failed."""
        self.result = fields
        try:
            return result.write(self._launch.folder, fields, durable)
        except OSError as error:
            self._warn(f"cannot write {result.NAME}: {error.strerror}", "no result")
            return None

    def _tidy(self) -> None:
        try:
            self._stop.undo()
            self._adapter.tidy(self._launch)
        except (AdapterError, OSError) as error:
            log.warning("could not undo the stop, so check the case before a restart: %s", error)

    def _finish(self, runner: Runner, ending: Callable[[], Ending]) -> Run | None:
        """Takes the last rows, and then seals the run as `ending` says."""
        self._notices.close()
        try:
            for rows in self._watch.finish():
                self._add(runner, rows)
            if not self._any_rows:
                log.warning("no rows arrived: %s", self._watch.why_no_rows())
            else:
                if self._watch.why_no_fields():
                    self._warn(self._watch.why_no_fields())
                said = self._warned.values()
                sources.say_left_out(one for one in self._watch.left_out() if str(one) not in said)
            return runner.finish(ending())
        except Exception as error:  # the solver's own result and exit code still stand
            log.warning("steer could not close its record of the run: %r", error)
            return None

    def _warn(self, message: str, topic: str | None = None) -> None:
        if (topic or message) not in self._warned:
            self._warned[topic or message] = message
            log.warning("%s", message)


def overriding_stop(spec: Spec, launch: Launch, stages: tuple[str, ...] | None) -> Stop | None:
    """The stop that study.yaml states, or the refusal for a loop. None leaves it to the adapter."""
    own = spec.solver.stop
    if own:
        return stop_from_setting(launch, own.signal, own.file, own.command)
    if stages is None:
        why = "the command runs the solver in a loop, and steer cannot tell which turn is the last"
        return no_clean_stop(launch, why, "Launch each turn as a run of its own.")
    return None
