"""A model: a forecaster, with all that its calibration gave. Importing this imports torch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from steer.forecasting.blend.forecaster import Blend
from steer.forecasting.forecaster import Forecaster, RawForecast
from steer.forecasting.gridded import GriddedRun, batch_size
from steer.forecasting.mesh.forecaster import MeshForecaster
from steer.forecasting.model_store import TABLE, Arrays, ModelMetadata, under
from steer.forecasting.world.forecaster import WorldModel
from steer.series import Array, flat, joined
from steer.stopping.calibration import CalibrationTable
from steer.stopping.decision import Reason
from steer.stopping.domain import Domain
from steer.stopping.forecast import CheckpointForecast
from steer.stopping.problem import Problem, RunSoFar
from surrogates.device import CPU, one_thread, pick

FORECASTERS: dict[str, type[Forecaster]] = {
    one.kind: one for one in (Blend, MeshForecaster, WorldModel)
}


def needs_a_gpu(metadata: ModelMetadata) -> bool:
    return FORECASTERS[metadata.forecaster].needs_a_gpu(metadata.settings)


@dataclass(frozen=True)
class Bands:
    """What a forecaster's own estimates are multiplied by to cover the truth."""

    band: Array  # checkpoint: from its spread to a band
    margin: Array  # checkpoint, quantity: from its expected error to the margin of an answer


@dataclass(frozen=True)
class Model:
    """Gives calibrated forecasts. Whether to stop on one is for `evaluate` to say."""

    metadata: ModelMetadata
    forecaster: Forecaster
    bands: Bands
    domain: Domain
    table: CalibrationTable

    @property
    def problem(self) -> Problem:
        return self.metadata.problem

    def forecast(self, runs: Sequence[RunSoFar]) -> list[CheckpointForecast]:
        """Each at the latest checkpoint that its rows have passed. They are forecast together."""
        size = batch_size(self.problem)
        batches = (runs[first : first + size] for first in range(0, len(runs), size))
        with one_thread():
            return [forecast for batch in batches for forecast in self._together(batch)]

    def _together(self, runs: Sequence[RunSoFar]) -> Iterator[CheckpointForecast]:
        batch = [GriddedRun.of(self.problem, run) for run in runs]
        checkpoints = np.array([run.checkpoint for run in batch])
        positions = self.forecaster.positions(batch)
        outside = self.domain.outside(positions, checkpoints, self.problem.grid.lengths)
        return map(self._calibrated, batch, self.forecaster.forecast(batch), outside)

    def _calibrated(
        self, run: GriddedRun, raw: RawForecast, out_of_domain: Reason | None
    ) -> CheckpointForecast:
        checkpoint, simulated = run.checkpoint, run.rows[: run.seen[-1]]
        ahead = raw.rest[raw.rest.times > simulated.times.max(initial=-np.inf)]
        quantities, bands, margins = [], {}, {}
        for number, usual in enumerate(self.problem.quantities):
            name = usual.name
            whole = joined(
                simulated.times, flat(simulated.values[name]), ahead.times, flat(ahead.values[name])
            )
            if name in raw.answers:
                quantity = usual.for_answer(raw.answers[name], whole[0])
            elif name in raw.sizes:
                quantity = usual.for_size(raw.sizes[name])
            else:
                quantity = usual.for_run(*whole)
            bands[name] = self.bands.band[checkpoint] * raw.spread[name]
            if quantity.measure.is_last_row and not self.problem.shapes[name]:
                margins[name] = float(bands[name][-1])  # the answer is the curve's last value
            else:
                expected = raw.expected_errors[number] * quantity.tolerance
                margins[name] = float(self.bands.margin[checkpoint, number] * expected)
            quantities.append(quantity)
        return CheckpointForecast(
            checkpoint,
            tuple(quantities),
            raw.expected_errors,
            out_of_domain,
            raw.rest,
            bands,
            margins,
            raw.answers,
            cells=raw.cells,
        )

    def arrays(self) -> Arrays:
        parts: dict[str, Arrays] = {
            "bands": vars(self.bands),
            "domain": vars(self.domain),
            TABLE: vars(self.table),
        }
        groups = (parts | self.forecaster.parts()).items()
        return {f"{group}/{key}": array for group, part in groups for key, array in part.items()}

    @classmethod
    def restore(
        cls, metadata: ModelMetadata, arrays: Arrays, device: torch.device | None = None
    ) -> Self:
        """With no device named it looks for a GPU only if it needs one, since solvers may too."""
        kind = FORECASTERS[metadata.forecaster]
        device = device or (pick("auto") if needs_a_gpu(metadata) else CPU)
        return cls(
            metadata,
            kind.restore(metadata.problem, metadata.settings, arrays, device),
            Bands(**under("bands", arrays)),
            Domain(**under("domain", arrays)),
            CalibrationTable(**under(TABLE, arrays)),
        )
