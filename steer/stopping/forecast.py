"""A forecast as a model makes it at a checkpoint, and as users get it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from steer.series import Array, Series, flat, interpolate
from steer.stopping import measures, tolerances
from steer.stopping.decision import Decision
from steer.stopping.measures import AT_THE_END, Goal

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Outlook:
    """The rest of a run as it looked at one checkpoint."""

    decision: Decision
    goals: tuple[Goal, ...]  # with this run's own tolerances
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
    for goal in outlook.goals:
        ahead = rest.values[goal.name]
        seen = rows.values.get(goal.name, ahead[:0])
        band, margin = outlook.band[goal.name][keep], outlook.margin[goal.name]
        if outlook.decision.stop:
            band, margin = _promised_band(goal, band, ahead), goal.tolerance
        band = np.concatenate([np.zeros((len(last), *band.shape[1:])), band])
        mean[goal.name] = np.concatenate([seen[-1:], ahead])
        band = band.reshape(*band.shape, *[1] * (ahead.ndim - band.ndim))
        lower[goal.name], upper[goal.name] = mean[goal.name] - band, mean[goal.name] + band
        whole = measures.joined(rows.times, flat(seen), rest.times, flat(ahead))
        exact = not len(rest)
        final[goal.name] = summary(
            goal, *whole, 0.0 if exact else margin, len(rows), promised=outlook.decision.stop
        )
    times = np.concatenate([last.times, rest.times])
    decision, amounts = outlook.decision, {goal.name: goal.tolerance for goal in outlook.goals}
    return Forecast(decision.stop, decision.reason, times, mean, lower, upper, final, amounts)


def _promised_band(goal: Goal, calibrated: Array, ahead: Array) -> Array:
    """The tolerance, at the rows that a stop promises to be within it."""
    band = calibrated.copy()
    is_number = ahead.ndim == 1
    if goal.measure == "max":
        band[:] = goal.tolerance
    elif goal.measure == "final" or (goal.measure == "mean" and is_number):
        band[-1:] = goal.tolerance
    return band


def summary(
    goal: Goal, times: Array, values: Array, margin: float, seen: int, promised: bool = False
) -> Answer:
    """The answer for a whole run, of which the first `seen` rows are simulated.

    A stop has `promised` whether a level is reached at all.
    """
    value = float(measures.answer(goal, times, values).mean())
    lower, upper = value - margin, value + margin
    if goal.measure == "crossing":
        until, end = float(times[max(seen - 1, 0)]), float(times[-1])
        if value <= until:
            lower = upper = value
        elif np.isinf(value):  # a margin as long as the run means that "never" may be wrong
            lower = until if margin >= end - times[0] and not promised else np.inf
        else:
            lower = max(lower, until)
            upper = min(upper, end) if upper <= end or promised else np.inf
    number, low, high = (v if np.isfinite(v) else None for v in (value, lower, upper))
    return Answer(number, low, high, goal.measure)


def own_goals(goals: Sequence[Goal], seen: Series, rest: Series) -> tuple[Goal, ...]:
    """With the tolerances of the run that has these rows so far, and this forecast of its rest."""
    rest = rest[rest.times > seen.times[-1]] if len(seen) else rest

    def own(goal: Goal) -> Goal:
        simulated, ahead = flat(seen.values[goal.name]), flat(rest.values[goal.name])
        return tolerances.for_run(goal, *measures.joined(seen.times, simulated, rest.times, ahead))

    return tuple(map(own, goals))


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


def judged_by(goals: Sequence[Goal], rows: Series) -> tuple[Goal, ...]:
    """A forecast's goals, each with the true run's tolerance where that is the smaller."""

    def stricter(goal: Goal) -> Goal:
        true = tolerances.for_run(goal, rows.times, flat(rows.values[goal.name]))
        return replace(goal, tolerance=min(goal.tolerance, true.tolerance))

    return tuple(map(stricter, goals))
