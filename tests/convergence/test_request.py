import pytest

from steer.convergence import steps
from steer.convergence.request import ConvergenceRequest, parse_orders, parse_targets
from steer.errors import SteerError


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: steps.chosen(None, "N", None),
        lambda: steps.chosen(None, "N", 4),
        lambda: steps.chosen("dx,dx", None, None),
        lambda: parse_orders("0"),
        lambda: parse_orders("second"),
        lambda: parse_targets(["-1%"]),
        lambda: ConvergenceRequest(orders=parse_orders("1,5")),
        lambda: ConvergenceRequest(ratio=float("nan")),
    ],
)
def test_bad_option_is_named(attempt):
    with pytest.raises(SteerError, match=r"^--"):
        attempt()
