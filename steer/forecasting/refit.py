"""Judges runs by a model that never had them, one checkpoint after another as if they were live."""

import math
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from steer.forecasting import dataset as datasets
from steer.forecasting import devices, model_selection
from steer.forecasting.blend.dividing import assign_folds
from steer.forecasting.dataset import TrainingRun
from steer.forecasting.forecaster import TrainingJob
from steer.forecasting.gridded import batch_size
from steer.forecasting.history import History
from steer.forecasting.model import Model
from steer.stopping import audits
from steer.stopping.audits import Audit
from steer.stopping.evaluate import first_stops
from steer.stopping.replay import JudgedStop, Outcome
from steer.study.spec import Spec


def audited(model: Model, unseen: Sequence[TrainingRun]) -> list[Audit]:
    """What stopping would have done to each run."""
    problem, rule = model.problem, model.metadata.rule
    found, size = [], batch_size(problem)
    for first in range(0, len(unseen), size):
        runs = [run.with_all_values() for run in unseen[first : first + size]]
        stops = first_stops(model.forecast, rule, problem.grid, runs)
        for run, stop in zip(runs, stops, strict=True):
            found.append(audits.of_stop(problem, stop, run.rows, run.broke))
    return found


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
