"""One quantity's limit and trajectory, from runs that are scattered over parameters and steps."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import asdict, replace

from steer.convergence import ladder
from steer.convergence.estimate import SAFETY, Estimate, share
from steer.convergence.result import Along, Outcome, Trajectory
from steer.series import Array
from surrogates import limit as limits
from surrogates.limit import Limit, Places

SHOWN = 5  # grids whose values are forecast, from the runs' finest steps to their coarsest
# Shares of the run. Each stretch has its own fit, since early times are the least resolved.
_STRETCHES = (0, 1 / 64, 1 / 16, 1 / 4, 1)
_FITTED_TIMES = 6  # of a stretch


@dataclass(frozen=True)
class Scatter:
    names: Sequence[str]  # of the steps
    points: Array  # run, parameter; from 0 to 1
    sizes: Array  # run, step
    point: Array  # parameter: where the limit is wanted

    @property
    def known(self) -> Places:
        return Places(self.points, self.sizes / self.sizes.max(0))

    @property
    def shown(self) -> Array:
        """As grid, step; fine to coarse, to three digits."""
        sizes = np.geomspace(self.sizes.min(0), self.sizes.max(0), SHOWN)
        return np.array([[float(f"{size:.3g}") for size in grid] for grid in sizes])

    def at(self, sizes: Array) -> Places:
        """The wanted point, on each of these grids."""
        return Places(np.tile(self.point, (len(sizes), 1)), sizes / self.sizes.max(0))

    @property
    def ends(self) -> Places:
        """The limit, and the finest grid."""
        return self.at(np.array([0 * self.shown[0], self.shown[0]]))


def outcome(scatter: Scatter, answers: Array) -> tuple[Outcome, Limit | None]:
    """With the fit behind it, if that has a limit."""
    if np.ptp(answers) <= (noise := ladder.round_off(answers)):
        found = replace(ladder.converged(answers, noise), method="learned")
        return Outcome(**asdict(found), values=[found.limit] * SHOWN), None
    fit, column = limits.fit(scatter.known, answers[:, None]), answers[:, None]
    values = fit.forecast(scatter.known, column, scatter.at(scatter.shown))[0][:, 0].tolist()
    orders = fit.orders
    if min(filter(None, orders), default=1) <= limits.LOWEST_ORDER:
        notes = ("the runs do not approach a limit at any usable order; run a ladder",)
        return Outcome(kind="divergent", method="learned", notes=notes, values=values), None
    mean, band = fit.forecast(scatter.known, column, scatter.ends)
    found = Estimate(
        kind="monotone" if any(orders) else "converged",
        method="learned",
        order=orders[0],
        limit=float(mean[0, 0]),
        uncertainty=max(float(band[0, 0]), noise),
        gci=share(SAFETY * abs(float(mean[0, 0]) - values[0]), values[0]),
        notes=tuple(
            f"no effect of {name} stands out of the runs' scatter"
            for name, order in zip(scatter.names, orders, strict=True)
            if order is None
        ),
    )
    along = {}
    for step, (name, order) in enumerate(zip(scatter.names, orders, strict=True)):
        alone = scatter.at(scatter.shown * (np.arange(len(orders)) == step))
        curve = fit.forecast(scatter.known, column, alone)[0][:, 0].tolist()
        along[name] = Along(scatter.shown[:, step].tolist(), curve, replace(found, order=order))
    return Outcome(**asdict(found), values=values, along=along), fit


def trajectory(scatter: Scatter, like: Limit, times: Array, rows: Array) -> Trajectory:
    """rows: run, time. `like` is the fit to the runs' answers, which gives the order."""
    mean, band = np.tile(rows[0], (2, 1)), np.zeros((2, len(times)))
    moving = np.ptp(rows, axis=0) > ladder.ROUND_OFF * np.abs(rows).max(0)
    edges = np.ceil(np.array(_STRETCHES) * len(times)).astype(int)
    for first, last in itertools.pairwise(edges):
        if len(columns := first + np.flatnonzero(moving[first:last])):
            some = columns[np.linspace(0, len(columns) - 1, _FITTED_TIMES).round().astype(int)]
            fit = limits.refit(like, scatter.known, rows[:, some])
            found = fit.forecast(scatter.known, rows[:, columns], scatter.ends)
            mean[:, columns], band[:, columns] = found
    return Trajectory(times.tolist(), mean[0].tolist(), band[0].tolist(), mean[1].tolist())
