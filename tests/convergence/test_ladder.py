import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import convergence_ladders as seeded
from steer.convergence import ladder, least_squares

HALVINGS = np.array([1.0, 2.0, 4.0])
FIVE = 1.5 ** np.arange(5) / 8


def judged(values, steps=HALVINGS, formal=None):
    return ladder.judge(np.array(steps, float), np.array(values, float), formal).best


@given(
    order=st.floats(0.3, 5),
    ratios=st.lists(st.floats(1.2, 3), min_size=2, max_size=5),
    limit=st.floats(-10, 10),
    size=st.sampled_from([-3.0, -0.1, 0.2, 5.0]),
)
def test_power_law_gives_back_its_order_and_limit_at_any_ratios(order, ratios, limit, size):
    steps = np.cumprod([1.0, *ratios])
    found = judged(limit + size * steps**order, steps)
    assert found.kind == "monotone"
    assert found.order == pytest.approx(order, rel=1e-7)
    assert found.limit == pytest.approx(limit, abs=1e-6)
    assert abs(size) <= found.uncertainty


@given(st.lists(st.floats(-1e6, 1e6) | st.sampled_from([0.0, 1.0]), min_size=3, max_size=5))
def test_any_values_give_finite_numbers_and_a_limit_unless_divergent(values):
    found = judged(values, FIVE[: len(values)])
    numbers = [found.order, found.limit, found.uncertainty, found.gci]
    assert all(math.isfinite(number) for number in numbers if number is not None)
    assert (found.limit is None) == (found.uncertainty is None) == (found.kind == "divergent")


@pytest.mark.parametrize(
    ("steps", "values"),
    [
        (HALVINGS, [1.0, 1.4, 1.5]),
        (HALVINGS, [1.0, 1.1, 1.2]),
        (HALVINGS, [1.0, 1.5, 1.5]),
        (HALVINGS, [1.0, 2.0, 1.5]),
        ([1, 1.3, 4], np.log([1, 1.3, 4])),  # its changes shrink, but only as its ratios do
        (FIVE, 1 / FIVE),
        (FIVE, np.log(FIVE)),
        (FIVE, (-1.0) ** np.arange(5) / FIVE),
    ],
)
def test_values_that_do_not_settle_get_no_limit(steps, values):
    found = judged(values, steps)
    assert (found.kind, found.limit, found.gci) == ("divergent", None, None)


def test_growing_changes_converge_if_the_ratios_explain_them():
    steps = np.array([1, 3, 3.6])
    assert judged(2 + steps, steps).limit == pytest.approx(2)


@pytest.mark.parametrize(
    "values", [[0, 0, 0], [3, 3, 3], [1 + 4e-15, 1, 1 + 2e-15], [1.23457, 1.23456, 1.23456]]
)
def test_differences_at_round_off_are_converged(values):
    found = judged(values)
    assert (found.kind, found.limit, found.order) == ("converged", values[0], None)
    assert np.ptp(values) <= found.uncertainty <= 2e-5


def test_two_equal_grids_keep_the_third_in_their_bar():
    found = judged([1.0, 1.0, 1.3])
    assert found.uncertainty == pytest.approx(0.3) and "chance" in found.notes[0]


def test_oscillating_values_all_lie_inside_the_bar():
    values = np.array([1.02, 0.9, 1.2])
    found = judged(values)
    assert found.kind == "oscillatory"
    assert np.abs(values - found.limit).max() <= found.uncertainty


def test_two_grids_take_the_stated_order_and_a_wider_bar():
    found = judged([1.1, 1.4], [1, 2], formal=2)
    assert (found.limit, found.uncertainty) == pytest.approx((1.0, 0.3))


def test_too_high_an_order_does_not_shrink_the_bar():
    steps = HALVINGS / 4
    verdict = ladder.judge(steps, steps**2 - 0.68 * steps)  # the terms nearly cancel
    assert abs(verdict.celik.limit) > verdict.celik.uncertainty
    assert abs(verdict.best.limit) < verdict.best.uncertainty


def test_noise_on_the_finest_grids_is_fitted_through():
    verdict = ladder.judge(FIVE, 1 + FIVE**2 + 0.012 * np.array([1, -1, -1, 1, 0]))
    assert verdict.best.method == "least squares" and verdict.best.kind == "oscillatory"
    assert abs(verdict.best.limit - 1) < 0.01 < verdict.best.uncertainty < 0.1


def test_settled_order_keeps_coarse_grids_out_of_the_limit():
    verdict = ladder.judge(FIVE, FIVE**2 + 0.2 * FIVE**3)
    assert verdict.best.limit == verdict.celik.limit
    assert abs(verdict.best.limit) < abs(verdict.fitted.limit) < verdict.fitted.uncertainty


@pytest.mark.parametrize("order", [0.7, 1.5, 2.0])
def test_least_squares_bar_of_clean_data_is_the_error_with_its_safety(order):
    found = least_squares.estimate(FIVE, 4 + FIVE**order, "monotone")
    assert (found.order, found.limit) == pytest.approx((order, 4))
    assert found.uncertainty == pytest.approx(1.25 * FIVE[0] ** order, rel=1e-4)


def test_least_squares_falls_back_on_second_order_above_it():
    values, weights = 4 + FIVE**3, (1 / FIVE) / np.mean(1 / FIVE)
    slope, limit = np.polyfit(FIVE**2, values, 1, w=np.sqrt(weights))
    misses = values - limit - slope * FIVE**2
    bar = 3 * slope * FIVE[0] ** 2 + np.sqrt(weights @ misses**2 / 3) + abs(misses[0])
    found = least_squares.estimate(FIVE, values, "monotone")
    assert (found.order, found.limit, found.uncertainty) == pytest.approx((3, limit, bar))


def test_bars_cover_seeded_ladders_and_stay_near_the_finest_grids_error():
    cases = map(seeded.made, range(20_000, 20_200))
    scores = seeded.scores((case, judged(case.values, case.steps)) for case in cases)
    assert scores["limit covered"] >= 0.95 and scores["finest covered"] >= 0.95
    assert scores["bar / finest's error"] <= 1.5
