"""The measures whose answer comes from the last part of a run, its window."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from steer.series import Array, interpolate
from steer.stopping.measures.base import Measure


class Windowed(Measure):
    """A measure of the rows in the last `window` of a run."""

    word: ClassVar[str]  # for its answer
    lowest: ClassVar[float] = -np.inf  # that its answer can be

    @abstractmethod
    def _of_window(self, times: Array, values: Array) -> Array:
        """The answer of these rows, which may be only one."""

    def answer(self, times: Array, values: Array) -> Array:
        return self.answer_so_far(times, values, self._window_start(times))

    def answer_so_far(self, times: Array, values: Array, since: float) -> Array:
        return self._of_window(*self._rows_since(times, values, since))

    def possible(self, times: Array, values: Array, seen: int, answer: float) -> float:
        return max(float(answer), self.lowest)

    def bounds(
        self, value: float, margin: float, times: Array, seen: int, stopped: bool
    ) -> tuple[float, float]:
        lowest = self.lowest if np.isfinite(margin) else -np.inf  # no bound is known
        return max(value - margin, lowest), value + margin

    def _rows_since(self, times: Array, values: Array, since: float) -> tuple[Array, Array]:
        first = max(int(np.searchsorted(times, since, "right")) - 1, 0)
        times, values = times[first:].copy(), values[..., first:, :].copy()
        if len(times) > 1:  # the first row moves to the window's edge
            edge = np.array([max(since, times[0])])
            values[..., :1, :] = interpolate(edge, times[:2], values[..., :2, :])
            times[:1] = edge
        return times, values

    def _window_start(self, times: Array) -> float:
        return float(times[-1] - self.window * (times[-1] - times[0]))

    @property
    def answer_name(self) -> str:
        return self.word + (f" of the last {100 * self.window:g}%" if self.window < 1 else "")

    def subject(self, name: str) -> str:
        part = f"the last {100 * self.window:g}% of the run" if self.window < 1 else "the run"
        return f"the {self.word} of {name} over {part}"


class TimeAverage(Windowed):
    """`measure: average`: the time average over the window."""

    word = "average"
    summary = "the time average over the last 25% of the run, or another `window`"
    default_window = 0.25
    prior_error = "average"
    suits_a_mesh = True
    waits_for_a_swing = True  # which may turn chaotic, and then has another mean

    def _of_window(self, times: Array, values: Array) -> Array:
        return _time_average(times, values)

    def noise_error(self, deviation: float, rows: int) -> float:
        return float(2 * deviation / np.sqrt(self.window * rows))

    def times_averaged(self, shares: Array) -> int:
        return int(np.count_nonzero(shares >= 1 - self.window))


class RootMeanSquare(Windowed):
    """`measure: rms`: the root mean square about the window's time average.

    It is forecast apart, for the same reason as an amplitude.
    """

    word = "rms"
    lowest = 0.0
    summary = "the root mean square about the mean, over the last 25% or another `window`"
    default_window = 0.25
    has_own_curve = True

    def _of_window(self, times: Array, values: Array) -> Array:
        swing = values - _time_average(times, values)[..., None, :]
        return np.sqrt(_time_average(times, np.square(swing)))

    def noise_error(self, deviation: float, rows: int) -> float:
        return float(2 * deviation / np.sqrt(2 * self.window * rows))


class _Extreme(Windowed):
    """Its answer can only move one way as rows of the window come in."""

    further: ClassVar[np.ufunc] = np.maximum  # of two answers, the one that lies that way

    def possible(self, times: Array, values: Array, seen: int, answer: float) -> float:
        since, answer = self._window_start(times), super().possible(times, values, seen, answer)
        if not seen or times[seen - 1] < since:
            return answer
        so_far = self.answer_so_far(times[:seen], values[:seen], since)[0]
        return float(self.further(answer, so_far))


class Peak(_Extreme):
    """`measure: peak`: the highest value in the window."""

    word = "peak"
    summary = "the highest value of the run, or of its last `window`"
    default_window = 1.0

    def _of_window(self, times: Array, values: Array) -> Array:
        return np.asarray(values.max(-2))


class Minimum(_Extreme):
    """`measure: minimum`: the lowest value in the window. The prior takes it for a peak."""

    word = "minimum"
    summary = "the lowest value of the run, or of its last `window`"
    default_window = 1.0
    further = np.minimum
    prior_sign = -1.0

    def _of_window(self, times: Array, values: Array) -> Array:
        return np.asarray(values.min(-2))


class Amplitude(_Extreme):
    """`measure: amplitude`: half the distance from the window's lowest value to its highest.

    Where the phase of an oscillation is uncertain, the best forecast of it is nearly flat, though
    its amplitude may be well known. So the amplitude is forecast apart.
    """

    word = "amplitude"
    lowest = 0.0
    summary = "half of highest minus lowest, over the last 25% or another `window`"
    default_window = 0.25
    has_own_curve = True

    def _of_window(self, times: Array, values: Array) -> Array:
        return np.asarray(np.ptp(values, axis=-2) / 2)

    def adjusted(self, times: Array, forecasts: Array, answers: Array) -> Array:
        """Each forecast, stretched over the window to its amplitude."""
        window = int(np.count_nonzero(times > self._window_start(times))) + 1
        if forecasts.shape[1] < window / 2:  # too little is left to hold a whole swing
            return forecasts
        late = forecasts[:, -window:]
        half = np.ptp(late, axis=1, keepdims=True) / 2
        middle = late.min(1, keepdims=True) + half
        stretch = np.divide(np.maximum(answers, 0), half, out=np.ones_like(half), where=half > 0)
        return np.concatenate([forecasts[:, :-window], middle + stretch * (late - middle)], 1)


def _time_average(times: Array, values: Array) -> Array:
    if len(times) == 1:
        return values[..., 0, :]
    return np.asarray(np.trapezoid(values, times, axis=-2) / (times[-1] - times[0]))
