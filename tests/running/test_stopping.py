"""`steer run` around a real process: when it stops it, and how."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from steer.study.store import Store
from tests.support import TOY, edit, steer, toy_run
from tests.toy_solver import temperature

SLOW = {"TOY_PACE": "0.3"}
LINE = shlex.join([*TOY, "75", "0.4"])


def test_predictable_run_is_stopped_within_tolerance_and_can_be_finished(toy, work):
    result = steer(*toy_run(toy), cwd=work, **SLOW)

    run, final = result.json, result.json["final"]["T"]
    row, *signals = (work / "state").read_text().split()
    assert (run["status"], run["rule"], signals) == ("stopped", "calibrated", ["SIGTERM"])
    assert "T must be within ±0.5 K at every later time" in result.err
    assert run["simulated_until"] == pytest.approx(int(row) / 10)
    assert run["saved"] == pytest.approx(1 - int(row) / 100)
    assert final["value"] == pytest.approx(temperature(75, 0.4, 10), abs=0.5)
    assert [final["upper"] - final["value"], final["value"] - final["lower"]] == [0.5, 0.5]
    assert "sending TERM" in result.err and "T is known within ±0.5 K" in run["reason"]
    assert run["tolerances"] == {"T": 0.5} and "those of the stop, not the answer" in result.err
    assert json.loads((work / "steer-result.json").read_text()) == run

    resumed = steer("run", toy, "--resume", run["run"], "--json", cwd=work)

    assert (resumed.json["run"], resumed.json["status"]) == (run["run"], "completed")
    assert 0 < resumed.json["check"]["errors"]["T"] < 0.5 and "proves right" in resumed.err
    rows = Store(toy).load(run["run"]).rows
    np.testing.assert_allclose(rows.values["T"], [temperature(75, 0.4, t / 10) for t in range(101)])


def test_shell_script_goes_on_after_its_solver_has_slowly_saved(toy, work):
    lines = "cp steer-result.json first", f"{LINE} | tee log", "cp state copied"
    (work / "job.sh").write_text("\n".join(["#!/bin/sh", *lines, "cp steer-result.json last"]))
    (work / "steer-result.json").write_text('{"status": "stopped"}')
    (work / "job.sh").chmod(0o755)

    result = steer(*toy_run(toy, command=["./job.sh"]), cwd=work, TOY_SAVE="4", **SLOW)

    assert result.json["status"] == "stopped"
    assert (work / "copied").read_text().split()[1:] == ["SIGTERM"]
    first, last = (json.loads((work / name).read_text()) for name in ("first", "last"))
    assert (first["status"], first["final"]) == ("running", {})
    assert (last["status"], last["final"]) == ("stopped", result.json["final"])


def test_solver_is_stopped_and_awaited_when_its_driver_dies_of_the_signal(toy, work):
    driver = TOY[0], "-c", f"import subprocess; subprocess.run({[*TOY, '75', '0.4']!r})"

    result = steer(*toy_run(toy, command=driver), cwd=work, TOY_SAVE="4", **SLOW)

    assert result.json["status"] == "stopped"
    assert (work / "state").read_text().split()[1:] == ["SIGTERM"]


def test_solver_that_writes_a_burst_and_then_thinks_is_stopped_at_once(toy, work, live):
    run = live(toy_run(toy, command=["sh", "-c", f"{LINE}; true"]), TOY_LAST="20")
    run.hear("at 2 of 10, stopping")
    (work / "END").touch()

    assert run.result().json["status"] == "stopped"


def test_rank_under_mpirun_gets_the_signal_once_and_saves(toy, work, needs):
    needs("mpirun")
    command = "mpirun", "-n", "1", *TOY, 75, 0.4

    result = steer(*toy_run(toy, command=command), cwd=work, TOY_SAVE="3", **SLOW)

    assert result.json["status"] == "stopped"
    assert (work / "state").read_text().split()[1:] == ["SIGTERM"]


@pytest.mark.parametrize(
    ("setting", "signals"),
    [("{signal: USR1}", ["SIGUSR1"]), ("{file: STOP}", []), ("{command: touch STOP}", [])],
)
def test_study_can_name_the_way_to_stop(toy, work, setting, signals):
    edit(toy / "study.yaml", "watch: out.csv", f"watch: out.csv, stop: {setting}")

    assert steer(*toy_run(toy), cwd=work, **SLOW).json["status"] == "stopped"
    assert (work / "state").read_text().split()[1:] == signals
    assert (work / "STOP").exists() == ("command" in setting)


def test_rows_on_standard_output_are_passed_through_and_stop_the_run(toy, work):
    edit(toy / "study.yaml", "watch: out.csv", "watch: stdout")

    result = steer(*toy_run(toy), cwd=work, TOY_OUT="-", **SLOW)

    assert result.json["status"] == "stopped"
    assert result.out.startswith("time,T\n0.0,300.0\n")


def test_rows_after_an_unheeded_signal_are_not_trusted_and_it_is_not_sent_again(toy, work):
    result = steer(*toy_run(toy), cwd=work, code=1, TOY_FAULT="hasty", **SLOW).json
    rows = Store(toy).load(result["run"]).rows

    assert (result["status"], result["saved"]) == ("failed", 0)
    assert result["final"]["T"]["value"] == pytest.approx(temperature(75, 0.4, 10), abs=0.5)
    np.testing.assert_allclose(rows.values["T"], [temperature(75, 0.4, t) for t in rows.times])
    again = steer(*toy_run(toy), cwd=work, TOY_FAULT="hasty")
    assert again.json["role"] == "history" and "sending TERM did not stop" in again.err


def test_solver_that_ignores_a_file_runs_to_its_end(toy, work, live):
    edit(toy / "study.yaml", "watch: out.csv", "watch: out.csv, stop: {file: STOP}")
    run = live(toy_run(toy), TOY_FAULT="deaf", **SLOW)
    run.hear("stopping:")
    (work / "GO").touch()

    result = run.result()

    assert (result.code, result.json["status"], result.json["saved"]) == (0, "completed", 0)
    assert "did not stop" in result.json["reason"]


def test_shadow_run_judges_the_stop_that_it_announces_though_the_server_starts_late(toy, work):
    result = steer(*toy_run(toy, "--shadow"), cwd=work)

    run, audit = result.json, result.json["check"]
    assert (run["status"], run["simulated_until"], run["rule"]) == ("completed", 10, "calibrated")
    assert audit["stop_at"] < 5 and not audit["wrong"]
    assert re.findall(r"at (\S+) of 10, would stop", result.err) == [f"{audit['stop_at']:g}"]


def test_wrong_audits_pause_stopping_and_say_why(toy, work):
    edit(toy / "study.yaml", "audit: 0", "audit: 100%")
    for _ in range(2):
        audit = steer(*toy_run(toy), cwd=work, TOY_FAULT="jump")
        assert audit.json["role"] == "audit" and audit.json["check"]["wrong"]
        assert audit.json["check"]["errors"]["T"] == pytest.approx(50, abs=1)
    edit(toy / "study.yaml", "audit: 100%", "audit: 0")

    result = steer(*toy_run(toy), cwd=work)

    assert result.json["role"] == "history"
    assert "paused: 2 of 2 audits" in result.json["reason"]


def test_value_outside_its_range_is_run_and_not_stopped(toy, work):
    result = steer(*toy_run(toy, power=101), cwd=work)

    assert (result.json["status"], result.json["role"]) == ("completed", "history")
    assert "power=101.0 is outside its range" in result.err


def test_file_left_by_an_earlier_run_gives_no_rows(toy, work):
    steer(*toy_run(toy), cwd=work)
    lines = (work / "out.csv").read_text().splitlines(keepends=True)
    (work / "out.csv").write_text("".join(lines[:50]))

    result = steer(*toy_run(toy, command=["sleep", "0.5"]), cwd=work)

    assert (result.json["status"], result.json["simulated_until"]) == ("completed", None)
    assert "no rows arrived: nothing new was written to out.csv" in result.err


def test_restart_that_is_launched_as_a_new_run_is_not_stopped(toy, work, live):
    (work / "state").write_text("30")
    run = live(toy_run(toy), **SLOW)
    run.hear("looks like a restart")
    (work / "GO").touch()

    assert run.result().json["status"] == "completed"


def test_changed_case_is_not_stopped_until_the_user_says_that_it_is_the_same(toy, work):
    edit(toy / "study.yaml", "watch: out.csv", "watch: out.csv, inputs: model.txt")

    def launch(text, *options, **more):
        (work / "model.txt").write_text(text)
        return steer(*toy_run(toy, *options, **more), cwd=work)

    assert launch("gain 2 power 75").json["role"] == "free"
    shell = "sh", "-c", shlex.join([*TOY, "60", "0.4"]) + " > log 2>&1"
    assert launch("gain 2 power 60", power=60, command=shell).json["role"] == "free"
    changed = launch("gain 3 power 75")
    assert changed.json["role"] == "history" and "model.txt differs" in changed.err
    status = steer("status", toy, "--json")
    assert "The case has changed" in status.out and "Runs can be stopped" not in status.out
    assert (status.json["can_stop"], status.json["runs_needed"]) == (False, 1)
    assert launch("gain 3 power 75").json["role"] == "history"
    assert launch("gain 3 power 75", "--same-case").json["role"] == "free"
    assert launch("gain 3 power 75").json["role"] == "free"


def test_only_the_last_of_two_solvers_is_stopped_and_not_before_its_average(toy, work, live):
    edit(toy / "study.yaml", "watch: out.csv", "watch: out.csv, stop: {file: STOP}")
    (work / "system").mkdir()
    averaging = "functions { UMean { type fieldAverage; timeStart 3; } }"
    (work / "system/controlDict").write_text(f"application toyFoam; endTime 10; {averaging}")
    (work / "toyFoam").symlink_to(Path(TOY[0]).resolve())
    solver = f"./toyFoam {TOY[1]} 75 0.4"
    first = f"echo 'time,T' > out.csv; TOY_OUT=- TOY_LAST=75 {solver} | sed -u 1d >> out.csv"
    second = f"echo 75 > state; TOY_OUT=- TOY_PACE=0.3 {solver} | sed -u 1d >> out.csv"
    command = "sh", "-c", f"{first}; {second}"
    run = live(toy_run(toy, command=command), PYTHONUNBUFFERED="1", **SLOW)
    run.hear("no run is stopped before 6.5")
    (work / "GO").touch()
    run.hear("only the last is stopped")
    (work / "GO").unlink()
    (work / "END").touch()

    result = run.result()

    assert result.json["status"] == "stopped" and result.json["simulated_until"] > 7.5
    assert "so that UMean gets half of its window" in result.err
    assert Store(toy).record(result.json["run"]).waited_until >= 7.5  # and so will a replay


def test_solver_with_no_clean_stop_is_bound_to_finish(toy, work):
    edit(toy / "study.yaml", "watch: out.csv", "watch: out.csv, adapter: lammps")

    result = steer(*toy_run(toy), cwd=work)

    assert (result.json["status"], result.json["role"]) == ("completed", "history")
    assert "no clean way to stop" in result.err and "fix steer_stop all halt" in result.err


def test_run_with_a_number_that_may_have_been_edited_goes_to_the_end(toy, work):
    roles = [
        steer(*toy_run(toy, power=power, command=[*TOY, power, 0.4, gain]), cwd=work).json["role"]
        for power, gain in ((75, 2), (60, 3))
    ]

    assert roles == ["free", "audit"]


def test_table_solver_that_the_command_starts_again_is_not_stopped_the_first_time(toy, work, live):
    run = live(toy_run(toy, command=["sh", "-c", f"{LINE} && {LINE}"]), **SLOW)
    run.hear("only the last is stopped")
    (work / "GO").touch()

    assert run.result().json["status"] == "completed" and not (work / "state").exists()
