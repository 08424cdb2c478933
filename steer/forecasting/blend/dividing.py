"""Which fold each run is kept from."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from steer.forecasting.dataset import Dataset

FOLDS = 5

Numbers = NDArray[np.int64]  # run


def assign_folds(dataset: Dataset) -> Numbers:
    """At random, with the whole runs spread evenly."""
    group, whole = _groups(dataset)
    order = _whole_first(group, whole)
    return np.asarray(np.argsort(order)[group] % min(FOLDS, int(whole.sum())))


def extended_folds(dataset: Dataset, earlier: Mapping[str, int]) -> Numbers | None:
    """Folds in which the runs of an `earlier` model stay where they were, if there can be such.

    A fold that goes on from that model's weights has then still never seen its runs. That cannot
    be shown for a run that is missing now, should it come back.
    """
    group, whole = _groups(dataset)
    before = np.array([earlier.get(run.name, -1) for run in dataset.runs])
    known, of_group = before >= 0, np.full(group.max() + 1, -1)
    of_group[group[known]] = before[known]
    is_split = (of_group[group] != before)[known].any()
    if is_split or known.sum() < len(earlier) or len(set(before[known & whole])) < FOLDS:
        return None
    for kind in whole, ~whole:
        for new in _whole_first(group, whole):
            if of_group[new] < 0 and kind[group == new].any():
                placed = of_group[group[kind]]
                of_group[new] = np.bincount(placed[placed >= 0], minlength=FOLDS).argmin()
    return np.asarray(of_group[group])


def _groups(dataset: Dataset) -> tuple[Numbers, NDArray[np.bool_]]:
    """Each run's group, and whether it is whole.

    Repeats of one point are a group: a model that saw one has as good as seen the others.
    """
    runs, coordinates = dataset.runs, dataset.problem.coordinates
    points = np.array([np.append(coordinates(run.point), 0) for run in runs])  # never empty
    group = np.unique(points, axis=0, return_inverse=True)[1].ravel()
    whole = np.array([run.whole for run in runs])
    if len(set(group[whole])) < FOLDS:  # a study of one point, whose runs differ by their seed
        group = np.arange(len(runs))
    return group, whole


def _whole_first(group: Numbers, whole: NDArray[np.bool_]) -> Numbers:
    """The groups in a random order, those with a whole run first."""
    order = np.random.default_rng(0).permutation(group.max() + 1)
    return np.asarray(order[np.argsort(~np.isin(order, group[whole]), kind="stable")])
