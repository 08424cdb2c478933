"""What each way of writing a tolerance comes to."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steer.stopping.decision import Decision, Reason
from steer.stopping.measures import Hindsight
from steer.stopping.quantity import range_over
from steer.study.spec import QuantitySpec
from tests.support import spec_of

TIMES = np.linspace(0, 10, 11)
VALUES = np.array([[900.0], [-50], *[[20]] * 8, [10]])  # with a spike at the start


def quantity_of(tolerance, range_, measure="max", steady=False):
    stated = QuantitySpec.model_validate({"tolerance": tolerance, "measure": measure})
    return stated.quantity("q", range_, steady=steady).for_run(TIMES, VALUES)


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
    assert quantity_of(tolerance, range_, measure).tolerance == pytest.approx(amount)


def test_value_of_a_steady_run_is_its_last():
    assert quantity_of("1%", 200, steady=True).tolerance == pytest.approx(0.1)


def test_unknown_share_is_refused_with_those_that_there_are():
    with pytest.raises(ValueError, match="2% of value or 2% of range"):
        quantity_of("1% of peak", 1)


@given(st.integers(0, 2**32), st.integers(5, 60), st.floats(10, 1e6), st.booleans())
def test_one_odd_run_does_not_move_the_range(seed, count, far, upwards):
    runs = [(-1 - x, 1 + x) for x in 0.2 * np.random.default_rng(seed).random(count)]
    odd = (0, far) if upwards else (-far, 0)

    assert range_over([*runs, odd]) == np.ptp(runs) == range_over(runs)


def test_forecast_must_be_within_the_share_of_its_own_answer_and_of_the_true_one():
    forecasts = np.array([[[5.0]], [[30.0]]])
    quantity = quantity_of("10% of value", 100, "final")

    stated, allowed = quantity.tolerances_in(Hindsight(TIMES, VALUES, 5, TIMES[-1:], forecasts))

    assert (stated.tolist(), allowed.tolist()) == ([0.5, 3], [0.5, 1])


def test_answer_near_zero_is_named_with_an_amount_to_give():
    near_zero, usual = quantity_of("1%", 3000, "final"), quantity_of("1%", 30, "final")

    said = [
        Decision(Reason.TOO_UNCERTAIN, {"ratio": 3}, (q,)).explanation for q in (usual, near_zero)
    ]

    assert "near zero" not in said[0] and "such as `tolerance: 30`" in said[1]


@pytest.mark.parametrize(
    ("stated", "promise"),
    [
        ({"tolerance": 0.5, "unit": "K"}, "T must be within ±0.5 K at every later time"),
        (
            {"tolerance": "1% of value", "measure": "average"},
            "the average of T over the last 25% of the run must be within ±1% of its value",
        ),
        (
            {"measure": "final"},
            "T must be within ±2% of its value (or 2% of its range over the runs, if that is less) "
            "at the end",
        ),
        (
            {"measure": "crossing", "level": 350, "unit": "K"},
            "the time at which T first reaches 350 must be within ±4",
        ),
    ],
)
def test_tolerances_and_checkpoints_come_from_study_yaml_before_any_run(stated, promise):
    problem = spec_of({}, 200, {"T": stated}).problem(0, 200)

    assert problem.quantities[0].promise == promise
    assert problem.grid.checkpoint_rows(np.arange(12.0), 200) == [6, 11]


def test_one_of_two_runs_that_has_blown_up_does_not_set_the_range():
    assert range_over([(300, 340), (310, 5e8)]) == 40
    assert range_over([(300, 340), (310, 900)]) == 600
