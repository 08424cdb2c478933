"""Campaigns with a goal, and with stopping.skip, on real processes."""

import shlex
import shutil

import numpy as np
import pytest

from steer.campaign.standings import Contest
from steer.study import spec_file
from steer.study.store import Store
from tests import toy_solver
from tests.campaign.support import runs_after, sweep
from tests.support import TOY, edit, made_run, steer, stored


@pytest.fixture
def launching_toy(toy):
    command = shlex.join(TOY) + " {{ power }} {{ rate }}"
    edit(toy / "study.yaml", "watch: out.csv", f"watch: out.csv, command: '{command}'")
    (toy.parent / "points.csv").write_text("power,rate\n70,0.4\n75,0.35\n80,0.45\n")
    return toy


def truth(run):
    return toy_solver.temperature(*run["parameters"].values(), toy_solver.END)


def test_optimisation_resumes_and_reports_the_best_design_that_meets_the_constraint(shell_study):
    study = shell_study()
    words = "campaign", study, "--maximize", "y", "--subject-to", "y < 6", "--cores", 2, "--json"
    first = runs_after(*words, "--runs", 3)

    result = steer(*words, "--runs", 12)

    runs, best = result.json["runs"], result.json["best"]
    assert runs[:3] == first and len({run["parameters"]["a"] for run in runs}) == 12
    allowed = [run["parameters"]["a"] for run in runs if run["parameters"]["a"] < 6]
    assert best["final"]["y"]["value"] == best["parameters"]["a"] == max(allowed) > 5.5
    assert "The best design, the highest y with y < 6" in result.out and "status" in result.out


def test_search_holds_the_parameters_that_are_set_and_no_other_run_competes(shell_study):
    more = ", dx: [1, 4], wall: {choices: [smooth, rough]}"
    study = shell_study(more=more, points="a,dx,wall\n10,4,rough\n10,2,smooth\n")
    runs_after(*sweep(study))
    held = "--set", "dx=2", "--set", "wall=rough"

    result = steer("campaign", study, "--maximize", "y", *held, "--runs", 3, "--json")

    points = [run["parameters"] for run in result.json["runs"][2:]]
    assert [(point["dx"], point["wall"]) for point in points] == [(2, "rough")] * 3
    assert result.json["best"]["parameters"] == max(points, key=lambda point: point["a"])
    assert Contest.latest(study, spec_file.load(study)).held == {"dx": 2, "wall": "rough"}


def pruned_beside_cooler_runs(study, cooler, power):
    edit(study / "study.yaml", "tolerance: 0.5", "tolerance: 1.0e-7")
    for powers, pace in ((cooler, "0"), ((*cooler, power), "0.1")):
        rows = "".join(f"{one},0.4\n" for one in powers)
        (study.parent / "points.csv").write_text("power,rate\n" + rows)
        runs = runs_after(*sweep(study, "--cores", 1), "--minimize", "T", TOY_PACE=pace)
    assert runs[-1]["status"] == "pruned"
    return runs[-1]


def test_pruned_run_has_its_own_bounds_and_is_not_done_for_a_sweep(launching_toy):
    words = sweep(launching_toy, "--cores", 1)

    pruned = pruned_beside_cooler_runs(launching_toy, cooler=[55], power=90)

    final = pruned["final"]["T"]
    assert "it cannot win" in pruned["reason"]
    assert (
        final["lower"] < truth(pruned) < final["upper"] and final["upper"] - final["lower"] > 1e-3
    )
    assert runs_after(*words, "--minimize", "T")[-1] == pruned
    again = runs_after(*words)[-1]
    assert again["run"] != pruned["run"] and again["parameters"] == pruned["parameters"]


def test_stopped_run_that_looks_best_is_run_again_to_its_end(launching_toy):
    study = launching_toy
    (study.parent / "points.csv").write_text("power,rate\n75,0.4\n")
    stopped = runs_after(*sweep(study), TOY_PACE="0.3")[-1]
    near = f"{truth(stopped) - 0.1} < T < {truth(stopped) + 0.1}"

    result = steer(*sweep(study), "--maximize", "T", "--subject-to", near).json

    assert [run["status"] for run in result["runs"][-2:]] == ["stopped", "completed"]
    assert result["best"]["final"]["T"]["value"] == pytest.approx(truth(stopped))


def test_best_design_of_a_sweep_is_one_of_its_points(launching_toy):
    result = steer(*sweep(launching_toy, "--cores", 1), "--minimize", "T").json

    swept = result["runs"][32:]
    assert len(swept) == 3 and min(map(truth, result["runs"])) < min(map(truth, swept))
    assert result["best"]["parameters"] == min(swept, key=truth)["parameters"]


@pytest.mark.parametrize("goal", ["--boundary=T = {forecast}", "--maximize=twice"])
def test_search_with_a_new_goal_takes_up_the_points_that_were_pruned(launching_toy, goal):
    study = launching_toy
    edit(study / "study.yaml", "[50, 100]", "{choices: [50, 55, 60, 65]}")
    edit(study / "study.yaml", "[0.2, 0.6]", "{choices: [0.4]}")
    shutil.rmtree(study / "runs")
    shutil.rmtree(study / "models")
    pruned = pruned_beside_cooler_runs(study, cooler=(50, 55, 60), power=65)
    edit(study / "study.yaml", "quantities:", "quantities:\n  twice: {expression: 2 * T}")
    option = goal.format(forecast=pruned["final"]["T"]["value"])

    again = runs_after("campaign", study, "--runs", 9, "--cores", 1, "--json", option)[4:]

    assert pruned["parameters"] in [run["parameters"] for run in again]


def test_goal_on_a_field_is_refused_before_any_run(shell_study):
    study = shell_study()
    field = made_run(1, {"a": 1}, range(5), {"y": np.ones((5, 3))})
    stored(study, (study / "study.yaml").read_text(), [field])

    result = steer("campaign", study, "--boundary", "y = 1", "--runs", 3, code=2)

    assert "y is a field" in result.err and len(Store(study).records()) == 1


def test_batch_script_keeps_the_goal(shell_study):
    goal = "--minimize=y", "--subject-to=y > 1", "--subject-to=y < 2"

    script = steer("campaign", shell_study(), *goal, "--runs", 9, "--cores", 2, "--slurm", "1h").out

    assert set(goal) < set(shlex.split(script.splitlines()[-1]))


def test_known_points_are_skipped_and_audits_check_that(launching_toy):
    study = launching_toy
    edit(study / "study.yaml", "audit: 0", "audit: 0, skip: true")
    steer("train", study)

    runs = runs_after(*sweep(study, "--cores", 1))[-3:]

    assert [run["status"] for run in runs[1:]] == ["skipped"] * 2
    for run in runs[1:]:
        assert run["final"]["T"]["lower"] < truth(run) < run["final"]["T"]["upper"]
        assert not run["core_seconds"] and not (study / "runs" / run["run"] / "work").exists()
    assert runs_after(*sweep(study))[-3:] == runs

    edit(study / "study.yaml", "audit: 0", "audit: 100%")
    (study.parent / "points.csv").write_text("power,rate\n72,0.4\n77,0.35\n")
    for audit in runs_after(*sweep(study, "--cores", 1))[-2:]:
        assert audit["status"] == "completed" and audit["check"]["stop_at"] == 0

    edit(study / "study.yaml", "skip: true", "skip: false")
    (study.parent / "points.csv").write_text("power,rate\n70,0.4\n75,0.35\n80,0.45\n")
    assert len(runs_after(*sweep(study))) == 32 + 3 + 2 + 2
