"""From a run's mesh to the values that a model forecasts, and from those back to all cells.

Nothing here imports torch: it runs beside the solver.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from adapters.fields.mesh import Cells, Frame, Mesh
from steer.forecasting.model_store import Arrays
from steer.series import Array, Series
from steer.stopping.forecast import CellForecast
from steer.stopping.problem import RunSoFar
from steer.study.frames import ForecastFrame, RunFrames

Run = TypeVar("Run", bound=RunSoFar)
Some = NDArray[np.int64] | slice  # cells

EVERY = slice(None)
VECTOR_OR_SCALAR = "a field is a vector in this run and a scalar in others, or the reverse"


class OnMesh(ABC):
    """A model's sampling, for the runs on one mesh. Fields go by their quantities' names."""

    mesh: Mesh
    solids: Array | None = None  # 1 where there is no mesh, if the sample is an image

    @abstractmethod
    def sample(self, name: str, values: Cells) -> Array:
        """What the model is given of one frame."""

    @abstractmethod
    def changes(self, name: str, sampled: Array) -> Iterator[Cells]:
        """Changes in the sample (time first), as changes in all cells."""

    @abstractmethod
    def half_widths(self, name: str, band: Array, cells: Some = EVERY) -> Cells:
        """One time of a forecast's band, in these cells."""

    def sampled(self, frames: Sequence[Frame], fields: Mapping[str, str]) -> Series:
        """The frames' samples. `fields` gives each quantity's field."""
        values = {
            name: np.array([self.sample(name, frame.values[field]) for frame in frames])
            for name, field in fields.items()
        }
        return Series(np.array([frame.time for frame in frames]), values)

    def with_frames(self, run: Run, sampled: Series) -> Run:
        """The run as its model is to be asked about it."""
        return replace(run, frames=sampled, mask=self.solids)

    def forecast_frames(
        self, forecast: CellForecast, frames: RunFrames, fields: Mapping[str, str]
    ) -> Iterator[ForecastFrame]:
        """The run's own frame that the forecast starts from, with the forecast's changes added."""
        sampled = forecast.frames
        starts = {name: frames.values(sampled.times[0], field) for name, field in fields.items()}
        changes = {name: self.changes(name, v - v[0]) for name, v in sampled.values.items()}
        for row, time in enumerate(sampled.times.tolist()):
            values = {field: starts[name] + next(changes[name]) for name, field in fields.items()}
            bands = {f: self.half_widths(n, forecast.band[n][row]) for n, f in fields.items()}
            yield ForecastFrame(time, values, bands)


class Sampling(ABC):
    """How one model takes the fields of any run."""

    @abstractmethod
    def on(self, mesh: Mesh) -> OnMesh:
        """Raises `SteerError` if the model cannot take fields on this mesh."""

    @abstractmethod
    def arrays(self) -> Arrays:
        """To be stored with the model. `restored`, in this package, undoes it."""
