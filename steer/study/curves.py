"""Whether one quantity has values all through its run.

The solver's columns for study.yaml do, since they say where the run starts and ends. An expression
may not, and nor may a column that was only kept.
"""

import numpy as np

from steer.series import Series, after_start, flat
from steer.stopping.problem import reached
from steer.study.expression import is_expression
from steer.study.record import Record


def of(record: Record, rows: Series, name: str) -> Series | None:
    """One quantity's rows of numbers, unless it has none for a part of the run after its start."""
    if name not in rows.values or record.start is None or record.simulated_until is None:
        return None
    within = (record.start <= rows.times) & (rows.times <= record.simulated_until)
    own = Series(rows.times, {name: rows.values[name]})
    own = own if within.all() else own[within]
    numbers = own.numbers()
    if len(numbers) == len(own):
        return own
    if len(numbers) < 2 or undefined_at(record, own, name) is not None:
        return None
    times = numbers.times
    until = own.times[-1] if record.is_steady else min(own.times[-1], record.end)
    starts = times[0] <= own.times[after_start(own.times)][0]
    ends = reached(times[0], times[-1], times[-1] - times[-2], until)
    return numbers if starts and ends else None


def undefined_at(record: Record, rows: Series, name: str) -> float | None:
    """The first time after the run's start at which an expression's arithmetic has no value."""
    if not is_expression(record.columns.get(name, "")):
        return None
    later = rows[after_start(rows.times)]
    times = later.times[np.isinf(flat(later.values[name])).any(axis=1)]
    return float(times[0]) if len(times) else None
