"""Holds the stored forecast of a run's fields against the frames that the solver then gave."""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from steer.stopping.audits import Audit
from steer.stopping.quantity import Quantity
from steer.study.frames import RunFrames, frames_to_judge


def in_all_cells(
    of_means: Audit,
    quantities: tuple[Quantity, ...],
    frames: RunFrames,
    fields: Mapping[str, str],
    end: float,
) -> Audit | None:
    """An audit of the rows, which have only the fields' means, with the fields' own errors.

    `quantities` have the tolerances that the stop stated, and `fields` gives each one's field. A
    run that was pruned promised only its answers. Gives None if no forecast is stored.
    """
    if of_means.pruned or of_means.stop_at is None or None in of_means.errors.values():
        return of_means
    if not len(frames.forecast_times()):
        return None
    extremes, sizes = frames.extremes(fields), frames.mesh().sizes
    times, rows = frames_to_judge(extremes.times, end, quantities[0].steady)
    seen = int(np.searchsorted(times, frames.forecast_times()[0], "right"))
    errors = {name: error or 0.0 for name, error in of_means.errors.items()}
    judged_by = []
    for quantity in (one for one in quantities if one.name in errors):
        name, tolerance = quantity.name, of_means.tolerances[quantity.name]
        if name in fields:
            misses = (
                frames.forecast_at(time).values[fields[name]] - frames.values(own, fields[name])
                for time, own in zip(times[seen:], extremes.times[rows[seen:]], strict=True)
            )
            by_cell = (miss.reshape(len(miss), -1) for miss in misses)
            error = quantity.measure.mesh_error(times, seen, by_cell, sizes / sizes.sum())
            errors[name] = float(np.maximum(errors[name], error))
            true_tolerance = quantity.for_run(times, extremes.values[name][rows]).tolerance
            tolerance = min(quantity.tolerance, true_tolerance)
        judged_by.append(replace(quantity, tolerance=tolerance))
    return Audit.of(of_means.stop_at, judged_by, errors)
