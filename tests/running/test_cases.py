"""What counts as a change of case."""

import shlex

import numpy as np
import pytest

from adapters import Launch, find_adapter
from steer.running import facts, resuming
from steer.series import Series
from steer.study import cases
from tests.support import ROOT, made_run, spec_of

SPEC = spec_of({"rho": [0, 9]}, 1, {"T": {}})
LMP = "lmp -in in.quench -var rho {rho} -var seed {seed}"


def launched(folder, number, line, rho):
    launch = Launch(folder, tuple(shlex.split(line.format(rho=rho, seed=1000 + number))))
    found = facts.of_case(folder, SPEC, find_adapter(None, launch), launch, {"rho": rho})
    return made_run(number, {"rho": rho}, [0, 1], {"T": [0, 1]}, facts=found).record


def change(history, record):
    return cases.place(history, record.facts, record.parameters).change


@pytest.fixture
def script(tmp_path):
    (tmp_path / "in.quench").write_text((ROOT / "examples/lammps/in.quench").read_text())
    return tmp_path / "in.quench"


@pytest.fixture
def history(script):
    return [launched(script.parent, n, LMP, 0.71 + n / 100) for n in range(6)]


@pytest.mark.parametrize(
    "line",
    [LMP, f"mpirun -np 4 --bind-to none {LMP}", f"sh -c 'echo go; nice {LMP} > log 2>&1 | tee x'"],
)
def test_values_seeds_cores_and_shells_are_no_change(script, history, line):
    assert change(history, launched(script.parent, 9, line, 0.9)) == ""


def test_lines_that_steer_advises_are_no_change(script, history):
    advised = ("steer_stop", "flush", "write_restart", "#")
    kept = [line for line in script.read_text().splitlines() if not any(a in line for a in advised)]
    script.write_text("\n".join(kept))

    assert change(history, launched(script.parent, 9, LMP, 0.9)) == ""


@pytest.mark.parametrize(("old", "new"), [("lj/cut 2.5", "lj/cut 3.0"), ("nve", "nve/limit 0.1")])
def test_edited_physics_is_a_change_and_going_back_is_none(script, history, old, new):
    before = script.read_text()
    script.write_text(before.replace(old, new))
    assert change(history, launched(script.parent, 9, LMP, 0.9)) == "in.quench differs"
    script.write_text(before)
    assert change(history, launched(script.parent, 10, LMP, 0.9)) == ""


def test_another_solver_or_setting_is_a_change(tmp_path):
    line = "sh -c 'mesh && solve --order 2 --rho {rho}'"
    history = [launched(tmp_path, n, line, 1.5 + n) for n in range(6)]

    assert change(history, launched(tmp_path, 9, "solve --order 2 --rho {rho}", 8)) == ""
    assert "solver" in change(history, launched(tmp_path, 9, line.replace("solve", "other"), 8))
    assert "command" in change(history, launched(tmp_path, 9, line.replace("2", "4"), 8))


def test_value_derived_from_a_parameter_is_no_change_even_in_a_nested_sweep(tmp_path):
    history = [launched(tmp_path, n, "solve --hot 301.5", 1.5) for n in range(6)]

    assert change(history, launched(tmp_path, 9, "solve --hot 302.5", 2.5)) == ""
    assert change(history, launched(tmp_path, 9, "solve --hot 302.5", 1.5)) != ""


def test_openfoam_run_control_is_no_change_but_a_moved_probe_is():
    essence = find_adapter("openfoam", Launch(ROOT, ())).essence
    text = (ROOT / "examples/openfoam/case/system/controlDict").read_text()

    def same(old, new):
        assert old in text
        return essence(text.replace(old, new)).split() == essence(text).split()

    assert same("writeInterval 2000", "writeInterval 500") and same(
        "meanT ", "Q { type Q; } meanT "
    )
    assert not same("0.0751", "0.09") and not same("deltaT 0.05", "deltaT 0.1")


def test_restart_whose_clock_starts_again_continues_the_old_rows():
    def rows(times, values):
        return Series(np.array(times, float), {"T": np.array(values, float)})

    old = rows([0, 1, 2], [5, 6, 7])

    assert resuming.time_shift(old, rows([0, 1], [7, 8])) == 2
    assert resuming.time_shift(old, rows([0, 1], [5, 6])) == 0
    assert resuming.time_shift(old, rows([2, 3], [7, 8])) == 0


def test_added_setting_or_one_early_trial_does_not_pass_for_the_case(tmp_path):
    lines = ["solve --mesh 400", *["solve --mesh 100"] * 9]
    history = [launched(tmp_path, n, line, 1.5 + n / 2) for n, line in enumerate(lines)]

    for line, rho in (("solve --mesh 400", 8), ("solve --mesh 100 2", 8), ("solve --mesh 8", 8)):
        assert change(history, launched(tmp_path, 10, line, rho)), line


def test_edited_script_is_a_change_after_imports_and_one_live_run(tmp_path):
    imports = [
        made_run(n, {"rho": n}, [0, 1], {"T": [0, 1]}, role="imported").record for n in range(9)
    ]
    (tmp_path / "solver.py").write_text("K = 0")
    history = [*imports, launched(tmp_path, 9, "python -u solver.py {rho}", 2)]
    (tmp_path / "solver.py").write_text("K = 20")

    assert (
        change(history, launched(tmp_path, 10, "python solver.py {rho}", 3)) == "solver.py differs"
    )


def test_output_file_of_a_module_is_not_taken_for_its_script(tmp_path):
    line = "python -m solver --out out.csv -c " + "a/" * 3000
    (tmp_path / "out.csv").write_text("time,T\n")
    history = [launched(tmp_path, n, line, n) for n in range(6)]
    (tmp_path / "out.csv").write_text("time,T\n0,1\n")

    assert change(history, launched(tmp_path, 9, line, 8)) == ""
