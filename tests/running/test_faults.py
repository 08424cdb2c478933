"""Faults of the machine around a run, each with real processes."""

import json
import os
import random
import shlex
import signal
import subprocess
import time

import psutil
import pytest

from steer.running.process import tree
from steer.study.store import Store
from tests.support import STEER, TOY, TOY_STUDY, eventually, steer, stored, toy_run


@pytest.fixture
def empty(tmp_path):
    """However many runs finish in it, none is stopped."""
    return stored(tmp_path / "empty", TOY_STUDY.replace("audit: 0", "audit: 100%"), [])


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


def on_a_small_disk(disk, script, *words, **environment):
    """`disk` is a real file system of 8 MiB, in a mount namespace of its own."""
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("needs mount namespaces")
    disk.mkdir(exist_ok=True)
    script = f'mount -t tmpfs -o size=8m none "$0" && {script}'
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script, *map(str, [disk, *words])],
        cwd=disk.parent,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done


def test_full_disk_is_said_once_and_costs_neither_the_run_nor_the_study(empty):
    fill = f"sleep 0.5; cat /dev/zero > runs/full; {shlex.join(TOY)} 75 0.4"
    words = *STEER, *toy_run(empty, command=["sh", "-c", fill])
    script = '"$@" && rm runs/full && "$1" -P -m steer status .'

    done = on_a_small_disk(empty / "runs", script, *words, TOY_PACE="0.03")

    assert done.stderr.count("cannot record this run") == 1 and "Traceback" not in done.stderr
    assert len((empty / "out.csv").read_text().splitlines()) == 102


def test_forecast_outlasts_a_saved_state_that_fills_the_disk(toy, tmp_path):
    script = f'cp -r {toy} "$0" && cd "$0" && ("$@"; "$1" -P -m steer status toy --json)'

    done = on_a_small_disk(
        tmp_path / "disk", script, *STEER, *toy_run("toy"), TOY_PACE="0.3", TOY_FAULT="bulky"
    )

    last = json.loads(done.stdout.splitlines()[-1])["runs"][-1]
    assert last["status"] == "failed" and "No space left" in done.stderr
    assert last["final"]["T"]["value"] == pytest.approx(373.6, abs=0.5)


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
