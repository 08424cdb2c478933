"""`study.forecast` in a study with few runs or none, and so by the prior.

The families are easy and the margins wide, so that all this holds for any decent prior.
"""

import numpy as np
import pytest
import yaml

from steer import SteerError, Study
from steer.series import Series
from steer.stopping import audits
from steer.study.record import Source
from tests.support import made_run, stored

TIMES = np.linspace(0, 10, 201)
KNOWN, NEW = (0.2, 0.8, 0.6, 0.35, 0.9), 0.5  # values of the one parameter, a
POINT = {"a": NEW}
SHARES = np.arange(1, 18) / 20  # of a run, after which it is forecast


def warming(a, t):
    return {"T": 300 + (50 + 50 * a) * (1 - np.exp(-(0.6 + 0.3 * a) * t))}


def settling(a, t):
    """It is flat for most of the run, as a run with no history must be to be stopped."""
    return warming(a, 4 * t)


def swinging(a, t):
    return {"T": 300 + (20 + 10 * a) * (1 - np.exp(-2 * t)) * np.sin(2 * np.pi * t)}


def study_of(folder, count, family=warming, quantity=None, times=lambda n: TIMES, **more):
    """With so many finished runs. `times` gives those of each run's rows, from its number."""
    runs = [
        made_run(n, {"a": a}, times(n), family(a, times(n)), role="imported")
        for n, a in enumerate(KNOWN[:count])
    ]
    stated = {
        "parameters": {"a": [0, 1]},
        "time": {"end": float(times(0)[-1])},
        "quantities": dict.fromkeys(
            family(NEW, times(0)), {"tolerance": 3} if quantity is None else quantity
        ),
    }
    return Study.open(stored(folder, yaml.safe_dump(stated | more), runs))


def forecast_after(study, share, times=TIMES, family=warming):
    seen = times[times <= times[0] + share * np.ptp(times) + 1e-9]
    return study.forecast(POINT, seen, family(NEW, seen))


def first_stop(study, times=TIMES, family=warming, shares=SHARES):
    forecasts = (forecast_after(study, share, times, family) for share in shares)
    return next((forecast for forecast in forecasts if forecast.stop), None)


def assert_stops_rightly(study, times=TIMES, family=warming, shares=SHARES):
    """Both the curve, as an audit judges it, and the answer that the user is given."""
    forecast, truth = first_stop(study, times, family, shares), family(NEW, times)
    assert forecast, forecast_after(study, shares[-1], times, family).reason
    for name, stated in study.spec.quantities.items():
        quantity, answer = stated.quantity(name), forecast.final[name]
        true = quantity.measure.answer(times, truth[name][:, None])[0]
        assert answer.lower <= true <= answer.upper
        assert abs(answer.value - true) <= forecast.tolerances[name]
        if quantity.measure.is_last_row:
            rest, whole = Series(forecast.times, forecast.mean), Series(times, truth)
            audit = audits.of_forecast([quantity], rest, {}, whole, forecast.times[0])
            assert audit.errors[name] <= forecast.tolerances[name]
    assert not (study.folder / "models").exists()
    return forecast


@pytest.mark.parametrize("count", [0, 1])
def test_first_two_runs_are_forecast_and_never_stopped(tmp_path, count):
    study = study_of(tmp_path, count)

    late = forecast_after(study, 0.8)

    assert first_stop(study, family=settling) is None
    assert first_stop(study) is None and f"needs {2 - count} more finished" in late.reason
    answer = late.final["T"]
    assert answer.lower < answer.value < answer.upper
    assert answer.value == pytest.approx(warming(NEW, 10.0)["T"], abs=3)


@pytest.mark.parametrize("count", [2, 3, 5])
def test_third_run_and_later_ones_are_stopped_with_no_training(tmp_path, count):
    forecast = assert_stops_rightly(study_of(tmp_path, count))

    assert forecast.times[-1] == 10 and forecast.tolerances == {"T": 3}


def test_first_run_is_stopped_where_its_behaviour_is_stated(tmp_path):
    forecast = assert_stops_rightly(study_of(tmp_path, 0, behaviour="steady"), family=settling)

    assert forecast.reason == "stopping: T is known within ±3"


@pytest.mark.parametrize(
    ("family", "quantity"),
    [
        (warming, {"measure": "mean", "tolerance": 3}),
        (warming, {"measure": "final", "tolerance": 3}),
        (warming, {"measure": "average", "tolerance": 3}),
        (warming, {"measure": "peak", "tolerance": 3}),
        (warming, {"measure": "crossing", "level": 360, "tolerance": 0.3}),
        (warming, {"tolerance": "5% of range"}),
        (swinging, {"measure": "average", "tolerance": 3}),
        (swinging, {"measure": "peak", "tolerance": 3}),
        (swinging, {"measure": "minimum", "tolerance": 3}),
        (swinging, {"measure": "amplitude", "tolerance": 3}),
        (swinging, {"measure": "rms", "tolerance": 3}),
    ],
)
def test_each_measure_is_stopped_within_its_tolerance(tmp_path, family, quantity):
    forecast = assert_stops_rightly(study_of(tmp_path, 3, family, quantity), family=family)

    assert forecast.final["T"].measure == quantity.get("measure", "max")


DENSE = np.linspace(0, 10, 2001)
FEW_SHARES = 0.1, 0.3, 0.5, 0.7


def humming(a, t):
    """Its cycles are too many for the prior's nodes to show."""
    return {"T": 300 + (1 - np.exp(-3 * t)) * np.sin(2 * np.pi * (12 + 8 * a) * t)}


@pytest.mark.parametrize("count", [0, 3])
def test_frequency_is_stopped_within_a_share_of_itself(tmp_path, count):
    quantity = {"measure": "frequency"}
    study = study_of(tmp_path, count, humming, quantity, lambda n: DENSE, behaviour="periodic")

    forecast = assert_stops_rightly(study, DENSE, humming, FEW_SHARES)

    assert forecast.tolerances["T"] == pytest.approx(0.02 * 16, rel=0.02)


@pytest.mark.parametrize(
    "family",
    [warming, lambda a, t: {"T": np.random.default_rng(int(100 * a)).normal(size=len(t))}],
)
def test_prior_vouches_for_no_frequency_without_a_plain_oscillation(tmp_path, family):
    study = study_of(tmp_path, 3, family, {"measure": "frequency", "tolerance": 100})

    forecast = forecast_after(study, 0.8, family=family)

    assert not forecast.stop and "no plain and lasting oscillation" in forecast.reason
    assert forecast.final["T"].lower is None


def test_minimum_is_forecast_as_the_peak_of_the_run_upside_down(tmp_path):
    def upside_down(a, t):
        return {"T": -warming(a, t)["T"]}

    highest = study_of(tmp_path / "high", 3, warming, {"measure": "peak"})
    lowest = study_of(tmp_path / "low", 3, upside_down, {"measure": "minimum"})

    for share in (0, 0.3):
        high, low = (
            forecast_after(highest, share),
            forecast_after(lowest, share, family=upside_down),
        )
        np.testing.assert_allclose(low.mean["T"], -high.mean["T"])
        assert low.final["T"].value == pytest.approx(-high.final["T"].value)
    assert low.final["T"].lower == pytest.approx(-high.final["T"].upper)


@pytest.mark.parametrize(
    ("family", "quantity", "percent"),
    [
        (warming, {"measure": "max"}, 1),
        (warming, {"measure": "mean"}, 1),
        (warming, {"measure": "final"}, 1),
        (warming, {"measure": "average"}, 1),
        (warming, {"measure": "peak"}, 1),
        (warming, {"measure": "crossing", "level": 360}, 10),
        (swinging, {"measure": "amplitude"}, 10),
    ],
)
def test_share_of_the_value_is_one_of_the_runs_own_answer(tmp_path, family, quantity, percent):
    study = study_of(tmp_path, 3, family, quantity | {"tolerance": f"{percent}% of value"})

    forecast = assert_stops_rightly(study, family=family)

    assert forecast.tolerances["T"] == pytest.approx(
        percent / 100 * forecast.final["T"].value, 0.02
    )


def test_level_that_is_out_of_reach_is_forecast_as_never(tmp_path):
    study = study_of(tmp_path, 3, quantity={"measure": "crossing", "level": 500, "tolerance": 0.3})

    assert first_stop(study).final["T"].value is None


def test_rows_may_be_uneven_and_differ_from_run_to_run(tmp_path):
    def times(number):
        return np.r_[
            0, np.sort(10 * np.random.default_rng(number).random(150 + 40 * number) ** 2), 10
        ]

    assert assert_stops_rightly(study_of(tmp_path, 3, times=times), times(7)).times[-1] == 10


def test_forecast_of_200000_rows_stays_small(tmp_path):
    times = np.linspace(0, 10, 200_000)

    forecast = assert_stops_rightly(study_of(tmp_path, 2, times=lambda n: times), times)

    assert len(forecast.times) < 2000


def test_one_of_50_quantities_holds_the_run_back_and_is_named(tmp_path):
    def many(a, t):
        return {f"q{n}": (1 + n / 100) * warming(a, t)["T"] for n in range(50)}

    def one_is_noise(a, t):
        return many(a, t) | {"q17": 300 + 30 * np.random.default_rng(0).normal(size=len(t))}

    study = study_of(tmp_path, 3, many, {"tolerance": 10})

    assert len(assert_stops_rightly(study, family=many, shares=[0.6, 0.85]).final) == 50
    assert "continuing: q17 " in forecast_after(study, 0.85, family=one_is_noise).reason


@pytest.mark.parametrize("level", [0.0, 101325.0])
def test_quantity_that_never_varies_holds_a_run_back_only_with_no_history(tmp_path, level):
    def family(a, t):
        return settling(a, t) | {"p": np.full(len(t), level)}

    quantities = {"T": {"tolerance": 3}, "p": {}}
    empty = study_of(tmp_path / "empty", 0, family, quantities=quantities, behaviour="steady")
    study = study_of(tmp_path / "study", 3, family, quantities=quantities)

    assert "has not changed at all" in forecast_after(empty, 0.8, family=family).reason
    forecast = assert_stops_rightly(study, family=family)

    assert forecast.final["p"].value == pytest.approx(level, rel=1e-9)


@pytest.mark.parametrize(("count", "behaviour"), [(3, "transient"), (0, "steady")])
def test_field_is_not_stopped_and_gets_no_bounds(tmp_path, count, behaviour):
    def family(a, t):
        return {"T": warming(a, t)["T"][:, None, None] * np.ones((4, 6))}

    study = study_of(tmp_path, count, family, behaviour=behaviour)

    forecast = forecast_after(study, 0.85, family=family)

    assert not forecast.stop and forecast.mean["T"].shape[1:] == (4, 6)
    assert (forecast.final["T"].lower, forecast.final["T"].upper) == (None, None)
    assert ("needs 16 more" if count else "only by a model") in forecast.reason


def test_whole_field_cannot_be_forecast_from_parameters_without_a_model(tmp_path):
    study = study_of(tmp_path, 3, lambda a, t: {"T": np.ones((len(t), 4))})

    with pytest.raises(SteerError, match=r"needs 4 runs that reach time\.end, and the study has 3"):
        study.forecast(POINT)


@pytest.mark.parametrize(("count", "behaviour"), [(3, "transient"), (0, "steady")])
@pytest.mark.parametrize("start", [-10.0, 1000.0])
def test_run_need_not_start_at_zero(tmp_path, count, behaviour, start):
    def family(a, t):
        return settling(a, (t - start) / 2)

    times = start + 2 * TIMES
    study = study_of(tmp_path, count, family, times=lambda n: times, behaviour=behaviour)

    assert assert_stops_rightly(study, times, family).times[-1] == start + 20


def test_with_no_rows_the_finished_runs_give_a_curve_with_no_bounds(tmp_path):
    forecast = study_of(tmp_path, 2).forecast(POINT)

    answer = forecast.final["T"]
    assert not forecast.stop and "too little of the run" in forecast.reason
    assert (forecast.times[0], forecast.times[-1], answer.lower, answer.upper) == (
        0,
        10,
        None,
        None,
    )
    assert warming(0.2, 10.0)["T"] < answer.value < warming(0.8, 10.0)["T"]


def test_with_no_rows_and_no_runs_there_is_nothing_to_forecast_from(tmp_path):
    with pytest.raises(SteerError, match="needs some rows"):
        study_of(tmp_path, 0).forecast(POINT)


@pytest.mark.parametrize(("count", "behaviour"), [(3, "transient"), (0, "steady")])
def test_first_few_rows_stop_no_run_and_the_last_row_is_its_own_answer(tmp_path, count, behaviour):
    study = study_of(tmp_path, count, quantity={"tolerance": 1e6}, behaviour=behaviour)

    few = [study.forecast(POINT, TIMES[:n], warming(NEW, TIMES[:n])) for n in range(1, 6)]
    whole = forecast_after(study, 1.0)

    assert not any(forecast.stop for forecast in [*few, whole])
    answer = whole.final["T"]
    assert answer.lower == answer.value == answer.upper == warming(NEW, TIMES)["T"][-1]


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("measure", ["max", "final", "peak"])
def test_step_at_90_percent_of_every_run_is_not_missed(tmp_path, count, measure):
    """Its height is no function of the parameter, so no forecast can know it."""

    def family(a, t):
        height = {0.2: 40, 0.8: 90, 0.6: 25, NEW: 120}[a]
        return {"T": warming(a, t)["T"] + height * (t > 9)}

    study = study_of(tmp_path, count, family, {"measure": measure, "tolerance": 3})

    assert first_stop(study, family=family) is None


@pytest.mark.parametrize("count", [2, 3])
def test_step_that_all_runs_share_is_in_the_forecast_and_a_stop_does_not_miss_it(tmp_path, count):
    def family(a, t):
        return {"T": warming(a, t)["T"] + 40 * (t > 9)}

    study = study_of(tmp_path, count, family, {"measure": "final", "tolerance": 3})

    forecasts = [forecast_after(study, share, family=family) for share in SHARES]

    misses = [abs(one.final["T"].value - family(NEW, 10.0)["T"]) for one in forecasts]
    assert misses[-1] < 10
    assert all(miss <= 3 for miss, one in zip(misses, forecasts, strict=True) if one.stop)


def test_forecast_depends_on_no_later_row_and_on_no_earlier_question(tmp_path):
    asked_before = study_of(tmp_path, 3)
    forecast_after(asked_before, 0.8, family=lambda a, t: {"T": warming(a, t)["T"] + 50 * (t > 4)})

    again, fresh = (forecast_after(one, 0.3) for one in (asked_before, Study.open(tmp_path)))

    assert (again.final, again.reason) == (fresh.final, fresh.reason)
    np.testing.assert_array_equal(again.upper["T"], fresh.upper["T"])


def test_row_that_is_no_number_allows_no_stop(tmp_path):
    def family(a, t):
        return {"T": np.where(np.isclose(t, 2), np.nan, warming(a, t)["T"])}

    seen = TIMES[:170]
    forecast = study_of(tmp_path, 3).forecast_rows(POINT, Series(seen, family(NEW, seen)))

    assert not forecast.stop and "not a number" in forecast.reason


def test_study_that_declines_the_prior_gets_no_forecast_by_it(tmp_path):
    study = study_of(tmp_path, 3, stopping={"prior": False})

    with pytest.raises(SteerError, match="a model needs 4 runs"):
        forecast_after(study, 0.8)


def test_peak_is_never_below_a_row_that_came_after_the_checkpoint(tmp_path):
    def growing(a, t):
        return {"T": 300 + (1 + a) * t * np.sin((90 + 10 * a) * t)}

    times = np.linspace(0, 10, 4001)
    study = study_of(tmp_path, 4, growing, {"measure": "peak", "tolerance": 1}, lambda n: times)
    values = growing(NEW, times[:3060])["T"]
    values[3005] = 500

    forecast = study.forecast(POINT, times[:3060], {"T": values})

    assert forecast.final["T"].value == 500


@pytest.mark.parametrize(("ends", "is_stopped"), [((4, 4.5), False), ((8, 10), True)])
def test_only_runs_that_go_as_far_show_what_is_to_come(tmp_path, ends, is_stopped):
    def valve(end):
        times = np.linspace(0, end, int(20 * end) + 1)
        return times, {"T": settling(NEW, times)["T"] + 20 * (times > 5)}

    runs = [made_run(n, {"end": end}, *valve(end), role="imported") for n, end in enumerate(ends)]
    text = "parameters: {end: [1, 10]}\ntime: {end: end}\nquantities: {T: {tolerance: 3}}"
    study, (times, values) = Study.open(stored(tmp_path, text, runs)), valve(7)

    so_far = ((times[:n], {"T": values["T"][:n]}) for n in range(8, len(times), 7))
    stops = [f for f in (study.forecast({"end": 7}, *rows) for rows in so_far) if f.stop]

    assert bool(stops) == is_stopped
    assert all(abs(stop.final["T"].value - values["T"][-1]) < 3 for stop in stops)


def test_range_is_that_up_to_todays_end(tmp_path):
    def ramp(a, t):
        return {"T": (1 + a) * t}

    stated = {"tolerance": "10% of range"}
    study = study_of(tmp_path, 2, ramp, stated, time={"end": 2})

    assert forecast_after(study, 0.1, family=ramp).tolerances["T"] == pytest.approx(0.336)


def test_runs_in_which_an_expression_lost_its_value_allow_no_stop(tmp_path):
    runs = [made_run(n, {}, TIMES, {"x": 6 - TIMES}, role="imported") for n in range(3)]
    text = "time: {end: 10}\nquantities: {r: {expression: sqrt(x), tolerance: 1}}"
    study = Study.open(stored(tmp_path, text, runs))

    forecast = study.forecast({}, TIMES[:100], {"x": 6 - TIMES[:100]})

    assert not forecast.stop and "fewer than two finished runs" in forecast.reason


def test_rows_that_end_before_the_studys_start_get_no_bounds(tmp_path):
    study = study_of(tmp_path, 1, times=lambda n: TIMES[100:])

    forecast = forecast_after(study, 0.2)

    assert not forecast.stop and forecast.final["T"].lower is None


@pytest.mark.parametrize("behaviour", ["transient", "steady"])
def test_run_that_outlasts_the_converged_ones_is_not_taken_to_be_as_flat(tmp_path, behaviour):
    """A finer mesh takes more iterations, and turns round where the coarser ones had ended."""

    def iterated(count):
        steps = np.arange(1.0, count + 1)
        return steps, {"p": 10 + 3 * np.exp(-2 * steps / count) * np.cos(10 * steps / count)}

    source = Source(steady=True)
    coarse = [
        made_run(n, {"a": n / 20}, *iterated(130 + 10 * n), 2000, source, converged=True)
        for n in range(12)
    ]
    quantities = {"p": {"tolerance": 0.2, "measure": "final"}}
    stated = {"parameters": {"a": [0, 1]}, "time": {"end": 2000}, "quantities": quantities}
    study = Study.open(stored(tmp_path, yaml.safe_dump(stated | {"behaviour": behaviour}), coarse))
    steps, fine = iterated(1000)

    for seen in range(251, 1000, 50):
        forecast = study.forecast({"a": 1}, steps[:seen], {"p": fine["p"][:seen]})
        assert not forecast.stop or abs(forecast.final["p"].value - fine["p"][-1]) <= 0.2
