"""Whatever goes wrong, the solver's result and exit code stand, and nothing is left behind."""

import json
import os
import shlex
import signal

import psutil
import pytest

from steer.running.process import tree
from steer.study.store import Store
from tests.support import TOY, TOY_STUDY, edit, eventually, steer, stored, toy_run

SLOW = {"TOY_PACE": "0.3"}


@pytest.fixture
def empty(tmp_path):
    return stored(tmp_path / "empty", TOY_STUDY, [])


def rows_written(work):
    return (
        len((work / "out.csv").read_text().splitlines()) - 1 if (work / "out.csv").exists() else 0
    )


def test_first_run_is_recorded_and_says_how_many_more_are_needed(empty, work):
    result = steer(*toy_run(empty), cwd=work)

    assert (result.json["status"], result.json["saved"]) == ("completed", 0)
    assert "needs 1 more finished run " in result.err.splitlines()[-1]
    assert len(Store(empty).load(result.json["run"]).rows) == 101


def test_input_output_and_exit_code_pass_through(empty, work):
    words = toy_run(empty, command=["sh", "-c", "cat; echo oops >&2; exit 7"])

    result = steer(*words, cwd=work, stdin="half a line", code=7)

    assert result.out.startswith("half a line\n{") and "oops\n" in result.err
    assert result.json["status"] == "failed"


@pytest.mark.parametrize(
    ("fault", "code", "status", "reason"),
    [
        ("fail", 3, "failed", "exited with code 3 at 5 of 10"),
        ("nan", 0, "failed", "stopped being numbers after 5 of 10"),
        ("short", 0, "completed", "before time.end"),
    ],
)
def test_solver_that_ends_badly_is_recorded_so(empty, work, fault, code, status, reason):
    result = steer(*toy_run(empty), cwd=work, code=code, TOY_FAULT=fault).json

    assert result["status"] == status and reason in result["reason"]


def test_missing_column_is_named_with_those_found_and_the_solver_runs_on(empty, work):
    edit(empty / "study.yaml", "T: {", "T: {column: Temp, ")

    result = steer(*toy_run(empty), cwd=work)

    assert "no column 'Temp'; name one of those found: T" in result.err
    assert rows_written(work) == 101


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_interruption_reaches_the_solver_once_and_it_may_save(empty, work, live, send, number):
    shell = "sh", "-c", shlex.join([*TOY, "75", "0.4"]) + "; true"
    run = live(toy_run(empty, command=shell), TOY_SAVE="1", **SLOW)
    eventually(lambda: rows_written(work) > 20)

    send(run.process.pid, number)

    result = run.result()
    assert result.json["status"] == "interrupted" and result.code == 128 + number
    assert (work / "state").read_text().split()[1:] == [number.name]


def test_killed_wrapper_ends_everything_and_its_rows_are_kept(toy, work, live):
    edit(toy / "study.yaml", "watch: out.csv", "watch: out.csv, stop: {file: STOP}")
    shell = "sh", "-c", "setsid " + shlex.join([*TOY, "75", "0.4"]) + "; true"
    run = live(toy_run(toy, command=shell), TOY_FAULT="deaf", TOY_PACE="5")
    run.hear("stopping:")
    family = tree.descendants(psutil.Process(run.process.pid))
    assert (work / "STOP").exists() and len(family) == 4  # server, reaper, shell and solver

    run.process.kill()

    eventually(lambda: not any(map(tree.alive, family)))
    last = steer("status", toy, "--json").json["runs"][-1]
    assert last["status"] == "interrupted" and last["simulated_until"] >= 2
    assert (toy / "runs" / last["run"] / "run.h5").exists() and not (work / "STOP").exists()


def test_idle_program_left_in_the_background_does_not_hold_steer_up(empty, work):
    words = toy_run(empty, command=["sh", "-c", "sleep 100 > /dev/null 2>&1 & echo $! > pid"])

    steer(*words, cwd=work)

    left = psutil.Process(int((work / "pid").read_text()))
    assert tree.alive(left)
    left.kill()


def test_dead_server_is_reported_once_and_the_solver_runs_on(toy, work, live):
    run = live(toy_run(toy, "--shadow"), **SLOW)

    def servers():
        children = psutil.Process(run.process.pid).children()
        return [child for child in children if "steer.serving.embedded" in child.cmdline()]

    eventually(servers)
    servers()[0].kill()
    run.hear("server has died")
    (work / "GO").touch()

    result = run.result()

    assert (result.json["status"], result.err.count("no forecast")) == ("completed", 1)


def test_damaged_model_stops_nothing_and_names_the_mend(toy, work, live):
    (path,) = toy.glob("models/*/arrays.safetensors")
    path.write_bytes(path.read_bytes()[:-8] + b"damaged!")
    run = live(toy_run(toy), **SLOW)
    run.hear("is damaged; `steer train")
    (work / "GO").touch()

    assert run.result().json["status"] == "completed"


def test_store_that_cannot_be_written_is_refused_before_the_solver_starts(empty, work):
    (empty / "runs").write_text("in the way")
    (work / "steer-result.json").write_text('{"status": "completed"}')

    result = steer(*toy_run(empty), cwd=work, code=2)

    assert not (work / "steer-result.json").exists()
    assert "runs cannot take a new run" in result.err and rows_written(work) == 0


def test_resume_that_fails_before_it_has_passed_the_old_rows_leaves_the_run_as_it_was(toy, work):
    stopped = steer(*toy_run(toy), cwd=work, **SLOW).json
    before = Store(toy).load(stopped["run"])
    from_the_start = "sh", "-c", "head -3 out.csv > new; mv new out.csv; sleep 0.3; exit 3"

    for command, code in ((["false"], 1), (from_the_start, 3)):
        steer("run", toy, "--resume", stopped["run"], "--", *command, cwd=work, code=code)

        run = Store(toy).load(stopped["run"])
        assert (run.record, len(run.rows)) == (before.record, len(before.rows))
        assert run.forecast.times[-1] == 10


def test_solver_that_is_killed_while_it_saves_has_failed_and_the_forecast_is_kept(toy, work):
    result = steer(*toy_run(toy), cwd=work, code=128 + signal.SIGKILL, TOY_FAULT="killed", **SLOW)

    assert result.json["status"] == "failed" and "do not trust its saved state" in result.err
    assert result.json["final"]["T"]["value"] == pytest.approx(373.6, abs=0.5)
    assert json.loads((work / "steer-result.json").read_text()) == result.json


def test_solver_that_crashes_as_it_stops_has_failed_and_keeps_its_code(toy, work):
    result = steer(*toy_run(toy), cwd=work, code=128 + signal.SIGABRT, TOY_FAULT="abort", **SLOW)

    assert (result.json["status"], result.json["final"]) == ("failed", {})


def test_runs_that_may_have_taken_each_others_rows_are_not_learned_from(empty, work, live):
    edit(empty / "study.yaml", "watch: out.csv", 'watch: "*.csv"')
    first = live(toy_run(empty), TOY_OUT="out.csv", TOY_PACE="0.05")
    eventually(lambda: rows_written(work) > 20)

    second = steer(*toy_run(empty, power=95, command=["sleep", "1"]), cwd=work)

    assert "a folder of its own" in second.json["reason"] and second.json["final"] == {}
    assert "needs 2 more" in first.result().err.splitlines()[-1]


def test_resume_from_another_runs_state_leaves_the_run_as_it_was(toy, work):
    stopped = steer(*toy_run(toy), cwd=work, **SLOW).json

    result = steer("run", toy, "--resume", stopped["run"], "--json", "--", *TOY, 95, 0.4, cwd=work)

    assert "do not continue the run's own" in result.err and result.json == stopped
