"""Generated families of runs, with the flaws of real ones and a tolerance that a user might set."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from prior_training import equations, shapes
from prior_training.drawing import Draw
from steer.series import Array

Kind = Callable[[Draw, int], Array]

# How often each kind is drawn, by what the user says of the runs.
KINDS: dict[str, dict[Kind, float]] = {
    "transient": {
        shapes.relaxation: 11,
        shapes.development: 12,
        shapes.depletion: 11,
        shapes.ignition: 10,
        shapes.instability: 5,
        shapes.iterations: 6,
        shapes.cycles: 3,
        shapes.stationary: 14,
        shapes.noisy_relaxation: 10,
        equations.network: 8,
        equations.reactions: 5,
        equations.spring: 4,
        equations.transport: 8,
        equations.chaos: 2,
    },
    "steady": {
        shapes.iterations: 16,
        shapes.development: 1,
        equations.network: 1,
        equations.transport: 2,
    },
    "stationary": {
        shapes.stationary: 14,
        shapes.noisy_relaxation: 3,
        shapes.cycles: 2,
        equations.chaos: 1,
    },
    "periodic": {shapes.cycles: 19, shapes.instability: 1},
}
_NOISY = shapes.stationary, shapes.noisy_relaxation, equations.chaos


@dataclass(frozen=True)
class Family:
    """Runs of one made-up case."""

    kind: Kind
    points: Array  # run, parameter
    values: Array  # run, quantity, time
    tolerances: Array  # quantity
    is_sweep: bool


def family(
    rng: np.random.Generator, behaviour: str, runs: int, borrowed: int, quantities: int, rows: int
) -> Family:
    kinds, shares = list(KINDS[behaviour]), np.array(list(KINDS[behaviour].values()))
    kind = kinds[rng.choice(len(kinds), p=shares / shares.sum())]
    while True:
        draw = Draw(rng, runs, rows, borrowed)
        with np.errstate(all="ignore"):
            values = kind(draw, quantities)
            if not (np.abs(values).max() < 1e5 and _ranges(values).min() > 1e-7):
                continue
            values = _as_measured(draw, kind, values)
            tolerances = _tolerances(draw, kind, values)
        if np.isfinite(values).all() and tolerances.min() > 1e-9 * np.abs(values).max():
            values = _as_written(draw, values, tolerances)
            return Family(kind, draw.points, values, tolerances, draw.is_sweep)


def _ranges(values: Array) -> Array:
    return np.asarray(np.ptp(values, axis=(0, 2)))


def _as_measured(draw: Draw, kind: Kind, values: Array) -> Array:
    """Bent, scaled and shifted by the parameters, with noise, and now and then a surprise."""
    count, time = values.shape[1], draw.time
    values = (values - values[:, :, :1].mean(0)) / _ranges(values)[:, None]
    if kind not in (shapes.iterations, shapes.cycles, shapes.stationary):
        if draw.chance(0.3):
            bend = draw.rng.normal(0, 1.3, (count, 1))
            values = np.expm1(bend * values) / bend
        if draw.chance(0.04):
            values = np.maximum(values, np.quantile(values, draw.rng.uniform(0.05, 0.5)))
        if draw.chance(0.5):
            values = values * (draw.varied(1, 0.7) * draw.varied(np.ones(count), 0.3))[..., None]
        if draw.chance(0.4):
            values = values + (draw.effect(count) * draw.log(0.02, 1.2))[..., None]
        if kind not in _NOISY and draw.chance(0.12):
            values = values + shapes.turbulence(draw, count, slowest=0.02) * draw.log(1e-5, 0.01)
    late = np.ptp(values[..., len(time) // 4 :], axis=(0, 2))[:, None]
    if draw.chance(0.05):
        values = values + draw.varied(draw.rng.normal(size=count))[..., None] * time * late / 10
    if draw.chance(0.3 if kind is shapes.noisy_relaxation else 0.04):  # in some runs, unheralded
        at = draw.rng.random((draw.runs, 1)) * draw.log(1, 8) * np.exp(2 * draw.effect())
        step = 0.5 + 0.5 * np.tanh((time - at) / draw.log(0.002, 0.08))
        values = values + step[:, None] * draw.rng.normal(size=(count, 1)) * late * draw.log(
            0.03, 0.5
        )
    elif draw.chance(0.03):  # in every run, on a schedule
        size = draw.varied(draw.rng.normal(size=count), draw.rng.random())[..., None]
        values = values + (time > draw.rng.uniform(0.3, 0.97)) * size * late * draw.log(0.03, 2)
    return np.asarray(values)


def _tolerances(draw: Draw, kind: Kind, values: Array) -> Array:
    """Mostly a share of the range. For noise and swings, it is often set by their size."""
    late = values[..., values.shape[-1] // 2 :]
    if kind is shapes.iterations:
        usual = _ranges(values) * draw.log(2e-5, 0.03)
    elif kind in (shapes.stationary, equations.chaos) and draw.chance(0.85):
        usual = np.median(late.std(-1), 0) * draw.log(0.06, 3)
    elif kind is shapes.cycles:
        usual = np.median(np.ptp(late, axis=-1), 0) * draw.log(0.002, 0.15)
    else:
        share = draw.log(0.008, 0.045) if draw.chance(0.55) else draw.log(0.001, 0.12)
        usual = _ranges(values) * share
    return np.asarray(usual * np.exp(draw.rng.normal(0, 0.25, len(usual))))


def _as_written(draw: Draw, values: Array, tolerances: Array) -> Array:
    """With a spike in the first rows, few digits, or single precision's jitter."""
    if draw.chance(0.12):
        size = draw.varied(draw.rng.normal(size=len(tolerances)) * tolerances * draw.log(3, 3000))
        values = values + size[..., None] * np.exp(-draw.time * draw.log(100, 2000))
    step = np.array([draw.log(1e-7, 0.03) for _ in tolerances])[:, None] * tolerances[:, None]
    if draw.chance(0.35):
        return np.asarray(np.round(values / step) * step)
    if draw.chance(0.2):
        return np.asarray(values + step * draw.rng.normal(size=values.shape) / 10)
    return values
