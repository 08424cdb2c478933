"""Asks the prior's network about one run, and reads what it says by each quantity's measure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from steer.forecasting.prior.questions import signs, sources, with_answer_curve
from steer.series import Array, Series, flat, joined
from steer.stopping.quantity import Quantity
from surrogates.prior import network, shipped
from surrogates.prior.curves import Question
from surrogates.prior.features import describe

MULTIPLES = np.geomspace(0.01, 100, 81)  # of a tolerance, at which the chance of a miss is taken
_WIDEST = 2.0  # units: the network's chances are not trusted for a wider tolerance
_NARROWEST = 1e-6  # units: nor is a new unit taken from a narrower one
# A tolerance above this share of the known runs' range allows stops so early that they rest on
# little, and are wrong more often. So only a part of it is used, and at least this much.
_LOOSE, _LEAST_PART = 0.03, 0.6
_AGREES = 0.1  # tolerances, between an answer that was forecast apart and that of the curve
_RAMP = 0.1  # of the rest, over which a curve is moved to its forecast average


@dataclass(frozen=True)
class Rest:
    """The forecast of one quantity."""

    quantity: Quantity  # with this run's tolerance
    values: Array  # at each later node
    answer: float | None  # where the values do not give it
    chances: Array  # that its error is beyond each of MULTIPLES
    band: float
    margin: float
    is_a_guess: bool  # the rows show no answer yet, so neither its chances nor its margin hold


@dataclass(frozen=True)
class Prediction:
    """What the network says of one run."""

    quantities: Sequence[Quantity]
    units: Array  # curve
    ranges: Array  # curve: over the known runs; infinite if there are none
    curves: Array  # curve, later node
    output: network.Output

    @classmethod
    def in_units(
        cls, question: Question, quantities: Sequence[Quantity], units: Array
    ) -> list[Self]:
        """One for each row of `units`, whose axes are row, curve. Two cost little more than one."""
        features, candidates = describe(question.in_units(units))
        output = network.apply(shipped.load().weights, features.astype("f4"), question.source)
        return [
            cls._of(question, quantities, units[n], output[n : n + 1], candidates[n : n + 1])
            for n in range(len(units))
        ]

    @classmethod
    def _of(
        cls,
        question: Question,
        quantities: Sequence[Quantity],
        units: Array,
        output: network.Output,
        candidates: Array,
    ) -> Self:
        """Where an average is wanted, the curve is moved so that it gives the one forecast."""
        steps, weights = question.nodes - question.seen, question.window_weights
        shares = np.arange(1, steps + 1) / steps
        changes = output.curve(candidates, shares)[0]
        averages = output.average((candidates @ weights[..., None])[..., 0])[0]
        ramp = np.minimum(shares / _RAMP, 1)
        for number, quantity in enumerate(quantities):
            if quantity.measure.prior_error == "average":
                own = weights[0, number]
                changes[number] += ramp * (averages[number] - changes[number] @ own) / (ramp @ own)
        last = question.run.values[0, :, -1:]
        known = question.known.values[0]
        ranges = np.ptp(known, axis=(1, 2)) if known.size else np.full(len(units), np.inf)
        curves = signs(quantities)[:, None] * (last + units[:, None] * changes)
        return cls(quantities, units, ranges, curves, output)

    def rests(self, rows: Series, later: Array, risk: float) -> list[Rest]:
        """`rows` are those that were asked about, and `later` the times of the nodes after them."""
        bounds = self.units[:, None] * self.output.bound(risk)[0]
        return [self._rest(number, rows, later, bounds) for number in range(len(self.quantities))]

    def rest(self, number: int, rows: Series, later: Array, risk: float) -> Rest:
        """The same for one quantity."""
        return self._rest(number, rows, later, self.units[:, None] * self.output.bound(risk)[0])

    def better_units(self, rests: Sequence[Rest]) -> Array:
        """For each curve, the unit to ask in now that the tolerances are known."""
        better = self.units.copy()
        for curve, number in enumerate(sources(self.quantities)):
            quantity = rests[number].quantity
            if curve != number or quantity.measure.is_in_quantitys_unit:
                better[curve] = max(quantity.tolerance, _NARROWEST * better[curve])
        return better

    def _rest(self, number: int, rows: Series, later: Array, bounds: Array) -> Rest:
        quantity = self.quantities[number]
        measure, simulated = quantity.measure, flat(rows.values[quantity.name])
        whole = joined(rows.times, simulated, later, self.curves[number, :, None])
        quantity = quantity.for_run(*whole)
        curve, error, answer, apart = number, measure.prior_error, None, 0.0
        if error == "answer":
            curve = len(self.quantities) + with_answer_curve(self.quantities).index(number)
            error, answer = "last", measure.possible(*whole, len(rows), self.curves[curve, -1])
            apart = abs(answer - float(measure.answer(*whole)[0]))
            if apart <= _AGREES * quantity.tolerance and not measure.has_own_curve:
                answer = None  # so a peak that has passed is given exactly
            else:
                quantity, apart = quantity.for_answer(answer, whole[0]), 0.0
        unit = float(self.units[curve])
        known_range = self.ranges[number if measure.is_in_quantitys_unit else curve]

        # Under `% of value`, the error must be within that share of the true answer too.
        tolerance = quantity.tolerance / (1 + quantity.of_value)
        if tolerance and not measure.is_time:
            tolerance = min(tolerance, _WIDEST * unit)
            looseness = tolerance / max(_LOOSE * known_range, tolerance * _LEAST_PART**2)
            tolerance /= np.sqrt(max(looseness, 1))
        leeway = measure.leeway(*whole, len(rows), (MULTIPLES * tolerance - apart).clip(0))
        chances = self.output.chance_beyond(np.clip(leeway / unit, 1e-9, 1e9))
        chances = np.where(np.isinf(leeway), 0, chances[0, curve, network.ERRORS.index(error)])

        of_answer = bounds[curve, network.ERRORS.index("last" if measure.is_last_row else error)]
        margin = measure.margin(*whole, len(rows), float(of_answer)) + apart
        is_a_guess = not measure.shows_answer(rows.times, simulated)
        return Rest(
            quantity,
            self.curves[number],
            answer,
            chances,
            band=float(bounds[number, network.ERRORS.index("largest")]),
            margin=np.inf if is_a_guess else margin,
            is_a_guess=is_a_guess,
        )
