"""The limit at a point that has no ladder, learned from a study's other runs. No solver runs."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from steer.convergence import outlook, place, samples, scattered, steps, trajectories
from steer.convergence import result as results
from steer.convergence.estimate import Unfit
from steer.convergence.of_runs import Ladder
from steer.convergence.request import Request
from steer.convergence.result import Grid, Outcome, Result
from steer.convergence.samples import Curve
from steer.convergence.scattered import Scatter
from steer.convergence.telling import phrase, with_bar
from steer.errors import SteerError
from steer.series import Array, Point
from steer.stopping.measures import AT_THE_END
from steer.study import spec_file
from steer.study.record import Record
from steer.study.spec import Spec

MOST_RUNS = 400  # the nearest; a fit's time grows with the cube of their number
LEAST_SPAN = 2.0  # from the finest step to the coarsest


def converge(study: Path, request: Request, report: Callable[[float], None]) -> Result:
    spec = spec_file.load(study)
    samples.check_steps(study, spec, request)
    names = request.among(spec.quantities, study)
    # A forecast is never learned from as if it were simulated.
    runs = [r for r in samples.records(study, spec, request) if not samples.stopped(spec, r)]
    point = _point(study, spec, request, runs)
    runs, varying = _nearest(study, spec, point, runs)
    scatter = _scatter(study, spec, request, point, runs, varying)
    early = samples.shortfall(spec, runs)
    loaded = [samples.curves(study, spec, record, early) for record in runs]
    end = spec.end({**runs[0].parameters, **point}) - early
    quantities = {}
    for done, name in enumerate(names):
        report(done / len(names))
        wanted = None if any(record.is_steady for record in runs) else end
        at_the_end = spec.quantities[name].measure in AT_THE_END
        quantities[name] = _outcome(scatter, [run[name] for run in loaded], wanted, at_the_end)
    result = Result(
        over=request.over,
        parameters=dict(point),
        learned=True,
        grids=[Grid(steps.values(request.over, sizes), forecast=True) for sizes in scatter.shown],
        quantities=quantities,
        notes=(*_cautions(request, scatter, varying), outlook.remainder(request.over)),
    )
    result = request.with_targets(_beside_the_ladder(study, spec, request, runs, result))
    results.save(study, result)
    return result


def _point(study: Path, spec: Spec, request: Request, runs: Sequence[Record]) -> Point:
    """Without the steps and what follows them. A value that all runs share need not be set."""
    given, point = samples.settings(spec, request), {}
    for name in (name for name in spec.parameters if name not in request.names):
        values = {record.parameters[name] for record in runs}
        if name in given or len(values) == 1:
            point[name] = given[name] if name in given else values.pop()
        elif not place.follows(name, runs, request):
            raise SteerError(f"{study}: say where to find the limit; add --set {name}=VALUE")
    return point


def _nearest(
    study: Path, spec: Spec, point: Point, runs: Sequence[Record]
) -> tuple[list[Record], list[str]]:
    """The runs to learn from, and the parameters that vary among them. Choices do not mix."""
    choices = {name: value for name, value in point.items() if isinstance(value, str)}
    alike = [record for record in runs if samples.matches(record, choices)]
    if not alike:
        which = f" with {phrase(choices)}" if choices else ""
        raise SteerError(f"{study} has no finished run{which} to learn from; run or import some")
    varying = [name for name in point if len({r.parameters[name] for r in alike}) > 1]
    for name in point.keys() - varying:
        if not samples.same(only := alike[0].parameters[name], point[name]):
            raise SteerError(
                f"{study}: every run has {name}={only}, so they say nothing of "
                f"{name}={point[name]}; add runs at other values"
            )
    places = _scaled(spec, varying, [*(record.parameters for record in alike), point])
    order = np.argsort(np.linalg.norm(places[:-1] - places[-1], axis=1), kind="stable")
    return [alike[index] for index in order[:MOST_RUNS]], varying


def _scaled(spec: Spec, names: Sequence[str], points: Sequence[Point]) -> Array:
    """As point, parameter: from 0 to 1 over all points but the last."""
    values = np.array([[float(point[name]) for name in names] for point in points])
    for column, name in enumerate(names):
        if spec.parameters[name].scale == "log" and values[:, column].min() > 0:
            values[:, column] = np.log(values[:, column])
    span = np.ptp(values[:-1], axis=0)
    return np.asarray((values - values[:-1].min(0)) / np.where(span > 0, span, 1))


def _scatter(
    study: Path,
    spec: Spec,
    request: Request,
    point: Point,
    runs: Sequence[Record],
    varying: Sequence[str],
) -> Scatter:
    needed = 4 + 4 * (len(varying) + len(request.over))
    if (count := len({tuple(sorted(record.parameters.items())) for record in runs})) < needed:
        raise SteerError(
            f"{study} has {count} different finished runs to learn from, and --learned needs "
            f"{needed}; add runs, or leave --learned out to use a ladder of grids"
        )
    sizes = steps.sizes(request.over, [samples.grid_of(record, request) for record in runs])
    for name, column in zip(request.names, sizes.T, strict=True):
        if column.max() < LEAST_SPAN * column.min() * (1 - 1e-9) or len(set(column)) < 3:
            raise SteerError(
                f"{study}: its runs differ too little in {name} to show a limit; they need three "
                f"values or more, with the coarsest step at least {LEAST_SPAN:g} times the finest"
            )
    places = _scaled(spec, varying, [*(record.parameters for record in runs), point])
    return Scatter(request.names, places[:-1], sizes, places[-1])


def _outcome(
    scatter: Scatter, curves: Sequence[Curve], end: float | None, at_the_end: bool
) -> Outcome:
    """With a trajectory up to `end`, if there is one."""
    answers = np.array([curve.answer for curve in curves])
    if not np.isfinite(answers).all():
        note = "some runs never reach the level, so no limit is learned; run a ladder"
        return Outcome(kind="divergent", method="learned", values=[], notes=(note,))
    outcome, fit = scattered.outcome(scatter, answers)
    if fit is None or end is None or outcome.limit is None or outcome.uncertainty is None:
        return outcome
    # Where the end is a parameter, each run is stretched to the wanted length.
    start = min(float(curve.times[0]) for curve in curves)
    own = [start + (c.times - start) * ((end - start) / (c.times[-1] - start)) for c in curves]
    times = trajectories.common_times(own, end)
    rows = [trajectories.resampled(t, c.values, times) for t, c in zip(own, curves, strict=True)]
    trajectory = scattered.trajectory(scatter, fit, times, np.array(rows))
    if at_the_end:  # one number for one thing, where two fits would differ within their bands
        trajectory.limit[-1], trajectory.band[-1] = outcome.limit, outcome.uncertainty
    return replace(outcome, trajectory=trajectory)


def _cautions(request: Request, scatter: Scatter, varying: Sequence[str]) -> list[str]:
    margin = 2 / len(scatter.points)  # random runs leave about this much of a range unvisited
    outside = [
        n for n, x in zip(varying, scatter.point, strict=True) if abs(x - 0.5) > 0.5 + margin
    ]
    return [
        f"learned from {len(scatter.points)} runs; a ladder of grids at this point would check it",
        *(f"{name} is outside the runs' range, so do not rely on this limit" for name in outside),
        *(f"--set {name} has no effect here" for name in request.names if name in request.settings),
        *(["--order has no effect here, since the order is learned"] if request.orders else []),
    ]


def _beside_the_ladder(
    study: Path, spec: Spec, request: Request, runs: Sequence[Record], result: Result
) -> Result:
    """Where the study has a ladder at this very point, say which to believe."""
    here = [record for record in runs if samples.matches(record, result.parameters)]
    try:
        measured = Ladder.of(study, spec, request, here).result(result.parameters).quantities
    except Unfit:
        return result
    both = {
        n: found.noting(_compared(found, measured[n])) for n, found in result.quantities.items()
    }
    return replace(result, quantities=both)


def _compared(learned: Outcome, ladder: Outcome) -> str:
    if ladder.limit is None or ladder.uncertainty is None:
        return "the ladder at this point has no limit; believe the ladder"
    gives = f"the ladder at this point gives {with_bar(ladder.limit, ladder.uncertainty)}"
    bars = ladder.uncertainty + (learned.uncertainty or 0.0)
    if learned.limit is not None and abs(learned.limit - ladder.limit) <= bars:
        return f"{gives}, which agrees; quote the ladder, which rests on fewer assumptions"
    return f"{gives}, which DISAGREES; believe the ladder"
