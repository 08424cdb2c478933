"""Every guard holds under every rule, for a live run and for one that is gone through again."""

from dataclasses import replace

import numpy as np
import pytest

from steer.scales import ParameterScale
from steer.stopping.calibration import CalibrationTable
from steer.stopping.decision import Decision, Reason
from steer.stopping.evaluate import evaluate, first_stops
from steer.stopping.grid import Grid
from steer.stopping.problem import Problem, RunSoFar, Stages
from steer.stopping.quantity import Quantity
from steer.stopping.replay import Replayer
from steer.stopping.rules import RULES, Experience
from steer.stopping.rules.calibrated import CalibratedRule
from tests.stopping.made import READY, forecast, rows, run

GUARDED = {
    Reason.OUTSIDE_RANGE: {"allowed": (ParameterScale("a", low=0.6, high=1),)},
    Reason.LAST_BLOCK_UNKNOWN: {"block": 1},
    Reason.EARLIER_BLOCK: {"block": 1, "last_block": 3},
    Reason.RESTART: {"start": -1.0},
    Reason.TOO_EARLY: {"earliest": 3.9},
    Reason.EARLIER_STAGE: {"stages": (Stages(("a",), ("a", "b")),)},
}
BAD_ROWS = {
    Reason.NOT_A_NUMBER: rows(values=(0, np.nan, 10)),
    Reason.AT_END: rows((0, 3, 4), (0, 30, 40)),
    Reason.LEFT_FORECAST: rows((0, 1, 2.5), (0, 10, 26.1)),
}
GRID = Grid(0.0, tuple(np.linspace(0, 1, 41)))
WHOLE = RunSoFar({"a": 0.5}, rows(np.linspace(0, 4, 41), np.linspace(0, 40, 41)), 4.0)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("reason", [*GUARDED, *BAD_ROWS])
def test_guard_overrules_a_forecast_that_would_allow_a_stop(rule, reason):
    guarded = run(BAD_ROWS.get(reason), **GUARDED.get(reason, {}))

    decision = evaluate(rule(READY), guarded, forecast())

    assert evaluate(rule(READY), run(), forecast()).stop
    assert decision.reason is reason and "{" not in decision.explanation


def test_rows_that_bear_a_forecast_out_and_gaps_before_the_first_number_are_no_reason():
    for fine in (rows((0, 1, 2.5), (0, 10, 25.9)), rows((0, 0.1, 1), (np.nan, 1, 10))):
        assert evaluate(CalibratedRule(READY), run(fine), forecast()).stop


def test_nothing_is_stopped_during_the_warm_up_before_a_checkpoint_or_without_a_forecast():
    new, ready = CalibratedRule(Experience(0.05)), CalibratedRule(READY)

    assert evaluate(new, run(), forecast()) == Decision(Reason.NEEDS_RUNS, {"runs": 19})
    assert evaluate(ready, run(), forecast(checkpoint=1)).reason is Reason.BEFORE_FIRST_CHECKPOINT
    assert evaluate(ready, run(), None).reason is Reason.NO_FORECAST


@pytest.mark.parametrize(
    ("started", "expected", "may_stop"),
    [
        ("", "a", True),
        ("a", "ab", False),
        ("ab", "ab", True),
        ("b", "ab", True),
        ("a", "aa", False),
        ("aa", "aa", True),
        ("a", "aba", False),
        ("", "ab", False),
    ],
)
def test_only_the_last_stage_may_be_stopped(started, expected, may_stop):
    assert Stages(tuple(started), tuple(expected)).at_the_last == may_stop


def good_from_half_way(runs):
    return [forecast(expected=(0.01 if one.rows.times[-1] >= 2 else 9,)) for one in runs]


def replayed(runs, wrong=0, risk=0.05, lacking=0):
    """Forecasts are expected to be right from half way on, and are in all but `wrong` runs."""
    shares = np.array(GRID.shares)[np.maximum(np.array(GRID.lengths) - 1, 0)]
    expected = np.tile(np.where(shares >= 0.5, 0.01, 9)[:, None], (len(runs), 1, 1))
    errors = expected + 9 * (np.arange(len(runs)) < wrong)[:, None, None]
    left = np.tile(np.where(shares > 0, 1 - shares, 0), (len(runs), 1))
    table = CalibrationTable(expected, errors, np.ones_like(errors), left, left < 0)
    return Replayer(Problem((Quantity("q", 1),), (), GRID), risk, table, runs, lacking).by_steer()


@pytest.mark.parametrize("reason", GUARDED)
def test_guard_holds_also_where_finished_runs_are_gone_through(reason):
    runs = WHOLE, replace(WHOLE, **GUARDED[reason])

    free, guarded = first_stops(good_from_half_way, CalibratedRule(READY), GRID, runs)

    assert (free.run.rows.times[-1], guarded) == (2, None)
    assert [replayed([one] * 20).stopped for one in runs] == [20, 0]


@pytest.mark.parametrize(("runs", "stopped"), [(18, 0), (19, 19), (20, 20)])
def test_replay_stops_runs_as_soon_as_the_study_can(runs, stopped):
    outcome = replayed([WHOLE] * runs)

    assert (outcome.stopped, outcome.saved) == (stopped, pytest.approx(stopped / runs / 2))


def test_replay_of_just_enough_runs_stops_at_most_one_wrongly():
    assert [replayed([WHOLE] * 19, wrong).wrong for wrong in (1, 2)] == [1, 0]


def test_replay_stops_nothing_while_the_study_lacks_runs_or_has_only_one():
    assert replayed([WHOLE] * 19, lacking=1).stopped == 0  # one of them was interrupted
    assert replayed([WHOLE], risk=0.5).stopped == 0
