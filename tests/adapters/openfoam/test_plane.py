"""A plane through a real case in three dimensions: a heated ball in a box, from snappyHexMesh."""

import re
import shutil

import jinja2
import numpy as np
import pytest

from adapters.fields import vtk_data
from adapters.fields.plane import Plane, PlaneFrames
from adapters.openfoam.fields import TimeFolders
from steer.study.frames import RunFrames
from steer.study.store import Store
from tests.adapters.openfoam.test_fields import PARALLEL, SOLVER, foam, split_in_two
from tests.support import ROOT, edit, steer

RADIUS, DEPTH = 20, 60  # mm; the box is 100 wide and high, in cubes of 10
STUDY = """\
time: {end: 1}
quantities:
  T: {field: T, plane: z = 33, measure: mean}
  U: {field: U, plane: z = 33}
  T_mean: {column: areaAverage(T)}
"""
OPENFOAMS_MEAN = """
functions
{
  cut { type surfaceFieldValue; libs ("libfieldFunctionObjects.so"); log false; writeFields false;
        regionType sampledSurface; name cut; operation areaAverage; fields (T);
        sampledSurfaceDict { type plane; planeType pointAndNormal; interpolate false;
                             pointAndNormalDict { point (0 0 33); normal (0 0 1); } } }
}
"""


@pytest.fixture(scope="module")
def meshed(needs, tmp_path_factory):
    """The example of heated rods, made deep, and with a ball in place of the rods."""
    needs(SOLVER, "snappyHexMesh", "mpirun")
    case = shutil.copytree(ROOT / "examples/bodies/case", tmp_path_factory.mktemp("ball") / "case")
    values = {"x_A": 0, "x_B": 0, "y_B": 0, "T_A": 320, "cells": 10, "width": 10, "depth": 10}
    for file in case.glob("*/*"):
        text = jinja2.Template(file.read_text()).render(values)
        file.write_text(text.replace("type empty", "type symmetry"))
    mesh, snappy = case / "system/blockMeshDict", case / "system/snappyHexMeshDict"
    edit(mesh, " 10)", f" {DEPTH})")
    edit(mesh, "(10 10 1)", "(10 10 6)")
    ball = f"A {{ type searchableSphere; radius {RADIUS}; centre (47 42 30); }}\n"
    snappy.write_text(re.sub(r"A \{.*\n.*\n", ball, snappy.read_text()))
    control = case / "system/controlDict"
    edit(control, "endTime 10;", "endTime 1;")
    control.write_text(control.read_text() + OPENFOAMS_MEAN)
    split_in_two(case, "1 1 2")
    foam(case, "blockMesh && snappyHexMesh -overwrite")
    return case


@pytest.fixture(scope="module")
def decomposed(meshed):
    case = shutil.copytree(meshed, meshed.with_name("decomposed"))
    foam(case, PARALLEL)
    return case


@pytest.fixture
def study(tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/study.yaml").write_text(STUDY)
    return tmp_path / "study"


def last_frame(case, plane):
    *_, frame = PlaneFrames(TimeFolders(case, ["T"]), Plane.parse(plane), case).read(final=True)
    return frame


@pytest.mark.parametrize("z", [0, 10, 25, 30, 33, DEPTH])  # all but one are on cells' faces
def test_plane_is_the_box_less_the_ball(decomposed, z):
    mesh = last_frame(decomposed, f"z = {z}").mesh
    hole = np.pi * max(RADIUS**2 - (z - 30) ** 2, 0)
    # The ball has facets, and a face that is missing or doubled has an area of 25 or more.
    assert 100**2 - mesh.sizes.sum() == pytest.approx(hole, rel=0.05, abs=10)
    assert np.mean(mesh.slice().cells < 0) == pytest.approx(hole / 100**2, rel=0.05)


@pytest.mark.parametrize("wall", ["x = 0", "y = 0", "x = 100", "y = 100"])
def test_plane_covers_a_wall_that_snappy_hex_mesh_has_bent_a_little(decomposed, wall):
    assert last_frame(decomposed, wall).mesh.sizes.sum() == pytest.approx(100 * DEPTH, abs=10)


def test_processor_folders_give_the_plane_of_the_reconstructed_case(decomposed, tmp_path):
    """The processors meet near this plane."""
    whole, parts = (shutil.copytree(decomposed, tmp_path / name) for name in ("whole", "parts"))
    foam(whole, "reconstructPar && rm -r processor*")
    shutil.rmtree(parts / "constant/polyMesh")

    one, other, third = (last_frame(case, "z = 30") for case in (whole, decomposed, parts))

    assert one.mesh.digest == other.mesh.digest
    np.testing.assert_equal(one.values, other.values)
    assert third.mesh.sizes.sum() == pytest.approx(one.mesh.sizes.sum(), rel=1e-4)
    means = [frame.mesh.mean(frame.values["T at z = 30"]) for frame in (one, third)]
    assert means[0] == pytest.approx(means[1], abs=1e-3)


def test_imported_plane_has_openfoams_own_mean_and_is_exported_as_vtk(study, decomposed, tmp_path):
    (study / "points.csv").write_text("run\ndecomposed\n")
    steer("import", study, "--params", study / "points.csv", decomposed)
    final = Store(study).load("decomposed").record.final
    assert final["T"].value - 300 == pytest.approx(final["T_mean"].value - 300, rel=0.01)

    refusal = steer("export", study, tmp_path / "out/case.foam", "--run", "decomposed", code=2)
    assert "only on a plane" in refusal.err and "case.pvd" in refusal.err
    steer("export", study, tmp_path / "out/cut.pvd", "--run", "decomposed")

    last = vtk_data.read_file(max(tmp_path.glob("out/*.vtu")))
    names = {"T", "T_uncertainty", "U", "U_uncertainty", "forecast"}
    assert set(vtk_data.names_in(last.GetCellData())) == names and last.GetBounds()[4:] == (33, 33)
    mean = vtk_data.VtkMesh([last]).mean(vtk_data.values_in(last.GetCellData(), "T"))
    assert mean == pytest.approx(final["T"].value)


def test_live_run_keeps_its_plane_and_one_that_misses_does_not_end_it(study, meshed, tmp_path):
    def run(name):
        case = shutil.copytree(meshed, tmp_path / name)
        return steer("run", study, "--json", "--", SOLVER, cwd=case)

    final = run("first").json["final"]

    assert final["T"]["value"] - 300 == pytest.approx(final["T_mean"]["value"] - 300, rel=0.01)
    frames = RunFrames.of(study, "run-0001")
    assert frames.times().tolist() == [0.25, 0.5, 0.75, 1]
    np.testing.assert_allclose(frames.mesh().centres[:, 2], 33)
    edit(study / "study.yaml", "z = 33", "z = 0.033e4")
    result = run("second")
    assert "z = 330 cuts no cell of the mesh, whose z goes from 0 to 60" in result.err
    assert (result.json["status"], list(result.json["final"])) == ("completed", ["T_mean"])
