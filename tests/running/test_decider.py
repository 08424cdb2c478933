"""A live run's way through its checkpoints, with a server that answers when the test says."""

from dataclasses import replace

import numpy as np
import pytest

from steer.running.decider import Decider
from steer.series import NO_ROWS, Series
from steer.stopping.decision import Reason
from steer.stopping.grid import Grid
from steer.stopping.problem import RunSoFar
from steer.stopping.rules.calibrated import CalibratedRule
from tests.stopping.made import READY, forecast

TIMES = np.linspace(0, 4, 41)
ROWS = Series(TIMES, {"q": 10 * TIMES})
NEW = RunSoFar({}, NO_ROWS, 4.0)
GOOD_FROM = 9  # rows


class SlowServer:
    error = ""

    def __init__(self):
        self.asked, self.owed, self.is_up = [], None, False

    def update(self, rows, first, mask, frames):
        pass

    def ask(self, count, forget_earlier):
        self.asked.append(count)
        self.owed = count

    def receive(self, wait):
        if not self.is_up or self.owed is None:
            return None
        count, self.owed = self.owed, None
        return forecast(expected=(0.01 if count >= GOOD_FROM else 9,))


def following(bound_to_finish, *row_counts, run=NEW):
    server, grid = SlowServer(), Grid(0.0, tuple(TIMES / 4))
    decider, had = Decider(server, CalibratedRule(READY), grid, bound_to_finish), 0
    for count in row_counts:
        decider.update(replace(run, rows=ROWS[:count]), had)
        had = count
    server.is_up = True
    return decider, server


def test_run_that_may_be_stopped_skips_the_checkpoints_that_a_slow_server_missed():
    decider, server = following(False, 3, 30)

    decider.listen()

    assert (server.asked, len(decider.allowed_stop.run.rows)) == ([3, 30], 30)


def test_audit_finds_the_first_stop_however_late_the_answers_come(caplog):
    caplog.set_level("INFO", "steer")
    decider, server = following(True, 3, 41)

    assert decider.audit() and len(decider.allowed_stop.run.rows) == GOOD_FROM
    assert server.asked == list(range(2, GOOD_FROM + 1))
    assert [line for line in caplog.messages if "would stop" in line] == [
        "at 0.8 of 4, would stop: q is known within ±1"
    ]


def test_audit_whose_server_never_answers_has_no_verdict():
    decider, server = following(True, 41)
    server.is_up = False

    assert not decider.audit()


@pytest.mark.parametrize("bound_to_finish", [False, True])
def test_replaced_rows_end_a_real_stop_but_an_announced_one_is_still_judged(bound_to_finish):
    decider, server = following(bound_to_finish, 20)
    decider.listen()
    server.is_up = False

    decider.update(replace(NEW, rows=ROWS[:6]), 5)

    assert (decider.allowed_stop is not None) == bound_to_finish


@pytest.mark.parametrize(("rows", "again", "stop"), [(30, 2, GOOD_FROM), (5, 30, None)])
def test_second_answer_to_a_repeated_question_changes_nothing_in_an_audit(rows, again, stop):
    decider, server = following(True, rows)
    decider.listen()
    server.owed = again

    assert decider.audit()
    assert (decider.allowed_stop and len(decider.allowed_stop.run.rows)) == stop


def test_end_of_a_run_does_not_hide_why_it_was_not_stopped():
    decider, _ = following(False, 10, 41, run=replace(NEW, earliest=3.0))

    assert decider.decision.reason is Reason.TOO_EARLY


def test_no_forecast_is_asked_for_while_a_guard_holds():
    decider, server = following(False, 10, 20, run=replace(NEW, earliest=3.0))

    assert (server.asked, decider.decision.reason) == ([], Reason.TOO_EARLY)
