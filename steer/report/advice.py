"""What would save more, and the figures from the model's replay that this advice rests on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from steer.forecasting.model_store import ModelMetadata
from steer.report.thinning import Numbers, to_digits
from steer.running.readiness import Readiness
from steer.series import Array
from steer.stopping.calibration import CalibrationTable
from steer.stopping.quantity import Quantity
from steer.stopping.replay import caveat
from steer.stopping.rules import Experience
from steer.stopping.rules.calibrated import CalibratedRule
from steer.study.totals import Totals, duration_text

_WORTH_SAYING = 0.05  # share of the simulated time, or of the core time
_DIGITS = 3


class ErrorCurves(Struct):
    """The errors of one quantity's forecasts, in tolerances, as a run goes on."""

    name: str
    shares: Numbers  # of the run, that the forecasts had seen
    median: Numbers
    high: Numbers  # that all but the risk's share of runs stay below


@dataclass(frozen=True)
class LimitingQuantity:
    """A quantity, and how far a run must get before its forecast is good enough."""

    quantity: Quantity
    ready: float  # the mean share of a run from which its forecasts stayed within the tolerance
    noise: float  # in the tolerance's unit


@dataclass(frozen=True)
class ReplayFigures:
    """A model's replay, with what hindsight adds to it."""

    model: ModelMetadata
    hindsight: float  # the share saved by stopping each run as soon as that would have been right
    limiting: list[LimitingQuantity]  # the quantity that is ready last comes first
    errors: list[ErrorCurves]  # in the same order

    @classmethod
    def of(cls, model: ModelMetadata, table: CalibrationTable) -> Self:
        wrong = ~(table.errors <= 1) & (table.left > 0)[..., None]  # run, checkpoint, quantity
        limiting, errors = [], []
        for number, quantity in enumerate(model.problem.quantities):
            ready = 1 - _savable(wrong[..., number], table.left)
            limiting.append(LimitingQuantity(quantity, ready, model.replay.noise[quantity.name]))
            errors.append(
                _error_curves(quantity, table.errors[..., number], table.left, model.risk)
            )
        order = sorted(range(len(limiting)), key=lambda number: -limiting[number].ready)
        hindsight = _savable(np.asarray(wrong.any(2)), table.left)
        return cls(model, hindsight, [limiting[n] for n in order], [errors[n] for n in order])

    @property
    def caveat(self) -> str:
        return caveat(self.model.calibration, self.model.risk)


def _savable(wrong: NDArray[np.bool_], left: Array) -> float:
    """The share saved by a stop after each run's last wrong forecast. Axes: run, checkpoint."""
    wrong_later = np.logical_or.accumulate(wrong[:, ::-1], axis=1)[:, ::-1]
    return float(np.where(wrong_later, 0, left).max(1, initial=0).mean())


def _error_curves(quantity: Quantity, errors: Array, left: Array, risk: float) -> ErrorCurves:
    """`errors` and `left` are run, checkpoint."""
    rows = []
    for checkpoint in np.flatnonzero(left.any(0)):
        there = left[:, checkpoint] > 0
        median, high = np.quantile(errors[there, checkpoint], [0.5, 1 - risk], method="higher")
        rows.append((1 - np.median(left[there, checkpoint]), median, high))
    columns = np.reshape(rows, (-1, 3)).T
    return ErrorCurves(quantity.name, *(to_digits(column, _DIGITS) for column in columns))


@dataclass(frozen=True)
class Advice:
    """One thing that the user could change, and what it would gain."""

    title: str
    text: str


def of(readiness: Readiness, replay: ReplayFigures | None, totals: Totals) -> list[Advice]:
    """The most pressing comes first."""
    found = []
    if readiness.warm_up:
        lacking = readiness.runs_lacking
        runs = f"{lacking} more finished {'run' if lacking == 1 else 'runs'}"
        found.append(Advice(runs if lacking else "A model", readiness.sentence))
    if readiness.by_the_prior and not readiness.why_not_the_model:
        found.append(_own_model(readiness.rule.experience))
    if replay:
        found += _from_the_replay(replay, in_use=not readiness.by_the_prior)
    if totals.wasted > _WORTH_SAYING * totals.spent:
        text = (
            f"Failed and interrupted runs took {totals.wasted / totals.spent:.0%} of the core time "
            f"({duration_text(totals.wasted)}). The map shows where they lie."
        )
        found.append(Advice("Fewer failures", text))
    return found


def _own_model(experience: Experience) -> Advice:
    """For a study that the prior stops, and that has no calibrated model."""
    lacking = CalibratedRule(experience).runs_lacking()
    text = "A model of this study's own runs may save more than the prior. "
    if lacking:
        text += f"It needs {lacking} more audited or imported {'run' if lacking == 1 else 'runs'}."
    else:
        text += "There are enough runs for one, and `steer train` makes it now."
    if lacking and experience.audit == 0:
        text += " None will be audited while `stopping.audit` is 0."
    return Advice("A model of your own runs", text)


def _from_the_replay(replay: ReplayFigures, in_use: bool) -> list[Advice]:
    """What a model could gain counts only if it is `in_use`. Noise limits the prior too."""
    for limiting in replay.limiting:
        quantity = limiting.quantity
        if limiting.noise > quantity.tolerance:
            text = (
                f"The runs scatter by about {quantity.amount(limiting.noise)} from row to row, so "
                f"no forecast can meet {quantity.amount(quantity.tolerance)}. Widen it, or use "
                "`measure: average`."
            )
            return [Advice(f"A tolerance above the noise of {quantity.name}", text)]
    if not (in_use and replay.model.calibration.is_enough):
        return []
    gain_of_wider, wider = _wider_tolerance(replay)  # this gain is measured
    gain_of_more, more = _more_runs(replay)  # and this is only a limit
    found = []
    if gain_of_wider >= _WORTH_SAYING:
        found.append(wider)
    if gain_of_more >= _WORTH_SAYING:
        found.append(more)
    return found or [wider]


def _wider_tolerance(figures: ReplayFigures) -> tuple[float, Advice]:
    first, *others = figures.limiting
    quantity, replay = first.quantity, figures.model.replay
    now, then = replay.steer.saved, replay.with_tolerances_times(2).saved
    beside = ""
    if others:
        beside = f", and the next, {others[0].quantity.name}, at {others[0].ready:.0%}"
    text = (
        f"Its forecast comes within {quantity.amount(quantity.tolerance)} at {first.ready:.0%} of "
        f"a run, on average{beside}. With {'every' if others else 'the'} tolerance doubled, the "
        f"replay saves {then:.0%} in place of {now:.0%}."
    )
    return then - now, Advice(f"A wider tolerance for {quantity.name}", text)


def _more_runs(figures: ReplayFigures) -> tuple[float, Advice]:
    outcome = figures.model.replay.steer
    text = (
        f"With hindsight, these forecasts could save {figures.hindsight:.0%}. Calibrated on "
        f"{outcome.runs} runs, steer trusts them for {outcome.saved:.0%}. "
        "More finished runs tend to narrow the gap."
    )
    return figures.hindsight - outcome.saved, Advice("More runs", text)
