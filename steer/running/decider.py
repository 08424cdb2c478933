"""Takes a live run from checkpoint to checkpoint: asks for forecasts, and evaluates them."""

import copy
import logging
from collections import deque
from dataclasses import replace

from steer.running.prior_forecasts import PriorForecasts
from steer.series import NO_ROWS
from steer.serving.client import Forecasts
from steer.stopping.decision import Decision, Reason
from steer.stopping.evaluate import AllowedStop, evaluate
from steer.stopping.forecast import CheckpointForecast
from steer.stopping.grid import Grid
from steer.stopping.problem import RunSoFar
from steer.stopping.rules import StopRule

log = logging.getLogger("steer")

# A checkpoint that a run has passed: how many rows it had, and all else that was known of it then.
_Passed = tuple[int, RunSoFar]


class Decider:
    """Finds the stop of one live run, and says each new reason as it goes.

    A run that may be stopped is forecast from its latest checkpoint, so a slow server skips some.
    One that is bound to finish is forecast at every checkpoint in turn, as it was then, until one
    allows a stop. That stop is announced and then judged, whatever the solver goes on to do.
    """

    def __init__(
        self,
        forecasts: Forecasts | PriorForecasts,
        rule: StopRule,
        grid: Grid,
        bound_to_finish: bool,
        unlaunched: RunSoFar | None = None,
    ) -> None:
        """`unlaunched` is an audit as it was before its launch, if it might have been skipped."""
        self.allowed_stop: AllowedStop | None = None
        self.decision = Decision(Reason.NO_FORECAST)  # the latest
        self.forecast: CheckpointForecast | None = None  # the latest
        self._forecasts, self._rule, self._grid = forecasts, rule, grid
        self._bound_to_finish = bound_to_finish
        self._unlaunched = unlaunched
        self._run = RunSoFar({}, NO_ROWS, 0.0)  # as it is now
        self._queued: deque[_Passed] = deque()  # yet to be asked about
        self._awaited: _Passed | None = None  # the one whose forecast is owed
        self._said = ""

    @property
    def forecast_error(self) -> str:
        return self._forecasts.error

    def update(self, run: RunSoFar, first: int) -> bool:
        """The run's rows are new from number `first` on. True if they passed a checkpoint."""
        if self._is_settled:
            return False
        if first < len(self._run.rows):
            self._go_back(first)
        if self._unlaunched and not first:
            self._queued.append((0, self._unlaunched))
        self._run = run
        self._forecasts.update(run.rows, first, run.mask, run.frames)
        passed = [n for n in self._grid.checkpoint_rows(run.rows.times, run.end) if n > first]
        if passed and not self._bound_to_finish:
            passed, self._queued, self._awaited = [len(run.rows)], deque(), None
        self._queued.extend((rows, replace(run, rows=NO_ROWS)) for rows in passed)
        self._ask()
        return bool(passed)

    def listen(self, wait: bool = False) -> None:
        """Evaluates the forecasts that have come or, with `wait`, all that are owed."""
        while not self._is_settled:
            forecast = self._forecasts.receive(wait and self._awaited is not None)
            if forecast is None:
                return
            awaited, self._awaited = self._awaited, None
            if not self._bound_to_finish:
                self._evaluate(self._run, forecast)
            elif awaited:  # else it is the second answer to a question that was repeated
                self._evaluate(self._as_it_was(awaited), forecast)
            self._ask()

    def confirm(self, run: RunSoFar) -> None:
        """Whether the stop still stands is evaluated anew, after what has happened since."""
        if self.allowed_stop:
            self._evaluate(run, self.allowed_stop.forecast)

    def go_on(self, decision: Decision) -> None:
        """Drops the stop, which cannot be carried out."""
        self._note(self._run, decision)
        self.allowed_stop = None

    def audit(self) -> bool:
        """Goes through the checkpoints that are left. False if the server did not answer."""
        self.listen(wait=True)
        return self._awaited is None

    def close(self) -> None:
        self._forecasts.close()

    @property
    def _is_settled(self) -> bool:
        return self._bound_to_finish and self.allowed_stop is not None

    def _as_it_was(self, passed: _Passed) -> RunSoFar:
        rows, run = passed
        return replace(run, rows=self._run.rows[:rows])

    def _go_back(self, rows: int) -> None:
        """The solver has replaced all its rows after so many."""
        unanswered = filter(None, [self._awaited, *self._queued])
        self._queued = deque(passed for passed in unanswered if passed[0] <= rows)
        self._awaited = self.allowed_stop = None

    def _ask(self) -> None:
        while self._queued and self._awaited is None and not self._is_settled:
            passed = self._queued.popleft()
            run = self._as_it_was(passed)
            decision = evaluate(self._rule, run, None)
            if decision.reason is Reason.NO_FORECAST:
                self._awaited = passed
                self._forecasts.ask(len(run.rows), forget_earlier=self._bound_to_finish)
            else:
                self._note(run, decision)
                self.allowed_stop = None

    def _evaluate(self, run: RunSoFar, forecast: CheckpointForecast) -> None:
        self.forecast, decision = forecast, evaluate(self._rule, run, forecast)
        if not decision.stop:
            self.allowed_stop = None
            self._note(run, decision)
        elif self._bound_to_finish:
            # The solver may yet replace these rows, in the same memory.
            self.allowed_stop = AllowedStop(copy.deepcopy(run), forecast, decision)
            self._note(run, decision)
        else:  # a real stop is told once the solver has been asked
            self.allowed_stop = AllowedStop(run, forecast, decision)

    def _note(self, run: RunSoFar, decision: Decision) -> None:
        if decision.reason is Reason.AT_END:  # it would hide why the run was not stopped before
            return
        self.decision = decision
        action = "prune" if decision.prunes else "stop" if len(run.rows) else "skip"
        text = f"would {action}: {decision.explanation}" if decision.stop else decision.sentence
        if text != self._said:
            log.info("at %g of %g, %s", run.rows.times.max(initial=run.start), run.end, text)
        self._said = text
