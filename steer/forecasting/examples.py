"""Runs in the form that models work on."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from steer.forecasting.metadata import ModelMetadata
from steer.series import Array, Point, Series, flat
from steer.stopping import measures
from steer.stopping.measures import Quantity

_NUMBERS_AT_ONCE = 2_000_000  # of the runs that are forecast together

# A run's earlier forecasts, by the fold's id and the stage. It saves work and changes no result,
# for as long as the model is the same and rows have only been added.
Memo = dict[int, dict[int, Array]]


@dataclass(frozen=True)
class Question:
    """A run as far as it has come."""

    point: Point
    rows: Series
    end: float
    mask: Array | None = None  # 1 in solids
    memo: Memo = field(default_factory=dict)
    earliest: float = -np.inf  # it is not stopped before this time


@dataclass(frozen=True)
class GriddedRun:
    coordinates: Array
    rows: Series
    times: Array  # the grid's, to the end
    signals: tuple[Array, ...]  # each time, element; as far as the rows go
    seen: NDArray[np.int64]  # rows, at each stage that the run has reached
    until: float  # where the solver ended by itself; rows after it hold its last values
    point: Point
    mask: Array | None
    earliest: float  # it is not stopped before this time

    def could_stop(self, stage: int) -> bool:
        if stage >= len(self.seen):
            return False
        return bool(self.earliest <= self.rows.times[self.seen[stage] - 1] < self.until)


def tracked(card: ModelMetadata) -> list[Quantity]:
    """The goals whose answer so far is a signal of its own, after one for each quantity.

    Where the phase of an oscillation is uncertain, the best forecast of it is nearly flat, though
    its amplitude may be well known.
    """
    return [g for g in card.quantities if g.measure == "amplitude" and not card.shapes[g.name]]


def example(
    card: ModelMetadata,
    point: Point,
    rows: Series,
    end: float,
    until: float = np.inf,
    mask: Array | None = None,
    earliest: float = -np.inf,
) -> GriddedRun:
    times = card.grid.times(end)
    values = {
        quantity.name: rows.values.get(quantity.name, np.empty((0, *card.shapes[quantity.name])))
        for quantity in card.quantities
    }
    rows = Series(rows.times, values)
    signals = [
        card.grid.resample(rows.times, values[quantity.name], end) for quantity in card.quantities
    ]
    reached = times[: len(signals[0])]
    for quantity in tracked(card):
        signals.append(_so_far(quantity, rows, reached, quantity.window * (end - card.grid.start)))
    seen = card.grid.rows_seen(rows.times, end)
    coordinates = card.coordinates(point)
    return GriddedRun(coordinates, rows, times, tuple(signals), seen, until, point, mask, earliest)


def _so_far(quantity: Quantity, rows: Series, at: Array, window: float) -> Array:
    values = flat(rows.values[quantity.name])
    ends = np.searchsorted(rows.times, at, "right").clip(1)
    starts = (np.searchsorted(rows.times, at - window) - 1).clip(0)
    answers = [
        measures.over_window(quantity, rows.times[start:stop], values[start:stop], time - window)
        for start, stop, time in zip(starts, ends, at, strict=True)
    ]
    return np.array(answers).reshape(len(at), 1)


def stacked(examples: Sequence[GriddedRun], length: int) -> tuple[Array, list[Array]]:
    """Coordinates (run, coordinate) and signals (run, time, element), NaN after a run's rows."""
    signals = [np.full((len(examples), length, s.shape[1]), np.nan) for s in examples[0].signals]
    for run, one in enumerate(examples):
        for stack, signal in zip(signals, one.signals, strict=True):
            stack[run, : len(signal)] = signal[:length]
    return np.array([one.coordinates for one in examples]), signals


def in_batches(indices: NDArray[np.int64], runs: Sequence[GriddedRun]) -> list[NDArray[np.int64]]:
    numbers = len(runs[0].times) * sum(signal.shape[1] for signal in runs[0].signals)
    size = int(np.clip(_NUMBERS_AT_ONCE // numbers, 1, 256))
    return [indices[start : start + size] for start in range(0, len(indices), size)]
