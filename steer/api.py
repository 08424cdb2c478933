"""A study, for programs and for the commands."""

import contextlib
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from steer.errors import SteerError
from steer.forecasting import history as histories
from steer.forecasting import retraining, trainer
from steer.forecasting.history import History
from steer.forecasting.model_store import ModelRef, ModelStore
from steer.running.attached import AttachedRun
from steer.running.request import RunRequest
from steer.series import NO_ROWS, Array, Point, Series
from steer.serving.protocol import checked_address
from steer.stopping.evaluate import evaluate
from steer.stopping.forecast import Forecast, continued
from steer.stopping.problem import RunSoFar
from steer.study import points, sources, spec_file
from steer.study.spec import Spec
from steer.study.store import Store

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from steer.forecasting.model import Model

log = logging.getLogger("steer")

Report = Callable[[float], None]


def _quietly(share: float) -> None:
    pass


def _solids(mask: ArrayLike) -> Array:
    with contextlib.suppress(TypeError, ValueError):
        solid = np.asarray(mask, float)
        if np.isin(solid, (0, 1)).all():
            return solid
    raise SteerError("the mask must be an image of true or 1 in solids, and false or 0 elsewhere")


class Study:
    """One family of runs: a folder with a study.yaml. Bad input raises `SteerError`."""

    def __init__(self, folder: Path, spec: Spec) -> None:
        self.folder, self.spec = folder, spec
        self._loaded: tuple[ModelRef, Model] | None = None
        self._reviewed: tuple[int, History] | None = None

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> "Study":
        return cls(Path(folder).absolute(), spec_file.load(Path(folder)))

    def train(
        self, minutes: float | None = None, report: Report = _quietly, device: str = "auto"
    ) -> ModelRef:
        """Fit and calibrate now. `report` hears the share that is done."""
        return trainer.train(self.folder, self.spec, minutes, report, device)

    def forecast(
        self,
        point: Mapping[str, object],
        times: ArrayLike | None = None,
        values: Mapping[str, ArrayLike] | None = None,
        *,
        mask: ArrayLike | None = None,
    ) -> Forecast:
        """The rest of a run from its rows so far or, with none, a whole run.

        Each quantity's values have time first. `mask` is the run's geometry, for a world model:
        an image that is true in solids. Trains first if there is no model.
        """
        run = self._run_so_far(point, times, values, mask)
        return self.forecast_rows(run.point, run.rows, mask=run.mask)

    def samples(
        self,
        point: Mapping[str, object],
        times: ArrayLike | None = None,
        values: Mapping[str, ArrayLike] | None = None,
        *,
        mask: ArrayLike | None = None,
        count: int = 19,
    ) -> list[Series]:
        """Ways that the run may go on, eddies and all, from a world model."""
        from steer.forecasting.world.forecaster import MOST_SAMPLES, WorldModel

        run = self._run_so_far(point, times, values, mask)
        if not 2 <= count <= MOST_SAMPLES:
            raise SteerError(f"count is {count}; ask for 2 to {MOST_SAMPLES} samples")
        forecaster = self._load(self.model()).forecaster
        if not isinstance(forecaster, WorldModel):
            raise SteerError("only a world model draws samples; set `surrogate: world`")
        return forecaster.samples(run, count)

    def attach(
        self, point: Mapping[str, object], *, shadow: bool = False, server: str | None = None
    ) -> AttachedRun:
        """A run of a solver written in Python, for a `with` block."""
        address = checked_address(server) if server else None
        request = RunRequest(points.checked(self.spec, point), shadow, address, wait=True)
        return AttachedRun(self.folder, self.spec, request)

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each run: its status, parameters and answers."""
        from steer.study.io import notebook

        return notebook.to_pandas(self.folder, self.spec)

    def to_xarray(
        self, runs: Sequence[str] | None = None, times: ArrayLike | None = None
    ) -> "xr.Dataset":
        """Each quantity by run and time. `source` tells simulated rows from forecast ones."""
        from steer.study.io import notebook

        return notebook.to_xarray(self.folder, self.spec, runs, times)

    def forecast_rows(
        self,
        point: Point,
        rows: Series,
        block: int | None = None,
        report: Report = _quietly,
        mask: Array | None = None,
    ) -> Forecast:
        """`forecast`, for rows that have been checked. `block` is theirs in the solver's log."""
        model, history = self.model(report), self.history()
        run = self.spec.new_run(point, model.metadata.problem.grid.start)
        if run.end <= run.start:
            raise SteerError(f"the end, {run.end:g}, is not after the runs' start; mend its value")
        run = replace(
            run, rows=rows, mask=mask, block=block, last_block=history.last_block or block
        )
        (forecast,) = self._load(model).forecast([run])
        return continued(forecast, evaluate(history.rule(model), run, forecast), rows.numbers())

    def model(self, report: Report = _quietly) -> ModelRef:
        """The current model, trained now if there is none or many runs have come since."""
        models, history = ModelStore(self.folder), self.history()
        current = models.current(self.spec, history.case)
        if current is None or not history.underlies(current):
            return self.train(report=report)
        is_behind = self.spec.training.automatic and retraining.outdated(history, current)
        return self.train(report=report) if is_behind and not models.lease.held() else current

    def history(self) -> History:
        """Runs are read again only if there are new ones, or some were live."""
        store = Store(self.folder)
        stamp = store.folder.stat().st_mtime_ns if store.folder.exists() else 0
        if self._reviewed and self._reviewed[0] == stamp:
            return self._reviewed[1]
        records = store.records()
        history = histories.review(self.spec, records)
        live = any(record.status == "running" for record in records)
        self._reviewed = None if live else (stamp, history)
        return history

    def _run_so_far(
        self,
        point: Mapping[str, object],
        times: ArrayLike | None,
        values: Mapping[str, ArrayLike] | None,
        mask: ArrayLike | None,
    ) -> RunSoFar:
        checked = points.checked(self.spec, point)
        if (times is None) != (values is None):
            raise SteerError("give both the times and the values so far, or neither")
        rows = NO_ROWS if times is None else sources.given(self.spec, times, values or {})
        return RunSoFar(
            checked, rows, self.spec.end(checked), None if mask is None else _solids(mask)
        )

    def _load(self, model: ModelRef) -> "Model":
        from steer.forecasting.model import Model  # torch takes seconds to import

        if self._loaded is None or self._loaded[0] != model:
            self._loaded = model, Model.restore(*ModelStore(self.folder).load(model.name))
        return self._loaded[1]
