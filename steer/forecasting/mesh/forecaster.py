"""The forecaster of a study with fields on a mesh: one for its rows, and one for its cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec
import numpy as np
import torch

from steer.errors import SteerError
from steer.forecasting.blend.forecaster import Blend
from steer.forecasting.forecaster import Forecaster, RawForecast
from steer.forecasting.gridded import GriddedRun
from steer.forecasting.mesh.sampling import VECTOR_OR_SCALAR, Sampling
from steer.forecasting.model_store import MESH, Arrays, under
from steer.forecasting.world.forecaster import WorldModel
from steer.series import Array, Series, flat, interpolate
from steer.stopping.domain import Positions
from steer.stopping.forecast import CellForecast
from steer.stopping.problem import Problem, RunSoFar
from steer.stopping.quantity import Quantity
from steer.study.frames import frames_seen

UNKNOWN = 1e3  # in tolerances: the error that is expected of a field with too few frames
_WIDER_GAP = 1.5  # times the widest gap between the frames of any finished run
_OF_CELLS: dict[str, type[Forecaster]] = {one.kind: one for one in (Blend, WorldModel)}


@dataclass(frozen=True)
class MeshSettings:
    """What a `MeshForecaster` was built with."""

    rows: dict[str, Any]  # the settings of each forecaster
    cells: dict[str, Any]
    cell_kind: str
    cell_problem: Problem
    widest_gap: float  # before or between a finished run's frames, as a share of its length


@dataclass(frozen=True)
class MeshForecaster(Forecaster):
    """Forecasts the rows, with each field's mean, and apart from them a sample of the fields.

    The two keep their own times. A field is as uncertain as the worse of its two forecasts.
    """

    kind = "mesh"

    problem: Problem
    rows: Blend
    cells: Forecaster  # a blend of some cells, or a world model of images
    widest_gap: float  # as in `MeshSettings`
    bands: Array  # the cells' checkpoint, field: from a spread to a band
    sampling: Sampling | None = None  # after a training; a run takes it from the model's own file

    @classmethod
    def needs_a_gpu(cls, settings: dict[str, Any]) -> bool:
        return _OF_CELLS[settings["cell_kind"]].needs_a_gpu(settings["cells"])

    def forecast(self, runs: Sequence[GriddedRun]) -> list[RawForecast]:
        found = self.rows.forecast(runs)
        framed = {n: frames for n, run in enumerate(runs) if (frames := self._with_frames(run))}
        of_cells = self.cells.forecast(list(framed.values())) if framed else []
        for (number, frames), cells in zip(framed.items(), of_cells, strict=True):
            found[number] = self._with_cells(found[number], frames, cells)
        for number in set(range(len(runs))) - framed.keys():
            quantities = zip(self.problem.quantities, found[number].expected_errors, strict=True)
            names = self.cells.problem.shapes
            expected = tuple(UNKNOWN if one.name in names else error for one, error in quantities)
            found[number] = replace(found[number], expected_errors=expected)
        return found

    def _with_frames(self, run: GriddedRun) -> GriddedRun | None:
        """The frames that the run had at its checkpoint, unless they are too few to go by."""
        if not (run.frames and run.seen[-1]):
            return None
        frames, end = run.frames.numbers(), float(run.times[-1])
        frames = frames[: frames_seen(frames.times, run.rows.times[run.seen[-1] - 1])]
        if widest_gap(frames.times, self.problem.grid.start, end) > _WIDER_GAP * self.widest_gap:
            return None
        shapes = {name: values.shape[1:] for name, values in frames.values.items()}
        if shapes != self.cells.problem.shapes:
            raise SteerError(VECTOR_OR_SCALAR)
        cache = run.cache.setdefault(self.kind, {})
        of_frames = RunSoFar(run.point, frames, end, run.mask, cache=cache)
        gridded = GriddedRun.of(self.cells.problem, of_frames)
        return gridded if gridded.checkpoint else None

    def _with_cells(self, rows: RawForecast, run: GriddedRun, cells: RawForecast) -> RawForecast:
        frames, sizes, bands = from_its_last_frame(run, cells), {}, {}
        names = (quantity.name for quantity in self.problem.quantities)
        expected = dict(zip(names, rows.expected_errors, strict=True))
        for number, quantity in enumerate(self.cells.problem.quantities):
            name = quantity.name
            sizes[name] = answer_size(quantity, run, frames)
            of_mean = expected[name] * quantity.tolerance / quantity.for_size(sizes[name]).tolerance
            expected[name] = max(cells.expected_errors[number], of_mean)
            spread = interpolate(frames.times, cells.rest.times, flat(cells.spread[name]))
            bands[name] = self.bands[run.checkpoint, number] * spread
            bands[name][0] = 0
        return replace(
            rows,
            expected_errors=tuple(expected.values()),
            sizes=sizes,
            cells=CellForecast(frames, bands),
        )

    def positions(self, runs: Sequence[GriddedRun]) -> Positions:
        return replace(self.rows.positions(runs), solids=self.cells.solids(runs))

    def settings(self) -> dict[str, Any]:
        rows, cells = self.rows.settings(), self.cells.settings()
        settings = MeshSettings(rows, cells, self.cells.kind, self.cells.problem, self.widest_gap)
        return dict(msgspec.to_builtins(settings))

    def parts(self) -> dict[str, Arrays]:
        parts: dict[str, Arrays] = {"cell_bands": {"factors": self.bands}}
        for group, forecaster in (("rows", self.rows), ("cells", self.cells)):
            parts |= {f"{group}/{name}": part for name, part in forecaster.parts().items()}
        return parts | ({MESH: self.sampling.arrays()} if self.sampling else {})

    @classmethod
    def restore(
        cls, problem: Problem, settings: dict[str, Any], arrays: Arrays, device: torch.device
    ) -> Self:
        own = msgspec.convert(settings, MeshSettings)
        of_rows = rows_problem(problem, tuple(own.cell_problem.shapes))
        rows = Blend.restore(of_rows, own.rows, under("rows", arrays), device)
        kind = _OF_CELLS[own.cell_kind]
        cells = kind.restore(own.cell_problem, own.cells, under("cells", arrays), device)
        return cls(problem, rows, cells, own.widest_gap, arrays["cell_bands/factors"])


def rows_problem(problem: Problem, fields: tuple[str, ...]) -> Problem:
    """A field's mean gets a typical run's tolerance, since its own size says nothing of that."""
    quantities = (
        msgspec.structs.replace(one, of_value=0.0) if one.name in fields else one
        for one in problem.quantities
    )
    return replace(problem, quantities=tuple(quantities))


def widest_gap(frame_times: Array, start: float, end: float) -> float:
    """Before or between a run's frames, as a share of its length; 1 if it has none."""
    gaps = np.diff(frame_times, prepend=start) if len(frame_times) else np.array([end - start])
    return float(gaps.max() / (end - start))


def from_its_last_frame(run: GriddedRun, forecast: RawForecast) -> Series:
    """The frame that a forecast of the cells was made from, and then that forecast."""
    last = run.rows[run.seen[-1] - 1 : run.seen[-1]]
    return _joined(last, forecast.rest[forecast.rest.times > last.times[0]])


def answer_size(field: Quantity, run: GriddedRun, frames: Series) -> float:
    """What `% of value` is a share of, by the sample of a run and of its forecast."""
    whole = _joined(run.rows[: run.seen[-1] - 1], frames)
    values = whole.values[field.name]
    is_vector = values.ndim > 2 and values.shape[-1] > 1
    sizes = flat(np.linalg.norm(values, axis=-1) if is_vector else values)
    return float(field.answer_size(whole.times, np.column_stack([sizes.min(1), sizes.max(1)])))


def _joined(first: Series, second: Series) -> Series:
    values = {
        name: np.concatenate([one, second.values[name]]) for name, one in first.values.items()
    }
    return Series(np.concatenate([first.times, second.times]), values)
