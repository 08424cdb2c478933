"""What each way of writing a tolerance comes to."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steer.stopping import tolerances
from steer.stopping.decision import decide
from steer.study.spec import QuantitySpec

TIMES = np.linspace(0, 10, 11)
VALUES = np.array([[900.0], [-50], *[[20]] * 8, [10]])  # with a spike at the start


def goal_of(tolerance, range_, measure="max", steady=False):
    stated = QuantitySpec.model_validate({"tolerance": tolerance, "measure": measure})
    return tolerances.for_run(stated.quantity("q", range_, steady), TIMES, VALUES)


@pytest.mark.parametrize(
    ("tolerance", "range_", "measure", "amount"),
    [
        ("0.3", 200, "max", 0.3),
        ("1% of range", 200, "max", 2),
        ("1% of value", 4, "max", 0.5),
        ("1 %  Of Value", 4, "final", 0.1),
        ("1%", 200, "max", 0.5),
        ("1%", 4, "max", 0.04),
    ],
)
def test_share_is_of_the_value_or_of_the_range_or_the_smaller(tolerance, range_, measure, amount):
    assert goal_of(tolerance, range_, measure).tolerance == pytest.approx(amount)


def test_value_of_a_steady_run_is_its_last():
    assert goal_of("1%", 200, steady=True).tolerance == pytest.approx(0.1)


def test_unknown_share_is_refused_with_those_that_there_are():
    with pytest.raises(ValueError, match="2% of value or 2% of range"):
        goal_of("1% of peak", 1)


@given(st.integers(0, 2**32), st.integers(5, 60), st.floats(10, 1e6), st.booleans())
def test_one_odd_run_does_not_move_the_range(seed, count, far, upwards):
    runs = [(-1 - x, 1 + x) for x in 0.2 * np.random.default_rng(seed).random(count)]
    odd = (0, far) if upwards else (-far, 0)

    assert tolerances.range_over([*runs, odd]) == np.ptp(runs) == tolerances.range_over(runs)


def test_forecast_must_be_within_the_share_of_its_own_answer_and_of_the_true_one():
    rivals = np.array([[[5.0]], [[30.0]]])
    quantity = goal_of("10% of value", 100, "final")

    stated, allowed = tolerances.of_forecasts(quantity, TIMES, VALUES, 5, TIMES[-1:], rivals)

    assert (stated.tolist(), allowed.tolist()) == ([0.5, 3], [0.5, 1])


def test_answer_near_zero_is_named_with_an_amount_to_give():
    near_zero, usual = goal_of("1%", 3000, "final"), goal_of("1%", 30, "final")

    assert "near zero" not in decide([usual], [3], 1).reason
    assert "such as `tolerance: 30`" in decide([near_zero], [3], 1).reason
