"""One live run: takes its rows, records them, and says when it may stop.

`steer run` and `study.attach` both work through this.
"""

import logging
import math
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from steer.forecasting.metadata import block_obstacle
from steer.running import messages, resuming
from steer.running.admission import Admission
from steer.running.ending import Ending, conclude, ended_early
from steer.running.forecast_client import Adviser
from steer.running.recorder import Recorder
from steer.running.registry import LocalRegistry, RunRegistry
from steer.running.request import RunRequest, Setup
from steer.series import NO_ROWS, Array, Growing, Series
from steer.stopping import forecast as forecasts
from steer.stopping import steady, timing
from steer.stopping.forecast import Outlook
from steer.study import answers
from steer.study.journal import Arrived
from steer.study.owner import Owner
from steer.study.record import Record, Run, Source, describing, reached
from steer.study.spec import Spec
from steer.study.store import Store

SLOWEST_STOP = 0.1  # of a run: a solver that goes no further than this has heeded its signal
MOST_OF_THE_REST = 0.9  # a solver that runs this much of what was left has not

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
        self._asked_at: float | None = None
        self._outlook: Outlook | None = None  # the one that allows a stop
        self._adviser: Adviser | None = None
        self._said = ""
        self._admitted: Admission | None = None  # a resumed run has none
        self._stages: tuple[str, ...] = ()
        self._earliest = -math.inf
        self._before = self._resumed(request.resume) if request.resume else self._launched()
        self._rows.add(self._before.rows)
        self._recorder = Recorder(Store(study), self._before)

    @property
    def rows(self) -> Series:
        return self._rows.series

    @property
    def record(self) -> Record:
        """As it was at launch."""
        return self._before.record

    @property
    def _asked(self) -> bool:
        return self._asked_at is not None

    def set_up(self, setup: Setup) -> None:
        """Takes in the case's stages and averages. stopping.after overrules the averages."""
        self._stages = setup.stages
        if not (self._admitted and self._admitted.model):
            return
        start, end = self._admitted.model.card.grid.start, self._spec.end(self._request.point)
        earliest, average = setup.earliest_stop(start, end)
        if self._spec.stopping.after:
            earliest = self._spec.stopping.earliest(start, end)
        elif average and earliest != self._earliest:
            log.info(
                "no stop before %g, so that %s gets half of its window; stopping.after in "
                "study.yaml sets another time",
                earliest,
                average,
            )
        self._earliest = earliest

    def add(self, rows: Series, source: Source, mask: Array | None = None) -> None:
        if self._splice:
            if (fitted := self._splice.fitted(rows)) is None:
                return
            # The blocks of a restart's log say nothing of a whole run's.
            rows, source = fitted, replace(source, block=self.record.block)
        had, first = len(self.rows), self._rows.add(rows)
        fresh_mask = mask if self._mask is None else None
        self._source, self._mask = source, self._mask if mask is None else mask
        arrived = Arrived(rows, source, self._core_seconds(), fresh_mask)
        self._recorder.append(arrived, hold_back=self._asked and self._request.stop.by_signal)
        if first < had and not self._asked:
            self._outlook = None
        if self._adviser and not self._asked:
            early = block_obstacle(source.block, self._last_block)
            if early:
                self._say(f"continuing: {early}")
            if (
                self._adviser.update(self.rows, first, self._mask, ask=not early)
                and self._request.wait
            ):
                self._hear(self._adviser.outlook(wait=True))

    def may_stop(self, stages: Sequence[str] = ()) -> bool:
        """Whether a forecast allows it, and still stands after the rows that have come since.

        `stages` are the solvers that the command has started so far.
        """
        if self._adviser and not self._asked:
            self._hear(self._adviser.outlook(wait=False))
        if self._outlook is None or self._asked:
            return self._asked
        if objection := self._objection(self._outlook, stages):
            self.carry_on(objection)
        return self._outlook is not None

    def carry_on(self, why: str) -> None:
        """Drops the forecast that allowed a stop."""
        self._say(f"continuing: {why}")
        self._outlook = None

    def prepare_stop(self) -> Record | None:
        """The record that a stop now would leave, once there is room on the disk for it."""
        record = describing(self.record, self.rows, self._source)
        stopped = self._with_forecast(
            self._ended(record, Ending(obeyed=True), asked=True), self.rows
        )
        self._recorder.reserve_for(stopped)
        return stopped.record if self._recorder.working else None

    def asked(self, clock: float | None = None) -> None:
        """The solver has been asked to stop, at `clock` by its folder's file system."""
        assert self._outlook
        if not self._asked:
            self._asked_at = float(self.rows.times[-1])
            self._before = replace(self._before, record=replace(self.record, asked=clock))
            self._say(self._outlook.decision.reason)

    @property
    def still_may_stop(self) -> bool:
        """A quick look after `may_stop`: the rows have neither gone back nor reached the end."""
        return self._outlook is not None and not self.at_end

    @property
    def at_end(self) -> bool:
        """Whether no further row is due before time.end."""
        times = self.rows.times
        return len(times) > 1 and reached(
            times[0], times[-1], times[-1] - times[-2], self.record.end
        )

    def progress(self) -> float | None:
        """The share of the run that is done; None once the solver has been asked to stop."""
        if self._asked:
            return None
        times = self.rows.times
        if len(times) < 2 or self.record.end <= times[0]:
            return 0.0
        return float((times[-1] - times[0]) / (self.record.end - times[0]))

    def finish(self, ending: Ending) -> Run:
        try:
            run = self._concluded(ending)
        finally:
            if self._adviser:
                self._adviser.close()
        self._recorder.seal(run)
        messages.ended(run)
        self._registry.ended(run.record)
        return run

    def _launched(self) -> Run:
        spec, request = self._spec, self._request
        name, admitted, server = self._registry.admit(request)
        model, end = admitted.model, spec.end(request.point)
        self._admitted = admitted
        self._last_block = admitted.block or request.last_block
        self._last_word = admitted.why or "no forecast came in time"
        record = Record(
            run=name,
            status="running",
            role=admitted.role,
            launched=time.time() - (time.monotonic() - self._began),
            parameters=dict(request.point),
            columns=spec.columns,
            end=end,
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
            model=model.name if model else None,
            quantities=model.card.quantities if model else (),
        )
        messages.launched(record.run, admitted)
        if model:
            self.set_up(request.setup)
            self._adviser = Adviser(self._study, model, request.point, end, self._earliest, server)
        return Run(record, NO_ROWS)

    def _resumed(self, run: Run) -> Run:
        self._last_word = "it was resumed"
        log.info("%s is resumed, and goes to the end", run.record.run)
        record = replace(run.record, status="running", owner=Owner.this_process(), resumed=True)
        return replace(run, record=record)

    def _hear(self, outlook: Outlook | None) -> None:
        if outlook is None:
            return
        reason = outlook.decision.reason
        if not outlook.decision.stop:
            self._outlook = None
            self._say(reason)
        elif self.record.role == "free":
            self._outlook = outlook
        else:
            self._say(reason.replace("stopping", "would stop", 1))

    def _objection(self, outlook: Outlook, stages: Sequence[str]) -> str:
        assert self._admitted
        if not self._recorder.working:
            return "the forecast could not be kept"
        if self.at_end:
            return "the solver is at its end"
        if self.rows.times[-1] < self._earliest:
            return f"no run is stopped before {self._earliest:g}"
        for expected in (self._stages, self._admitted.stages):
            if objection := timing.stage_obstacle(stages, expected):
                return objection
        early = block_obstacle(self._source.block, self._last_block)
        if objection := early or forecasts.contradiction(outlook, self.rows):
            return objection
        return "another run follows the same file" if self._shares_a_file() else ""

    def _shares_a_file(self) -> bool:
        if not self._source.files:
            return False
        launched = time.time() - (time.monotonic() - self._began)
        record = replace(self.record, files=self._source.files, launched=launched)
        return self._registry.shares_a_file(record)

    def _say(self, reason: str) -> None:
        if reason != self._said:
            log.info("at %g of %g, %s", self.rows.times[-1], self.record.end, reason)
        self._said = reason
        if self.record.role == "free":
            self._last_word = reason.removeprefix("continuing: ")

    def _core_seconds(self) -> float:
        return self.record.core_seconds + (time.monotonic() - self._began) * (
            self._request.cores or 1
        )

    def _concluded(self, ending: Ending) -> Run:
        resume = self._request.resume
        if resume and self._splice and not self._splice.took:
            if not self._splice.foreign:
                log.warning("the solver did not get past the run's own rows, so it stays as it was")
            return resume
        rows, unheeded = self._trusted_rows(ending)
        record = describing(self.record, rows, self._source)
        record = replace(record, unheeded=unheeded, shared=self._shares_a_file())
        record = self._ended(record, ending, self._asked)
        if self._asked and not (record.reached(record.end) or record.diverged):
            run = self._with_forecast(record, rows)
            # A crash may be the very thing that the forecast did not foresee.
            return replace(run, record=replace(run.record, final={})) if ending.crashed else run
        record = self._answered(record, rows, ending.converged)
        run = Run(record, rows, self._before.forecast, self._latest_mask)
        return self._in_hindsight(run, resume) if resume else self._checked(run)

    def _trusted_rows(self, ending: Ending) -> tuple[Series, str]:
        """The rows without any that followed an unheeded signal, and how that was sent.

        A solver can take a signal to mean that it should cut its steps short, and still go on.
        """
        rows, stop, asked_at = self.rows, self._request.stop, self._asked_at
        if asked_at is None or not stop.by_signal or self._outlook is None:
            return rows, ""
        end = self._likely_end(asked_at) or self.record.end
        further = rows.times[-1] - asked_at
        before = rows[rows.times <= asked_at]
        if further < SLOWEST_STOP * (end - rows.times[0]):
            return before if self.at_end else rows, ""
        # A solver may be slow to stop, or hold its rows back. They must then bear the forecast out.
        was_slow = ending.obeyed and further < MOST_OF_THE_REST * (end - asked_at)
        if was_slow and not (self.at_end or forecasts.contradiction(self._outlook, rows)):
            return rows, ""
        return before, stop.how

    def _likely_end(self, now: float) -> float | None:
        """Where a steady run that has come this far would end by itself."""
        ends = self._admitted.steady_ends if self._admitted else ()
        return steady.likely_end(ends, now) if ends else None

    def _ended(self, record: Record, ending: Ending, asked: bool) -> Record:
        why = self._outlook.decision.reason if self._outlook and asked else ""
        trouble = self._adviser.trouble if self._adviser else ""
        status, reason = conclude(record, ending, why, trouble or self._last_word)
        return replace(
            record,
            status=status,
            reason=reason,
            ended=time.time(),
            exit_code=ending.exit_code,
            written=ending.written,
            stages=self.record.stages or ending.stages,
            log_tail=ending.log_tail if status == "failed" or not len(self.rows) else "",
            core_seconds=self._core_seconds(),
        )

    def _with_forecast(self, record: Record, rows: Series) -> Run:
        """A run that was cut short by a stop, with the forecast's answers."""
        outlook, reason = self._outlook, record.reason
        assert outlook
        forecast = forecasts.continued(outlook, rows.numbers())
        if doubt := forecasts.contradiction(outlook, rows):
            reason += f". While it stopped, {doubt}: finish it with --resume {record.run}"
        until = float(rows.times[-1])
        likely_end = until if self.at_end else self._likely_end(until)  # too late saves nothing
        record = replace(
            record,
            reason=reason,
            quantities=outlook.quantities,
            final=dict(forecast.final),
            likely_end=likely_end,
        )
        return Run(record, rows, forecast, self._latest_mask)

    def _answered(self, record: Record, rows: Series, converged: bool | None) -> Record:
        """A run that was left to end, with the answers of its own rows."""
        admitted = self._admitted
        ranges = (
            admitted.ranges
            if admitted
            else {quantity.name: quantity.range for quantity in record.quantities}
        )
        record = answers.answered(self._spec, record, rows, converged, ranges)
        early = record.status == "completed" and len(rows) and not record.reached(record.end)
        if early and record.is_steady and not record.shared:
            return replace(record, reason=ended_early(record))
        return record

    def _in_hindsight(self, run: Run, before: Run) -> Run:
        """A resumed run. Short of its end it keeps the forecast's answers, unless it failed."""
        then = before.record
        record = replace(run.record, likely_end=None, unheeded=then.unheeded)
        if record.is_whole(record.end):
            record = replace(record, audit=resuming.hindsight(before, run.rows.numbers()))
        elif record.status == "failed":
            record = replace(record, quantities=then.quantities)
        else:
            record = replace(record, quantities=then.quantities, final=then.final)
        return replace(run, record=record)

    def _checked(self, run: Run) -> Run:
        """An audit or shadow run, with what stopping would have done to it."""
        record, numbers = run.record, run.rows.numbers()
        whole = record.is_whole(record.end)
        judged = (whole or record.status == "failed") and len(numbers) > 1 and not record.shared
        if not (self._adviser and record.role != "free" and judged):
            return run
        if block_obstacle(record.block, self._last_block):
            return run
        checked = self._adviser.check(not whole)
        if checked is None:
            return run
        forecast, stop_at = None, checked.check.stop_at
        if checked.outlook and stop_at is not None:
            forecast = forecasts.continued(checked.outlook, numbers[numbers.times <= stop_at])
        return replace(run, record=replace(record, audit=checked.check), forecast=forecast)

    @property
    def _latest_mask(self) -> Array | None:
        return self._before.mask if self._mask is None else self._mask
