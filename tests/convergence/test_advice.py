import numpy as np
import pytest

from steer.convergence import advice
from steer.convergence.request import parse_targets
from steer.convergence.result import ResultGrid


def test_cell_counts_taken_for_steps_get_a_hint(of_table):
    result = of_table("n,f\n10,1.16\n20,1.04\n40,1.01\n", over="n")
    assert result.quantities["f"].limit is None and "--cells n" in result.notes[0]


def test_grids_that_change_nothing_get_a_warning(of_table):
    assert "dx reaches the solver" in of_table("dx,f\n1,2.5\n2,2.5\n4,2.5\n").notes[0]
    assert "reaches" not in of_table("dx,f,g\n1,2.5,1\n2,2.5,4\n4,2.5,16\n").notes[0]


def test_missed_target_says_which_step_would_meet_it(of_table):
    text = "dx,a,b\n1,1.01,1.01\n2,1.04,1.04\n4,1.16,1.16\n"
    result = of_table(text, targets=parse_targets(["2%", "b=0.000125"]))
    assert [found.target_met for found in result.quantities.values()] == [True, False]
    assert result.target_met is False and "dx = 0.1" in result.notes[0]
    assert result.next_grid.uncertainty["b"] == pytest.approx(0.0125 / 4)
    assert advice.expected_changes(result.quantities["b"], 2.0) == pytest.approx([0.01 - 0.0025])


def test_cost_of_the_next_grid_sees_through_the_start_up():
    sizes = np.array([1, 1.5, 3])
    timed = [ResultGrid({}, core_seconds=5 + 100 / h**3) for h in sizes]
    assert advice.predicted_cost(sizes, timed, 0.5) == pytest.approx(805)
