"""The log-log plot: each grid's distance from the limit, against its step."""

import math
import warnings
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from steer.convergence.result import Along, Outcome, Result
from steer.convergence.steps import Step
from steer.convergence.telling import with_bar

_ACROSS = 3  # panels


def save(result: Result, path: Path, kind: str) -> None:
    """Names are drawn as they are, whatever dollar signs they hold."""
    with (
        rc_context({"text.parse_math": False, "text.usetex": False, "font.size": 9}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph")
        figure(result).savefig(path, format=kind, dpi=150)


def figure(result: Result) -> Figure:
    """A panel for each quantity and step."""
    panels = [
        (name, found, step)
        for name, found in result.quantities.items()
        for step in [s for s in result.over if s.name in found.along] or result.over[:1]
    ]
    across = min(len(panels), _ACROSS if len(result.over) == 1 else len(result.over))
    down = math.ceil(len(panels) / across)
    drawn = Figure(figsize=(4 * across, 3.2 * down), layout="constrained")
    for place, (name, found, step) in enumerate(panels, 1):
        _panel(drawn.add_subplot(down, across, place), name, found, step)
    return drawn


def _panel(axes: Axes, name: str, found: Outcome, step: Step) -> None:
    known = found.limit is not None and found.uncertainty is not None
    verdict = with_bar(found.limit or 0.0, found.uncertainty or 0.0) if known else "no limit"
    axes.set_title(f"{name[:50]}\n{found.kind}: {verdict}".replace("+/-", "±"), fontsize=9)
    along = found.along.get(step.name)
    if along is None or along.estimate.kind == "converged" or np.ptp(along.values) == 0:
        axes.text(0.5, 0.5, "no error to plot", ha="center", transform=axes.transAxes)
        axes.set_axis_off()
        return
    axes.set(xscale="log", yscale="log", xlabel=step.label)
    if along.estimate.limit is None:
        _changes(axes, along)
    else:
        _errors(axes, along, along.estimate.limit)
    for axis, (low, high) in ((axes.xaxis, axes.get_xlim()), (axes.yaxis, axes.get_ylim())):
        decades = LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5))
        axis.set_major_locator(decades if high > 10 * low else MaxNLocator(4))
        axis.set_major_formatter(StrMethodFormatter("{x:.3g}"))
        axis.set_minor_locator(NullLocator())
    axes.grid(alpha=0.3)


def _changes(axes: Axes, along: Along) -> None:
    changes = np.abs(np.diff(along.values))
    axes.plot(np.array(along.steps[:-1])[changes > 0], changes[changes > 0], "C3o-")
    axes.set_ylabel("|change from the next coarser grid|")


def _errors(axes: Axes, along: Along, limit: float) -> None:
    steps, errors = np.array(along.steps), np.array(along.values) - limit
    for side, style, label in ((errors > 0, "C0o", "above"), (errors < 0, "C1s", "below")):
        if side.any():
            axes.plot(steps[side], np.abs(errors[side]), style, label=f"grids {label} the limit")
    if (order := along.estimate.order) and along.estimate.kind == "monotone":
        first = int(np.flatnonzero(errors)[0])
        line = abs(errors[first]) * (steps / steps[first]) ** order
        axes.plot(steps, line, "k--", linewidth=1, zorder=1, label=f"order {order:.3f}")
    axes.set_ylabel("|value - limit|")
    axes.legend(frameon=False)
