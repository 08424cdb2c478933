"""Judging runs by a study that never had them: its tolerances aside, nothing is shared."""

import math
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from steer.learning import choosing, devices, fitting, lessons
from steer.learning.examples import in_batches
from steer.learning.lessons import Lesson
from steer.learning.model import Model
from steer.stopping.replay import Outcome
from steer.study.record import Check
from steer.study.spec import Spec


def checks(model: Model, unseen: Sequence[Lesson]) -> list[Check]:
    if any(lesson.shelved for lesson in unseen):
        return [model.checks([one.example(model.card)], [one.broke])[0] for one in unseen]
    runs = [lesson.example(model.card) for lesson in unseen]
    return [
        check
        for batch in in_batches(np.arange(len(runs)), runs)
        for check in model.checks([runs[i] for i in batch], [unseen[i].broke for i in batch])
    ]


def outcome(model: Model, unseen: Sequence[Lesson], found: Sequence[Check]) -> Outcome:
    card, errors, tolerances, left = model.card, [], [], []
    for lesson, check in zip(unseen, found, strict=True):
        misses = (check.errors.get(goal.name) for goal in card.goals)
        errors.append([np.inf if miss is None else miss for miss in misses])
        tolerances.append([check.tolerances.get(goal.name, goal.tolerance) for goal in card.goals])
        left.append((lesson.until - (check.stop_at or 0.0)) / (lesson.until - card.grid.start))
    stopped = np.array([check.stop_at is not None for check in found])
    amounts = np.array(tolerances)
    return Outcome.of(stopped, np.array(errors) / amounts, np.array(left), amounts)


def refitted(study: Path, spec: Spec, report: Callable[[float], None]) -> Outcome:
    history, material = lessons.of_study(study, spec)
    card = lessons.draft_card(spec, history, material)
    part_of = fitting.assign_folds(card, material)
    parts, seconds = int(part_of.max()) + 1, 60 * (spec.training.minutes or math.inf)
    judged: list[Lesson] = []
    found: list[Check] = []
    for part in range(parts):
        known = [one for one, its in zip(material, part_of, strict=True) if its != part]
        unseen = [one for one, its in zip(material, part_of, strict=True) if its == part]
        draft = replace(lessons.draft_card(spec, history, known), goals=card.goals)
        with tempfile.TemporaryDirectory(prefix=".refit-", dir=study) as scratch:
            job = choosing.Job(spec.world, Path(scratch), seconds, devices.named("auto"))
            model, _ = choosing.train(draft, known, job, lambda s, n=part: report((n + s) / parts))  # type: ignore[misc]
        if unseen := [lesson for lesson in unseen if lesson.calibrates]:
            judged += unseen
            found += checks(model, unseen)
    return outcome(model, judged, found)
