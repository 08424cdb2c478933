"""The checks that every listed stop rule passes, and the calibrated rule's own."""

from dataclasses import replace

import numpy as np
import pytest

from steer.stopping import rules
from steer.stopping.calibration import Calibration, Pause
from steer.stopping.decision import Decision, Reason
from steer.stopping.quantity import Quantity
from steer.stopping.rules import RULES, Experience, StopRule
from steer.stopping.rules.calibrated import CalibratedRule
from tests.stopping.made import READY, forecast

QUANTITIES = Quantity("T_mean", 0.05, unit="K"), Quantity("drag", 2.0)

every_rule = pytest.mark.parametrize("rule", RULES)


def test_rules_have_names_of_their_own():
    assert len({rule.name for rule in RULES}) == len(RULES)


@every_rule
def test_rule_stops_no_run_of_an_empty_study_and_says_how_many_it_lacks(rule):
    new = rule(Experience(risk=0.05))

    assert not new.warm_up().stop and f"{new.runs_lacking()} more" in new.warm_up().explanation


@every_rule
def test_rule_with_a_long_good_history_stops_on_an_exact_forecast(rule):
    decision = rule(READY).decide(forecast(QUANTITIES, (1e-6, 1e-6)))

    assert (rule(READY).warm_up(), rule(READY).runs_lacking(), decision.stop) == (None, 0, True)
    assert decision.explanation == "T_mean is known within ±0.05 K; drag is known within ±2"


@every_rule
@pytest.mark.parametrize("bad", [1.5, np.inf, np.nan])
@pytest.mark.parametrize("which", [0, 1])
def test_one_quantity_that_is_expected_to_miss_holds_the_run_back_and_is_named(rule, bad, which):
    expected = [1e-6, 1e-6]
    expected[which] = bad

    decision = rule(READY).decide(forecast(QUANTITIES, tuple(expected)))

    assert not decision.stop and QUANTITIES[which].name in decision.explanation


@every_rule
def test_worse_forecast_is_never_stopped_where_a_better_one_is_not(rule):
    stops = [rule(READY).decide(forecast(expected=(e,))).stop for e in np.geomspace(1e-4, 10, 60)]

    assert stops == sorted(stops, reverse=True)


@every_rule
def test_rule_stops_nothing_once_audits_have_rejected_the_risk(rule):
    paused = replace(READY, calibration_runs=0, pause=Pause(at=5.0, wrong=2, audits=2))

    assert "paused: 2 of 2 audits" in rule(paused).warm_up().explanation


@every_rule
@pytest.mark.parametrize("stated", [0.0, 0.3, 1.0])
def test_rule_audits_at_the_stated_rate(rule, stated):
    assert rule(replace(READY, audit=stated)).audit_rate() == stated


def test_first_listed_rule_that_is_ready_is_used(monkeypatch):
    class Early(StopRule):
        name = "early"

        def runs_lacking(self):
            return max(2 - self.experience.whole_runs, 0)

        def warm_up(self):
            return Decision(Reason.NO_MODEL) if self.runs_lacking() else None

        def decide(self, forecast):
            raise AssertionError("choosing a rule decides nothing")

    monkeypatch.setattr(rules, "RULES", (CalibratedRule, Early))
    studies = Experience(0.05), Experience(0.05, whole_runs=2), READY

    assert [rules.choose(one).name for one in studies] == ["early", "early", "calibrated"]


def test_reason_gives_the_score_over_the_threshold():
    decision = CalibratedRule(READY).decide(forecast(QUANTITIES, (0.9, 0.1)))

    assert decision.sentence == (
        "continuing: T_mean is 1.8 times too uncertain for its tolerance of 0.05 K"
    )
    assert not CalibratedRule(READY).decide(forecast(expected=(0.5,))).stop


def test_run_that_is_unlike_the_calibration_runs_is_not_stopped():
    unlike = replace(forecast(), out_of_domain=Reason.UNLIKE_IN_ROWS)

    assert CalibratedRule(READY).decide(unlike).reason is Reason.UNLIKE_IN_ROWS


def test_after_a_pause_only_a_model_of_the_later_runs_stops_any():
    paused = replace(READY, pause=Pause(at=5.0, wrong=2, audits=2))
    retrained = replace(paused, calibration=Calibration(0.5, since=5.0))

    assert CalibratedRule(paused).warm_up().reason is Reason.PAUSED
    assert CalibratedRule(retrained).warm_up() is None
