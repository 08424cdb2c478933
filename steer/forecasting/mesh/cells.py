"""The blend's sampling: some cells of one mesh, the model's reference.

Only a run on another mesh is interpolated.
"""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from adapters.fields.mesh import Cells, Mesh
from steer.forecasting.mesh.sampling import EVERY, OnMesh, Sampling, Some
from steer.forecasting.model_store import Arrays, under
from steer.series import Array, flat

SAMPLED_CELLS = 2048
_NEIGHBOURS = 4  # that a value on another mesh is interpolated from
_VALUES_AT_ONCE = 2**24  # of the frames that are worked out together

Single = NDArray[np.float32]


@dataclass(frozen=True)
class Lift:
    """For one field, what the study's runs show of all cells of the reference, given the sample.

    Without modes, the sample is all of the cells.
    """

    to_modes: Single  # sampled value, mode
    modes: Single  # mode, value; a vector has three values in a cell
    shape: Single  # cell: how its band compares with the other cells'


@dataclass(frozen=True)
class CellSampling(Sampling):
    """A model's reference mesh, the cells of it that are forecast, and each field's lift."""

    centres: Array  # cell, axis
    cells: NDArray[np.intp]
    lifts: Mapping[str, Lift]  # by quantity

    @classmethod
    def of(cls, reference: Mesh) -> Self:
        """With no lifts yet. Half the cells are drawn by volume, and half by count."""
        count, shares = len(reference.sizes), reference.sizes / reference.sizes.sum()
        cells = np.arange(count)
        if count > SAMPLED_CELLS:
            chances = (shares + 1 / count) / 2
            cells = np.sort(np.random.default_rng(0).choice(count, SAMPLED_CELLS, False, chances))
        return cls(reference.centres, cells, {})

    @property
    def has_all_cells(self) -> bool:
        return len(self.cells) == len(self.centres)

    def on(self, mesh: Mesh) -> "OnCells":
        return OnCells(self, mesh)

    def arrays(self) -> Arrays:
        arrays: dict[str, NDArray[Any]] = {"centres": self.centres, "cells": self.cells}
        for name, lift in self.lifts.items():
            arrays |= {f"{part}/{name}": values for part, values in vars(lift).items()}
        return arrays

    @classmethod
    def restore(cls, arrays: Arrays) -> Self:
        to_modes, modes, shapes = (under(part, arrays) for part in ("to_modes", "modes", "shape"))
        lifts = {name: Lift(to_modes[name], modes[name], shapes[name]) for name in shapes}
        return cls(arrays["centres"], arrays["cells"], lifts)


class OnCells(OnMesh):
    """A sample has the axis cell, and for a vector its component."""

    def __init__(self, sampling: CellSampling, mesh: Mesh) -> None:
        self.sampling, self.mesh = sampling, mesh
        self._is_reference = np.array_equal(mesh.centres, sampling.centres)

    def with_lifts(self, lifts: Mapping[str, Lift]) -> Self:
        other = copy.copy(self)
        other.sampling = replace(self.sampling, lifts=lifts)
        return other

    def sample(self, name: str, values: Cells) -> Array:
        if self._is_reference:
            return values[self.sampling.cells].astype(float)
        return np.asarray(self._to_sample @ values, float)

    def on_reference(self, values: Cells) -> Cells:
        return values if self._is_reference else self._to_reference @ values

    def changes(self, name: str, sampled: Array) -> Iterator[Cells]:
        lift, shape = self.sampling.lifts[name], (len(self.sampling.centres), *sampled.shape[2:])
        at_once = max(_VALUES_AT_ONCE // int(np.prod(shape)), 1)
        for first in range(0, len(sampled), at_once):
            some = flat(sampled[first : first + at_once]).astype(np.float32)
            for change in (
                some if self.sampling.has_all_cells else some @ lift.to_modes @ lift.modes
            ):
                yield self._on_own(change.reshape(shape))

    def half_widths(self, name: str, band: Array, cells: Some = EVERY) -> Cells:
        """The band is one number, and the lift has its shape over the cells."""
        shape = self.sampling.lifts[name].shape
        own = shape[cells] if self._is_reference else self._from_reference[cells] @ shape
        return np.asarray(band.item() * own)

    def _on_own(self, values: Cells) -> Cells:
        return values if self._is_reference else self._from_reference @ values

    @cached_property
    def _to_sample(self) -> Any:
        return _interpolation(self.mesh.centres, self.sampling.centres[self.sampling.cells])

    @cached_property
    def _to_reference(self) -> Any:
        return _interpolation(self.mesh.centres, self.sampling.centres)

    @cached_property
    def _from_reference(self) -> Any:
        return _interpolation(self.sampling.centres, self.mesh.centres)


def _interpolation(known: Array, wanted: Array) -> Any:
    """A sparse matrix from values at the known points to the wanted ones, by inverse distance."""
    from scipy.sparse import csr_array
    from scipy.spatial import KDTree

    count = min(_NEIGHBOURS, len(known))
    distances, nearest = KDTree(known, balanced_tree=False).query(wanted, range(1, count + 1))
    squares = np.square(distances) + np.finfo(float).tiny
    weights = squares[:, :1] / squares
    weights = (weights / weights.sum(1, keepdims=True)).astype(np.float32)
    starts = np.arange(len(wanted) + 1) * count
    return csr_array((weights.ravel(), nearest.ravel(), starts), (len(wanted), len(known)))
