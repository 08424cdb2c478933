"""Which runs a world model learns from, and which it is tried on. No run is in both."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from steer.errors import SteerError
from steer.forecasting.dataset import Dataset, TrainingRun
from steer.forecasting.history import WORLD_TRAINING_RUNS
from steer.forecasting.world.setup import WorldSetup
from steer.stopping.calibration import runs_needed

_MOST_HELD_OUT = 100  # unless the risk needs more: trying a run takes seconds
_VALIDATION = 2  # whole runs
_FOR_BANDS, _FEWEST_FOR_BANDS = 6, 2  # one run in so many, while there are too few to stop any

Flags = NDArray[np.bool_]  # run


@dataclass(frozen=True)
class Split:
    """A dataset's runs, by what the world model does with them."""

    training: list[TrainingRun]
    validation: list[TrainingRun]  # decides whether sharpening is kept
    held_out: list[TrainingRun]


def split(dataset: Dataset, setup: WorldSetup) -> Split:
    """At random. Until there are enough runs to stop any, a few are held out, for the bands."""
    runs = dataset.runs
    whole = np.array([run.whole for run in runs])
    if dataset.runs_lacking(WORLD_TRAINING_RUNS):
        eligible, wanted = whole, max(int(whole.sum()) // _FOR_BANDS, _FEWEST_FOR_BANDS)
    else:
        eligible = np.array([run.calibrates for run in runs])
        wanted = _calibrating(int(eligible.sum()), runs_needed(dataset.risk))
    groups = _groups(dataset, setup)
    out = _drawn(groups, eligible, wanted)
    if 2 * (whole & ~out).sum() < whole.sum() - wanted:  # a few points, each run many times
        groups = np.arange(len(runs))
        out = _drawn(groups, eligible, wanted)
    if not (out & eligible & whole).any():  # all that were drawn failed, and bands need a whole one
        out |= _drawn(groups, whole, 1)
        eligible = eligible | whole
    left = whole & ~out
    if not left.any():
        raise SteerError(
            "so many runs failed that none is left for the world model to learn from; "
            "add runs that reach time.end"
        )
    aside = _drawn(groups, left, _VALIDATION if setup.settings.sharpen else 0)
    if not (left & ~aside).any():
        aside[:] = False

    def those(flags: Flags) -> list[TrainingRun]:
        return [runs[index] for index in np.flatnonzero(flags).tolist()]

    sound = np.array([not run.broke for run in runs])
    return Split(those(sound & ~out & ~aside), those(aside & whole), those(out & eligible))


def _calibrating(runs: int, needed: int) -> int:
    """A replay judges each run by the others, and so gets one more as soon as it can be spared."""
    return max(needed, min(runs // 2, needed + 1), min(runs // 4, _MOST_HELD_OUT))


def _groups(dataset: Dataset, setup: WorldSetup) -> NDArray[np.int64]:
    """A model that saw a run has as good as seen its repeats, and its mirror image."""
    numbers: dict[tuple[float, ...], int] = {}
    mirror, groups = setup.design.mirror, []
    for run in dataset.runs:
        point = dataset.problem.coordinates(run.point)
        images = [point, mirror.point(point)] if mirror else [point]
        key = min(tuple(image.round(6)) for image in images)
        groups.append(numbers.setdefault(key, len(numbers)))
    return np.array(groups)


def _drawn(groups: NDArray[np.int64], eligible: Flags, wanted: int) -> Flags:
    """Whole groups, until they have so many eligible runs."""
    order = np.random.default_rng(0).permutation(np.unique(groups[eligible]))
    counts = np.bincount(groups[eligible])[order]
    return np.isin(groups, order[np.cumsum(counts) - counts < wanted])
