"""A forecast as a model makes it at a checkpoint, and as users get it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from steer.series import Array, Series, flat, joined
from steer.stopping.decision import Decision, Reason
from steer.stopping.measures import MEASURES
from steer.stopping.quantity import Quantity
from steer.stopping.rounding import in_usual_digits

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class CellForecast:
    """The rest of a run's fields on a mesh, as its model samples them."""

    frames: Series  # the frame that it starts from, and then those that are forecast
    band: Mapping[str, Array]  # time, element: half-widths, which the sampling puts on the cells


@dataclass(frozen=True)
class CheckpointForecast:
    """The rest of a run as it looked at one checkpoint, and how far off that is expected to be."""

    checkpoint: int
    quantities: tuple[Quantity, ...]  # with this run's own tolerances
    expected_errors: tuple[float, ...]  # of each quantity, in tolerances
    out_of_domain: Reason | None  # how the run is unlike those that the risk is known for
    rest: Series
    band: Mapping[str, Array]  # half-width at each of the rest's times; for a field, maybe by cell
    margin: Mapping[str, float]  # half-width for the quantity's answer
    # Answers that were forecast apart, since the likeliest curve does not give the likeliest one.
    answers: Mapping[str, float] = field(default_factory=dict)
    # From the prior, for a run that may be pruned: the margins that its thresholds vouch for.
    sure_within: Mapping[str, float] = field(default_factory=dict)
    cells: CellForecast | None = None  # of fields on a mesh, whose means are in `rest`


@dataclass(frozen=True)
class Answer:
    """A quantity's value at the end, or what else its measure asks for, such as its average.

    For a field it is the spatial mean. None is a level that is never reached, or no bound.
    """

    value: float | None
    lower: float | None
    upper: float | None
    measure: str

    @property
    def is_last_row(self) -> bool:
        return MEASURES[self.measure].is_last_row

    @property
    def number(self) -> float:
        """The value. A level that is never reached gives infinity, and no answer gives NaN."""
        if self.value is not None:
            return self.value
        return np.inf if MEASURES[self.measure].is_time else np.nan

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and highest value, infinite where there is no bound."""
        no_lower = np.inf if MEASURES[self.measure].is_time else -np.inf
        lower = no_lower if self.lower is None else self.lower
        return lower, np.inf if self.upper is None else self.upper

    @property
    def bounds_text(self) -> str:
        """Ends the sentence "T will be ..."."""
        value, lower, upper = self._in_digits()
        if self.bounds[0] == self.bounds[1]:
            return value
        if self.upper is None:
            return f"at least {lower}"
        return f"at most {upper}" if self.lower is None else f"{lower} to {upper}"

    def _in_digits(self) -> list[str]:
        """The value and its bounds. Those that differ are rounded outwards, so they still hold."""
        outwards = (0, 0, 0) if self.lower == self.upper else (0, -1, 1)
        numbers = zip((self.value, self.lower, self.upper), outwards, strict=True)
        return ["never" if x is None else in_usual_digits(x, way) for x, way in numbers]

    def phrase(self, name: str) -> str:
        value, lower, upper = self._in_digits()
        what = "at the end" if self.is_last_row else self.measure
        if self.lower is None and not MEASURES[self.measure].is_time:
            return f"{name} {what} {value} (how far off that may be is not known)"
        return f"{name} {what} {value}" + (f" ({lower} to {upper})" if lower != upper else "")


@dataclass(frozen=True)
class Forecast:
    """The rest of a run, and whether it may stop.

    `lower` and `upper` hold for all but the risk's share of runs like the known ones. If the run
    may stop, they are the tolerance away from the answer, and from each row that the measure
    promises. Those of a run that is pruned are wider.
    """

    stop: bool
    reason: str
    times: Array  # from the last row given, included, to the end
    mean: Mapping[str, Array]
    lower: Mapping[str, Array]
    upper: Mapping[str, Array]
    final: Mapping[str, Answer]
    tolerances: Mapping[str, float] = field(default_factory=dict)  # as amounts

    def plot(
        self, times: ArrayLike | None = None, values: Mapping[str, ArrayLike] | None = None
    ) -> "Figure":
        """Dashed in its band, after the simulated rows if they are given."""
        from steer import plotting

        return plotting.figure(self, times, values)


def continued(forecast: CheckpointForecast, decision: Decision, rows: Series) -> Forecast:
    """The forecast from the last of `rows` on. They may have gone past its checkpoint."""
    rows, to_come = _split(forecast, rows)
    last, rest = rows[-1:], forecast.rest[to_come]
    is_within_tolerance = decision.stop and not decision.prunes
    mean, lower, upper = {}, {}, {}
    for quantity in forecast.quantities:
        name = quantity.name
        ahead, band = rest.values[name], forecast.band[name][to_come]
        if is_within_tolerance:
            band[quantity.measure.promised_rows(is_field=ahead.ndim > 1)] = quantity.tolerance
        elif decision.prunes and quantity.measure.is_last_row and ahead.ndim == 1:
            band[-1:] = decision.margins[name]
        band = np.concatenate([np.zeros((len(last), *band.shape[1:])), band])
        band = band.reshape(*band.shape, *[1] * (ahead.ndim - band.ndim))
        mean[name] = np.concatenate([last.values.get(name, ahead[:0]), ahead])
        lower[name], upper[name] = mean[name] - band, mean[name] + band
    times = np.concatenate([last.times, rest.times])
    tolerances = {quantity.name: quantity.tolerance for quantity in forecast.quantities}
    if decision.prunes:
        final = answers_within(forecast, rows, decision.margins)
    else:
        margins = tolerances if decision.stop else forecast.margin
        final = {
            quantity.name: _answer(forecast, quantity, rows, margins[quantity.name], decision.stop)
            for quantity in forecast.quantities
        }
    return Forecast(decision.stop, decision.sentence, times, mean, lower, upper, final, tolerances)


def answers_within(
    forecast: CheckpointForecast, rows: Series, margins: Mapping[str, float]
) -> dict[str, Answer]:
    """The answers that a run with these rows would have, were it pruned on these margins.

    Such wide bounds may hold values that the rows rule out, as a peak below the highest so far.
    """
    rows, answers = _split(forecast, rows)[0], {}
    for quantity in forecast.quantities:
        answer = _answer(forecast, quantity, rows, margins[quantity.name], stopped=False)
        if len(rows):
            whole = _whole(forecast, quantity.name, rows)
            possible = (quantity.measure.possible(*whole, len(rows), x) for x in answer.bounds)
            lower, upper = (x if np.isfinite(x) else None for x in possible)
            answer = replace(answer, lower=lower, upper=upper)
        answers[quantity.name] = answer
    return answers


def _split(forecast: CheckpointForecast, rows: Series) -> tuple[Series, NDArray[np.bool_]]:
    """The rows up to the forecast's end, and which of the forecast's rows come after them."""
    end = forecast.rest.times[-1]
    if len(rows) and rows.times[-1] > end:
        rows = rows.ending_at(end)
    return rows, forecast.rest.times > rows.times[-1:].max(initial=-np.inf)


def _whole(forecast: CheckpointForecast, name: str, rows: Series) -> tuple[Array, Array]:
    """The times and values of one quantity: simulated, and then forecast."""
    rest = forecast.rest[_split(forecast, rows)[1]]
    ahead = rest.values[name]
    return joined(rows.times, flat(rows.values.get(name, ahead[:0])), rest.times, flat(ahead))


def _answer(
    forecast: CheckpointForecast, quantity: Quantity, rows: Series, margin: float, stopped: bool
) -> Answer:
    times, values = _whole(forecast, quantity.name, rows)
    if len(times) == len(rows):  # nothing is left to forecast
        return answer_of(quantity, times, values, 0.0, len(rows), stopped)
    apart = forecast.answers.get(quantity.name)
    return answer_of(quantity, times, values, margin, len(rows), stopped, apart)


def answer_of(
    quantity: Quantity,
    times: Array,
    values: Array,
    margin: float,
    seen: int,
    stopped: bool = False,
    value: float | None = None,
) -> Answer:
    """The answer of a whole run, of which the first `seen` rows are simulated.

    `value` is given if it was forecast apart from the rows.
    """
    if value is None:
        value = float(quantity.measure.answer(times, values).mean())
    else:
        value = quantity.measure.possible(times, values, seen, value)
    bounds = quantity.measure.bounds(value, margin, times, seen, stopped)
    number, lower, upper = (x if np.isfinite(x) else None for x in (value, *bounds))
    return Answer(number, lower, upper, quantity.measure_name)
