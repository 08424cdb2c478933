"""What the prior would have done to a study's own finished runs, to compare a model with."""

import random
import time
from functools import cache

import numpy as np

from steer.forecasting.dataset import Dataset
from steer.forecasting.prior.context import MOST_RUNS, KnownRun
from steer.forecasting.prior.forecaster import PriorForecaster
from steer.stopping import audits
from steer.stopping.calibration import wrong_allowed
from steer.stopping.evaluate import first_stops
from steer.stopping.grid import Grid
from steer.stopping.rules import Experience
from steer.stopping.rules.prior import PriorRule

_MOST_JUDGED = 60  # runs, the latest
_FIRST_JUDGED = 12  # after so many, it is given up if it is surely behind
_SURELY = 2.5  # standard errors of its mean saving


def saving(dataset: Dataset, experience: Experience, to_beat: float, seconds: float) -> float:
    """The share of the calibration runs that it saves; 0 if it stops too many of them wrongly.

    Each is forecast beside the runs at other points. It is 0 too if `seconds` are too few to tell.
    """
    deadline = time.monotonic() + seconds
    problem, whole = dataset.problem, [run for run in dataset.runs if run.whole]
    judged = [run for run in dataset.runs if run.calibrates and not run.was_interrupted]
    judged = judged[-_MOST_JUDGED:]
    random.Random(0).shuffle(judged)  # a sweep's first runs are no fair sample of it
    places = np.array([problem.coordinates(run.point) for run in whole])
    by_name = {run.name: run for run in whole}

    @cache
    def as_known(name: str, end: float) -> KnownRun:
        run = by_name[name]
        return KnownRun.of_rows(problem.quantities, run.point, run.rows, end, borrowed=False)

    rule, saved, wrong = PriorRule(experience), [], 0
    for run in judged:
        if time.monotonic() >= deadline:
            return 0.0
        distances = np.linalg.norm(places - problem.coordinates(run.point), axis=1)
        others = [whole[n] for n in np.argsort(distances) if distances[n] or not distances.any()]
        known = [other for other in others if other is not run and other.end >= run.end]
        forecaster = PriorForecaster(
            problem, [as_known(other.name, run.end) for other in known[:MOST_RUNS]], experience
        )
        (stop,) = first_stops(forecaster.forecast, rule, Grid(run.start), [run])
        audit = audits.of_stop(problem, stop, run.rows, run.broke)
        stop_at = run.until if audit.stop_at is None else audit.stop_at
        saved.append((run.until - stop_at) / (run.until - run.start))
        wrong += audit.wrong
        at_best = np.mean(saved) + _SURELY * np.std(saved) / np.sqrt(len(saved))
        is_behind = len(saved) >= _FIRST_JUDGED and at_best < to_beat
        if is_behind or wrong > wrong_allowed(len(judged), dataset.risk):
            return 0.0
    return float(np.mean(saved))
