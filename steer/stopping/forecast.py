"""A forecast as a model makes it at a checkpoint, and as users get it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from steer.series import Array, Series, flat, joined
from steer.stopping.decision import Decision, Reason
from steer.stopping.measures import MEASURES
from steer.stopping.quantity import Quantity

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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


@dataclass(frozen=True)
class Answer:
    """A quantity's value at the end, or its average, peak, amplitude or time of crossing.

    For a field it is the spatial mean. None is a level that is never reached, or no bound.
    """

    value: float | None
    lower: float | None
    upper: float | None
    measure: str

    @property
    def is_last_row(self) -> bool:
        return MEASURES[self.measure].is_last_row

    def phrase(self, name: str) -> str:
        value, lower, upper = (
            "never" if x is None else f"{x:.6g}" for x in (self.value, self.lower, self.upper)
        )
        what = "at the end" if self.is_last_row else self.measure
        if self.lower is None and not MEASURES[self.measure].is_time:
            return f"{name} {what} {value} (how far off that may be is not known)"
        return f"{name} {what} {value}" + (f" ({lower} to {upper})" if lower != upper else "")


@dataclass(frozen=True)
class Forecast:
    """The rest of a run, and whether it may stop.

    `lower` and `upper` hold for all but the risk's share of runs like the known ones. If the run
    may stop, they are the tolerance away from the answer, and from each row that the measure
    promises.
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
    end = forecast.rest.times[-1]
    if len(rows) and rows.times[-1] > end:
        rows = rows.ending_at(end)
    last = rows[-1:]
    to_come = forecast.rest.times > last.times.max(initial=-np.inf)
    rest = forecast.rest[to_come]
    mean, lower, upper, final = {}, {}, {}, {}
    for quantity in forecast.quantities:
        name = quantity.name
        ahead = rest.values[name]
        simulated = rows.values.get(name, ahead[:0])
        band, margin = forecast.band[name][to_come], forecast.margin[name]
        if decision.stop:
            band[quantity.measure.promised_rows(is_field=ahead.ndim > 1)] = quantity.tolerance
            margin = quantity.tolerance
        band = np.concatenate([np.zeros((len(last), *band.shape[1:])), band])
        band = band.reshape(*band.shape, *[1] * (ahead.ndim - band.ndim))
        mean[name] = np.concatenate([simulated[-1:], ahead])
        lower[name], upper[name] = mean[name] - band, mean[name] + band
        whole = joined(rows.times, flat(simulated), rest.times, flat(ahead))
        margin = margin if len(rest) else 0.0
        apart = forecast.answers.get(name) if len(rest) else None
        final[name] = answer_of(quantity, *whole, margin, len(rows), decision.stop, apart)
    times = np.concatenate([last.times, rest.times])
    tolerances = {quantity.name: quantity.tolerance for quantity in forecast.quantities}
    return Forecast(decision.stop, decision.sentence, times, mean, lower, upper, final, tolerances)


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
