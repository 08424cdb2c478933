"""A field of one run at some of its times, for the slider."""

import math

import numpy as np
from msgspec import Struct

from steer.report.curves import Numbers, half_width, rounded
from steer.series import Array, flat, interpolate
from steer.study.record import Run

LEVELS = 250  # of colour in one picture
_LONGEST_SIDE = {1: 1000, 2: 128}  # cells, by a field's axes
_BYTES_A_CELL = {1: 7.0, 2: 1.0}  # in a frame, once it is packed
_FEWEST, _MOST = 6, 64  # frames


class Picture(Struct):
    """Cells row by row, from 0 at `low` to LEVELS at `high`; -1 in a solid or a gap."""

    low: float
    high: float
    levels: list[int]


class Frame(Struct, omit_defaults=True):
    """A profile's parts are numbers, and an image's are pictures."""

    time: float
    simulated: Numbers | Picture | None = None
    forecast: Numbers | Picture | None = None
    spread: Numbers | Picture | None = None
    miss: Numbers | Picture | None = None  # simulated minus forecast


class Film(Struct):
    shape: tuple[int, ...]  # of what is drawn
    stride: int  # every so many cells are drawn
    times: int  # that the run and its forecast have
    frames: list[Frame]
    levels: int = LEVELS


def fields(run: Run) -> list[str]:
    return [n for n, v in run.rows.values.items() if v.ndim - 1 in _LONGEST_SIDE and v.size]


def of(run: Run, name: str, room: float) -> Film:
    """With as many frames as pack into about `room` bytes."""
    shape = run.rows.values[name].shape[1:]
    stride = math.ceil(max(shape) / _LONGEST_SIDE[len(shape)])
    cells = (slice(None, None, stride),) * len(shape)
    solid = np.zeros(shape) if run.mask is None or run.mask.shape != shape else run.mask
    drawn = solid[cells] > 0
    count = min(max(int(room / (drawn.size * _BYTES_A_CELL[len(shape)])), _FEWEST), _MOST)
    times, chosen = _times(run, name, count)
    frames = []
    for time in chosen.tolist():
        parts = {k: np.where(drawn, np.nan, v[cells]) for k, v in _at(run, name, time).items()}
        frames.append(Frame(time, **{part: _drawing(values) for part, values in parts.items()}))
    return Film(drawn.shape, stride, len(times), frames)


def _times(run: Run, name: str, count: int) -> tuple[Array, Array]:
    """All times, and an even choice of them that has the stop and the last simulated one."""
    times, marks = run.rows.times, [len(run.rows) - 1]
    if (forecast := run.forecast) and name in forecast.mean:
        marks.append(min(int(np.searchsorted(times, forecast.times[0])), marks[0]))
        times = np.append(times, forecast.times[forecast.times > times[-1]])
    even = np.linspace(0, len(times) - 1, count).round().astype(int)
    return times, times[np.union1d(even, marks)]


def _at(run: Run, name: str, time: float) -> dict[str, Array]:
    parts, values, forecast = {}, run.rows.values[name], run.forecast
    if time <= run.rows.times[-1]:
        parts["simulated"] = values[np.searchsorted(run.rows.times, time)]
    if forecast and name in forecast.mean and forecast.times[0] < time <= forecast.times[-1]:
        for part, ahead in (
            ("forecast", forecast.mean[name]),
            ("spread", half_width(forecast, name)),
        ):
            frame = interpolate(np.array([time]), forecast.times, flat(ahead))
            parts[part] = frame.reshape(values.shape[1:])
        if "simulated" in parts:
            parts["miss"] = parts["simulated"] - parts["forecast"]
    return parts


def _drawing(values: Array) -> Numbers | Picture:
    if values.ndim == 1:
        return rounded(values)
    finite = np.isfinite(values)
    low, high = (values[finite].min(), values[finite].max()) if finite.any() else (0.0, 0.0)
    levels = np.rint(LEVELS * ((values - low) / (high - low or 1.0)))
    levels = np.where(np.isfinite(levels), levels, -1).astype(int)
    return Picture(float(low), float(high), levels.ravel().tolist())
