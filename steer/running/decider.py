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
    An audit is forecast at every checkpoint in turn, as it was then, until one allows a stop: the
    stop that it announces is the one that is judged, however late the answers come.
    """

    def __init__(
        self, forecasts: Forecasts, rule: StopRule, grid: Grid, run: RunSoFar, is_audit: bool
    ) -> None:
        self.stop: AllowedStop | None = None
        self.decision = Decision(Reason.NO_FORECAST)  # the latest
        self._forecasts, self._rule, self._grid, self._is_audit = forecasts, rule, grid, is_audit
        self._run = run  # as it is now
        self._waiting: deque[RunSoFar] = deque()  # as it was at checkpoints yet to be asked about
        self._asked: RunSoFar | None = None  # as it was at the one whose forecast is owed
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
        if self._is_audit:
            self._waiting.extend(map(run.after, passed))
        elif passed:
            self._waiting, self._asked = deque([run]), None
        self._ask()
        return bool(passed)

    def listen(self, wait: bool = False) -> None:
        """Evaluates the forecasts that have come or, with `wait`, all that are owed."""
        while forecast := self._forecasts.receive(wait and self._asked is not None):
            then, self._asked = self._asked, None
            self._evaluate(then if then and self._is_audit else self._run, forecast)
            self._ask()

    def confirm(self, run: RunSoFar) -> None:
        """Whether the stop still stands is evaluated anew, after what has happened since."""
        if self.stop:
            self._evaluate(run, self.stop.forecast)

    def go_on(self, decision: Decision) -> None:
        """Drops the stop, which cannot be carried out."""
        self._note(self._run, decision)
        self.stop = None

    def audit(self) -> bool:
        """Goes through the checkpoints that are left. False if the server did not answer."""
        self.listen(wait=True)
        return self._asked is None

    def close(self) -> None:
        self._forecasts.close()

    def _go_back(self, rows: int) -> None:
        """The solver has replaced all its rows after so many."""
        unanswered = filter(None, [self._asked, *self._waiting])
        self._waiting = deque(then for then in unanswered if len(then.rows) <= rows)
        self._asked = None
        if self.stop and not (self._is_audit and len(self.stop.run.rows) <= rows):
            self.stop = None

    def _ask(self) -> None:
        while self._waiting and self._asked is None and not (self.stop and self._is_audit):
            then = self._waiting.popleft()
            decision = evaluate(self._rule, then, None)
            if decision.reason is Reason.NO_FORECAST:
                self._asked = then
                self._forecasts.ask(len(then.rows), forget_earlier=self._is_audit)
            else:
                self._note(then, decision)
                self.stop = None

    def _evaluate(self, run: RunSoFar, forecast: CheckpointForecast) -> None:
        decision = evaluate(self._rule, run, forecast)
        self.stop = AllowedStop(run, forecast, decision) if decision.stop else None
        if self._is_audit or not decision.stop:  # a real stop is told once it has been asked for
            self._note(run, decision)

    def _note(self, run: RunSoFar, decision: Decision) -> None:
        self.decision = decision
        text = f"would stop: {decision.explanation}" if decision.stop else decision.sentence
        if text != self._said:
            log.info("at %g of %g, %s", run.rows.times[-1], run.end, text)
        self._said = text
