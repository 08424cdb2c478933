"""A study's runs as convergence studies see them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from steer.campaign.plan import same_recipes
from steer.convergence import trajectories
from steer.convergence.request import Request
from steer.errors import SteerError
from steer.forecasting import history
from steer.series import Array, Point, flat, joined
from steer.stopping import measures
from steer.study import cases, points, spec_file
from steer.study.record import Record, Run
from steer.study.spec import Spec, number
from steer.study.store import Store


@dataclass(frozen=True)
class Curve:
    """One quantity of one run, to its end; of a field, the spatial mean."""

    times: Array
    values: Array
    answer: float  # by the quantity's measure; infinite for a level that is never reached
    doubt: float  # how far the answer may be from the solver's own, by a forecast or by drift
    band: Array  # the forecast's half-width at each time; zero on simulated rows


def check_steps(study: Path, spec: Spec, request: Request) -> None:
    path, names = study / spec_file.NAME, ", ".join(spec.parameters) or "none"
    for name in request.names:
        if name not in spec.parameters:
            raise SteerError(
                f"{path} has no parameter {name!r} (it has {names}); name the step with "
                "--over NAME, or the count of cells with --cells NAME --dim D"
            )
        parameter = spec.parameters[name]
        if not all((number(x) or 0) > 0 for x in parameter.choices or (parameter.range or ())[1:]):
            raise SteerError(f"{path}: {name} is a step, so give it numbers above zero")


def settings(spec: Spec, request: Request) -> dict[str, float | str]:
    """The values that are set, and those that study.yaml leaves no choice about."""
    given = {
        name: options[0]
        for name, parameter in spec.parameters.items()
        for options in [parameter.choices or parameter.range or ()]
        if len(set(options)) == 1 and name not in request.names
    } | dict(request.settings)
    some = {name: kind for name, kind in spec.parameters.items() if name in given}
    every = given.keys() <= some.keys()  # else the whole study's names belong in the message
    return points.checked(spec.model_copy(update={"parameters": some}) if every else spec, given)


def records(study: Path, spec: Spec, request: Request, recipe: str = "") -> list[Record]:
    """The latest case's runs that are known to their end, by simulation or by forecast.

    Of the runs that steer launched, only those of one command and template: `recipe`, or else
    the latest run's. A ladder must not mix the results from before and after an edit.
    """
    everything = Store(study).records()
    used = [record.campaign.recipe for record in everything if record.campaign and record.fruitful]
    same = same_recipes(study, recipe or "".join(used[-1:]), everything, same_case=False)
    everything = [r for r in everything if not r.campaign or r.campaign.recipe in same]
    case = next(iter(cases.by_case(everything)), 1)
    return [
        record
        for record in history.review_case(spec, everything, case).usable
        if usable(spec, record) and all(value > 0 for value in grid_of(record, request))
    ]


def usable(spec: Spec, record: Record) -> bool:
    end = spec.end(record.parameters)
    return record.is_whole(end) or (stopped(spec, record) and record.end == end)


def stopped(spec: Spec, record: Record) -> bool:
    return record.status == "stopped" and not record.is_whole(spec.end(record.parameters))


def grid_of(record: Record, request: Request) -> tuple[float, ...]:
    return tuple(number(record.parameters[name]) or 0.0 for name in request.names)


def matches(record: Record, point: Point) -> bool:
    return all(same(record.parameters[name], value) for name, value in point.items())


def same(one: float | str, other: float | str) -> bool:
    if isinstance(one, str) or isinstance(other, str):
        return one == other
    return bool(np.isclose(one, other, rtol=1e-9, atol=0))


def shortfall(spec: Spec, some: Sequence[Record]) -> float:
    """How far before its end the earliest last row lies. Runs are compared at that time."""
    lacks = [
        spec.end(record.parameters) - (record.simulated_until or 0.0)
        for record in some
        if not (stopped(spec, record) or record.is_steady)
    ]
    return max([*lacks, 0.0])


def curves(study: Path, spec: Spec, record: Record, early: float) -> Mapping[str, Curve]:
    """Up to `early` before the run's end."""
    run = Store(study).load(record.run)
    if run is None or (stopped(spec, record) and run.forecast is None):
        raise SteerError(f"{study / 'runs' / record.run} cannot be read; remove that folder")
    end = spec.end(record.parameters) - early
    return {name: _curve(spec, run, name, end) for name in spec.quantities}


def _curve(spec: Spec, run: Run, name: str, end: float) -> Curve:
    record, rows = run.record, run.rows.numbers()
    stored = record.stored_as(name, spec.columns[name]) or name
    times, values, band = rows.times, flat(rows.values[stored]), np.zeros(len(rows))
    quantity, doubt = spec.quantities[name].quantity(name), 0.0
    if run.forecast and stopped(spec, record):
        later, rest = run.forecast.times > times[-1], flat(run.forecast.mean[stored])
        band = np.append(band, (flat(run.forecast.upper[stored]) - rest)[later].mean(1))
        times, values = joined(times, values, run.forecast.times[later], rest[later])
        doubt = promised(record, stored, quantity)
    elif record.is_steady and quantity.measure in measures.AT_THE_END:
        doubt = float(np.ptp(values[-max(len(values) // 20, 2) :].mean(1)))
    if record.is_steady:  # its answer is its last row, also past time.end
        end = max(end, float(times[-1]))
    before = times < end - 1e-9 * (end - times[0])
    near = slice(max(before.sum() - 4, 0), before.sum() + 4)
    last = trajectories.resampled(times[near], values[near], np.array([end]))
    band = np.append(band[before], np.interp(end, times, band))
    times, values = joined(times[before], values[before], np.array([end]), last)
    answer = float(measures.answer(quantity, times, values).mean())
    return Curve(times, values.mean(1), answer, doubt, band)


def promised(record: Record, stored: str, quantity: measures.Quantity) -> float:
    """The tolerance that a stopped run's forecast has on this answer; infinite if it has none."""
    for kept in record.quantities:
        if kept.name == stored and kept.question == quantity.question:
            return kept.tolerance
    return np.inf
