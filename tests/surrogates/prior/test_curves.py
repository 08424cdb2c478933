import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from surrogates.prior.curves import Curves

NODES = np.linspace(0, 1, 41)


def uneven_rows(seed, count):
    rng = np.random.default_rng(seed)
    times = np.concatenate([[0], np.sort(rng.random(count) ** 2), [1]])
    return times, rng.normal(size=len(times)).cumsum()


def test_rows_at_the_nodes_are_taken_as_they_are():
    values = np.sign(NODES - 0.51) + NODES**2

    curves = Curves.of_rows(NODES.round(6), values, NODES)

    assert np.allclose(curves.values, values) and np.allclose(curves.above + curves.below, 0)


def test_dense_rows_are_averaged_without_lagging():
    times = np.linspace(0, 1, 40_001)
    swing = np.sin(2 * np.pi * 4000 * times + 1)

    curves = Curves.of_rows(times, 10 * times + swing, NODES)

    assert np.allclose(curves.values[2:], 10 * NODES[2:], atol=1e-6)
    assert np.allclose(curves.above[3:], swing.max()) and np.allclose(curves.below[3:], swing.max())


@given(st.integers(0, 999), st.integers(1, 600))
def test_every_row_lies_within_its_nodes_strays(seed, count):
    times, values = uneven_rows(seed, count)

    curves = Curves.of_rows(times, values, NODES)

    strays = (values - np.interp(times, NODES, curves.values))[times > 1e-5]
    node = np.searchsorted(NODES + 1e-4 * NODES[1], times[times > 1e-5])
    assert (strays <= curves.above[node] + 1e-9).all()
    assert (strays >= -curves.below[node] - 1e-9).all()


@given(st.integers(0, 999), st.integers(2, 600), st.floats(0.05, 0.95))
def test_later_rows_change_no_value_at_an_earlier_node(seed, count, share):
    times, values = uneven_rows(seed, count)
    seen = np.searchsorted(times, share) + 1

    so_far = Curves.of_rows(times[:seen], values[:seen], NODES).values

    assert np.allclose(so_far, Curves.of_rows(times, values, NODES).values[: len(so_far)])
