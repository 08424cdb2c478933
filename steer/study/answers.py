"""A run's answers and tolerances, also after study.yaml has changed."""

import math
from collections.abc import Callable, Mapping
from functools import cache

from msgspec.structs import replace

from steer.series import Series, flat
from steer.stopping import steady, tolerances
from steer.stopping.forecast import Answer, summary
from steer.stopping.measures import AT_THE_END, Goal
from steer.study.record import Record, Run
from steer.study.spec import Spec

_ROUNDING = 1 + 1e-9

Load = Callable[[], Run | None]


def answered(
    spec: Spec, record: Record, rows: Series, converged: bool | None, ranges: Mapping[str, float]
) -> Record:
    """The record of a run that was left to end, with all that its own rows give.

    `converged` is the solver's word, if it has one. `ranges` are those over the finished runs; the
    run's own range stands in for any that is not there.
    """
    rows = rows.numbers()
    if not len(rows):
        return record
    if record.is_steady and record.status == "completed":
        if converged is None:
            converged = steady.has_converged(_own_goals(spec, record, rows, {}), rows)
        record = replace(record, converged=converged)
    if not record.is_whole(record.end):
        return replace(record, goals=_own_goals(spec, record, rows, ranges), final={})
    whole = _whole(record, rows)
    goals = _own_goals(spec, record, whole, ranges)
    simulated = rows if record.holds else whole
    return replace(
        record,
        goals=goals,
        final={goal.name: _exact(goal, whole, goal.name) for goal in goals},
        extremes={n: tolerances.extremes(simulated.times, v) for n, v in simulated.values.items()},
    )


def of(record: Record, name: str, goal: Goal, load: Load) -> Answer | None:
    """By the goal's measure, for the quantity that the run calls `name`.

    A forecast's bounds hold only for the measure that it was made for. And a resumed run's record
    keeps the forecast's answers, which do not count while it runs.
    """
    stored = record.final.get(name)
    if stored is None or record.status == "running":
        return None
    if stored.measure in AT_THE_END and goal.measure in AT_THE_END:
        return stored
    if any(_question(then) == _question(goal) for then in record.goals if then.name == name):
        return stored
    if record.is_forecast or (run := load()) is None:
        return None
    return _exact(goal, _whole(record, run.rows.numbers()), name)


def today(spec: Spec, record: Record, load: Load) -> dict[str, Answer]:
    """The run's answers to the questions that study.yaml asks now, as far as it has any."""
    load = cache(load)
    found = {
        name: of(record, record.stored_as(name, column) or "", quantity.goal(name), load)
        for (name, column), quantity in zip(
            spec.columns.items(), spec.quantities.values(), strict=True
        )
    }
    return {name: answer for name, answer in found.items() if answer}


def strict_enough(spec: Spec, record: Record) -> bool:
    """Whether a run was stopped under today's measures, and under tolerances no wider."""
    goals = {goal.name: goal for goal in record.goals}
    for name, column in spec.columns.items():
        then = goals.get(record.stored_as(name, column) or "")
        if then is None:
            return False
        # Where a record has no range or size, it limits nothing.
        now = spec.quantities[name].goal(name, then.range or math.inf)
        allowed = now.tolerance if then.size is None else tolerances.amount(now, then.size)
        if _question(then) != _question(now) or then.tolerance > allowed * _ROUNDING:
            return False
    return True


def _question(goal: Goal) -> tuple[str, float, float]:
    return goal.measure, goal.window, goal.level


def _whole(record: Record, rows: Series) -> Series:
    """A run's rows up to time.end. A steady run's answer is its last row, also past that."""
    past_the_end = rows.times[-1] > record.end
    return rows if record.is_steady and past_the_end else rows.ending_at(record.end)


def _exact(goal: Goal, whole: Series, name: str) -> Answer:
    return summary(goal, whole.times, flat(whole.values[name]), 0.0, len(whole))


def _own_goals(
    spec: Spec, record: Record, rows: Series, ranges: Mapping[str, float]
) -> tuple[Goal, ...]:
    goals = []
    for name, quantity in spec.quantities.items():
        values = flat(rows.values[name])
        if quantity.measure == "crossing":
            range_ = record.end - float(rows.times[0])
        else:
            own = tolerances.extremes(rows.times, values)
            range_ = ranges.get(name) or tolerances.range_over([own])
        goal = quantity.goal(name, range_, record.is_steady)
        goals.append(tolerances.for_run(goal, rows.times, values))
    return tuple(goals)
