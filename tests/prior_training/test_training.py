"""The steps of `make prior`, at a tiny size, and the file that it has left."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from prior_training import fitting, thresholds
from prior_training.examples import Batch, Setting, after
from steer.stopping.rules.prior import FEWEST_RUNS, LOWEST_RISK
from surrogates.prior import network, shipped
from surrogates.prior.features import describe


@pytest.fixture(scope="module")
def question():
    rng = np.random.default_rng(7)
    batch = Batch.drawn(rng, Setting("transient", 3, 1, quantities=2, with_answer=True))
    return after(*batch.whole_runs(rng, jitter=0.0), seen=batch.nodes // 2)[0]


def test_training_gives_weights_of_the_shipped_shapes():
    said = []
    weights = fitting.trained(fitting.examples(seed=0, batches=1), steps=10, report=said.append)

    shapes = {name: weight.shape for name, weight in shipped.load().weights.items()}
    assert {name: weight.shape for name, weight in weights.items()} == shapes
    assert all(np.isfinite(weight).all() for weight in weights.values())
    assert np.abs(weights["last.bias"]).max() > 0 and "step 10 of 10" in said[-1]


def test_network_says_the_same_in_numpy_as_in_torch(question):
    features, weights = describe(question)[0].astype("f4"), shipped.load().weights
    tensors = {name: torch.tensor(weight) for name, weight in weights.items()}

    plain = network.apply(weights, features, question.source)
    trained = network.apply(tensors, torch.tensor(features), question.source, torch)

    assert np.allclose(plain.blends, trained.blends, atol=1e-3)
    assert np.allclose(plain.errors, trained.errors, atol=1e-3)


def test_forecast_in_units_does_not_depend_on_the_scale_or_the_origin(question):
    origin, unit = np.full(question.unit.shape, 40.0), np.full(question.unit.shape, 1024.0)
    moved = replace(
        question,
        run=question.run.in_units(origin * question.unit, unit),
        known=question.known.in_units((origin * question.unit)[..., None], unit[..., None]),
        unit=question.unit / unit,
    )

    differences = np.abs(describe(moved)[1] - describe(question)[1]).max(-1)

    assert np.mean(differences < 1e-2) > 0.98  # a fit to rounding alone may tip either way


def test_thresholds_spend_half_of_the_risk_on_the_generated_runs():
    rng = np.random.default_rng(0)
    chances = rng.random((4000, len(shipped.ERRORS), 1)) ** 2
    wrong = rng.random(chances.shape) < chances
    trials = thresholds.Trials(chances, wrong, np.ones((4000, 1)), np.zeros(4000, bool))

    table = thresholds.thresholds(trials)

    for risk, threshold in zip(shipped.RISKS[:4], table[0], strict=False):
        assert 0.4 * risk < thresholds.outcomes(trials, 0, threshold)[1].mean() <= 0.5 * risk


def test_shipped_prior_is_small_and_vouches_for_no_stop_without_history_or_behaviour():
    prior = shipped.load()

    assert shipped.FILE.stat().st_size < 10e6
    assert prior.threshold("transient", FEWEST_RUNS - 1, "largest", 0.05) == 0
    assert prior.threshold("transient", FEWEST_RUNS, "largest", 0.9 * LOWEST_RISK) == 0
    assert 0 < prior.threshold("transient", FEWEST_RUNS, "largest", 0.05) < 0.5
    assert 0 < prior.threshold("steady", 0, "last", 0.05) < 0.5
