"""Under real launchers: Open MPI, MPICH and Slurm."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import psutil
import pytest

from steer.running.process import tree
from steer.study.store import Store
from tests.campaign.test_campaign import GATED, SIX, blocked, finished, sweep
from tests.support import ROOT, STEER, TOY, edit, eventually, shell, steer


def launch(*words, **environment):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(list(map(str, words)), env=os.environ | environment, **pipes)


def succeeds(process):
    said = process.communicate(timeout=120)[0]
    assert process.returncode == 0, said
    return said


@pytest.fixture(scope="session")
def mpich(tmp_path_factory):
    """The wheel, apart: beside steer, its mpirun would take the place of the solvers' own."""
    prefix = tmp_path_factory.mktemp("mpich")
    pip = sys.executable, "-m", "pip", "install", "--quiet", "--ignore-installed"
    subprocess.run([*pip, "--prefix", prefix, "mpich"], check=True)
    return prefix / "bin/mpiexec", {"MPI4PY_LIBMPI": str(prefix / "lib/libmpi.so.12")}


@pytest.mark.parametrize("library", ["Open MPI", "MPICH"])
def test_ranks_run_parallel_solvers_and_a_dead_rank_loses_nothing(
    shell_study, needs, mpich, library
):
    needs("mpiexec")
    mpiexec, environment = mpich if library == "MPICH" else ("mpiexec", {})
    command = "mpirun -n {{ cores }} printenv OMPI_COMM_WORLD_SIZE > size && " + GATED
    study = shell_study(command, "cores: 2 if a == 1 else 1", points="a\n1\n3\n4\n")
    words = mpiexec, "-n", 3, *STEER, *sweep(study)
    first = launch(*words, **environment)
    eventually(lambda: blocked(study) == 2 and len(list(study.glob("runs/*/work/began"))) >= 2)
    family = tree.descendants(psutil.Process(first.pid))

    psutil.Process(next(r for r in Store(study).records() if not r.ended).owner.pid).kill()

    first.communicate(timeout=60)
    eventually(lambda: not any(map(tree.alive, family)))
    (study / "go").touch()
    assert succeeds(launch(*words, **environment)).count('{"runs"') == 1
    assert finished(study) == [1, 3, 4]
    assert "2\n2\n" in {path.read_text() for path in study.glob("runs/*/work/size")}


def test_launcher_of_another_library_is_refused(shell_study, needs, mpich):
    needs("mpiexec")
    study = shell_study(points=SIX)

    process = launch(mpich[0], "-n", 2, *STEER, *sweep(study), MPI4PY_MPIABI="openmpi")

    assert "that library's own mpiexec" in process.communicate(timeout=60)[0]
    assert process.returncode == 2 and not (study / "runs").exists()


def submitted(slurm, study, *options):
    script = study / "job.sh"
    script.write_text(steer(*sweep(study, *options, "--slurm", "5m")).out)
    said = succeeds(launch(*slurm, "sbatch", "--parsable", f"--output={study}/job.out", script))
    return said.strip()


def wait_for_the_job(slurm, study):
    eventually(lambda: not succeeds(launch(*slurm, "squeue", "-h")), (study / "job.out").read_text)


def test_slurm_gives_a_step_for_each_run_drains_and_takes_a_cancel_as_an_interruption(
    shell_study, slurm
):
    study = shell_study(GATED, "cores: 2 if a == 3 else 1", points="a\n3\n4\n5\n6\n")
    job = submitted(slurm, study, "--cores", 4)
    eventually(lambda: blocked(study) == 3)
    steps = succeeds(launch(*slurm, "squeue", "-hs", "-o", "%j"))
    assert len(re.findall("run-", steps)) == 3

    succeeds(launch(*slurm, "scancel", job))
    wait_for_the_job(slurm, study)
    assert [record.status for record in Store(study).records()] == ["interrupted"] * 3

    job = submitted(slurm, study, "--cores", 4)
    eventually(lambda: blocked(study) == 3)
    succeeds(launch(*slurm, "scancel", "--batch", "--signal=USR1", job))
    eventually(lambda: "no more runs" in (study / "job.out").read_text())
    (study / "go").touch()
    wait_for_the_job(slurm, study)
    assert (
        len(finished(study)) == 3 and "the same command goes on" in (study / "job.out").read_text()
    )


def test_solver_under_its_own_srun_is_stopped_through_slurm_and_saves(toy, slurm):
    command = f"TOY_PACE=0.3 srun {shlex.join(TOY)} " + "{{ power }} {{ rate }}"
    edit(toy / "study.yaml", "watch: out.csv", f"watch: out.csv, command: '{command}'")
    (toy.parent / "points.csv").write_text("power,rate\n75,0.4\n")

    submitted(slurm, toy, "--cores", 2)
    wait_for_the_job(slurm, toy)

    record = Store(toy).records()[-1]
    assert record.status == "stopped", (toy / "job.out").read_text()
    assert (toy / "runs" / record.run / "work/state").read_text().split()[1:] == ["SIGTERM"]


def test_openfoam_example_runs_locally_under_mpiexec_and_under_slurm(tmp_path, slurm, needs):
    needs("blockMesh", "mpiexec")
    for name in ("campaign", "openfoam/case"):
        shutil.copytree(ROOT / "examples" / name, tmp_path / name)
    study = tmp_path / "campaign"
    *here, batch = re.findall(r"```sh\n(.*?)```", (study / "README.md").read_text(), re.DOTALL)

    shell(study, "".join(here) + shlex.join([*slurm, "bash", "-ec", batch]))

    records = Store(study).records()
    assert [(record.status, record.simulated_until) for record in records] == [
        ("completed", 100)
    ] * 6
    assert len({record.final["T_mean"].value for record in records}) == 6
