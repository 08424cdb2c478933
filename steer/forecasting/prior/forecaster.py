"""The prior's forecast of one run, in the terms of its study: measures, tolerances and risk."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from msgspec.structs import replace
from threadpoolctl import ThreadpoolController

from steer.errors import SteerError
from steer.forecasting.prior import questions
from steer.forecasting.prior.context import KnownRun
from steer.series import Array, Series, flat, joined
from steer.stopping import behaviour as behaviours
from steer.stopping.decision import Reason
from steer.stopping.forecast import CheckpointForecast
from steer.stopping.grid import FIRST_CHECKPOINT, Grid
from steer.stopping.problem import Problem, RunSoFar
from steer.stopping.quantity import Quantity, extremes, range_over
from steer.stopping.rules import Experience
from steer.stopping.rules.prior import FEWEST_ROWS, FEWEST_RUNS
from surrogates.prior import network, shipped
from surrogates.prior.curves import BEHAVIOURS, FEWEST_SEEN, Curves, Question
from surrogates.prior.features import describe

_MULTIPLES = np.geomspace(0.01, 100, 81)  # of a tolerance, at which the chance of a miss is taken
_USUAL_SHARE = 0.02  # of a quantity's range: its unit, if its tolerance is a time
_FINEST_UNIT = 1e-12  # of a quantity's size
_AGREES = 0.1  # tolerances, between an answer that was forecast apart and that of the curve
_RAMP = 0.1  # of the rest, over which a curve is moved to its forecast average


@dataclass(frozen=True)
class _Rest:
    """The forecast of one quantity."""

    quantity: Quantity  # with this run's tolerance
    values: Array  # at each later node
    answer: float | None  # where the values do not give it
    chances: Array  # that its error is beyond each of _MULTIPLES, in units of its threshold
    band: float
    margin: float


class PriorForecaster:
    """Forecasts runs of one case from their rows so far, and from the finished runs it is given."""

    def __init__(self, problem: Problem, known: Sequence[KnownRun], experience: Experience) -> None:
        self._problem, self._known, self._experience = problem, known, experience
        self._own = [run.rows for run in known if not run.borrowed]
        self._curves = questions.known_curves(problem.quantities, known)
        self._with_answer = questions.with_answer_curve(problem.quantities)

    def forecast(self, runs: Sequence[RunSoFar]) -> list[CheckpointForecast]:
        """Each at the latest checkpoint that its rows have passed."""
        with _thread_pools().limit(limits=1):  # the cores are the solvers'
            return [self._forecast(run) for run in runs]

    def _forecast(self, run: RunSoFar) -> CheckpointForecast:
        rows = run.rows.numbers()
        if not len(rows) and not self._known:
            raise SteerError("the study has no finished run, so a forecast needs some rows")
        seen = Grid(run.start).rows_seen(rows.times, run.end)
        checkpoint = len(seen) - 1
        if checkpoint >= FIRST_CHECKPOINT:
            rows = rows[: seen[-1]]
        if len(rows) < FEWEST_SEEN or rows.has_fields:
            return self._unfounded(run, rows, checkpoint)

        if self._curves:
            count = self._curves.values.shape[-1]
        else:
            count = questions.node_count(rows.times, run.start, run.end)
        nodes = np.linspace(run.start, run.end, count)
        curves = questions.curves_of(self._problem.quantities, rows, nodes)
        later = nodes[curves.values.shape[-1] :]
        if not (FEWEST_SEEN <= count - len(later) < count):
            return self._unfounded(run, rows, checkpoint)

        quantities = [self._with_range(quantity, rows) for quantity in self._problem.quantities]
        question = self._question(run, quantities, rows, curves, count)
        features, candidates = describe(question)
        output = network.apply(shipped.load().weights, features.astype("f4"), question.source)
        changes = _changes(question, output, candidates, quantities)
        values = curves.values[:, -1:] + question.unit[0, :, None] * changes
        rests = [
            self._rest(number, quantity, rows, later, values, output, question.unit[0, number])
            for number, quantity in enumerate(quantities)
        ]
        names = [quantity.name for quantity in quantities]
        enough_rows = min(len(rows), question.seen) >= FEWEST_ROWS
        return CheckpointForecast(
            checkpoint,
            tuple(rest.quantity for rest in rests),
            _scores(np.array([rest.chances for rest in rests])),
            self._against_the_behaviour(question) if enough_rows else Reason.TOO_FEW_ROWS,
            Series(later, {name: rest.values for name, rest in zip(names, rests, strict=True)}),
            {rest.quantity.name: np.full(len(later), rest.band) for rest in rests},
            {rest.quantity.name: rest.margin for rest in rests},
            {rest.quantity.name: rest.answer for rest in rests if rest.answer is not None},
        )

    def _unfounded(self, run: RunSoFar, rows: Series, checkpoint: int) -> CheckpointForecast:
        """With too little to go on: the last row held, or the known runs' mean, and no bounds."""
        later = Grid(run.start).times(run.end)
        later = later[(later > rows.times.max(initial=-np.inf)) | (later == run.end)]
        quantities, values = [], {}
        for number, quantity in enumerate(self._problem.quantities):
            if len(rows):
                values[quantity.name] = rows.values[quantity.name][[-1] * len(later)]
                quantity = self._with_range(quantity, rows)
            else:
                assert self._curves
                mean = self._curves.values[number].mean(0)
                nodes = np.linspace(run.start, run.end, len(mean))
                values[quantity.name] = np.interp(later, nodes, mean)
            quantities.append(quantity.for_run(later, flat(values[quantity.name])))
        return CheckpointForecast(
            checkpoint,
            tuple(quantities),
            (np.inf,) * len(values),
            Reason.FIELDS_NEED_A_MODEL if rows.has_fields else Reason.TOO_FEW_ROWS,
            Series(later, values),
            dict.fromkeys(values, np.full(len(later), np.inf)),
            dict.fromkeys(values, np.inf),
        )

    def _with_range(self, quantity: Quantity, rows: Series) -> Quantity:
        """Where the records give no range, the finished runs' rows do, or else this run's own."""
        if quantity.range:
            return quantity
        own = range_over([extremes(r.times, r.values[quantity.name]) for r in self._own or [rows]])
        share = quantity.of_range or quantity.of_value
        return replace(quantity, range=own, tolerance=share * own or quantity.tolerance)

    def _question(
        self, run: RunSoFar, quantities: list[Quantity], rows: Series, curves: Curves, nodes: int
    ) -> Question:
        units = np.array([self._unit(number, one, rows) for number, one in enumerate(quantities)])
        source = np.array([*range(len(quantities)), *self._with_answer])
        known = self._curves or Curves.of_values(np.empty((len(source), 0, nodes)))
        points = [self._problem.coordinates(one.point) for one in self._known]
        points.append(self._problem.coordinates(run.point))
        return Question(
            run=curves[None],
            known=known[None],
            points=np.array(points)[None],
            borrowed=np.array([[one.borrowed for one in self._known]], bool),
            unit=units[None, source],
            window=np.array([quantity.window for quantity in quantities])[None, source],
            behaviour=np.array([BEHAVIOURS.index(self._experience.behaviour)]),
            source=source,
        )

    def _unit(self, number: int, quantity: Quantity, rows: Series) -> float:
        """About the tolerance that the run will turn out to have."""
        values = flat(rows.values[quantity.name])
        if quantity.measure.is_time:
            known = np.ptp(self._curves.values[number]) if self._curves else 0.0
            unit = _USUAL_SHARE * max(np.ptp(values), known, abs(quantity.level - values[-1, 0]))
        else:
            unit = quantity.for_run(rows.times, values).tolerance
        return float(max(unit, _FINEST_UNIT * np.abs(values[-1, 0]), np.finfo("f4").tiny))

    def _rest(
        self,
        number: int,
        quantity: Quantity,
        rows: Series,
        later: Array,
        curves: Array,
        output: network.Output,
        unit: float,
    ) -> _Rest:
        """`curves` are the forecasts of all curves, and `number` is that of the quantity's own."""
        measure, simulated = quantity.measure, flat(rows.values[quantity.name])
        values, of_answer, answer = curves[number, :, None], number, None
        if number in self._with_answer:
            of_answer = len(self._problem.quantities) + self._with_answer.index(number)
            answer = float(curves[of_answer, -1])
            all_nodes = np.concatenate([rows.times[:1], later])
            values = measure.adjusted(all_nodes, values[None], np.full((1, 1, 1), answer))[0]
        whole = joined(rows.times, simulated, later, values)
        quantity, apart = quantity.for_run(*whole), 0.0
        if answer is not None:
            apart = abs(answer - float(measure.answer(*whole)[0]))
            if apart <= _AGREES * quantity.tolerance:  # so a peak that has passed is given exactly
                answer = None
            else:
                quantity, apart = quantity.for_size(abs(answer)), 0.0

        # Under `% of value`, the error must be within that share of the true answer too.
        allowed = _MULTIPLES * quantity.tolerance / (1 + quantity.of_value) - apart
        leeway = measure.leeway(*whole, len(rows), allowed.clip(0))
        error = network.ERRORS.index("last" if of_answer != number else measure.prior_error)
        chances = output.chance_beyond(np.maximum(leeway / unit, 1e-9))[0, of_answer, error]
        known = self._experience
        threshold = shipped.load().threshold(
            known.behaviour, len(self._own), measure.prior_error, known.risk
        )
        chances = np.where(np.isinf(leeway), 0, chances) / max(threshold, 1e-300)

        bounds = unit * output.bound(known.risk)[0]
        band = float(bounds[number, network.ERRORS.index("largest")])
        if measure.is_last_row:
            error = network.ERRORS.index("last")
        margin = measure.margin(*whole, len(rows), float(bounds[of_answer, error])) + apart
        return _Rest(quantity, values[:, 0], answer, chances, band, margin)

    def _against_the_behaviour(self, question: Question) -> Reason | None:
        """With no finished runs to tell what follows, the rows must bear out the user's word."""
        if len(self._own) >= FEWEST_RUNS:
            return None
        run = question.run.in_units(question.run.values[..., -1], question.unit)[0]
        left = question.nodes - question.seen
        reasons = (
            behaviours.contradiction(run.values[n], run.above[n] + run.below[n], left)
            for n in range(len(self._problem.quantities))
        )
        return next(filter(None, reasons), None)


def _changes(
    question: Question, output: network.Output, candidates: Array, quantities: Sequence[Quantity]
) -> Array:
    """Curve, later node; in units. Where an average is wanted, the curve is moved to give it."""
    steps, weights = question.nodes - question.seen, question.window_weights
    shares = np.arange(1, steps + 1) / steps
    changes = output.curve(candidates, shares)[0]
    averages = output.average((candidates @ weights[..., None])[..., 0])[0]
    ramp = np.minimum(shares / _RAMP, 1)
    for number, quantity in enumerate(quantities):
        if quantity.measure.prior_error == "average":
            own = weights[0, number]
            changes[number] += ramp * (averages[number] - changes[number] @ own) / (ramp @ own)
    return np.asarray(changes)


def _scores(chances: Array) -> tuple[float, ...]:
    """From quantity, multiple. A run may stop if the quantities' chances sum to less than 1.

    The highest score is how many times wider the tolerances would have to be for that, and belongs
    to the quantity that is likeliest to miss.
    """
    total = chances.sum(0)
    if np.isnan(total).any():
        return tuple(np.where(np.isnan(chances).any(1), np.nan, 0.0).tolist())
    needed = np.interp(0, -np.log(total + 1e-300), _MULTIPLES)
    at_the_tolerance = chances[:, len(_MULTIPLES) // 2] + 1e-300
    return tuple((needed * (at_the_tolerance / at_the_tolerance.max())).tolist())


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
