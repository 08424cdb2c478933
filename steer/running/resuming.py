"""Going on with a run that was stopped or interrupted."""

from collections.abc import Mapping

import numpy as np

from steer.errors import SteerError
from steer.series import Series
from steer.stopping.forecast import errors
from steer.study import points
from steer.study.record import Check, Run
from steer.study.spec import Spec
from steer.study.store import Store


def resumable(store: Store, spec: Spec, name: str, given: Mapping[str, str]) -> Run:
    statuses = {record.run: record.status for record in store.records()}
    open_ones = [run for run, status in statuses.items() if status in ("stopped", "interrupted")]
    run = store.load(name) if name in open_ones else None
    if run is None:
        state = f"is {statuses[name]}" if name in statuses else "does not exist"
        raise SteerError(
            f"{store.folder / name} {state}; --resume takes a stopped or interrupted run "
            f"({', '.join(open_ones[-10:]) or 'there is none'})"
        )
    if run.record.columns != spec.columns:
        raise SteerError(
            f"{name} recorded the columns {run.record.columns}, and study.yaml now names others; "
            "put them back to resume it"
        )
    if given and points.checked(spec, run.record.parameters | dict(given)) != run.record.parameters:
        raise SteerError(f"{name} was run with {run.record.parameters}; leave --set out")
    return run


def time_shift(old: Series, new: Series) -> float:
    """What to add to a restarted solver's times. LAMMPS's Time starts again from 0.

    Only a first row that repeats the last old one, far from where that was, shows such a reset.
    """
    if len(old) < 2 or new.times[0] > old.times[0]:
        return 0.0

    def repeats(row: int) -> bool:
        pairs = ((values[0], old.values[name][row]) for name, values in new.values.items())
        return all(np.allclose(first, last, rtol=1e-4, atol=0) for first, last in pairs)

    return float(old.times[-1] - new.times[0]) if repeats(-1) and not repeats(0) else 0.0


def hindsight(before: Run, rows: Series) -> Check | None:
    """How good the forecast of a stopped run was, now that `rows` reach its end."""
    forecast, goals = before.forecast, before.record.goals
    if forecast is None:
        return None
    rows = rows[: int(np.searchsorted(rows.times, forecast.times[-1])) + 1]
    seen = max(int(np.searchsorted(rows.times, forecast.times[0], "right")), 1)
    missed = errors(goals, Series(forecast.times, forecast.mean), rows, seen)
    return Check.of(float(forecast.times[0]), goals, missed)
