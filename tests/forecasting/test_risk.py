"""Whole models, judged on runs that they never saw."""

from types import SimpleNamespace

import numpy as np
import pytest

from adapters import solvers
from steer.forecasting import refit
from steer.series import NO_ROWS
from steer.stopping.evaluate import evaluate
from steer.stopping.forecast import continued
from steer.stopping.problem import RunSoFar
from steer.study.record import Source
from tests.support import made_run, spec_of, trained, training_runs

TIMES = np.linspace(0, 1, 41)
UNIT = {"a": [0, 1], "b": [0, 1]}


@pytest.fixture(autouse=True)
def quick_tuning(request, monkeypatch):
    """The risk must hold however well a surrogate is tuned. The default is tested as it is."""
    if "default_surrogate" not in request.node.name:
        monkeypatch.setattr("surrogates.gaussian.tuning.STEPS", 30)


def ignition(a, b):
    """Flat but for a faint creep, then a jump; for large `a` only after the end."""
    return 1 / (1 + np.exp(-40 * (TIMES - 0.2 - 1.3 * a))) * (1 + 0.2 * b)


def relaxation(a, b, times=TIMES):
    return (1 + a) * (1 - np.exp(-(2 + 3 * b) * times))


def family(curve, points, first=0):
    return [
        made_run(first + n, {"a": a, "b": b}, TIMES, {"q": curve(a, b)})
        for n, (a, b) in enumerate(points)
    ]


def uniform(count, seed):
    return np.random.default_rng(seed).random((count, 2))


def judged(spec, known, new):
    return refit.outcome(trained(spec, known), training_runs(spec, new))


def forecast_of(model, point, rows):
    run, rule = RunSoFar(point, rows, 1.0), model.metadata.rule
    (forecast,) = model.forecast([run])
    return continued(forecast, evaluate(rule, run, forecast), rows)


def assert_within_risk(outcome):
    """At least a quarter of the runs were stopped, and at most 5% of all runs wrongly."""
    assert outcome.stopped >= outcome.runs / 4 and outcome.wrong <= 0.05 * outcome.runs, outcome


def test_default_surrogate_does_not_take_the_flat_start_before_ignition_for_the_end():
    spec = spec_of(UNIT, 1, {"q": {"tolerance": "2% of range"}}, surrogate="auto")
    model = trained(spec, family(ignition, uniform(60, 0)))
    unseen = training_runs(spec, family(ignition, uniform(100, 1)))

    outcome = refit.outcome(model, unseen)

    assert_within_risk(outcome)
    assert outcome.saved > 0.5 and model.metadata.replay.plateau.wrong > 20


def test_chaotic_family_is_hardly_ever_stopped():
    random = np.random.default_rng(0)

    def walk(a, b):
        return random.normal(size=len(TIMES)).cumsum()

    outcome = judged(
        spec_of(UNIT, 1, {"q": {}}), family(walk, uniform(40, 0)), family(walk, uniform(60, 1))
    )

    assert outcome.stopped <= 1


def late_turn(a, b):
    """Beyond a = 0.5 something happens late, with no sign of it before."""
    return relaxation(0.3 * a, b) + 3 * max(a - 0.5, 0) * (TIMES > 0.8)


def test_sweep_in_order_is_not_stopped_beyond_the_known_points_but_is_between_them():
    known = family(late_turn, [(a, 0.5) for a in np.linspace(0, 0.46, 28)])
    beyond = family(late_turn, [(a, 0.5) for a in np.linspace(0.52, 1, 30)])
    between = family(late_turn, [(a, 0.5) for a in np.linspace(0.01, 0.45, 30)])

    assert_within_risk(judged(spec_of(UNIT, 1, {"q": {}}), known, beyond + between))


def test_nested_grid_is_not_stopped_beyond_the_known_points_but_is_between_them():
    runs = family(late_turn, [(a, b) for a in np.linspace(0, 1, 9) for b in np.linspace(0, 1, 8)])
    between = family(late_turn, uniform(30, 1) * [0.5, 1])

    assert_within_risk(judged(spec_of(UNIT, 1, {"q": {}}), runs[:40], runs[40:] + between))


def test_history_in_which_the_quick_runs_finished_first_stays_within_the_risk():
    random = np.random.default_rng(0)

    def sometimes_slow(a, b):
        return relaxation(a, b) + (random.random() < 0.4) * (TIMES > 0.8)

    runs = family(sometimes_slow, uniform(120, 0))
    for number, run in enumerate(runs[25:70], 25):  # of these, the slow ones are still going
        if run.rows.values["q"][-1] > run.rows.values["q"][30] + 0.5:
            rows = run.rows[:20]
            runs[number] = made_run(
                number, run.record.parameters, rows.times, rows.values, 1, status="running"
            )

    assert_within_risk(judged(spec_of(UNIT, 1, {"q": {}}), runs[:70], runs[70:]))


def test_stops_that_would_hide_a_divergence_count_against_the_risk():
    runs = family(relaxation, uniform(160, 0))
    for number, run in enumerate(runs):
        if run.record.parameters["a"] > 0.75:
            rows = run.rows[:30]
            runs[number] = made_run(
                number, run.record.parameters, rows.times, rows.values, 1, status="failed"
            )

    outcome = judged(spec_of(UNIT, 1, {"q": {}}), runs[:60], runs[60:])

    assert_within_risk(outcome)
    assert outcome.saved > 0.3


def test_uneven_steps_own_ends_log_and_categorical_parameters_and_a_constant_all_work():
    random = np.random.default_rng(0)
    parameters = {
        "k": {"range": [1e-3, 1], "scale": "log"},
        "m": {"choices": ["x", "y"]},
        "end": [1, 2],
    }
    spec = spec_of(parameters, "end", {"q": {}, "fixed": {}})
    runs = []
    for number in range(110):
        a, end, m = random.random(), 1 + random.random(), random.choice(["x", "y"])
        times = end * np.linspace(0, 1, random.integers(80, 400)) ** random.uniform(0.8, 1.5)
        values = {"q": relaxation(a, float(m == "x"), times), "fixed": np.full(len(times), 7)}
        runs.append(made_run(number, {"k": 1e-3**a, "m": str(m), "end": end}, times, values))

    outcome = judged(spec, runs[:50], runs[50:])

    assert_within_risk(outcome)
    assert outcome.saved > 0.6


def test_rms_and_frequency_are_forecast_of_a_swing_that_is_too_fast_for_the_grid(
    monkeypatch,
):
    monkeypatch.setattr("steer.stopping.grid.MOST_TIMES", 41)
    random, times = np.random.default_rng(0), np.linspace(0, 1, 1201)
    quantities = {
        "buffet": {"measure": "rms", "tolerance": "5% of value"},
        "tone": {"measure": "frequency"},
    }
    spec, runs = spec_of(UNIT, 1, quantities), []
    for number, (a, b) in enumerate(uniform(32, 0)):
        phase = 2 * np.pi * (100 + 50 * b) * (times + 0.1 * times**2) + 7 * random.random()
        lift = relaxation(a, 1, times) * np.sin(phase)
        values = {"buffet": lift, "tone": 1e6 * lift}
        runs.append(made_run(number, {"a": a, "b": b}, times, values))
    model = trained(spec, runs[:24])

    outcome = refit.outcome(model, training_runs(spec, runs[24:]))
    final = forecast_of(model, {"a": 0.5, "b": 0.5}, NO_ROWS).final

    assert_within_risk(outcome)
    assert outcome.saved > 0.5
    answers = [final[name].value for name in quantities]
    assert answers == pytest.approx([1.48 / np.sqrt(2), 125 * 1.175], rel=0.02)


def test_peak_amplitude_and_crossing_are_forecast_though_the_phase_is_not():
    random, times = np.random.default_rng(0), np.linspace(0, 1, 161)
    quantities = {
        "lift": {"measure": "amplitude", "tolerance": 0.06},
        "pulse": {"measure": "peak", "tolerance": 0.05},
        "q": {"measure": "crossing", "level": 1.3, "tolerance": 0.05},
    }
    spec, runs = spec_of(UNIT, 1, quantities), []
    for number, (a, b) in enumerate(uniform(100, 0)):
        lift = relaxation(a, 1, times) * np.sin((60 + 20 * b) * times + 7 * random.random())
        pulse = (1 + b) * np.exp(-(((times - 0.7) / 0.1) ** 2))
        values = {"lift": lift, "pulse": pulse, "q": relaxation(a, b, times)}
        runs.append(made_run(number, {"a": a, "b": b}, times, values))
    model = trained(spec, runs[:50])
    unseen = training_runs(spec, runs[50:])

    outcome = refit.outcome(model, unseen)
    high, low = (forecast_of(model, {"a": a, "b": 0.5}, NO_ROWS).final for a in (0.8, 0.1))

    assert_within_risk(outcome)
    assert outcome.saved > 0.5
    assert (high["lift"].value, high["pulse"].value) == pytest.approx((1.78, 1.5), abs=0.06)
    assert high["q"].value == pytest.approx(-np.log(1 - 1.3 / 1.8) / 3.5, abs=0.03)
    assert low["q"].value is None


def test_bands_hold_whole_noisy_runs_and_the_noise_is_noticed():
    random = np.random.default_rng(0)

    def noisy(a, b):
        return relaxation(a, b) + 0.05 * random.normal(size=len(TIMES))

    model = trained(spec_of(UNIT, 1, {"q": {"tolerance": 0.03}}), family(noisy, uniform(80, 0)))
    held, widths = [], []
    for run in family(noisy, uniform(60, 1)):
        rows = run.rows[:13]
        forecast = forecast_of(model, run.record.parameters, rows)
        truth = run.rows.values["q"][12:]
        held.append(((forecast.lower["q"] <= truth) & (truth <= forecast.upper["q"])).all())
        widths.append(np.mean(forecast.upper["q"] - forecast.mean["q"]))

    assert np.mean(held) >= 0.85 and np.mean(widths) < 0.3
    assert model.metadata.replay.noise["q"] > 0.03 and model.metadata.replay.steer.stopped == 0


def test_images_go_through_the_same_rule():
    solver, runs = solvers.load("implosion"), []
    for number, shares in enumerate(np.random.default_rng(0).random((50, 3))):
        point = dict(zip(solver.ranges, 1 + shares / 2, strict=True))
        times, states = zip(*solver.run(point), strict=True)
        runs.append(
            made_run(number, point, times, {"emission": [s["emission"][::2, ::2] for s in states]})
        )
    spec = spec_of({name: [1, 1.5] for name in solver.ranges}, times[-1], {"emission": {}})

    outcome = judged(spec, runs[:30], runs[30:])

    assert_within_risk(outcome)
    assert outcome.saved > 0.4


def test_replay_saves_nothing_of_runs_that_converge_before_a_checkpoint():
    steps = np.arange(1.0, 21)
    runs = [
        made_run(n, {"a": a, "b": b}, steps, {"q": relaxation(a, b, steps)}, 2000, converged=True)
        for n, (a, b) in enumerate(uniform(24, 0))
    ]

    model = trained(spec_of(UNIT, 2000, {"q": {}}), runs)

    assert (model.metadata.replay.steer.runs, model.metadata.replay.steer.stopped) == (24, 0)


def test_points_that_were_each_run_twice_still_let_new_ones_stop():
    known = family(relaxation, np.repeat(uniform(20, 0), 2, axis=0))

    assert (
        judged(spec_of(UNIT, 1, {"q": {}}), known, family(relaxation, uniform(30, 1))).saved > 0.5
    )


def test_share_of_the_value_holds_for_small_and_large_answers_alike():
    def wide(a, b):
        return 10 ** (2 * a) * relaxation(0, b)

    spec = spec_of(UNIT, 1, {"q": {"tolerance": "1% of value", "measure": "final"}})
    model = trained(spec, family(wide, uniform(50, 0)))
    stopped = wrong = 0
    for run in family(wide, uniform(60, 1)):
        rows, truth = run.rows[:31], run.rows.values["q"][-1]
        forecast = forecast_of(model, run.record.parameters, rows)
        answer = forecast.final["q"]
        assert forecast.tolerances["q"] == pytest.approx(0.01 * answer.value)
        stopped += forecast.stop
        wrong += forecast.stop and not answer.lower <= truth <= answer.upper

    assert_within_risk(SimpleNamespace(runs=60, stopped=stopped, wrong=wrong))


def test_steady_runs_that_go_on_past_the_end_are_judged_by_their_last_row():
    steps = np.arange(1.0, 81)
    runs = [
        made_run(
            n,
            {"a": a, "b": b},
            steps,
            {"q": relaxation(a, b, steps / 200)},
            40,
            Source(steady=True),
        )
        for n, (a, b) in enumerate(uniform(40, 0))
    ]

    assert judged(spec_of(UNIT, 40, {"q": {}}), runs[:25], runs[25:]).stopped == 0


def test_no_run_is_stopped_or_replayed_as_stopped_before_stopping_after():
    spec = spec_of(UNIT, 1, {"q": {}}, stopping={"after": "60%"})
    model = trained(spec, family(relaxation, uniform(30, 0)))

    audits = refit.audited(model, training_runs(spec, family(relaxation, uniform(20, 1))))

    assert min(audit.stop_at or 1 for audit in audits) == pytest.approx(0.6, abs=0.03)
    assert 0.3 < model.metadata.replay.steer.saved <= 0.4
