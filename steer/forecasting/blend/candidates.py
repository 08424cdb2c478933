"""The forecasts of a quantity that the error model chooses among."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from steer.forecasting.gridded import GriddedRun, with_own_curve
from steer.series import Array, flat, joined
from steer.stopping.problem import Problem

SURROGATES_MEAN = -2  # its place among the `mixtures`


@dataclass(frozen=True)
class Candidates:
    """The folds' mean forecast of one run, from one checkpoint."""

    problem: Problem
    run: GriddedRun
    checkpoint: int
    # For each curve, as mixture, later time, element: see `mixtures`.
    mixed: list[Array]
    spreads: Array  # curve, later time; only the shape over time means anything

    def of(self, quantity: int) -> tuple[Array, Array | None]:
        """As candidate, time, element: the mixtures, and then the last row held.

        With them comes each one's answer, if that has a curve of its own.
        """
        run, forecasts = self.run, self.mixed[quantity]
        wanted, apart = self.problem.quantities[quantity], with_own_curve(self.problem)
        seen, rows = run.seen[self.checkpoint], flat(run.rows.values[wanted.name])
        times, possible = forecasts.shape[1], None
        if wanted in apart:
            own_curve = len(self.problem.quantities) + apart.index(wanted)
            answers = self.mixed[own_curve][:, -1:]
            forecasts = wanted.measure.adjusted(run.times, forecasts, answers)
            so_far = run.curves[own_curve][len(run.times) - times - 1] if seen else answers[-1]
            whole = joined(run.rows.times[:seen], rows[:seen], run.times[-times:], forecasts[0])
            possible = np.array(
                [wanted.measure.possible(*whole, seen, one) for one in np.append(answers, so_far)]
            )
        found = np.empty((len(forecasts) + 1, *forecasts.shape[1:]))
        found[:-1], found[-1] = forecasts, rows[seen - 1] if seen else forecasts[-1]
        return found, possible


@cache
def mixtures(surrogates: int) -> Array:
    """The weights of each surrogate's forecast, and then of the forecast that had no row.

    The mixtures are each surrogate, their mean, and that mean met halfway by the forecast that had
    no row. The last helps where rows are mostly noise.
    """
    *each, parameters_only = np.eye(surrogates + 1)
    mean = np.mean(each, 0)
    return np.array([*each, *[mean] * (surrogates > 1), (mean + parameters_only) / 2])


def candidate_count(surrogates: int) -> int:
    return len(mixtures(surrogates)) + 1
