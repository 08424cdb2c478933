"""One live run: takes its rows, records them, and says when it may stop.

`steer run`, `study.attach` and a campaign's workers all work through this.
"""

import logging
import math
import time
from dataclasses import replace as changed
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from adapters import OtherColumns
from adapters.fields.mesh import Frame
from steer.running import messages, resuming
from steer.running.admission import Admission
from steer.running.decider import Decider
from steer.running.ending import Ending, conclude, ended_early, trusted_rows
from steer.running.fields import LiveFields
from steer.running.prior_forecasts import PriorForecasts
from steer.running.recorder import Recorder
from steer.running.registry import LocalRegistry, RunRegistry
from steer.running.request import CaseTiming, RunRequest
from steer.series import NO_ROWS, Array, Growing, Series
from steer.serving.client import AskingRun, Forecasts
from steer.stopping import audits, guards, steady
from steer.stopping.audits import Audit
from steer.stopping.behaviour import after_a_change
from steer.stopping.decision import Decision, Reason
from steer.stopping.evaluate import AllowedStop, evaluate
from steer.stopping.forecast import Forecast, continued
from steer.stopping.problem import RunSoFar, Stages, is_at_end
from steer.stopping.quantity import Quantity
from steer.stopping.rules.prior import FEWEST_RUNS
from steer.study import answers
from steer.study.frames import FEW_FRAMES, has_few_frames
from steer.study.journal import RowsEntry
from steer.study.owner import Owner
from steer.study.record import Record, Run, Source, updated_from_rows
from steer.study.spec import Spec
from steer.study.store import Store

_TOLD_AT = 0.25, 0.5, 0.75  # shares of a run that is not stopped, at which its forecast is told

log = logging.getLogger("steer")


class Runner:
    """One run from its admission to its sealed record."""

    def __init__(
        self,
        study: Path,
        spec: Spec,
        request: RunRequest,
        began: float,
        registry: RunRegistry | None = None,
    ) -> None:
        self._study, self._spec, self._request, self._began = study, spec, request, began
        self._registry = registry or LocalRegistry(study, spec)
        self._rows, self._source = Growing(), Source()
        self._mask: Array | None = None
        self._splice = resuming.Splice(request.resume) if request.resume else None
        self._admitted: Admission | None = None  # a resumed run has none
        self._decider: Decider | None = None  # nor has one that cannot be stopped
        self._prior: PriorForecasts | None = None  # where no model of the study forecasts it
        self._start_up: float | None = None  # seconds, until the first row
        self._queue_wait = 0.0  # seconds since `began` that the solver has spent in Slurm's queue
        self._told = 0  # of the shares in _TOLD_AT
        self._timing = request.timing
        self._stages: tuple[Stages, ...] = ()
        self._waited_until: float | None = None  # for the last stage
        self._last_block_since: float | None = None  # at the latest; None in the first block
        self._stop_asked_at: float | None = None  # the time of its last row then
        self._at_launch = self._resumed(request.resume) if request.resume else self._launched()
        self._rows.add(self._at_launch.rows)
        self._recorder = Recorder(Store(study), self._at_launch)
        must_be_flat = spec.surrogate == "world"
        self._fields = LiveFields(study, self.record, must_be_flat) if spec.fields else None

    @property
    def rows(self) -> Series:
        return self._rows.series

    @property
    def record(self) -> Record:
        """As it was at launch."""
        return self._at_launch.record

    @property
    def at_end(self) -> bool:
        return is_at_end(self.rows.times, self.record.end)

    def progress(self, reached: float | None = None) -> float | None:
        """The share of the run that is done; None once the solver has been asked to stop.

        The solver may have `reached` a later time, in rows that wait for a frame.
        """
        if self._stop_was_asked:
            return None
        times = self.rows.times
        if reached is not None:
            times = np.array([times[0] if len(times) else 0.0, reached])
        if len(times) < 2 or self.record.end <= times[0]:
            return 0.0
        return float((times[-1] - times[0]) / (self.record.end - times[0]))

    def next_checkpoint(self) -> float:
        """The time at which the rows can next lead to a stop; infinite if there is none."""
        if not self._admitted or self.record.bound_to_finish or self._stop_was_asked:
            return math.inf
        times = self._admitted.problem.grid.checkpoint_times(self.record.end)
        reached = self.rows.times[-1] if len(self.rows) else -math.inf
        return float(times.min(initial=math.inf, where=times > reached))

    def forecast(self) -> Forecast | None:
        """The rest of the run, as it looked at the latest checkpoint that has been forecast."""
        rows, decider = self.rows.numbers(), self._decider
        if self._prior and self._admitted and self.record.bound_to_finish:
            forecast = self._prior.of(rows) if len(rows) and not rows.has_fields else None
            why = None if decider else self._admitted.why
            decision = why or evaluate(self._admitted.rule, self._so_far(), forecast)
            return continued(forecast, decision, rows) if forecast else None
        if not (decider and decider.forecast):
            return None
        stop = decider.allowed_stop
        decision = stop.decision if stop else decider.decision
        if stop:  # a run that is bound to finish keeps this forecast, whatever it goes on to do
            decision = guards.left_forecast(stop.forecast, decision, self.rows) or decision
        return continued(decider.forecast, decision, rows)

    # While the solver runs.

    def keep(self, others: OtherColumns) -> None:
        """Records these columns too, which are no quantities."""
        self._recorder.others = others

    def note_timing(self, timing: CaseTiming) -> None:
        """Takes in the case's stages and averages, once the command has written its files."""
        self._timing = timing
        if self._admitted and self._decider and not self._spec.stopping.after:
            earliest, average = timing.earliest_stop(self._start, self.record.end)
            if average:
                log.info(
                    "no stop before %g, so that %s gets half of its window; stopping.after in "
                    "study.yaml sets another time",
                    earliest,
                    average,
                )

    def note_stages(self, started: tuple[str, ...], repeats: Stages) -> None:
        """`started` are the adapter's solvers that the command has started so far."""
        of_finished_runs = self._admitted.stages if self._admitted else ()
        self._stages = (
            Stages(started, self._timing.stages),
            Stages(started, of_finished_runs),
            repeats,
        )

    def note_queue_wait(self, seconds: float) -> None:
        """The whole wait so far, in which the run had no cores."""
        self._queue_wait = seconds

    def add_frame(self, frame: Frame) -> None:
        """Takes fields on a mesh, before the rows that have their means."""
        assert self._fields
        is_in_doubt = self._splice is not None and not self._splice.took
        was_signalled = self._stop_was_asked and self._request.stop.by_signal
        if not (self._splice and self._splice.foreign):
            self._fields.add(frame, hold_back=is_in_doubt or was_signalled)

    def add(self, rows: Series, source: Source, mask: Array | None = None) -> None:
        if self._splice:
            fitted = self._splice.fitted(rows)
            if fitted is None:
                return
            self._recorder.time_shift = self._splice.shift
            # The blocks of a restart's log say nothing of a whole run's.
            rows, source = fitted, replace(source, block=self.record.block)
        if self._start_up is None:
            self._start_up = self._seconds_at_work()
        first = self._rows.add(rows)
        first_mask = mask if self._mask is None else None
        if (source.block or 1) > (self._source.block or 1) and len(rows):
            self._last_block_since = float(rows.times[-1])
        self._source, self._mask = source, self._mask if mask is None else mask
        arrived = RowsEntry(rows, source, self._core_seconds(), first_mask)
        self._recorder.append(
            arrived, hold_back=self._stop_was_asked and self._request.stop.by_signal
        )
        self._note_waiting(rows)
        if not first and len(rows) and self._admitted and not self._admitted.experience.usable_runs:
            self._start_at(float(rows.times[0]))
        if not self._decider:
            self._tell_the_forecast()
        if self._decider and not (self._stop_was_asked or self._why_no_field_forecast):
            passed_a_checkpoint = self._decider.update(self._so_far(), first)
            if passed_a_checkpoint and self._request.wait:
                self._decider.listen(wait=True)

    def listen(self) -> bool:
        """Takes any forecast that has come. True if one allows a stop that is yet to be asked."""
        if self._stop_was_asked or not self._decider:
            return False
        self._decider.listen()
        return not self.record.bound_to_finish and self._decider.allowed_stop is not None

    def may_stop(self) -> bool:
        """Whether a forecast allows it, and still stands after what has happened since."""
        if not self.listen():
            return self._stop_was_asked
        assert self._decider
        self._decider.confirm(self._so_far())
        is_recorded = self._recorder.working and (not self._fields or self._fields.working)
        if self._decider.allowed_stop and not is_recorded:
            self.go_on(Decision(Reason.NOT_RECORDED))
        if self._decider.allowed_stop and self._shares_a_file():
            self.go_on(Decision(Reason.SHARED_FILE))
        return self._decider.allowed_stop is not None

    @property
    def still_may_stop(self) -> bool:
        """A quick look after `may_stop`: the rows have neither gone back nor reached the end."""
        return bool(self._decider and self._decider.allowed_stop) and not self.at_end

    def go_on(self, why: Decision) -> None:
        """Drops the stop that was allowed."""
        assert self._decider
        self._decider.go_on(why)

    def prepare_stop(self) -> Record | None:
        """The record that a stop now would leave, once there is room on the disk for it."""
        record = updated_from_rows(self.record, self.rows, self._source)
        record = self._ended(record, Ending(obeyed=True), asked=True)
        stopped = self._with_forecast(record, self.rows)
        self._recorder.reserve_for(stopped)
        return stopped.record if self._recorder.working else None

    def asked(self, clock: float | None = None) -> None:
        """The solver has been asked to stop, at `clock` by its folder's file system."""
        if not self._stop_was_asked:
            self._stop_asked_at = float(self.rows.times[-1])
            self._at_launch = replace(self._at_launch, record=replace(self.record, asked=clock))
            log.info(
                "at %g of %g, %s",
                self._stop_asked_at,
                self.record.end,
                self._allowed_stop.decision.sentence,
            )

    def finish(self, ending: Ending) -> Run:
        try:
            run = self._concluded(ending)
        finally:
            if self._decider:
                self._decider.close()
        run = self._recorder.seal(run, with_others=run is not self._request.resume)
        messages.ended(run.record)
        self._registry.ended(run.record)
        return run

    def _launched(self) -> Run:
        spec, request = self._spec, self._request
        name, admitted, server = self._registry.admit(request)
        self._admitted = admitted
        record = Record(
            run=name,
            status="running",
            role=admitted.role,
            launched=request.launched or self._launch_time(),
            watched=request.watched,
            parameters=dict(request.point),
            defaults=spec.defaults,
            columns=spec.columns,
            end=spec.end(request.point),
            command=request.command,
            folder=str(Path.cwd()),
            case=admitted.case,
            same_as=admitted.same_as,
            same_case=request.same_case,
            fingerprint=dict(request.fingerprint),
            owner=Owner.this_process(),
            cores=request.cores or 1,
            core_seconds=request.prepared * (request.cores or 1),
            prepared=request.prepared,
            campaign=request.campaign,
            model=admitted.model,
            rule=None if admitted.role == "history" else admitted.rule.name,
            quantities=() if admitted.role == "history" else admitted.problem.quantities,
        )
        messages.launched(record.run, admitted)
        self._prepare_forecasts(admitted, server)
        return Run(record, NO_ROWS)

    def _prepare_forecasts(self, admitted: Admission, server: str | None) -> None:
        run = self._spec.new_run(self._request.point, self._start)
        self._new_run = run = changed(run, goal=self._registry.goal)
        forecasts: Forecasts | PriorForecasts
        if admitted.model:
            subject = AskingRun(self._study.resolve(), admitted.model, run.point, run.end)
            forecasts = Forecasts(subject, server)
        elif admitted.experience.prior:
            forecasts = self._prior = PriorForecasts(self._study, self._spec, admitted, run)
        if admitted.role != "history":
            grid, bound_to_finish = admitted.problem.grid, admitted.role != "free"
            unlaunched = None
            if admitted.audits_skip and admitted.model:
                unlaunched = changed(run, may_skip=True)
            self._decider = Decider(forecasts, admitted.rule, grid, bound_to_finish, unlaunched)

    def _start_at(self, start: float) -> None:
        """A case's first run shows where runs start."""
        assert self._admitted
        end, steady = self.record.end, self._admitted.problem.steady or self._source.steady
        if start < end and not self._stop_was_asked:
            problem = self._spec.problem(start, end, steady=steady)
            self._admitted = changed(self._admitted, problem=problem)
            self._prepare_forecasts(self._admitted, None)

    def _tell_the_forecast(self) -> None:
        passed = sum(share <= (self.progress() or 0.0) for share in _TOLD_AT)
        if passed > self._told and not self.at_end:
            self._told, forecast = passed, self.forecast()
            if forecast:
                messages.outlook(forecast, self.record.end)

    def _resumed(self, run: Run) -> Run:
        log.info("%s is resumed, and goes to the end", run.record.run)
        record = replace(run.record, status="running", owner=Owner.this_process(), resumed=True)
        return replace(run, record=record)

    def _so_far(self) -> RunSoFar:
        assert self._admitted
        run = changed(
            self._new_run,
            rows=self.rows,
            mask=self._mask,
            earliest=max(
                self._new_run.earliest, self._after_averages(self._start), self._after_changes()
            ),
            block=self._source.block,
            last_block=self._admitted.last_block or self._request.last_block,
            stages=self._stages,
            goal=self._registry.goal,
        )
        return self._fields.added_to(run) if self._fields else run

    def _after_averages(self, start: float) -> float:
        """The earliest stop that the case's own averages allow, unless stopping.after overrules."""
        if self._spec.stopping.after or not self._timing.averages:
            return -math.inf
        return self._timing.earliest_stop(start, self.record.end)[0]

    def _after_changes(self) -> float:
        """The earliest stop, where no finished runs show what a new block or stage does."""
        assert self._admitted
        changes = [
            time for time in (self._last_block_since, self._waited_until) if time is not None
        ]
        if not changes or self._admitted.experience.whole_runs >= FEWEST_RUNS:
            return -math.inf
        return after_a_change(self._start, max(changes), self.record.end)

    def _note_waiting(self, new: Series) -> None:
        """So that a replay of this run stops it no sooner than its stages allowed."""
        if not len(new):
            return
        if not all(stages.at_the_last for stages in self._stages):
            self._waited_until = math.nextafter(new.times[-1], math.inf)
        elif self._waited_until is not None:
            self._waited_until = min(self._waited_until, float(new.times[0]))

    @property
    def _start(self) -> float:
        """Where the study's finished runs start."""
        assert self._admitted
        return self._admitted.problem.grid.start

    @property
    def _stop_was_asked(self) -> bool:
        return self._stop_asked_at is not None

    @property
    def _allowed_stop(self) -> AllowedStop:
        assert self._decider and self._decider.allowed_stop
        return self._decider.allowed_stop

    def _shares_a_file(self) -> bool:
        if not self._source.files:
            return False
        record = replace(self.record, files=self._source.files, launched=self._launch_time())
        return self._registry.shares_a_file(record)

    def _launch_time(self) -> float:
        return time.time() - (time.monotonic() - self._began)

    def _seconds_at_work(self) -> float:
        return time.monotonic() - self._began - self._queue_wait

    def _core_seconds(self) -> float:
        return self.record.core_seconds + self._seconds_at_work() * (self._request.cores or 1)

    # Once the solver has ended.

    def _concluded(self, ending: Ending) -> Run:
        resume = self._request.resume
        if resume and self._splice and not self._splice.took:
            if not self._splice.foreign:
                log.warning("the solver did not get past the run's own rows, so it stays as it was")
            return resume
        rows, unheeded = self.rows, False
        if self._stop_asked_at is not None and self._request.stop.by_signal:
            likely_end = self._likely_end(self._stop_asked_at) or self.record.end
            rows, unheeded = trusted_rows(
                self._so_far(), self._allowed_stop, self._stop_asked_at, likely_end, ending
            )
        if self._fields:
            self._fields.store_waiting(rows.times[-1] if len(rows) < len(self.rows) else math.inf)
        record = replace(
            updated_from_rows(self.record, rows, self._source),
            unheeded=self._request.stop.how if unheeded else "",
            shared=self._shares_a_file(),
        )
        record = self._ended(record, ending, self._stop_was_asked)
        if self._stop_was_asked and not (record.reached(record.end) or record.diverged):
            run = self._with_forecast(record, rows)
            if self._fields:
                self._fields.store_forecast(self._allowed_stop)
            # A crash may be the very thing that the forecast did not foresee.
            return replace(run, record=replace(run.record, final={})) if ending.crashed else run
        record = self._with_answers(record, rows, ending.converged)
        run = Run(record, rows, self._at_launch.forecast, self._latest_mask)
        if not resume:
            return self._audited(run)
        run = resuming.continuing(resume, run)
        audit = self._in_all_cells(run.record.audit, resume.record.quantities)
        reason = run.record.reason
        if self._fields and record.reached(record.end) and not record.is_steady:
            reason += self._fields.note_on_the_last_frame(record.end)
        return replace(run, record=replace(run.record, audit=audit, reason=reason))

    def _likely_end(self, now: float) -> float | None:
        """Where a steady run that has come this far would end by itself."""
        ends = self._admitted.steady_ends if self._admitted else ()
        return steady.likely_end(ends, now) if ends else None

    def _ended(self, record: Record, ending: Ending, asked: bool) -> Record:
        stop = self._allowed_stop.decision if asked else None
        status, reason = conclude(record, ending, stop, self._why_not_stopped())
        waits = self._waited_until, self._after_averages(record.start or 0.0), record.waited_until
        return replace(
            record,
            status=status,
            reason=reason,
            ended=time.time(),
            exit_code=None if self._request.watched else ending.exit_code,
            written=ending.written,
            stages=self.record.stages or ending.stages,
            waited_until=max((t for t in waits if t is not None and t > -math.inf), default=None),
            log_tail=ending.log_tail if status == "failed" or not len(self.rows) else "",
            core_seconds=self._core_seconds(),
            start_up=record.start_up + (self._start_up or 0.0),
        )

    @property
    def _why_no_field_forecast(self) -> str:
        return self._fields.why_no_forecast if self._fields else ""

    def _why_not_stopped(self) -> str:
        if self._decider and self._why_no_field_forecast:
            return self._why_no_field_forecast
        if self._decider and self._decider.forecast_error:
            return self._decider.forecast_error
        if self._admitted is None:
            return Decision(Reason.RESUMED).explanation
        if self._admitted.why:
            return self._admitted.why.explanation
        assert self._decider
        return self._decider.decision.explanation

    def _with_forecast(self, record: Record, rows: Series) -> Run:
        """A run that was cut short by a stop, with the forecast's answers."""
        stop, reason = self._allowed_stop, record.reason
        forecast = continued(stop.forecast, stop.decision, rows.numbers())
        telling = self._fields.without_frame_of_the_stop(rows) if self._fields else rows
        disproved = guards.left_forecast(stop.forecast, stop.decision, telling)
        if disproved:
            reason += (
                f". While it stopped, {disproved.explanation}: finish it with --resume {record.run}"
            )
        until = float(rows.times[-1])
        record = replace(
            record,
            reason=reason,
            quantities=stop.forecast.quantities,
            final=dict(forecast.final),
            likely_end=until if self.at_end else self._likely_end(until),  # too late saves nothing
        )
        return Run(record, rows, forecast, self._latest_mask)

    def _with_answers(self, record: Record, rows: Series, converged: bool | None) -> Record:
        """A run that was left to end, with the answers of its own rows."""
        quantities = self._admitted.problem.quantities if self._admitted else record.quantities
        ranges = {quantity.name: quantity.range for quantity in quantities}
        extremes = self._fields.extremes() if self._fields else NO_ROWS
        record = answers.answered(self._spec, record, rows, converged, ranges, extremes)
        if record.frames and has_few_frames(record):
            log.warning("%s", FEW_FRAMES)
        is_short = record.status == "completed" and len(rows) and not record.reached(record.end)
        if is_short and record.is_steady and not record.shared:
            return replace(record, reason=ended_early(record))
        return record

    def _audited(self, run: Run) -> Run:
        """An audit or shadow run, with what stopping would have done to it."""
        record = run.record
        whole = record.is_whole(record.end)
        has_a_verdict = (whole or record.status == "failed") and not record.shared
        if not (self._admitted and self._decider and record.bound_to_finish and has_a_verdict):
            return run
        if len(run.rows.numbers()) < 2 or not self._decider.audit():
            return run
        stop = self._decider.allowed_stop
        has_answers = record.final.keys() == self._spec.quantities.keys()
        audit = audits.of_stop(self._admitted.problem, stop, run.rows, broke=not has_answers)
        if not stop or audit.stop_at is None:
            return replace(run, record=replace(record, audit=audit), forecast=None)
        forecast = continued(stop.forecast, stop.decision, stop.run.rows.numbers())
        if self._fields:
            self._fields.store_forecast(stop)
        judged = self._in_all_cells(audit, stop.forecast.quantities)
        return replace(run, record=replace(record, audit=judged), forecast=forecast)

    def _in_all_cells(self, audit: Audit | None, stated: tuple[Quantity, ...]) -> Audit | None:
        """The rows have only the means of fields on a mesh, and a stop promises more."""
        if audit and self._fields:
            return self._fields.audit(audit, stated, self.record.end)
        return audit

    @property
    def _latest_mask(self) -> Array | None:
        return self._at_launch.mask if self._mask is None else self._mask
