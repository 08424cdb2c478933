"""Sets the thresholds, by stopping generated runs that the network was not trained on.

Real runs differ from generated ones, so only a part of the risk is spent on these. Turbulent runs
are the hardest, and must not hide behind easy ones: they have a limit of their own.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from prior_training.examples import FAMILIES, Batch, Setting, after
from prior_training.shapes import stationary
from steer.series import Array
from steer.stopping.grid import FIRST_CHECKPOINT, Grid
from steer.stopping.rules.prior import FEWEST_ROWS
from surrogates.prior import network
from surrogates.prior.features import describe
from surrogates.prior.shipped import ERRORS, RISKS, SITUATIONS, worth

_SPENT, _SPENT_ON_TURBULENCE = 0.5, 0.35  # of the risk
_HIGHEST = 0.5  # no run is stopped that the network itself expects to be wrong
_DEFAULT_RISK = 0.05
_FEWEST_TURBULENT = 100  # runs; fewer are too few to judge by
_OWN_RUNS = {2: (2, 2, 3), 4: (4, 5, 7), 10: (10, 10, 14, 20)}


@dataclass(frozen=True)
class Trials:
    """Runs at all their checkpoints. A run that cannot have some error has no chance for it."""

    chances: Array  # run, error, checkpoint: of a miss, summed and over a stop's worth
    wrong: NDArray[np.bool_]  # the same axes
    left: Array  # run, checkpoint: the share that a stop saves
    turbulent: NDArray[np.bool_]  # run


def tried(weights: dict[str, Array], situation: int, seed: int) -> Trials:
    """One batch, in the situation of that number."""
    rng, known = np.random.default_rng([1, situation, seed]), SITUATIONS[situation]
    if isinstance(known, str):
        setting = Setting.drawn(rng, known, int(rng.random() < 0.2))
    else:
        setting = Setting.drawn(rng, "transient", int(rng.choice(_OWN_RUNS[known])))
    if seed % 3 == 0:
        setting = replace(setting, quantities=1, with_answer=True)
    batch = Batch.drawn(rng, setting)
    whole = batch.whole_runs(rng, jitter=0.0)
    lengths = Grid(0.0, tuple(np.linspace(0, 1, batch.nodes))).lengths[FIRST_CHECKPOINT:]
    shape = FAMILIES, len(ERRORS), len(Grid(0.0).lengths)
    chances, wrong, left = np.full(shape, np.nan), np.zeros(shape, bool), np.zeros(shape[::2])
    for number, seen in enumerate(length for length in lengths if length >= FEWEST_ROWS):
        question, truth = after(*whole, seen)
        features, candidates = describe(question)
        output = network.apply(weights, features.astype("f4"), question.source)
        steps, rest, window = batch.nodes - seen, truth.rest, question.window_weights
        curve = output.curve(candidates, np.arange(1, steps + 1) / steps)
        misses = curve - rest.values
        at_rows = np.maximum(rest.above - misses, rest.below + misses)
        last = np.abs(curve[..., -1] - truth.last_row)
        mean = np.maximum(np.maximum(np.abs(misses), 0.4 * at_rows).mean(-1), last)
        average = output.average((candidates @ window[..., None])[..., 0])
        average = np.abs(average - (rest.values * window).sum(-1))
        errors = np.stack([at_rows.max(-1), mean, last, average], -1)
        left[:, number] = steps / (batch.nodes - 1)
        beyond = output.chance_beyond(np.ones(1))[..., 0] / worth(left[0, number])
        chances[:, :-1, number] = beyond[:, : setting.quantities].sum(1)
        wrong[:, :-1, number] = errors[:, : setting.quantities].max(1) > 1
        if setting.with_answer:
            chances[:, -1, number] = beyond[:, -1, network.ERRORS.index("last")]
            wrong[:, -1, number] = last[:, -1] > 1
    return Trials(
        chances, wrong, left, np.array([one.kind is stationary for one in batch.families])
    )


def joined(batches: list[Trials]) -> Trials:
    return Trials(*map(np.concatenate, zip(*(vars(one).values() for one in batches), strict=True)))


def thresholds(trials: Trials) -> Array:
    """Error, risk."""
    found = np.zeros((len(ERRORS), len(RISKS)))
    candidates = np.geomspace(1e-4, _HIGHEST, 120)
    for error in range(len(ERRORS)):
        judged = np.isfinite(trials.chances[:, error]).any(1)
        wrong = np.array([outcomes(trials, error, one)[1] for one in candidates])
        of_all = wrong[:, judged].mean(1) / _SPENT
        turbulent = judged & trials.turbulent
        of_turbulent = wrong[:, turbulent].sum(1) / max(turbulent.sum(), _FEWEST_TURBULENT)
        needed = np.maximum.accumulate(np.maximum(of_all, of_turbulent / _SPENT_ON_TURBULENCE))
        found[error] = [candidates[needed <= risk].max(initial=0) for risk in RISKS]
    return found


def outcomes(trials: Trials, error: int, threshold: float) -> tuple[Array, NDArray[np.bool_]]:
    """For each run, the share that its first stop saves, and whether that is wrong."""
    allowed = trials.chances[:, error] < threshold
    first, stopped = (np.arange(len(allowed)), allowed.argmax(1)), allowed.any(1)
    return trials.left[first] * stopped, trials.wrong[:, error][first] & stopped


def summary(trials: Trials, table: Array) -> str:
    """For each error at the default risk: the threshold, the saved share and the wrong stops."""
    cells = []
    for error, name in enumerate(ERRORS):
        threshold = table[error, RISKS.index(_DEFAULT_RISK)]
        judged = np.isfinite(trials.chances[:, error]).any(1)
        saved, wrong = (one[judged].mean() for one in outcomes(trials, error, threshold))
        cells.append(f"{name} {threshold:.3f} saves {saved:.0%} with {wrong:.1%} wrong")
    return "; ".join(cells)
