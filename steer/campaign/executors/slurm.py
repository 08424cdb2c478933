"""Within a Slurm allocation: a job step for each run. And the batch script that leads there."""

import math
import os
import re
import shlex
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from steer.campaign.executors.local import WORKER_COMMAND, LocalExecutor
from steer.campaign.messages import (
    FromWorker,
    Quit,
    RunEnded,
    RunOrder,
    WorkerExited,
    WorkerSetup,
)
from steer.campaign.run_template import RunTemplate

# How long before its time limit a job launches no more runs.
_DRAIN_PARTS = 10  # one part in so many of the limit
_SHORTEST_DRAIN_SECONDS = 10
_LONGEST_DRAIN_SECONDS = 1800

# Without --exact and --mem=0, a step takes all of the job, and the others wait for it.
_SRUN = "srun", "--exact", "--mem=0", "--mpi=none", "--nodes=1", "--ntasks=1", "--quiet"


class SlurmExecutor(LocalExecutor):
    """This executor starts a new worker for each run, as a job step on the run's node.

    A command that calls srun makes its own steps, which may span nodes. Its workers are then
    child processes on the manager's host.
    """

    def __init__(self, cores: int | None) -> None:
        super().__init__(cores)
        self._ended: dict[int, RunEnded] = {}  # by slot, while the run's step is still ending

    @staticmethod
    def applies(environment: Mapping[str, str]) -> bool:
        in_allocation = "SLURM_JOB_CPUS_PER_NODE" in environment
        in_step = "SLURM_STEP_NUM_TASKS" in environment
        return in_allocation and not in_step

    def start(self, setup: WorkerSetup, template: RunTemplate) -> None:
        super().start(setup, template)
        self._calls_srun = template.calls("srun")
        listing = ["scontrol", "show", "hostnames", os.environ["SLURM_JOB_NODELIST"]]
        nodes = subprocess.run(listing, capture_output=True, text=True, check=True).stdout.split()
        self.hosts = host_of_each_core(nodes, os.environ["SLURM_JOB_CPUS_PER_NODE"])[: self.cores]
        here = socket.gethostname()
        if self._calls_srun:
            self.hosts = [here] * len(self.hosts)
        here_without_domain = here.partition(".")[0]
        self.remote = any(host not in (here, here_without_domain) for host in self.hosts)

    def launch(self, order: RunOrder) -> None:
        if self._calls_srun:
            super().launch(msgspec.structs.replace(order, calls_srun=True))
            return
        slots = order.allocation.slots
        options = (
            f"--cpus-per-task={len(slots)}",
            f"--nodelist={self.hosts[slots[0]]}",
            f"--job-name={order.run}",
        )
        self.start_worker(slots[0], [*_SRUN, *options, *WORKER_COMMAND])
        self.send(slots[0], order)

    def receive(self, seconds: float) -> list[tuple[int, FromWorker]]:
        """The end of a run is held back until its step has ended, and Slurm has the cores back."""
        received: list[tuple[int, FromWorker]] = []
        for slot, message in super().receive(seconds):
            if isinstance(message, RunEnded) and not self._calls_srun:
                self._ended[slot] = message
                self.send(slot, Quit("the end of its run"))
            elif isinstance(message, WorkerExited) and slot in self._ended:
                received.append((slot, self._ended.pop(slot)))
            else:
                received.append((slot, message))
        return received


def host_of_each_core(nodes: Sequence[str], cpus_per_node: str) -> list[str]:
    """Repeat each node once for each of its cores. In Slurm's notation, 4(x2),8 is 4, 4 and 8."""
    counts = []
    for count, repeats in re.findall(r"(\d+)(?:\(x(\d+)\))?", cpus_per_node):
        counts += [int(count)] * int(repeats or 1)
    hosts = []
    for node, count in zip(nodes, counts, strict=True):
        hosts += [node] * count
    return hosts


def for_own_steps(environment: Mapping[str, str], cores: int) -> dict[str, str]:
    """Set Slurm's variables so that a command's own srun takes just these cores, on any nodes."""
    step = {
        "SLURM_NTASKS": str(cores),
        "SLURM_NPROCS": str(cores),
        "SLURM_CPUS_PER_TASK": "1",
        "SLURM_EXACT": "1",
    }
    return {name: text for name, text in environment.items() if "NODES" not in name} | step


def without_slurm_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Drop the variables by which a solver's mpirun would take the whole allocation for its own."""
    return {name: text for name, text in environment.items() if not name.startswith("SLURM_")}


def batch_script(study: Path, options: Sequence[str], cores: int, seconds: float) -> str:
    """Write a script for sbatch that runs a campaign with these options, for at most `seconds`."""
    minutes = math.ceil(seconds / 60)
    drain = int(min(max(seconds / _DRAIN_PARTS, _SHORTEST_DRAIN_SECONDS), _LONGEST_DRAIN_SECONDS))
    command = shlex.join([sys.executable, "-P", "-m", "steer", "campaign", str(study), *options])
    return f"""\
#!/bin/bash
#SBATCH --job-name=steer
#SBATCH --ntasks={cores}
#SBATCH --time={minutes}
#SBATCH --signal=B:USR1@{drain}

# {drain} s before the time limit, steer gets USR1 and launches no more runs: about the length of
# one run is best. Submit this again to go on. Add your partition and account above, and load your
# solver's modules here.

exec {command}
"""
