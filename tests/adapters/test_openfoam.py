"""OpenFOAM's output folders, and stopping the real solver."""

import os
import re
import shutil
import signal
import subprocess

import jinja2
import numpy as np
import pytest

from adapters import Launch, MissingColumn, Watch, find_adapter, read_file, read_run

SOLVER = "buoyantBoussinesqPimpleFoam"
PROBES = "# Probe 0 (0 0 0)\n# Probe 1 (1 0 0)\n# Time 0 1\n"
VOLUME = "# Region : all\n# Time  \tvolAverage(T)\n"
CONTROL = "application icoFoam;\r\nstopAt endTime;\r\nrunTimeModifiable yes; // no newline"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def contents(folder):
    return {p.name: (p.is_symlink(), p.read_bytes(), p.stat().st_mode) for p in folder.iterdir()}


@pytest.fixture
def results(tmp_path):
    files = {
        "probes/0/T": PROBES + "1 300 -1e+300\n2 301 -1e+300\n10 0 0\n",
        "probes/2/T": PROBES + "3 302 -1e+300\n10 0 0\n",
        "probes/10/T": PROBES + "10 303 5\n",
        "probes/0/p": PROBES + "1 7 8\n",
        "meanT/0/volFieldValue.dat": VOLUME + "0.5\t-1\n1\t-1\n2\t-1\n",
        "meanT/0/volFieldValue_0.dat": VOLUME + "1\t10\n3\t30\n10\t100\n",
        "slice/0/T.png": "\0\0\0\0\0\0\0\0\0\n",
    }
    write(tmp_path / "postProcessing", files)
    return tmp_path


def test_restart_folders_merge_in_order_of_start_time(results):
    rows = read_run(results, ["T:0", "probes/T:1"], None, ())
    assert (rows.times.tolist(), rows.values["T:0"].tolist()) == (
        [1, 2, 3, 10],
        [300, 301, 302, 303],
    )
    np.testing.assert_array_equal(rows.values["probes/T:1"], [np.nan, np.nan, np.nan, 5])


@pytest.mark.parametrize("file", ["", "meanT:", "volFieldValue.dat:", "meanT/volFieldValue:"])
def test_repeated_start_wins_over_its_stale_sibling(results, file):
    rows = read_run(results, [f"{file}volAverage(T)"], None, ())
    assert rows.times.tolist() == [1, 3, 10]


def test_files_are_joined_on_the_times_they_share(results):
    rows = read_run(results, ["T:0", "volAverage(T)"], None, ())
    assert rows.values["T:0"].tolist() == [300, 302, 303]


def test_unclear_column_lists_the_ways_to_write_it(results):
    with pytest.raises(MissingColumn, match="T:0, p:0"):
        read_run(results, ["0"], None, ())
    with pytest.raises(MissingColumn, match=r"volAverage\(T\), T:0, T:1, p:0, p:1"):
        read_run(results, ["U:0_x"], None, ())


def test_steady_state_scheme_makes_the_run_steady(results):
    assert not read_run(results, ["T:0"], None, ()).steady
    write(results, {"system/fvSchemes": "ddtSchemes\n{\n// default Euler;\ndefault steadyState;}"})
    assert read_run(results, ["T:0"], None, ()).steady


def test_line_for_each_patch_becomes_columns(tmp_path, assert_contract):
    lines = "".join(f"{t}\tfloor\t{t}1\t{t}2\n{t}\troof\t{t}3\t{t}4\n" for t in (1, 2, 3))
    write(tmp_path, {"yPlus.dat": f"# y+ ()\n# Time  \tpatch\tmin\tmax\n{lines}"})
    table = read_file(tmp_path / "yPlus.dat")
    assert table.columns == ("Time", "min(floor)", "max(floor)", "min(roof)", "max(roof)")
    assert table.values[-1].tolist() == [3, 31, 32, 33, 34]
    assert_contract(tmp_path / "yPlus.dat", tmp_path)


def test_names_that_each_have_a_comment_mark_lose_it(tmp_path):
    write(tmp_path, {"e.dat": "# Continuity error\n# Time     # Local    # Global\n1   2\t3\n"})
    assert read_file(tmp_path / "e.dat").columns == ("Time", "Local", "Global")


def test_probes_without_rows_still_name_their_columns(tmp_path):
    write(tmp_path, {"p": PROBES})
    table = read_file(tmp_path / "p")
    assert (table.columns, len(table.values)) == (("Time", "0", "1"), 0)


@pytest.mark.parametrize("command", [("icoFoam", "-case", "a"), ("sh", "-c", "cd a && icoFoam")])
def test_case_in_another_folder_is_watched(tmp_path, command):
    write(tmp_path, {"a/system/controlDict": CONTROL})
    launch = Launch(tmp_path, command)
    assert find_adapter(None, launch).watch(launch) == ("a/postProcessing/*/*/*",)


@pytest.fixture(params=["file", "link"])
def edited(request, tmp_path):
    """A case whose stop has been requested: its controlDict, how to tidy, and how it was."""
    control = tmp_path / "system/controlDict"
    write(tmp_path, {"system/controlDict": CONTROL, "common": CONTROL})
    if request.param == "link":
        control.unlink()
        control.symlink_to("../common")
    before, launch = contents(control.parent), Launch(tmp_path, ("icoFoam",))
    find_adapter(None, launch).plan_stop(launch).request()
    assert control.read_text().endswith("\nstopAt writeNow;\n")
    assert (tmp_path / "common").read_bytes() == CONTROL.encode()
    return control, lambda: find_adapter("openfoam", launch).tidy(launch), before


def test_tidy_restores_the_case_byte_for_byte(edited):
    control, tidy, before = edited
    for _ in range(2):
        tidy()
        assert contents(control.parent) == before


def test_edit_made_meanwhile_survives_tidy(edited):
    control, tidy, before = edited
    control.write_bytes(control.read_bytes().replace(b"ico", b"piso") + b"endTime 7;\n")
    tidy()
    link, _, mode = before["controlDict"]
    text = CONTROL.replace("ico", "piso").encode() + b"\nendTime 7;\n"
    assert contents(control.parent) == {"controlDict": (link, text, mode)}


def test_stop_is_taken_back_after_a_tool_rewrote_the_file(edited):
    control, tidy, _ = edited
    control.write_text("stopAt          writeNow;\nendTime 7;\n")
    tidy()
    assert control.read_text() == "stopAt          endTime;\nendTime 7;\n"


def test_case_that_cannot_save_says_what_to_add(tmp_path):
    write(tmp_path, {"system/controlDict": "// runTimeModifiable true;\n", "Allrun": "#!/bin/sh\n"})
    launch = Launch(tmp_path, ("./Allrun",))
    stop = find_adapter(None, launch).plan_stop(launch)
    assert (stop.signal, stop.saves_state) == (signal.SIGTERM, False)
    assert "runTimeModifiable true;" in stop.advice


def test_solver_without_the_switch_is_not_given_it(tmp_path):
    write(tmp_path, {"system/controlDict": "application icoFoam;\n"})
    shutil.copy(shutil.which("true"), tmp_path / "icoFoam")
    launch = Launch(tmp_path, ("./icoFoam",))
    assert find_adapter(None, launch).plan_stop(launch).command == launch.command


@pytest.fixture(scope="module")
def meshed(shared, needs, tmp_path_factory):
    needs("blockMesh", SOLVER)
    case, template = tmp_path_factory.mktemp("case"), shared / "families/openfoam-buoyant/case"
    point = {"dT": 5, "heater_x": 0.4, "heater_w": 0.2, "nu": 1.5e-5}
    for path in filter(os.path.isfile, template.rglob("*")):
        write(case, {path.relative_to(template): jinja2.Template(path.read_text()).render(point)})
    parts = "FoamFile { version 2.0; format ascii; class dictionary; object decomposeParDict; }"
    parts += "numberOfSubdomains 2; method simple; coeffs { n (2 1 1); }"
    write(case, {"system/decomposeParDict": parts})
    subprocess.run(["blockMesh"], cwd=case, check=True, capture_output=True)
    return case


PARALLEL = ("mpirun", "-n", "2", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1")


@pytest.mark.parametrize(
    ("command", "modifiable"),
    [
        (("sh", "Allrun"), "true"),
        ((*PARALLEL, SOLVER, "-parallel"), "true"),
        (("sh", "-c", f"{SOLVER} | tee log.{SOLVER}"), "false"),
        ((*PARALLEL, SOLVER, "-parallel"), "false"),
    ],
    ids=["script", "mpirun", "unmodifiable", "unmodifiable mpirun"],
)
def test_real_solver_stops_with_a_state_that_restarts(
    meshed, tmp_path, needs, run_and_stop, command, modifiable
):
    case = shutil.copytree(meshed, tmp_path / "case")
    control, parallel = case / "system/controlDict", "-parallel" in command
    text = control.read_text().rstrip().replace("Modifiable true", f"Modifiable {modifiable}")
    write(
        case, {"Allrun": f"{SOLVER} > log\n", "common": text.replace("endTime 100", "endTime 1e3")}
    )
    control.unlink()
    control.symlink_to("../common")
    if parallel:
        needs("mpirun")
        subprocess.run(["decomposePar"], cwd=case, check=True, capture_output=True)
    before, columns = contents(case / "system"), ["T:0", "U:1_x", "volAverage(T)"]

    stop, code, rows = run_and_stop(Launch(case, command), columns, SOLVER)

    assert (stop.saves_state, code, contents(case / "system")) == (True, 0, before)
    states = (case / "processor1" if parallel else case).glob("*/T")
    saved = max(float(state.parent.name) for state in states)
    assert max(rows) <= saved < 90

    end = max(rows) + 1
    (case / "common").write_text(re.sub(r"endTime 100", f"endTime {end}", text))
    watch = Watch(case, ["postProcessing/*/*/*"], columns, None)
    subprocess.run(command, cwd=case, check=True, capture_output=True)
    assert watch.finish()[0].times.tolist() == [end - 0.5, end]
    assert read_run(case, columns, None, ()).times.tolist() == [*rows, end - 0.5, end]


def test_second_start_of_the_real_solver_gives_only_its_own_rows(meshed, tmp_path):
    case = shutil.copytree(meshed, tmp_path / "case")
    control, columns = case / "system/controlDict", ["T:0", "volAverage(T)"]
    text = control.read_text()
    for end, times in ((2, [0.5, 1, 1.5, 2]), (1, [0.5, 1]), (1, [0.5, 1])):
        control.write_text(text.replace("endTime 100", f"endTime {end}"))
        watch = Watch(case, ["postProcessing/*/*/*"], columns, None)
        subprocess.run([SOLVER], cwd=case, check=True, capture_output=True)
        assert watch.finish()[0].times.tolist() == times
        assert read_run(case, ["volAverage(T)"], None, ()).times.tolist() == times
