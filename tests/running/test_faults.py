"""Faults of the machine around a run, each with real processes."""

import os
import random
import signal
import subprocess
import time

import psutil
import pytest

from steer.running import tree
from steer.study.store import Store
from tests.support import STEER, TOY, TOY_STUDY, eventually, steer, stored, toy_run


@pytest.fixture
def empty(tmp_path):
    return stored(tmp_path / "empty", TOY_STUDY, [])


def folders(tmp_path, count):
    for number in range(count):
        (folder := tmp_path / f"work{number}").mkdir()
        yield folder


def test_wrapper_killed_at_any_moment_leaves_no_process_and_a_study_that_opens(
    empty, tmp_path, live
):
    moments, recorded = random.Random(0), {}
    for number, folder in enumerate(folders(tmp_path, 6)):
        run = live(toy_run(empty), folder, TOY_PACE="0.012")
        wrapper = psutil.Process(run.process.pid)
        run.hear("is recorded") if number % 2 else eventually(wrapper.children)
        time.sleep(moments.uniform(0, 1))
        run.process.send_signal(signal.SIGSTOP)
        recorded |= {r.run: r.simulated_until for r in Store(empty).records()}
        family = tree.descendants(wrapper)

        run.process.kill()

        eventually(lambda family=family: not any(map(tree.alive, family)))
    runs = steer("status", empty, "--json").json["runs"]
    assert {run["run"]: run["simulated_until"] for run in runs} == recorded
    assert "interrupted" in {run["status"] for run in runs} <= {"interrupted", "completed"}


def test_sixteen_runs_at_once_each_keep_their_own_rows(empty, tmp_path, live):
    runs = [live(toy_run(empty, power=60 + n), f) for n, f in enumerate(folders(tmp_path, 16))]

    names = [run.result().json["run"] for run in runs]

    for power, name in enumerate(names, 60):
        run = Store(empty).load(name)
        assert (run.record.status, len(run.rows)) == ("completed", 101)
        assert run.rows.values["T"][-1] == pytest.approx(300 + power, abs=1.5 * power / 75)
        assert run.record.parameters["power"] == power


def test_full_disk_is_said_once_and_costs_neither_the_run_nor_the_study(empty, work):
    """runs/ is a real file system of two pages, in a mount namespace of its own."""
    (empty / "runs").mkdir()
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("needs mount namespaces")
    script = 'mount -t tmpfs -o size=8k none "$0/runs" && "$@" && "$1" -P -m steer status "$0"'
    words = map(str, ["unshare", "-rm", "sh", "-c", script, empty, *STEER, *toy_run(empty)])

    done = subprocess.run(
        list(words), cwd=work, env=os.environ | {"TOY_PACE": "0.04"}, capture_output=True, text=True
    )

    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    assert done.stderr.count("cannot record this run") == 1 and "1 interrupted" in done.stdout
    assert len((work / "out.csv").read_text().splitlines()) == 102


@pytest.mark.parametrize("harm", ["rm out.csv", ": > out.csv", "echo x > new; mv new out.csv"])
def test_watched_file_that_is_harmed_costs_neither_the_run_nor_its_rows(empty, work, live, harm):
    run = live(toy_run(empty, command=[*TOY, 75, 0.4]), TOY_PACE="0.3")
    eventually(lambda: any((r.simulated_until or 0) >= 2 for r in Store(empty).records()))

    subprocess.run(harm, shell=True, cwd=work, check=True)
    time.sleep(0.4)
    (work / "GO").touch()

    result = run.result()
    assert (result.code, result.json["status"]) == (0, "completed")
    assert Store(empty).load(result.json["run"]).rows.times[:21] == pytest.approx(
        [row / 10 for row in range(21)]
    )
