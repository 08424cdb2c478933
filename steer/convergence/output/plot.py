"""The log-log plot: each grid's distance from the limit, against its step."""

import math
import warnings
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from steer.convergence.output.text import with_uncertainty
from steer.convergence.result import AlongStep, QuantityResult, Result
from steer.convergence.steps import GridStep

_PANELS_ACROSS = 3
_PANEL_WIDTH, _PANEL_HEIGHT = 4, 3.2  # inches
_LONGEST_NAME = 50  # characters, in a panel's title


def save(result: Result, path: Path, file_format: str) -> None:
    """Write the plot. Names are drawn as they are, whatever dollar signs they hold."""
    with (
        rc_context({"text.parse_math": False, "text.usetex": False, "font.size": 9}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph")
        figure(result).savefig(path, format=file_format, dpi=150)


def figure(result: Result) -> Figure:
    """A panel for each quantity and step."""
    panels = []
    for name, found in result.quantities.items():
        steps = [step for step in result.over if step.name in found.along] or [result.over[0]]
        panels += [(name, found, step) for step in steps]
    across = min(len(panels), _PANELS_ACROSS if len(result.over) == 1 else len(result.over))
    down = math.ceil(len(panels) / across)
    drawn = Figure(figsize=(_PANEL_WIDTH * across, _PANEL_HEIGHT * down), layout="constrained")
    for number, (name, found, step) in enumerate(panels, 1):
        _draw_panel(drawn.add_subplot(down, across, number), name, found, step)
    return drawn


def _draw_panel(axes: Axes, name: str, found: QuantityResult, step: GridStep) -> None:
    limit = "no limit"
    if found.limit is not None and found.uncertainty is not None:
        limit = with_uncertainty(found.limit or 0.0, found.uncertainty)  # no sign on a zero
    title = f"{name[:_LONGEST_NAME]}\n{found.kind}: {limit}"
    axes.set_title(title.replace("+/-", "±"), fontsize=9)
    along = found.along.get(step.name)
    if along is None or along.estimate.kind == "converged" or np.ptp(along.values) == 0:
        axes.text(0.5, 0.5, "no error to plot", ha="center", transform=axes.transAxes)
        axes.set_axis_off()
        return
    axes.set(xscale="log", yscale="log", xlabel=step.label)
    if along.estimate.limit is None:
        _draw_changes(axes, along)
    else:
        _draw_errors(axes, along, along.estimate.limit)
    for axis, (low, high) in ((axes.xaxis, axes.get_xlim()), (axes.yaxis, axes.get_ylim())):
        decades = LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5))
        axis.set_major_locator(decades if high > 10 * low else MaxNLocator(4))
        axis.set_major_formatter(StrMethodFormatter("{x:.3g}"))
        axis.set_minor_locator(NullLocator())
    axes.grid(alpha=0.3)


def _draw_changes(axes: Axes, along: AlongStep) -> None:
    changes = np.abs(np.diff(along.values))
    axes.plot(np.array(along.steps[:-1])[changes > 0], changes[changes > 0], "C3o-")
    axes.set_ylabel("|change from the next coarser grid|")


def _draw_errors(axes: Axes, along: AlongStep, limit: float) -> None:
    steps, errors = np.array(along.steps), np.array(along.values) - limit
    for side, style, label in ((errors > 0, "C0o", "above"), (errors < 0, "C1s", "below")):
        if side.any():
            axes.plot(steps[side], np.abs(errors[side]), style, label=f"grids {label} the limit")
    order = along.estimate.order
    if order and along.estimate.kind == "monotone":
        first = int(np.flatnonzero(errors)[0])
        line = abs(errors[first]) * (steps / steps[first]) ** order
        axes.plot(steps, line, "k--", linewidth=1, zorder=1, label=f"order {order:.3f}")
    axes.set_ylabel("|value - limit|")
    axes.legend(frameon=False)
