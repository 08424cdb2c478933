import itertools

import numpy as np
import pytest

from steer.errors import SteerError


def two_steps(grids, value=lambda dx, dt: 5 + 0.3 * dx**2 - 0.2 * dt):
    return "dx,dt,f\n" + "".join(f"{dx},{dt},{value(dx, dt)!r}\n" for dx, dt in grids)


@pytest.mark.parametrize(
    "grids",
    [
        [(1, 1), (2, 1), (4, 1), (1, 2), (1, 4)],
        [(4, 4), (2, 4), (1, 4), (4, 2), (4, 1)],
        list(itertools.product([1, 1.5, 3], [1, 2, 3])),
        np.random.default_rng(0).uniform(1, 4, (8, 2)).tolist(),
    ],
    ids=["from the finest", "from the coarsest", "every pair", "scattered"],
)
def test_two_steps_are_extrapolated_each_with_its_order(of_table, grids):
    found = of_table(two_steps(grids), over="dx,dt").quantities["f"]
    assert found.limit == pytest.approx(5, abs=1e-6) and found.uncertainty >= 0.5
    assert [line.estimate.order for line in found.along.values()] == pytest.approx([2, 1], 1e-5)


def test_ladders_that_cross_on_a_coarse_grid_allow_for_the_steps_joint_effect(of_table):
    grids = [(1, 1), (0.5, 1), (0.25, 1), (0.125, 1), (1, 0.5), (1, 0.25), (1, 0.125)]
    text = two_steps(grids, lambda dx, dt: (1 + 0.2 * dx**2) * (1 + 0.2 * dt**2))
    found = of_table(text, over="dx,dt").quantities["f"]
    assert 0.03 < abs(found.limit - 1) < found.uncertainty


def test_steps_refined_together_make_one_ladder(of_table):
    result = of_table(two_steps([(1, 1), (2, 4), (4, 16)]), over="dx,dt")
    assert result.quantities["f"].limit == pytest.approx(5) and "together" in result.notes[0]
    assert result.next_grid.steps == {"dx": 0.5, "dt": 0.25}


def test_one_diverging_step_leaves_no_limit(of_table):
    grids = [(1, 1), (2, 1), (4, 1), (1, 2), (1, 4)]
    for some in (grids, np.random.default_rng(0).uniform(1, 4, (8, 2)).tolist()):
        found = of_table(two_steps(some, lambda dx, dt: dx**2 + 1 / dt), over="dx,dt")
        assert (found.quantities["f"].kind, found.quantities["f"].limit) == ("divergent", None)


def test_grids_that_mix_the_steps_errors_are_refused(of_table):
    with pytest.raises(SteerError, match="do not tell the errors"):
        of_table(two_steps([(1, 4), (2, 1), (4, 2)]), over="dx,dt")
    with pytest.raises(SteerError, match="dt takes too few"):
        of_table(two_steps([(1, 1), (2, 1), (4, 1)]), over="dx,dt")
