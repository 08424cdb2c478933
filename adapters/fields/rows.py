"""A run's frames beside its numbers. In the rows, a field stands as its mean by volume.

The numbers keep all their rows. A mean between two frames lies on the line between theirs, so
rows wait for the next frame. Where none comes, it is NaN. That of a frame with values that are
not numbers is infinite.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from adapters import limits
from adapters.fields.mesh import Frame, Mesh
from adapters.rows import AdapterError, Array, Rows, surviving

FrameSink = Callable[[Frame], None]

_MARK = "field: "  # begins a field's name where a column's would otherwise stand
_ROUNDING = 5e-6  # relative, of a time printed with six digits
_MOST_ROUNDING = 0.01  # of the gap between frames
_MOST_COMPONENTS = 3
_LONGEST_LEAD = 2  # from a run's start to its first frame, in its widest gap between frames


def as_column(field: str) -> str:
    """The name under which a field's mean stands in the rows."""
    return _MARK + field


def field_of(column: str) -> str | None:
    """The field whose mean a column is, if it is one."""
    return column.removeprefix(_MARK) if column.startswith(_MARK) else None


def frame_rounding(frame_times: Array) -> float:
    """By how much a row's time and a frame's may differ, and be the same."""
    gap = np.diff(frame_times).min(initial=math.inf)
    return float(min(_ROUNDING * np.abs(frame_times).max(initial=0), _MOST_ROUNDING * gap))


class RowsWithMeans:
    """Takes frames and rows of numbers as they come, and gives the rows that have both."""

    def __init__(self, where: str, fields: tuple[str, ...], has_numbers: bool) -> None:
        self._where, self._fields, self._has_numbers = where, fields, has_numbers
        self._times: list[float] = []  # of the frames
        self._means: list[list[float]] = []  # frame, field
        self._given = 0  # frames, in a run that has no other rows
        self._start: float | None = None  # of such a run
        self._waiting: list[Rows] = []
        self._mesh: Mesh | None = None

    @property
    def has_frames(self) -> bool:
        return self._mesh is not None

    @property
    def waiting_until(self) -> float | None:
        return float(self._waiting[-1].times[-1]) if self._waiting else None

    def continue_from(self, time: float, means: Mapping[str, float]) -> None:
        """Takes the last means of a run that is resumed, by their fields."""
        self._times, self._means, self._given = [time], [[means[f] for f in self._fields]], 1

    def add_numbers(self, rows: Rows) -> None:
        self._waiting.append(rows)

    def add_frame(self, frame: Frame) -> None:
        self._check(frame)
        kept = int(np.searchsorted(self._times, frame.time))
        if kept >= limits.FRAMES:
            raise AdapterError(
                f"{self._where}: more than {limits.FRAMES:,} frames are past the limit for a run; "
                "have the solver write its fields less often"
            )
        with np.errstate(over="ignore", invalid="ignore"):
            means = [frame.mesh.mean(frame.values[name]) for name in self._fields]
        self._mesh, self._given = frame.mesh, min(self._given, kept)
        if not kept:
            self._start = frame.previous
        self._times[kept:] = [frame.time]
        self._means[kept:] = [[mean if math.isfinite(mean) else math.inf for mean in means]]

    def _check(self, frame: Frame) -> None:
        has_changed = self._mesh is not None and self._mesh.digest != frame.mesh.digest
        for name, values in frame.values.items():
            if has_changed or len(values) != len(frame.mesh.sizes):
                raise AdapterError(changed_mesh(self._where, frame.time))
            if values.size > _MOST_COMPONENTS * len(values):
                raise AdapterError(
                    f"{self._where}: {name} has {values.shape[1]} components, and a field must be "
                    "a scalar or a vector; have the solver write its magnitude or a component"
                )

    def take(self, no_more_frames: bool, time_column: str) -> Rows | None:
        """The rows that have become complete. `time_column` names the frames' own times."""
        if not self._has_numbers:
            return self._of_frames(time_column)
        if not self._waiting or not (self._times or no_more_frames):
            return None
        times = np.array(self._times)
        reached = math.inf if no_more_frames else times[-1] + frame_rounding(times)
        if min(rows.times[0] for rows in self._waiting) > reached:
            return None
        waiting = _joined(self._waiting)
        count = int(np.searchsorted(waiting.times, reached, "right"))
        self._waiting = [_some(waiting, slice(count, None))] if count < len(waiting.times) else []
        ready = _some(waiting, slice(count))
        return replace(ready, values={**ready.values, **self._means_at(ready.times)})

    def _of_frames(self, time_column: str) -> Rows | None:
        """A row for each new frame. One at the run's start gives it its true length."""
        times, means = self._times[self._given :], self._means[self._given :]
        if not times:
            return None
        if not self._given and self._start is not None:
            widest_gap = max(np.diff(times), default=math.inf)
            if times[0] - self._start <= _LONGEST_LEAD * widest_gap:
                times, means = [self._start, *times], [means[0], *means]
        self._given = len(self._times)
        columns = dict(zip(map(as_column, self._fields), np.array(means).T, strict=True))
        return Rows(np.array(times), columns, time_column=time_column)

    def _means_at(self, at: Array) -> dict[str, Array]:
        """Rows before the first frame take its means."""
        if not self._times:
            return {as_column(name): np.full(len(at), np.nan) for name in self._fields}
        times = np.array(self._times)
        rounding = frame_rounding(times)
        following = np.searchsorted(times, at - rounding).clip(max=len(times) - 1)
        at = np.where(np.abs(times[following] - at) <= rounding, times[following], at)
        columns = {}
        for name, means in zip(self._fields, np.array(self._means).T, strict=True):
            between = np.interp(at, times, means)
            between[np.isnan(between)] = math.inf
            columns[as_column(name)] = np.where(at > times[-1], np.nan, between)
        return columns


def changed_mesh(where: str, time: float) -> str:
    return (
        f"{where}: the mesh has moved or changed at {time:g}, and a field needs one mesh for its "
        "whole run; take the field out of study.yaml, or have it written on a fixed surface"
    )


def _joined(batches: list[Rows]) -> Rows:
    """Later rows replace earlier ones."""
    times = np.concatenate([rows.times for rows in batches])
    kept, names = surviving(times), batches[-1].values
    values = {name: np.concatenate([rows.values[name] for rows in batches])[kept] for name in names}
    return replace(batches[-1], times=times[kept], values=values)


def _some(rows: Rows, some: slice) -> Rows:
    values = {name: column[some] for name, column in rows.values.items()}
    return replace(rows, times=rows.times[some], values=values)
