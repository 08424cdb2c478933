"""One live run: takes its rows, records them, and says when it may stop.

`steer run` and `study.attach` both work through this.
"""

import logging
import time
from pathlib import Path

from msgspec.structs import replace

from steer.learning.card import block_obstacle
from steer.running import resuming, telling
from steer.running.adviser import Adviser
from steer.running.ending import Ending, conclude
from steer.running.office import Office, OnItsOwn
from steer.running.recorder import Recorder
from steer.running.request import Request
from steer.series import NO_ROWS, Array, Growing, Series
from steer.stopping import forecast as forecasts
from steer.stopping.forecast import Outlook
from steer.study.journal import Arrived
from steer.study.owner import Owner
from steer.study.record import Record, Run, Source, describing, exact_answers, reached
from steer.study.spec import Spec
from steer.study.store import Store

log = logging.getLogger("steer")


class Runner:
    def __init__(
        self, study: Path, spec: Spec, request: Request, began: float, office: Office | None = None
    ) -> None:
        self._study, self._spec, self._request, self._began = study, spec, request, began
        self._office = office or OnItsOwn(study, spec)
        self._rows, self._source = Growing(), Source()
        self._mask: Array | None = None
        self._splice = resuming.Splice(request.resume) if request.resume else None
        self._asked_at: float | None = None
        self._outlook: Outlook | None = None  # the one that allows a stop
        self._adviser: Adviser | None = None
        self._said = ""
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

    def add(self, rows: Series, source: Source, mask: Array | None = None) -> None:
        if self._splice:
            if (fitted := self._splice.fitted(rows)) is None:
                return
            # The blocks of a restart's log say nothing of a whole run's.
            rows, source = fitted, replace(source, block=self.record.block)
        had, first = len(self.rows), self._rows.add(rows)
        fresh_mask = mask if self._mask is None else None
        self._source, self._mask = source, self._mask if mask is None else mask
        self._recorder.append(Arrived(rows, source, self._core_seconds(), fresh_mask))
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

    def may_stop(self) -> bool:
        """Whether a forecast allows it, and still stands after the rows that have come since."""
        if self._adviser and not self._asked:
            self._hear(self._adviser.outlook(wait=False))
        if self._outlook is None or self._asked:
            return self._asked
        if objection := self._objection(self._outlook):
            self._say(f"continuing: {objection}")
            self._outlook = None
        return self._outlook is not None

    def asked(self) -> None:
        """The solver has been asked to stop."""
        assert self._outlook
        if not self._asked:
            self._asked_at = float(self.rows.times[-1])
            self._before = replace(self._before, record=replace(self.record, asked=time.time()))
            self._say(self._outlook.decision.reason)

    def progress(self) -> float | None:
        """The share of the run that is done; None once the solver has been asked to stop."""
        if self._asked:
            return None
        times = self.rows.times
        if len(times) < 2 or self.record.end <= times[0]:
            return 0.0
        return float((times[-1] - times[0]) / (self.record.end - times[0]))

    def since_asked(self) -> float | None:
        """The share of the run that the solver has done since it was asked to stop."""
        if self._asked_at is None:
            return None
        times = self.rows.times
        return float(abs(times[-1] - self._asked_at) / (self.record.end - times[0]))

    def finish(self, ending: Ending) -> Run:
        try:
            run = self._concluded(ending)
        finally:
            if self._adviser:
                self._adviser.close()
        self._recorder.seal(run)
        telling.ended(run)
        self._office.ended(run.record)
        return run

    def _launched(self) -> Run:
        spec, request = self._spec, self._request
        name, admitted, server = self._office.admit(request)
        model, end = admitted.model, spec.end(request.point)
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
            vouched=request.same_case,
            facts=dict(request.facts),
            owner=Owner.this_process(),
            cores=request.cores or 1,
            core_seconds=request.prepared * (request.cores or 1),
            prepared=request.prepared,
            campaign=request.campaign,
            model=model.name if model else None,
            goals=model.card.goals if model else (),
        )
        telling.launched(record.run, admitted)
        if model:
            self._adviser = Adviser(self._study, model, request.point, end, server)
        return Run(record, NO_ROWS)

    def _resumed(self, run: Run) -> Run:
        self._last_word = "it was resumed"
        log.info("%s is resumed, and goes to the end", run.record.run)
        return replace(
            run,
            record=replace(
                run.record, status="running", owner=Owner.this_process(), resumed=True, final={}
            ),
        )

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

    def _objection(self, outlook: Outlook) -> str:
        times = self.rows.times
        if not self._recorder.working:
            return "the forecast could not be kept"
        if reached(times[0], times[-1], times[-1] - times[-2], self.record.end):
            return "the solver is at its end"
        early = block_obstacle(self._source.block, self._last_block)
        if objection := early or forecasts.contradiction(outlook, self.rows):
            return objection
        return "another run follows the same file" if self._shares_a_file() else ""

    def _shares_a_file(self) -> bool:
        if not self._source.files:
            return False
        launched = time.time() - (time.monotonic() - self._began)
        record = replace(self.record, files=self._source.files, launched=launched)
        return self._office.shares_a_file(record)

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
        resume, rows, outlook = self._request.resume, self.rows, self._outlook
        if resume and self._splice and not self._splice.took:
            return resume
        record = describing(self.record, rows, self._source)
        record = replace(record, ended=time.time(), shared=self._shares_a_file())
        asked = outlook.decision.reason if outlook and self._asked else ""
        trouble = self._adviser.trouble if self._adviser else ""
        status, reason = conclude(record, ending, asked, trouble or self._last_word)
        record = replace(
            record,
            status=status,
            reason=reason,
            exit_code=ending.exit_code,
            written=ending.written,
            log_tail=ending.log_tail if status == "failed" or not len(rows) else "",
            core_seconds=self._core_seconds(),
        )
        record = replace(record, final=exact_answers(self._spec, record, rows))
        forecast, whole = self._before.forecast, record.is_whole(record.end)
        if outlook and status == "stopped":
            forecast = forecasts.continued(outlook, rows.numbers())
            if doubt := forecasts.contradiction(outlook, rows):
                reason += f". While it stopped, {doubt}: finish it with --resume {record.run}"
            record = replace(record, final=dict(forecast.final), reason=reason)
        elif resume and whole:
            record = replace(record, check=resuming.hindsight(resume, rows.numbers()))
        elif (
            self._adviser
            and record.role != "free"
            and (whole or status == "failed")
            and not record.shared
        ):
            eligible = len(rows.numbers()) > 1 and not block_obstacle(
                record.block, self._last_block
            )
            if eligible and (checked := self._adviser.check(not whole)):
                record = replace(record, check=checked.check)
                if checked.outlook and (stop_at := checked.check.stop_at) is not None:
                    seen = rows[rows.times <= stop_at].numbers()
                    forecast = forecasts.continued(checked.outlook, seen)
        return Run(record, rows, forecast, self._before.mask if self._mask is None else self._mask)
