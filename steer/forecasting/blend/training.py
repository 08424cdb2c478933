"""Fits the blend's folds, and tries each on the runs that it never saw."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from steer.forecasting.blend.candidates import candidate_count
from steer.forecasting.blend.codec import Codec
from steer.forecasting.blend.dividing import FOLDS, assign_folds, extended_folds
from steer.forecasting.blend.error_model import Choice, ErrorModel, OutOfFold, chosen
from steer.forecasting.blend.folds import Folds, resolutions
from steer.forecasting.blend.forecaster import Blend
from steer.forecasting.dataset import Dataset, TrainingRun
from steer.forecasting.forecaster import HeldOut, Misses, TrainingJob
from steer.forecasting.gridded import GriddedRun, batch_size, stacked
from steer.forecasting.threads import cores, side_by_side
from steer.stopping.problem import Problem
from surrogates.base import Budget, Runs
from surrogates.device import one_thread

AUTO = "seq2seq", "gaussian"  # the surrogates of `surrogate: auto`
_FITTING, _TRYING = 0.75, 0.15  # shares of the time
_LEAST_EFFORT = 0.25  # of a training that goes on from the last; the share of new runs is added
_OTHER_SCALES = 0.4  # a change of values or points by this share leaves the last weights unfit
_HURRIED = 0.5  # a fitting that took this share of its time limit may have been cut short by it

Flags = NDArray[np.bool_]


def train(
    dataset: Dataset,
    job: TrainingJob,
    try_out: Callable[[Blend, list[TrainingRun]], None] | None = None,
) -> tuple[Blend, HeldOut]:
    """`try_out` is given each fold as a blend by itself, with the runs that it never saw."""
    problem, runs = dataset.problem, dataset.runs
    names = AUTO if job.surrogate == "auto" else (job.surrogate,)
    earlier, fold_of = _to_go_on_from(dataset, names, job)
    with one_thread():
        gridded = [run.gridded(problem) for run in runs]
        sound = [number for number, run in enumerate(runs) if not run.broke]
        learns = fold_of[sound] != np.arange(fold_of.max() + 1)[:, None]  # fold, sound run
        folds, examples = prepared(problem, names, [gridded[n] for n in sound], learns)
        budget = Budget(_FITTING * job.seconds, lambda share: job.report(_FITTING * share))
        if earlier:
            for name, surrogate in folds.surrogates.items():
                surrogate.start_from(earlier.folds.surrogates[name])
            budget = replace(budget, effort=_effort(earlier, folds, dataset))
        began = time.monotonic()
        folds = fitted(folds, examples, learns, budget, job.device)
        was_hurried = time.monotonic() - began > _HURRIED * budget.seconds

        judged = [number for number, run in enumerate(runs) if run.whole or run.broke]
        held_out, tried = [runs[n] for n in judged], [gridded[n] for n in judged]
        out_of_fold = _out_of_fold(
            partial(_alone, folds, examples, learns),
            tried,
            fold_of[judged],
            np.array([run.broke for run in held_out]),
            lambda share: job.report(_FITTING + _TRYING * share),
        )
        error_models, choice = _error_models(out_of_fold, fold_of[judged])
        if try_out:
            for fold, model in enumerate(error_models):
                alone = Blend(problem, _alone(folds, examples, learns, fold), model.to(job.device))
                try_out(alone, [runs[n] for n in np.flatnonzero(fold_of == fold).tolist()])

        folds.absorb(examples)  # only now that no run is held out any more
        by_name = {run.name: fold for run, fold in zip(runs, fold_of.tolist(), strict=True)}
        error_model = ErrorModel.joined(error_models).to(job.device)
        blend = Blend(problem, folds, error_model, by_name, was_hurried)
        misses = out_of_fold.misses.map(lambda values: chosen(values, choice.candidate))
        misses = replace(misses, band=misses.band / choice.spread)
        return blend, HeldOut(held_out, blend.positions(tried), choice.expected_error, misses)


def _to_go_on_from(
    dataset: Dataset, names: Sequence[str], job: TrainingJob
) -> tuple[Blend | None, NDArray[np.int64]]:
    """The last model, if its weights suit this training, and each run's fold.

    A field's modes change with its runs, so weights that were learnt on the old ones are no help.
    """
    earlier, problem = job.earlier, dataset.problem
    if isinstance(earlier, Blend) and tuple(earlier.folds.surrogates) == tuple(names):
        sizes = [
            (len(one.grid.shares), [(scale.name, scale.choices) for scale in one.scales])
            for one in (earlier.problem, problem)
        ]
        fold_of = extended_folds(dataset, earlier.fold_of)
        if fold_of is not None and sizes[0] == sizes[1] and not any(problem.shapes.values()):
            return earlier, fold_of
    return None, assign_folds(dataset)


def _effort(earlier: Blend, folds: Folds, dataset: Dataset) -> float:
    """The share of the usual steps that is needed, to go on from the earlier model's weights."""
    codecs = zip(earlier.folds.codecs, folds.codecs, strict=True)
    rescaled = max(float((old.scale / new.scale).log().abs().max()) for old, new in codecs)
    old, new = (
        [one.coordinates(run.point) for run in dataset.runs]
        for one in (earlier.problem, dataset.problem)
    )
    moved = np.abs(np.subtract(old, new)).max(initial=0)
    if earlier.was_hurried or max(rescaled, moved) > _OTHER_SCALES:
        return 1.0
    share_new = 1 - len(earlier.fold_of) / len(dataset.runs)
    return min(_LEAST_EFFORT + share_new, 1.0)


def prepared(
    problem: Problem, names: Sequence[str], runs: Sequence[GriddedRun], learns: Flags
) -> tuple[Folds, Runs]:
    """Folds with their codecs, and the runs in those. `learns` (fold, run) are each fold's."""
    points, curves = stacked(runs, len(problem.grid.shares))
    sizes = zip(curves, resolutions(problem), strict=True)
    folds = Folds.untrained(problem, names, [Codec.fit(one, learns, size) for one, size in sizes])
    return folds, folds.encode(points, curves)


def fitted(
    folds: Folds, examples: Runs, learns: Flags, budget: Budget, device: torch.device
) -> Folds:
    """With their surrogates fitted, and on the device."""
    fits, count = [], folds.layout.folds
    for surrogate in folds.surrogates.values():
        if surrogate.is_network:
            fits.append((surrogate.to(device), slice(0, count)))
        else:
            ones = [slice(fold, fold + 1) for fold in range(count)]
            fits += [(surrogate.of_folds(one), one) for one in ones]
    shares = np.array([surrogate.cost * surrogate.layout.folds for surrogate, _ in fits])
    shares /= shares.sum()
    done, ended = np.zeros(len(fits)), threading.Event()

    def fit(number: int) -> None:
        def report(share: float) -> None:
            if ended.is_set():
                raise CancelledError
            done[number] = share
            budget.report(float(done @ shares))

        surrogate, which = fits[number]
        seconds = budget.seconds * min(shares[number] * cores(len(fits)), 1)
        runs, members = examples.of_folds(which), torch.tensor(learns[which])
        own = Budget(seconds, report, budget.effort)
        surrogate.fit(runs.to(surrogate.device), members.to(surrogate.device), own, which.start)

    side_by_side(fit, len(fits), cores(len(fits)), ended=ended)
    return folds.to(device)


def _alone(folds: Folds, examples: Runs, learns: Flags, fold: int) -> Folds:
    """One fold, which knows only the runs that it learnt from."""
    alone = folds.only(fold)
    own = np.flatnonzero(learns[fold]).tolist()
    alone.absorb(examples.of_folds(slice(fold, fold + 1)).picked(own))
    return alone


def _out_of_fold(
    alone: Callable[[int], Folds],
    runs: Sequence[GriddedRun],
    fold_of: NDArray[np.int64],
    broke: Flags,
    report: Callable[[float], None],
) -> OutOfFold:
    order, features, misses = [], [], []
    for number in range(fold_of.max() + 1):
        fold, members = alone(number), np.flatnonzero(fold_of == number).tolist()
        size = batch_size(fold.problem)
        for first in range(0, len(members), size):
            some = members[first : first + size]
            own_features, own_misses = _tried(fold, [runs[n] for n in some], broke[some])
            features.append(own_features)
            misses.append(vars(own_misses).values())
            order += some
            report(len(order) / len(runs))
    back = np.argsort(order)
    reached = np.arange(features[0].shape[1]) < np.array([len(run.seen) for run in runs])[:, None]
    all_misses = Misses(*(np.concatenate(parts)[back] for parts in zip(*misses, strict=True)))
    return OutOfFold(reached, np.concatenate(features)[back], all_misses)


def _tried(
    fold: Folds, runs: Sequence[GriddedRun], broke: Flags
) -> tuple[NDArray[np.float32], Misses]:
    """The error features and the misses of these runs, at every checkpoint that they reached."""
    problem, runs = fold.problem, [replace(run, cache={}) for run in runs]
    misses = Misses.unknown(problem, len(runs), candidate_count(len(fold.surrogates)))
    features = np.zeros(0, np.float32)
    for checkpoint in range(max(len(run.seen) for run in runs)):
        there = [number for number, run in enumerate(runs) if checkpoint < len(run.seen)]
        each, own = fold.forecast([runs[number] for number in there], [checkpoint] * len(there))
        if not checkpoint:
            features = np.zeros((*misses.error.shape[:3], own.shape[-1]), np.float32)
        features[there, checkpoint] = own[0].cpu().numpy()
        for number, candidates in zip(there, each, strict=True):
            for index, quantity in enumerate([] if broke[number] else problem.quantities):
                (forecasts, apart), spread = candidates.of(index), candidates.spreads[index]
                missed = Misses.of(quantity, runs[number], checkpoint, forecasts, spread, apart)
                misses.put((number, checkpoint, index), missed)
    return features, misses


def _error_models(known: OutOfFold, fold_of: NDArray[np.int64]) -> tuple[list[ErrorModel], Choice]:
    """Each fold's error model, which never saw that fold's runs, and its choices for those."""
    folds, quantities = int(fold_of.max()) + 1, known.features.shape[2]

    def fit(job: int) -> ErrorModel:
        fold, quantity = divmod(job, quantities)
        return ErrorModel.fit(known, fold_of != fold, quantity, seed=job)

    parts = side_by_side(fit, folds * quantities, cores(FOLDS))
    models = [ErrorModel.joined(parts[fold * quantities :][:quantities]) for fold in range(folds)]
    shape = known.features.shape[:3]  # run, checkpoint, quantity
    choice = Choice(np.zeros(shape, int), np.zeros(shape), np.zeros(shape))
    for run, fold in enumerate(fold_of):
        own = models[fold].choose(torch.from_numpy(known.features[None, run]))
        for whole, part in zip(choice, own, strict=True):
            whole[run] = part
    return models, choice
