"""Families that are put together from typical shapes of solvers' curves.

Each function of a count gives run, quantity, time.
"""

import numpy as np

from prior_training.drawing import Draw
from steer.series import Array


def relaxation(draw: Draw, count: int) -> Array:
    """A linear system's answer to its forcing."""
    modes = _modes(draw, int(draw.rng.integers(1, 6)), draw.log(0.4, 6), draw.forcing())
    return draw.mixed(modes, count)


def depletion(draw: Draw, count: int) -> Array:
    """A store that is drawn on: drifts, power laws, a knee as it runs out, and fast lags."""
    drive = draw.forcing() * draw.varied(1)
    used = np.abs(np.cumsum(drive, 1)) / len(draw.time)
    empty, width = draw.varied(draw.log(0.5, 3), 0.4), draw.varied(draw.log(0.02, 0.3), 0.3)
    signals = [
        (used + draw.log(1e-3, 0.1)) ** draw.varied(draw.log(0.25, 2), 0.2),
        0.3 * np.log(used + draw.varied(draw.log(0.003, 0.3))),
        np.exp(np.minimum((used - empty) / width, 0)) * draw.chance(0.6),
        np.minimum(used / draw.varied(draw.log(0.2, 1.5)), 1) * draw.chance(0.3),
        np.sin(draw.log(3, 20) * used) * draw.log(0.005, 0.1),
        drive * draw.varied(draw.log(0.1, 1), 0.5),
        *_modes(draw, 3, 0.5, drive),
    ]
    return draw.mixed(signals, count)


def ignition(draw: Draw, count: int) -> Array:
    """A creep and then a jump. The delay may span decades, so that many runs never get there."""
    delay = draw.log(0.1, 2) * np.exp(draw.log(0.2, 4) * draw.effect(2).sum(1, keepdims=True))
    width = draw.varied(draw.log(1e-3, 0.1), 0.3) * delay ** draw.rng.random() + 1e-4
    burnt = 0.5 + 0.5 * np.tanh((draw.time - delay) / width)
    progress = np.minimum(draw.time / delay, 1)
    quantities = []
    for _ in range(count):
        growth = draw.varied(draw.log(1, 20), 0.3)
        creeps = [
            -np.log(1 - 0.998 * progress) / 6,
            progress ** draw.varied(draw.log(1, 5), 0.2),
            np.expm1(growth * progress) / np.expm1(growth),
            progress / (1.01 - progress) / 100,
        ]
        creep = creeps[draw.rng.integers(4)] * draw.varied(draw.log(1e-4, 0.2), 0.6).clip(0, 0.5)
        jump = burnt + creep * (1 - burnt)
        tail = draw.lagged(jump, draw.varied(draw.log(4, 400)))
        part = draw.rng.choice([0, draw.log(0.005, 0.3), -draw.rng.uniform(0.3, 1), 3])
        quantities.append(draw.varied(1, 0.5) * (jump + part * tail))
    values = np.stack(quantities, 1)
    if draw.chance(0.25):
        values = values + draw.mixed(_modes(draw, 2, 1), count) * draw.log(0.005, 0.5)
    return values


def instability(draw: Draw, count: int) -> Array:
    """A base flow, and a wave that dies in some runs and grows in others."""
    growth = draw.rng.normal(0, 12) + draw.effect() * draw.log(2, 25)
    wave = _wave(draw, count, growth, draw.log(1e-4, 1.5), draw.log(2.5, 35))
    return wave * draw.log(0.02, 1) + draw.mixed(_modes(draw, 3, 1.5), count)


def development(draw: Draw, count: int) -> Array:
    """A flow that starts from rest: a front arrives, and waves die out on a slow relaxation."""
    pace = draw.varied(1, 0.6)
    arrival = pace**-1 * draw.varied(draw.log(0.005, 0.15), 0.5)
    arrived = 0.5 + 0.5 * np.tanh((draw.time / arrival - 1) * draw.log(1.5, 10))
    slow = draw.lagged(arrived, pace * draw.varied(draw.log(0.7, 8), 0.6))
    signals = [draw.varied(3, 0.6) * slow, draw.varied(0.5) * slow**2]
    signals += [draw.varied(1) * draw.lagged(arrived, pace * draw.varied(draw.log(5, 80), 0.5))]
    values = draw.mixed(signals, count)
    for _ in range(draw.rng.integers(1, 3)):
        periods = pace * draw.varied(draw.log(2, 30), 0.4) * (1 + draw.rng.normal(0, 0.2) * slow)
        phase = 2 * np.pi * np.cumsum(periods, 1) / len(draw.time) + draw.rng.uniform(0, 6.3)
        decay = draw.log(2, 30) * (1 + draw.effect() * draw.log(0.1, 1))
        swing = arrived * np.exp(np.minimum(-decay * draw.time, 1)) * draw.varied(1)
        skew = draw.log(0.05, 1) * swing.clip(0, 1.5)
        waves = [swing * np.sin(phase + skew * np.sin(phase)), swing * np.cos(phase)]
        values = values + draw.mixed(waves, count) * draw.log(0.02, 1)
    return values


def iterations(draw: Draw, count: int) -> Array:
    """A steady solver: a wild start, and ever slower, smaller modes that may cancel or ring."""
    rate, size, signals = draw.log(1, 70), 1.0, []
    pace = draw.varied(1, 0.6)
    for _ in range(draw.rng.integers(2, 8)):
        own = pace * draw.varied(rate, 0.4)
        mode = np.exp(-own * draw.time)
        if draw.chance(0.35):
            cycles = own * draw.varied(draw.log(0.5, 15), 0.3)
            mode = mode * np.cos(cycles * draw.time + draw.rng.uniform(0, 6.3) + draw.effect())
        elif draw.chance(0.2):  # an error that has to be carried out of the domain
            mode = 0.5 - 0.5 * np.tanh((own * draw.time - draw.log(0.7, 4)) * draw.log(0.5, 2))
        elif draw.chance(0.1):  # a ramp of some setting, that ends
            mode = (1 - own * draw.time / draw.log(1, 6)).clip(0)
        elif draw.chance(0.2):
            mode = (1 + own * draw.time) ** -draw.log(0.4, 3)
        signals.append(size * draw.varied(1) * mode)
        rate, size = rate * draw.log(1.2, 5), size * draw.log(0.6, 8)
    values = draw.mixed(signals, count)
    if draw.chance(0.3):  # it stalls, at a small swing or noise
        stall = turbulence(draw, count) if draw.chance(0.6) else _wave(draw, count, pace, 1, 40)
        values = values + stall * np.abs(values[:, :, 0]).mean() * draw.log(1e-6, 1e-2)
    elif draw.chance(0.07):  # the steady state is unstable after all
        swing = _wave(
            draw, count, draw.varied(draw.log(5, 40)), draw.log(1e-7, 1e-2), draw.log(8, 200)
        )
        values = values + swing * np.abs(values[:, :, 0]).mean() * draw.log(1e-3, 0.3)
    levels: Array = draw.effect(count)[..., None] * np.abs(values).max() * draw.log(1e-3, 0.3)
    return values + levels


def cycles(draw: Draw, count: int) -> Array:
    """A limit cycle. It grows from a seed or shrinks from a jolt, and may beat or jitter."""
    periods = draw.log(5, min(250, len(draw.time) / 7))
    growth = draw.varied(min(draw.log(5, 150), 1.5 * periods), 0.6)
    seed = draw.log(1e-7, 0.1) if draw.chance(0.6) else draw.log(0.1, 3)
    values = _wave(draw, count, growth, seed, periods)
    if draw.chance(0.4):
        fading = np.exp(-draw.varied(draw.log(1.5, 60)) * draw.time * draw.chance(0.8))
        other = _wave(draw, count, growth, 1, periods * draw.log(0.3, 1.5))
        values = values + other * fading[:, None] * draw.log(0.003, 0.6)
    if draw.chance(0.2):
        values = values * (1 + draw.log(0.002, 0.15) * turbulence(draw, count))
    if draw.chance(0.4):
        values = values * (1 + draw.mixed(_decays(draw, 2, 1), count) * draw.log(0.01, 0.5))
    return values + draw.mixed(_decays(draw, 3, 4), count) * draw.log(0.02, 30)


def stationary(draw: Draw, count: int) -> Array:
    """Turbulence of size one about a mean, after a start that relaxes, or grows and overshoots."""
    noise = turbulence(draw, count) * draw.varied(np.ones(count), 0.6)[..., None]
    mean = draw.varied(np.full(count, draw.log(1, 30)), draw.rng.random())[..., None]
    if draw.chance(0.35):
        onset = draw.varied(draw.log(0.015, 0.35), 0.4)
        grown = 0.5 + 0.5 * np.tanh((draw.time / onset - 1) * draw.log(2, 15))
        burst = grown - draw.lagged(grown, draw.varied(draw.log(0.5, 15), 0.4) / onset)
        overshoot = draw.varied(draw.log(0.1, 12), 0.6) * burst * draw.chance(0.75)
        if draw.chance(0.7):  # the growth is linear, and turbulence comes only after it
            noise = noise * draw.lagged(grown, draw.log(1, 8) / onset)[:, None]
        return mean * (grown + overshoot)[:, None] + noise * grown[:, None]
    if draw.chance(0.6):  # the flow starts laminar, or two-dimensional
        onset = draw.varied(draw.log(0.01, 0.25), 0.6)
        noise = noise * (1 - np.exp(-((draw.time / onset) ** draw.log(1, 5))))[:, None]
        if draw.chance(0.3):
            early = _wave(draw, count, 10 / onset, 1, draw.log(10, 100)) * draw.log(0.3, 5)
            fading = 0.5 - 0.5 * np.tanh((draw.time / onset - 1) * draw.log(1, 4))
            noise = noise + (early + draw.rng.normal() * draw.log(1, 15)) * fading[:, None]
    start = draw.mixed(_decays(draw, 3, draw.log(3, 60)), count) * draw.log(1, 100)
    return mean + noise + start


def noisy_relaxation(draw: Draw, count: int) -> Array:
    """As in molecular dynamics: a relaxation under thermal noise, perhaps with a slow ageing."""
    rate = draw.varied(draw.log(3, 60))
    signals = [draw.varied(1, 0.6) * np.exp(-rate * draw.time)]
    signals += [draw.log(0.03, 0.7) * mode for mode in _decays(draw, 2, 1)]
    weights = draw.rng.normal(size=(count, 3)) + np.array([2, 0, 0])
    values = weights @ np.stack(signals, 1) + draw.effect(count)[..., None] * draw.log(0.2, 2)
    size = draw.varied(draw.log(0.01, 0.25) * 2 ** draw.rng.uniform(-1, 1, count), 0.4)
    return np.asarray(values + size[..., None] * turbulence(draw, count, slowest=0.08))


def turbulence(draw: Draw, count: int, slowest: float = 0.25) -> Array:
    """Noise of size one, with several time scales, and maybe a tone, bursts or slow wander.

    `slowest` bounds its time scales, as a share of a run.
    """
    rows = len(draw.time)
    frequency = np.arange(2 * rows + 1) / 4  # in cycles a run: four runs are made, and one kept
    is_smooth = draw.chance(0.5)  # as a mean over space is, or any signal with fine steps
    usual = draw.log((1 if is_smooth else 0.2) / rows, slowest / 3)
    scale = draw.varied(usual, draw.rng.random())[..., None]
    x = 2 * np.pi * scale * frequency
    power = scale * (1 + x**2) ** -draw.rng.choice([5 / 6, 1, 1, 2])
    if draw.chance(0.45):  # eddies that are shed, or a flame that puffs
        sharpness, tone = draw.varied(draw.log(1, 20))[..., None], draw.log(0.5, 8)
        peak = 1 / (1 + (sharpness * (x / tone - 1)) ** 2) * x**2 / (x**2 + tone**2)
        power = power + scale * peak * sharpness * draw.varied(draw.log(0.2, 20))[..., None] / tone
    total = power.sum(-1, keepdims=True)
    for _ in range(draw.rng.choice([0, 1, 1, 1, 2])):
        slow = np.minimum(scale * draw.log(3, 80), slowest * draw.log(0.3, 1))
        wander = (1 + (2 * np.pi * slow * frequency) ** 2) ** -draw.rng.choice([1, 2, 3])
        share = draw.varied(draw.log(0.004, 1.5), 1.5)[..., None]
        power = power + wander / wander.sum(-1, keepdims=True) * total * share
    if is_smooth:
        power = power * np.exp(-np.minimum((x / draw.log(1.5, 20)) ** draw.log(1, 2), 60))
    shape = draw.runs, count + 1, len(frequency)
    phases = np.exp(2j * np.pi * draw.rng.random(shape, np.float32))
    noise = np.fft.irfft((np.sqrt(power / power.sum(-1, keepdims=True)) * phases).astype("c8"))
    noise = noise[..., :rows] / noise.std()
    common = draw.rng.random()
    noise = np.sqrt(1 - common) * noise[:, 1:] + np.sqrt(common) * noise[:, :1]
    if draw.chance(0.35):
        skew = draw.rng.uniform(0.1, 0.9)
        noise = (np.exp(skew * noise - skew**2 / 2) - 1) / np.sqrt(np.expm1(skew**2))
    if draw.chance(0.2):  # it switches between two states, of another mean and strength
        switches = draw.rng.random((draw.runs, rows)) < draw.varied(draw.log(0.3, 10)) / rows
        first = draw.rng.integers(2, size=(draw.runs, 1))
        pace = draw.varied(draw.log(10, 300), 0.3)
        state = draw.lagged((switches.cumsum(-1) % 2) * (1.0 - 2 * first), pace) + first - 0.5
        shift = draw.rng.normal(size=(count, 1)) * draw.log(0.5, 4)
        noise = noise * draw.log(1, 4) ** state[:, None] + shift * state[:, None]
    return np.asarray(noise, float)


def _modes(draw: Draw, count: int, slowest: float, drive: Array | None = None) -> list[Array]:
    """A linear system's modes under a drive, from rest. Some ring."""
    pace, ringing, found = draw.varied(1, 0.7), draw.rng.choice([0, 0.4]), []
    for _ in range(count):
        rate = pace * draw.varied(draw.log(slowest, 90), 0.7)
        if draw.chance(ringing):
            rate = 0.5 * rate + 1j * draw.varied(draw.log(6, 150), 0.5)
        found.append(
            draw.varied(1, 0.7) * draw.lagged(np.ones(1) if drive is None else drive, rate)
        )
    return found


def _decays(draw: Draw, count: int, slowest: float) -> list[Array]:
    rates = (draw.varied(draw.log(slowest, 40 * slowest)) for _ in range(count))
    return [draw.varied(1) * np.exp(-rate * draw.time) for rate in rates]


def _wave(draw: Draw, count: int, growth: Array, seed: float, periods: float) -> Array:
    """Stuart and Landau's: a swing that grows from `seed` to about 1, with its harmonics."""
    grown = draw.varied(seed) ** 2 * np.exp(np.clip(2 * growth * draw.time, -60, 60))
    square = grown / (1 + np.abs(grown - grown[:, :1]))
    pace = draw.varied(periods, 0.3) * (1 + draw.rng.normal(0, 0.1) * square.clip(0, 2))
    phase = 2 * np.pi * (np.cumsum(pace, 1) / len(draw.time) + draw.rng.random() + draw.effect())
    swing = np.sqrt(square)
    first = swing * np.cos(phase) + draw.log(0.01, 0.4) * swing**3 * np.cos(3 * phase + 1)
    second = square * (np.cos(2 * phase) + draw.rng.normal() * draw.log(0.3, 20))
    values = draw.picked([first, swing * np.sin(phase), second], count)
    return np.asarray(values * draw.varied(np.ones(count), 0.6)[..., None])
