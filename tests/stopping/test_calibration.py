import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steer.stopping import calibration, domain


@pytest.mark.parametrize(("risk", "runs"), [(0.05, 19), (0.1, 9), (0.01, 99), (0.03, 33)])
def test_nothing_stops_with_one_run_too_few(risk, runs):
    assert calibration.runs_needed(risk) == runs
    assert calibration.threshold(np.full(runs - 1, np.inf), risk) == 0
    assert calibration.threshold(np.full(runs, np.inf), risk) == 1


@given(st.integers(0, 2**32), st.integers(10, 60), st.sampled_from([0.05, 0.1, 0.2]))
def test_of_any_runs_at_most_the_risk_is_stopped_wrongly_by_the_others(seed, runs, risk):
    random = np.random.default_rng(seed)
    scores = random.random((runs, 8)).round(1)  # with ties
    wrong = random.random((runs, 8)) < random.random()
    lowest = calibration.lowest_wrong(scores, wrong)

    failures = 0
    for run in range(runs):
        stops = scores[run] < calibration.threshold(np.delete(lowest, run), risk)
        failures += bool((stops & wrong[run]).any())

    assert failures <= risk * runs


def test_threshold_spends_the_risk_and_bands_cover_the_rest():
    draws = np.random.default_rng(0).random((4000, 40))

    below = [row[0] < calibration.threshold(row[1:], 0.05) for row in draws]
    above = draws[:, 0] > calibration.cover(draws[:, 1:].T, 0.05)

    assert np.mean(below) == pytest.approx(0.05, abs=0.01)
    assert np.mean(above) == pytest.approx(0.05, abs=0.01)


def test_audits_seldom_pause_a_sound_study_and_soon_pause_an_unsound_one():
    random = np.random.default_rng(0)

    def paused(rates):
        tests = (calibration.rejection(random.random(len(rates)) < rates, 0.05) for _ in range(200))
        return np.mean([index is not None for index in tests])

    assert paused(np.full(200, 0.05)) <= 0.05
    assert paused(np.full(20, 0.5)) > 0.95
    assert paused(np.r_[np.zeros(150), np.full(30, 0.5)]) > 0.95


@given(st.integers(0, 2**32), st.integers(3, 12))
def test_outside_the_others_is_the_domain_with_each_run_left_out(seed, runs):
    points = np.random.default_rng(seed).normal(size=(runs, 2)) ** 3
    one_by_one = []
    for run in range(runs):
        rest = np.delete(points, run, 0)
        gaps = [domain.nearest(rest[[n]], np.delete(rest, n, 0)) for n in range(len(rest))]
        one_by_one.append(domain.beyond(domain.nearest(points[[run]], rest), max(gaps))[0])

    assert domain.outside_the_others(points, points).tolist() == one_by_one
