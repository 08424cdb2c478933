"""A run's answer for a quantity, although study.yaml may have changed since it was recorded."""

from collections.abc import Callable
from dataclasses import replace

from steer.series import flat
from steer.stopping.forecast import Answer, summary
from steer.stopping.measures import Goal
from steer.study.record import Record, Run

_AT_THE_END = "max", "mean", "final"  # measures with one and the same answer


def of(record: Record, name: str, goal: Goal, load: Callable[[], Run | None]) -> Answer | None:
    """By the goal's measure, for the quantity that the run calls `name`.

    A forecast's bounds hold only for the measure that it was made for. And a resumed run's record
    keeps the forecast's answers until it has ended, so they count for a stopped run only.
    """
    stored = record.final.get(name)
    if stored is None or record.status not in ("completed", "stopped"):
        return None
    if stored.measure in _AT_THE_END and goal.measure in _AT_THE_END:
        return stored
    if any(_question(then) == _question(goal) for then in record.goals if then.name == name):
        return stored
    if record.status == "stopped" or (run := load()) is None:
        return None
    rows = run.rows.numbers().ending_at(record.end)
    return summary(goal, rows.times, flat(rows.values[name]), 0.0, len(rows))


def _question(goal: Goal) -> Goal:
    return replace(goal, name="", tolerance=0.0, unit="")
