"""One quantity of one run against time, in few enough numbers for a page."""

import math

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from steer.series import Array, flat, interpolate
from steer.stopping.forecast import Forecast
from steer.study.record import Run

Numbers = list[float]  # NaN and infinity reach the page as null, which it draws as a gap


class Line(Struct):
    times: Numbers
    values: Numbers


class Ahead(Line):
    spread: Numbers  # half the band's width


class Curves(Struct, omit_defaults=True):
    """A field is drawn as its spatial mean, and judged in its worst cell."""

    simulated: Line
    forecast: Ahead | None = None
    widest: Line | None = None  # a field's spread, in the cell where it is largest
    miss: Line | None = None  # simulated minus forecast, on the solver's own rows


def of(run: Run, name: str, tolerance: float | None, count: int) -> Curves:
    """With about `count` simulated points, and half as many in each other line."""
    times, values = run.rows.times, flat(run.rows.values[name])
    curves = Curves(_line(times, values.mean(1), count, tolerance))
    if (forecast := run.forecast) is None or name not in forecast.mean:
        return curves
    mean, spread = flat(forecast.mean[name]), flat(half_width(forecast, name))
    middle, usual = mean.mean(1), spread.mean(1)
    kept = outline(forecast.times, middle, count // 2)
    kept = np.union1d(kept, [min(1, kept[-1]), usual.argmax()])  # where the band opens, and peaks
    curves.forecast = Ahead(
        rounded(forecast.times[kept]), rounded(middle[kept], tolerance), to_digits(usual[kept], 3)
    )
    if values.shape[1] > 1:
        curves.widest = _line(forecast.times, spread.max(1), count // 2)
    if (both := (times > forecast.times[0]) & (times <= forecast.times[-1])).any():
        off = values[both] - interpolate(times[both], forecast.times, mean)
        worst = np.take_along_axis(off, np.abs(off).argmax(1, keepdims=True), 1)[:, 0]
        curves.miss = _line(times[both], worst, count // 2)
    return curves


def half_width(forecast: Forecast, name: str) -> Array:
    return (forecast.upper[name] - forecast.lower[name]) / 2


def _line(times: Array, values: Array, count: int, tolerance: float | None = None) -> Line:
    kept = outline(times, values, count)
    return Line(rounded(times[kept]), rounded(values[kept], tolerance))


def outline(times: Array, values: Array, count: int) -> NDArray[np.intp]:
    """About `count` rows that keep the curve's ends, extremes, spikes and gaps.

    Each stretch keeps its ends, and the rows that lie furthest above and below their chord.
    """
    rows = np.arange(len(values))
    if len(rows) <= count:
        return rows
    length = math.ceil(3 * len(rows) / count)
    edges = np.append(rows[:-1:length], rows[-1])
    finite = np.isfinite(values)
    known = np.where(finite, values, np.median(values[finite]) if finite.any() else 0.0)
    off = np.where(finite, known - np.interp(times, times[edges], known[edges]), np.inf)
    stretches = np.pad(off, (0, -len(rows) % length)).reshape(-1, length)
    starts = rows[::length]
    furthest = starts + stretches.argmax(1), starts + stretches.argmin(1)
    last_number = np.flatnonzero(finite)[-1:]
    kept = np.concatenate([edges, *furthest, [known.argmin(), known.argmax()], last_number])
    return np.unique(np.minimum(kept, rows[-1]))


def rounded(values: Array, tolerance: float | None = None) -> Numbers:
    """To five digits, or as many as show 1/5,000 of their range and 1/100 of the tolerance."""
    finite = values[np.isfinite(values)].tolist() or [0.0]
    low, high = min(finite), max(finite)
    steps = (step for step in ((high - low) / 5000, (tolerance or 0) / 100) if 0 < step < math.inf)
    if not (finest := min(steps, default=0.0)) or low == high == 0:
        return to_digits(values, 12)
    first, last = (math.floor(math.log10(size)) for size in (max(-low, high), 2 * finest))
    return to_digits(values, min(max(first - last + 1, 5), 16))


def to_digits(values: Array, digits: int) -> Numbers:
    return [float(f"{value:.{digits}g}") for value in values.tolist()]
