import itertools

import numpy as np
import pytest

from adapters.solvers.lagrangian import advance
from adapters.solvers.radhydro import LONGEST_STEP, SOLVER, set_up

CORNERS = list(itertools.product(*SOLVER.ranges.values()))
EXTREMES = list(itertools.product(*((each.low, each.high) for each in SOLVER.limits.values())))


def fields(**settings):
    states = [state for _, state in SOLVER.run(settings)]
    return [np.array([state[name] for state in states]) for name in ("T", "p", "rho")]


def total_energy(slab, physics):
    gas = slab.mass @ slab.T / (physics.gamma - 1)
    radiation = physics.a * slab.T**4 @ np.diff(slab.x)
    return gas + radiation + slab.mass @ (slab.u[1:] ** 2 + slab.u[:-1] ** 2) / 4


@pytest.mark.parametrize(("T0", "rho0", "T_source"), CORNERS + EXTREMES)
def test_every_corner_stays_positive_and_fills_the_slab(T0, rho0, T_source):
    T, p, rho = values = np.array(fields(T0=T0, rho0=rho0, T_source=T_source))
    assert values.shape == (3, 100, 100)
    assert np.all(np.isfinite(values) & (values > 0))
    np.testing.assert_allclose(np.mean(rho0 / rho, axis=1), 1)
    np.testing.assert_allclose(T[0], T0)
    np.testing.assert_allclose(p[0], rho0 * T0 + T0**4 / 3)


def test_energy_changes_only_by_what_crosses_the_walls():
    def error(corner):
        slab, physics = set_up(*corner)
        before = total_energy(slab, physics)
        gained = advance(slab, physics, 1.0, LONGEST_STEP)
        return abs((before + gained) / total_energy(slab, physics) - 1)

    worst = max(map(error, CORNERS))
    print(f"Energy, worst relative error at a corner: {worst:.1e}")
    assert worst < 1e-10


def test_heat_wave_crosses_much_of_the_slab_behind_a_strong_shock():
    T, _, rho = (values[-1] for values in fields())
    heated = np.count_nonzero(T / SOLVER.defaults["T_source"] > 0.5)
    shock = np.argmin(np.diff(rho))
    assert 40 < heated < shock - 20
    assert rho[shock - 3] == pytest.approx(4, rel=0.05)  # (gamma + 1) / (gamma - 1)
    assert rho[-1] == pytest.approx(1)


def test_a_finer_grid_changes_the_temperature_little():
    slab, physics = set_up(**SOLVER.defaults, cells=400)
    advance(slab, physics, 1.0, LONGEST_STEP / 4)
    change = np.abs(fields()[0][-1] - slab.T.reshape(100, 4).mean(axis=1)).mean() / physics.T_left
    print(f"Final T against 400 cells, mean difference over T_source: {change:.1e}")
    assert change < 0.01
