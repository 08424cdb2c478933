"""The weights and thresholds that `make prior` has left in this folder."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from surrogates.prior import network
from surrogates.prior.curves import BEHAVIOURS, Array

FILE = Path(__file__).with_name("prior.safetensors")

# The axes of the thresholds. A situation is a stated behaviour with fewer than two finished runs,
# or else the fewest finished runs that there are.
SITUATIONS = *BEHAVIOURS[1:], 2, 4, 10
ERRORS = *network.ERRORS, "answer"
RISKS = 0.01, 0.02, 0.05, 0.1, 0.2, 0.5


@dataclass(frozen=True)
class Prior:
    """The network's weights, and how low its chances of a miss must be for each risk."""

    weights: dict[str, Array]
    thresholds: Array  # situation, error, risk

    def threshold(self, behaviour: str, finished: int, error: str, risk: float) -> float:
        """Zero where the prior vouches for no stop."""
        fitting = [one for one in SITUATIONS if one == behaviour or one in range(finished + 1)]
        if not fitting or risk < RISKS[0]:
            return 0.0
        by_risk = self.thresholds[SITUATIONS.index(fitting[-1]), ERRORS.index(error)]
        return float(np.interp(risk, RISKS, by_risk))

    def save(self) -> None:
        arrays = self.weights | {"thresholds": self.thresholds}
        FILE.write_bytes(safetensors.numpy.save({n: a.astype("f4") for n, a in arrays.items()}))


def worth(left: float) -> float:
    """What a threshold is multiplied by: a stop that leaves less of a run is worth less risk."""
    return math.sqrt(left)


@cache
def load() -> Prior:
    arrays = safetensors.numpy.load_file(FILE)
    return Prior(arrays, arrays.pop("thresholds"))
