"""A convergence study from the runs that a study has at one point."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import asdict, replace

from steer.convergence import design, outlook, samples, steps, trajectories
from steer.convergence.design import Design
from steer.convergence.estimate import Unfit
from steer.convergence.request import Request
from steer.convergence.result import Grid, Outcome, Result, Trajectory
from steer.convergence.samples import Curve
from steer.series import Point
from steer.study.record import Record
from steer.study.spec import Spec

WELL_BELOW = 0.05  # of the difference between grids: an error of this size moves the order by 0.1


@dataclass(frozen=True)
class Ladder:
    """One run for each grid, finest first."""

    spec: Spec
    request: Request
    records: Sequence[Record]
    curves: Mapping[str, Sequence[Curve]]  # by quantity
    design: Design

    @classmethod
    def of(cls, study: Path, spec: Spec, request: Request, runs: Sequence[Record]) -> "Ladder":
        """Raises Unfit. Of repeats it takes the latest, and a whole run before a stopped one."""
        best_last = sorted(runs, key=lambda r: (not samples.stopped(spec, r), r.launched))
        by_grid = {samples.grid_of(record, request): record for record in best_last}
        grids = sorted(by_grid, key=lambda grid: steps.fineness(request.over, grid))
        if not grids:
            raise Unfit("there is no finished run")
        plan = design.arranged(request.names, steps.sizes(request.over, grids), request.formal)
        records = [by_grid[grid] for grid in grids]
        early = samples.shortfall(spec, records)
        loaded = [samples.curves(study, spec, record, early) for record in records]
        names = request.among(spec.quantities, study)
        return cls(spec, request, records, {n: [run[n] for run in loaded] for n in names}, plan)

    def too_loose(self) -> list[Record]:
        """The stopped runs whose tolerance is not well below the differences between grids."""
        return [
            record
            for grid, record in enumerate(self.records)
            if samples.stopped(self.spec, record)
            and not all(self._is_sharp(curves, grid) for curves in self.curves.values())
        ]

    def _is_sharp(self, curves: Sequence[Curve], grid: int) -> bool:
        lines = [line for line in self.design.lines if grid in line] or [np.arange(len(curves))]
        others = [curves[other].answer for line in lines for other in line if other != grid]
        gaps = [abs(curves[grid].answer - answer) for answer in others]
        return all(curves[grid].doubt <= WELL_BELOW * gap < np.inf for gap in gaps)

    def result(self, point: Point) -> Result:
        result = Result(
            over=self.request.over,
            parameters=dict(point),
            grids=[self._grid(record) for record in self.records],
            quantities={name: self._outcome(curves) for name, curves in self.curves.items()},
            notes=self.design.notes,
        )
        return outlook.added(self.request.with_targets(result), self.design, self.request.ratio)

    def _grid(self, record: Record) -> Grid:
        values = dict(zip(self.request.names, samples.grid_of(record, self.request), strict=True))
        cost = record.core_seconds / max(1 - record.saved, 0.01)
        return Grid(values, record.run, cost or None, samples.stopped(self.spec, record))

    def _outcome(self, curves: Sequence[Curve]) -> Outcome:
        answers = np.array([curve.answer for curve in curves])
        if not (reached := np.isfinite(answers)).all():
            return Outcome(
                kind="divergent" if reached.any() else "converged",
                values=[float(a) if ok else None for a, ok in zip(answers, reached, strict=True)],
                notes=(f"the level is never reached on {(~reached).sum()} of the grids",),
            )
        estimate, along = design.judge(self.design, answers)
        outcome = Outcome(**asdict(estimate), values=answers.tolist(), along=along)
        doubt = max(curve.doubt for curve in curves)
        if any(
            record.is_steady for record in self.records
        ):  # iterations are no path to extrapolate
            return _widened(_drifting(outcome, doubt), doubt)
        if outcome.limit is None or not self.design.lines:
            return outcome
        outcome = _widened(outcome, doubt)
        if trajectory := self._trajectory(curves, outcome):
            return replace(outcome, trajectory=trajectory)
        return outcome.noting("the runs do not come closer row by row, so there is no trajectory")

    def _trajectory(self, curves: Sequence[Curve], outcome: Outcome) -> Trajectory | None:
        end = float(curves[0].times[-1])
        if not all(samples.same(float(curve.times[-1]), end) for curve in curves):
            return None
        times = trajectories.common_times([curve.times for curve in curves], end)
        values = np.array([trajectories.resampled(c.times, c.values, times) for c in curves])
        doubt = np.max([np.interp(times, curve.times, curve.band) for curve in curves], 0)
        orders = [along.estimate.order for along in outcome.along.values()]
        return trajectories.extrapolated(self.design, times, values, orders, doubt)


def _widened(outcome: Outcome, doubt: float) -> Outcome:
    """By what errors of that size in the grids' own values can do to the limit."""
    if outcome.uncertainty is None:
        return outcome
    lines = outcome.along.values()
    factor = sum(trajectories.amplification(a.steps, a.estimate.order) for a in lines) or 1.0
    return replace(outcome, uncertainty=outcome.uncertainty + factor * doubt)


def _drifting(outcome: Outcome, drift: float) -> Outcome:
    gaps = [abs(along.values[1] - along.values[0]) for along in outcome.along.values()]
    if drift <= WELL_BELOW * min(gaps, default=np.inf):
        return outcome
    return outcome.noting(
        f"a run still moved by {drift:.2g} in its last iterations, which is not small beside the "
        "differences between grids; iterate further"
    )
