"""A forecast as a matplotlib figure. As in the report, only what was simulated is solid."""

from collections.abc import Mapping
from typing import Protocol

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from steer.errors import SteerError
from steer.series import Array, flat

_SIMULATED, _FORECAST = "#1b3a5c", "#d9600a"
_PANEL, _BORDER = (3, 2.4), (4, 0.6)  # width and height, in inches


class ForecastCurves(Protocol):
    """The part of a `Forecast` that is drawn. Its own module imports this one."""

    @property
    def times(self) -> Array: ...
    @property
    def mean(self) -> Mapping[str, Array]: ...
    @property
    def lower(self) -> Mapping[str, Array]: ...
    @property
    def upper(self) -> Mapping[str, Array]: ...


def figure(
    forecast: ForecastCurves,
    times: ArrayLike | None = None,
    values: Mapping[str, ArrayLike] | None = None,
) -> Figure:
    """A row for each quantity. A field has its mean against time, and then its last frame."""
    simulated = _simulated(forecast, times, values)
    down = len(forecast.mean)
    across = 2 if any(map(_has_frames, forecast.mean.values())) else 1
    inches = _BORDER[0] + _PANEL[0] * across, _BORDER[1] + _PANEL[1] * down
    drawn = plt.figure(figsize=inches, layout="constrained")
    for row, (name, mean) in enumerate(forecast.mean.items()):
        curves = mean, forecast.lower[name], forecast.upper[name]
        axes = drawn.add_subplot(down, across, across * row + 1)
        if name in simulated:
            axes.plot(*simulated[name], color=_SIMULATED, label="simulated")
        _dashed(axes, forecast.times, *(flat(curve).mean(1) for curve in curves))
        _title(axes, name if mean.ndim == 1 else f"{name}, mean over the grid")
        axes.set_xlabel("time")
        if _has_frames(mean):
            axes = drawn.add_subplot(down, across, across * row + 2)
            _frame(axes, *(curve[-1] for curve in curves))
            _title(axes, f"{name}, forecast for {forecast.times[-1]:g}")
    drawn.axes[0].legend(frameon=False)
    return drawn


def _has_frames(values: Array) -> bool:
    """Whether these are a profile or an image at each time."""
    return values.ndim in (2, 3)


def _simulated(
    forecast: ForecastCurves, times: ArrayLike | None, values: Mapping[str, ArrayLike] | None
) -> dict[str, tuple[Array, Array]]:
    if (times is None) != (values is None):
        raise SteerError("give both the simulated times and their values, or neither")
    found = {}
    for name, given in (values or {}).items():
        if name not in forecast.mean:
            raise SteerError(f"the forecast has no {name!r}; it has {', '.join(forecast.mean)}")
        at, rows = np.asarray(times, float), np.asarray(given, float)
        if at.ndim != 1 or rows.shape[:1] != at.shape:
            raise SteerError(f"{name} has the shape {rows.shape}; give one row for each time")
        found[name] = at, flat(rows).mean(1)
    return found


def _dashed(axes: Axes, along: Array, mean: Array, lower: Array, upper: Array) -> None:
    axes.plot(along, mean, "--", color=_FORECAST, label="forecast")
    axes.fill_between(
        along, lower, upper, color=_FORECAST, alpha=0.2, linewidth=0, label="its band"
    )
    axes.grid(alpha=0.25)


def _frame(axes: Axes, mean: Array, lower: Array, upper: Array) -> None:
    if mean.ndim == 1:
        _dashed(axes, np.arange(len(mean), dtype=float), mean, lower, upper)
        axes.set_xlabel("cell")
    else:
        axes.figure.colorbar(axes.imshow(mean, origin="lower"), ax=axes)


def _title(axes: Axes, text: str) -> None:
    """A name is drawn as it is, whatever dollar signs it holds."""
    axes.set_title(text, loc="left", parse_math=False, usetex=False)
