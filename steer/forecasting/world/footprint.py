"""Where the calibration runs had solids. With others, the risk is unknown."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from steer.series import Array

Masks = NDArray[np.bool_]  # ..., y, x


@dataclass(frozen=True)
class Footprint:
    solid: Array  # y, x: the share of the runs in which a cell is
    reach: Array  # one number: the most cells in which one of them is unlike all others

    def strange(self, mask: Masks) -> bool:
        """A moved or larger solid shows in cells that no run had so, however like its rows are."""
        return bool((self.solid == ~mask).sum() > self.reach[0])


def survey(masks: Masks) -> tuple[Footprint, NDArray[np.bool_]]:
    """The footprint of these runs, and whether each would be strange to that of the others."""
    counts, runs = masks.sum(0), len(masks)
    alone = np.array([(np.where(mask, counts, runs - counts) == 1).sum() for mask in masks])
    strange = [count > np.delete(alone, run).max(initial=0) for run, count in enumerate(alone)]
    footprint = Footprint(counts / max(runs, 1), np.array([alone.max(initial=0)], float))
    return footprint, np.array(strange, bool)
