"""Fits every fold's surrogates, side by side, and tries each on the runs that it never saw."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from numpy.typing import NDArray

from steer.forecasting.codec import Codec
from steer.forecasting.dataset import TrainingRun
from steer.forecasting.examples import GriddedRun, in_batches, stacked
from steer.forecasting.fold import Fold, resolutions
from steer.forecasting.metadata import ModelMetadata
from steer.forecasting.trials import Trials, try_on
from surrogates.base import Budget
from surrogates.device import CPU

FOLDS = 5

Report = Callable[[float], None]


def workers() -> int:
    return min(len(os.sched_getaffinity(0)), FOLDS)


def assign_folds(card: ModelMetadata, lessons: Sequence[TrainingRun]) -> NDArray[np.int64]:
    """Repeats of one point share a fold: a model that saw one has as good as seen the others."""
    points = np.array([np.append(card.coordinates(lesson.point), 0) for lesson in lessons])
    group = np.unique(points, axis=0, return_inverse=True)[1].ravel()
    whole = np.array([lesson.whole for lesson in lessons])
    if len(set(group[whole])) < FOLDS:  # a study of one point, whose runs differ by their seed
        group = np.arange(len(lessons))
    order = np.random.default_rng(0).permutation(group.max() + 1)
    order = order[np.argsort(~np.isin(order, group[whole]), kind="stable")]
    return np.asarray(np.argsort(order)[group] % min(FOLDS, int(whole.sum())))


def fit_folds(
    card: ModelMetadata,
    lists: Sequence[Sequence[GriddedRun]],
    budget: Budget,
    device: torch.device = CPU,
) -> list[Fold]:
    """One fold for each list of runs to learn from."""
    folds, data = [], []
    for seed, runs in enumerate(lists):
        points, signals = stacked(runs, len(card.grid.shares))
        sizes = zip(signals, resolutions(card), strict=True)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            folds.append(Fold(card, [Codec.fit(signal, size, seed) for signal, size in sizes]))
        folds[-1].place(device)
        data.append((points, folds[-1].encode(signals)))
    jobs = [(seed, expert) for expert in range(len(card.experts)) for seed in range(len(folds))]
    costs = np.array([folds[0].experts[expert].cost for _, expert in jobs])
    rounds = math.ceil(len(folds) / workers())
    done = np.zeros(len(jobs))

    def fit(job: int) -> None:
        def report(share: float) -> None:
            done[job] = share
            budget.report(float(done @ costs / costs.sum()))

        seed, expert = jobs[job]
        seconds = budget.seconds / rounds * costs[job] / costs.sum() * len(folds)
        folds[seed].experts[expert].fit(*data[seed], Budget(seconds, report), seed)

    side_by_side(fit, len(jobs))
    return folds


def try_folds(
    folds: Sequence[Fold],
    runs: Sequence[GriddedRun],
    fold_of: NDArray[np.int64],
    broke: NDArray[np.bool_],
    report: Report,
) -> Trials:
    batches = [
        (fold, batch)
        for number, fold in enumerate(folds)
        for batch in in_batches(np.flatnonzero(fold_of == number), runs)
    ]
    parts: dict[int, Trials] = {}

    def attempt(job: int) -> None:
        fold, batch = batches[job]
        parts[job] = try_on(fold, [runs[index] for index in batch], broke[batch].tolist())
        report(len(parts) / len(batches))

    side_by_side(attempt, len(batches))
    order = np.argsort(np.concatenate([batch for _, batch in batches]))
    return Trials.join([parts[job] for job in range(len(batches))], order)


def side_by_side(work: Callable[[int], None], jobs: int) -> None:
    """Threads will do: nearly all the time is spent in torch, numpy and scikit-learn."""
    pool = ThreadPoolExecutor(workers(), initializer=torch.set_num_threads, initargs=(1,))
    try:
        list(pool.map(work, range(jobs)))
    finally:
        pool.shutdown(cancel_futures=True)
