"""X-ray images of a fusion hot spot, as a lopsided shell stagnates on it and rebounds.

A stand-in for the code behind the third data set of "Predicting the time-evolution of
multi-physics systems with sequence-to-sequence models", which is not public. It predicts no
experiment. In its units a round shell has mass 1 a steradian, and stagnates with radius, pressure
and central temperature near 1.

The shell's radius is R = sum of q[k] Y[k], over the monopole and three l = 2 harmonics. The gas
inside has one pressure p, and the temperature T (1 - (r / R)^2)^(2/7) that Spitzer conduction
gives under even heating.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.integrate import lebedev_rule, solve_ivp

from adapters.rows import Array
from adapters.solvers.solver import AllowedValues, BundledSolver, State

TIMES = np.linspace(0, 1.8, 10)
RADIUS, SPEED, PRESSURE, TEMPERATURE = 1.75, 0.8, 0.06, 0.4  # at t = 0
RADIUS_RIPPLE, SPEED_RIPPLE = 0.05, 0.12  # at t = 0, as shares, for a multiplier of 1
ALPHA_HEATING, BREMSSTRAHLUNG, ABLATION = 0.25, 0.1, 0.5

PIXELS, DEPTHS, HALF_WIDTH = 64, 128, 2.2
VIEW = np.radians([60, 30])  # polar angle and azimuth: oblique, so that each mode shows
PHOTON_ENERGY = 2.0  # the lowest that the camera sees, as a temperature

# Exact to degree 7, and R^3 has degree 6.
DIRECTIONS, SOLID_ANGLES = lebedev_rule(7)


class HotSpot(NamedTuple):
    """The shell's shape and speed, and the state of the gas inside it, at one time."""

    q: Array  # mode
    q_rate: Array  # mode
    energy: float  # 3/2 p V
    mass: float  # in the unit that makes T = p V / mass

    @classmethod
    def unpack(cls, values: Array) -> "HotSpot":
        return cls(values[:4], values[4:8], *values[8:])

    @property
    def volume(self) -> float:
        return float(SOLID_ANGLES @ (self.q @ harmonics(DIRECTIONS)) ** 3) / 3

    @property
    def pressure(self) -> float:
        return self.energy / (1.5 * self.volume)

    @property
    def temperature(self) -> float:
        return self.energy / (1.5 * self.mass)


def solve(y2_m1: float, y2_0: float, y2_1: float) -> Iterator[tuple[float, State]]:
    """The emission along each pixel's line of sight."""
    points = _sight_lines()
    r = np.linalg.norm(points, axis=0)
    Y = harmonics(points / r)
    for time, spot in zip(TIMES, evolve(initial(y2_m1, y2_0, y2_1)), strict=True):
        yield float(time), {"emission": _image(spot, r, Y)}


def harmonics(direction: Array) -> Array:
    """The real, orthonormal Y(0,0), Y(2,-1), Y(2,0) and Y(2,1), along a new first axis."""
    x, y, z = direction
    modes = [np.ones_like(z), 15**0.5 * y * z, 5**0.5 * (3 * z**2 - 1) / 2, 15**0.5 * x * z]
    Y: Array = np.stack(modes) / np.sqrt(4 * np.pi)
    return Y


def initial(y2_m1: float, y2_0: float, y2_1: float) -> HotSpot:
    """Where the drive was weak, the shell is both further out and slower."""
    sphere, ripple = np.array([(4 * np.pi) ** 0.5, 0, 0, 0]), np.array([0, y2_m1, y2_0, y2_1])
    q = RADIUS * (sphere + RADIUS_RIPPLE * ripple)
    q_rate = -SPEED * (sphere - SPEED_RIPPLE * ripple)
    pV = PRESSURE * 4 / 3 * np.pi * RADIUS**3
    return HotSpot(q, q_rate, energy=1.5 * pV, mass=pV / TEMPERATURE)


def evolve(start: HotSpot) -> list[HotSpot]:
    """The hot spot at each of TIMES."""
    span = TIMES[0], TIMES[-1]
    path = solve_ivp(_rates, span, np.hstack(start), "DOP853", TIMES, rtol=1e-10, atol=1e-12)
    return [HotSpot.unpack(values) for values in path.y.T]


def _rates(_time: float, values: Array) -> Array:
    """Newton's law for the shell, mode by mode, and the balances of the gas:

        q[k]'' = p dV/dq[k] = p (the integral of R^2 Y[k] over directions)
        energy' = -p V' + p^2 V (ALPHA_HEATING T - BREMSSTRAHLUNG T^(-3/2))
        mass' = ABLATION T^(5/2) V^(1/3)

    Conducted heat is not lost: it comes back with the shell material that it ablates.
    """
    spot, Y = HotSpot.unpack(values), harmonics(DIRECTIONS)
    p, V, T = spot.pressure, spot.volume, spot.temperature
    force = p * Y @ (SOLID_ANGLES * (spot.q @ Y) ** 2)
    heating = p**2 * V * (ALPHA_HEATING * T - BREMSSTRAHLUNG * T**-1.5)
    ablation = ABLATION * T**2.5 * V ** (1 / 3)
    return np.hstack([spot.q_rate, force, heating - force @ spot.q_rate, ablation])


def _sight_lines() -> Array:
    """Sample points: coordinate, image row (downwards), image column, depth."""
    (sin_polar, sin_azimuth), (cos_polar, cos_azimuth) = np.sin(VIEW), np.cos(VIEW)
    towards = np.array([sin_polar * cos_azimuth, sin_polar * sin_azimuth, cos_polar])
    right = np.array([-sin_azimuth, cos_azimuth, 0])
    axes = np.column_stack([np.cross(right, towards), right, towards])
    centres = (HALF_WIDTH * ((2 * np.arange(n) + 1) / n - 1) for n in (PIXELS, PIXELS, DEPTHS))
    return np.tensordot(axes, np.stack(np.meshgrid(*centres, indexing="ij")), axes=1)


def _image(spot: HotSpot, r: Array, Y: Array) -> Array:
    """Optically thin bremsstrahlung above the camera's threshold, summed over depth:

    j = n^2 T^(1/2) exp(-PHOTON_ENERGY / T), with n = p / T
    """
    R = np.tensordot(spot.q, Y, axes=1)
    inside = r < R
    T = spot.temperature * (1 - (r[inside] / R[inside]) ** 2) ** (2 / 7)
    j = np.zeros_like(r)
    j[inside] = spot.pressure**2 * T**-1.5 * np.exp(-PHOTON_ENERGY / T)
    image: Array = j.sum(axis=-1) * (2 * HALF_WIDTH / DEPTHS)
    return image


MODES = ("y2_m1", "y2_0", "y2_1")

SOLVER = BundledSolver(
    name="implosion",
    defaults=dict.fromkeys(MODES, 1.25),
    ranges=dict.fromkeys(MODES, (1.0, 1.5)),
    limits=dict.fromkeys(MODES, AllowedValues(-2, 2)),
    solve=solve,
)
