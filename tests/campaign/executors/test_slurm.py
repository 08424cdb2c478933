"""Batch scripts and job steps, on a real Slurm."""

import json
import os
import re
import shlex
import shutil
import sys
import time

import pytest

from steer.campaign.executors.slurm_job import host_of_each_core, job_options, node_equipment
from steer.campaign.resources import Needs
from steer.study.store import Store
from tests.campaign.support import (
    GATED,
    completed,
    output_of,
    seen_by,
    start,
    sweep,
    waiting,
)
from tests.support import (
    ROOT,
    STEER,
    TOY,
    TOY_STUDY,
    edit,
    eventually,
    shell,
    steer,
    stored,
    toy_run,
)
from tests.test_examples import coarsen_cavity, commands_in


def write_script(study, *options):
    (study / "job.sh").write_text(steer(*sweep(study, *options, "--slurm", "5m")).out)


def submit(slurm, study):
    sbatch = "sbatch", "--parsable", f"--output={study}/job.out", study / "job.sh"
    return output_of(start(*slurm, *sbatch)).strip()


def wait_for_the_job(slurm, study):
    eventually(lambda: not output_of(start(*slurm, "squeue", "-h")), (study / "job.out").read_text)


def allocated(slurm, job, *words):
    return start(*slurm, "salloc", "--quiet", *job.split(), *words)


def test_slurms_count_of_cores_is_unfolded():
    assert host_of_each_core(["a", "b", "c"], "2(x2),1") == ["a", "a", "b", "b", "c"]


@pytest.mark.parametrize(
    ("gres", "count"),
    [
        ("", 0),
        ("gpu:2(IDX:0-1)", 2),
        ("gpu:a100:2(IDX:0,3),gpu:1g.5gb:1(IDX:4),nvme:100(CNT:100)", 3),
        ("gpu:2080:4(IDX:0-3)", 4),
        ("gpu(CNT:2)", 2),
        ("gpu_memory:16,shard:8(8/8)", 0),
    ],
)
def test_nodes_gpus_are_counted_whatever_their_type(gres, count):
    assert len(node_equipment(1000, gres).gpus) == count


def test_job_asks_for_the_gpus_and_memory_of_its_largest_runs():
    runs = [Needs(8, 2, 16384), Needs(4, 1, 12288)]

    on_one_node = "--ntasks=4 --cpus-per-task=8 --gpus-per-task=2 --mem-per-cpu=3G"
    assert job_options(32, runs, calls_srun=False) == on_one_node.split()
    across_nodes = "--ntasks=8 --cpus-per-task=4 --gpus-per-task=1 --mem-per-cpu=3G"
    assert job_options(32, runs, calls_srun=True) == across_nodes.split()


def test_batch_script_passes_the_campaigns_options_on(shell_study):
    study = shell_study()
    options = "--runs=9", "--budget=2h", "--sampler=sobol", "--retry-failed"

    script = steer("campaign", study, *options, "--cores", 8, "--slurm", "90s").out

    assert script.endswith(f"campaign {study} {' '.join(options)}\n")
    assert "--ntasks=8\n" in script and "--time=2\n" in script and "USR1@10\n" in script


def test_each_run_is_a_step_a_cancel_interrupts_them_and_a_drain_lets_them_end(shell_study, slurm):
    study = shell_study(GATED, "cores: 2 if a == 3 else 1", points="a\n3\n4\n5\n6\n")
    write_script(study, "--cores", 4)
    job = submit(slurm, study)
    eventually(lambda: len(waiting(study)) == 3)
    steps = output_of(start(*slurm, "scontrol", "--oneliner", "show", "step", job))
    assert len(re.findall("Name=run-", steps)) == 3

    output_of(start(*slurm, "scancel", job))
    wait_for_the_job(slurm, study)
    assert [record.status for record in Store(study).records()] == ["interrupted"] * 3

    job = submit(slurm, study)
    eventually(lambda: len(waiting(study)) == 3)
    output_of(start(*slurm, "scancel", "--batch", "--signal=USR1", job))
    eventually(lambda: "no more runs" in (study / "job.out").read_text())
    (study / "go").touch()
    wait_for_the_job(slurm, study)
    assert len(completed(study)) == 3
    assert "the same command goes on" in (study / "job.out").read_text()


def test_batch_script_runs_a_campaign_on_the_gpus_and_memory_of_two_nodes(
    shell_study, slurm, mpich
):
    ranks = f"{mpich[0]} -n 2 sh -c 'echo $CUDA_VISIBLE_DEVICES' > gpus"
    study = shell_study(f"{ranks} && {GATED}", "gpus: 1\nmemory: 1G", points="a\n3\n4\n5\n6\n")
    write_script(study, "--cores", 6)
    edit(study / "job.sh", "exec ", "export HYDRA_BOOTSTRAP=slurm\nexec ")  # as Slurm 23.11 does

    job = submit(slurm, study)
    eventually(lambda: len(waiting(study)) == 3, seconds=60)
    steps = output_of(start(*slurm, "scontrol", "--oneliner", "show", "step", job))
    step = r"State=RUNNING .*NodeList=(\S+) .*Name=(run-\d+) .*TRES=cpu=2,mem=1G"
    nodes = {run: node for node, run in re.findall(step, steps)}
    seen = sorted((nodes[run.run], seen_by(study, run, "gpus")) for run in waiting(study))
    (study / "go").touch()
    wait_for_the_job(slurm, study)

    assert seen == [("n1", "0\n0"), ("n1", "1\n1"), ("n2", "0\n0")]
    assert completed(study) == [3, 4, 5, 6]


@pytest.mark.parametrize(
    ("solver", "srun", "at_once", "gpus"),
    [
        ("", "", 3, ["0", "0", "1"]),
        ("gpus: 0\nmemory: 600M", "", 2, ["", ""]),
        ("cores: 2\ngpus: 1", "srun", 3, ["0\n0", "0\n0", "1\n1"]),
        ("gpus: 0", "srun -n2", 4, [""] * 4),
    ],
    ids=["GPUs unstated", "memory", "own srun with GPUs", "own srun without"],
)
def test_runs_share_a_job_with_gpus_and_memory(shell_study, slurm, solver, srun, at_once, gpus):
    task = "echo $CUDA_VISIBLE_DEVICES >> gpus; echo $SLURM_JOB_ID > job; " + GATED
    command = f"{srun} sh -c '{task.replace('ROWS', 'true')}'; ROWS"
    study = shell_study(command, solver, points="a\n3\n4\n5\n6\n")
    process = allocated(slurm, "-n8 --gpus=3 --mem=1000", *STEER, *sweep(study))
    eventually(lambda: len(waiting(study)) == at_once, seconds=60)
    first, launched = waiting(study), len(list(study.glob("runs/run-*")))

    (study / "go").touch()

    output_of(process)
    runs = Store(study).records()
    assert completed(study) == [3, 4, 5, 6] and len({seen_by(study, r, "job") for r in runs}) == 1
    assert sorted(seen_by(study, run, "gpus") for run in first) == gpus
    assert launched == at_once


@pytest.mark.parametrize(
    ("solver", "command", "message"),
    [
        ("gpus: 3", "ROWS", "needs 3 GPUs (solver.gpus), and the campaign has 2 on one host"),
        ("gpus: 1", "srun -n6 ROWS", "needs 2 nodes for its 6 cores"),
    ],
)
def test_run_that_can_never_fit_the_job_is_refused(shell_study, slurm, solver, command, message):
    study = shell_study(command, solver, points="a\n1\n")

    process = allocated(slurm, "-n8 --gpus=3", *STEER, *sweep(study))

    assert message in output_of(process, code=2) and not Store(study).records()


@pytest.mark.parametrize("launcher", ["srun -n1", "mpiexec --oversubscribe -n 3"])
def test_srun_is_refused_where_slurm_does_not_know_a_runs_gpus(shell_study, slurm, needs, launcher):
    needs("mpiexec")
    study = shell_study("srun solver", "gpus: 1", points="a\n1\n")

    process = allocated(slurm, "-N1 -n3 --gpus=2", *launcher.split(), *STEER, *sweep(study))

    assert "Start steer directly" in output_of(process, code=2) and not Store(study).records()


def test_wait_in_sruns_queue_is_no_core_time_or_time_out_but_a_stall_after_it_is(
    shell_study, slurm
):
    command = "srun --mem=1000 sleep {{ 1000 if a == 2 else 0 }} && ROWS"
    mesh = "mesh: test {{ a }} != 3 || srun --mem=1000 true"
    study = shell_study(command, f"timeout: 3s\n{mesh}", points="a\n1\n2\n3\n")
    blocker = "srun --exact -n1 --mem=1000 sh -c 'touch held; until test -e go; do sleep .1; done'"
    campaign = shlex.join(map(str, [*STEER, *sweep(study)]))
    script = f"cd {study}; {blocker} & until test -e held; do sleep .1; done; {campaign}"
    process = allocated(slurm, "-N1 -n4 --mem=1000", "bash", "-c", script)

    def queued_for_longer_than_the_time_out():
        runs = Store(study).records()
        return len(runs) == 2 and all(time.time() > run.launched + 5 for run in runs)

    eventually(queued_for_longer_than_the_time_out)
    (study / "go").touch()

    output_of(process)
    quick, stalled, meshed = sorted(Store(study).records(), key=lambda run: run.parameters["a"])
    assert completed(study) == [1, 3] and "solver.timeout" in stalled.reason
    assert stalled.core_seconds > 3
    for run in (quick, stalled):
        assert run.start_up <= run.core_seconds < run.ended - run.launched - 2
    assert meshed.prepared < meshed.launched - quick.launched - 1


@pytest.mark.parametrize("job", ["its own", "salloc's"])
def test_wait_in_sruns_queue_is_no_core_time_of_a_plain_run(tmp_path, work, slurm, job):
    study = stored(tmp_path / "study", TOY_STUDY, [])
    srun = "srun --exact -n1 --mem=1000" if job == "salloc's" else "srun -N2 --exclusive"
    blocker = f"{srun} sh -c 'touch held; until test -e go; do sleep .1; done'"
    solver = f"srun -n1 --mem=1000 env TOY_LAST=50 {SOLVER}".split()
    run = shlex.join(map(str, [*STEER, *toy_run(study, command=solver)]))
    script = "bash", "-c", f"cd {work}; {blocker} & until test -e held; do sleep .1; done; {run}"
    job_words = ["salloc", "--quiet", "-N1", "-n4", "--mem=1000"] if job == "salloc's" else []
    process = start(*slurm, *job_words, *script)

    eventually(lambda: any(time.time() > run.launched + 5 for run in Store(study).records()))
    (work / "go").touch()
    eventually(lambda: Store(study).records()[0].simulated_until)
    time.sleep(1)
    (work / "END").touch()

    output_of(process)
    (record,) = Store(study).records()
    assert record.status == "completed" and record.start_up > 0
    assert record.start_up + 1 < record.core_seconds < record.ended - record.launched - 2


SOLVER = shlex.join([*TOY, "75", "0.4"])


@pytest.mark.parametrize(
    "line",
    [f"srun {SOLVER}; cp state post", f"srun sh -c '{SOLVER}; cp state post'"],
    ids=["srun in a shell", "shell in srun"],
)
def test_solver_under_its_own_srun_is_stopped_and_saves_before_the_next_line(toy, slurm, line):
    command = json.dumps(f"export TOY_PACE=0.5 TOY_SAVE=0.3; {line}")
    edit(toy / "study.yaml", "watch: out.csv", f"watch: out.csv, command: {command}")
    (toy.parent / "points.csv").write_text("power,rate\n75,0.4\n")
    write_script(toy, "--cores", 2)

    submit(slurm, toy)
    wait_for_the_job(slurm, toy)

    record = Store(toy).records()[-1]
    assert record.status == "stopped", (toy / "job.out").read_text()
    assert seen_by(toy, record, "post").split()[1:] == ["SIGTERM"]


def test_srun_with_a_job_of_its_own_is_stopped_where_only_a_jobs_steps_are_listed(toy, slurm, work):
    """Slurm 22.05 has no enable_stepmgr, so this scontrol hides the steps as 24.05's would."""
    scontrol = work / "scontrol"
    real = shutil.which("scontrol")
    scontrol.write_text(f'#!/bin/sh\ncase "$*" in *step) ;; *) exec {real} "$@";; esac\n')
    scontrol.chmod(0o755)
    words = *STEER, *toy_run(toy, command=("sh", "-c", f"srun {SOLVER}; cp state post"))
    path = f"{work}:{os.environ['PATH']}"

    output_of(start(*slurm, "env", f"--chdir={work}", *words, TOY_PACE="0.5", PATH=path))

    assert Store(toy).records()[-1].status == "stopped"
    assert (work / "post").read_text().split()[1:] == ["SIGTERM"]


def test_study_run_in_an_allocation_is_a_job_step(shell_study, slurm):
    study = shell_study(GATED, "cores: 2")
    code = f"import steer; print(steer.Study.open('{study}').run({{'a': 3}}).status)"
    driver = start(*slurm, "salloc", "--quiet", "-n", 4, sys.executable, "-c", code)
    eventually(lambda: waiting(study))

    job = output_of(start(*slurm, "squeue", "--noheader", "--format=%i")).strip()
    steps = output_of(start(*slurm, "scontrol", "--oneliner", "show", "step", job))
    (study / "go").touch()

    assert output_of(driver).split() == ["completed"]
    assert re.search(r"CPUs=2 .*Name=run-0001", steps), steps


def test_openfoam_example_runs_locally_under_mpiexec_and_under_slurm(tmp_path, slurm, needs):
    needs("blockMesh", "mpiexec")
    for name in ("campaign", "openfoam/case"):
        shutil.copytree(ROOT / "examples" / name, tmp_path / name)
    coarsen_cavity(tmp_path / "openfoam/case")
    study = tmp_path / "campaign"
    *here, batch = commands_in(study / "README.md")

    shell(study, "".join(here) + shlex.join([*slurm, "bash", "-ec", batch]))

    records = Store(study).records()
    assert [(run.status, run.simulated_until) for run in records[:2]] == [("completed", 100)] * 2
    assert [(run.rule, run.has_result) for run in records[2:]] == [("prior", True)] * 4
    assert len({run.final["T_mean"].value for run in records}) == 6
