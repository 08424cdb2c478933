"""The checks that every listed stop rule passes, each rule's own, and the choice of one."""

from dataclasses import replace

import numpy as np
import pytest

from steer.stopping import rules
from steer.stopping.calibration import Calibration, Pause
from steer.stopping.decision import Reason
from steer.stopping.quantity import Quantity
from steer.stopping.rules import RULES, Experience
from steer.stopping.rules.calibrated import CalibratedRule
from steer.stopping.rules.prior import PriorRule
from tests.stopping.made import READY, forecast

QUANTITIES = Quantity("T_mean", 0.05, unit="K"), Quantity("drag", 2.0)
NEW = Experience(risk=0.05, prior=True)
REJECTED = Pause(at=5.0, wrong=2, audits=3)

every_rule = pytest.mark.parametrize("rule", RULES)


def after(finished, **more):
    """A study whose first so many runs were bound to finish, and did."""
    counts = dict.fromkeys(("usable_runs", "whole_runs", "calibration_runs"), finished)
    return replace(NEW, **counts | more)


def saving(own, prior):
    return replace(READY, calibration=replace(READY.calibration, saved=own, saved_by_prior=prior))


def test_rules_have_names_of_their_own():
    assert len({rule.name for rule in RULES}) == len(RULES)


@every_rule
def test_rule_stops_no_run_of_an_empty_study_and_says_how_many_it_lacks(rule):
    new = rule(NEW)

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


@every_rule
def test_rule_that_is_ready_states_the_risk(rule):
    assert "at most 5% of runs" in rule(READY).risk_note()


@every_rule
def test_rule_heeds_what_the_forecast_has_against_a_stop(rule):
    unlike = replace(forecast(), out_of_domain=Reason.UNLIKE_IN_ROWS)

    assert rule(READY).decide(unlike).reason is Reason.UNLIKE_IN_ROWS


def test_reason_gives_the_score_over_the_threshold():
    decision = CalibratedRule(READY).decide(forecast(QUANTITIES, (0.9, 0.1)))

    assert decision.sentence == (
        "continuing: T_mean is 1.8 times too uncertain for its tolerance of 0.05 K"
    )
    assert not CalibratedRule(READY).decide(forecast(expected=(0.5,))).stop


def test_after_a_pause_only_a_model_of_the_later_runs_stops_any():
    paused = replace(READY, pause=Pause(at=5.0, wrong=2, audits=2))
    retrained = replace(paused, calibration=Calibration(0.5, since=5.0))

    assert CalibratedRule(paused).warm_up().reason is Reason.PAUSED
    assert CalibratedRule(retrained).warm_up() is None


def test_prior_waits_for_two_finished_runs_unless_a_behaviour_is_stated():
    assert [PriorRule(after(n)).runs_lacking() for n in range(4)] == [2, 1, 0, 0]
    assert "needs 1 more finished run before" in PriorRule(after(1)).warm_up().explanation
    assert PriorRule(after(2)).warm_up() is None
    assert PriorRule(after(2, whole_runs=1)).warm_up()  # one of them failed
    for behaviour in ("steady", "stationary", "periodic"):
        assert PriorRule(replace(NEW, behaviour=behaviour)).warm_up() is None


def test_prior_audits_often_at_first_and_ever_less_but_not_its_very_first_run():
    rates = [PriorRule(after(n, free_runs=1)).audit_rate() for n in range(2, 30)]

    assert PriorRule(after(2)).audit_rate() == 0
    assert PriorRule(after(2, free_runs=1)).audit_rate(beside_pruning=True) == 0.1
    assert PriorRule(after(2, skip=True)).audit_rate() == 1
    assert rates == sorted(rates, reverse=True) and (rates[0], rates[-1]) == (0.5, 0.1)
    assert sum(1 / rate for rate in rates[:17]) < 100  # runs, until the study can calibrate


def test_prior_that_saves_nothing_lets_every_run_count_towards_the_studys_own_model():
    def rate(saved, **more):
        return PriorRule(after(8, free_runs=3, prior_saved=saved, **more)).audit_rate()

    assert rate(0.0) == 1 > rate(0.05) > rate(0.5) == rate(None)
    assert rate(0.0, audit=0.2) == 0.2


def test_stated_audit_rate_holds_from_the_first_run():
    assert PriorRule(after(2, audit=0.3)).audit_rate() == 0.3


def test_prior_says_that_its_risk_was_measured_elsewhere_until_the_study_bears_it_out():
    early, enough, replayed = (PriorRule(one).risk_note() for one in (after(2), after(19), READY))

    assert "on other simulations" in early and "not been measured on yours" in early
    assert "17 more runs" in early and "`steer train`" in enough
    assert "your own finished runs" in replayed and "not been measured" not in replayed


@pytest.mark.parametrize(
    ("experience", "name", "reason", "lacking"),
    [
        (NEW, "prior", Reason.NEEDS_RUNS, 2),
        (after(2), "prior", None, 0),
        (after(19), "prior", None, 0),
        (after(5, calibration=Calibration(0.0, 5, runs_lacking=14, saved=0.9)), "prior", None, 0),
        (after(2, prior=False), "calibrated", Reason.NEEDS_RUNS, 17),
        (after(2, prior=False, behaviour="steady"), "calibrated", Reason.NEEDS_RUNS, 17),
        (after(19, prior=False), "calibrated", Reason.NO_MODEL, 0),
        (after(2, risk=0.005), "calibrated", Reason.NEEDS_RUNS, 197),
        (saving(own=0.5, prior=0.4), "calibrated", None, 0),
        (saving(own=0.4, prior=0.5), "prior", None, 0),
        (saving(own=0.0, prior=0.0), "calibrated", None, 0),
        (replace(saving(own=0.4, prior=0.5), prior=False), "calibrated", None, 0),
    ],
)
def test_ready_rule_that_saves_most_is_used_or_else_the_one_that_lacks_fewest_runs(
    experience, name, reason, lacking
):
    rule = rules.choose(experience)

    warm_up = rule.warm_up()
    assert (rule.name, warm_up and warm_up.reason, rule.runs_lacking()) == (name, reason, lacking)


def test_once_audits_reject_the_prior_runs_finish_until_the_study_has_its_own_model():
    waiting = rules.choose(after(5, prior_rejected=REJECTED, behaviour="steady"))
    trained = rules.choose(replace(saving(own=0.1, prior=0.9), prior_rejected=REJECTED))

    assert waiting.warm_up().reason is Reason.PRIOR_REJECTED
    assert "in 2 of your runs" in waiting.warm_up().explanation
    assert "14 more finished runs" in waiting.warm_up().explanation
    assert (trained.name, trained.warm_up()) == ("calibrated", None)


def test_study_without_the_prior_is_not_told_of_its_rejection():
    rule = rules.choose(after(5, prior=False, prior_rejected=REJECTED))

    assert rule.warm_up().reason is Reason.NEEDS_RUNS


def test_prior_does_not_stand_in_for_a_model_that_audits_have_paused():
    paused = after(40, calibration_runs=3, pause=REJECTED)

    assert rules.choose(paused).warm_up().reason is Reason.PAUSED
