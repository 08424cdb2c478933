"""Takes a live run from checkpoint to checkpoint: asks for forecasts, and evaluates them."""

import logging
from collections import deque

from steer.serving.client import Forecasts
from steer.stopping.decision import Decision, Reason
from steer.stopping.evaluate import AllowedStop, evaluate
from steer.stopping.forecast import CheckpointForecast
from steer.stopping.grid import Grid
from steer.stopping.problem import RunSoFar
from steer.stopping.rules import StopRule

log = logging.getLogger("steer")


class Decider:
    """Finds the stop of one live run, and says each new reason as it goes.

    A run that may be stopped is forecast from its latest checkpoint, so a slow server skips some.
    One that is bound to finish is forecast at every checkpoint in turn, as it was then, until one
    allows a stop. So the stop that it announces is the one that is judged, however late that is.
    """

    def __init__(
        self, forecasts: Forecasts, rule: StopRule, grid: Grid, run: RunSoFar, bound_to_finish: bool
    ) -> None:
        self.allowed_stop: AllowedStop | None = None
        self.decision = Decision(Reason.NO_FORECAST)  # the latest
        self._forecasts, self._rule, self._grid, self._bound_to_finish = (
            forecasts,
            rule,
            grid,
            bound_to_finish,
        )
        self._run = run  # as it is now
        self._queued: deque[RunSoFar] = deque()  # as it was at checkpoints yet to be asked about
        self._awaited: RunSoFar | None = None  # as it was at the one whose forecast is owed
        self._said = ""

    @property
    def server_error(self) -> str:
        return self._forecasts.error

    def update(self, run: RunSoFar, first: int) -> bool:
        """The run's rows are new from number `first` on. True if they passed a checkpoint."""
        if first < len(self._run.rows):
            self._go_back(first)
        self._run = run
        self._forecasts.update(run.rows, first, run.mask)
        passed = [n for n in self._grid.checkpoint_rows(run.rows.times, run.end) if n > first]
        if self._bound_to_finish:
            self._queued.extend(map(run.after, passed))
        elif passed:
            self._queued, self._awaited = deque([run]), None
        self._ask()
        return bool(passed)

    def listen(self, wait: bool = False) -> None:
        """Evaluates the forecasts that have come or, with `wait`, all that are owed."""
        while forecast := self._forecasts.receive(wait and self._awaited is not None):
            then, self._awaited = self._awaited, None
            self._evaluate(then if then and self._bound_to_finish else self._run, forecast)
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

    def _go_back(self, rows: int) -> None:
        """The solver has replaced all its rows after so many."""
        unanswered = filter(None, [self._awaited, *self._queued])
        self._queued = deque(then for then in unanswered if len(then.rows) <= rows)
        self._awaited = None
        if self.allowed_stop and not (
            self._bound_to_finish and len(self.allowed_stop.run.rows) <= rows
        ):
            self.allowed_stop = None

    def _ask(self) -> None:
        while (
            self._queued
            and self._awaited is None
            and not (self.allowed_stop and self._bound_to_finish)
        ):
            then = self._queued.popleft()
            decision = evaluate(self._rule, then, None)
            if decision.reason is Reason.NO_FORECAST:
                self._awaited = then
                self._forecasts.ask(len(then.rows), forget_earlier=self._bound_to_finish)
            else:
                self._note(then, decision)
                self.allowed_stop = None

    def _evaluate(self, run: RunSoFar, forecast: CheckpointForecast) -> None:
        decision = evaluate(self._rule, run, forecast)
        self.allowed_stop = AllowedStop(run, forecast, decision) if decision.stop else None
        if (
            self._bound_to_finish or not decision.stop
        ):  # a real stop is told once it has been asked for
            self._note(run, decision)

    def _note(self, run: RunSoFar, decision: Decision) -> None:
        self.decision = decision
        text = f"would stop: {decision.explanation}" if decision.stop else decision.sentence
        if text != self._said:
            log.info("at %g of %g, %s", run.rows.times[-1], run.end, text)
        self._said = text
