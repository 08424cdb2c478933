import itertools

import numpy as np
import pytest
from scipy.integrate import lebedev_rule, quad

from adapters.solvers import implosion
from adapters.solvers.implosion import MODES, SOLVER, TIMES, evolve, harmonics, initial


def images(*multipliers):
    states = SOLVER.run(dict(zip(MODES, multipliers, strict=True)))
    return np.array([state["emission"] for _, state in states])


def adiabat(spot):
    return spot.pressure * spot.volume ** (5 / 3)


@pytest.fixture
def lossless(monkeypatch):
    monkeypatch.setattr(implosion, "ALPHA_HEATING", 0)
    monkeypatch.setattr(implosion, "BREMSSTRAHLUNG", 0)


def test_harmonics_are_orthonormal():
    directions, weights = lebedev_rule(11)
    Y = harmonics(directions)
    np.testing.assert_allclose(Y * weights @ Y.T, np.eye(4), atol=1e-13)


def test_round_lossless_shell_follows_the_exact_radius(lossless):
    # R'' = p R^2 with p R^5 constant makes R^2 a parabola in time.
    R, v, p = implosion.RADIUS, implosion.SPEED, implosion.PRESSURE
    exact = np.sqrt((R - v * TIMES) ** 2 + p * R**3 * TIMES**2)
    radii = np.cbrt([3 * spot.volume / (4 * np.pi) for spot in evolve(initial(0, 0, 0))])
    error = np.abs(radii / exact - 1).max()
    print(f"Round shell, worst relative error in radius: {error:.1e}")
    assert error < 1e-8


def test_lopsided_lossless_shell_keeps_its_energy_and_its_adiabat(lossless):
    spots = evolve(initial(1.5, 1.0, 1.2))
    kept = np.array(
        [(spot.energy + spot.q_rate @ spot.q_rate / 2, adiabat(spot)) for spot in spots]
    )
    error = np.abs(kept / kept[0] - 1).max()
    print(f"Lopsided shell, worst relative drift in energy or p V^(5/3): {error:.1e}")
    assert error < 1e-8


def test_radiation_wins_while_cool_and_alpha_heating_at_stagnation():
    change = np.diff([adiabat(spot) for spot in evolve(initial(1.25, 1.25, 1.25))])
    assert change[0] < 0 < change[6]


def test_round_image_is_the_abel_transform_of_the_emissivity():
    spot = evolve(initial(0, 0, 0))[7]
    R = np.cbrt(3 * spot.volume / (4 * np.pi))

    def emissivity(depth, offset):
        T = spot.temperature * (1 - (offset**2 + depth**2) / R**2) ** (2 / 7)
        return (spot.pressure / T) ** 2 * T**0.5 * np.exp(-implosion.PHOTON_ENERGY / T)

    offsets = np.hypot(np.arange(64) - 31.5, 0.5) * implosion.HALF_WIDTH / 32
    chords = np.sqrt(np.maximum(R**2 - offsets**2, 0))
    exact = [
        2 * quad(emissivity, 0, chord, args=(offset,))[0] if chord else 0
        for offset, chord in zip(offsets, chords, strict=True)
    ]
    error = np.abs(images(0, 0, 0)[7, 32] - exact).max() / max(exact)
    print(f"Round image against quadrature, worst error over the peak: {error:.1e}")
    assert error < 1e-3


@pytest.mark.parametrize("corner", list(itertools.product(*SOLVER.ranges.values())))
def test_image_shrinks_for_seven_frames_and_then_grows(corner):
    emission = images(*corner)
    assert emission.shape == (10, 64, 64)
    r_squared = np.sum((np.mgrid[:64, :64] - 31.5) ** 2, axis=0)
    size = np.sum(emission * r_squared, axis=(1, 2)) / emission.sum(axis=(1, 2))
    assert np.sign(np.diff(size)).tolist() == [-1] * 7 + [1] * 2


def test_asymmetry_dims_the_hot_spot():
    totals = [images(y, y, y).sum() for y in (0, 1, 1.5)]
    assert totals[0] > totals[1] > totals[2]


def test_each_mode_changes_the_images_in_its_own_way():
    changes = [(images(*(1 + step / 2)) - images(1, 1, 1)).ravel() for step in np.eye(3)]
    strengths = np.linalg.svd(changes, compute_uv=False)
    assert strengths[-1] > 0.1 * strengths[0]


def test_shell_stays_open_and_in_view_at_the_limits():
    Y = harmonics(lebedev_rule(41)[0])
    for corner in itertools.product(*((each.low, each.high) for each in SOLVER.limits.values())):
        radii = np.array([spot.q @ Y for spot in evolve(initial(*corner))])
        assert 0 < radii.min() < radii.max() < implosion.HALF_WIDTH
