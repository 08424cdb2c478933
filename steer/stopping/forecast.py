"""A forecast as a model makes it at a checkpoint, and as users get it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from steer.series import Array, Series, flat, interpolate, joined
from steer.stopping import measures, tolerances
from steer.stopping.decision import Decision
from steer.stopping.measures import AT_THE_END, Quantity

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Outlook:
    """The rest of a run as it looked at one checkpoint."""

    decision: Decision
    quantities: tuple[Quantity, ...]  # with this run's own tolerances
    rest: Series
    band: Mapping[str, Array]  # half-width at each of the rest's times; for a field, maybe by cell
    margin: Mapping[str, float]  # half-width for the quantity's answer


@dataclass(frozen=True)
class Answer:
    """A quantity's value at the end, or its average, peak, amplitude or time of crossing.

    For a field it is the spatial mean. None is a level that is never reached.
    """

    value: float | None
    lower: float | None
    upper: float | None
    measure: str

    def phrase(self, name: str) -> str:
        value, lower, upper = (
            "never" if x is None else f"{x:.6g}" for x in (self.value, self.lower, self.upper)
        )
        what = "at the end" if self.measure in AT_THE_END else self.measure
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


def continued(outlook: Outlook, rows: Series) -> Forecast:
    """The outlook from the last of `rows` on. They may have gone past its checkpoint."""
    if len(rows) and rows.times[-1] > outlook.rest.times[-1]:
        rows = rows.ending_at(outlook.rest.times[-1])
    last = rows[-1:]
    keep = outlook.rest.times > last.times[0] if len(rows) else np.ones(len(outlook.rest), bool)
    rest = outlook.rest[keep]
    mean, lower, upper, final = {}, {}, {}, {}
    for quantity in outlook.quantities:
        ahead = rest.values[quantity.name]
        seen = rows.values.get(quantity.name, ahead[:0])
        band, margin = outlook.band[quantity.name][keep], outlook.margin[quantity.name]
        if outlook.decision.stop:
            band, margin = _promised_band(quantity, band, ahead), quantity.tolerance
        band = np.concatenate([np.zeros((len(last), *band.shape[1:])), band])
        mean[quantity.name] = np.concatenate([seen[-1:], ahead])
        band = band.reshape(*band.shape, *[1] * (ahead.ndim - band.ndim))
        lower[quantity.name], upper[quantity.name] = (
            mean[quantity.name] - band,
            mean[quantity.name] + band,
        )
        whole = joined(rows.times, flat(seen), rest.times, flat(ahead))
        exact = not len(rest)
        final[quantity.name] = summary(
            quantity, *whole, 0.0 if exact else margin, len(rows), promised=outlook.decision.stop
        )
    times = np.concatenate([last.times, rest.times])
    decision, amounts = (
        outlook.decision,
        {quantity.name: quantity.tolerance for quantity in outlook.quantities},
    )
    return Forecast(decision.stop, decision.reason, times, mean, lower, upper, final, amounts)


def _promised_band(quantity: Quantity, calibrated: Array, ahead: Array) -> Array:
    """The tolerance, at the rows that a stop promises to be within it."""
    band = calibrated.copy()
    is_number = ahead.ndim == 1
    if quantity.measure == "max":
        band[:] = quantity.tolerance
    elif quantity.measure == "final" or (quantity.measure == "mean" and is_number):
        band[-1:] = quantity.tolerance
    return band


def summary(
    quantity: Quantity,
    times: Array,
    values: Array,
    margin: float,
    seen: int,
    promised: bool = False,
) -> Answer:
    """The answer for a whole run, of which the first `seen` rows are simulated.

    A stop has `promised` whether a level is reached at all.
    """
    value = float(measures.answer(quantity, times, values).mean())
    lower, upper = value - margin, value + margin
    if quantity.measure == "crossing":
        until, end = float(times[max(seen - 1, 0)]), float(times[-1])
        if value <= until:
            lower = upper = value
        elif np.isinf(value):  # a margin as long as the run means that "never" may be wrong
            lower = until if margin >= end - times[0] and not promised else np.inf
        else:
            lower = max(lower, until)
            upper = min(upper, end) if upper <= end or promised else np.inf
    number, low, high = (v if np.isfinite(v) else None for v in (value, lower, upper))
    return Answer(number, low, high, quantity.measure)


def own_quantities(
    quantities: Sequence[Quantity], seen: Series, rest: Series
) -> tuple[Quantity, ...]:
    """With the tolerances of the run that has these rows so far, and this forecast of its rest."""
    rest = rest[rest.times > seen.times[-1]] if len(seen) else rest

    def own(quantity: Quantity) -> Quantity:
        simulated, ahead = flat(seen.values[quantity.name]), flat(rest.values[quantity.name])
        return tolerances.for_run(quantity, *joined(seen.times, simulated, rest.times, ahead))

    return tuple(map(own, quantities))


def contradiction(outlook: Outlook, rows: Series) -> str:
    """How the rows since its checkpoint have already proved an outlook wrong, if they have."""
    if not len(outlook.rest):
        return ""
    since = rows[rows.times >= outlook.rest.times[0]]
    since = since[since.times <= outlook.rest.times[-1]]
    for quantity in outlook.quantities if len(since) else ():
        forecast, band = (
            interpolate(since.times, outlook.rest.times, flat(values[quantity.name]))
            for values in (outlook.rest.values, outlook.band)
        )
        off = np.abs(forecast - flat(since.values[quantity.name]))
        allowed = quantity.tolerance if quantity.measure == "max" else 2 * band
        if not (off <= allowed).all():
            return f"{quantity.name} has already left its forecast, by {off.max():.3g}"
    return ""


def errors(
    quantities: Sequence[Quantity], rest: Series, rows: Series, seen: int
) -> dict[str, float]:
    """Each quantity's error, had a run that we now have whole stopped after `seen` rows."""
    rest = rest[rest.times > rows.times[seen - 1]]

    def error(quantity: Quantity) -> float:
        truth, forecast = flat(rows.values[quantity.name]), flat(rest.values[quantity.name])
        return float(measures.error(quantity, rows.times, truth, seen, rest.times, forecast))

    return {quantity.name: error(quantity) for quantity in quantities}


def judged_by(quantities: Sequence[Quantity], rows: Series) -> tuple[Quantity, ...]:
    """A forecast's goals, each with the true run's tolerance where that is the smaller."""

    def stricter(quantity: Quantity) -> Quantity:
        true = tolerances.for_run(quantity, rows.times, flat(rows.values[quantity.name]))
        return replace(quantity, tolerance=min(quantity.tolerance, true.tolerance))

    return tuple(map(stricter, quantities))
