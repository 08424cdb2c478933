"""A live run's forecasts by the prior. They take milliseconds, so no server makes them."""

import logging
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from steer.forecasting.prior import context
from steer.forecasting.prior.forecaster import PriorForecaster
from steer.running.admission import Admission
from steer.series import Array, Series
from steer.stopping.forecast import CheckpointForecast
from steer.stopping.problem import RunSoFar
from steer.study.spec import Spec

log = logging.getLogger("steer")


class PriorForecasts:
    """Takes rows and questions as the server's client does. If it fails, the solver runs on."""

    def __init__(self, study: Path, spec: Spec, admitted: Admission, run: RunSoFar) -> None:
        self.error = ""  # why there is no forecast
        self._study, self._spec, self._admitted, self._run = study, spec, admitted, run
        self._asked: int | None = None  # the rows that an unanswered question is about

    def update(
        self, rows: Series, first: int, mask: Array | None = None, frames: Series | None = None
    ) -> None:
        if first < len(self._run.rows):
            self._asked, self._run = None, replace(self._run, cache={})
        self._run = replace(self._run, rows=rows)

    def ask(self, count: int, forget_earlier: bool = False) -> None:
        self._asked = count

    def receive(self, wait: bool) -> CheckpointForecast | None:
        asked, self._asked = self._asked, None
        return None if asked is None else self.of(self._run.rows[:asked])

    def of(self, rows: Series) -> CheckpointForecast | None:
        try:
            (forecast,) = self._forecaster.forecast([replace(self._run, rows=rows)])
        except Exception as error:  # whatever it is, it must not cost the user the run
            if not self.error:
                log.warning("no forecast, so the solver runs on: %r", error)
            self.error = f"the prior failed: {error!r}"
            return None
        self.error = ""
        return forecast

    def close(self) -> None:
        pass

    @cached_property
    def _forecaster(self) -> PriorForecaster:
        """The finished runs are read only once a forecast is wanted."""
        admitted = self._admitted
        load = partial(context.load, self._study, self._spec, admitted.problem.quantities)
        known = map(load, admitted.known)
        return PriorForecaster(admitted.problem, [*filter(None, known)], admitted.experience)
