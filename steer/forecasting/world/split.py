"""Which runs a world model learns from, and which it is tried on. No run is in both."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from steer.errors import SteerError
from steer.forecasting.dataset import TrainingRun
from steer.forecasting.metadata import ModelMetadata
from steer.forecasting.world.scenes import design_of
from steer.stopping.calibration import runs_needed

MOST_HELD = 100  # unless the risk needs more: trying a run takes seconds
_VALIDATION = 2  # whole runs


@dataclass(frozen=True)
class Split:
    training: list[TrainingRun]
    validation: list[TrainingRun]  # decides whether sharpening is kept
    held: list[TrainingRun]


def split(card: ModelMetadata, lessons: Sequence[TrainingRun]) -> Split:
    """At random. Until there are enough runs to stop any, a few are held out, for the bands."""
    design = design_of(card)
    whole = np.array([lesson.whole for lesson in lessons])
    if card.can_stop:
        fit = np.array([lesson.calibrates for lesson in lessons])
        wanted = _calibrating(int(fit.sum()), runs_needed(card.risk))
    else:
        fit, wanted = whole, max(int(whole.sum()) // 6, 2)
    groups = _groups(card, lessons)
    out = _drawn(groups, fit, wanted)
    if 2 * (whole & ~out).sum() < whole.sum() - wanted:  # a few points, each run many times
        groups = np.arange(len(lessons))
        out = _drawn(groups, fit, wanted)
    if not (out & fit & whole).any():  # all that were drawn had failed, and bands need a whole one
        out |= _drawn(groups, whole, 1)
        fit = fit | whole
    if not (left := whole & ~out).any():
        raise SteerError(
            "so many runs failed that none is left for the world model to learn from; "
            "add runs that reach time.end"
        )
    aside = _drawn(groups, left, _VALIDATION * design.sharpen)
    aside &= bool((left & ~aside).any())

    def those(chosen: NDArray[np.bool_]) -> list[TrainingRun]:
        return [lessons[index] for index in np.flatnonzero(chosen).tolist()]

    sound = np.array([not lesson.broke for lesson in lessons])
    return Split(those(sound & ~out & ~aside), those(aside & whole), those(out & fit))


def _calibrating(runs: int, needed: int) -> int:
    """A replay judges each run by the others, and so gets one more as soon as it can be spared."""
    return max(needed, min(runs // 2, needed + 1), min(runs // 4, MOST_HELD))


def _groups(card: ModelMetadata, lessons: Sequence[TrainingRun]) -> NDArray[np.int64]:
    """A model that saw a run has as good as seen its repeats, and its mirror image."""
    numbers: dict[tuple[float, ...], int] = {}
    mirror, groups = design_of(card).mirror, []
    for lesson in lessons:
        point = card.coordinates(lesson.point)
        images = [point, mirror.point(point)] if mirror else [point]
        key = min(tuple(image.round(6)) for image in images)
        groups.append(numbers.setdefault(key, len(numbers)))
    return np.array(groups)


def _drawn(groups: NDArray[np.int64], fit: NDArray[np.bool_], wanted: int) -> NDArray[np.bool_]:
    """Whole groups, until they have so many fit runs."""
    order = np.random.default_rng(0).permutation(np.unique(groups[fit]))
    counts = np.bincount(groups[fit])[order]
    return np.isin(groups, order[np.cumsum(counts) - counts < wanted])
