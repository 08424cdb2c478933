"""What finished runs suggest for a new study: the few quantities that matter, and the behaviour."""

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import adapters
from adapters import Adapter, AdapterError, Interest, Rows, TableSettings
from steer.series import Array, after_start
from steer.stopping.problem import Behaviour

MOST_CHOSEN = 4  # quantities; each one can hold a run back
_ROUNDING = 1e-10  # of a column's size, or of its vector's: a smaller change is none
_COMPONENT = re.compile(r"(?<=[-_])[xyz]$")
_FEWEST_ROWS = 20  # from which a behaviour can be told
_MOST_SAMPLES = 4096  # of a run's second half
_SETTLED = 0.02  # of the range after the start: the most that a steady run's last quarter moves
_STILL = 1e-4  # the same as a share of the value, for a run that settled during its start
_DRIFTING = 2  # standard deviations between two quarters' means; a straight line has 3.5
_GROWING = 2  # the ratio of two quarters' swings from which they are not alike
_REPEATING = 0.8  # the correlation of a periodic run with itself, whole periods later
_FEWEST_PERIODS = 3  # in a run's second half


@dataclass(frozen=True)
class Suggestion:
    """The columns to forecast, the others that are results, and what the runs look like."""

    chosen: Sequence[str]
    others: Sequence[str]  # the most interesting first
    fields: Sequence[str]  # those of both that are profiles or images
    has_result: bool  # false if all columns are residuals, bookkeeping or constant
    behaviour: Behaviour
    rows: Rows  # of the first run, at every time at which the chosen columns were written


def suggest(
    adapter: Adapter, paths: Sequence[Path], time_column: str | None, table: TableSettings
) -> Suggestion:
    """Chooses among the first run's columns of the most interesting kind that change in any run."""

    def read(path: Path, columns: Sequence[str] | None) -> Rows:
        return adapters.read_run(path, columns, time_column, (), table=table)

    whole = read(paths[0], None)
    interests = {name: _interest(adapter, name, whole) for name in whole.values}
    ranked = sorted(interests, key=interests.__getitem__)
    results = [name for name in ranked if interests[name] != Interest.BOOKKEEPING]
    chosen, runs, has_result = ranked[:1], [whole], False  # a study needs some quantity
    for kind in sorted({interests[name] for name in results}):
        names = [name for name in results if interests[name] == kind]
        of_kind = _read_each(read, paths, names)
        changing = [name for name in names if any(_changes(name, run) for run in of_kind)]
        if changing:
            has_result = kind != Interest.RESIDUAL
            chosen, runs = changing[: MOST_CHOSEN if has_result else 1], of_kind
            break
    others = [name for name in results if name not in chosen]
    behaviour = likely_behaviour(runs, chosen if has_result else ())
    fields = [name for name in results if whole.values[name].ndim > 1]
    return Suggestion(chosen, others, fields, has_result, behaviour, runs[0])


def _interest(adapter: Adapter, name: str, run: Rows) -> Interest:
    """A field is no residual, though it may have the name of one."""
    interest = adapter.interest(name, run.values)
    is_field = run.values[name].ndim > 1
    return Interest.MONITOR if is_field and interest == Interest.RESIDUAL else interest


def _read_each(
    read: Callable[[Path, Sequence[str]], Rows], paths: Sequence[Path], columns: Sequence[str]
) -> list[Rows]:
    """Only these columns are read, since others may have been written at far fewer times."""
    runs = [read(paths[0], columns)]
    for path in paths[1:]:
        with contextlib.suppress(AdapterError):  # the import reports it, if it still matters
            runs.append(read(path, columns))
    return runs


def _changes(name: str, run: Rows) -> bool:
    """By more than rounding, which is all that the z component of a plane case holds."""
    if len(run.times) == 1:  # too few to tell
        return True
    vector = _COMPONENT.sub("", name)
    components = [other for other in run.values if _COMPONENT.sub("", other) == vector]
    size = max(np.abs(np.nan_to_num(run.values[other])).max() for other in components)
    values = run.values[name]
    change = np.fmax.reduce(values, axis=0) - np.fmin.reduce(values, axis=0)
    return bool(np.any(change > _ROUNDING * size))


def likely_behaviour(runs: Sequence[Rows], columns: Sequence[str]) -> Behaviour:
    """The narrowest behaviour that fits these columns in all of the runs.

    A steady solver's run is steady, even if it was ended too soon, unless it keeps swinging.
    """
    seen = {_behaviour_of(run.times, run.values[name]) for run in runs for name in columns}
    keeps_swinging = bool(seen & {"stationary", "periodic"}) and "transient" not in seen
    if runs[0].steady:
        return "stationary" if keeps_swinging else "steady"
    if keeps_swinging:
        return "stationary" if "stationary" in seen else "periodic"
    return "steady" if seen == {"steady"} else "transient"


def _behaviour_of(times: Array, values: Array) -> Behaviour:
    """Of one column, from the last two quarters of the run. A field is not judged."""
    if values.ndim > 1 or np.isfinite(values).sum() < _FEWEST_ROWS:
        return "transient"
    times, values = times[np.isfinite(values)], values[np.isfinite(values)]
    samples = min(len(times) // 2, _MOST_SAMPLES)
    late = np.interp(np.linspace((times[0] + times[-1]) / 2, times[-1], samples), times, values)
    third, fourth = np.array_split(late, 2)
    has_settled = np.ptp(fourth) <= _SETTLED * np.ptp(values[after_start(times)])
    if has_settled or np.ptp(late) <= _STILL * abs(late.mean()):
        return "steady"
    smaller_swing, larger_swing = sorted((third.std(), fourth.std()))
    drifts = abs(fourth.mean() - third.mean()) > _DRIFTING * larger_swing
    if drifts or larger_swing > _GROWING * smaller_swing:
        return "transient"
    return "periodic" if _repeats(late) else "stationary"


def _repeats(values: Array) -> bool:
    """Whether evenly spaced values are much like those of long before. Noise forgets its past."""
    swing = (values - values.mean()) / values.std()
    longest = len(swing) // _FEWEST_PERIODS
    lags = np.arange(longest // 2, longest + 1)  # they include a multiple of any shorter period
    correlation = np.correlate(swing, swing, "full")[len(swing) - 1 + lags] / (len(swing) - lags)
    return bool(correlation.max() > _REPEATING)
