"""Which runs each fold of a world model learns from, and which it is tried on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from steer.errors import SteerError
from steer.forecasting.dataset import Dataset, TrainingRun
from steer.forecasting.world.setup import WorldSetup
from steer.stopping.calibration import runs_needed

_PARTS = 4  # a fold holds out one run in so many, at most
_MOST_HELD_OUT = 100  # unless the risk needs more: trying a run takes seconds
_VALIDATION = 2  # whole runs
_FOR_BANDS, _FEWEST_FOR_BANDS = 6, 2  # one run in so many, while there are too few to stop any
_NONE = -1  # the fold of a run that none holds out

Flags = NDArray[np.bool_]  # run
Numbers = NDArray[np.int64]  # run


@dataclass(frozen=True)
class Split:
    """A dataset's runs, by what one fold does with them. No run is in two of these."""

    training: list[TrainingRun]
    validation: list[TrainingRun]  # decides whether sharpening is kept
    held_out: list[TrainingRun]


def folds(dataset: Dataset, setup: WorldSetup) -> list[Split]:
    """At random, and as few as can hold out the runs that calibration needs.

    Until there are enough runs to stop any, one fold holds out a few, for the bands.
    """
    runs = dataset.runs
    whole = np.array([run.whole for run in runs])
    if dataset.runs_lacking:
        eligible, wanted = whole, max(int(whole.sum()) // _FOR_BANDS, _FEWEST_FOR_BANDS)
        count = 1
    else:
        eligible = np.array([run.calibrates for run in runs])
        # A replay judges each run by the others, and so needs one more.
        wanted = max(runs_needed(dataset.risk) + 1, min(eligible.sum() // _PARTS, _MOST_HELD_OUT))
        count = min(math.ceil(_PARTS * wanted / whole.sum()), _PARTS)
    groups = _groups(dataset, setup)
    fold_of = _drawn(groups, eligible, wanted, count)
    fewest = min((whole & (fold_of != fold)).sum() for fold in range(count))
    if 2 * fewest < whole.sum() - wanted / count:  # a few points, each run many times
        groups = np.arange(len(runs))
        fold_of = _drawn(groups, eligible, wanted, count)
    if not (eligible & whole)[fold_of != _NONE].any():  # bands need a run that did not fail
        fold_of = np.maximum(fold_of, _drawn(groups, whole, 1))
        eligible = eligible | whole
    used = np.unique(fold_of[fold_of != _NONE])
    return [_split(runs, groups, fold_of == fold, eligible, setup) for fold in used]


def _split(
    runs: Sequence[TrainingRun], groups: Numbers, out: Flags, eligible: Flags, setup: WorldSetup
) -> Split:
    whole = np.array([run.whole for run in runs])
    left = whole & ~out
    if not left.any():
        raise SteerError(
            "so many runs failed that none is left for the world model to learn from; "
            "add runs that reach time.end"
        )
    aside = _drawn(groups, left, _VALIDATION if setup.settings.sharpen else 0) != _NONE
    if not (left & ~aside).any():
        aside[:] = False

    def those(flags: Flags) -> list[TrainingRun]:
        return [runs[index] for index in np.flatnonzero(flags).tolist()]

    sound = np.array([not run.broke for run in runs])
    return Split(those(sound & ~out & ~aside), those(aside & whole), those(out & eligible))


def _groups(dataset: Dataset, setup: WorldSetup) -> Numbers:
    """A model that saw a run has as good as seen its repeats, and its mirror image."""
    numbers: dict[tuple[float, ...], int] = {}
    mirror, groups = setup.design.mirror, []
    for run in dataset.runs:
        point = dataset.problem.coordinates(run.point)
        images = [point, mirror.point(point)] if mirror else [point]
        key = min(tuple(image.round(6)) for image in images)
        groups.append(numbers.setdefault(key, len(numbers)))
    return np.array(groups)


def _drawn(groups: Numbers, eligible: Flags, wanted: int, folds: int = 1) -> Numbers:
    """Each run's fold, or none. Whole groups are dealt, until they have so many eligible runs."""
    order = np.random.default_rng(0).permutation(np.unique(groups[eligible]))
    counts = np.bincount(groups[eligible])[order]
    dealt = order[np.cumsum(counts) - counts < wanted]
    of_group = np.full(groups.max() + 1, _NONE)
    of_group[dealt] = np.arange(len(dealt)) % folds
    return np.asarray(of_group[groups])
