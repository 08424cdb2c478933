"""A study, for programs and for the commands."""

import contextlib
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from adapters.fields.mesh import Frame
from steer.errors import SteerError
from steer.forecasting import history as histories
from steer.forecasting import mesh, retraining, trainer
from steer.forecasting.history import History
from steer.forecasting.model_store import ModelRef, ModelStore
from steer.forecasting.prior import context
from steer.forecasting.prior.context import Lenders
from steer.forecasting.prior.forecaster import PriorForecaster
from steer.running.attached import AttachedRun
from steer.running.request import RunRequest
from steer.series import NO_ROWS, Array, Point, Series
from steer.serving.protocol import checked_address
from steer.stopping.behaviour import after_a_change
from steer.stopping.decision import Decision, Reason
from steer.stopping.evaluate import evaluate
from steer.stopping.forecast import Forecast, continued
from steer.stopping.problem import RunSoFar
from steer.stopping.rules import StopRule, choose
from steer.stopping.rules.calibrated import FEWEST_RUNS, CalibratedRule
from steer.stopping.rules.prior import FEWEST_RUNS as PRIOR_RUNS
from steer.stopping.rules.prior import PriorRule
from steer.study import cases, points, sources, spec_file
from steer.study.record import Record
from steer.study.store import Store

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from steer.campaign.single_runs import FinishedRun, SingleRuns
    from steer.forecasting.model import Model

_KEPT_RUNS = 40  # finished ones, in memory for the prior

log = logging.getLogger("steer")

Report = Callable[[float], None]


def _quietly(share: float) -> None:
    pass


def _solids(mask: ArrayLike | None) -> Array | None:
    """A checked copy of a program's mask, if it gave one."""
    if mask is None:
        return None
    with contextlib.suppress(TypeError, ValueError):
        solid = np.array(mask, float)
        if solid.ndim and np.isin(solid, (0, 1)).all():
            return solid
    raise SteerError("the mask must be an image of true or 1 in solids, and false or 0 elsewhere")


class Study:
    """One family of runs: a folder with a study.yaml. Bad input raises `SteerError`."""

    def __init__(self, folder: Path) -> None:
        self._spec_text = spec_file.read(folder)
        self.spec = spec = spec_file.parse(self._spec_text, folder / spec_file.NAME)
        self.folder = folder = folder.absolute()
        self._single_runs: dict[int, SingleRuns] = {}  # by process, since a fork can share none
        self._loaded: tuple[ModelRef, Model] | None = None
        self._reviewed: tuple[int, list[Record], Callable[[int], History]] | None = None
        self._borrowed: Lenders | None = None
        self._known_run = lru_cache(_KEPT_RUNS)(partial(context.load, folder, spec))
        self._prior: tuple[object, PriorForecaster] | None = None

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> "Study":
        return cls(Path(folder))

    def __reduce__(self) -> tuple[type["Study"], tuple[Path]]:
        """A study that is sent to another process, as by a pool of them, is opened there anew."""
        return type(self), (self.folder,)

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
        an image that is true in solids. Trains first if the study is due for a model.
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
            raise SteerError(
                "only a world model of images draws samples; set `surrogate: world`, and give "
                "the quantities no `field`"
            )
        return forecaster.samples(run, count)

    def run(
        self,
        point: Mapping[str, object],
        *,
        shadow: bool = False,
        same_case: bool = False,
        server: str | None = None,
    ) -> "FinishedRun":
        """One run of solver.command, stopped when it can be. Several threads may call this at once.

        A solver that fails raises nothing here: its run has the status `failed`.
        """
        from steer.campaign.single_runs import SingleRuns

        address = checked_address(server) if server else None
        request = RunRequest(points.checked(self.spec, point), shadow, address, same_case)
        new = SingleRuns(self.folder, self.spec, self._spec_text)
        return self._single_runs.setdefault(os.getpid(), new).run(request)

    def attach(
        self,
        point: Mapping[str, object],
        *,
        mask: ArrayLike | None = None,
        shadow: bool = False,
        server: str | None = None,
    ) -> AttachedRun:
        """A run of a solver written in Python, for a `with` block. `mask` is as in `forecast`."""
        address = checked_address(server) if server else None
        request = RunRequest(points.checked(self.spec, point), shadow, address, wait=True)
        return AttachedRun(self.folder, self.spec, request, _solids(mask))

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
        frames: Sequence[Frame] = (),
    ) -> Forecast:
        """`forecast`, for rows that have been checked. `block` is theirs in the solver's log."""
        history = self._history_to_forecast_by(rows)
        model = self._model_to_forecast_by(history, rows, report)
        start = model.metadata.problem.grid.start if model else history.start
        if not history.usable and len(rows):
            start = float(rows.times[0])
        run = self.spec.new_run(point, start)
        if run.end <= run.start:
            raise SteerError(f"the end, {run.end:g}, is not after the runs' start; mend its value")
        run = replace(
            run, rows=rows, mask=mask, block=block, last_block=history.last_block or block
        )
        experience = history.experience_with(model)
        if (block or 1) > 1 and experience.whole_runs < PRIOR_RUNS:
            earliest = after_a_change(run.start, rows.times[-1], run.end)  # it may be just now
            run = replace(run, earliest=max(run.earliest, earliest))
        rule: StopRule
        if model and frames:
            sampling = mesh.restored(ModelStore(self.folder).mesh_arrays(model.name))
            on_mesh = sampling.on(frames[0].mesh)
            run = on_mesh.with_frames(run, on_mesh.sampled(frames, self.spec.fields))
        if model:
            (forecast,), rule = self._load(model).forecast([run]), CalibratedRule(experience)
        else:
            (forecast,), rule = self._prior_for(history, run).forecast([run]), choose(experience)
        decision = evaluate(rule, run, forecast)
        if not len(rows) and rule.warm_up() and not choose(experience).warm_up():
            decision = Decision(Reason.TOO_FEW_ROWS)  # the model lacks runs, but the prior does not
        return continued(forecast, decision, rows.numbers())

    def model(self, report: Report = _quietly) -> ModelRef:
        """The current model, trained now if there is none or many runs have come since."""
        models, history = ModelStore(self.folder), self.history()
        current = models.current(self.spec, history.case)
        if current is None or not history.underlies(current):
            return self.train(report=report)
        is_behind = self.spec.training.automatic and retraining.outdated(history, current)
        return self.train(report=report) if is_behind and not models.lease.held() else current

    def history(self) -> History:
        """Of the study's main case."""
        records, review = self._review()
        return histories.main(map(review, cases.by_case(records) or [1]))

    def _review(self) -> tuple[list[Record], Callable[[int], History]]:
        """Runs are read again only if there are new ones, or some were live."""
        store = Store(self.folder)
        stamp = store.folder.stat().st_mtime_ns if store.folder.exists() else 0
        if self._reviewed and self._reviewed[0] == stamp:
            return self._reviewed[1:]
        records = store.records()
        review = cache(partial(histories.review_case, self.spec, records))
        live = any(record.status == "running" for record in records)
        self._reviewed = None if live else (stamp, records, review)
        self._known_run.cache_clear()
        self._prior = None
        return records, review

    def _history_to_forecast_by(self, rows: Series) -> History:
        """That of the latest case with a finished run or, where a model is needed, the main one."""
        if not self.spec.stopping.prior or not len(rows) or rows.has_fields or self.spec.fields:
            return self.history()
        records, review = self._review()
        finished = (one for one in map(review, cases.by_case(records)) if one.whole)
        return next(finished, None) or self.history()

    def _model_to_forecast_by(
        self, history: History, rows: Series, report: Report
    ) -> ModelRef | None:
        """None where the prior forecasts, as it would for a live run."""
        has_no_prior = not self.spec.stopping.prior or self.spec.fields
        if has_no_prior or not (len(rows) or history.experience.prior):
            return self.model(report)
        if len(history.whole) < FEWEST_RUNS or history.case != self.history().case:
            return None
        if not len(rows) or rows.has_fields:
            return self.model(report)
        model = ModelStore(self.folder).current(self.spec, history.case)
        if self.spec.training.automatic and retraining.due(history, model):
            model = self.model(report)
        if isinstance(history.rule(model), PriorRule):
            return None
        return model if model and history.underlies(model) else self.model(report)

    def _prior_for(self, history: History, run: RunSoFar) -> PriorForecaster:
        """It is kept for the next question about the same run."""
        records, review = self._review()
        subject = history.case, run.point, run.start
        if self._prior is None or self._prior[0] != subject:
            if self._borrowed is None:
                self._borrowed = context.borrowed_studies(self.folder, self.spec)
            lenders = [*context.other_cases(records, history.case, review), *self._borrowed]
            problem = replace(history, start=run.start).problem(run.point)
            refs = context.nearest(problem, run.point, run.end, history, lenders)
            known = (self._known_run(problem.quantities, ref) for ref in refs)
            self._prior = (
                subject,
                PriorForecaster(problem, [*filter(None, known)], history.experience),
            )
        return self._prior[1]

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
        return RunSoFar(checked, rows, self.spec.end(checked), _solids(mask))

    def _load(self, model: ModelRef) -> "Model":
        from steer.forecasting.model import Model  # torch takes seconds to import

        if self._loaded is None or self._loaded[0] != model:
            self._loaded = model, Model.restore(*ModelStore(self.folder).load(model.name))
        return self._loaded[1]
