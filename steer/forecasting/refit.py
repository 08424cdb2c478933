"""Judges runs by a model that never had them, one checkpoint after another as if they were live."""

import math
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from steer.forecasting import dataset as datasets
from steer.forecasting import devices, model_selection
from steer.forecasting.blend.dividing import assign_folds
from steer.forecasting.dataset import TrainingRun
from steer.forecasting.forecaster import TrainingJob
from steer.forecasting.gridded import batch_size
from steer.forecasting.history import History
from steer.forecasting.mesh.forecaster import MeshForecaster
from steer.forecasting.mesh.training import sampled
from steer.forecasting.model import Model
from steer.stopping import audits
from steer.stopping.audits import Audit
from steer.stopping.evaluate import first_stops
from steer.stopping.replay import JudgedStop, Outcome
from steer.study.frames import RunFrames
from steer.study.mesh_audits import in_all_cells
from steer.study.spec import Spec


def audited(model: Model, unseen: Sequence[TrainingRun]) -> list[Audit]:
    """What stopping would have done to each run."""
    problem, rule = model.problem, model.metadata.rule
    if isinstance(model.forecaster, MeshForecaster):
        return [_audited_on_its_mesh(model, model.forecaster, run) for run in unseen]
    found, size = [], batch_size(problem)
    for first in range(0, len(unseen), size):
        runs = [run.with_all_values() for run in unseen[first : first + size]]
        stops = first_stops(model.forecast, rule, problem.grid, runs)
        for run, stop in zip(runs, stops, strict=True):
            found.append(audits.of_stop(problem, stop, run.rows, run.broke))
    return found


def _audited_on_its_mesh(model: Model, forecaster: MeshForecaster, run: TrainingRun) -> Audit:
    """As a live audit does it, with the forecast of its fields in a folder of its own."""
    assert forecaster.sampling
    stored = run.on_disk
    on_mesh = forecaster.sampling.on(stored.frames.mesh())
    run = on_mesh.with_frames(run, sampled(on_mesh, stored))
    (stop,) = first_stops(model.forecast, model.metadata.rule, model.problem.grid, [run])
    audit = audits.of_stop(model.problem, stop, run.rows, run.broke)
    if not (stop and stop.forecast.cells) or audit.stop_at is None:
        return audit
    with tempfile.TemporaryDirectory() as scratch:
        frames = RunFrames(stored.frames.folder, stored.frames.meshes, Path(scratch, "forecast"))
        frames.write_forecast(on_mesh.forecast_frames(stop.forecast.cells, frames, stored.fields))
        judged = in_all_cells(audit, stop.forecast.quantities, frames, stored.fields, run.end)
    assert judged
    return msgspec.structs.replace(judged, stop_at=float(run.heard_at(np.array([stop.time]))[0]))


def outcome(model: Model, unseen: Sequence[TrainingRun]) -> Outcome:
    return Outcome.of(model.problem.quantities, _judged_stops(model, unseen))


def _judged_stops(model: Model, unseen: Sequence[TrainingRun]) -> list[JudgedStop | None]:
    stops: list[JudgedStop | None] = []
    for run, audit in zip(unseen, audited(model, unseen), strict=True):
        if audit.stop_at is None:
            stops.append(None)
        else:
            saved = (run.until - audit.stop_at) / (run.until - model.problem.grid.start)
            stops.append(JudgedStop.of_audit(audit, saved))
    return stops


def refitted(study: Path, spec: Spec, history: History, report: Callable[[float], None]) -> Outcome:
    """Each fifth of the runs, by a whole new model of the rest. Only the tolerances are shared."""
    dataset = datasets.of_study(study, spec, history)
    quantities, part_of = dataset.problem.quantities, assign_folds(dataset)
    parts = int(part_of.max()) + 1

    def judged(part: int) -> list[JudgedStop | None]:
        known = [run for run, its in zip(dataset.runs, part_of, strict=True) if its != part]
        unseen = [run for run, its in zip(dataset.runs, part_of, strict=True) if its == part]
        problem = replace(datasets.problem_of(spec, history.start, known), quantities=quantities)
        with tempfile.TemporaryDirectory(prefix=".refit-", dir=study) as scratch:
            job = TrainingJob(
                spec.surrogate,
                spec.world,
                Path(scratch),
                60 * (spec.training.minutes or math.inf),
                devices.named("auto"),
                lambda share: report((part + share) / parts),
            )
            model = model_selection.train(replace(dataset, problem=problem, runs=known), job)
        return _judged_stops(model, [run for run in unseen if run.calibrates])

    return Outcome.of(quantities, [stop for part in range(parts) for stop in judged(part)])
