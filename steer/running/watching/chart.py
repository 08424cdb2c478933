"""A quantity's curve and forecast, drawn in characters."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
from rich.text import Text

from steer.series import Array, after_start

_LABEL_WIDTH = 12
_EMPTY, _BAND, _FORECAST, _SIMULATED = range(4)
_STYLES = ("", "cyan dim", "cyan bold", "bold")
_MARKS, _ASCII_MARKS = " ░╌•", " :-*"


@dataclass(frozen=True)
class Curve:
    """Values against time. A simulated curve has no band."""

    times: Array
    values: Array
    lower: Array | None = None
    upper: Array | None = None


def draw(
    simulated: Curve, forecast: Curve | None, end: float, width: int, height: int, only_ascii: bool
) -> Text:
    """From the first row to `end`. The scale leaves out the run's start, which may be a spike."""
    start, end = float(simulated.times[0]), max(end, float(simulated.times[-1]))
    columns = max(width - _LABEL_WIDTH - 2, 2)
    edges = np.linspace(start, end, columns + 1)
    shown = [simulated.values[after_start(simulated.times)]]
    shown += [forecast.values] if forecast else []
    known = np.concatenate(shown)
    known = known[np.isfinite(known)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)

    cells = np.full((height, columns), _EMPTY)  # from the bottom up

    def fill(times: Array, lower: Array, upper: Array, mark: int) -> None:
        for column, least, most in _by_column(edges, times, lower, upper):
            if least <= high and most >= low:
                shares = (np.array([least, most]) - low) / ((high - low) or 1.0)
                bottom, top = np.rint(shares.clip(0, 1) * (height - 1)).astype(int)
                cells[bottom : top + 1, column] = mark

    if forecast:
        if forecast.lower is not None and forecast.upper is not None:
            fill(forecast.times, forecast.lower, forecast.upper, _BAND)
        fill(forecast.times, forecast.values, forecast.values, _FORECAST)
    fill(simulated.times, simulated.values, simulated.values, _SIMULATED)

    text, marks = Text(no_wrap=True), _ASCII_MARKS if only_ascii else _MARKS
    for line in reversed(range(height)):
        label = {0: f"{low:.6g}", height - 1: f"{high:.6g}"}.get(line, "")
        text.append(f"{label:>{_LABEL_WIDTH}} |", "dim")
        for mark, stretch in groupby(cells[line]):
            text.append(marks[mark] * len(list(stretch)), _STYLES[mark])
        text.append("\n")
    first = f"{start:g}"
    text.append(" " * (_LABEL_WIDTH + 2) + first + f"{end:g}".rjust(columns - len(first)), "dim")
    return text


def _by_column(
    edges: Array, times: Array, lower: Array, upper: Array
) -> list[tuple[int, float, float]]:
    """The least and the greatest value in each column that the curve passes through."""
    found = []
    for column in range(len(edges) - 1):
        left, right = edges[column], edges[column + 1]
        if right < times[0] or left > times[-1]:
            continue
        first, last = np.searchsorted(times, [left, right])
        if first < last:
            least, most = np.fmin.reduce(lower[first:last]), np.fmax.reduce(upper[first:last])
        else:
            near = slice(max(first - 1, 0), first + 1)
            least, most = (np.interp(left, times[near], side[near]) for side in (lower, upper))
        found.append((column, float(least), float(most)))
    return found
