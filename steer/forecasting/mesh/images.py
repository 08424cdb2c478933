"""The world model's sampling: a flat mesh as an image, with solids where there is no mesh.

The image spans each run's own mesh, so runs need not share one.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from adapters.fields.mesh import FLAT_PIXELS, Cells, Flat, Mesh
from steer.errors import SteerError
from steer.forecasting.mesh.sampling import EVERY, VECTOR_OR_SCALAR, OnMesh, Sampling, Some
from steer.forecasting.model_store import Arrays, under
from steer.series import Array
from steer.study.meshes import NOT_FLAT

_FEWEST_PIXELS = 8  # along the shorter side
_IDLE = 1e-6  # of a vector's size: a component that stays below this is only rounding
_COMPONENTS = 3

Numbers = NDArray[np.intp]


@dataclass(frozen=True)
class ImageSampling(Sampling):
    """The size of a model's images, and what they hold of each field."""

    pixels: tuple[int, int]  # rows, columns
    axes: Numbers  # as in `Flat`
    widths: Mapping[str, Numbers]  # by quantity: the shape of one cell's values
    # Those of them that are forecast. A vector's point right and up, and across unless it is idle.
    components: Mapping[str, Numbers]

    @classmethod
    def of(cls, mesh: Mesh, longer_side: int, frames: Mapping[str, Cells]) -> Self:
        """In the proportions of this mesh. `frames` has one of each field, late in a run."""
        flat = _flat(mesh)
        sides = np.array(flat.cells.shape)
        rows, columns = np.rint(longer_side * sides / sides.max()).astype(int).clip(_FEWEST_PIXELS)
        components = {name: _components(flat, values) for name, values in frames.items()}
        widths = {name: np.array(values.shape[1:], np.intp) for name, values in frames.items()}
        return cls((int(rows), int(columns)), flat.axes, widths, components)

    def on(self, mesh: Mesh) -> "OnImage":
        return OnImage(self, mesh)

    def arrays(self) -> Arrays:
        arrays = {"pixels": np.array(self.pixels), "axes": self.axes}
        arrays |= {f"widths/{name}": one for name, one in self.widths.items()}
        return arrays | {f"components/{name}": one for name, one in self.components.items()}

    @classmethod
    def restore(cls, arrays: Arrays) -> Self:
        rows, columns = arrays["pixels"].tolist()
        widths, components = under("widths", arrays), under("components", arrays)
        return cls((rows, columns), arrays["axes"], widths, components)


def _flat(mesh: Mesh) -> Flat:
    flat = mesh.flat()
    if flat is None:
        raise SteerError(NOT_FLAT)
    return flat


def _components(flat: Flat, values: Cells) -> Numbers:
    if values.ndim == 1:
        return np.zeros(1, np.intp)
    if values.shape[1] < _COMPONENTS:
        return np.arange(values.shape[1])
    sizes = np.abs(values).max(0)
    return flat.axes if sizes[flat.axes[2]] > _IDLE * sizes.max() else flat.axes[:2]


class OnImage(OnMesh):
    """A sample has the axes row, column, component.

    A pixel has the mean of the cells in it. One in a solid repeats the nearest in the fluid, so
    that a wall is no edge in the image.
    """

    solids: Array

    def __init__(self, sampling: ImageSampling, mesh: Mesh) -> None:
        from scipy.ndimage import distance_transform_edt

        self.mesh, self._sampling, flat = mesh, sampling, _flat(mesh)
        if not np.array_equal(flat.axes, sampling.axes):
            raise SteerError("this run's mesh lies in another plane than those of the other runs")
        shares = _shares(flat, sampling.pixels)
        covered = shares.sum(1).reshape(sampling.pixels)
        is_solid = covered < min(0.5, covered.max())
        nearest = distance_transform_edt(is_solid, return_distances=False, return_indices=True)
        in_fluid = np.ravel_multi_index(tuple(nearest), sampling.pixels).ravel()
        self.solids = is_solid.astype(float)
        self._to_image = (shares[in_fluid] / covered.ravel()[in_fluid, None]).tocsr()
        self._to_cells = _bilinear(flat.places, sampling.pixels, in_fluid)

    def sample(self, name: str, values: Cells) -> Array:
        components, by_cell = self._sampling.components[name], values.reshape(len(values), -1)
        if not np.array_equal(values.shape[1:], self._sampling.widths[name]):
            raise SteerError(VECTOR_OR_SCALAR)
        image: Array = self._to_image @ by_cell[:, components].astype(float)
        return image.reshape(*self._sampling.pixels, -1)

    def changes(self, name: str, sampled: Array) -> Iterator[Cells]:
        """To pixels and back is a blur, and one correction for that undoes most of it."""
        components, widths = self._sampling.components[name], self._sampling.widths[name]
        for image in (one.reshape(-1, len(components)) for one in sampled):
            blurred = self._to_image @ (self._to_cells @ image)
            change = np.zeros((len(self.mesh.sizes), math.prod(widths)), np.float32)
            change[:, components] = self._to_cells @ (2 * image - blurred)
            yield change.reshape(-1, *widths)

    def half_widths(self, name: str, band: Array, cells: Some = EVERY) -> Cells:
        lengths = np.linalg.norm(band.reshape(-1, len(self._sampling.components[name])), axis=1)
        return np.asarray(self._to_cells @ lengths, np.float32)[cells]


def _shares(flat: Flat, pixels: tuple[int, int]) -> Any:
    """As a sparse matrix of pixel, cell: the share of the pixel that the cell covers."""
    from scipy.sparse import csr_array

    each = math.ceil(FLAT_PIXELS / max(pixels))  # points along a pixel's side
    rows, columns = (
        ((np.arange(each * count) + 0.5) * side / (each * count)).astype(int)
        for count, side in zip(pixels, flat.cells.shape, strict=True)
    )
    cells = flat.cells[np.ix_(rows, columns)]
    row, column = np.nonzero(cells >= 0)
    entries = row // each * pixels[1] + column // each, cells[row, column]
    shape = math.prod(pixels), len(flat.places)
    return csr_array((np.full(len(row), each**-2.0), entries), shape)


def _bilinear(places: Array, pixels: tuple[int, int], in_fluid: Numbers) -> Any:
    """As a sparse matrix of cell, pixel. `in_fluid` has the pixel that stands for each."""
    from scipy.sparse import csr_array

    last = np.array(pixels) - 1
    at = (places * pixels - 0.5).clip(0, last)
    low = np.minimum(at.astype(int), last - 1)
    steps = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    corners = low[:, None] + steps  # cell, corner, axis
    weights = (1 - np.abs(corners - at[:, None])).prod(2)
    used = in_fluid[corners[..., 0] * pixels[1] + corners[..., 1]]
    starts = np.arange(len(places) + 1) * len(steps)
    return csr_array((weights.ravel(), used.ravel(), starts), (len(places), len(in_fluid)))
