import itertools
import math
import subprocess
import sys

import numpy as np
import pytest

from adapters import solvers
from adapters.rows import AdapterError
from adapters.solvers import NAMES, load

QUICK = {"convection": {"cells": 16, "frames": 4}}


def test_unknown_solver_lists_the_valid_ones():
    with pytest.raises(AdapterError, match=", ".join(NAMES)):
        load("output")


def test_diffusion_starts_without_numba():
    code = "import sys, adapters.solvers as s; s.load('diffusion'); print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize(
    "settings", [{"D": -1}, {"dt": 0}, {"steps": 2.5}, {"dx": 1e-9}, {"dx": 2}, {"D": "high"}]
)
def test_bad_value_is_refused_before_the_first_state(settings):
    with pytest.raises(AdapterError, match=f"{next(iter(settings))} is .*; set it to"):
        load("diffusion").run(settings)


@pytest.mark.parametrize("name", NAMES)
class TestEverySolver:
    def test_unknown_parameter_lists_the_valid_ones(self, name):
        solver = load(name)
        with pytest.raises(AdapterError, match=", ".join(solver.defaults)):
            solver.run({"colour": 1})

    @pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
    def test_non_finite_value_is_refused(self, name, value):
        solver = load(name)
        for parameter in solver.defaults:
            with pytest.raises(AdapterError, match=parameter):
                solver.run({parameter: value})

    def test_defaults_lie_in_the_ranges(self, name):
        solver = load(name)
        for parameter, (low, high) in solver.ranges.items():
            assert low <= solver.defaults[parameter] <= high

    def test_each_parameter_changes_the_answer_and_not_the_times(self, name):
        solver = load(name)
        times, states = zip(*solver.run(QUICK.get(name, {})), strict=True)
        for parameter in solver.ranges:
            changed = {**QUICK.get(name, {}), parameter: 0.9 * solver.defaults[parameter]}
            other_times, others = zip(*solver.run(changed), strict=True)
            assert other_times == times
            assert all(np.any(others[-1][key] != value) for key, value in states[-1].items())

    def test_states_are_not_overwritten_by_later_steps(self, name):
        states = load(name).run(QUICK.get(name, {}))
        _, state = next(itertools.islice(states, 1, None))
        kept = {key: np.copy(value) for key, value in state.items()}
        list(states)
        np.testing.assert_equal(state, kept)


def test_solids_follow_the_point_and_ignore_what_the_solver_does_not_know():
    assert solvers.with_solids() == ("convection",)
    found = solvers.solids("convection", {"x_A": 0.8, "y_A": "high", "other": 3.0}, (32, 32))
    assert (found == load("convection").mask({"x_A": 0.8, "cells": 32})).all()
    assert solvers.solids("diffusion", {}, (32, 32)) is None
    with pytest.raises(AdapterError, match="reaches through a wall"):
        solvers.solids("convection", {"x_A": 0.99}, (32, 32))
