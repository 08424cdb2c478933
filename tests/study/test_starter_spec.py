import numpy as np
import pytest

from adapters import Interest, Launch, find_adapter
from steer.study import spec_file
from steer.study.io.importing import import_runs
from steer.study.starter_spec import StarterSpec, from_output

TIMES = np.linspace(0, 100, 401)
SETTLING = 1 - np.exp(-TIMES / 8)
NOISE = np.random.default_rng(0).normal(size=len(TIMES))


def table(path, columns, axis="time"):
    rows = np.column_stack([TIMES, *(values + 0 * TIMES for values in columns.values())])
    np.savetxt(path, rows, delimiter=",", header=",".join([axis, *columns]), comments="")
    return path


def function_object(case, name, header, rows):
    path = case / "postProcessing" / name / "0" / f"{name}.dat"
    path.parent.mkdir(parents=True)
    path.write_text("\n".join([header, *("\t".join(map(str, row)) for row in rows), ""]))


def steady_case(case, with_forces=True):
    (case / "system").mkdir(parents=True)
    (case / "system/controlDict").write_text("endTime 500;\n")
    (case / "system/fvSchemes").write_text("ddtSchemes { default steadyState; }\n")
    steps = range(1, 41)
    header = "# Solver information\n# Time  \tU_solver\tUx_initial\tUx_final\tUx_iters"
    residuals = [(n, "smoothSolver", 1 / n, 0.1 / n, n % 3) for n in steps]
    function_object(case, "solverInfo", header, residuals)
    if with_forces:
        header = "# Force coefficients\n# Time  \tCd\tCs\tCl\tCd(f)"
        function_object(case, "forces", header, [(n, 1 / n, 0, 2 / n, 3 / n) for n in steps])
        function_object(case, "yPlus", "# Time  \tpatch\tmin\tmax\taverage", [(20, "car", 1, 9, 4)])
    return case


def test_forces_are_chosen_before_residuals_and_counts_are_left_out(tmp_path):
    starter = from_output(steady_case(tmp_path))

    assert starter.quantities == ["Cd", "Cl"]
    assert starter.other_columns[-2:] == ["Ux_initial", "Ux_final"]
    assert "Ux_iters" not in starter.text()
    assert (starter.end, starter.likely_behaviour) == (500, "steady")


def test_a_case_with_only_residuals_is_asked_for_a_result(tmp_path):
    starter = from_output(steady_case(tmp_path, with_forces=False))

    assert list(starter.spec(tmp_path).quantities) == ["Ux_initial"]
    assert "no result" in starter.text()
    assert "no result" in " ".join(starter.summary())


def test_every_offer_is_a_comment_that_works_without_its_mark(tmp_path):
    starter = from_output(steady_case(tmp_path))
    lines = starter.text().splitlines()
    offers = [line for line in lines if line.endswith("2%}") or line.startswith("# behaviour:")]
    edited = [line.replace("# ", "", 1) if line in offers else line for line in lines]

    spec = spec_file.parse("\n".join(edited).encode(), tmp_path / "study.yaml")

    assert starter.spec(tmp_path).behaviour == "transient"
    assert spec.behaviour == "steady"
    assert list(spec.quantities) == [*starter.quantities, *starter.other_columns]


def test_no_rate_of_audits_is_stated(tmp_path):
    assert "audit" not in StarterSpec().spec(tmp_path).stopping.model_fields_set


def test_a_table_gives_its_first_few_columns_that_change(tmp_path):
    idle = {"wall_time": TIMES, "rho": 1.2, "F_z": 1e-19 * NOISE}
    results = dict.fromkeys(("F_x", "T_wall", "dT", "a", "b"), SETTLING)

    starter = from_output(table(tmp_path / "run.csv", idle | results))

    assert starter.quantities == ["F_x", "T_wall", "dT", "a"]
    assert starter.other_columns == ["rho", "F_z", "b"]


def test_a_table_of_constants_still_gives_a_study(tmp_path):
    starter = from_output(table(tmp_path / "run.csv", {"a": 0, "b": 2}))

    assert (list(starter.spec(tmp_path).quantities), starter.has_result) == (["a"], False)


@pytest.mark.parametrize(
    ("values", "axis", "likely"),
    [
        (SETTLING, "time", "steady"),
        (SETTLING + 0.1 * NOISE, "time", "stationary"),
        (SETTLING * np.sin(TIMES), "time", "periodic"),
        (np.exp(TIMES / 20) * np.sin(TIMES), "time", "transient"),
        (TIMES + NOISE, "time", "transient"),
        (np.sqrt(TIMES), "iteration", "steady"),
        (np.sin(TIMES), "iteration", "stationary"),
    ],
)
def test_the_likely_behaviour_is_told_from_the_rows(tmp_path, values, axis, likely):
    starter = from_output(table(tmp_path / "run.csv", {"y": values}, axis))

    assert starter.likely_behaviour == likely
    assert (f"\n# behaviour: {likely}\n" in starter.text()) == (likely != "transient")


def test_import_looks_at_more_than_its_first_run(tmp_path):
    (tmp_path / "points.csv").write_text("run,power\noff,0\non,1\n")
    runs = [
        table(tmp_path / f"{name}.csv", {"T": SETTLING, "heat": power * TIMES, "cpu": TIMES})
        for name, power in (("off", 0), ("on", 1))
    ]

    import_runs(tmp_path / "study", tmp_path / "points.csv", runs, lambda share: None)

    assert list(spec_file.load(tmp_path / "study").quantities) == ["T", "heat"]
    assert "# behaviour:" not in (tmp_path / "study/study.yaml").read_text()


def test_su2_is_known_in_a_folder_by_its_history(tmp_path):
    table(tmp_path / "history.csv", {'"rms[Rho]"': -TIMES, '"CD"': SETTLING}, '"Inner_Iter"')

    starter = from_output(tmp_path)

    assert (starter.adapter, starter.quantities) == ("su2", ["CD"])


@pytest.mark.parametrize(
    ("adapter", "columns", "interest"),
    [
        ("openfoam", ["force.dat:total_x"], Interest.MONITOR),
        ("openfoam", ["moment.dat:total_x"], Interest.DETAIL),
        ("openfoam", ["average(T)"], Interest.MONITOR),
        ("openfoam", ["average(car)", "min(car)"], Interest.DETAIL),
        ("openfoam", ["p:0"], Interest.MONITOR),
        ("openfoam", ["p"], Interest.RESIDUAL),
        ("su2", ["Time(sec)"], Interest.BOOKKEEPING),
        ("lammps", ["c_msd[4]"], Interest.ANSWER),
        ("lammps", ["S/CPU"], Interest.BOOKKEEPING),
        ("fluent", ["energy"], Interest.MONITOR),
        ("fluent", ["energy", "continuity"], Interest.RESIDUAL),
        ("fluent", ["iters-per-timestep"], Interest.BOOKKEEPING),
        ("table", ["residence_time"], Interest.MONITOR),
        ("table", ["Wall time (s)"], Interest.BOOKKEEPING),
    ],
)
def test_each_adapter_knows_its_columns(tmp_path, adapter, columns, interest):
    assert find_adapter(adapter, Launch(tmp_path, ())).interest(columns[0], columns) == interest
