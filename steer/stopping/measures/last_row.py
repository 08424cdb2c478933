"""The measures whose answer is the value at the end. They differ in what else must be right."""

from collections.abc import Iterable

import numpy as np

from steer.series import Array, after_start
from steer.stopping.measures.base import Hindsight, Measure, distances

_MEAN_OF_NOISE = 0.8  # the mean size of normal noise, in standard deviations


class _LastRow(Measure):
    is_last_row = True
    suits_a_mesh = True

    def answer(self, times: Array, values: Array) -> Array:
        return values[..., -1, :]

    @property
    def answer_name(self) -> str:
        return "at the end"

    def subject(self, name: str) -> str:
        return name

    def answer_error(self, hindsight: Hindsight) -> Array:
        """A field's answer is its mean over the cells."""
        forecast = self._last_forecast(hindsight).mean(-1)
        return np.asarray(np.abs(forecast - hindsight.truth[-1].mean()))

    def size(self, times: Array, values: Array, steady: bool) -> Array:
        """The largest size after the start. A steady run's iterations are all start-up."""
        if steady:
            return super().size(times, values, steady)
        return np.asarray(np.abs(values[..., after_start(times), :]).max((-2, -1)))

    def _last_forecast(self, hindsight: Hindsight) -> Array:
        forecasts = hindsight.forecasts
        if len(hindsight.later):
            return forecasts[..., -1, :]
        last_row = hindsight.truth[hindsight.seen - 1]
        return np.broadcast_to(last_row, (*forecasts.shape[:-2], len(last_row)))


class LargestError(_LastRow):
    """`measure: max`: the largest error over all later rows and cells counts."""

    summary = "the whole curve, at every later time"
    when = " at every later time"
    bounds_every_row = True
    prior_error = "largest"

    def error(self, hindsight: Hindsight) -> Array:
        return np.asarray(hindsight.misses.max((-2, -1), initial=0))

    def mesh_error(
        self, times: Array, seen: int, differences: Iterable[Array], shares: Array
    ) -> float:
        return float(np.max([distances(one).max() for one in differences], initial=0))

    def promised_rows(self, is_field: bool) -> slice:
        return slice(None)


class MeanError(_LastRow):
    """`measure: mean`: the mean error over all later rows and cells counts, and the answer's."""

    summary = "the curve's error, averaged over the later times and a field's cells"
    when = " on average over the rest of the run, and at its end"
    prior_error = "mean"

    def error(self, hindsight: Hindsight) -> Array:
        if hindsight.seen == len(hindsight.times):
            return np.zeros(hindsight.forecasts.shape[:-2])
        on_average = hindsight.misses.mean((-2, -1))
        return np.asarray(np.maximum(on_average, self.answer_error(hindsight)))

    def mesh_error(
        self, times: Array, seen: int, differences: Iterable[Array], shares: Array
    ) -> float:
        return float(np.mean([shares @ distances(one) for one in differences] or 0.0))

    def promised_rows(self, is_field: bool) -> slice:
        return slice(0) if is_field else slice(-1, None)

    def noise_error(self, deviation: float, rows: int) -> float:
        return _MEAN_OF_NOISE * deviation


class Final(_LastRow):
    """`measure: final`: only the last row counts, in every cell."""

    summary = "the value at the end"
    when = " at the end"
    prior_error = "last"

    def error(self, hindsight: Hindsight) -> Array:
        return np.asarray(np.abs(self._last_forecast(hindsight) - hindsight.truth[-1]).max(-1))

    def size(self, times: Array, values: Array, steady: bool) -> Array:
        return super().size(times, values, steady=True)

    def promised_rows(self, is_field: bool) -> slice:
        return slice(-1, None)

    def times_averaged(self, shares: Array) -> int:
        return 1
