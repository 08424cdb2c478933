"""The points of an export as a mesh of their own, on which no value is interpolated."""

import numpy as np
from numpy.typing import NDArray

from adapters.fields.mesh import FLAT_PIXELS, SLICE_PIXELS, Flat, Mesh, Slice
from adapters.fluent.grid import ImageGrid, NoGrid, check_points, sizes_around
from adapters.rows import Array

CHANGED_MESH = (
    "the mesh has moved or changed, and a field needs one mesh for its whole run; to follow it "
    "on a grid, write `column` in study.yaml in place of `field`"
)


class PointMesh(Mesh):
    """Takes the place of an `ImageGrid`. An export has no connectivity, so this has only points."""

    mask = None

    def __init__(
        self,
        points: Array,
        centres: bool,
        volumes: Array | None = None,
        solid: NDArray[np.bool_] | None = None,
    ) -> None:
        """The arguments are as in `ImageGrid`. Without `volumes`, sizes come from the spacing."""
        check_points(points)
        self._points, self._are_centres, self._solid = points, centres, solid
        self._fluid = np.ones(len(points), bool) if solid is None else ~solid
        fluid = points[self._fluid]
        sizes = sizes_around(fluid, centres) if volumes is None else volumes[self._fluid]
        if not (sizes >= 0).all() or not sizes.any():
            raise NoGrid("its cell-volume is not a volume everywhere; export it again")
        super().__init__(np.pad(fluid, ((0, 0), (0, 3 - fluid.shape[1]))), sizes)

    def sample(self, values: Array) -> Array:
        """The points' values, without those of solids."""
        return values[self._fluid]

    def slice(self) -> Slice | None:
        """A plane is its own slice. A line or a volume has none."""
        grid = self._plane(SLICE_PIXELS)
        return Slice(grid.nearest, "the exported plane") if grid else None

    def flat(self) -> Flat | None:
        grid = self._plane(FLAT_PIXELS)
        return Flat(grid.nearest, grid.places, np.arange(3)) if grid else None

    def _plane(self, pixels: int) -> ImageGrid | None:
        try:
            grid = ImageGrid(self._points, self._are_centres, pixels, self._solid)
        except NoGrid:
            return None
        return grid if grid.nearest.ndim == 2 else None
