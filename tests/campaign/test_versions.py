"""Which changes make another version of the run template."""

import json

import pytest
from msgspec.structs import replace

from steer.campaign import versions
from steer.campaign.run_template import RunTemplate
from steer.study.record import Allocation
from tests.campaign.support import run_template
from tests.running.lab import Lab, put
from tests.support import ROOT, edit, made_run, spec_of

FORMER = json.loads((ROOT / "tests/study/format-1-facts.json").read_text())


def used(study, records=(), **solver):
    """The version of the run template, as a campaign would begin with it."""
    version = run_template(study, **solver).version(records)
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
def test_corrected_file_is_another_version_and_going_back_is_the_old_one(tmp_path, solver, name):
    files = {"solver.py": "import gas\nK = 30", "gas.py": "G = 30", "x.dat": "30"}
    files["case/go.sh"] = "python {{ study }}/solver.py"
    put(tmp_path, files | {"case/system/controlDict": "endTime 30;"})
    first = used(tmp_path, **solver)

    edit(tmp_path / name, "30", "300")
    second = used(tmp_path, **solver)
    edit(tmp_path / name, "300", "30")

    assert second.name != first.name == used(tmp_path, **solver).name
    assert second.change == f"{name.removeprefix('case/')} differs"


def test_function_objects_comments_and_cores_are_the_same_version(tmp_path):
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


def test_file_that_runs_write_outside_their_folders_is_no_part_of_the_version(tmp_path):
    lab, command = Lab(tmp_path), "solve {{ study }}/all.csv"
    put(tmp_path, {"all.csv": "a\n"})
    first = used(tmp_path, command=command)

    lab.run("solve ../all.csv", 1, writes={"../all.csv": "a\n1\n"})

    assert used(tmp_path, lab.records, command=command).name == first.name


@pytest.mark.parametrize("solver", FORMER)
def test_version_of_format_1_keeps_its_name_until_it_changes(tmp_path, solver):
    former = FORMER[solver]
    put(tmp_path / "case", former["files"])
    settings = {"command": former["command"], "template": "case"}
    template = RunTemplate(tmp_path, spec_of({"q": [0, 99]}, 1, {"T": {}}, solver=settings))

    assert template.digest() == former["recipe"]
    edit(tmp_path / "case" / former["edit"][0], *former["edit"][1:])
    assert template.digest() != former["recipe"]


def test_script_corrected_before_the_upgrade_does_not_keep_its_done_points(tmp_path):
    former, command = FORMER["python"], "python {{ study }}/solver.py"
    put(tmp_path, former["files"])
    allocation = Allocation(run_template(tmp_path, command).digest(), (0,), 1)
    fingerprint = former["runs"][0]["facts"]
    records = [
        made_run(
            0, {"a": 1}, [0, 1], {"y": [0, 1]}, fingerprint=fingerprint, campaign=allocation
        ).record
    ]
    assert run_template(tmp_path, command).version(records).name == allocation.template_digest

    edit(tmp_path / "solver.py", *former["edit"][1:])

    assert run_template(tmp_path, command).version(records).name != allocation.template_digest
