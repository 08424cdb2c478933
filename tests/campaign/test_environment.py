"""What a campaign's solver finds in its environment."""

import os
import socket
from pathlib import Path

import pytest

from adapters import Launch
from steer.campaign.environment import solver_environment
from steer.campaign.messages import RunOrder
from steer.campaign.resources import Needs
from steer.study.record import Allocation
from tests.campaign.support import run_template

JOB = {"SLURM_JOB_ID": "7", "SLURM_CONF": "/etc/other.conf", "SLURM_NNODES": "4"}


@pytest.fixture
def environment_of(tmp_path, monkeypatch):
    def environment_of(line, given, cores=8, needs=None, **order):
        allocation = Allocation("", tuple(range(cores)), 1)
        order = RunOrder("run", {}, allocation, needs or Needs(cores), **order)
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", given)
            return solver_environment(
                order, Launch(tmp_path, ("sh", "-c", line)), tmp_path / "hosts"
            )

    return environment_of


@pytest.mark.parametrize(
    ("line", "threads"),
    [
        ("solver", "8"),
        ("mpirun solver", "1"),
        ("mpirun -np 8 sh -c solver", "1"),
        ("srun -n2 -c4 solver", "4"),
        ("fluent 3d -t8", "1"),
        ("comsol batch -np 8", "8"),
        ("gmx mdrun -ntmpi 1", "8"),
        ("OMP_NUM_THREADS=1 prepare; solver", "8"),
        ("OMP_NUM_THREADS=4 prepare; mpirun solver", "1"),
        ("OMP_NUM_THREADS=4 mpirun -n 2 mesher; mpirun -n 8 solver", "1"),
        ("gmx mdrun -ntmpi 2 -ntomp 4", None),
        ("gmx mdrun -nt 8 -ntmpi 2", None),
        ("mpirun -n 4 gmx_mpi mdrun -ntomp $THREADS", None),
    ],
)
def test_threads_fill_the_runs_cores_unless_gromacs_is_told_its_own(environment_of, line, threads):
    assert environment_of(line, {}).get("OMP_NUM_THREADS") == threads


def test_mpirun_is_not_led_to_slurm_but_slurms_commands_still_find_it(environment_of):
    hydra = dict.fromkeys(("HYDRA_BOOTSTRAP", "I_MPI_HYDRA_BOOTSTRAP"), "slurm")
    extra = ("HYDRA_LAUNCHER_EXTRA_ARGS", "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS")
    given = JOB | hydra | dict.fromkeys(extra, "--external-launcher")

    assert environment_of("mpirun solver", given).keys() & given.keys() == {"SLURM_CONF"}


def test_own_srun_gets_tasks_of_the_size_that_it_asks_for(environment_of):
    given = JOB | {"SLURM_CPUS_PER_TASK": "2", "SLURM_TRES_PER_TASK": "cpu=2"}

    found = environment_of("srun -c4 solver", given, nodes=1)

    assert (found["SLURM_NTASKS"], found["SLURM_CPUS_PER_TASK"]) == ("2", "4")
    assert not found.keys() & {"SLURM_TRES_PER_TASK", "SLURM_NNODES", "SLURM_OVERLAP"}


def test_threads_of_another_program_do_not_cost_srun_its_tasks(environment_of):
    found = environment_of("OMP_NUM_THREADS=8 prepare; srun solver", JOB, nodes=1)

    assert (found["SLURM_NTASKS"], found["SLURM_CPUS_PER_TASK"]) == ("8", "1")


@pytest.mark.parametrize(
    ("line", "gpus"),
    [("srun solver --gpus 2", "2"), ("srun -n 2 --gres=gpu:1 solver", None)],
)
def test_srun_gets_the_runs_gpus_unless_its_own_options_ask_for_some(environment_of, line, gpus):
    assert environment_of(line, JOB, needs=Needs(8, 2), nodes=1).get("SLURM_GPUS") == gpus


def test_sruns_options_are_found_before_the_command_is_filled_in(tmp_path):
    line = "srun -n {{ 2 * a }} {% if a %}--gres=gpu:1{% endif %} solver --gpus 2"

    assert run_template(tmp_path, line).srun_arguments() == [["-n", "1", "--gres=gpu:1"]]


def test_list_of_hip_does_not_overrule_the_runs_gpus(environment_of):
    found = environment_of("solver", {"HIP_VISIBLE_DEVICES": "0,1"}, gpus=("1",))

    assert found["CUDA_VISIBLE_DEVICES"] == "1" and "HIP_VISIBLE_DEVICES" not in found


def test_host_lists_of_pbs_and_lsf_name_only_the_runs_host(environment_of):
    given = dict.fromkeys(("PBS_NODEFILE", "LSB_MCPU_HOSTS", "LSB_HOSTS", "PE_HOSTFILE"), "first")
    here = socket.gethostname()

    found = environment_of("mpirun solver", given, cores=2, cpus=(0, 1))

    assert Path(found["PBS_NODEFILE"]).read_text().split() == [here, here]
    assert (found["LSB_MCPU_HOSTS"], found["LSB_HOSTS"]) == (f"{here} 2", f"{here} {here}")
    assert "PE_HOSTFILE" not in found


def test_run_that_is_larger_than_this_machine_keeps_the_jobs_hosts(environment_of):
    found = environment_of("mpirun solver", {"PBS_NODEFILE": "all"}, cores=os.cpu_count() + 1)

    assert found["PBS_NODEFILE"] == "all"
