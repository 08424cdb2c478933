"""Reading an OpenFOAM solver's own log."""

import numpy as np
import pytest

from adapters import read_file, read_run
from steer.study import starter_spec


def solve(field, residual, solver="GAMG"):
    return (
        f"{solver}:  Solving for {field}, Initial residual = {residual}, "
        "Final residual = 1e-09, No Iterations 2\n"
    )


def step(time, lines, after=""):
    return f"Time = {time}\n\n{lines}ExecutionTime = 0.5 s  ClockTime = 1 s\n\n{after}"


def last_row(folder, text):
    (folder / "log").write_text(text)
    table = read_file(folder / "log")
    assert (table.format, table.time_column) == ("openfoam-log", "Time")
    row = dict(zip(table.columns, table.values[-1].tolist(), strict=True))
    return {name: value for name, value in row.items() if not name.endswith("Time")}


def test_each_step_gives_the_first_residual_of_each_field(tmp_path, assert_contract):
    steps = (
        step(f"{time}s", solve("Ux", u) + solve("p", p) + solve("p", 0.9))
        for time, u, p in [(1, 1, 1), (2, 0.4, 0.05), (3, "nan", 0.02)]
    )
    (tmp_path / "log").write_text("Starting time loop\n\n" + "".join(steps) + "End\n")
    rows = read_run(tmp_path / "log", None, None, ())
    assert rows.times.tolist() == [1, 2, 3]
    np.testing.assert_equal(
        rows.values, {"Ux_residual": [1, 0.4, np.nan], "p_residual": [1, 0.05, 0.02]}
    )
    assert_contract(tmp_path / "log", tmp_path)


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ("forceCoeffs f write:\n    Cd    = 0.4\n    Cl(f) = -1\n", {"f/Cd": 0.4, "f/Cl(f)": -1}),
        ("forceCoeffs f write:\n    Coefficient\tTotal\n    Cd:\t0.4\t0.3\t0.1\n", {"f/Cd": 0.4}),
        ("forceCoeffs f execute:\n    Cd       : 0.4\t(pressure: 0.3)\n", {"f/Cd": 0.4}),
        ("surfaceFieldValue out write:\n    sum(outlet) of phi = 2\n", {"out/sum(phi)": 2}),
        (
            "forces f write:\n  Sum of forces\n    Total : (1 2 3)\n"
            "  Sum of moments\n    Total : (4 5 6)\n",
            {"f/Total_x": 1, "f/Total_y": 2, "f/Total_z": 3},
        ),
        ("streamLine s write:\n    Tracks:10\n", {}),
        (
            "Courant Number mean: 1 max: 2\nInterface Courant Number mean: 3 max: 4\n",
            {"Courant_mean": 1, "Courant_max": 2},
        ),
    ],
)
def test_what_follows_a_step_belongs_to_it(tmp_path, results, expected):
    text = step(1, solve("p", 1)) + step(2, solve("p", 0.5), results) + "End\n"
    assert last_row(tmp_path, text) == {"p_residual": 0.5, **expected}


def test_last_step_has_a_courant_number_though_the_solver_prints_that_before_each_step(tmp_path):
    steps = (f"Courant Number mean: 0 max: {t}\n{step(t, solve('p', 1))}" for t in (1, 2, 3))
    (tmp_path / "log").write_text("".join(steps) + "End\n")
    rows = read_run(tmp_path / "log", ["Courant_max"], None, ())
    assert (rows.times.tolist(), rows.values["Courant_max"].tolist()) == ([1, 2, 3], [2, 3, 3])


def test_result_that_is_written_seldom_has_rows_only_then(tmp_path):
    result = "volFieldValue mean write:\n    volAverage(region0) of T = {}\n"
    steps = (step(t, solve("p", 1), "" if t % 2 else result.format(300 + t)) for t in range(1, 6))
    (tmp_path / "log").write_text("".join(steps))
    rows = read_run(tmp_path / "log", ["mean/volAverage(T)"], None, ())
    assert (rows.times.tolist(), rows.values["mean/volAverage(T)"].tolist()) == ([2, 4], [302, 304])


WATER, AIR, WALL = (
    f"\nSolving for {region}\n"
    for region in ("fluid region water", "fluid region air", "solid region wall")
)
IN_WATER, IN_AIR = solve("Ux", 1) + solve("e", 2), solve("Ux", 4) + solve("h", 5)
IN_WALL = solve("h", 7) + solve("h", 0.7)
P_WATER, P_AIR = solve("p", 3), solve("p", 6)


@pytest.mark.parametrize(
    "corrector",
    [
        WATER + IN_WATER + P_WATER + AIR + IN_AIR + P_AIR + WALL + IN_WALL,
        IN_WATER + WATER + P_WATER + IN_AIR + AIR + P_AIR + WALL + IN_WALL,
        "".join(
            f"{region:6}{line}"
            for region, lines in [
                ("water", IN_WATER + P_WATER),
                ("air", IN_AIR + P_AIR),
                ("wall", IN_WALL),
            ]
            for line in lines.splitlines(True)
        ),
    ],
    ids=["1912", "v2412", "foamMultiRun"],
)
def test_residuals_are_named_by_their_own_region(tmp_path, corrector):
    second = corrector.replace("Initial residual = ", "Initial residual = 9")
    row = last_row(tmp_path, step(1, corrector + second) + "End\n")
    names = ["water/Ux", "water/e", "water/p", "air/Ux", "air/h", "air/p", "wall/h"]
    assert row == {f"{name}_residual": value for value, name in enumerate(names, 1)}


def test_times_of_utilities_replace_no_row_and_a_broken_step_is_counted(tmp_path):
    steps = "".join(step(time, solve("p", time)) for time in (1, 2))
    rebuilding = "End\nExec   : reconstructPar\nTime = 1\nTime = 2\nEnd\n"
    restart = f"Exec   : /bin/simpleFoam\n{step(3, solve('p', 3))}Time = 4\n{solve('p', 4)}"
    (tmp_path / "log").write_text(f"Exec   : simpleFoam\n{steps}{rebuilding}{restart}")
    rows = read_run(tmp_path / "log", None, None, ())
    assert rows.values["p_residual"].tolist() == [1, 2, 3] and rows.steady
    assert [(one.rows, "breaks off" in one.why) for one in rows.left_out] == [(1, True)]


def test_table_that_a_solver_prints_itself_is_read_instead(tmp_path):
    steps = "".join(step(time, solve("p", 1) + f"{time},{time}0\n") for time in (1, 2, 3))
    (tmp_path / "log").write_text(f"time,drag\n{steps}")
    assert read_run(tmp_path / "log", ["drag"], None, ()).values["drag"].tolist() == [10, 20, 30]


@pytest.mark.parametrize("name", ["log.simpleFoam", "."])
def test_study_that_is_made_from_a_log_watches_the_log(tmp_path, name):
    (tmp_path / "system").mkdir()
    (tmp_path / "system/controlDict").touch()
    (tmp_path / "log.snappyHexMesh").write_text("Time = 1\nEnd\n")
    result = "forceCoeffs f write:\n    Cd = {}\n"
    steps = (step(time, solve("p", 1 / time), result.format(time)) for time in (1, 2, 3))
    (tmp_path / "log.simpleFoam").write_text("".join(steps))
    spec = starter_spec.from_output(tmp_path / name).spec(tmp_path)
    assert (list(spec.quantities), spec.solver.watch) == (["f/Cd"], ("log.simpleFoam", "stdout"))
