"""Fluent's exports as `field`s: on their own points, and weighted by the sizes of their cells."""

import csv

import numpy as np
import pytest

from adapters import AdapterError, Frames, read_run
from adapters.fields import vtk_data
from steer.study.frames import RunFrames
from steer.study.store import Store
from tests.adapters.fluent.test_fields import nodes, quads, report, text, triangles
from tests.fluent_standin import export_text
from tests.support import steer

ON_MESH = Frames(step_size=1.0, on_mesh=True)


def read(folder, *texts):
    for step, content in enumerate(texts, 1):
        (folder / f"cut-{step:04d}").write_text(content)
    return read_run(folder, ["T"], None, (), ON_MESH)


def test_baffle_keeps_its_values_and_the_numbers_keep_their_rows(tmp_path):
    points = quads(60)[np.abs(quads(60)[:, 0] - 0.5) > 1 / 60]
    sides = np.where(points[:, 0] < 0.5, 300.0, 400.0)
    run, study = tmp_path / "a", tmp_path / "study"
    run.mkdir()
    (run / "drag.out").write_text(report({step: step / 10 for step in range(1, 31)}))
    for step in (10, 20, 30):
        (run / f"cut-{step:04d}").write_text(text(points, sides + step - 30, seed=step))
    (tmp_path / "points.csv").write_text("run,speed\na,1\n")

    steer("import", study, "--params", tmp_path / "points.csv", run)

    assert "T: {field: T, tolerance: 2%}" in (study / "study.yaml").read_text()
    assert sorted(RunFrames.of(study, "a").values(3.0, "T")) == sorted(sides)
    assert Store(study).record("a").final["T"].value == pytest.approx(sides.mean(), abs=1.0)
    steer("export", study, tmp_path / "all.csv")
    with (tmp_path / "all.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [float(row["drag"]) for row in rows] == [-step for step in range(1, 31)]
    assert [row["time"] for row in rows if row["T"]] == ["1.0", "2.0", "3.0"]
    steer("export", study, tmp_path / "vtk/a.pvd", "--run", "a")
    last = vtk_data.read_file(tmp_path / "vtk/a_0002_simulated.vtu")
    exported = vtk_data.values_in(last.GetPointData(), "T")
    np.testing.assert_array_equal(
        exported, np.where(vtk_data.points_of(last)[:, 0] < 0.5, 300, 400)
    )


def test_plane_through_an_export_is_refused(tmp_path):
    run, study = tmp_path / "a", tmp_path / "study"
    for folder in (run, study):
        folder.mkdir()
    (run / "cut-0001").write_text(text(quads(8), quads(8)[:, 0]))
    (study / "study.yaml").write_text(
        "time: {end: 1}\nquantities: {T: {field: T, plane: x = 0.5}}\n"
        "solver: {adapter: fluent, step_size: 1}\n"
    )
    (study / "points.csv").write_text("run\na\n")

    refusal = steer("import", study, "--params", study / "points.csv", run, code=2)

    assert "as in Fluent's exports, at points with no cells" in refusal.err


@pytest.mark.parametrize(
    ("points", "kind"),
    [(quads(30, stretch=2.0), "cell"), (triangles(30), "cell"), (nodes(30), "node")],
    ids=["boundary layer", "triangles", "nodes"],
)
def test_sizes_from_the_spacing_give_the_mean_over_a_domain_with_a_hole(tmp_path, points, kind):
    points = points[np.hypot(*(points - [0.7, 0.6]).T) > 0.2]
    rows = read(tmp_path, text(points, points @ [1, 2], kind=kind))
    hole = np.pi * 0.2**2
    assert rows.mesh.sizes.sum() == pytest.approx(2 - hole, rel=0.02)
    exact = (2 * 2.0 - hole * 1.9) / (2 - hole)
    assert rows.mesh.mean(rows.values["T"][0]) == pytest.approx(exact, abs=0.01)
    assert rows.mesh.slice().cells[38, 45] == -1


def test_points_on_a_line_are_weighted_by_their_lengths(tmp_path):
    along = np.linspace(0, 1, 40) ** 2
    rows = read(tmp_path, text(np.outer(along, [1, 2, 2]), along, kind="node"))
    assert rows.mesh.mean(rows.values["T"][0]) == pytest.approx(0.5)


def test_volume_is_read_if_it_has_its_cells_volumes(tmp_path):
    x, y, z = np.random.default_rng(0).random((3, 50))
    columns = {"x-coordinate": x, "y-coordinate": y, "z-coordinate": z, "T": x}
    rows = read(tmp_path, export_text({**columns, "cell-volume": y}))
    assert rows.mesh.mean(rows.values["T"][0]) == pytest.approx(x @ y / y.sum())
    with pytest.raises(AdapterError, match="export cell-volume with it"):
        read(tmp_path, export_text(columns))


def test_mesh_that_moves_is_refused(tmp_path):
    with pytest.raises(AdapterError, match="cut-0002: the mesh has moved or changed"):
        read(tmp_path, text(quads(4), 1.0), text(quads(4) + 0.01, 1.0))
