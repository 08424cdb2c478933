"""Which case a watched run joins."""

import pytest

from tests.running.lab import Lab

MESH = "constant/polyMesh/points"


def foam(q):
    return {"system/controlDict": "endTime 10;", "system/blockMeshDict": "n 20;", "0/U": f"U {q};"}


@pytest.mark.parametrize("line", ["simpleFoam -parallel", ""], ids=["seen", "on another machine"])
def test_watched_run_joins_the_runs_that_meshed_themselves_unless_its_mesh_differs(tmp_path, line):
    lab, mesh = Lab(tmp_path), {MESH: "coarse"}
    for q in (11, 12, 13):
        lab.run("sh -c 'blockMesh && simpleFoam'", q, foam(q), writes=mesh, fresh=True)

    lab.watch(line, 14, foam(14) | mesh)
    lab.watch(line, 15, foam(15) | mesh)
    lab.run("sh -c 'blockMesh && simpleFoam'", 16, foam(16), writes=mesh, fresh=True)
    finer = lab.watch(line, 17, foam(17) | {MESH: "fine"})

    assert lab.cases == [1, 1, 1, 1, 1, 1, 2]
    assert finer.change == f"{MESH} differs"


def test_launched_run_joins_watched_ones_unless_a_file_is_added(tmp_path):
    lab = Lab(tmp_path)
    for q in (11, 12):
        lab.watch("simpleFoam", q, foam(q) | {MESH: "coarse"})

    lab.run("simpleFoam", 13, foam(13) | {MESH: "coarse", "constant/fvOptions": "x;"}, fresh=True)
    lab.run("simpleFoam", 14, foam(14) | {MESH: "coarse"}, fresh=True)

    assert lab.cases == [1, 1, 2, 1]


SCRIPT = {"in.melt": "fix 1 all langevin $q $q 1 42\nrun 100\n", "log.lammps": ""}
EDITED = {"in.melt": SCRIPT["in.melt"].replace("langevin", "nvt"), "log.lammps": ""}
LAMMPS = "lmp -in in.melt -var q {q}"


@pytest.mark.parametrize(
    ("launched", "watched", "files", "change"),
    [
        (f"mpirun -n 4 {LAMMPS}", LAMMPS, SCRIPT, ""),
        (f"sh -c 'packmol && {LAMMPS}'", LAMMPS, SCRIPT, ""),
        (LAMMPS, "", SCRIPT, ""),
        (LAMMPS, "", EDITED, "in.melt differs"),
        (LAMMPS, "", {"log.lammps": ""}, "in.melt differs"),
        (LAMMPS, f"{LAMMPS} -var dt 2", SCRIPT, "the command differs"),
        (LAMMPS, "lmp -in in.melt -var q 12", SCRIPT, "the command differs"),
    ],
)
def test_solvers_own_script_and_command_are_compared(tmp_path, launched, watched, files, change):
    lab = Lab(tmp_path)
    for q in (11, 12, 13):
        lab.run(launched, q, SCRIPT)

    placed = lab.watch(watched, 14, files)

    assert (placed.change, placed.case) == (change, 2 if change else 1)
