"""The prior's network, as one function of its weights. Training passes torch for numpy."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from surrogates.prior.curves import Array

# The errors that it foresees: over the rest of a curve, the largest, the mean and the last; and
# that of the window's average.
ERRORS = "largest", "mean", "last", "average"
BLOCKS = 4
KNOTS = 4  # along the rest of a run; the blend changes linearly between them
ERROR_PARAMETERS = 5  # of two logistic distributions of the error's logarithm, and their mixture
_ERROR_TABLE = np.geomspace(1e-3, 1e4, 141)  # in units


def output_size(candidates: int) -> int:
    return (KNOTS + 1) * (candidates + 2) + len(ERRORS) * ERROR_PARAMETERS


@dataclass(frozen=True)
class Output:
    """What the network says of each curve. Arrays begin with the axes batch, curve."""

    xp: ModuleType
    blends: Any  # each knot and then the average, candidate: its weight
    shifts: Any  # each knot and then the average
    errors: Any  # one of ERRORS, parameter

    def __getitem__(self, batch: slice) -> "Output":
        return Output(self.xp, self.blends[batch], self.shifts[batch], self.errors[batch])

    def curve(self, candidates: Any, shares: Any) -> Any:
        """From the candidates' values (candidate, node), at these shares of the rest (node)."""
        xp = self.xp
        place = xp.sqrt(shares)[..., None, :] * (KNOTS - 1)
        nearness = (1 - xp.abs(place - xp.arange(KNOTS)[:, None])).clip(0)
        at_knots = self.blends[..., :KNOTS, :] @ candidates + self.shifts[..., :KNOTS, None]
        return (at_knots * nearness).sum(-2)

    def average(self, candidates: Any) -> Any:
        """The later nodes' part in the window's average, from each candidate's."""
        return (self.blends[..., KNOTS, :] * candidates).sum(-1) + self.shifts[..., KNOTS]

    def chance_beyond(self, sizes: Any) -> Any:
        """That each error exceeds these sizes, in units. Both have the axes error, size."""
        xp, logs = self.xp, self.xp.log(sizes)
        mixture, *parts = (self.errors[..., n, None] for n in range(ERROR_PARAMETERS))
        first, second = (
            _logistic(xp, (2 * centre - logs) * xp.exp(sharpness.clip(-3, 2) + 0.5))
            for centre, sharpness in (parts[:2], parts[2:])
        )
        return first + _logistic(xp, mixture - 1) * (second - first)

    def bound(self, chance: float) -> Array:
        """The size that each error exceeds with this chance, in units."""
        too_likely = (self.chance_beyond(_ERROR_TABLE) > chance).sum(-1)
        return np.asarray(_ERROR_TABLE[np.minimum(too_likely, len(_ERROR_TABLE) - 1)])


def apply(weights: Mapping[str, Any], features: Any, source: Any, xp: ModuleType = np) -> Output:
    """`features` are batch, curve, feature. `source` is as in a `Question`.

    Each curve goes through the same layers. Halfway, it hears of the run's other curves: one may
    creep before all of them jump.
    """

    def layer(name: str, inputs: Any) -> Any:
        rows = inputs.reshape(-1, inputs.shape[-1])  # else numpy reads the weights for each batch
        return (rows @ weights[name] + weights[f"{name}.bias"]).reshape(*inputs.shape[:-1], -1)

    def normalised(state: Any) -> Any:
        return state * ((state * state).mean(-1)[..., None] + 1e-6) ** -0.5

    state = layer("first", (features - weights["centre"]) * weights["scale"])
    for block in range(BLOCKS):
        if block == BLOCKS // 2:
            told = layer("tell", normalised(state))
            shared = xp.concatenate([told.mean(-2), xp.amax(told, -2)], -1)[..., None, :]
            state = state + layer("hear all", shared) + layer("hear source", told[:, source])
        state = state + layer(f"{block}.out", layer(f"{block}.in", normalised(state)).clip(0))
    out = layer("last", normalised(state))

    count = len(ERRORS) * ERROR_PARAMETERS
    errors = out[..., :count].reshape(*out.shape[:2], len(ERRORS), ERROR_PARAMETERS)
    out = out[..., count:].reshape(*out.shape[:2], KNOTS + 1, -1)
    blends = xp.exp(out[..., 2:] - xp.amax(out[..., 2:], -1)[..., None])
    gain = 1 + 0.5 * xp.tanh(out[..., 0] / 2)
    blends = blends * (gain / blends.sum(-1))[..., None]
    return Output(xp, blends, 0.2 * xp.sinh(out[..., 1].clip(-6, 6)), errors)


def _logistic(xp: ModuleType, x: Any) -> Any:
    return 1 / (1 + xp.exp(-x.clip(-30, 30)))
