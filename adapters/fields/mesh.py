"""A mesh, and the fields on it at one time."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# One field at one time, in the precision that it was read in: cell, and for a vector its component.
Cells = NDArray[np.floating[Any]]

SLICE_PIXELS, FLAT_PIXELS = 128, 256  # along the longer side
_DIGEST_LETTERS = 16


@dataclass(frozen=True)
class Slice:
    """A plane through a mesh, as an image of the mesh's cells."""

    cells: NDArray[np.intp]  # row, column, both rising; -1 where there is no mesh
    plane: str  # where it lies, in words

    def image(self, values: Cells) -> NDArray[np.float64]:
        """Of a number for each cell. It is NaN where there is no mesh."""
        return np.where(self.cells < 0, np.nan, values[self.cells].astype(float))


@dataclass(frozen=True)
class Flat:
    """A mesh whose cells all lie in one plane, as an image of the whole of it."""

    cells: NDArray[np.intp]  # as in a `Slice`
    places: NDArray[np.float64]  # cell; its centre's row and column, from 0 to 1 over the image
    axes: NDArray[np.intp]  # the mesh's axes that point right, up, and across the plane


class Mesh:
    """Where a field's values lie. They are called cells here, also if they lie at points."""

    def __init__(self, centres: NDArray[np.float64], sizes: NDArray[np.float64]) -> None:
        self.centres = centres  # cell, axis; always three axes
        self.sizes = sizes  # cell; its volume or, on a surface or a line, its area or length

    @cached_property
    def digest(self) -> str:
        """The same for all runs on this mesh."""
        digest = hashlib.sha256(self._identity())
        for array in (self.centres, self.sizes):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:_DIGEST_LETTERS]

    def mean(self, values: Cells) -> float:
        """Weighted by volume. That of a vector is the mean of its length."""
        return float(self.sizes @ lengths(values) / self.sizes.sum())

    def slice(self) -> Slice | None:
        """A plane to show the mesh's fields on, if it has one."""
        return None

    def flat(self) -> Flat | None:
        """None if its cells fill a volume, or lie on a line or a curved surface."""
        return None

    def save(self, folder: Path) -> None:
        """Writes what an export needs besides the centres and the sizes."""

    def _identity(self) -> bytes:
        """What else tells two meshes apart."""
        return b""


@dataclass(frozen=True)
class Frame:
    """Fields at one time, by the solver's names for them."""

    time: float
    values: Mapping[str, Cells]
    mesh: Mesh
    headers: Mapping[str, str] = field(default_factory=dict)  # for an export to write back
    # The time of the solver's state before it, if its files tell. A run starts at its first's.
    previous: float | None = None


@dataclass(frozen=True)
class ExportFrame:
    """What an export writes at one time."""

    time: float
    values: Mapping[str, Cells]
    half_widths: Mapping[str, Cells]  # cell; of a forecast's band, and zero if it is simulated
    is_forecast: bool
    headers: Mapping[str, str]


FORECAST_MARK = "forecast"  # the exported field that is 1 at forecast times, and else 0


def band_name(field: str) -> str:
    """What an export calls a field's ±."""
    return f"{field}_uncertainty"


def lengths(values: Cells) -> Cells:
    """A scalar as it is, and of a vector its length."""
    return values if values.ndim == 1 else np.sqrt(np.einsum("ck,ck->c", values, values))
