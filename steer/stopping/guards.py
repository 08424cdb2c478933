"""What keeps a run from being stopped, whichever the stop rule and however good the forecast.

Each guard gives the decision to go on, or None if it has nothing against a stop.
"""

import numpy as np
from numpy.typing import NDArray

from steer.series import Series, flat, interpolate
from steer.stopping.decision import Decision, Reason
from steer.stopping.forecast import CheckpointForecast
from steer.stopping.grid import FIRST_CHECKPOINT
from steer.stopping.problem import RunSoFar, starts_late
from steer.stopping.quantity import Quantity

_BANDS_AWAY = 2  # rows this many bands from a forecast disprove it, where no tolerance holds


def of_run(run: RunSoFar) -> Decision | None:
    """The guards that need no forecast."""
    finite = run.rows.finite()  # it goes through every value, so only once
    return (
        _outside_range(run)
        or _no_frames(run)
        or _not_a_number(finite)
        or _earlier_block(run)
        or _at_end(run)
        or _restart(run, finite)
        or _too_early(run)
        or _earlier_stage(run)
    )


def of_forecast(run: RunSoFar, forecast: CheckpointForecast, stop: Decision) -> Decision | None:
    """The guards on a forecast that has been found good enough for this stop."""
    is_skip = run.may_skip and not len(run.rows)
    if forecast.checkpoint < FIRST_CHECKPOINT and not is_skip:
        return Decision(Reason.BEFORE_FIRST_CHECKPOINT)
    return left_forecast(forecast, stop, run.rows)


def _outside_range(run: RunSoFar) -> Decision | None:
    for scale in run.allowed:
        value = run.point[scale.name]
        if not scale.admits(value):
            allowed = list(scale.choices or (scale.low, scale.high))
            figures = {"parameter": scale.name, "value": value, "allowed": allowed}
            return Decision(Reason.OUTSIDE_RANGE, figures)
    return None


def _no_frames(run: RunSoFar) -> Decision | None:
    """A field's mean is NaN in rows that no frame will follow."""
    means = (run.rows.values[name] for name in run.fields if name in run.rows.values)
    return Decision(Reason.NO_FRAMES) if any(np.isnan(one[-1:]).any() for one in means) else None


def _not_a_number(finite: NDArray[np.bool_]) -> Decision | None:
    """Gaps before the first row of numbers are only the solver warming up."""
    broke = (finite[:-1] & ~finite[1:]).any()
    if broke or (len(finite) and not finite.any()):
        return Decision(Reason.NOT_A_NUMBER)
    return None


def _earlier_block(run: RunSoFar) -> Decision | None:
    """Rows of an earlier block of a log are equilibration, however like the real ones they look."""
    if run.block is None or run.block == run.last_block:
        return None
    if not run.last_block:
        return Decision(Reason.LAST_BLOCK_UNKNOWN)
    return Decision(Reason.EARLIER_BLOCK, {"block": run.block, "last": run.last_block})


def _at_end(run: RunSoFar) -> Decision | None:
    return Decision(Reason.AT_END) if run.at_end else None


def _restart(run: RunSoFar, finite: NDArray[np.bool_]) -> Decision | None:
    if not len(run.rows):
        return None
    first = float(run.rows.times[finite.argmax()])
    if starts_late(first, run.start, run.end):
        return Decision(Reason.RESTART, {"first": first, "start": run.start})
    return None


def _too_early(run: RunSoFar) -> Decision | None:
    if len(run.rows) and run.start < run.earliest and run.rows.times[-1] < run.earliest:
        return Decision(Reason.TOO_EARLY, {"earliest": run.earliest})
    return None


def _earlier_stage(run: RunSoFar) -> Decision | None:
    for stages in run.stages:
        if not stages.at_the_last:
            return Decision(Reason.EARLIER_STAGE, {"solvers": ", then ".join(stages.expected)})
    return None


def left_forecast(forecast: CheckpointForecast, stop: Decision, rows: Series) -> Decision | None:
    """Whether the rows since its checkpoint have already proved a stop's forecast wrong."""
    rest = forecast.rest
    if not len(rest):
        return None
    for quantity in (one for one in forecast.quantities if one.name in forecast.answers):
        past = _past_its_answer(quantity, forecast, rows)
        if not past <= stop.margins.get(quantity.name, quantity.tolerance):
            return Decision(Reason.LEFT_FORECAST, {"off": past}, (quantity,))
    since = rows[(rest.times[0] <= rows.times) & (rows.times <= rest.times[-1])]
    if not len(since):
        return None
    for quantity in forecast.quantities:
        expected = interpolate(since.times, rest.times, flat(rest.values[quantity.name]))
        band = interpolate(since.times, rest.times, flat(forecast.band[quantity.name]))
        off = np.abs(expected - flat(since.values[quantity.name]))
        is_promised = quantity.measure.bounds_every_row and not stop.prunes
        allowed = quantity.tolerance if is_promised else _BANDS_AWAY * band
        if forecast.cells and quantity.name in forecast.cells.frames.values:
            off[np.isnan(off)] = 0  # the solver ended before the next frame
        if not (off <= allowed).all():
            return Decision(Reason.LEFT_FORECAST, {"off": float(off.max())}, (quantity,))
    return None


def _past_its_answer(quantity: Quantity, forecast: CheckpointForecast, rows: Series) -> float:
    """How far the rows have gone beyond an answer that was forecast apart, such as a peak."""
    answer, end = forecast.answers[quantity.name], forecast.rest.times[-1]
    so_far = rows.numbers()
    whole, seen = so_far.ending_at(end), int(np.searchsorted(so_far.times, end))
    values = flat(whole.values[quantity.name])
    return abs(quantity.measure.possible(whole.times, values, seen, answer) - answer)
