"""A run's fields on its mesh: a file for each time, beside its rows.

The rows have only the fields' means, so nothing that works on rows reads a mesh's cells. Here
fields go by the solver's names for them, which an edit to study.yaml does not change.
"""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from adapters.fields.mesh import Cells, ExportFrame, Frame, Mesh, lengths
from adapters.fields.rows import field_of, frame_rounding
from steer.series import Array, Series
from steer.study.meshes import MeshStore, opened
from steer.study.record import Record, Run
from steer.study.writing import replacing

FOLDER = "fields"  # within a run's
_FEWEST_FRAMES = 3  # of a whole run that a model learns from
_LATEST_FIRST_FRAME = 0.5  # of such a run; the solver may have removed its earlier frames
FEW_FRAMES = (
    f"no model learns from a run with under {_FEWEST_FRAMES} frames, or none in its first half; "
    "have the solver write its fields 20 times or more, and keep them"
)


@dataclass(frozen=True)
class ForecastFrame:
    """Fields at one time as they were forecast, with the half-width of their band in each cell."""

    time: float
    values: Mapping[str, Cells]
    half_widths: Mapping[str, Cells]


class RunFrames:
    """The frames of one run, simulated and forecast. Reading a damaged one raises `SteerError`."""

    def __init__(self, folder: Path, meshes: MeshStore, forecast: Path | None = None) -> None:
        """`forecast` is the folder of its forecast, if that is not to be the run's own."""
        self.folder, self.meshes = folder, meshes
        self._forecast = forecast or folder / "forecast"
        self._added_until: float | None = None

    @classmethod
    def of(cls, study: Path, run: str) -> "RunFrames":
        return cls(study / "runs" / run / FOLDER, MeshStore(study))

    # Writing

    def add(self, frame: Frame) -> None:
        """It takes the place of all at or after its time."""
        if self._added_until is None or frame.time <= self._added_until:
            self.meshes.add(frame.mesh)
            self.folder.mkdir(parents=True, exist_ok=True)
            times = self.times()
            for time in times[times >= frame.time].tolist():
                _file(self.folder, time).unlink()
        arrays: dict[str, Any] = {"mesh": frame.mesh.digest}
        for name, values in frame.values.items():
            with np.errstate(over="ignore"):
                sizes = lengths(values)
            arrays[f"values/{name}"] = values
            arrays[f"extremes/{name}"] = np.array([sizes.min(), sizes.max()], float)
            arrays[f"header/{name}"] = frame.headers.get(name, "")
        _write(_file(self.folder, frame.time), arrays)
        self._added_until = frame.time

    def write_forecast(self, frames: Iterable[ForecastFrame]) -> None:
        """All of it or none. Its first frame is the simulated one that it starts from."""
        draft = self._forecast.with_name(".draft")
        for folder in (draft, self._forecast):
            shutil.rmtree(folder, ignore_errors=True)
        draft.mkdir()
        try:
            for frame in frames:
                arrays = {f"values/{name}": values for name, values in frame.values.items()}
                arrays |= {f"band/{name}": band for name, band in frame.half_widths.items()}
                _write(_file(draft, frame.time), arrays)
            draft.rename(self._forecast)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    # Reading

    def times(self) -> Array:
        """Of the simulated frames."""
        return _times_in(self.folder)

    def forecast_times(self) -> Array:
        return _times_in(self._forecast)

    def mesh_digest(self) -> str:
        """For a run that has a frame."""
        with opened(_file(self.folder, self.times()[0])) as file:
            return str(file["mesh"])

    def mesh(self) -> Mesh:
        return self.meshes.load(self.mesh_digest())

    def values(self, time: float, field: str) -> Cells:
        """In the simulated frame of one of `times`."""
        with opened(_file(self.folder, time)) as file:
            values: Cells = file[f"values/{field}"]
        return values

    def extremes(self, fields: Mapping[str, str]) -> Series:
        """Each frame's lowest and highest value. `fields` gives each quantity's field."""
        times = self.times()
        found = {name: np.empty((len(times), 2)) for name in fields}
        for row, time in enumerate(times.tolist()):
            with opened(_file(self.folder, time)) as file:
                for name, field in fields.items():
                    found[name][row] = file[f"extremes/{field}"]
        return Series(times, found)

    def forecast_at(self, time: float) -> ForecastFrame:
        """Between two forecast frames it is linear, and after the last it stays."""
        times = self.forecast_times()
        place = float(np.interp(time, times, np.arange(len(times))))
        with opened(_file(self._forecast, times[int(place)])) as file:
            values, bands = _group(file, "values"), _group(file, "band")
        share = place % 1
        if share:
            with opened(_file(self._forecast, times[int(place) + 1])) as file:
                values = _between(values, _group(file, "values"), share)
                bands = _between(bands, _group(file, "band"), share)
        return ForecastFrame(time, values, bands)

    def later_times(self) -> Array:
        """The forecast's times after the last simulated frame."""
        simulated, forecast = self.times(), self.forecast_times()
        last = simulated.max(initial=-np.inf) + frame_rounding(simulated)
        return np.asarray(forecast[forecast > last])

    def to_the_end(self, later: Iterable[float]) -> Iterator[ExportFrame]:
        """The simulated frames, and then the forecast at these times."""
        headers: dict[str, str] = {}
        for time in self.times().tolist():
            with opened(_file(self.folder, time)) as file:
                values = _group(file, "values")
                headers = {name: str(text) for name, text in _group(file, "header").items()}
            exact = {name: np.zeros(len(cells), cells.dtype) for name, cells in values.items()}
            yield ExportFrame(time, values, exact, False, headers)
        for time in later:
            frame = self.forecast_at(time)
            yield ExportFrame(time, frame.values, frame.half_widths, True, headers)


def fields_of(record: Record) -> dict[str, str]:
    """By quantity, the solver's name for each of the run's fields on a mesh."""
    found = {name: field_of(column) for name, column in record.columns.items()}
    return {name: field for name, field in found.items() if field}


def has_few_frames(record: Record) -> bool:
    """Whether the run went to its end with too few frames of its fields for a model to learn."""
    if not (fields_of(record) and record.is_whole(record.end)):
        return False
    start = record.start or 0.0
    latest = start + _LATEST_FIRST_FRAME * (record.end - start)
    return record.frames < _FEWEST_FRAMES or (record.first_frame or 0.0) >= latest


def frames_seen(frame_times: Array, time: float) -> int:
    """How many frames a run has once its rows reach this time: they wait for the next frame."""
    before = int(np.searchsorted(frame_times, time - frame_rounding(frame_times)))
    return min(before + 1, len(frame_times))


def frames_to_judge(frame_times: Array, end: float, steady: bool) -> tuple[Array, NDArray[np.intp]]:
    """The times at which a whole run's fields count, and the number of the frame at each.

    A steady run's last frame holds from where it converged to the end, and counts also past that.
    """
    frames = np.arange(len(frame_times) if steady else frames_seen(frame_times, end))
    times = frame_times[frames]
    if steady and times[-1] < end - frame_rounding(frame_times):
        return np.append(times, end), np.append(frames, frames[-1])
    return times, frames


def only_at_frames(study: Path, run: Run) -> Run:
    """The run with its fields' means blank between frames, where they are only interpolated."""
    fields = fields_of(run.record).keys() & run.rows.values.keys()
    if not fields:
        return run
    times, frame_times = run.rows.times, RunFrames.of(study, run.record.run).times()
    rounding = frame_rounding(frame_times)
    following = np.searchsorted(frame_times, times - rounding)
    has_frame = following < np.searchsorted(frame_times, times + rounding, "right")
    means = {name: np.where(has_frame, run.rows.values[name], np.nan) for name in fields}
    return replace(run, rows=Series(times, {**run.rows.values, **means}))


def _file(folder: Path, time: float) -> Path:
    return folder / f"{float(time)!r}.npz"


def _times_in(folder: Path) -> Array:
    return np.sort([float(path.stem) for path in folder.glob("[-0-9]*.npz")])


def _write(path: Path, arrays: Mapping[str, Any]) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **arrays)


def _group(file: Any, group: str) -> dict[str, Cells]:
    start = f"{group}/"
    return {key.removeprefix(start): file[key] for key in file if key.startswith(start)}


def _between(
    one: Mapping[str, Cells], other: Mapping[str, Cells], share: float
) -> dict[str, Cells]:
    return {name: values + share * (other[name] - values) for name, values in one.items()}
