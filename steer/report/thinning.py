"""A run's curves and frames, thinned and rounded to few enough numbers for a page."""

import math

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from steer.series import Array, flat, interpolate
from steer.stopping.forecast import Forecast
from steer.study.record import Run

Numbers = list[float]  # NaN and infinity reach the page as null, which it draws as a gap

_ROWS_A_STRETCH = 3  # that are kept of each stretch of a curve: its first, highest and lowest
_STEPS_IN_RANGE, _STEPS_IN_TOLERANCE = 5000, 100  # that rounded values still tell apart
_FEWEST_DIGITS, _MOST_DIGITS = 5, 16
_CONSTANT_DIGITS = 12  # for values with neither a range nor a tolerance to go by
_BAND_DIGITS = 3

_LEVELS = 250  # of colour in one picture
_LONGEST_SIDE = {1: 1000, 2: 128}  # cells, by the number of a field's axes
_BYTES_A_CELL = {1: 7.0, 2: 1.0}  # in a frame, once it is packed
_FEWEST_FRAMES, _MOST_FRAMES = 6, 64


class Curve(Struct):
    """Values against time, as the page draws them."""

    times: Numbers
    values: Numbers


class ForecastCurve(Curve):
    """A forecast against time, with its band."""

    half_width: Numbers


class QuantityCurves(Struct, omit_defaults=True):
    """The curves of one quantity. A field is drawn as its mean, and judged in its worst cell."""

    simulated: Curve
    forecast: ForecastCurve | None = None
    widest: Curve | None = None  # the half-width of a field's band, in the cell where it is largest
    miss: Curve | None = None  # simulated minus forecast, on the solver's own rows


class Picture(Struct):
    """An image's cells row by row, from level 0 at `low` to the top level at `high`."""

    low: float
    high: float
    levels: list[int]  # -1 in a solid or a gap


class DrawnFrame(Struct, omit_defaults=True):
    """A field at one time. A profile's parts are numbers, and an image's are pictures."""

    time: float
    simulated: Numbers | Picture | None = None
    forecast: Numbers | Picture | None = None
    half_width: Numbers | Picture | None = None  # of the band
    miss: Numbers | Picture | None = None  # simulated minus forecast


class FieldFrames(Struct):
    """A field of one run at some of its times, for the slider."""

    shape: tuple[int, ...]  # of what is drawn
    stride: int  # every so many cells are drawn
    times: int  # that the run and its forecast have
    frames: list[DrawnFrame]
    levels: int = _LEVELS
    caption: str = ""  # of a slice through a mesh


def curves_of(run: Run, name: str, tolerance: float | None, count: int) -> QuantityCurves:
    """With about `count` simulated points, and half as many in each other curve."""
    times, values = run.rows.times, flat(run.rows.values[name])  # values: row, cell
    curves = QuantityCurves(_curve(times, values.mean(1), count, tolerance))
    forecast = run.forecast
    if forecast is None or name not in forecast.mean:
        return curves
    mean, half_width = flat(forecast.mean[name]), flat(_half_width(forecast, name))
    curves.forecast = _forecast_curve(
        forecast.times, mean.mean(1), half_width.mean(1), count // 2, tolerance
    )
    if values.shape[1] > 1:
        curves.widest = _curve(forecast.times, half_width.max(1), count // 2)
    compared = (times > forecast.times[0]) & (times <= forecast.times[-1])
    if compared.any():
        misses = values[compared] - interpolate(times[compared], forecast.times, mean)
        worst = misses[np.arange(len(misses)), np.abs(misses).argmax(1)]
        curves.miss = _curve(times[compared], worst, count // 2)
    return curves


def _half_width(forecast: Forecast, name: str) -> Array:
    return (forecast.upper[name] - forecast.lower[name]) / 2


def _curve(times: Array, values: Array, count: int, tolerance: float | None = None) -> Curve:
    kept = rows_to_keep(times, values, count)
    return Curve(rounded(times[kept]), rounded(values[kept], tolerance))


def _forecast_curve(
    times: Array, values: Array, half_width: Array, count: int, tolerance: float | None
) -> ForecastCurve:
    kept = rows_to_keep(times, values, count)
    band_opens, band_peaks = min(1, kept[-1]), half_width.argmax()
    kept = np.union1d(kept, [band_opens, band_peaks])
    return ForecastCurve(
        rounded(times[kept]),
        rounded(values[kept], tolerance),
        to_digits(half_width[kept], _BAND_DIGITS),
    )


def rows_to_keep(times: Array, values: Array, count: int) -> NDArray[np.intp]:
    """About `count` rows that keep the curve's ends, extremes, spikes and gaps.

    Each stretch keeps its ends, and the rows that lie furthest above and below their chord.
    """
    rows = np.arange(len(values))
    if len(rows) <= count:
        return rows
    length = math.ceil(_ROWS_A_STRETCH * len(rows) / count)
    edges = np.append(rows[:-1:length], rows[-1])
    finite = np.isfinite(values)
    filler = np.median(values[finite]) if finite.any() else 0.0
    filled = np.where(finite, values, filler)
    chords = np.interp(times, times[edges], filled[edges])
    above_chord = np.where(finite, filled - chords, np.inf)  # so that a gap is kept
    stretches = np.pad(above_chord, (0, -len(rows) % length)).reshape(-1, length)
    starts = rows[::length]
    furthest = starts + stretches.argmax(1), starts + stretches.argmin(1)
    last_number = np.flatnonzero(finite)[-1:]
    kept = np.concatenate([edges, *furthest, [filled.argmin(), filled.argmax()], last_number])
    return np.unique(np.minimum(kept, rows[-1]))


def rounded(values: Array, tolerance: float | None = None) -> Numbers:
    """To as many digits as show a small step of their range, and of the tolerance."""
    finite = values[np.isfinite(values)].tolist() or [0.0]
    low, high = min(finite), max(finite)
    steps = (high - low) / _STEPS_IN_RANGE, (tolerance or 0) / _STEPS_IN_TOLERANCE
    finest = min((step for step in steps if 0 < step < math.inf), default=None)
    if finest is None or low == high == 0:
        return to_digits(values, _CONSTANT_DIGITS)
    first_place = math.floor(math.log10(max(-low, high)))
    last_place = math.floor(math.log10(2 * finest))  # rounding is off by half a unit at most
    digits = first_place - last_place + 1
    return to_digits(values, min(max(digits, _FEWEST_DIGITS), _MOST_DIGITS))


def to_digits(values: Array, digits: int) -> Numbers:
    return [float(f"{value:.{digits}g}") for value in values.tolist()]


def field_names(run: Run) -> list[str]:
    """The run's quantities that are profiles or images."""
    return [n for n, v in run.rows.values.items() if v.ndim - 1 in _LONGEST_SIDE and v.size]


def frames_of(run: Run, name: str, budget: float) -> FieldFrames:
    """With as many frames as pack into about `budget` bytes."""
    shape = run.rows.values[name].shape[1:]
    stride = math.ceil(max(shape) / _LONGEST_SIDE[len(shape)])
    drawn = (slice(None, None, stride),) * len(shape)
    mask = np.zeros(shape) if run.mask is None or run.mask.shape != shape else run.mask
    solid = mask[drawn] > 0
    fitting = int(budget / (solid.size * _BYTES_A_CELL[len(shape)]))
    times, chosen = _frame_times(run, name, min(max(fitting, _FEWEST_FRAMES), _MOST_FRAMES))
    frames = []
    for time in chosen.tolist():
        parts = {
            part: _for_the_page(np.where(solid, np.nan, values[drawn]))
            for part, values in _parts_at(run, name, time).items()
        }
        frames.append(DrawnFrame(time, **parts))
    return FieldFrames(solid.shape, stride, len(times), frames)


def _frame_times(run: Run, name: str, count: int) -> tuple[Array, Array]:
    """All times, and an even choice of them that has the stop and the last simulated one."""
    times, forecast = run.rows.times, run.forecast
    last_simulated = len(times) - 1
    needed = [last_simulated]
    if forecast and name in forecast.mean:
        stop = int(np.searchsorted(times, forecast.times[0]))
        needed.append(min(stop, last_simulated))
        times = np.append(times, forecast.times[forecast.times > times[-1]])
    even = np.linspace(0, len(times) - 1, count).round().astype(int)
    return times, times[np.union1d(even, needed)]


def _parts_at(run: Run, name: str, time: float) -> dict[str, Array]:
    """Those parts of a `DrawnFrame` that the run has at this time."""
    parts, values, forecast = {}, run.rows.values[name], run.forecast
    if time <= run.rows.times[-1]:
        parts["simulated"] = values[np.searchsorted(run.rows.times, time)]
    if forecast and name in forecast.mean and forecast.times[0] < time <= forecast.times[-1]:
        forecast_parts = {
            "forecast": forecast.mean[name],
            "half_width": _half_width(forecast, name),
        }
        for part, over_time in forecast_parts.items():
            frame = interpolate(np.array([time]), forecast.times, flat(over_time))
            parts[part] = frame.reshape(values.shape[1:])
        if "simulated" in parts:
            parts["miss"] = parts["simulated"] - parts["forecast"]
    return parts


def _for_the_page(values: Array) -> Numbers | Picture:
    if values.ndim == 1:
        return rounded(values)
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    levels = np.rint(_LEVELS * ((values - low) / (high - low or 1.0)))
    levels = np.where(np.isfinite(levels), levels, -1).astype(int)
    return Picture(float(low), float(high), levels.ravel().tolist())
