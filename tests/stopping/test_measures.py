from dataclasses import replace

import numpy as np
import pytest

from steer.series import Series
from steer.stopping import forecast, measures
from steer.stopping.decision import Decision
from steer.stopping.measures import Quantity

TIMES = np.array([0.0, 1, 2, 6, 8])  # uneven
VALUES = np.array([[0.0], [9], [2], [6], [2]])


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        (Quantity("q", 1, "final"), 2),
        (Quantity("q", 1, "average", window=0.5), 4.5),
        (Quantity("q", 1, "peak", window=1), 9),
        (Quantity("q", 1, "peak", window=0.5), 6),
        (Quantity("q", 1, "amplitude", window=0.5), 2),
        (Quantity("q", 1, "crossing", level=4.5), 0.5),
        (Quantity("q", 1, "crossing", level=0), 0),
        (Quantity("q", 1, "crossing", level=10), np.inf),
    ],
)
def test_answers_go_by_time_and_not_by_row(quantity, expected):
    assert measures.answer(quantity, TIMES, VALUES)[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("measure", "level", "expected"),
    [("max", 0, 4), ("mean", 0, 2), ("final", 0, 0), ("peak", 0, 4), ("crossing", 20, 0)],
)
def test_error_is_judged_on_the_solvers_rows_between_the_forecasts(measure, level, expected):
    quantity = Quantity("q", 1, measure, window=0.5, level=level)

    assert (
        measures.error(quantity, TIMES, VALUES, 3, np.array([8.0]), np.array([[2.0]])) == expected
    )


def test_crossing_that_was_forecast_never_to_come_is_wrong_beyond_any_tolerance():
    quantity, truth = Quantity("q", 1, "crossing", level=4), np.array([[0.0], [1], [2], [6], [2]])

    assert measures.error(quantity, TIMES, truth, 3, np.array([8.0]), np.array([[2.0]])) == np.inf


def outlook():
    rest = Series(np.array([2.0, 3, 4]), {"q": np.array([20.0, 30, 40])})
    quantities = (Quantity("q", 1),)
    return forecast.Outlook(Decision(True, ""), quantities, rest, {"q": np.ones(3)}, {"q": 1.0})


def test_forecast_starts_from_the_last_row_even_past_its_checkpoint():
    result = forecast.continued(
        outlook(), Series(np.array([1.0, 2.5]), {"q": np.array([10, 25.2])})
    )

    assert result.times.tolist() == [2.5, 3, 4]
    assert result.lower["q"].tolist() == [25.2, 29, 39]
    assert (result.final["q"].value, result.final["q"].upper) == (40, 41)


@pytest.mark.parametrize(("value", "objects"), [(25.9, False), (26.1, True), (np.nan, True)])
def test_rows_since_the_checkpoint_can_overrule_it(value, objects):
    rows = Series(np.array([1.0, 2.5]), {"q": np.array([10, value])})

    assert bool(forecast.contradiction(outlook(), rows)) == objects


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
    wide = replace(outlook(), quantities=(Quantity("q", 1, measure),), band={"q": np.full(3, 5.0)})
    wide, rows = replace(wide, margin={"q": 5.0}), Series(np.array([1.0]), {"q": np.array([10.0])})

    stopped = forecast.continued(wide, rows)
    going_on = forecast.continued(replace(wide, decision=Decision(False, "")), rows)

    assert (stopped.upper["q"] - stopped.mean["q"]).tolist() == widths
    assert (stopped.final["q"].lower, stopped.final["q"].upper) == (39, 41)
    assert (going_on.final["q"].lower, going_on.final["q"].upper) == (35, 45)


def test_mean_is_wrong_if_the_answer_at_the_end_is():
    truth = np.array([[0.0], [0], [0], [0], [3]])

    assert (
        measures.error(Quantity("q", 1, "mean"), TIMES, truth, 1, TIMES[1:], np.zeros((4, 1))) == 3
    )
