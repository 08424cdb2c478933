"""A forecast as a model makes it at a checkpoint, and as users get it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from steer.series import Array, Series, flat, interpolate
from steer.stopping import measures
from steer.stopping.decision import Decision
from steer.stopping.measures import Goal

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Outlook:
    """The rest of a run as it looked at one checkpoint."""

    decision: Decision
    goals: tuple[Goal, ...]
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
        what = "at the end" if self.measure in ("max", "mean", "final") else self.measure
        return f"{name} {what} {value}" + (f" ({lower} to {upper})" if lower != upper else "")


@dataclass(frozen=True)
class Forecast:
    """The rest of a run, and whether it may stop.

    `lower` and `upper` hold all quantities at all later times, for all but the risk's share of
    runs like the known ones.
    """

    stop: bool
    reason: str
    times: Array  # from the last row given, included, to the end
    mean: Mapping[str, Array]
    lower: Mapping[str, Array]
    upper: Mapping[str, Array]
    final: Mapping[str, Answer]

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
    for goal in outlook.goals:
        ahead = rest.values[goal.name]
        seen = rows.values.get(goal.name, ahead[:0])
        band = outlook.band[goal.name][keep]
        band = np.concatenate([np.zeros((len(last), *band.shape[1:])), band])
        mean[goal.name] = np.concatenate([seen[-1:], ahead])
        band = band.reshape(*band.shape, *[1] * (ahead.ndim - band.ndim))
        lower[goal.name], upper[goal.name] = mean[goal.name] - band, mean[goal.name] + band
        whole = measures.joined(rows.times, flat(seen), rest.times, flat(ahead))
        margin = outlook.margin[goal.name] if len(rest) else 0.0
        final[goal.name] = summary(goal, *whole, margin, len(rows))
    times = np.concatenate([last.times, rest.times])
    decision = outlook.decision
    return Forecast(decision.stop, decision.reason, times, mean, lower, upper, final)


def summary(goal: Goal, times: Array, values: Array, margin: float, seen: int) -> Answer:
    """The answer for a whole run, of which the first `seen` rows are simulated."""
    value = float(measures.answer(goal, times, values).mean())
    lower, upper = value - margin, value + margin
    if goal.measure == "crossing":
        until, end = float(times[max(seen - 1, 0)]), float(times[-1])
        if value <= until:
            lower = upper = value
        elif np.isinf(value):  # a margin as long as the run means that "never" may be wrong
            lower = until if margin >= end - times[0] else np.inf
        else:
            lower, upper = max(lower, until), upper if upper <= end else np.inf
    number, low, high = (v if np.isfinite(v) else None for v in (value, lower, upper))
    return Answer(number, low, high, goal.measure)


def contradiction(outlook: Outlook, rows: Series) -> str:
    """How the rows since its checkpoint have already proved an outlook wrong, if they have."""
    if not len(outlook.rest):
        return ""
    since = rows[rows.times >= outlook.rest.times[0]]
    since = since[since.times <= outlook.rest.times[-1]]
    for goal in outlook.goals if len(since) else ():
        forecast, band = (
            interpolate(since.times, outlook.rest.times, flat(values[goal.name]))
            for values in (outlook.rest.values, outlook.band)
        )
        off = np.abs(forecast - flat(since.values[goal.name]))
        allowed = goal.tolerance if goal.measure == "max" else 2 * band
        if not (off <= allowed).all():
            return f"{goal.name} has already left its forecast, by {off.max():.3g}"
    return ""


def errors(goals: Sequence[Goal], rest: Series, rows: Series, seen: int) -> dict[str, float]:
    """Each quantity's error, had a run that we now have whole stopped after `seen` rows."""
    rest = rest[rest.times > rows.times[seen - 1]]

    def error(goal: Goal) -> float:
        truth, forecast = flat(rows.values[goal.name]), flat(rest.values[goal.name])
        return float(measures.error(goal, rows.times, truth, seen, rest.times, forecast))

    return {goal.name: error(goal) for goal in goals}
