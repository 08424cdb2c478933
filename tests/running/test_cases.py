"""What counts as a change of case."""

import gzip
import itertools
import json
import random

import numpy as np
import pytest

from steer.running import resuming
from steer.running.case import digests
from steer.series import Series
from steer.study import cases
from steer.study.cases.inputs import SEVERAL_PROGRAMS
from tests.running.lab import Lab, put
from tests.support import ROOT

QUENCH = (ROOT / "examples/lammps/in.quench").read_text()
LMP = "lmp -in in.quench -var rho {q} -var seed 100{n}"
CONTROL = """application icoFoam; endTime 30; deltaT 0.05; writeInterval 20;
functions { probes { type probes; probeLocations ((0.1 0.2 0)); } }"""
FORCES = "forces { type forceCoeffs; libs (forces); patches (wall); magUInf 1.5; }"
ALLRUN = "#!/bin/sh\nrunApplication blockMesh\nmpirun -np 2 icoFoam -parallel > log\n"
POINTS = "constant/polyMesh/points"
FORMER = json.loads((ROOT / "tests/study/format-1-facts.json").read_text())


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


def foam(q, more=None):
    return {
        "system/controlDict": CONTROL,
        "0/U": f"inlet {{ value uniform ({q} 0 0); }}",
        "0/k": f"internalField uniform {1.5 * (0.05 * q) ** 2};",
    } | (more or {})


def change_of(line, name, old, new, others=None, is_foam=False):
    def files(q, content):
        given = (others or {}) | {name: content}
        return foam(q, given) if is_foam else given

    return pytest.param(line, name, files, old, new, id=f"{name} in {line}")


def foam_change(name, old, new, line="icoFoam"):
    return change_of(line, name, old, new, is_foam=True)


CHANGES = [
    foam_change(POINTS, "2((0 0 0) (1 0 0))", "2((0 0 0) (0.5 0 0))"),
    foam_change(f"{POINTS}.gz", gzip.compress(b"(1 0 0)"), gzip.compress(b"(2 0 0)")),
    foam_change("constant/polyMesh/faces", b"\0\1", b"\0\2"),
    foam_change("constant/triSurface/wing.stl", "vertex 0 0 1", "vertex 0 0 2"),
    foam_change("Allrun", ALLRUN, ALLRUN.replace("mpirun", "refineMesh\nmpirun"), "./Allrun"),
    foam_change("system/controlDict", CONTROL, CONTROL.replace("endTime 30", "endTime 300")),
    change_of(
        "lmp -in in.cu -var T {q}",
        "metal.eam",
        "DATE: 2007\n29 63.55 3.615 1 2 3 4",
        "DATE: 2007\n28 58.71 3.52 1 2 3 5",
        {"in.cu": "pair_coeff * * metal.eam\nrun 10"},
    ),
    change_of("solve {q} a.yaml", "a.yaml", "k: 1", "k: 2"),
    change_of("solve {q} --config=a.yaml", "a.yaml", "flux: roe", "flux: hll"),
    change_of("sh -c 'solve {q} < deck'", "deck", "k 1", "k 2"),
    change_of("sh -c 'cp fine.msh mesh; solve {q}'", "fine.msh", "1 2", "1 3"),
    change_of("python solver.py {q}", "solver.py", "K = 0", "K = 20"),
    change_of("python -m solver {q}", "solver.py", "if K:\n a\nb", "if K:\n a\n b"),
    change_of(
        "python s.py {q}",
        "lib/gas.py",
        "G = 1.4",
        "G = 1.3",
        {"s.py": "from lib import flux", "lib/flux.py": "from .gas import G"},
    ),
    change_of("./solve.sh {q}", "solve.sh", "#!/bin/sh\necho 1,$1", "#!/bin/sh\necho 2,$1"),
    change_of("mpirun -n 2 ./solve {q}", "solve", b"\x7fELF\0a", b"\x7fELF\0b"),
]


@pytest.mark.parametrize("earlier", [1, 6])
@pytest.mark.parametrize(("line", "name", "files", "old", "new"), CHANGES)
def test_changed_file_is_named_and_going_back_finds_the_old_case(
    lab, earlier, line, name, files, old, new
):
    lab.add_imports()
    for q in np.arange(earlier) + 1.5:
        lab.run(line, q, files(q, old))

    placed = lab.run(line, 11.5, files(11.5, new))

    assert placed.case == 2 and placed.change.startswith(f"{name} differs")
    for q, content in ((12.5, old), (13.5, new), (14.5, old), (15.5, new)):
        lab.run(line, q, files(q, content))
    assert lab.cases == [1] * earlier + [2, 1, 2, 1, 2]


@pytest.mark.parametrize("name", ["constant/nu", "system/controlDict", "../shared"])
def test_setting_changed_at_the_second_run_is_found_by_the_third(lab, name):
    lab.add_imports()
    for q, nu in zip(np.arange(7) + 1.5, [1, 2, 2, 2, 2, 2, 2], strict=True):
        files = {"constant/nu": '#include "../../shared"', name: f"nu 0.0{nu};"}
        lab.run("icoFoam", q, foam(q, files))

    assert lab.cases == [1, 1, 2, 2, 2, 2, 2]


def test_two_young_cases_that_differ_in_one_number_come_apart(lab):
    for q, order in zip(np.arange(10) + 10.5, itertools.cycle([2, 4])):
        lab.run(f"solve --order {order} {{q}}", q)

    assert lab.cases[2:] == [2, 3] * 4


def test_decomposed_mesh_is_watched_but_its_count_of_pieces_is_not(lab):
    def run(q, pieces, text):
        files = {f"processor{n}/{POINTS}": f"{text} {n} of {pieces}" for n in range(pieces)}
        line = f"mpirun -np {pieces} icoFoam -parallel"
        return lab.run(line, q, foam(q, files | {POINTS: "whole"}), fresh=True)

    assert [run(q, pieces, "a").case for q, pieces in ((1.5, 2), (2.5, 4), (3.5, 2))] == [1] * 3
    assert run(4.5, 2, "b").change == "processor*/constant/polyMesh differs"


@pytest.mark.parametrize("earlier", [[18], [18, 16, 17, 15, 14, 13]])
def test_run_whose_command_no_longer_says_its_parameter_is_another_case(lab, earlier):
    for q in earlier:
        lab.run("solve --licence=SECRET --q {q}", q)

    placed = lab.run("solve --licence=SECRET --q 18", 2)

    assert placed == cases.Placement(2, "the command differs")
    assert lab.run("solve --licence=SECRET --q {q}", 3).case == 1


def test_run_whose_file_no_longer_says_its_choice_is_another_case(lab):
    def run(q, model, written):
        return lab.run("icoFoam", q, foam(q, {"constant/model": f"RAS {written};"}), model=model)

    assert run(1.5, "laminar", "laminar").case == 1
    assert run(2.5, "kOmega", "laminar").change == "constant/model differs"
    assert run(3.5, "kOmega", "kOmega").case == 1


@pytest.mark.parametrize(
    "line",
    [
        "sh -c 'mesh && refine && solve --order 2 {q}'",
        "sh -c 'mesh && solve --order 2 {q} -o 4'",
        "sh -c 'mesh && other --order 2 {q}'",
        "sh -c 'mesh && solve --order 4 {q}'",
        "sh -c 'mesh && solve --order 2 {q} --flux SECRET'",
    ],
)
def test_another_program_or_setting_is_a_change_that_is_not_quoted(lab, line):
    for q in (1.5, 2.5):
        lab.run("sh -c 'mesh && solve --order 2 {q}'", q)

    assert lab.run(line, 3.5) == cases.Placement(2, "the command differs")


@pytest.mark.parametrize(
    "line",
    [
        f"mpirun -np 4 --bind-to none {LMP} -pk omp 2",
        f"sh -c 'echo go; nice {LMP} > log 2>&1 | tee x'",
        f"{LMP} -log log.alpha",
    ],
)
def test_seeds_cores_and_shells_are_no_change(lab, line):
    lab.run(LMP, 0.75, {"in.quench": QUENCH})

    assert lab.run(line, 0.75).case == lab.run(line, 0.8).case == 1


def test_seed_written_into_a_script_is_no_change_at_a_repeated_point(lab):
    for seed in (87287, 4928459):
        lab.run("lmp -in in.a", 1, {"in.a": QUENCH.replace("${seed}", str(seed))})
    for q, seed in ((1.5, 4711), (2.5, 8123), (3.5, 9001), (1.5, 5555)):
        lab.run(f"solve {{q}} {seed}", q)

    assert lab.cases == [1, 1, 2, 2, 2, 2]


def test_lines_that_steer_advises_are_no_change(lab):
    advised = ("steer_stop", "flush", "write_restart", "#")
    kept = [line for line in QUENCH.splitlines() if not any(word in line for word in advised)]
    lab.run(LMP, 0.75, {"in.quench": "\n".join(kept)})

    assert lab.run(LMP, 0.75, {"in.quench": QUENCH}).case == 1


@pytest.mark.parametrize(
    ("line", "name", "old", "new"),
    [
        ("python a.py", "a.py", "K = 1", '"""Version 2."""\nK = 1  # not 3\n'),
        ("solve a.cfg", "a.cfg", "K= 1\nseed= 1", "% try 2\nK= 1 # 3\nseed= 2"),
        ("./Allrun", "Allrun", ALLRUN, ALLRUN.replace("-np 2", "-np 8") + "# 2\ncheckMesh\n"),
    ],
)
def test_comments_and_cores_in_files_are_no_change(lab, line, name, old, new):
    lab.run(line, 1, {name: old})

    assert lab.run(line, 1, {name: new, "steer-result.json": "{}"}).case == 1


@pytest.mark.parametrize(
    "files",
    [
        {"system/controlDict": CONTROL.replace("probes {", f"{FORCES} probes {{")},
        {"system/controlDict": CONTROL.replace("writeInterval 20", "writeInterval 5 /* 2 */")},
        {"system/controlDict": CONTROL.partition("functions")[0]},
        {
            "system/functions": f"#includeFunc streams\n{FORCES}",
            "system/streams": "libs (sampling); nPoints 9;",
        },
        {
            "system/controlDict": CONTROL.replace("probes {", '#include "forces"\nprobes {'),
            "system/forces": FORCES,
        },
    ],
)
def test_function_object_may_be_added_but_a_probe_may_not_move(lab, files):
    lab.run("icoFoam", 1, foam(1))

    assert lab.run("icoFoam", 1, files).case == 1
    moved = {"system/controlDict": CONTROL.replace("0.2", "0.3")}
    assert lab.run("icoFoam", 1, moved).change == "probes in system/controlDict differs"


def test_derived_values_and_meshes_follow_a_nested_sweep_but_not_a_repeated_point(lab):
    def run(q, r, mesh=""):
        files = {"constant/nu": f"nu {q / r};", POINTS: f"points for {r}{mesh}"}
        return lab.run("icoFoam", q, foam(q, files), fresh=True, r=r)

    for r, q in itertools.product((10, 20, 40), (1.5, 3, 6, 7, 8)):
        run(q, r)

    assert lab.cases == [1] * 15
    assert run(1.5, 10, "finer").change == run(9, 40, "other").change == f"{POINTS} differs"


def test_number_that_equals_a_first_value_by_chance_is_no_change(lab):
    for q in (30, 40, 50):  # endTime is 30, and q itself is written nowhere
        lab.run("icoFoam", q, foam(1 / q))

    assert lab.cases == [1] * 3


def test_number_that_equals_an_outer_parameter_by_chance_is_no_change(lab):
    for r, q in itertools.product((30, 70), (1.5, 2.5, 4.5)):  # endTime is 30
        lab.run("icoFoam", q, foam(q, {"constant/nu": f"nu {q / r};"}), r=r)

    assert lab.cases == [1] * 6


@pytest.mark.parametrize("fresh", [False, True])
def test_files_that_a_script_copies_and_edits_are_no_change(lab, fresh):
    line = "sh -c 'cp -r 0.orig 0; foamDictionary -set 9 system/controlDict; icoFoam'"
    for q in (1.5, 2.5, 3.5):
        files = {"0.orig/U": f"inlet {q};"} | (
            {"system/controlDict": CONTROL} if fresh or q < 2 else {}
        )
        writes = {"0/U": f"inlet {q};", "system/controlDict": CONTROL.replace("30", "9")}
        lab.run(line, q, files, writes, fresh)

    assert lab.cases == [1] * 3


def test_mesh_follows_a_parameter_of_its_dictionary(lab):
    for q, r in ((1.5, 10), (2.5, 20), (3.5, 30), (4.5, 20)):
        files = {"system/blockMeshDict": f"hex ({r} 5 1)", POINTS: f"{r} cells"}
        lab.run("icoFoam", q, foam(q, files), r=r)

    assert lab.cases == [1] * 4


def test_file_that_is_new_at_each_of_three_points_turns_out_to_follow_them(lab):
    for q in np.arange(6) + 1.5:
        lab.run("solve {q} a.cfg", q, {"a.cfg": f"tau = {1 / q}"})

    assert list(cases.by_case(lab.records)) == [1]
    assert lab.run("solve {q} a.cfg", 1.5, {"a.cfg": "tau = 9"}).change == "a.cfg differs"


@pytest.mark.parametrize("fresh", [False, True])
@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("solve {q} --name {name} --out {name}.csv", "{name}.csv"),
        ("solve {q} run{n} {name}.cfg {name}.csv", "{name}.csv"),
        ("solve {q} out.csv", "out.csv"),
        ("solve {q} result", "result"),
        ("python -m solver {q} out.csv -c " + "a/" * 3000, "out.csv"),
    ],
    ids=range(5),
)
def test_names_and_outputs_are_no_change(lab, line, output, fresh):
    for q, name in ((1.5, "alpha"), (1.5, "beta"), (2.5, "gamma"), (3.5, "alpha")):
        files, writes = {f"{name}.cfg": "k 1"}, {output.format(name=name): f"time,T\n0,{q}{name}"}
        lab.run(line.replace("{name}", name), q, files, writes, fresh)

    assert lab.cases == [1] * 4


@pytest.mark.parametrize("stale", [{}, {POINTS: "stale"}])
def test_mesh_that_the_run_makes_is_no_input(lab, stale):
    for q, lying, fresh in (
        (1.5, stale, False),
        (2.5, {}, False),
        (3.5, {}, True),
        (4.5, {}, False),
    ):
        lab.run("sh -c 'blockMesh; icoFoam'", q, foam(q, lying), {POINTS: f"made for {q}"}, fresh)

    assert lab.cases == [1] * 4


@pytest.mark.parametrize("fresh", [False, True])
def test_mesh_that_the_run_only_renumbers_is_still_watched(lab, fresh):
    def run(q, mesh):
        return lab.run("icoFoam", q, foam(q, mesh), {POINTS: f"renumbered at {q}"}, fresh)

    for q in (1.5, 2.5, 3.5):
        run(q, {POINTS: "coarse"} if fresh or q == 1.5 else {})

    assert run(4.5, {POINTS: "fine"}).change == f"{POINTS} differs"
    assert lab.cases == [1, 1, 1, 2]


def test_mesh_that_another_case_left_is_an_input_to_a_run_that_makes_none(lab):
    for q in (1.5, 2.5):
        lab.run("icoFoam", q, foam(q, {POINTS: "coarse"}))
    lab.run("sh -c 'refineMesh; icoFoam'", 3.5, foam(3.5), {POINTS: "fine"})
    for q in (4.5, 5.5):
        lab.run("icoFoam", q, foam(q))

    assert lab.cases == [1, 1, 2, 3, 3]


def test_file_that_a_run_rewrites_as_it_was_is_still_watched(lab):
    for q, flux in ((1.5, "roe"), (2.5, "roe"), (3.5, "roe"), (4.5, "hll")):
        files = {"a.cfg": f"q {q} flux {flux}"}
        lab.run("solve a.cfg", q, files, files)

    assert lab.cases == [1, 1, 1, 2]


def test_copy_of_a_case_is_the_same_case_wherever_it_is_launched_from(lab):
    for name, q in (("alpha", 1.5), ("beta", 2.5), ("../gamma", 3.5)):
        files = foam(q, {f"{POINTS}.gz": gzip.compress(b"mesh", mtime=q * 10)})
        lab.run(f"icoFoam -case {name}", q, {f"{name}/{key}": text for key, text in files.items()})

    assert lab.cases == [1] * 3


def test_same_case_admits_the_new_file_and_the_old_one_but_no_third(lab):
    def run(q, mesh, same_case=False):
        return lab.run("icoFoam", q, foam(q, {POINTS: mesh}), same_case=same_case).case

    assert [run(1.5, "a"), run(2.5, "a"), run(3.5, "b")] == [1, 1, 2]
    run(4.5, "b", same_case=True)

    assert [run(5.5, "b"), run(1.5, "b"), run(6.5, "a"), run(7.5, "c")] == [1, 1, 1, 3]


def test_runs_of_one_campaign_differ_only_in_files_outside_their_folders(lab):
    def run(q, gain, template="a"):
        files = {"../solver.py": f"K = {gain}", "a.cfg": f"flux {'roe' if q < 3 else 'hll'}"}
        more = {f"the campaign's command or template{cases.WORDS}": template}
        return lab.run("python ../solver.py {q} a.cfg", q, files, fresh=True, more=more)

    assert [run(q, 1).case for q in (1, 2.5, 3.5)] == [1] * 3
    assert run(4.5, 2).change == "solver.py differs"
    assert run(5.5, 1, template="b").case == 3


@pytest.mark.parametrize("seed", range(6))
def test_random_sweep_is_one_case_until_a_constant_is_edited(lab, seed):
    chance = random.Random(seed)
    levels = [[round(chance.uniform(10, 90), 3) for _ in range(count)] for count in (2, 5)]
    points = list(itertools.product(*levels))
    points = chance.sample(points, len(points)) if seed % 2 else points
    constants = [chance.randrange(1, 9) for _ in range(4)]

    def run(r, q, edited=None):
        k = [value + 0.5 * (place == edited) for place, value in enumerate(constants)]
        files = {
            "constant/nu": f"nu {q / r}; r {r}; k {k[0]}; seed {chance.randrange(9999)};",
            POINTS: f"points {k[1]}",
            "s.py": f"K = {k[2]}  # {chance.random()}",
        }
        line = f"python s.py --order {k[3]} --threads {chance.randrange(1, 9)} out{{n}}.csv"
        output = {f"out{len(lab.records)}.csv": "time,T"}
        return lab.run(line, q, foam(q, files), output, chance.random() < 0.5, r=r).case

    assert {run(*point) for point in [*points, chance.choice(points)]} == {1}
    edited = chance.randrange(4)
    for _ in range(3):
        r, q = chance.choice([*points, (levels[0][0], chance.uniform(10, 90))])
        assert (run(r, q, edited), run(r, q)) == (2, 1)


def test_record_stays_small_and_one_file_among_many_is_noticed(tmp_path):
    lab = Lab(tmp_path, inputs=["tables"])
    files = {f"tables/{n // 10}/{n}.dat": "1.25 " * 200 for n in range(170)}
    files |= {f"tables/many/{n}.dat": str(n) for n in range(100)}
    lab.run("solve {q}", 1.5, files)

    assert len(json.dumps(lab.records[0].fingerprint)) < 90_000
    assert lab.run("solve {q}", 2.5, {"tables/many/77.dat": "0"}).case == 2


def test_copy_of_a_file_that_was_read_is_not_read_again(tmp_path, monkeypatch):
    put(tmp_path, {"original": "mesh", "a": "mesh", "b": "mesh"})
    digests.note_copies((tmp_path / "original", tmp_path / name) for name in "ab")
    first = digests.of_files([tmp_path / "a"])
    put(tmp_path, {"a": "refined"})
    assert digests.of_files([tmp_path / "a"]) != first

    monkeypatch.delattr(digests, "hashlib")
    assert digests.of_files([tmp_path / "b"]) == first


@pytest.mark.parametrize("edited", [False, True])
@pytest.mark.parametrize("solver", FORMER)
def test_study_of_format_1_keeps_its_history_unless_a_file_has_changed(lab, solver, edited):
    former = FORMER[solver]
    for run in former["runs"]:
        lab.add({"q": run["q"]}, fingerprint=run["facts"])
    files = {name: text.replace("{{ q }}", "7.5") for name, text in former["files"].items()}
    name, old, new = former["edit"]
    files[name] = files[name].replace(old, new if edited else old)

    placed = lab.run(former["command"].replace("{{ q }}", "7.5"), 7.5, files)

    assert placed == (cases.Placement(2, f"{name} differs") if edited else cases.Placement(1))


def test_restart_whose_clock_starts_again_continues_the_old_rows():
    def rows(times, values):
        return Series(np.array(times, float), {"T": np.array(values, float)})

    old = rows([0, 1, 2], [5, 6, 7])

    assert resuming.time_shift(old, rows([0, 1], [7, 8])) == 2
    assert resuming.time_shift(old, rows([0, 1], [5, 6])) == 0
    assert resuming.time_shift(old, rows([2, 3], [7, 8])) == 0


@pytest.mark.parametrize(
    ("line", "old", "new"),
    [
        ("./solve {q} out.csv --material m/WHICH", "copper", "nickel"),
        ("./solve {q} --mech WHICH.yaml", "gri30", "h2o2"),
        ("./solve {q} --model k.WHICH", "omega", "eps"),
        ("./solve {q} -case WHICH", "laminar2d", "turbulent"),
        ("env LATE=WHICH ./solve {q}", "0", "0.02"),
        ("sh -c 'OMP_NUM_THREADS={n} MODE=WHICH ./solve {q}'", "fast", "exact"),
    ],
)
def test_name_that_is_no_file_and_a_variable_in_the_command_are_watched(lab, line, old, new):
    files = {"solve": b"\x7fELF\0", "m/copper/in": "", "m/nickel/in": ""}

    for q, which in enumerate([old, old, old, new], 11):
        lab.run(line.replace("WHICH", which), q, files, {"out.csv": f"T\n{q}"})

    assert lab.cases == [1, 1, 1, 2]


@pytest.mark.parametrize(
    ("line", "files", "digest"),
    [
        (
            "sh Allrun",
            foam(2, {"Allrun": f"{ALLRUN}checkMesh", POINTS: "1", f"processor0/{POINTS}": "1"}),
            "247bb5190e37",
        ),
        (
            f"{LMP} -pk omp 4 -screen none",
            {"in.quench": "variable seed index 7\nvelocity all create 1.0 4928\nrun 10"},
            "53abe0929535",
        ),
        (
            "fluent 2d -t4 -cnf=hosts -i a.jou",
            {"a.jou": "/file/read-case a", "a.cas": "1"},
            "d4af1819c1cb",
        ),
        ("SU2_CFD -t 2 a.cfg", {"a.cfg": "MESH_FILENAME= a.su2", "a.su2": "1"}, "114b62c7f7eb"),
    ],
    ids=["openfoam", "lammps", "fluent", "su2"],
)
def test_fingerprint_is_the_one_that_stored_runs_have(lab, monkeypatch, line, files, digest):
    monkeypatch.setenv("PATH", "")  # an installed solver would be part of it

    lab.run(line, 2, files)

    compared = dict(lab.records[0].fingerprint)
    compared.pop(SEVERAL_PROGRAMS, None)  # a stored run may lack it
    assert digests.of_text(json.dumps(compared)) == digest
