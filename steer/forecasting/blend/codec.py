"""A curve as a few channels of order one, and back."""

from dataclasses import dataclass

import numpy as np

from steer.series import Array

_MODES_WITH_MANY_TIMES, _MODES_WITH_FEW_TIMES = 64, 256  # of a field, at most
_MANY_TIMES = 100
_NEGLIGIBLE = 5000  # the modes leave an RMS error this many times below the difference that matters
_LARGEST_EXCESS = 30  # of a squashed spike, so that undoing it cannot overflow
_MOST_SAMPLES = 8_000_000  # numbers, to find a field's modes from
_LINEAR = 2.0  # ranges from the centre; beyond it a start-up spike is squashed


@dataclass(frozen=True)
class Codec:
    """Scales a number by its range, and reduces a field to its principal components."""

    centre: Array  # element
    modes: Array  # element, channel; orthonormal
    scale: Array  # one number: the size of a unit step in a channel

    @classmethod
    def fit(cls, values: Array, smallest: float, seed: int) -> "Codec":
        """values: run, time, element. Differences below `smallest` do not matter."""
        settled = values[:, values.shape[1] // 10 :]
        width = max(np.nanmax(settled) - np.nanmin(settled), smallest) or 1.0
        elements = values.shape[2]
        if elements == 1:
            return cls(np.nanmean(settled, (0, 1)), np.ones((1, 1)), np.array([width]))
        frames = values.reshape(-1, elements)
        whole = np.random.default_rng(seed).permutation(np.flatnonzero(np.isfinite(frames[:, 0])))
        frames = frames[whole[: max(_MOST_SAMPLES // elements, _MODES_WITH_FEW_TIMES)]]
        centre = frames.mean(0)
        affordable = _MANY_TIMES * _MODES_WITH_MANY_TIMES // values.shape[1]
        most = int(np.clip(affordable, _MODES_WITH_MANY_TIMES, _MODES_WITH_FEW_TIMES))
        modes = _modes(frames - centre, most, smallest / _NEGLIGIBLE, seed)
        return cls(centre, modes, np.array([width * np.sqrt(elements)]))

    def encode(self, values: Array) -> Array:
        code = _product(values - self.centre, self.modes / self.scale)
        beyond = np.abs(code) > _LINEAR
        spike = code[beyond]
        code[beyond] = np.sign(spike) * (_LINEAR + np.log1p(np.abs(spike) - _LINEAR))
        return code

    def decode(self, code: Array) -> Array:
        beyond = np.abs(code) > _LINEAR
        if beyond.any():
            code, spike = code.copy(), code[beyond]
            excess = np.minimum(np.abs(spike) - _LINEAR, _LARGEST_EXCESS)
            code[beyond] = np.sign(spike) * (_LINEAR + np.expm1(excess))
        return self.centre + _product(code, self.modes.T * self.scale)

    def in_channels(self, amount: float) -> float:
        """An error of `amount` in every element, as a distance between codes."""
        return float(amount * np.sqrt(len(self.centre)) / self.scale[0])


def _product(values: Array, matrix: Array) -> Array:
    """A number's matrix has one entry, and matmul is slow for that."""
    return values * matrix.item() if matrix.size == 1 else values @ matrix


def _modes(frames: Array, most: int, enough: float, seed: int) -> Array:
    """The fewest principal components that leave an RMS error below `enough`."""
    from sklearn.utils.extmath import randomized_svd  # slow to import; serving needs none

    _, sizes, modes = randomized_svd(frames, min(most, *frames.shape), random_state=seed)
    left = np.square(frames).sum() - np.cumsum(sizes**2)
    return np.ascontiguousarray(modes[: 1 + np.count_nonzero(left > enough**2 * frames.size)].T)
