import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from steer import SteerError
from steer.campaign import versions
from steer.campaign.executors import slurm
from steer.campaign.run_template import RunTemplate
from steer.campaign.template import prune
from steer.study.record import Allocation
from tests.running.lab import Lab, put
from tests.support import ROOT, edit, made_run, spec_of

HOSTILE = st.text(" '\"\\$`;|&(){}<>*?#!~abé", min_size=1, max_size=12)
FORMER = json.loads((ROOT / "tests/study/format-1-facts.json").read_text())


def recipe(study, command="true", **solver):
    parameters = {"a": [0, 1e3], "m": {"choices": ["x"]}}
    return RunTemplate(
        study, spec_of(parameters, 1, {"y": {}}, solver={"command": command, **solver})
    )


@given(HOSTILE)
def test_value_reaches_the_solver_as_typed_in_any_quotes(tmp_path_factory, text):
    line = """# it's a comment\nprintf '%s\\n' {{ m }} "<{{ m }}>" '<{{ m }}>' \\"{{ m ~ '!' }}"""
    made = recipe(folder := tmp_path_factory.getbasetemp(), line)

    words = made.command(made.values({"a": 1.0, "m": text}, "run", 1))

    heard = subprocess.run(words, cwd=folder, capture_output=True, text=True).stdout
    assert heard.splitlines() == [text, f"<{text}>", f"<{text}>", f'"{text}!']


@pytest.mark.parametrize(
    "line",
    [
        "sh -c 'go {{ m }}'",
        "eval go {{ m }}",
        "go `echo {{ m }}`",
        "go \\{{ m }}",
        "go ${{ m }}",
        "[[ {{ m }} -eq 1 ]]",
    ],
)
def test_value_that_a_shell_would_read_twice_is_refused(tmp_path, line):
    made = recipe(tmp_path, line)

    assert "x1" in made.command(made.values({"a": 1.0, "m": "x1"}, "run", 1))[-1]
    with pytest.raises(SteerError, match="shell code"):
        made.command(made.values({"a": 1.0, "m": "x; touch y"}, "run", 1))


def test_template_is_filled_in_and_all_else_is_copied_as_it_is(tmp_path):
    (case := tmp_path / "case/deep").mkdir(parents=True)
    (case / "input").write_bytes(b"\xb5 {{ a }} {{ half }} {{ seed }} {{ cores }} {{ m }} ${#v}\n")
    (case / "mesh").write_bytes(b"\0{{ a }}")
    (case / "go.sh").write_text("echo {{ m }}")
    (case / "go.sh").chmod(0o755)
    made = recipe(tmp_path, template="case", derived={"half": "a / 2"}, cores="a / 50")

    made.prepare(tmp_path / "work", made.values({"a": 121.0, "m": "k; w"}, "run", 7))

    work = tmp_path / "work/deep"
    assert (work / "input").read_bytes() == b"\xb5 121 60.5 7 3 k; w ${#v}\n"
    assert (work / "mesh").read_bytes() == b"\0{{ a }}"
    assert subprocess.check_output(["sh", "-c", work / "go.sh"], text=True) == "k; w\n"


@pytest.mark.parametrize(
    ("solver", "message"),
    [
        ({"command": "go {{ aa }}"}, "solver.command: 'aa' is undefined; did you mean a?"),
        ({"command": "go {{ a"}, "solver.command, line 1"),
        ({"derived": {"b": "1 / (a - 1)"}}, "solver.derived.b, with .*division"),
        ({"derived": {"b": "c"}}, "solver.derived.b: 'c' is undefined"),
        ({"cores": "many"}, "solver.cores: 'many' is undefined"),
        ({"template": "."}, "not the study"),
        ({"watch": "../out.csv"}, "within a run's folder"),
        ({"keep": "**.csv"}, "solver.keep"),
    ],
)
def test_mistake_is_named_with_its_place(tmp_path, solver, message):
    with pytest.raises(SteerError, match=message):
        made = recipe(tmp_path, **solver)
        made.check(made.values({"a": 1.0, "m": "x"}, "run", 1))


def test_cores_default_to_the_launchers_ranks(tmp_path):
    made = recipe(tmp_path, "cd .; mpirun -np {{ a }} lmp | tee log")

    assert made.values({"a": 4.0, "m": "x"}, "run", 1)["cores"] == 4


def test_pattern_that_matches_nothing_deletes_nothing(tmp_path):
    for name in ("out.csv", "result.dat"):
        (tmp_path / name).touch()

    assert "reslut" in prune(tmp_path, ["*.csv", "reslut.dat"])
    assert len(list(tmp_path.iterdir())) == 2


def test_slurms_count_of_cores_is_unfolded():
    assert slurm.hosts(["a", "b", "c"], "2(x2),1") == ["a", "a", "b", "b", "c"]


def used(study, records=(), **solver):
    """The version of the recipe, as a campaign would begin with it."""
    version = recipe(study, **solver).version(records)
    versions.keep(study, version)
    return version


@pytest.mark.parametrize(
    ("solver", "name"),
    [
        ({"command": "python {{ study }}/solver.py {{ a }}"}, "solver.py"),
        ({"command": "python ../../../solver.py"}, "gas.py"),
        ({"command": "solve", "inputs": "../../../solver.py"}, "solver.py"),
        ({"command": "solve --table={{ study }}/{{ m }}.dat"}, "x.dat"),
        ({"command": "solve", "mesh": "gmsh {{ study }}/x.dat"}, "x.dat"),
        ({"command": "sh go.sh", "template": "case"}, "solver.py"),
        ({"command": "icoFoam", "template": "case"}, "case/system/controlDict"),
    ],
)
def test_corrected_file_is_another_recipe_and_going_back_is_the_old_one(tmp_path, solver, name):
    files = {"solver.py": "import gas\nK = 30", "gas.py": "G = 30", "x.dat": "30"}
    files["case/go.sh"] = "python {{ study }}/solver.py"
    put(tmp_path, files | {"case/system/controlDict": "endTime 30;"})
    first = used(tmp_path, **solver)

    edit(tmp_path / name, "30", "300")
    second = used(tmp_path, **solver)
    edit(tmp_path / name, "300", "30")

    assert second.name != first.name == used(tmp_path, **solver).name
    assert second.change == f"{name.removeprefix('case/')} differs"


def test_function_objects_comments_and_cores_are_the_same_recipe(tmp_path):
    probes = "probes { probeLocations ((0 0 1)); }"
    put(tmp_path, {"case/system/controlDict": "endTime 30;", "case/system/functions": probes})
    first = used(tmp_path, command="mpirun -n 2 icoFoam", template="case")
    solver = {"command": "mpirun -n 8 icoFoam  # more cores", "template": "case"}

    put(tmp_path, {"case/system/functions": probes + "forces { patches (wall); } // drag"})
    assert used(tmp_path, **solver).name == first.name
    edit(tmp_path / "case/system/functions", "wall", "wing")
    assert used(tmp_path, **solver).name != first.name


def test_run_that_read_a_script_edited_during_its_campaign_is_not_done(tmp_path):
    lab = Lab(tmp_path)
    put(tmp_path, {"solver.py": "K = 5"})
    version = used(tmp_path, command="python {{ study }}/solver.py")
    for text in ("K = 5", "K = 6"):
        lab.run("python ../solver.py", 1, {"../solver.py": text})
    records = [replace(one, campaign=Allocation(version.name, (0,), 1)) for one in lab.records]

    assert list(map(versions.unedited(tmp_path, {version.name}), records)) == [True, False]


def test_file_that_runs_write_outside_their_folders_is_no_part_of_the_recipe(tmp_path):
    lab, command = Lab(tmp_path), "solve {{ study }}/all.csv"
    put(tmp_path, {"all.csv": "a\n"})
    first = used(tmp_path, command=command)

    lab.run("solve ../all.csv", 1, writes={"../all.csv": "a\n1\n"})

    assert used(tmp_path, lab.records, command=command).name == first.name


@pytest.mark.parametrize("solver", FORMER)
def test_recipe_of_format_1_keeps_its_name_until_it_changes(tmp_path, solver):
    former = FORMER[solver]
    put(tmp_path / "case", former["files"])
    settings = {"command": former["command"], "template": "case"}
    made = RunTemplate(tmp_path, spec_of({"q": [0, 99]}, 1, {"T": {}}, solver=settings))

    assert made.digest() == former["recipe"]
    edit(tmp_path / "case" / former["edit"][0], *former["edit"][1:])
    assert made.digest() != former["recipe"]


def test_script_corrected_before_the_upgrade_does_not_keep_its_done_points(tmp_path):
    former, command = FORMER["python"], "python {{ study }}/solver.py"
    put(tmp_path, former["files"])
    allocation = Allocation(recipe(tmp_path, command).digest(), (0,), 1)
    fingerprint = former["runs"][0]["facts"]
    records = [
        made_run(
            0, {"a": 1}, [0, 1], {"y": [0, 1]}, fingerprint=fingerprint, campaign=allocation
        ).record
    ]
    assert recipe(tmp_path, command).version(records).name == allocation.recipe

    edit(tmp_path / "solver.py", *former["edit"][1:])

    assert recipe(tmp_path, command).version(records).name != allocation.recipe
