"""What the user sees of a watched run: a live picture in a terminal, and else a line at times."""

import logging
import math
import sys
import time
from collections import deque
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from steer.running.runner import Runner
from steer.running.watching import chart
from steer.running.watching.chart import Curve
from steer.series import Array, flat
from steer.stopping.forecast import Answer, Forecast
from steer.study.spec import Spec
from steer.study.totals import duration_text

_REDRAW_SECONDS = 0.5
_PAUSE_PER_DRAWING_SECOND = 20  # added to that, so that a long run is drawn less often
_LINES_A_RUN = 10  # where there is no terminal
_PACE_MARKS = 600  # the latest, one a drawing at most, over which the pace is measured
_LOWEST_CHART, _HIGHEST_CHART = 4, 12  # lines
_WIDEST_CHART = 120  # characters
_OTHER_LINES = 6  # of the terminal, for the progress, the reason and steer's latest message

log = logging.getLogger("steer")


class WatchView:
    """Shows the curves, the forecast answers, the latest reason and the wall time left."""

    def __init__(self, spec: Spec, runner: Runner) -> None:
        self._spec, self._runner = spec, runner
        self._live = Live(
            console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
        )
        self._marks: deque[tuple[float, float]] = deque(maxlen=_PACE_MARKS)  # wall time, run's time
        self._last_time = self._now()
        self._next_drawing = 0.0
        self._logged: tuple[int, bool] | None = None  # the part of the run, and if it was forecast

    def __enter__(self) -> Self:
        if sys.stderr.isatty() and not self._live.console.is_dumb_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live.is_started:
            self._live.stop()

    def update(self) -> None:
        began = time.monotonic()
        self._note_pace(began)
        if began < self._next_drawing or not len(self._runner.rows):
            return
        forecast = self._runner.forecast()
        if self._live.is_started:
            self._live.update(self._picture(forecast), refresh=True)
        else:
            self._log(forecast)
        now = time.monotonic()
        self._next_drawing = now + _REDRAW_SECONDS + _PAUSE_PER_DRAWING_SECOND * (now - began)

    def _now(self) -> float:
        """The time of the latest row."""
        times = self._runner.rows.times
        return float(times[-1]) if len(times) else -math.inf

    def _note_pace(self, clock: float) -> None:
        """Marks are set as rows arrive, since it is not known when the earlier ones did."""
        now = self._now()
        if now < self._last_time:
            self._marks.clear()
        is_due = not self._marks or clock - self._marks[-1][0] > _REDRAW_SECONDS
        if now != self._last_time and is_due:
            self._marks.append((clock, now))
        self._last_time = now

    def _progress(self) -> str:
        runner, now = self._runner, self._now()
        where = f"at {now:g} of {runner.record.end:g}"
        if runner.progress() is None:
            return f"{where}, asked to stop"
        if len(self._marks) < 2 or now >= runner.record.end:
            return where
        (first_clock, first), (last_clock, last) = self._marks[0], self._marks[-1]
        seconds = (runner.record.end - now) * (last_clock - first_clock) / (last - first)
        return f"{where}, about {duration_text(seconds)} left to the end"

    def _log(self, forecast: Forecast | None) -> None:
        share = self._runner.progress()
        if share is None:
            return
        state = int(_LINES_A_RUN * share), forecast is not None
        if state != self._logged:
            answers = [self._answer(name, forecast) for name in forecast.final] if forecast else []
            log.info("%s", "; ".join([self._progress(), *answers]))
        self._logged = state

    def _answer(self, name: str, forecast: Forecast | None) -> str:
        unit = self._spec.quantities[name].unit
        if forecast is None:
            return (
                f"{name} is now {_mean(self._runner.rows[-1:].values[name])[0]:.6g} {unit}".strip()
            )
        return f"forecast: {_with_margin(name, forecast.final[name])} {unit}".strip()

    def _picture(self, forecast: Forecast | None) -> Group:
        """As many quantities get a chart as the terminal has room for."""
        console, rows = self._live.console, self._runner.rows
        names = list(self._spec.quantities)
        room = console.height - _OTHER_LINES - len(names)
        charts = min(len(names), max(room // (_LOWEST_CHART + 1), 0))
        parts = [Text(f"{self._runner.record.run} {self._progress()}", "bold")]
        for place, name in enumerate(names):
            parts.append(Text(self._answer(name, forecast)))
            if place < charts:
                drawn = chart.draw(
                    Curve(rows.times, _mean(rows.values[name])),
                    _forecast_curve(forecast, name) if forecast else None,
                    self._runner.record.end,
                    min(console.width, _WIDEST_CHART),
                    min(room // charts - 1, _HIGHEST_CHART),
                    console.options.ascii_only,
                )
                parts.append(drawn)
        parts.append(Text(self._reason(forecast)))
        return Group(*parts)

    def _reason(self, forecast: Forecast | None) -> str:
        if forecast is None:
            return "no forecast yet"
        if forecast.stop and self._runner.record.bound_to_finish:
            return forecast.reason.replace("stopping", "would stop", 1)
        return forecast.reason


def _mean(values: Array) -> Array:
    """A field is shown by its mean."""
    return values if values.ndim == 1 else flat(values).mean(axis=1)


def _forecast_curve(forecast: Forecast, name: str) -> Curve:
    sides = forecast.mean, forecast.lower, forecast.upper
    return Curve(forecast.times, *(_mean(side[name]) for side in sides))


def _with_margin(name: str, answer: Answer) -> str:
    """The ± is the wider side. Bounds that are not both numbers are given as they are."""
    if answer.value is None or answer.lower is None or answer.upper is None:
        return answer.phrase(name)
    margin = max(answer.upper - answer.value, answer.value - answer.lower)
    exact = Answer(answer.value, answer.value, answer.value, answer.measure)
    return f"{exact.phrase(name)} ±{margin:.3g}"
