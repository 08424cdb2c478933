"""The prior's forecast of one run, in the terms of its study: measures, tolerances and risk."""

import dataclasses
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from msgspec.structs import replace
from threadpoolctl import ThreadpoolController

from steer.errors import SteerError
from steer.forecasting.prior import questions
from steer.forecasting.prior.context import KnownRun, stacked
from steer.forecasting.prior.prediction import MULTIPLES, Prediction, Rest
from steer.series import Array, Series, after_start, flat
from steer.stopping.behaviour import contradiction, has_settled, swing_grows
from steer.stopping.decision import Reason
from steer.stopping.events import last_scheduled
from steer.stopping.forecast import CheckpointForecast
from steer.stopping.goal import Goal
from steer.stopping.grid import FIRST_CHECKPOINT, Grid
from steer.stopping.problem import Problem, RunSoFar
from steer.stopping.quantity import Quantity, extremes, range_over
from steer.stopping.rules import Experience
from steer.stopping.rules.prior import FEWEST_ROWS, FEWEST_RUNS
from steer.stopping.steady import STILL
from surrogates.prior import shipped
from surrogates.prior.curves import BEHAVIOURS, FEWEST_SEEN, ROUNDING, Curves, Question

_USUAL_SHARE = 0.02  # of a quantity's range
_FAR_FROM_A_STOP = 3.0  # a score
_FINEST_UNIT = 1e-12  # of a quantity's size
_NEAR_ENOUGH = 1.6  # times, between a unit and the tolerance that the forecast then gives
_ENOUGH_RUNS = 10  # finished ones, to show how runs differ after an event
_FEWEST_TO_SETTLE = 15  # nodes
# The part of a stop's threshold that pruning gets. Runs are pruned so early that their errors are
# many tolerances, and the network's chances of such errors are too low.
_FOR_PRUNING = 0.25
_NOT_OF_THE_GOAL = 0.2  # the weight of such a quantity in that: its wider bounds delay no pruning
_TINY = 1e-300


class PriorForecaster:
    """Forecasts runs of one case from their rows so far, and from the finished runs it is given."""

    def __init__(self, problem: Problem, known: Sequence[KnownRun], experience: Experience) -> None:
        self._problem, self._known, self._experience = problem, known, experience
        self._own = [run for run in known if not run.borrowed]
        self._curves = stacked(known)
        self._points = [problem.coordinates(run.point) for run in known]

    def forecast(self, runs: Sequence[RunSoFar]) -> list[CheckpointForecast]:
        """Each at the latest checkpoint that its rows have passed."""
        with _thread_pools().limit(limits=1):  # the cores are the solvers'
            return [self._forecast(run) for run in runs]

    def _forecast(self, run: RunSoFar) -> CheckpointForecast:
        rows = run.rows.numbers()
        if not len(rows) and not self._known:
            raise SteerError("the study has no finished run, so a forecast needs some rows")
        seen = _grid(run.start).rows_seen(rows.times, run.end)
        checkpoint = len(seen) - 1
        if checkpoint >= FIRST_CHECKPOINT:
            rows = rows[: seen[-1]]
        if len(rows) < FEWEST_SEEN or rows.has_fields:
            return self._unfounded(run, rows, checkpoint)
        # Runs that had converged by now are flat from here on, and this one would be taken to be.
        still_going = [one for one in self._known if one.until >= rows.times[-1]]
        if len(still_going) < len(self._known):
            return PriorForecaster(self._problem, still_going, self._experience)._forecast(run)

        if self._curves:
            count = self._curves.values.shape[-1]
        else:
            count = questions.node_count(rows.times, run.start, run.end)
        nodes = np.linspace(run.start, run.end, count)
        reached = int(
            np.searchsorted(nodes, rows.times[-1] + ROUNDING * (nodes[1] - nodes[0]), "right")
        )
        if not FEWEST_SEEN <= reached < count:
            return self._unfounded(run, rows, checkpoint)
        curves = questions.curves_of(self._problem.quantities, rows, nodes, run.cache)
        later = nodes[curves.values.shape[-1] :]

        quantities = [self._quantity(n, run, rows) for n in range(len(self._problem.quantities))]
        units = np.array(
            [
                self._unit(number, quantities[number], rows, of_answer=curve != number)
                for curve, number in enumerate(questions.sources(quantities))
            ]
        )
        usual_units = self._usual_units(rows, curves)
        in_larger = None  # the prediction in larger units, which is likely to be wanted below
        for attempt in range(2):  # a share of the value is known only once the answer is forecast
            question = self._question(run, curves, count, units)
            if attempt == 0 and (usual_units > _NEAR_ENOUGH * units).any():
                both = np.array([units, np.maximum(units, usual_units)])
                prediction, in_larger = Prediction.in_units(question, quantities, both)
            else:
                (prediction,) = Prediction.in_units(question, quantities, question.unit)
            rests = prediction.rests(rows, later, self._experience.risk)
            better = prediction.better_units(rests)
            if (np.abs(np.log(better / units)) < np.log(_NEAR_ENOUGH)).all():
                break
            units = better
        is_on_trust = self._experience.behaviour == "steady" and len(self._own) < FEWEST_RUNS
        if is_on_trust and question.seen >= _FEWEST_TO_SETTLE:
            rests = [_sure_if_settled(rest, curves[n]) for n, rest in enumerate(rests)]
        left = len(later) / (count - 1)
        scores, objection = self._scores(rests, left), self._objection(question, rests, len(rows))
        usual = np.maximum(units, usual_units)
        if max(scores) > _FAR_FROM_A_STOP and (usual > _NEAR_ENOUGH * units).any():
            # The network cannot tell errors of thousands of units, so ask it in larger ones.
            if in_larger is None or not np.array_equal(in_larger.units, usual):
                (in_larger,) = Prediction.in_units(question, quantities, usual[None])
            prediction = in_larger
            rests = prediction.rests(rows, later, self._experience.risk)
        by_name = {rest.quantity.name: rest for rest in rests}
        return CheckpointForecast(
            checkpoint,
            tuple(rest.quantity for rest in rests),
            scores,
            objection,
            Series(later, {name: rest.values for name, rest in by_name.items()}),
            {name: np.full(len(later), rest.band) for name, rest in by_name.items()},
            {name: rest.margin for name, rest in by_name.items()},
            {name: rest.answer for name, rest in by_name.items() if rest.answer is not None},
            self._sure_within(prediction, run.goal, rows, later, left) if run.goal else {},
        )

    def _unfounded(self, run: RunSoFar, rows: Series, checkpoint: int) -> CheckpointForecast:
        """With too little to go on: the last row held, or the known runs' mean, and no bounds."""
        later = _grid(run.start).times(run.end)
        later = later[(later > rows.times.max(initial=-np.inf)) | (later == run.end)]
        quantities, values = [], {}
        for number, quantity in enumerate(self._problem.quantities):
            if len(rows):
                values[quantity.name] = rows.values[quantity.name][[-1] * len(later)]
                quantity = self._quantity(number, run, rows)
            else:
                assert self._curves
                mean = quantity.measure.prior_sign * self._curves.values[number].mean(0)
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

    def _quantity(self, number: int, run: RunSoFar, rows: Series) -> Quantity:
        """Where the records give no range, the finished runs' rows do, or else this run's own."""
        quantity = self._problem.quantities[number]
        if quantity.range or not quantity.measure.has_range():
            return quantity
        times, values = rows.times, rows.values[quantity.name]
        if not quantity.of_value:  # then nothing else keeps a start-up spike from widening it
            first = min(after_start(np.append(times, run.end)).start, len(times) - 1)
            times, values = times[first:], values[first:]
        own = range_over([one.extremes[number] for one in self._own] or [extremes(times, values)])
        share = quantity.of_range or quantity.of_value
        if quantity.steady and quantity.of_range:  # its own range shrinks as it converges
            own = max(own, STILL * float(np.abs(values[-1]).max()) / share)
        return replace(quantity, range=own, tolerance=share * own or quantity.tolerance)

    def _unit(self, number: int, quantity: Quantity, rows: Series, of_answer: bool) -> float:
        """For its curve, or that of its answer: a first guess at the run's tolerance."""
        values = flat(rows.values[quantity.name])
        if not (of_answer or quantity.measure.is_in_quantitys_unit):
            to_go = abs(quantity.level - values[-1, 0]) if quantity.measure.takes_level else 0.0
            unit = max(self._usual_unit(number, rows), _USUAL_SHARE * to_go)
        else:
            size, known_sizes = (
                quantity.answer_size(rows.times, values),
                [run.sizes[number] for run in self._known],
            )
            if known_sizes:
                size = np.clip(size, np.min(known_sizes), np.max(known_sizes))
            unit = float(quantity.tolerance_for(size))
            if not quantity.measure.is_in_quantitys_unit:
                return unit
        return float(max(unit, _FINEST_UNIT * np.abs(values[-1, 0]), _TINY))

    def _usual_unit(self, number: int, rows: Series) -> float:
        """A tolerance like most of those that the network has learnt from."""
        known = np.ptp(self._curves.values[number]) if self._curves else 0.0
        own = np.ptp(rows.values[self._problem.quantities[number].name])
        return float(_USUAL_SHARE * max(own, known))

    def _usual_units(self, rows: Series, curves: Curves) -> Array:
        """The same for each curve. An answer in another unit goes by its latest value."""
        quantities = self._problem.quantities
        units = _USUAL_SHARE * np.abs(curves.values[:, -1])
        for curve, number in enumerate(questions.sources(quantities)):
            if curve == number or quantities[number].measure.is_in_quantitys_unit:
                units[curve] = self._usual_unit(number, rows)
        return np.asarray(units)

    def _question(self, run: RunSoFar, curves: Curves, nodes: int, units: Array) -> Question:
        quantities = self._problem.quantities
        source = np.array(questions.sources(quantities))
        known = self._curves or Curves.of_values(np.empty((len(source), 0, nodes)))
        return Question(
            run=curves[None],
            known=known[None],
            points=np.array([[*self._points, self._problem.coordinates(run.point)]]),
            borrowed=np.array([[one.borrowed for one in self._known]], bool),
            unit=units[None],
            window=np.array([quantity.window for quantity in quantities])[None, source],
            behaviour=np.array([BEHAVIOURS.index(self._experience.behaviour)]),
            source=source,
        )

    def _scores(self, rests: Sequence[Rest], left: float) -> tuple[float, ...]:
        """A run may stop if its chances of a miss, each over its threshold, sum to less than 1.

        The highest score is how many times wider the tolerances would have to be for that. It
        belongs to the quantity that is likeliest to miss.
        """
        shares = []
        for rest in rests:
            threshold = self._threshold(rest.quantity, left)
            if not threshold:
                return (np.inf,) * len(rests)
            shares.append(rest.chances / threshold + _TINY)
        needed = np.interp(0, -np.log(np.sum(shares, 0)), MULTIPLES)
        at_the_tolerance = np.array([np.interp(1, MULTIPLES, share) for share in shares])
        return tuple((needed * (at_the_tolerance / at_the_tolerance.max())).tolist())

    def _sure_within(
        self, prediction: Prediction, goal: Goal, rows: Series, later: Array, left: float
    ) -> dict[str, float]:
        """The margins at which each answer's chance of a miss is its share of the threshold."""
        quantities, margins = prediction.quantities, {}
        weights = [1.0 if one.name in goal.quantities else _NOT_OF_THE_GOAL for one in quantities]
        for number, quantity in enumerate(quantities):
            threshold = min(self._threshold(quantity, left), self._experience.risk)
            chance = _FOR_PRUNING * threshold * weights[number] / sum(weights)
            if chance:
                margins[quantity.name] = prediction.rest(number, rows, later, chance).margin
        return margins

    def _threshold(self, quantity: Quantity, left: float) -> float:
        """The chance of a miss to stay below, where a stop saves the share `left` of the run."""
        known, error = self._experience, quantity.measure.prior_error
        finished = self._runs_that_count(quantity)
        threshold = shipped.load().threshold(known.behaviour, finished, error, known.risk)
        return threshold * shipped.worth(left)

    def _runs_that_count(self, quantity: Quantity) -> int:
        """How many finished runs make the prior bolder about this quantity."""
        finished = len(self._own)
        return min(finished, _ENOUGH_RUNS - 1) if quantity.measure.may_jump else finished

    def _objection(self, question: Question, rests: Sequence[Rest], rows: int) -> Reason | None:
        """Why the prior's chances do not hold for this run, if they do not."""
        if min(rows, question.seen) < FEWEST_ROWS:
            return Reason.TOO_FEW_ROWS
        if any(rest.is_a_guess for rest in rests):
            return Reason.NO_PLAIN_TONE
        quantities, unit = self._problem.quantities, question.unit[0]
        if min(map(self._runs_that_count, quantities)) >= _ENOUGH_RUNS:
            return None
        run = question.run.in_units(question.run.values[..., -1], question.unit)[0]
        curves = [(run.values[n], run.above[n] + run.below[n]) for n in range(len(quantities))]
        if len(self._own) < FEWEST_RUNS:  # then the rows must bear out the user's word
            stated = self._experience.behaviour
            if stated == "transient":
                return Reason.TOO_FEW_LIKE_IT
            reasons = (contradiction(stated, *curve, question.nodes) for curve in curves)
            return next(filter(None, reasons), None)
        own = question.known.values[0][:, ~question.borrowed[0]] / unit[:, None, None]
        if question.seen <= last_scheduled(own[: len(quantities)]):
            return Reason.EVENT_AHEAD
        for quantity, curve in zip(quantities, curves, strict=True):
            if quantity.measure.waits_for_a_swing and swing_grows(*curve, question.nodes):
                return Reason.SWING_GROWS
        return None


def _sure_if_settled(rest: Rest, so_far: Curves) -> Rest:
    """Only for an answer that the last values give."""
    measure, tolerance = rest.quantity.measure, rest.quantity.tolerance
    if measure.is_time or measure.prior_error == "answer" or not tolerance:
        return rest
    curves = so_far.values, so_far.above + so_far.below, rest.values
    if not has_settled(*(curve / tolerance for curve in curves)):
        return rest
    return dataclasses.replace(rest, chances=np.where(MULTIPLES < 0.5, rest.chances, 0.0))


@lru_cache(maxsize=16)
def _grid(start: float) -> Grid:
    return Grid(start)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
