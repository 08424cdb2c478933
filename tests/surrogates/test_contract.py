"""What every surrogate must do."""

import numpy as np
import pytest
import torch
from sklearn.ensemble import ExtraTreesRegressor

from surrogates.base import Budget, Layout
from surrogates.forest import Forest
from surrogates.gaussian import Gaussian
from surrogates.imputing_gp import ImputingGP
from surrogates.seq2seq import Seq2Seq
from surrogates.transition import Transition

LAYOUT = Layout(parameters=2, times=25, groups=(1, 2), enough=(1e-3, 1e-3), windows=(0, 0))


def runs(count, seed):
    points = np.random.default_rng(seed).uniform(-1, 1, (count, 2))
    a, b, t = points[:, :1], points[:, 1:], np.linspace(0, 1, LAYOUT.times)
    return points, np.stack([a * (1 - np.exp(-3 * t)), b * t, 0 * a * t], -1)


@pytest.fixture(scope="module", params=[Seq2Seq, Gaussian, ImputingGP, Transition])
def fitted(request):
    points, values = runs(24, 0)
    values[:4, 10:] = np.nan  # runs that were stopped
    torch.manual_seed(0)
    surrogate = request.param(LAYOUT)
    surrogate.fit(points, values, Budget(), seed=0)
    return surrogate


@pytest.mark.parametrize("seen", [0, 1, 7, 24])
def test_unseen_runs_are_forecast_far_better_than_by_the_mean_run(fitted, seen):
    points, values = runs(20, 1)

    prediction = fitted.forecast(points, values, np.full(20, seen))

    truth, mean = values[:, seen:], prediction.mean[:, seen:]
    share = 0.5 if isinstance(fitted, Transition) else 0.2  # its errors add up step by step
    assert prediction.mean.shape == prediction.spread.shape == values.shape
    assert np.abs(mean - truth).mean() < share * np.abs(truth - truth.mean(0)).mean()
    assert (prediction.spread >= 0).all()


def test_forecast_is_the_same_from_stored_arrays_and_alone_as_in_a_batch(fitted):
    points, values = runs(5, 2)
    restored = type(fitted)(LAYOUT)
    restored.restore(fitted.arrays())

    lengths = np.array([9, 0, 24, 9, 2])

    together = fitted.forecast(points, values, lengths)

    for run, length in enumerate(lengths):
        values[run, length:] = np.nan  # what is still to come must not matter
        alone = restored.forecast(points[[run]], values[[run]], lengths[[run]])
        np.testing.assert_allclose(alone.mean[0], together.mean[run], atol=1e-5)
        np.testing.assert_allclose(alone.spread[0] ** 2, together.spread[run] ** 2, 1e-4, 1e-8)


def test_network_leaves_none_of_its_work_on_the_cpu():
    """The meta device refuses to mix with the CPU, as a GPU does."""
    points, values = runs(5, 2)
    network = Seq2Seq(LAYOUT)
    network.place(torch.device("meta"))
    given = map(network.tensor, (points, np.tile(values, 3), values))

    mean, spread, _ = network(*given, torch.arange(5), torch.zeros(5, 1, dtype=int))

    assert mean.is_meta and spread.is_meta


def test_budget_out_of_time_ends_the_steps():
    assert len(list(Budget().steps(50))) == 50
    assert len(list(Budget(seconds=1e-9).steps(50))) < 50


def test_forest_as_arrays_predicts_what_scikit_learn_does():
    inputs, new = np.random.default_rng(0).normal(size=(2, 300, 5))
    outputs = np.sin(inputs[:, :2])
    reference = ExtraTreesRegressor(8, min_samples_leaf=3, max_features=0.4, random_state=0)

    mean, _ = Forest.fit(inputs, outputs, trees=8, leaf=3).predict(new)

    np.testing.assert_allclose(mean, reference.fit(inputs, outputs).predict(new), atol=1e-6)
