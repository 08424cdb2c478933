import math

import numpy as np
import pytest

from adapters.solvers import load


def history(**settings):
    rows = list(load("diffusion").run(settings))
    return np.array([time for time, _ in rows]), np.array([state["total"] for _, state in rows])


def final(**settings):
    return history(**settings)[1][-1]


def limit_in_dx(D, dt, steps):
    """Backward Euler in a half space that is not discretised."""
    ratio = math.exp(math.lgamma(steps + 0.5) - math.lgamma(steps))
    return math.sqrt(D * dt) * ratio / math.gamma(1.5)


@pytest.mark.parametrize(("dx", "total"), [(1e-3, 0.041302224035), (2.5e-4, 0.041300417162)])
def test_total_matches_the_reference_values(dx, total):
    assert final(D=1.34, dx=dx) == pytest.approx(total, abs=1e-12)


def test_richardson_finds_second_order_and_the_limit():
    coarse, middle, fine = (final(D=1.34, dx=1 / cells) for cells in (1000, 2000, 4000))
    order = math.log2((coarse - middle) / (middle - fine))
    assert order == pytest.approx(2, abs=5e-4)
    limit = fine + (fine - middle) / (2**order - 1)
    assert limit == pytest.approx(limit_in_dx(1.34, 1e-6, 1000), abs=1e-10)


def test_finest_grid_is_not_spoilt_by_round_off():
    limit = limit_in_dx(3, 1e-6, 100)
    coarse, fine = (final(D=3, dx=dx, steps=100) - limit for dx in (1e-4, 1e-5))
    assert coarse / fine == pytest.approx(100, rel=0.01)


def test_slab_fills_as_one_with_a_closed_far_end():
    modes = (np.arange(20) + 0.5) * np.pi
    exact = 1 - np.sum(2 / modes**2 * np.exp(-(modes**2) * 0.5))
    assert final(D=1, dx=0.02, dt=1e-4, steps=5000) == pytest.approx(exact, abs=1e-4)


def test_rows_are_the_empty_slab_and_then_each_step():
    times, totals = history(dt=1e-6, steps=7)
    assert times.tolist() == [step * 1e-6 for step in range(8)]
    assert totals[0] == 0
    assert np.all(np.diff(totals) > 0)


def test_dx_is_rounded_to_a_whole_number_of_cells():
    assert final(dx=0.0099999) == final(dx=0.0100001) != final(dx=0.0101)
