import pytest

from steer.stopping.decision import Decision, Reason
from steer.stopping.forecast import continued
from steer.stopping.quantity import Quantity
from tests.stopping.made import forecast, rows

GO_ON = Decision(Reason.AT_END)


def stop_for(made):
    return Decision(Reason.WITHIN_TOLERANCE, quantities=made.quantities)


def test_forecast_starts_from_the_last_row_even_past_its_checkpoint():
    result = continued(forecast(), stop_for(forecast()), rows((1, 2.5), (10, 25.2)))

    assert result.times.tolist() == [2.5, 3, 4]
    assert result.lower["q"].tolist() == [25.2, 29, 39]
    assert (result.final["q"].value, result.final["q"].upper) == (40, 41)


@pytest.mark.parametrize(
    ("measure", "widths"),
    [
        ("max", [0, 1, 1, 1]),
        ("final", [0, 5, 5, 1]),
        ("mean", [0, 5, 5, 1]),
        ("peak", [0, 5, 5, 5]),
    ],
)
def test_stop_states_the_tolerance_for_what_it_promises_and_calibrated_bands_elsewhere(
    measure, widths
):
    wide, so_far = forecast((Quantity("q", 1, measure),), band=5.0), rows([1], [10])

    stopped, going_on = (continued(wide, one, so_far) for one in (stop_for(wide), GO_ON))

    assert (stopped.upper["q"] - stopped.mean["q"]).tolist() == widths
    assert (stopped.final["q"].lower, stopped.final["q"].upper) == (39, 41)
    assert (going_on.final["q"].lower, going_on.final["q"].upper) == (35, 45)
