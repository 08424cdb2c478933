"""A solver's environment, in which it finds its run's cores and GPUs, and no others."""

import os
import re
import socket
from collections.abc import Mapping
from pathlib import Path

from adapters import Launch
from adapters.launch import calls
from adapters.launch.cores import command_lines
from adapters.launch.names import GROMACS
from steer.campaign.executors import mpi, slurm
from steer.campaign.machine import VISIBLE_GPUS
from steer.campaign.messages import RunOrder
from steer.campaign.run_template import srun_arguments
from steer.running.case.commands import cores_asked_for

_THREADS = "OMP_NUM_THREADS"
_VISIBLE_GPUS_OF_HIP = "HIP_VISIBLE_DEVICES"  # with this, AMD's HIP would not read VISIBLE_GPUS
_GROMACS_THREAD_OPTIONS = frozenset({"-nt", "-ntomp"})

# Without these, every mpirun pins its ranks to the same first cores, or refuses to start.
_SHARE_THE_MACHINE = {
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}

# What batch systems other than Slurm tell MPI launchers of a job's hosts.
_HOST_FILES = ("PBS_NODEFILE", "LSB_DJOB_HOSTFILE", "LSB_DJOB_RANKFILE", "COBALT_NODEFILE")
_OTHER_HOST_FILES = re.compile(r"PE_HOSTFILE|LOADL_HOSTFILE|(I_MPI_)?HYDRA_HOST_FILE")
_ASK_NO_BATCH_SYSTEM = {  # Open MPI gets the hosts of PBS and LSF through their libraries
    "OMPI_MCA_ras": "^tm,lsf",
    "OMPI_MCA_plm": "^tm,lsf",
    "PRTE_MCA_ras": "^pbs,lsf",
    "PRTE_MCA_plm": "^tm,lsf",
}


def solver_environment(order: RunOrder, launch: Launch, host_file: Path) -> dict[str, str]:
    """Give the environment for one of a run's commands. `host_file` is written if it is needed."""
    needs, request = order.needs, cores_asked_for(launch)
    cores_per_rank = max(needs.cores // (request.ranks or 1), 1)
    threads = (request.threads or 1) if request.has_launcher else cores_per_rank
    environment = mpi.without_launcher_variables(os.environ)
    sruns = srun_arguments(launch)
    if sruns and "SLURM_JOB_ID" in environment:
        environment = slurm.for_own_steps(environment, order, sruns, min(threads, cores_per_rank))
    else:
        environment = slurm.without_slurm_variables(environment)
    # Without steer's own ranks, a run may be given more cores than its host has, to span hosts.
    if order.cpus or needs.cores <= len(os.sched_getaffinity(0)):
        environment = _for_this_host_only(environment, needs.cores, host_file)
    if order.gpus or needs.gpus == 0:
        environment[VISIBLE_GPUS] = ",".join(order.gpus)
        environment.pop(_VISIBLE_GPUS_OF_HIP, None)
    environment = _SHARE_THE_MACHINE | {_THREADS: str(threads)} | environment
    if _gives_gromacs_its_threads(launch):
        del environment[_THREADS]  # mdrun refuses to start if the two disagree
    return environment


def _for_this_host_only(
    environment: Mapping[str, str], cores: int, host_file: Path
) -> dict[str, str]:
    """Put this host in the place of all the job's hosts, whose first every launcher would take."""
    host = socket.gethostname()
    lists = dict.fromkeys(_HOST_FILES, str(host_file))
    lists |= {"LSB_HOSTS": " ".join([host] * cores), "LSB_MCPU_HOSTS": f"{host} {cores}"}
    own = {name: text for name, text in lists.items() if name in environment}
    kept = {name: text for name, text in environment.items() if not _OTHER_HOST_FILES.match(name)}
    if not own:
        return kept
    host_file.write_text(f"{host}\n" * cores)
    return _ASK_NO_BATCH_SYSTEM | kept | own


def _gives_gromacs_its_threads(launch: Launch) -> bool:
    lines = (words for call in calls(launch) for words in command_lines(call))
    return any(
        _GROMACS_THREAD_OPTIONS.intersection(words)
        and any(GROMACS.fullmatch(Path(word).name) for word in words)
        for words in lines
    )
