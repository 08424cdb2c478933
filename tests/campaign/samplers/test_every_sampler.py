"""The checks that every listed sampler passes."""

import itertools

import numpy as np
import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

from steer.campaign.samplers import SAMPLERS, make_sampler
from steer.cli import app
from steer.series import NO_ROWS
from tests.campaign.support import completed, runs_after
from tests.support import made_run, spec_of

TIMES = np.linspace(0, 1, 20)
MIXED = {
    "a": [300, 306],
    "b": {"range": [1e-5, 1e-1], "scale": "log"},
    "fixed": [2, 2],
    "m": {"choices": ["x", "y", "z"]},
}
CHOICES = {"m": {"choices": list("abcdef")}, "n": {"choices": list("uvwxyz")}}
AT_ONCE, ROUNDS = 8, 5  # enough to get past a warm-up

pytestmark = pytest.mark.parametrize("name", SAMPLERS)


def sampler_of(name, parameters, seed=0):
    return make_sampler(name, spec_of(parameters, 1, {"y": {}}), seed)


def finish(sampler, number, point, status="completed", **fields):
    """Give the sampler a run at this point, as a campaign would."""
    slope = sum(value if isinstance(value, float) else ord(value) for value in point.values())
    run = made_run(number, point, TIMES, {"y": slope * TIMES}, status=status, **fields)
    sampler.learn(run if sampler.needs_rows else replace(run, rows=NO_ROWS))


def explore(sampler, rounds=ROUNDS, status_of=lambda number: "completed"):
    """The points of each round, which are still in flight while the next round is chosen."""
    chosen, in_flight, numbers = [], [], itertools.count()
    for _ in range(rounds):
        chosen.append(sampler.choose(in_flight, AT_ONCE))
        for point, number in zip(in_flight, numbers, strict=False):
            finish(sampler, number, point, status_of(number), core_seconds=1.0 + number)
        in_flight = chosen[-1]
    return chosen


def test_points_are_within_the_study_and_as_many_as_asked_at_most(name):
    sampler = sampler_of(name, MIXED)

    rounds = explore(sampler)

    assert all(0 < len(points) <= AT_ONCE for points in rounds)
    for point in itertools.chain(*rounds):
        assert list(point) == list(MIXED)
        assert all(sampler.spec.parameters[key].admits(value) for key, value in point.items())


def test_no_point_is_chosen_that_has_finished_is_in_flight_or_was_chosen_before(name):
    sampler = sampler_of(name, CHOICES)
    every = [{"m": m, "n": n} for m, n in itertools.product("abcdef", "uvwxyz")]
    finished, in_flight, left = every[:24], every[24:30], every[30:]
    for number, point in enumerate(finished):
        finish(sampler, number, point, "failed" if number % 6 == 0 else "completed")

    chosen = sampler.choose(in_flight, 3) + sampler.choose(in_flight, 10)

    assert chosen and all(point in left and chosen.count(point) == 1 for point in chosen)


def test_exploration_ends_once_the_choices_have_run_out(name):
    sampler = sampler_of(name, {"m": {"choices": ["x", "y", "z"]}})

    assert explore(sampler)[-1] == []


def test_same_seed_gives_the_same_points_and_another_gives_others(name):
    first, again, other = (explore(sampler_of(name, MIXED, seed), 4) for seed in (1, 1, 2))

    assert first == again != other


@pytest.mark.parametrize("every", [1, 3], ids=["all", "some"])
def test_exploration_goes_on_when_runs_fail(name, every):
    def status_of(number):
        return "completed" if number % every else "failed"

    assert all(explore(sampler_of(name, MIXED), status_of=status_of))


def test_imported_runs_with_no_cost_and_outside_the_ranges_are_taken(name):
    sampler = sampler_of(name, MIXED)
    for number in range(24):
        point = {"a": 290.0 + number, "b": 0.01 * number, "fixed": 3.0, "m": "xyw"[number % 3]}
        finish(sampler, number, point, role="imported")

    chosen = sampler.choose([], 2)

    assert chosen and all(300 <= point["a"] <= 306 for point in chosen)


def test_command_offers_the_sampler_and_resumes_it_without_repeating_a_point(name, shell_study):
    study = shell_study()

    for total in (2, 4):
        runs_after("campaign", study, "--sampler", name, "--runs", total, "--cores", 1, "--json")

    assert len(set(completed(study))) == 4
    help_text = CliRunner().invoke(app, ["campaign", "--help"]).output
    assert f"{name}, {SAMPLERS[name][1]}" in " ".join(help_text.split())
