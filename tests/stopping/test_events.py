import numpy as np
import pytest

from steer.stopping.events import last_scheduled

TIMES = np.linspace(0, 1, 201)
RINGING = np.array([[20 * a * np.exp(-3 * TIMES) * np.sin(30 * a * TIMES) for a in (1, 1.3)]])


@pytest.mark.parametrize("power", [0, 1, 2])
def test_step_in_the_value_its_slope_or_its_curvature_is_found(power):
    event = 10 * (TIMES > 0.9) * (10 * (TIMES - 0.9)).clip(0) ** power

    assert 181 <= last_scheduled(RINGING + event) <= 186


def test_smooth_runs_noise_and_steps_at_other_times_are_no_event():
    noise = np.random.default_rng(0).normal(size=(3, 3, 201))
    apart = 10 * (np.array([[0.4], [0.7]]) < TIMES)

    assert [last_scheduled(runs) for runs in (RINGING, noise, RINGING + apart)] == [0, 0, 0]


def test_step_that_is_far_below_the_tolerance_does_not_count():
    assert last_scheduled(np.zeros((1, 2, 1)) + 0.1 * (TIMES > 0.9)) == 0
