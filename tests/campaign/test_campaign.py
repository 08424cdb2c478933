"""The real command, on this machine's processes."""

import json
import logging
import os
import pty
import shlex
import signal
import subprocess

import psutil
import pytest

from steer.running.process import tree
from steer.study.store import Store
from tests.campaign.support import GATED, SIX, completed, runs_after, sweep, waiting
from tests.support import STEER, TOY, edit, eventually, steer


def test_sweep_runs_each_row_once_in_shuffled_order_and_again_runs_nothing(shell_study):
    rows = "".join(f"p{n};{n % 7},5\r\n" for n in range(8))  # as a German spreadsheet saves it
    study = shell_study("echo {{ seed }} > seed; ROWS", points="\ufeffRun;A\r\n" + rows)

    runs = steer(*sweep(study, "--cores", 1)).json["runs"]

    names = [run["run"] for run in runs]
    assert names != sorted(names) == [f"p{n}" for n in range(8)]
    assert {run["final"]["y"]["value"] for run in runs if run["run"] in ("p0", "p7")} == {0.5}
    assert len({path.read_text() for path in study.glob("runs/*/work/seed")}) == 8
    assert runs_after(*sweep(study)) == runs


def test_changed_command_runs_the_points_anew_unless_it_is_the_same_case(shell_study, caplog):
    caplog.set_level(logging.INFO, "steer")
    study = shell_study("true 1; ROWS", points="a\n1\n")
    runs_after(*sweep(study))
    edit(study / "study.yaml", "true 1", "true 2")
    assert len(runs_after(*sweep(study, "--same-case"))) == 1
    edit(study / "study.yaml", "true 2", "true 3")

    runs = runs_after(*sweep(study))

    assert len(runs) == 2 and "another command" in caplog.text


def test_changed_derived_value_starts_another_case(shell_study):
    study = shell_study("true {{ b }}; ROWS", "derived: {b: a * 2}", points=SIX)
    runs_after(*sweep(study, "--cores", 1))
    edit(study / "study.yaml", "a * 2", "a * 77")

    runs_after(*sweep(study, "--cores", 1))

    assert [record.case for record in Store(study).records()] == [1] * 6 + [2] * 6


def test_stopped_runs_free_their_cores_are_counted_and_keep_what_a_restart_needs(toy):
    command = "touch fields/early; " + shlex.join(TOY) + " {{ power }} {{ rate }}"
    more = f"command: '{command}', mesh: 'mkdir fields; touch mesh.msh', keep: out.csv"
    edit(toy / "study.yaml", "watch: out.csv", f"watch: out.csv, {more}")
    (toy.parent / "points.csv").write_text("power,rate\n70,0.4\n75,0.35\n80,0.45\n")

    result = steer(*sweep(toy, "--cores", 2), TOY_PACE="0.3").json

    runs = result["runs"][-3:]
    assert [run["status"] for run in runs] == ["stopped"] * 3
    assert runs[2]["launched"] > min(run["ended"] for run in runs[:2])
    assert result["core_seconds"]["avoided"] > 0 and result["core_seconds"]["training"] > 0
    work = toy / "runs" / runs[0]["run"] / "work"
    left = {path.name for path in work.rglob("*")}
    assert left == {"out.csv", "state", "mesh.msh", "fields", "steer-result.json"}
    resumed = steer("run", toy, "--resume", runs[0]["run"], "--json", cwd=work).json
    assert resumed["status"] == "completed" and not resumed["check"]["wrong"]


def test_parallel_lammps_runs_never_hold_more_cores_than_there_are(shell_study, needs):
    needs("lmp", "mpirun")
    script = "lattice fcc 0.8\nregion r block 0 3 0 3 0 3\ncreate_box 1 r\ncreate_atoms 1 box\n"
    script += "mass 1 1\nvelocity all create {{ a }} {{ seed }}\nthermo 1\nrun 4\n"
    solver = "template: case\ncores: 2 if a > 2 else 1"
    study = shell_study("mpirun -n {{ cores }} lmp -in in.lj", solver, points="a\n1\n2\n3\n4\n")
    edit(study / "study.yaml", "{y: {}}", "{Temp: {}}")
    edit(study / "study.yaml", "out.csv", "log.lammps")
    (study / "case").mkdir()
    (study / "case/in.lj").write_text(script)

    runs = runs_after(*sweep(study, "--cores", 3))

    for run in runs:
        assert run["status"] == "completed" and run["cores"] == 1 + (run["parameters"]["a"] > 2)
        log = (study / "runs" / run["run"] / "work/log.lammps").read_text()
        assert f"on {run['cores']} procs" in log
        assert sum(r["cores"] for r in runs if r["launched"] <= run["launched"] < r["ended"]) <= 3


def test_failures_stalls_and_meshing_are_recorded_and_only_named_files_are_kept(shell_study):
    command = (
        "{% if a == 1 %}(echo out of memory; exit 9) | cat{% elif a == 2 %}sleep 99{% endif %}"
    )
    solver = "mesh: touch mesh.msh; test {{ a }} != 3\ntimeout: 3s\nkeep: '*.csv'"
    study = shell_study(f"test -e mesh.msh && ROWS\n    {command}", solver, points=SIX)

    runs = {r["parameters"]["a"]: r for r in runs_after(*sweep(study, "--cores", 3))}

    assert [runs[a]["status"] for a in (1, 2, 3, 4)] == ["failed"] * 3 + ["completed"]
    assert runs[1]["log_tail"] == "out of memory" and "code 9" in runs[1]["reason"]
    assert "solver.timeout" in runs[2]["reason"] and "solver.mesh" in runs[3]["reason"]
    left = {a: [p.name for p in study.glob(f"runs/{runs[a]['run']}/work/*")] for a in (1, 4)}
    assert "mesh.msh" in left[1] and set(left[4]) == {"out.csv", "steer-result.json"}
    assert len(runs_after(*sweep(study))) == 6


def test_first_runs_all_failing_halt_the_campaign_and_are_retried_once_mended(shell_study, caplog):
    study = shell_study("$SOLVER || exit; ROWS")
    words = "campaign", study, "--runs", 8, "--cores", 1, "--json"

    runs_after("campaign", study, "--runs", 1, "--json", SOLVER="true")

    runs = runs_after(*words, code=1, SOLVER="no-such-solver")

    assert len(runs) == 6 and "no-such-solver: command not found" in caplog.text
    runs_after(*words, SOLVER="true")
    assert len(set(completed(study))) == 8


def test_ctrl_c_leaves_no_solver_and_the_same_command_goes_on(shell_study, live):
    study = shell_study(GATED, points=SIX)
    campaign = live(sweep(study, "--cores", 2))
    eventually(lambda: len(waiting(study)) == 2)
    assert "live campaign already" in steer(*sweep(study), code=2).err
    processes = tree.descendants(psutil.Process(campaign.process.pid))

    os.killpg(campaign.process.pid, signal.SIGINT)

    assert campaign.result().code == 130
    eventually(lambda: not any(map(tree.alive, processes)))
    (study / "go").touch()
    statuses = [run["status"] for run in runs_after(*sweep(study, "--cores", 1))]
    assert completed(study) == [1, 2, 3, 4, 5, 6] and statuses.count("interrupted") == 2


@pytest.mark.parametrize("killed", ["worker", "reaper"])
def test_dead_worker_or_reaper_is_replaced_and_its_point_is_run_again(shell_study, live, killed):
    study = shell_study(GATED, points="a\n3\n")
    campaign = live(sweep(study))
    eventually(lambda: waiting(study))
    worker, reaper, solver, *_ = psutil.Process(campaign.process.pid).children(recursive=True)

    (worker if killed == "worker" else reaper).kill()

    campaign.hear("interrupted")
    assert not tree.alive(solver)
    result = json.loads((study / "runs/run-0001/work/steer-result.json").read_text())
    assert result["status"] == "interrupted"
    (study / "go").touch()
    assert campaign.result().code == 0 and completed(study) == [3]


def test_budget_ends_an_exploration_under_a_live_view(shell_study):
    study = shell_study("sleep 0.3; ROWS")
    ours, theirs = pty.openpty()
    words = [*STEER, "campaign", study, "--budget", "2s", "--cores", "1"]

    subprocess.run(words, stderr=theirs, check=True, env=os.environ | {"TERM": "xterm"})

    assert b"running on 1 of 1 cores" in os.read(ours, 1 << 16)
    costs = [record.core_seconds for record in Store(study).records()]
    assert sum(costs[:-1]) < 2 < sum(costs) + max(costs)


@pytest.mark.parametrize(
    ("options", "points", "message"),
    [
        ((), "b\n1\n", "there is no column 'a'"),
        ((), "run,a\n../x,1\n", "cannot be a folder's name"),
        (("--budget", "3"), SIX, "like 200h"),
        (("--cores", 1), SIX, "needs 2 cores"),
    ],
)
def test_bad_input_is_refused_before_any_run(shell_study, options, points, message):
    study = shell_study(solver="cores: 2", points=points)

    assert message in steer(*sweep(study, *options), code=2).err
    assert not list(study.glob("runs/*"))
