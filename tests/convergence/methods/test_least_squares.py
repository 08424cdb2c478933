import numpy as np
import pytest

from steer.convergence.methods import least_squares

FIVE = 1.5 ** np.arange(5) / 8


@pytest.mark.parametrize("order", [0.7, 1.5, 2.0])
def test_uncertainty_of_clean_data_is_the_error_with_its_safety(order):
    found = least_squares.estimate(FIVE, 4 + FIVE**order, "monotone")
    assert (found.order, found.limit) == pytest.approx((order, 4))
    assert found.uncertainty == pytest.approx(1.25 * FIVE[0] ** order, rel=1e-4)


def test_fit_falls_back_on_second_order_above_it():
    values, weights = 4 + FIVE**3, (1 / FIVE) / np.mean(1 / FIVE)
    slope, limit = np.polyfit(FIVE**2, values, 1, w=np.sqrt(weights))
    misses = values - limit - slope * FIVE**2
    uncertainty = 3 * slope * FIVE[0] ** 2 + np.sqrt(weights @ misses**2 / 3) + abs(misses[0])
    found = least_squares.estimate(FIVE, values, "monotone")
    assert (found.order, found.limit, found.uncertainty) == pytest.approx((3, limit, uncertainty))
