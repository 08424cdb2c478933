from types import SimpleNamespace

import numpy as np
import pytest

from steer.report import advice
from steer.report.advice import ReplayFigures
from steer.running.readiness import Readiness
from steer.series import Series
from steer.stopping.calibration import Calibration, CalibrationTable
from steer.stopping.grid import Grid
from steer.stopping.problem import Problem, RunSoFar
from steer.stopping.quantity import Quantity
from steer.stopping.replay import OTHER_TOLERANCES, Replay, Replayer
from steer.stopping.rules.calibrated import CalibratedRule
from steer.study.totals import Totals
from tests.stopping.made import READY

GRID = Grid(0.0, tuple(np.linspace(0, 1, 6)), checkpoints=5)
PROBLEM = Problem((Quantity("T", 0.5), Quantity("drag", 0.01)), (), GRID)
RUN = RunSoFar({}, Series(np.array(GRID.shares), {}), 1.0)


def advised(runs=40, caution=1.0, noise=0.0):
    """Of checkpoints at every 20%, T is within its tolerance from 40% on, and drag from 80%."""
    errors = np.tile([[9, 9], [9, 9], [2, 3], [0.5, 1.5], [0.2, 1.2], [0.1, 0.3]], (runs, 1, 1))
    left = np.tile([0, 0, 0.8, 0.6, 0.4, 0.2], (runs, 1))
    amounts = np.broadcast_to([0.5, 0.01], errors.shape)
    table = CalibrationTable(caution * errors, errors, amounts, left, left < 0)
    steer, *others = map(
        Replayer(PROBLEM, 0.05, table, [RUN] * runs).by_steer, (1, *OTHER_TOLERANCES)
    )
    replay = Replay(steer, others, steer, steer, {"T": noise, "drag": 0.0})
    calibration = Calibration(1.0, runs, runs_lacking=max(19 - runs, 0))
    model = SimpleNamespace(problem=PROBLEM, risk=0.05, replay=replay, calibration=calibration)
    figures = ReplayFigures.of(model, table)
    return advice.of(Readiness(CalibratedRule(READY)), figures, Totals.of([], 0.0)), figures


def test_quantity_that_is_ready_last_is_named_with_what_a_wider_tolerance_saves():
    (first,), replay = advised()

    assert [one.ready for one in replay.limiting] == pytest.approx([0.8, 0.4])
    assert first.title == "A wider tolerance for drag"
    assert "at 80% of a run" in first.text and "saves 60% in place of 20%" in first.text


def test_good_forecasts_that_are_not_trusted_call_for_more_runs():
    (first,), _ = advised(caution=10.0)

    assert first.title == "More runs" and "could save 20%" in first.text


def test_tolerance_below_the_noise_comes_first():
    (first,), _ = advised(noise=1.5)

    assert "noise of T" in first.title and "about 1.5" in first.text


def test_replay_of_too_few_runs_blames_no_tolerance():
    assert advised(runs=18)[0] == []
