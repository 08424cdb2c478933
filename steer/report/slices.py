"""A run's fields on a mesh as images of one plane, which the page draws as it does any image."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace as changed
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from adapters.fields.mesh import Cells, Slice, lengths
from adapters.fields.rows import frame_rounding
from steer.errors import SteerError
from steer.report.thinning import FieldFrames, frames_of
from steer.series import Array, Series
from steer.study.frames import RunFrames, fields_of
from steer.study.record import Run

log = logging.getLogger("steer")


def of_run(study: Path, run: Run, budget: float) -> dict[str, FieldFrames | None]:
    """By quantity, each in about `budget` bytes. None where there is nothing to show."""
    fields, frames = fields_of(run.record), RunFrames.of(study, run.record.run)
    if not fields:
        return {}
    try:
        plane = frames.meshes.slice(frames.mesh_digest()) if len(frames.times()) else None
        if plane is None:
            return dict.fromkeys(fields)
        images = _as_images(run, frames, fields, plane)
    except SteerError as error:
        log.warning("%s", error)
        return dict.fromkeys(fields)
    caption = f"The slice is {plane.plane}. A vector is shown by its length."
    return {name: replace(frames_of(images, name, budget), caption=caption) for name in fields}


def from_the_first_frame(study: Path, run: Run) -> Series:
    """The run's rows, with its fields' means blank where they only repeat the first frame's."""
    fields, rows = fields_of(run.record).keys() & run.rows.values.keys(), run.rows
    if not fields:
        return rows
    times = RunFrames.of(study, run.record.run).times()
    is_early = rows.times < times.min(initial=np.inf) - frame_rounding(times)
    means = {name: np.where(is_early, np.nan, rows.values[name]) for name in fields}
    return Series(rows.times, {**rows.values, **means})


def _as_images(run: Run, frames: RunFrames, fields: Mapping[str, str], plane: Slice) -> Run:
    def image(values: Cells) -> Array:
        return plane.image(lengths(values))

    def stacked(images: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
        return {name: np.array([one[field] for one in images]) for name, field in fields.items()}

    simulated = [{f: image(frames.values(t, f)) for f in fields.values()} for t in frames.times()]
    times, means, bands = frames.forecast_times(), [], []
    if run.record.is_forecast and len(times):  # as in its curves, it starts where the solver ended
        times = np.append(frames.times()[-1], frames.later_times())
    for frame in map(frames.forecast_at, times):
        means.append({field: image(values) for field, values in frame.values.items()})
        bands.append({field: image(values) for field, values in frame.half_widths.items()})
    forecast = None
    if run.forecast and len(times):
        mean, band = stacked(means), stacked(bands)
        lower = {name: mean[name] - band[name] for name in fields}
        upper = {name: mean[name] + band[name] for name in fields}
        forecast = changed(run.forecast, times=times, mean=mean, lower=lower, upper=upper)
    return Run(run.record, Series(frames.times(), stacked(simulated)), forecast)
