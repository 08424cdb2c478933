"""A flat mesh as the world model's images, and back."""

import numpy as np
import pytest
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkRectilinearGrid
from vtkmodules.vtkFiltersCore import vtkExtractCells

from adapters.fields import vtk_data
from adapters.fluent.mesh import PointMesh
from steer.errors import SteerError
from steer.forecasting import mesh as meshes
from steer.forecasting.mesh.images import ImageSampling
from steer.study.meshes import MeshStore

LONG, SHORT = np.linspace(0, 1, 81) ** 1.3 * 2, np.linspace(0, 1, 41)
BODY = np.array([1.2, 0.3]), 0.15  # its centre and radius


def box(*edges, keep=lambda centres: np.ones(len(centres), bool)):
    grid = vtkRectilinearGrid()
    grid.SetDimensions(*map(len, edges))
    for name, along in zip("XYZ", edges, strict=True):
        getattr(grid, f"Set{name}Coordinates")(numpy_to_vtk(np.array(along, float), deep=True))
    some = vtkExtractCells()
    some.SetInputData(grid)
    for cell in np.flatnonzero(keep(vtk_data.cell_centres(grid))).tolist():
        some.AddCellRange(cell, cell)
    some.Update()
    return vtk_data.VtkMesh([some.GetOutput()])


def outside_the_body(places):
    return np.linalg.norm(places - BODY[0], axis=-1) > BODY[1]


def with_a_body(across, depth=(0, 5)):
    """One layer of cells, deeper than it is long."""
    edges, along = [LONG, SHORT], [axis for axis in range(3) if axis != across]
    edges.insert(across, depth)
    return box(*edges, keep=lambda centres: outside_the_body(centres[:, along])), along


def wave(places):
    return np.sin(3 * places[..., 0]) + np.cos(5 * places[..., 1])


PIXELS = np.stack(np.meshgrid(np.arange(0.5, 32) / 16, np.arange(0.5, 16) / 16), -1)


@pytest.mark.parametrize("across", range(3))
@pytest.mark.parametrize("depth", [(0, 5), (0.7,)])
def test_image_has_the_field_where_the_mesh_is_and_solids_where_it_is_not(across, depth):
    mesh, along = with_a_body(across, depth)
    values = wave(mesh.centres[:, along])
    on_mesh = ImageSampling.of(mesh, 32, {"T": values}).on(mesh)

    image = on_mesh.sample("T", values)[..., 0]

    from_the_wall = np.linalg.norm(PIXELS - BODY[0], axis=-1) - BODY[1]
    clear = np.abs(from_the_wall) > 0.03
    np.testing.assert_array_equal(on_mesh.solids[clear], from_the_wall[clear] < 0)
    assert np.abs(image - wave(PIXELS))[from_the_wall > 0.05].max() < 0.05
    assert np.isin(image[on_mesh.solids > 0], image[on_mesh.solids == 0]).all()
    assert mesh.slice().cells.shape == (64, 128)


@pytest.mark.parametrize(("swirl", "components"), [(1e-12, 2), (0.5, 3)])
def test_change_of_a_vector_comes_back_to_the_cells_in_its_own_components(swirl, components):
    mesh, along = with_a_body(across=0)
    change = wave(mesh.centres[:, along])[:, None] * [swirl, 1, -2]
    sampling = meshes.restored(ImageSampling.of(mesh, 64, {"U": change}).arrays())
    on_mesh = sampling.on(mesh)

    image = on_mesh.sample("U", change)
    (back,) = on_mesh.changes("U", image[None])

    assert image.shape == (32, 64, components)
    np.testing.assert_allclose(image[..., 1], -2 * image[..., 0])  # right, and then up
    assert np.abs(back - change).mean() < 0.02 * np.abs(change).mean()
    assert on_mesh.half_widths("U", np.ones(image.size)) == pytest.approx(components**0.5)


def test_stored_mesh_gives_the_same_image_as_the_live_one(tmp_path):
    mesh, along = with_a_body(across=2)
    values, store = wave(mesh.centres[:, along]), MeshStore(tmp_path)
    store.add(mesh)
    sampling = ImageSampling.of(mesh, 32, {"T": values})
    live, stored = (sampling.on(one) for one in (mesh, store.load(mesh.digest)))
    np.testing.assert_array_equal(live.sample("T", values), stored.sample("T", values))


def test_points_of_an_export_make_an_image_too():
    places = np.stack(np.meshgrid(np.arange(0.5, 100) / 50, np.arange(0.5, 50) / 50), -1)
    places = places[outside_the_body(places)]
    mesh, values = PointMesh(places, centres=True), wave(places)
    on_mesh = ImageSampling.of(mesh, 32, {"T": values}).on(mesh)

    (back,) = on_mesh.changes("T", on_mesh.sample("T", values)[None])

    assert on_mesh.solids[4, 19] and on_mesh.solids.sum() == pytest.approx(18, abs=5)
    assert np.abs(back - values).mean() < 0.02


def test_volume_another_plane_and_a_scalar_for_a_vector_are_refused():
    mesh, _ = with_a_body(across=2)
    sampling = ImageSampling.of(mesh, 32, {"U": mesh.centres})
    with pytest.raises(SteerError, match="give the fields a `plane`"):
        sampling.on(box(LONG, SHORT, (0, 0.01, 0.02)))
    with pytest.raises(SteerError, match="another plane"):
        sampling.on(with_a_body(across=1)[0])
    with pytest.raises(SteerError, match="a vector in this run and a scalar"):
        sampling.on(mesh).sample("U", mesh.sizes)


def test_long_thin_plane_is_flat_and_a_duct_or_a_row_of_cells_is_not():
    long, thin = np.linspace(0, 50, 30), np.linspace(0, 0.01, 6)
    assert box(long, thin, (0, 0.001)).flat().axes.tolist() == [0, 1, 2]
    assert box(long, 10 * thin, thin).flat() is None
    assert box(long, (0, 1), (0, 1)).flat() is None
