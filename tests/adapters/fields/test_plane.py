"""Fields on a plane through made-up VTK meshes, whose areas and values are known."""

import base64
import zlib
from pathlib import Path

import numpy as np
import pytest
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import (
    VTK_HEXAHEDRON,
    VTK_POLYHEDRON,
    VTK_QUAD,
    VTK_QUADRATIC_HEXAHEDRON,
    VTK_QUADRATIC_TETRA,
    VTK_TETRA,
    VTK_WEDGE,
)
from vtkmodules.vtkFiltersCore import vtkExtractCells
from vtkmodules.vtkFiltersSources import vtkCellTypeSource
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridWriter

from adapters import AdapterError
from adapters.fields import vtk_data
from adapters.fields.cut import Cut
from adapters.fields.plane import Plane, PlaneFrames, without_plane
from adapters.fields.vtk_data import VtkMesh
from adapters.fields.vtk_series import USUAL_PATTERNS, VtkSeries
from steer import Study
from steer.forecasting.model_store import spec_digest
from steer.report.detail import packed_detail
from steer.study import spec_file
from steer.study.meshes import NOT_FLAT
from steer.study.store import Store
from tests.support import edit, steer
from tests.vtk_solver import Plate, write_index

SIDES = np.array([0.2, 0.3, 0.4])
KINDS = (
    VTK_HEXAHEDRON,
    VTK_TETRA,
    VTK_WEDGE,
    VTK_POLYHEDRON,
    VTK_QUADRATIC_TETRA,
    VTK_QUADRATIC_HEXAHEDRON,
)
STUDY = """\
time: {end: 4}
quantities:
  T: {field: T, plane: z = 0.25, measure: mean}
"""


def set_points(grid, places):
    points = vtkPoints()
    points.SetData(numpy_to_vtk(places, deep=True))
    grid.SetPoints(points)


def box(kind=VTK_HEXAHEDRON, precision=float):
    """Cubes of 0.1 that fill `SIDES`, each one cell or several."""
    source = vtkCellTypeSource()
    source.SetCellType(kind)
    source.SetBlocksDimensions(2, 3, 4)
    source.Update()
    grid = source.GetOutput()
    set_points(grid, (vtk_data.points_of(grid) / 10).astype(precision))
    return grid


def cut(grid, plane, on_points=False):
    return Cut(VtkMesh([grid], on_points), Plane.parse(plane), Path("run"))


def write(path, grid, in_cells):
    writer = vtkXMLUnstructuredGridWriter()
    writer.SetInputData(vtk_data.with_arrays(grid, in_cells, {}))
    writer.SetFileName(str(path))
    writer.Write()


def solved(folder, last=None):
    """T is the time, plus 10 times the height of a cell's centre."""
    folder.mkdir()
    for time in range(5):
        grid = last if last and time == 4 else box()
        heights = vtk_data.cell_centres(grid)[:, 2]
        write(folder / f"a_{time}.vtu", grid, {"T": time + 10 * heights})
    write_index(folder / "a.pvd", [(f"a_{time}.vtu", time) for time in range(5)])
    return folder


def frames(folder, plane):
    whole = VtkSeries(folder, ["T"], USUAL_PATTERNS, None)
    return PlaneFrames(whole, Plane.parse(plane), folder).read(final=True)


@pytest.mark.parametrize("precision", [np.float32, float])
@pytest.mark.parametrize("kind", KINDS)
def test_plane_covers_its_area_once_also_on_faces_and_at_the_meshs_ends(kind, precision):
    grid = box(kind, precision)
    for axis, name in enumerate("xyz"):
        for position in (0, 0.03, 0.05, 0.1, SIDES[axis]):
            mesh = cut(grid, f"{name} = {position}").mesh
            assert mesh.sizes.sum() == pytest.approx(SIDES.prod() / SIDES[axis]), (name, position)
            assert mesh.sizes.min() > 1e-5
            assert set(vtk_data.points_of(mesh.grid)[:, axis]) == {position}
            assert (mesh.slice().cells >= 0).all()


@pytest.mark.parametrize(("position", "layer"), [(0, 0.05), (0.2, 0.15), (0.21, 0.25), (0.4, 0.35)])
def test_polygon_has_the_value_of_its_cell_and_a_face_that_of_the_cell_below(position, layer):
    grid = box(precision=np.float32)
    rounding = np.random.default_rng(0).normal(0, 2e-8, (grid.GetNumberOfPoints(), 3))
    set_points(grid, (vtk_data.points_of(grid) + rounding).astype(np.float32))
    plane = cut(grid, f"z = {position}")

    centres = plane.values(plane.whole.centres)

    assert len(centres) == 6
    np.testing.assert_allclose(centres[:, :2], plane.mesh.centres[:, :2], atol=1e-6)
    np.testing.assert_allclose(centres[:, 2], layer, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("position", [0.1, 0.13])
def test_values_at_points_are_interpolated(kind, position):
    plane = cut(box(kind), f"y = {position}", on_points=True)
    places = plane.whole.centres
    np.testing.assert_allclose(plane.values(places), plane.mesh.centres, atol=1e-7)
    assert plane.mesh.mean(plane.values(places @ [1.0, 10.0, 0.0])) == pytest.approx(
        0.1 + 10 * position, rel=0.01
    )


def test_plane_on_the_floor_before_a_step_has_the_cells_above_it():
    grid = box()
    centres, extract = vtk_data.cell_centres(grid), vtkExtractCells()
    gas = np.flatnonzero((centres[:, 0] > 0.1) | (centres[:, 2] > 0.1))
    extract.SetInputData(grid)
    extract.SetCellIds(gas, len(gas))
    extract.Update()

    plane = cut(extract.GetOutput(), "z = 0.1")

    assert plane.mesh.sizes.sum() == pytest.approx(0.2 * 0.3)
    np.testing.assert_allclose(plane.values(plane.whole.centres)[:, 2], 0.15)


def test_faces_that_are_written_beside_the_volumes_count_for_nothing():
    grid = box()
    side = np.flatnonzero(vtk_data.points_of(grid)[:, 0] == 0)[[0, 1, 5, 4]]
    grid.InsertNextCell(VTK_QUAD, 4, side.tolist())
    plane = cut(grid, "z = 0.03")
    assert sorted(plane.values(np.arange(25.0))) == [0, 1, 2, 3, 4, 5]
    np.testing.assert_allclose(plane.values(plane.whole.centres)[:, :2], plane.mesh.centres[:, :2])


def test_plane_that_misses_the_mesh_or_has_no_volumes_to_cut_is_refused(tmp_path):
    with pytest.raises(AdapterError, match=r"z = 0\.41 cuts no cell .* z goes from 0 to 0\.4;"):
        cut(box(), "z = 0.41")
    Plate(side=4).write(tmp_path / "a_1.vtu", {"T": np.ones(16)}, stated_time=1)
    with pytest.raises(AdapterError, match="cuts cells that have a volume"):
        list(frames(tmp_path, "x = 0.5"))


def test_mesh_that_changes_its_cells_is_not_cut_as_the_first(tmp_path):
    found = frames(solved(tmp_path / "run", last=box(VTK_WEDGE)), "z = 0.25")
    assert [next(found).time for _ in range(4)] == [0, 1, 2, 3]
    with pytest.raises(AdapterError, match="the mesh has moved or changed at 4"):
        next(found)


def test_all_spellings_of_a_plane_give_one_name_and_no_other_plane_has_it():
    names = {Plane.parse(text).name_of("air/T") for text in ("z=.05", " Z = +5E-2 ", "z = 0.050")}
    assert names == {"air/T at z = 0.05"}
    assert Plane.parse("x = -0").name_of("T") == "T at x = 0"
    assert Plane.parse("z = 0.05000000001").name_of("air/T") not in names
    assert without_plane(Plane.parse("y = -1e-7").name_of("air/T")) == "air/T"


def test_runs_and_models_of_one_plane_are_not_taken_for_another_or_for_none(tmp_path):
    study, run = tmp_path / "study", solved(tmp_path / "box")
    study.mkdir()
    (study / "study.yaml").write_text(STUDY)
    (study / "points.csv").write_text("run\nbox\n")
    steer("import", study, "--params", study / "points.csv", run)
    assert Store(study).load("box").record.final["T"].value == pytest.approx(4 + 2.5)
    assert "mean by area at z = 0.25" in steer("results", study).out
    shown = packed_detail(study, spec_file.load(study), Store(study).load("box"), 1e5)
    assert b'"on_plane":true' in zlib.decompress(base64.b64decode(shown), wbits=47)
    assert len(Study.open(study).history().whole) == 1

    digests = {spec_digest(spec_file.load(study))}
    for old, new in (("z = 0.25", "z = 0.15"), ("z =", "y ="), (" plane: y = 0.15,", "")):
        edit(study / "study.yaml", old, new)
        digests.add(spec_digest(spec_file.load(study)))
        assert not Study.open(study).history().whole
        assert "6.5" not in steer("results", study).out
    assert len(digests) == 4

    edit(study / "study.yaml", "field: T,", "field: T, plane: z = 0.15,")
    steer("import", study, "--params", study / "points.csv", run)
    (name,) = Study.open(study).history().whole
    assert Store(study).record(name).final["T"].value == pytest.approx(4 + 1.5)


def test_volume_is_said_not_to_suit_a_world_model_by_its_first_import_or_run(tmp_path, work):
    study, run = tmp_path / "study", solved(tmp_path / "box")
    study.mkdir()
    (study / "study.yaml").write_text(f"{STUDY}surrogate: world\n")
    (study / "points.csv").write_text("run\nbox\n")
    importing = "import", study, "--params", study / "points.csv", run
    assert NOT_FLAT not in steer(*importing).err
    edit(study / "study.yaml", " plane: z = 0.25,", "")

    assert NOT_FLAT in steer(*importing).err
    copy = "sh", "-c", f"cp {run}/* ."
    live = steer("run", study, "--json", "--", *copy, cwd=work)

    assert live.err.count(NOT_FLAT) == 1 and live.json["final"]["T"]
