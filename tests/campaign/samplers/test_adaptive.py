import numpy as np

from steer.campaign.samplers.adaptive import AdaptiveSampler
from tests.support import made_run, spec_of

TIMES = np.linspace(0, 1, 20)
SPEC = spec_of({"a": [0, 1], "b": [0, 1]}, 1, {"y": {}})


def explored(solve, runs=56):
    """The points after the warm-up, chosen four at a time."""
    sampler, points = AdaptiveSampler(SPEC), []
    while len(points) < runs:
        for point in sampler.choose([], 4):
            value = solve(**point)
            status = "failed" if value is None else "completed"
            rows = {"y": (value or 0) * TIMES}
            sampler.learn(made_run(len(points), point, TIMES, rows, status=status))
            points.append(list(point.values()))
    return np.array(points[20:])


def test_runs_go_where_the_answer_changes_fast():
    a, _ = explored(lambda a, b: np.tanh(25 * (a - 0.7)) + 0.3 * b).T

    assert (np.abs(a - 0.7) < 0.15).mean() > 1.4 * 0.3  # Sobol puts 0.3 there


def test_runs_avoid_where_the_solver_fails():
    a, _ = explored(lambda a, b: None if a > 0.6 else np.sin(5 * a * b)).T

    assert (a > 0.6).mean() < 0.15  # Sobol puts 0.4 there


def test_all_choices_that_are_not_in_flight_are_chosen():
    spec = spec_of({"m": {"choices": ["x", "y", "z"]}}, 1, {"y": {}})

    assert len(AdaptiveSampler(spec).choose([{"m": "x"}], 10)) == 2
