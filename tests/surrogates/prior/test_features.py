"""What the prior's network is told does not depend on how it is worked out."""

import numpy as np
import pytest

from surrogates.prior import extrapolation, network, shipped
from surrogates.prior.curves import Curves, Question
from surrogates.prior.features import describe


@pytest.mark.parametrize("known", [0, 5])
def test_question_in_two_units_at_once_gives_what_each_gives_alone(known):
    draw, time = np.random.default_rng(0), np.linspace(0, 1, 101)
    rates = draw.uniform(2, 6, (1, 2, known + 1, 1))  # batch, curve, run, node
    runs = Curves.of_values(np.exp(-rates * time) + draw.normal(0, 1e-3, (*rates.shape[:3], 101)))
    units, source = np.array([[1e-4, 1e-3], [0.02, 0.05]]), np.arange(2)
    question = Question(
        run=runs[:, :, -1, :40],
        known=runs[:, :, :-1],
        points=rates[:, 0] / 4,
        borrowed=np.zeros((1, known), bool),
        unit=units[:1],
        window=np.full((1, 2), 0.25),
        behaviour=np.zeros(1, int),
        source=source,
    )

    def errors(units):
        features, _ = describe(question.in_units(units))
        return network.apply(shipped.load().weights, features.astype("f4"), source).errors

    alone = np.concatenate([errors(units[:1]), errors(units[1:])])
    assert errors(units) == pytest.approx(alone, abs=1e-4)
    assert np.abs(alone[0] - alone[1]).max() > 0.1


def test_growing_curve_is_held_to_twice_its_largest_change_beside_one_that_decays():
    time = np.arange(200.0)
    curves = np.array([np.exp(0.1 * time), np.exp(-0.1 * time)])

    growing, decaying = extrapolation._linear_prediction(curves[:, :20], 2, 9, steps=180)

    assert growing[:5] == pytest.approx(curves[0, 20:25], rel=1e-4)
    assert np.diff(growing[10:]) == pytest.approx(2 * (curves[0, 19] - curves[0, 18]))
    assert decaying == pytest.approx(curves[1, 20:], abs=1e-5)
