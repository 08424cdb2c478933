"""The fields in real OpenFOAM's time folders, and the case that steer writes of them."""

import gzip
import os
import re
import shutil
import subprocess

import jinja2
import numpy as np
import pytest
from msgspec.structs import replace
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOGeometry import vtkOpenFOAMReader

from adapters import AdapterError, limits, read_run
from adapters.openfoam.fields import TimeFolders
from steer.study.frames import ForecastFrame, RunFrames
from steer.study.store import Store
from tests.support import ROOT, edit, steer

SOLVER = "buoyantBoussinesqPimpleFoam"
PARALLEL = f"decomposePar && mpirun -np 2 {SOLVER} -parallel"
TIMES = [1, 2, 3, 4]
STUDY = """\
time: {end: 4}
quantities:
  T: {field: T, measure: mean}
  U: {field: U}
  T_mean: {column: volAverage(T)}
"""


def split_in_two(case, parts):
    """`parts` are how many there are along x, y and z."""
    (case / "system/decomposeParDict").write_text(
        "FoamFile { version 2.0; format ascii; class dictionary; object decomposeParDict; }\n"
        f"numberOfSubdomains 2; method simple; simpleCoeffs {{ n ({parts}); delta 0.001; }}\n"
    )


def foam(case, line):
    done = subprocess.run(line, shell=True, cwd=case, capture_output=True, text=True)
    assert done.returncode == 0 and "FATAL" not in done.stdout + done.stderr, done
    return done.stdout


def prepared(case, layers=1, settings="writeFormat binary;"):
    """The example's cavity, meshed, on a short run. With several layers it has three dimensions."""
    shutil.copytree(ROOT / "examples/openfoam/case", case)
    for name in ("0/T", "constant/transportProperties"):
        template = jinja2.Template((case / name).read_text())
        (case / name).write_text(template.render(T_heater=306, nu=2e-5))
    control, mesh = case / "system/controlDict", case / "system/blockMeshDict"
    edit(control, "endTime 100;\ndeltaT 0.05;", "endTime 4;\ndeltaT 0.25;")
    edit(control, "writeInterval 10;", "writeInterval 2;")
    edit(control, "writeInterval 2000;\nwriteFormat binary;", f"writeInterval 4;\n{settings}")
    edit(mesh, " 26 1)", f" 10 {layers})")
    if layers > 1:
        edit(mesh, "type empty", "type symmetry")
        for field in (case / "0").iterdir():
            edit(field, "type empty", "type symmetry")
    split_in_two(case, "1 2 1")
    foam(case, "blockMesh")
    return case


@pytest.fixture(scope="module")
def _cases(needs, tmp_path_factory):
    needs(SOLVER, "mpirun")
    folder = tmp_path_factory.mktemp("cases")
    foam(prepared(folder / "serial"), SOLVER)
    foam(prepared(folder / "parallel", layers=2), PARALLEL)
    return folder


@pytest.fixture
def serial(_cases, tmp_path):
    return shutil.copytree(_cases / "serial", tmp_path / "serial")


@pytest.fixture
def parallel(_cases, tmp_path):
    return shutil.copytree(_cases / "parallel", tmp_path / "parallel")


def frames(case, fields=("T", "U")):
    return list(TimeFolders(case, fields).read(final=True))


def times(reader, final=False):
    return [frame.time for frame in reader.read(final)]


def solvers_means(case):
    """OpenFOAM's own averages of T by volume, at the frames' times."""
    rows = read_run(case, ["volAverage(T)"], None, ())
    return rows.values["volAverage(T)"][np.isin(rows.times, TIMES)]


def assert_are_the_solvers(found, case):
    assert [frame.time for frame in found] == TIMES
    means = [frame.mesh.mean(frame.values["T"]) for frame in found]
    np.testing.assert_allclose(means, solvers_means(case), atol=2e-5)
    assert abs(found[-1].values["T"].mean() - means[-1]) > 1e-3  # so the weights matter
    assert found[-1].values["U"].shape == (len(found[-1].mesh.sizes), 3)


@pytest.mark.parametrize(
    "settings", ["writeFormat ascii;", "writeFormat ascii; writeCompression on;"]
)
def test_text_and_compressed_files_give_what_binary_ones_do(serial, tmp_path, settings):
    case = prepared(tmp_path / "text", settings=settings)
    foam(case, SOLVER)
    for found in (frames(case), frames(serial)):
        assert_are_the_solvers(found, case)
    np.testing.assert_allclose(frames(case)[-1].values["U"], found[-1].values["U"], atol=1e-7)


def test_processor_folders_give_the_cells_of_the_reconstructed_case(parallel):
    reader = TimeFolders(parallel, ("T", "U"))
    decomposed = list(reader.read(final=False))
    assert_are_the_solvers(decomposed, parallel)

    foam(parallel, "reconstructPar")
    assert times(reader, final=True) == []
    for processor in parallel.glob("processor*"):
        shutil.rmtree(processor)

    for one, other in zip(decomposed, frames(parallel), strict=True):
        assert one.mesh.digest == other.mesh.digest and one.headers == other.headers
        np.testing.assert_array_equal(one.values["U"], other.values["U"])


def test_time_folder_counts_only_once_every_file_of_it_is_whole(parallel, tmp_path):
    for processor in parallel.glob("processor*"):
        (tmp_path / processor.name).mkdir()
        for time in TIMES[1:]:
            (processor / str(time)).rename(tmp_path / processor.name / str(time))
    live = TimeFolders(parallel, ("T", "U"))
    live.skip_existing()
    for file in ("processor0/2/T", "processor1/2/U", "processor0/2/U", "processor1/2/T"):
        whole = (tmp_path / file).read_bytes()
        (parallel / file).parent.mkdir(exist_ok=True)
        for size in (0, 600, len(whole) // 2, len(whole) - 10):
            (parallel / file).write_bytes(whole[:size])
            assert times(live) == []
        (parallel / file).write_bytes(whole)
    assert (times(live), times(live, final=True), live.left_out()) == ([2], [], [])


def test_folder_that_is_cut_short_or_lacks_the_field_is_left_out_with_a_message(serial):
    (serial / "2/T").write_bytes((serial / "2/T").read_bytes()[:1500])
    (serial / "3/U").unlink()
    (serial / "3.5").mkdir()
    shutil.copy(serial / "3/p", serial / "3.5/Q")  # as a function object writes by itself
    reader = TimeFolders(serial, ("T", "U"))
    assert times(reader, final=True) == [1, 4]
    assert list(map(str, reader.left_out())) == [
        f"{serial}: left out 2: its T is cut short",
        f"{serial}: left out 3: it has no U",
    ]


def made_older(case, *patterns):
    for file in (file for pattern in patterns for file in case.glob(pattern)):
        hour_earlier = file.stat().st_mtime - 3600
        os.utime(file, (hour_earlier, hour_earlier))


@pytest.mark.parametrize("is_watched", [False, True])
def test_time_folder_that_is_being_written_over_counts_only_once_all_of_it_is(parallel, is_watched):
    made_older(parallel, "processor*/[1-4]/*")
    first, *others = sorted(parallel.glob("processor*/1/[TU]"))
    live = TimeFolders(parallel, ("T", "U"))
    if is_watched:
        first.touch()
    live.skip_existing()
    if is_watched:
        live.include_existing(started=first.stat().st_mtime - 10)
    else:
        first.touch()
    for file in others:
        assert times(live) == []
        file.touch()
    assert (times(live), times(live, final=True), live.left_out()) == ([1], [], [])


def test_finished_case_gives_no_time_folder_of_an_earlier_run(parallel):
    foam(parallel, "reconstructPar")
    expected = frames(parallel)[0].values["T"]
    shutil.copy(parallel / "4/T", parallel / "1/T")  # the earlier run was another
    made_older(parallel, "[1-4]/*", "processor*/[34]/*")

    reader = TimeFolders(parallel, ("T", "U"))
    found = list(reader.read(final=True))

    assert [frame.time for frame in found] == [1, 2]
    np.testing.assert_array_equal(found[0].values["T"], expected)
    (said,) = map(str, reader.left_out())
    assert "left out 3, and 1 more like it: its T is left from an earlier run" in said


def test_processor_without_a_cell_is_passed_over(serial):
    expected = frames(serial)
    header = "FoamFile { version 2.0; format ascii; class %s; object %s; }\n"
    (serial / "constant/owners").write_text(header % ("labelList", "owners") + "260{1}\n")
    (serial / "system/decomposeParDict").write_text(
        header % ("dictionary", "decomposeParDict")
        + 'numberOfSubdomains 2; method manual; manualCoeffs { dataFile "owners"; }\n'
    )
    foam(serial, "decomposePar -time 0:4 && rm -r 1 2 3 4")
    np.testing.assert_array_equal(frames(serial)[-1].values["U"], expected[-1].values["U"])


def test_case_that_lacks_a_processor_is_not_taken_for_a_smaller_mesh(parallel):
    shutil.rmtree(parallel / "processor1")
    with pytest.raises(AdapterError, match="in 2 or more processor folders, and the case has only"):
        frames(parallel)


def test_fields_are_listed_beside_a_file_that_is_cut_short_and_without_any_table(serial, tmp_path):
    (serial / "4/p.gz").write_bytes(gzip.compress((serial / "4/p").read_bytes())[:100])
    (serial / "4/p").unlink()
    steer("init", tmp_path / "with_table", "--from", serial)
    shutil.rmtree(serial / "postProcessing")
    assert steer("read", serial, "--json").json["fields"][:2] == ["T", "U"]
    assert "with one of T, U" in steer("init", tmp_path / "new", "--from", serial, code=2).err


def test_field_of_another_mesh_is_never_taken_for_the_last_one_read(serial, parallel):
    shutil.copy(parallel / "processor0/3/T", serial / "3/T")
    edit_bytes = (serial / "3/T").read_bytes().replace(b"\n260\n(", b"\n130\n(")
    (serial / "3/T").write_bytes(edit_bytes)
    with pytest.raises(AdapterError, match="3/T: VTK cannot read it"):
        frames(serial)


def test_bad_input_is_refused_with_its_remedy(serial, monkeypatch):
    with pytest.raises(
        AdapterError, match="no field 'Temp'; name one of those found: T, U, alphat"
    ):
        frames(serial, ("Temp",))
    with pytest.raises(AdapterError, match="it is a surfaceScalarField"):
        frames(serial, ("phi",))
    (serial / "3/polyMesh").mkdir()
    shutil.copy(serial / "constant/polyMesh/points", serial / "3/polyMesh")
    with pytest.raises(AdapterError, match="the mesh has moved or changed at 3"):
        frames(serial)
    monkeypatch.setattr(limits, "MESH_CELLS", 259)
    with pytest.raises(AdapterError, match="260 cells are more than the limit of 259"):
        frames(serial)


def test_field_of_a_region_is_read_on_that_regions_mesh(serial):
    expected = frames(serial)
    for part in ("constant/polyMesh", *(f"{time}/T" for time in TIMES)):
        ((serial / part).parent / "fluid").mkdir()
        (serial / part).rename(serial / part.replace("/", "/fluid/"))
    found = frames(serial, ("fluid/T",))
    np.testing.assert_array_equal(found[-1].values["fluid/T"], expected[-1].values["T"])


@pytest.fixture
def study(tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/study.yaml").write_text(STUDY)
    return tmp_path / "study"


def test_live_parallel_run_is_recorded_and_a_missing_field_does_not_end_it(needs, study, tmp_path):
    needs(SOLVER, "mpirun")
    case = prepared(tmp_path / "case")
    line = (
        "run",
        study,
        "--json",
        "--",
        "sh",
        "-c",
        f"rm -rf processor*; {PARALLEL}; reconstructPar",
    )

    final = steer(*line, cwd=case).json["final"]

    assert final["T"]["value"] == pytest.approx(final["T_mean"]["value"], abs=2e-5)
    assert RunFrames.of(study, "run-0001").times().tolist() == TIMES
    assert len(Store(study).load("run-0001").rows) == 8
    edit(study / "study.yaml", "field: U", "field: Velocity")
    result = steer("run", study, "--json", "--", SOLVER, cwd=prepared(tmp_path / "again"))
    assert "there is no field 'Velocity'" in result.err
    assert (result.json["status"], list(result.json["final"])) == ("completed", ["T_mean"])


def test_run_with_no_column_starts_where_the_solver_did(study, serial):
    edit(study / "study.yaml", "  T_mean: {column: volAverage(T)}\n", "")
    (study / "points.csv").write_text("run\nserial\n")
    steer("import", study, "--params", study / "points.csv", serial)
    assert Store(study).load("serial").rows.times.tolist() == [0, *TIMES]


def stopped_at_two(study, case):
    """The case as a run that was stopped at 2, with a forecast that is 1 K too warm."""
    (study / "points.csv").write_text(f"run\n{case.name}\n")
    steer("import", study, "--params", study / "points.csv", case)
    store, stored = Store(study), RunFrames.of(study, case.name)
    found = frames(case)
    bands = {"T": np.linspace(1, 2, len(found[0].mesh.sizes)), "U": 0 * found[0].values["T"] + 0.5}
    forecast = (
        ForecastFrame(f.time, {**f.values, "T": f.values["T"] + 1}, bands) for f in found[1:]
    )
    stored.write_forecast(forecast)
    stored.add(found[1])
    run = store.load(case.name)
    store.seal(replace(run, record=replace(run.record, status="stopped")))
    return found


def test_exported_case_opens_in_post_process_and_in_vtk(study, parallel, tmp_path):
    found, out = stopped_at_two(study, parallel), tmp_path / "out"

    said = steer("export", study, out / "case.foam", "--run", "parallel", "--json")

    assert said.json == {"rows": 4} and "simulated up to 2, and forecast after that" in said.out
    with (out / "system/controlDict").open("a") as control:
        control.write(
            'functions { mean { type volFieldValue; libs ("libfieldFunctionObjects.so");\n'
            "regionType all; operation volAverage; writeFields false; fields (T forecast); } }\n"
        )
    printed = foam(out, "postProcess -fields '(T forecast)' && postProcess -func 'grad(U)'")
    averages = {
        name: np.array(re.findall(rf"volAverage\(\w*\) of {name} = (\S+)", printed), float)
        for name in ("T", "forecast")
    }
    assert averages["forecast"].tolist() == [0, 0, 1, 1]
    np.testing.assert_allclose(averages["T"] - [0, 0, 1, 1], solvers_means(parallel), atol=1e-4)
    assert (out / "4/grad(U)").exists()
    reader = vtkOpenFOAMReader()
    reader.SetFileName(str(out / "case.foam"))
    reader.UpdateInformation()
    reader.SetPatchArrayStatus("patch/heater", 1)
    reader.UpdateTimeStep(4.0)
    cells = reader.GetOutput().GetBlock(0).GetCellData()
    np.testing.assert_array_equal(vtk_to_numpy(cells.GetArray("U")), found[-1].values["U"])
    assert cells.GetArray("T_uncertainty").GetRange() == (1, 2)
    heater = reader.GetOutput().GetBlock(1).GetBlock(0).GetCellData()
    assert heater.GetArray("T").GetRange() == (306, 306)
    refusal = steer("export", study, parallel / "case.foam", "--run", "parallel", code=2)
    assert "is not an empty folder" in refusal.err and not (parallel / "case.foam").exists()


def test_case_with_no_whole_mesh_is_exported_in_its_processor_folders(study, parallel, tmp_path):
    shutil.rmtree(parallel / "constant/polyMesh")
    found, out = stopped_at_two(study, parallel), tmp_path / "out"
    assert_are_the_solvers(found, parallel)

    steer("export", study, out / "case.foam", "--run", "parallel")

    foam(out, "mpirun -np 2 postProcess -parallel -func 'mag(U)'")
    speed = frames(out, ("mag(U)",))[-1].values["mag(U)"]
    np.testing.assert_allclose(speed, np.linalg.norm(found[-1].values["U"], axis=1), rtol=1e-5)
