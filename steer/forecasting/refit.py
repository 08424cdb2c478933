"""Judging runs by a study that never had them: its tolerances aside, nothing is shared."""

import math
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from steer.forecasting import dataset, devices, fitting, model_selection
from steer.forecasting.dataset import TrainingRun
from steer.forecasting.examples import in_batches
from steer.forecasting.model import Model
from steer.stopping.replay import Outcome
from steer.study.record import Audit
from steer.study.spec import Spec


def checks(model: Model, unseen: Sequence[TrainingRun]) -> list[Audit]:
    if any(lesson.shelved for lesson in unseen):
        return [model.checks([one.example(model.card)], [one.broke])[0] for one in unseen]
    runs = [lesson.example(model.card) for lesson in unseen]
    return [
        check
        for batch in in_batches(np.arange(len(runs)), runs)
        for check in model.checks([runs[i] for i in batch], [unseen[i].broke for i in batch])
    ]


def outcome(model: Model, unseen: Sequence[TrainingRun], found: Sequence[Audit]) -> Outcome:
    card, errors, tolerances, left = model.card, [], [], []
    for lesson, check in zip(unseen, found, strict=True):
        misses = (check.errors.get(quantity.name) for quantity in card.quantities)
        errors.append([np.inf if miss is None else miss for miss in misses])
        tolerances.append(
            [
                check.tolerances.get(quantity.name, quantity.tolerance)
                for quantity in card.quantities
            ]
        )
        left.append((lesson.until - (check.stop_at or 0.0)) / (lesson.until - card.grid.start))
    stopped = np.array([check.stop_at is not None for check in found])
    amounts = np.array(tolerances)
    return Outcome.of(stopped, np.array(errors) / amounts, np.array(left), amounts)


def refitted(study: Path, spec: Spec, report: Callable[[float], None]) -> Outcome:
    history, material = dataset.of_study(study, spec)
    card = dataset.draft_card(spec, history, material)
    part_of = fitting.assign_folds(card, material)
    parts, seconds = int(part_of.max()) + 1, 60 * (spec.training.minutes or math.inf)
    judged: list[TrainingRun] = []
    found: list[Audit] = []
    for part in range(parts):
        known = [one for one, its in zip(material, part_of, strict=True) if its != part]
        unseen = [one for one, its in zip(material, part_of, strict=True) if its == part]
        draft = replace(dataset.draft_card(spec, history, known), quantities=card.quantities)
        with tempfile.TemporaryDirectory(prefix=".refit-", dir=study) as scratch:
            job = model_selection.Job(spec.world, Path(scratch), seconds, devices.named("auto"))
            model, _ = model_selection.train(
                draft,
                known,
                job,
                lambda s, n=part: report((n + s) / parts),  # type: ignore[misc]
            )
        if unseen := [lesson for lesson in unseen if lesson.calibrates]:
            judged += unseen
            found += checks(model, unseen)
    return outcome(model, judged, found)
