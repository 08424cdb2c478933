"""A study of fields on a mesh beside a number, from its import to a stop and what follows."""

import csv
import shutil
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.stats import qmc
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridWriter

from adapters.fields import vtk_data
from adapters.fields.mesh import Frame, Mesh
from adapters.fields.rows import as_column
from steer import SteerError, Study
from steer.forecasting import dataset, mesh, refit
from steer.forecasting.mesh.cells import SAMPLED_CELLS
from steer.forecasting.mesh.forecaster import UNKNOWN
from steer.forecasting.mesh.training import sampled
from steer.forecasting.model import Model
from steer.forecasting.model_store import ModelStore
from steer.running.fields import LiveFields
from steer.series import Series
from steer.study.frames import RunFrames, frames_to_judge
from steer.study.io.importing import import_runs
from steer.study.record import Record
from steer.study.store import Store
from tests import vtk_solver
from tests.support import ROOT, Live, edit, eventually, steer, toy_run
from tests.vtk_solver import Plate

STUDY = """\
parameters: {power: [5, 10], place: [0.4, 0.6]}
time: {end: 10}
quantities:
  warmth: {field: T, measure: mean, tolerance: 0.5% of range}
  flow: {field: U, tolerance: 0.05}
  probe: {tolerance: 0.3}
stopping: {risk: 10%, audit: 0}
surrogate: gaussian
training: {automatic: false}
solver: {stop: {file: STOP}}
"""
POWER, PLACE = 7.3, 0.52
POINT = "--set", f"power={POWER}", "--set", f"place={PLACE}"
SOLVER = sys.executable, ROOT / "tests/vtk_solver.py", POWER, PLACE
PLATE = Plate()
TIMES = np.arange(1, 21) / 2


def imported(folder, points, plates, text=STUDY):
    study, lines, runs = folder / "study", ["run,power,place"], []
    study.mkdir()
    (study / "study.yaml").write_text(text)
    for number, ((power, place), plate) in enumerate(zip(points, plates, strict=False)):
        runs.append(vtk_solver.solve(folder / f"r{number}", power, place, plate))
        lines.append(f"r{number},{power},{place}")
    (folder / "points.csv").write_text("\n".join(lines))
    import_runs(study, folder / "points.csv", runs, lambda share: None)
    return study


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    points = [5, 0.4] + [5, 0.2] * qmc.Sobol(2, rng=0).random(16)
    study = imported(tmp_path_factory.mktemp("plate"), points.tolist(), [PLATE] * 16)
    Study.open(study).train()
    return study


@pytest.fixture
def study(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "study")


def truth(time, plate=PLATE):
    return vtk_solver.fields(POWER, PLACE, time, plate.centres)


def errors(frames, since):
    """Of the stored forecast: T's on average by area, and U's at its worst."""
    means, worst = [], []
    for time in TIMES[since < TIMES]:
        forecast, true = frames.forecast_at(time).values, truth(time)
        means.append(np.abs(forecast["T"] - true["T"]) @ PLATE.areas)
        worst.append(np.linalg.norm(forecast["U"] - true["U"], axis=1).max())
    return np.mean(means), np.max(worst)


def test_runs_share_one_stored_mesh_and_a_tolerance_goes_by_the_cells(trained):
    assert len(list((trained / "meshes").iterdir())) == 1
    assert len(PLATE.areas) > SAMPLED_CELLS
    run = Store(trained).load("r0")
    last = vtk_solver.fields(*run.record.parameters.values(), 10, PLATE.centres)["T"]
    assert len(run.rows) == 200
    np.testing.assert_array_equal(RunFrames.of(trained, "r0").values(10, "T"), last)
    assert run.record.final["warmth"].value == pytest.approx(last @ PLATE.areas)
    warmth = Study.open(trained).model().metadata.problem.quantities[0]
    assert warmth.tolerance == pytest.approx(0.005 * 9.5, rel=0.05)


def test_stopped_run_has_its_rest_in_all_cells_and_a_resumed_one_judges_it(study, work):
    result = steer("run", study, *POINT, "--json", "--", *SOLVER, "--pause", 0.5, cwd=work).json

    assert result["status"] == "stopped" and result["saved"] > 0.2
    name, until, tolerances = result["run"], result["simulated_until"], result["tolerances"]
    frames = RunFrames.of(study, name)
    warmth, flow = errors(frames, frames.forecast_times()[0])
    assert warmth <= tolerances["warmth"] and flow <= tolerances["flow"]
    answer = result["final"]["warmth"]
    assert answer["lower"] < truth(10)["T"] @ PLATE.areas < answer["upper"]

    assert steer("export", study, work / "out/a.pvd", "--run", name, "--json").json == {"rows": 20}
    listed = [entry.attrib for entry in ElementTree.parse(work / "out/a.pvd").iter("DataSet")]
    assert [float(entry["timestep"]) for entry in listed] == TIMES.tolist()
    held = []
    for time, entry in zip(TIMES, listed, strict=True):
        data = vtk_data.read_file(work / "out" / entry["file"]).GetCellData()
        values = {key: vtk_data.values_in(data, key) for key in vtk_data.names_in(data)}
        off = np.abs(values["T"] - truth(time)["T"])
        assert set(values["forecast"]) == {time > until}
        if time > until:
            assert set(values["U_uncertainty"]) == {np.float32(0.05)}
            held.append((off <= values["T_uncertainty"]) @ PLATE.areas)
        else:
            assert not off.any() and not values["T_uncertainty"].any()
    assert np.mean(held) > 0.9
    refusal = steer("export", study, work / "a.pvd", "--run", name, code=2)
    assert "is not an empty folder" in refusal.err
    shutil.rmtree(work / "out")

    words = "run", study, "--resume", name, "--json", "--", *SOLVER, "--start", until
    resumed = steer(*words, cwd=work).json

    assert resumed["status"] == "completed" and not resumed["check"]["wrong"]
    assert frames.times().tolist() == TIMES.tolist()
    assert resumed["check"]["errors"]["flow"] == pytest.approx(flow)
    assert resumed["final"]["warmth"]["value"] == pytest.approx(truth(10)["T"] @ PLATE.areas)


def test_audit_finds_an_error_in_the_cells_that_leaves_their_mean_as_it_is(study, work):
    source = vtk_solver.solve(work.with_name("source"), POWER, PLACE)
    late = truth(10)
    late["T"] = late["T"] + 5 * np.sign(PLATE.centres[:, 1] - 0.5)
    PLATE.write(source / "plate_20.vtu", late)
    copy = "sh", "-c", f"cp {source}/*.vtu {source}/out.csv . && cp {source}/plate.pvd ."

    check = steer("run", study, *POINT, "--shadow", "--json", "--", *copy, cwd=work).json["check"]

    later_frames = np.count_nonzero(check["stop_at"] + 0.499 < TIMES)
    assert check["wrong"] and check["errors"]["flow"] < 0.05
    assert check["errors"]["warmth"] == pytest.approx(5 / later_frames, abs=0.05)


def test_run_on_another_mesh_is_forecast_on_its_own(trained, tmp_path):
    finer = Plate(side=60, grading=1.5)
    other = Study.open(imported(tmp_path, [(POWER, PLACE)] * 4, [finer] * 4))
    unseen = dataset.of_study(other.folder, other.spec, other.history()).runs[:1]
    models, name = ModelStore(trained), Study.open(trained).model().name
    model, sampling = Model.restore(*models.load(name)), mesh.restored(models.mesh_arrays(name))
    model = replace(model, forecaster=replace(model.forecaster, sampling=sampling))

    (audit,) = refit.audited(model, unseen)

    assert audit.stop_at in TIMES[:15] and not audit.wrong


def test_partial_run_is_forecast_from_its_folder(trained, tmp_path):
    run = vtk_solver.solve(tmp_path / "run", POWER, PLACE)
    vtk_solver.write_index(run / "plate.pvd", [(f"plate_{n}.vtu", n / 2) for n in range(1, 13)])
    lines = (run / "out.csv").read_text().splitlines(keepends=True)
    (run / "out.csv").write_text("".join(lines[:121]))
    forecast = steer("forecast", trained, run, *POINT, "--json").json
    true = truth(10)["T"] @ PLATE.areas
    assert forecast["stop"]
    assert forecast["final"]["warmth"]["value"] == pytest.approx(true, abs=0.04)


def test_each_quantity_has_its_own_expected_error(trained):
    opened, models = Study.open(trained), ModelStore(trained)
    (known, *_) = dataset.of_study(trained, opened.spec, opened.history()).runs
    model = Model.restore(*models.load(opened.model().name))

    (forecast,) = model.forecast([known.after(100)])  # it is given no frames

    assert [error == UNKNOWN for error in forecast.expected_errors] == [True, True, False]
    on_mesh = mesh.restored(models.mesh_arrays(opened.model().name)).on(known.on_disk.frames.mesh())
    with_frames = on_mesh.with_frames(known.after(100), sampled(on_mesh, known.on_disk))
    (framed,) = model.forecast([with_frames])
    assert framed.expected_errors[2] == forecast.expected_errors[2]


def test_resumed_run_whose_frames_end_early_says_so_and_is_judged_at_their_times(study, work):
    result = steer("run", study, *POINT, "--json", "--", *SOLVER, "--pause", 0.5, cwd=work).json
    name, source = result["run"], work.with_name("source")
    vtk_solver.solve(source, POWER, PLACE, start=result["simulated_until"])
    shifted = [(f"late_{at}.vtu", at) for at in TIMES[result["simulated_until"] < TIMES] - 0.1]
    for file, at in shifted:
        PLATE.write(source / file, truth(at))
    vtk_solver.write_index(source / "plate.pvd", shifted)
    copy = "sh", "-c", f"cp {source}/late* {source}/out.csv . && cp {source}/plate.pvd ."

    resumed = steer("run", study, "--resume", name, "--json", "--", *copy, cwd=work).json

    assert "Its last frame is at 9.9," in resumed["reason"]
    frames = RunFrames.of(study, name)
    assert frames_to_judge(frames.times(), 10, steady=False)[0][-1] == 9.9


class Wall(Plate):
    """The plate, stood up in the plane of x and z."""

    def write(self, path, cells):
        super().write(path, cells)
        grid = vtk_data.read_file(path)
        grid.GetPoints().SetData(numpy_to_vtk(vtk_data.points_of(grid)[:, [0, 2, 1]].copy(), True))
        writer = vtkXMLUnstructuredGridWriter()
        writer.SetInputData(grid)
        writer.SetFileName(str(path))
        writer.Write()


WORLD = STUDY.replace("gaussian", "world\nworld: {pixels: 8, steps: 4}").replace("10%", "40%")


def test_world_model_takes_few_frames_and_a_run_in_another_plane_keeps_its_own(tmp_path, work):
    points = [5, 0.4] + [5, 0.2] * qmc.Sobol(2, rng=0).random(4)
    study = imported(tmp_path, points.tolist(), [Plate(side=8)] * 4, WORLD)
    for number in range(4):  # the last checkpoints then have no later frame
        few = [(f"plate_{n}.vtu", n / 2) for n in (4 + number, 12, 20)]
        vtk_solver.write_index(tmp_path / f"r{number}/plate.pvd", few)
    shutil.rmtree(study / "runs")
    import_runs(study, tmp_path / "points.csv", sorted(tmp_path.glob("r?")), lambda share: None)
    opened = Study.open(study)
    opened.train()
    source = vtk_solver.solve(tmp_path / "wall", POWER, PLACE, Wall(side=8))
    copy = "sh", "-c", f"cp {source}/*.vtu {source}/out.csv . && cp {source}/plate.pvd ."

    result = steer("run", study, *POINT, "--json", "--", *copy, cwd=work).json

    assert result["status"] == "completed" and "lies in another plane" in result["reason"]
    assert RunFrames.of(study, result["run"]).times().tolist() == TIMES.tolist()
    learnt_from = dataset.of_study(study, opened.spec, opened.history()).runs
    assert [run.name for run in learnt_from] == ["r0", "r1", "r2", "r3"]


def test_changed_mesh_ends_the_fields_and_the_solver_and_its_numbers_run_on(study, work):
    source = vtk_solver.solve(work.with_name("source"), POWER, PLACE)
    Plate(grading=1).write(source / "plate_2.vtu", truth(1))
    copy = f"cp {source}/*.vtu . && cp {source}/plate.pvd {source}/out.csv ."
    wait = "while [ ! -e go ]; do sleep 0.05; done"
    live = Live(("run", study, *POINT, "--json", "--", "sh", "-c", f"{copy}; {wait}"), work)

    live.hear("the mesh has moved or changed at 1")
    eventually(lambda: len(Store(study).load("run-0017").rows) == 200)
    (work / "go").touch()

    result = live.result().json
    assert (result["status"], list(result["final"])) == ("completed", ["probe"])
    assert "The frames of warmth do not cover the run" in result["reason"]
    steer("export", study, work / "all.csv", "--run", "run-0017")
    with (work / "all.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert all(row["probe"] for row in rows) and len(rows) == 200
    assert [row["time"] for row in rows if row["warmth"]] == ["0.5"]
    opened = Study.open(study)
    assert (
        sum(run.whole for run in dataset.of_study(study, opened.spec, opened.history()).runs) == 16
    )


def test_run_with_only_its_last_frames_has_its_final_value_and_no_average(tmp_path):
    study = imported(tmp_path, [(POWER, PLACE)] * 4, [Plate(side=4)] * 4)
    vtk_solver.write_index(tmp_path / "r0/plate.pvd", [("plate_19.vtu", 9.5), ("plate_20.vtu", 10)])
    shutil.rmtree(study / "runs/r0")
    import_runs(study, tmp_path / "points.csv", [tmp_path / "r0"], lambda share: None)

    opened = Study.open(study)
    assert opened.to_pandas()["warmth"].notna().all()
    with pytest.raises(SteerError, match="a model needs 4 runs"):
        dataset.of_study(study, opened.spec, opened.history())
    assert opened.history().whole == {"r1", "r2", "r3"}
    assert "no model learns from a run with under 3" in Store(study).load("r0").record.reason
    edit(study / "study.yaml", "measure: mean", "measure: average")
    answers = Study.open(study).to_pandas().set_index("run")["warmth"]
    assert answers.isna().to_dict() == {"r0": True, "r1": False, "r2": False, "r3": False}


@pytest.mark.parametrize(("last", "known_until"), [(2.4, 2.0), (3.0, 3.0)])
def test_early_frame_of_a_stop_cannot_disprove_its_forecast(tmp_path, last, known_until):
    record = Record(
        run="r",
        status="running",
        role="imported",
        launched=0,
        parameters={},
        end=10,
        columns={"warmth": as_column("T")},
    )
    fields, mesh = LiveFields(tmp_path, record), Mesh(np.eye(2, 3), np.ones(2))
    for time in (1.0, 2.0, last):
        fields.add(Frame(time, {"T": np.ones(2)}, mesh))
    rows = Series(np.array([1, 2, 2.2, last]), {"warmth": np.ones(4), "probe": np.ones(4)})

    telling = fields.without_frame_of_the_stop(rows)

    assert telling.numbers().times[-1] == known_until
    assert telling.values["probe"].tolist() == [1] * 4


def test_run_without_a_field_does_not_load_vtk(toy, work):
    said = steer(*toy_run(toy), cwd=work, PYTHONPROFILEIMPORTTIME="1").err
    assert "steer.running.runner" in said and "vtkmodules" not in said


def test_field_that_is_added_to_a_study_leaves_its_runs_their_numbers(toy):
    before = steer("results", toy, "--json").json["runs"]
    edit(toy / "study.yaml", "quantities:\n", "quantities:\n  whole: {field: T}\n")
    after = steer("results", toy, "--json").json["runs"]
    assert [run["T"] for run in after] == [run["T"] for run in before]
    assert {run["whole"] for run in after} == {None}
    with pytest.raises(SteerError, match="whole is a `field`"):
        Study.open(toy).forecast({"power": 60, "rate": 0.3}, [0.0], {"T": [1.0], "whole": [1.0]})
