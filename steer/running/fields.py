"""A live run's fields on its mesh: stores its frames, samples them, and stores their forecast."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from adapters.fields.mesh import Frame, Mesh
from adapters.fields.rows import frame_rounding
from steer.errors import SteerError
from steer.forecasting import mesh
from steer.forecasting.mesh.sampling import OnMesh
from steer.forecasting.model_store import ModelStore
from steer.series import NO_ROWS, Growing, Series
from steer.stopping.audits import Audit
from steer.stopping.evaluate import AllowedStop
from steer.stopping.problem import RunSoFar
from steer.stopping.quantity import Quantity
from steer.study import mesh_audits
from steer.study.frames import ForecastFrame, RunFrames, fields_of
from steer.study.meshes import NOT_FLAT
from steer.study.record import Record

_EARLY = 0.99  # of the gap before it: a frame that comes sooner is not a usual one

log = logging.getLogger("steer")


class LiveFields:
    """If the disk fails, this says so once, and the solver runs on."""

    def __init__(self, study: Path, record: Record, must_be_flat: bool = False) -> None:
        self.working = True
        self.why_no_forecast = ""  # if no model can take them; they are stored all the same
        self._must_be_flat = must_be_flat
        self._fields, self._frames = fields_of(record), RunFrames.of(study, record.run)
        self._models, self._model = ModelStore(study), None if record.resumed else record.model
        self._on_mesh: OnMesh | None = None
        self._sampled = Growing()
        self._waiting: list[Frame] = []
        if not record.resumed:
            self._frames.clear()  # `steer watch` may follow a run anew

    def added_to(self, run: RunSoFar) -> RunSoFar:
        """The run with its frames so far, as its model samples them."""
        return self._on_mesh.with_frames(run, self._sampled.series) if self._on_mesh else run

    def add(self, frame: Frame, hold_back: bool = False) -> None:
        """Frames that are held back are stored only with a later one, or by `store_waiting`."""
        self._waiting.append(frame)
        if not hold_back:
            self.store_waiting()

    def store_waiting(self, until: float = np.inf) -> None:
        waiting, self._waiting = self._waiting, []
        try:
            for frame in waiting:
                if self.working and frame.time <= until:
                    self._frames.add(frame)
                    self._sample(frame)
        except (OSError, SteerError) as error:
            self.working = False
            log.warning("cannot record this run's fields (%s), so it is not stopped", error)

    def _sample(self, frame: Frame) -> None:
        if self.why_no_forecast:
            return
        try:
            if self._model:
                self._on_mesh = self._on_mesh or self._sampling_on(frame.mesh, self._model)
                self._sampled.add(self._on_mesh.sampled([frame], self._fields))
            elif self._must_be_flat and frame.mesh.flat() is None:
                raise SteerError(NOT_FLAT)
            self._must_be_flat = False  # its later frames have the same mesh
        except SteerError as error:
            self.why_no_forecast, self._on_mesh = str(error), None
            log.warning("this run's fields are recorded, but cannot be forecast: %s", error)

    def _sampling_on(self, own: Mesh, model: str) -> OnMesh:
        return mesh.restored(self._models.mesh_arrays(model)).on(own)

    def extremes(self) -> Series:
        """Each stored frame's lowest and highest value."""
        extremes = self._frames.extremes(self._fields)
        return extremes if len(extremes) else NO_ROWS

    def note_on_the_last_frame(self, end: float) -> str:
        """What to add to a resumed run's reason, if that frame comes before its end."""
        times = self._frames.times()
        if not len(times) or times[-1] >= end - frame_rounding(times):
            return ""
        return (
            f". Its last frame is at {times[-1]:g}, so its fields and their answers are of that "
            f"time, and not of {end:g}. A solver may count its write times from its restart, as "
            "OpenFOAM does: resume a run from a usual write time"
        )

    def without_frame_of_the_stop(self, rows: Series) -> Series:
        """The rows, with no means from a frame that the solver wrote early because it was stopped.

        A model has seen the means only as straight lines between the usual frames, so such a frame
        may well lie off a forecast that is right.
        """
        times = self._frames.times()
        gaps = np.diff(times)
        if len(gaps) < 2 or gaps[-1] >= _EARLY * gaps[-2]:
            return rows
        is_later = rows.times > times[-2]
        means = {name: np.where(is_later, np.nan, rows.values[name]) for name in self._fields}
        return Series(rows.times, {**rows.values, **means})

    def store_forecast(self, stop: AllowedStop) -> None:
        """In all cells. A field's band is its tolerance in the frames that the stop promises."""
        cells, on_mesh = stop.forecast.cells, self._on_mesh
        if not (cells and on_mesh):
            return
        promised: dict[float, dict[str, float]] = {}  # by time and field, the tolerance
        for quantity in () if stop.decision.prunes else stop.forecast.quantities:
            if quantity.name in self._fields:
                for time in cells.frames.times[1:][quantity.measure.promised_rows(is_field=True)]:
                    promised.setdefault(time, {})[self._fields[quantity.name]] = quantity.tolerance

        def with_promises(frame: ForecastFrame) -> ForecastFrame:
            bands = dict(frame.half_widths)
            for field, tolerance in promised.get(frame.time, {}).items():
                bands[field] = np.full_like(bands[field], tolerance)
            return replace(frame, half_widths=bands)

        try:
            frames = on_mesh.forecast_frames(cells, self._frames, self._fields)
            self._frames.write_forecast(map(with_promises, frames))
        except (OSError, SteerError) as error:
            log.warning("cannot store the forecast of this run's fields: %s", error)

    def audit(self, of_means: Audit, stated: tuple[Quantity, ...], end: float) -> Audit | None:
        """Judges the stored forecast in all cells. None if it, or a frame, could not be stored."""
        if not self.working:
            return None
        return mesh_audits.in_all_cells(of_means, stated, self._frames, self._fields, end)
