"""A Slurm job: the batch script that asks for one, and what it has been given on each node."""

import math
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from steer.campaign.resources import Equipment, Needs, memory_text
from steer.errors import SteerError
from steer.running.process.job_steps import slurm_says

# How long before its time limit a job launches no more runs.
_DRAIN_PARTS = 10  # one part in so many of the limit
_SHORTEST_DRAIN_SECONDS = 10
_LONGEST_DRAIN_SECONDS = 1800

# In the output of `scontrol --details show job`
_NODES = re.compile(r"^\s+Nodes=(\S+) CPU_IDs=\S* Mem=(\d+)(?: GRES=(\S*))?", re.MULTILINE)
_GPU_COUNT = re.compile(r"(?:^|,)gpu(?::(?:\(null\)|[^:,(]+))?(?::|\(CNT:)(\d+)(?![\w.:-])")
_ASKS_FOR_GPUS = re.compile(r"\bTresPer(Job|Node|Socket|Task)=\S*\bgpu\b")


@dataclass(frozen=True)
class SlurmJob:
    """This is what a running job has."""

    hosts: list[str]  # the node of each core
    equipment: dict[str, Equipment]  # by node; Slurm itself chooses among a node's GPUs
    asked_for_gpus: bool  # whereas with --exclusive, a job gets its nodes' GPUs unasked

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> "SlurmJob":
        number = environment["SLURM_JOB_ID"]
        listing = slurm_says("scontrol", "--details", "show", "job", number)
        # The number of an array's last job is that of the whole array too.
        details = listing.partition(f"JobId={number} ")[2].partition("\n\n")[0]
        equipment: dict[str, Equipment] = {}
        for nodes, memory, gres in _NODES.findall(details):
            equipment |= dict.fromkeys(_node_names(nodes), node_equipment(int(memory), gres))
        nodes = _node_names(environment["SLURM_JOB_NODELIST"])
        return cls(
            host_of_each_core(nodes, environment["SLURM_JOB_CPUS_PER_NODE"]),
            {node: equipment.get(node, Equipment()) for node in nodes},
            asked_for_gpus=bool(_ASKS_FOR_GPUS.search(details)),
        )


def _node_names(ranges: str) -> list[str]:
    return slurm_says("scontrol", "show", "hostnames", ranges).split()


def node_equipment(memory: int, gres: str) -> Equipment:
    """Read a job's share of a node. Where Slurm counts no memory, all nodes are like this host."""
    gpus = sum(map(int, _GPU_COUNT.findall(gres)))
    return Equipment(tuple(map(str, range(gpus))), memory or psutil.virtual_memory().total >> 20)


def host_of_each_core(nodes: Sequence[str], cpus_per_node: str) -> list[str]:
    """Repeat each node once for each of its cores. In Slurm's notation, 4(x2),8 is 4, 4 and 8."""
    counts = []
    for count, repeats in re.findall(r"(\d+)(?:\(x(\d+)\))?", cpus_per_node):
        counts += [int(count)] * int(repeats or 1)
    hosts = []
    for node, count in zip(nodes, counts, strict=True):
        hosts += [node] * count
    return hosts


def job_options(cores: int, runs: Sequence[Needs], calls_srun: bool) -> list[str]:
    """Give sbatch's options for about `cores` cores, with the GPUs and memory for such runs."""
    run_cores = max(needs.cores for needs in runs)
    run_gpus = max(needs.gpus or 0 for needs in runs)
    if run_cores > cores:
        raise SteerError(f"a run needs {run_cores} cores (solver.cores); give --cores that many")
    at_once = cores // run_cores
    if not run_gpus:
        options = [f"--ntasks={cores}"]
    elif calls_srun:  # a run may span nodes, so it is enough that each GPU has its cores beside it
        per_gpu = math.ceil(run_cores / run_gpus)
        options = _tasks(at_once * run_gpus, per_gpu, gpus=1)
    else:
        options = _tasks(at_once, run_cores, run_gpus)
    memory = max(math.ceil(needs.memory / needs.cores) for needs in runs)
    return [*options, f"--mem-per-cpu={memory_text(memory)}"] if memory else options


def _tasks(count: int, cores: int, gpus: int) -> list[str]:
    return [f"--ntasks={count}", f"--cpus-per-task={cores}", f"--gpus-per-task={gpus}"]


def batch_script(study: Path, options: Sequence[str], job: Sequence[str], seconds: float) -> str:
    """Write a script for sbatch that runs a campaign with these options, for at most `seconds`.

    `job` has the options that say what the job is to have.
    """
    minutes = math.ceil(seconds / 60)
    drain = int(min(max(seconds / _DRAIN_PARTS, _SHORTEST_DRAIN_SECONDS), _LONGEST_DRAIN_SECONDS))
    command = shlex.join([sys.executable, "-P", "-m", "steer", "campaign", str(study), *options])
    requests = "\n".join(f"#SBATCH {option}" for option in job)
    return f"""\
#!/bin/bash
#SBATCH --job-name=steer
{requests}
#SBATCH --time={minutes}
#SBATCH --signal=B:USR1@{drain}

# {drain} s before the time limit, steer gets USR1 and launches no more runs: about the length of
# one run is best. Submit this again to go on. Add your partition and account above, and load your
# solver's modules here.

exec {command}
"""
