from types import SimpleNamespace

import numpy as np
import pytest

from steer.report import advice
from steer.report.replaying import Replay
from steer.stopping.measures import Quantity
from steer.stopping.replay import CalibrationTable
from steer.study.totals import Totals

CARD = SimpleNamespace(
    quantities=(Quantity("T", 0.5), Quantity("drag", 0.01)), risk=0.05, can_stop=True
)


def advised(runs=40, caution=1.0, noise=(0.0, 0.0)):
    """Of checkpoints at every 20%, T is within its tolerance from 40% on, and drag from 80%."""
    errors = np.tile([[2, 3], [0.5, 1.5], [0.2, 1.2], [0.1, 0.3]], (runs, 1, 1))
    left, scores = np.tile([0.8, 0.6, 0.4, 0.2], (runs, 1)), caution * errors.max(2)
    blind, strange = errors[:, 0], np.zeros(left.shape, bool)
    amounts = np.broadcast_to([0.5, 0.01], errors.shape)
    ledger = CalibrationTable(
        scores, errors, left, strange, scores, errors, blind, amounts, np.array(noise)
    )
    replay = Replay.of(CARD, ledger)
    return advice.of("", SimpleNamespace(missing=0), replay, Totals.of([], 0.0)), replay


def test_quantity_that_is_ready_last_is_named_with_what_a_wider_tolerance_saves():
    (first,), replay = advised()

    assert [brake.ready for brake in replay.brakes] == pytest.approx([0.8, 0.4])
    assert first.title == "A wider tolerance for drag"
    assert "at 80% of a run" in first.text and "saves 60% in place of 20%" in first.text


def test_good_forecasts_that_are_not_trusted_call_for_more_runs():
    (first,), _ = advised(caution=10.0)

    assert first.title == "More runs" and "could save 20%" in first.text


def test_tolerance_below_the_noise_comes_first():
    (first,), _ = advised(noise=(3.0, 0.0))

    assert "noise of T" in first.title and "about 1.5" in first.text


def test_replay_of_too_few_runs_blames_no_tolerance():
    assert [one.title for one in advised(runs=19)[0]] == ["More runs"]
