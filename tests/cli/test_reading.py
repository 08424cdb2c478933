"""`steer read` and `steer init --from`, and a run of the study that they set up."""

import shutil

import pytest

from steer.errors import SteerError
from steer.study import spec_file
from steer.study.io.importing import import_runs
from steer.study.starter_spec import Stated, from_output
from steer.study.store import Store
from tests.running.lab import PARAMETERS, Lab, put
from tests.support import spec_of, steer

PROBES = "0 1 10\n0 2 20\n1 1 11\n1 2 21\n2 1 12\n2 2 22\n"


def test_folder_is_read_with_its_restarts_and_its_rare_rows(tmp_path):
    forces = "# Force coefficients\n# Time  \tCd\tCl\n"
    files = {
        "system/controlDict": "endTime 4;\n",
        "postProcessing/wing/0/coefficient.dat": forces + "1 5 1\n2 6 1\n3 9 1\n",
        "postProcessing/wing/2/coefficient.dat": forces + "3 7 1\n4 8 1\n",
        "postProcessing/flap/0/coefficient.dat": forces + "2 0.5 2\n",
    }
    put(tmp_path, files)

    done = steer("read", tmp_path, "--csv", "--json")

    assert done.out.splitlines()[:3] == [
        "Time,flap/coefficient.dat:Cd,flap/coefficient.dat:Cl,wing/coefficient.dat:Cd,"
        "wing/coefficient.dat:Cl",
        "1.0,,,5.0,1.0",
        "2.0,0.5,2.0,6.0,1.0",
    ]
    assert (done.json["rows"], done.json["last"]["flap/coefficient.dat:Cd"]) == (4, 0.5)
    assert done.json["files"]["postProcessing/wing/coefficient.dat"]["rows"] == 4
    assert "left out 1 row, at Time 3: later rows" in done.err


def test_what_is_stated_at_init_holds_for_a_live_run(tmp_path):
    put(tmp_path, {"old/probes.dat": PROBES, "source": PROBES})
    stated = "--header", "age,probe,p", "--time", "age", "--rows", "probe=2"
    steer("init", "study", "--from", "old/probes.dat", *stated, cwd=tmp_path)

    done = steer("run", "study", "--json", "--", "cp", "source", "probes.dat", cwd=tmp_path)

    assert done.json["final"]["p"]["value"] == 22
    assert done.err.count("left out 3 rows, the first at line 1: not among those of --rows") == 1


def test_import_writes_what_is_stated_and_takes_nothing_else_later(tmp_path):
    put(tmp_path, {"a.dat": PROBES, "params.csv": "run,q\na,1\n"})
    arguments = tmp_path / "study", tmp_path / "params.csv", [tmp_path / "a.dat"], lambda _: None
    stated = Stated("1", "none", ("2=2",))

    assert [import_runs(*arguments, stated).imported for _ in range(2)] == [1, 0]
    assert Store(tmp_path / "study").load("a").rows.values["3"].tolist() == [20, 21, 22]
    with pytest.raises(SteerError, match="state it there"):
        import_runs(*arguments, Stated("1", "none", ("2=1",)))


def test_another_choice_of_rows_is_another_case(tmp_path):
    lab = Lab(tmp_path)
    for q, rows in enumerate(["probe=1", "probe=1", "probe=2"]):
        lab.spec = spec_of(PARAMETERS, 1, {"T": {}}, table={"rows": rows})
        lab.run("solve {q}", q)
    assert lab.cases[0] == lab.cases[1] != lab.cases[2]


def test_exports_with_no_report_give_a_study_that_counts_steps(shared, tmp_path):
    series = shutil.copytree(shared / "solver-files/fluent-ascii/series", tmp_path / "case")
    starter = from_output(series)
    starter.write(tmp_path / "study")

    spec = spec_file.load(tmp_path / "study")

    assert (spec.time.column, spec.time.end) == ("Time Step", 10400)
    assert list(spec.quantities) == ["velocity-magnitude"]
    assert "solver.step_size" in " ".join(starter.summary())


def test_files_that_are_no_tables_get_one_line_between_them(tmp_path):
    tracks = {f"postProcessing/sets/lines/{time}/track0.vtp": "<VTKFile/>\n" for time in (1, 2, 3)}
    put(tmp_path, {"postProcessing/wing/0/coefficient.dat": "# Time Cd\n1 5\n2 6\n", **tracks})

    (line,) = steer("read", tmp_path).err.splitlines()

    assert line.endswith("track0.vtp and 2 more: no table, so not shown here")
