import csv
import shutil

import h5py
import numpy as np
import pytest

from steer import Study
from steer.series import Series
from steer.study import spec_file
from steer.study.store import Store
from tests.support import TOY, TOY_STUDY, edit, made_run, steer, stored, toy_run
from tests.toy_solver import temperature

POINT = "--set", "power=75", "--set", "rate=0.4"


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_real_family_goes_from_import_to_replay_and_a_right_forecast(shared, tmp_path):
    family, study = shared / "families/pybamm-discharge", tmp_path / "cell"
    files = sorted(family.glob("runs/*.csv"))
    words = "import", study, "--params", family / "params.csv", "--json", *files[:50]
    assert (steer(*words).json["imported"], steer(*words).json["imported"]) == (50, 0)
    spec = spec_file.load(study)
    assert spec.time.end == 2400 and list(spec.quantities) == ["voltage", "T_cell", "c_e_pos"]
    assert (spec.parameters["D_neg"].scale, spec.parameters["current_A"].scale) == ("log", "linear")

    trained = steer("train", study, "--minutes", 0.2, "--json")
    replay = steer("replay", study, "--json").json

    assert trained.json["can_stop"] and f"would have stopped {replay['stopped']} " in trained.out
    assert replay["runs"] == 50 and replay["saved"] > 0.2 > replay["plateau"]["saved"]
    lines = files[60].read_text().splitlines(keepends=True)
    (tmp_path / "part.csv").write_text("".join(lines[:162]))
    point = table(family / "params.csv")[60]
    settings = [word for k, v in point.items() if k != "run" for word in ("--set", f"{k}={v}")]
    forecast = steer("forecast", study, tmp_path / "part.csv", *settings, "--json").json
    assert forecast["stop"]
    for name, true in list(table(files[60])[-1].items())[1:]:
        assert abs(forecast["final"][name]["value"] - float(true)) < replay["tolerances"][name]


def test_forecast_trains_first_and_all_commands_agree_with_just_enough_runs(toy):
    for gone in (toy / "models", *(toy / "runs" / str(number) for number in range(19, 32))):
        shutil.rmtree(gone)
    edit(toy / "study.yaml", "automatic: false", "automatic: false, minutes: 0.03")

    result = steer("forecast", toy, *POINT, "--json").json

    assert not result["stop"]
    assert result["final"]["T"]["value"] == pytest.approx(temperature(75, 0.4, 10), abs=0.5)
    replay = steer("replay", toy, "--json").json
    assert (replay["runs"], steer("status", toy, "--json").json["can_stop"]) == (19, True)
    assert replay["stopped"] > 10


def test_replay_can_refit_without_the_runs_that_it_judges(toy):
    edit(toy / "study.yaml", "automatic: false", "automatic: false, minutes: 0.02")

    replay = steer("replay", toy, "--refit", "--json")

    result = replay.json
    assert "Only the first row is refitted" in replay.out
    assert result["runs"] == 32 and result["saved"] > 0.5 and result["wrong"] <= 3


@pytest.mark.parametrize("gap", [5, 29])
def test_forecast_allows_no_stop_on_nan(toy, gap):
    times, point = np.arange(30) / 10, {"power": 75.0, "rate": 0.4}
    rows = Series(times, {"T": np.array([temperature(**point, t=t) for t in times])})
    assert Study.open(toy).forecast_rows(point, rows).stop
    rows.values["T"][gap] = np.nan

    forecast = Study.open(toy).forecast_rows(point, rows)

    assert not forecast.stop and "not a number" in forecast.reason


@pytest.mark.parametrize(
    ("prior", "needed", "said"), [("true", 2, "needs some rows"), ("false", 19, "needs 4 runs")]
)
def test_study_with_too_few_runs_says_how_many_it_needs(tmp_path, prior, needed, said):
    study = stored(tmp_path, TOY_STUDY.replace("audit: 0", f"prior: {prior}"), [])

    assert steer("train", study, "--json").json["runs_needed"] == needed
    assert said in steer("forecast", study, *POINT, code=2).err


def test_model_of_too_few_runs_leaves_stopping_to_the_prior_and_every_command_says_so(toy):
    for gone in (toy / "models", *(toy / "runs" / str(number) for number in range(6, 32))):
        shutil.rmtree(gone)

    trained = steer("train", toy, "--minutes", 0.01, "--json")
    replay = steer("replay", toy, "--json")

    for result in (trained, replay):
        assert "own model needs 13 more finished runs" in result.out
        assert "Runs can be stopped, by the prior" in result.out and result.json["rule"] == "prior"
    assert (trained.json["can_stop"], replay.json["stopped"]) == (True, 0)
    assert "which is not in use" in replay.out


def test_export_and_status_tell_forecast_from_simulated(toy, tmp_path):
    with Study.open(toy).attach({"power": 75, "rate": 0.4}) as run:
        any(run.report(t / 10, T=temperature(75, 0.4, t / 10)) for t in range(101))

    count = steer("export", toy, tmp_path / "all.csv", "--json").json["rows"]
    steer("export", toy, tmp_path / "all.h5")
    status = steer("status", toy, "--json").json

    rows = [row for row in table(tmp_path / "all.csv") if row["run"] == run.run]
    until = status["runs"][-1]["simulated_until"]
    assert count == 33 * 101 and status["saved"] == pytest.approx((1 - until / 10) / 33)
    for row in rows:
        assert row["source"] == ("simulated" if float(row["time"]) <= until else "forecast")
        assert (float(row["T_lower"]) < float(row["T_upper"])) == (row["source"] == "forecast")
    with h5py.File(tmp_path / "all.h5") as file:
        assert file[run.run]["T"][()].tolist() == [float(row["T"]) for row in rows]
        assert file[run.run]["forecast"][()].tolist() == [r["source"] == "forecast" for r in rows]


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    text = 'parameters: {m: {choices: ["=1+1"]}}\ntime: {end: 1}\nquantities: {"@q": , time: }\n'
    stored(tmp_path, text, [made_run(1, {"m": "=1+1"}, [0, 1], {"@q": [-1, 2], "time": [5, 6]})])

    steer("export", tmp_path, tmp_path / "out.csv")

    first = table(tmp_path / "out.csv")[0]
    assert [first[key] for key in ("m", "'@q", "time", "time_")] == ["'=1+1", "-1.0", "0.0", "5.0"]


def test_init_fills_in_from_a_solvers_file_and_overwrites_nothing(shared, tmp_path):
    source = shared / "solver-files/openfoam-forces/com/coefficient.dat"

    steer("init", tmp_path / "wing", "--from", source)

    spec = spec_file.load(tmp_path / "wing")
    assert (list(spec.quantities), spec.time.end, spec.solver.adapter) == (
        ["Cd", "Cl"],
        105,
        "openfoam",
    )
    assert "exists already" in steer("init", tmp_path / "wing", code=2).err


def test_solve_writes_what_read_and_import_take(tmp_path):
    solved = steer("solve", "diffusion", "--set", "dx=1e-3").out
    (tmp_path / "d.csv").write_text(solved)
    seen = steer("read", tmp_path / "d.csv", "--csv", "--json")
    assert seen.out.startswith(solved) and seen.json["rows"] == 1001
    assert seen.json["last"]["total"] == pytest.approx(0.041302224035, abs=1e-12)

    steer("solve", "radhydro", "--out", tmp_path / "a.h5")
    (tmp_path / "p.csv").write_text("run;T_source;wall\r\na;0,35;cold")
    steer("import", tmp_path / "s", "--params", tmp_path / "p.csv", tmp_path / "a.h5")
    run = Store(tmp_path / "s").load("a")
    assert run.record.parameters == {"T_source": 0.35, "wall": "cold"}
    assert np.shape(run.rows.values["rho"]) == (100, 100)


def test_import_that_cannot_read_one_run_adds_none(tmp_path):
    study = stored(tmp_path / "s", TOY_STUDY, [])
    (tmp_path / "p.csv").write_text("run,power,rate\na,60,0.3\nb,70,0.3\n")
    (tmp_path / "a.csv").write_text("time,T\n0,1\n10,2\n")
    (tmp_path / "b.csv").write_text("time,Temp,p\n0,1,1\n10,2,1\n")

    error = steer("import", study, "--params", "p.csv", "a.csv", "b.csv", cwd=tmp_path, code=2).err

    assert "b.csv" in error and "Temp, p" in error and Store(study).records() == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("run", "{}", "--set", "power=75", "--", *TOY), "--set rate=VALUE"),
        (("run", "{}", *POINT, "--set", "pwr=1", "--", *TOY), "no parameter 'pwr'"),
        (("run", "{}", *POINT, "--", "no-such-solver"), "no-such-solver does not exist"),
        (("run", "{}", *POINT), "no command"),
        (("run", "{}", *POINT, "--server", "here", "--", *TOY), "ipc://"),
        (("run", "{}", "--resume", "run-0009"), "does not exist"),
        (("run", "nowhere", *POINT, "--", *TOY), "steer init nowhere"),
        (("read", "missing.csv"), "missing.csv"),
        (("solve", "diffusion", "--set", "d=1"), "D, dx"),
        (("export", "{}", "out.xlsx"), ".csv"),
    ],
)
def test_bad_input_gives_one_message_and_starts_nothing(tmp_path, work, words, message):
    study = stored(tmp_path / "s", TOY_STUDY, [])

    error = steer(*(str(study) if word == "{}" else word for word in words), cwd=work, code=2).err

    assert message in error and len(error.splitlines()) == 1
    assert not list(work.iterdir()) and not (study / "runs").exists()


def test_wrong_study_file_is_refused_before_the_solver_starts(tmp_path, work):
    study = stored(tmp_path / "s", TOY_STUDY, [])
    edit(study / "study.yaml", "watch: out.csv", "adapter: foam")

    assert "openfoam" in steer(*toy_run(study), cwd=work, code=2).err
    assert not list(work.iterdir())
