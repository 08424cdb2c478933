"""Within a Slurm allocation: a job step for each run."""

import logging
import os
import re
import socket
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

import msgspec

from steer.campaign.executors.local import WORKER_COMMAND, LocalExecutor
from steer.campaign.executors.slurm_job import SlurmJob
from steer.campaign.messages import (
    FromWorker,
    Quit,
    RunEnded,
    RunOrder,
    WorkerExited,
    WorkerSetup,
)
from steer.campaign.resources import Equipment, Needs
from steer.campaign.run_template import RunTemplate
from steer.running.process.job_steps import without_size_of_job

# A step takes all of the job's cores without --exact, and all of its memory and GPUs unless it says
# how much. The others then wait for it. With --mem=0, steps share the job's memory.
_SRUN = "srun", "--exact", "--mpi=none", "--nodes=1", "--ntasks=1", "--quiet"

# By these, an mpirun would start its ranks through Slurm. Slurm sets Hydra's from 23.11 on.
_LEADS_TO_SLURM = re.compile(
    r"SLURM_(?!CONF)\w+|(I_MPI_)?HYDRA_(BOOTSTRAP|LAUNCHER|RMK)(_EXEC)?(_EXTRA_ARGS)?"
)
_GPU_OPTION = re.compile(r"-G.*|--(gres|gpus[\w-]*|ntasks-per-gpu|tres-per-task)(=.*)?")

log = logging.getLogger("steer")


class SlurmExecutor(LocalExecutor):
    """This executor starts a new worker for each run, as a job step on the run's node.

    A command that calls srun makes its own steps, which may span nodes. Its workers are then
    child processes on the manager's host, which is taken to have all that the job has.
    """

    may_overload_cores = False

    def __init__(self, cores: int | None) -> None:
        super().__init__(cores)
        self._ended: dict[int, RunEnded] = {}  # by slot, while the run's step is still ending

    @staticmethod
    def applies(environment: Mapping[str, str]) -> bool:
        in_allocation = "SLURM_JOB_CPUS_PER_NODE" in environment
        in_step = "SLURM_STEP_NUM_TASKS" in environment
        return in_allocation and not in_step

    def start(self, setup: WorkerSetup, template: RunTemplate) -> None:
        self._setup = setup
        job = SlurmJob.of(os.environ)
        self.hosts = job.hosts[: self.cores]
        self.equipment = {node: job.equipment[node] for node in self.hosts}
        self._cores_on = Counter(self.hosts)
        self._gpus_on = {node: len(its.gpus) for node, its in self.equipment.items()}
        self._sruns = template.srun_arguments()
        has_gpus = job.asked_for_gpus and any(self._gpus_on.values())
        self._shares_out_gpus = has_gpus and not (
            template.states("gpus") or _ask_for_gpus(self._sruns)
        )
        self.runs_have_gpus = template.gives_gpus or (has_gpus and not template.states("gpus"))
        if self._shares_out_gpus and setup.in_campaign:
            log.info(
                "the job has GPUs and study.yaml has no solver.gpus, so each run gets its cores' "
                "share of them, and at least one. If the solver uses none, write `gpus: 0`"
            )
        here = socket.gethostname()
        if self._sruns:
            gpus = tuple(map(str, range(sum(self._gpus_on.values()))))
            memory = sum(its.memory for its in self.equipment.values())
            self.hosts, self.equipment = [here] * len(self.hosts), {here: Equipment(gpus, memory)}
        else:
            self._environment = without_size_of_job(self._environment)
        here_without_domain = here.partition(".")[0]
        self.remote = any(host not in (here, here_without_domain) for host in self.hosts)

    def completed(self, needs: Needs) -> Needs:
        if not self._shares_out_gpus:
            return needs
        nodes = (node for node, gpus in self._gpus_on.items() if gpus)
        share = min(needs.cores * self._gpus_on[node] // self._cores_on[node] for node in nodes)
        return replace(needs, gpus=max(share, 1))

    def shortfall(self, needs: Needs) -> str:
        lacking = super().shortfall(needs)
        if lacking or not (self._sruns and needs.gpus) or self._fewest_nodes(needs) <= needs.gpus:
            return lacking
        return (
            f"needs {self._fewest_nodes(needs)} nodes for its {needs.cores} cores, and Slurm gives "
            "a step a GPU on each of its nodes; raise solver.gpus, or lower solver.cores"
        )

    def launch(self, order: RunOrder) -> None:
        order = msgspec.structs.replace(order, gpus=())  # Slurm chooses them
        if self._sruns:
            super().launch(msgspec.structs.replace(order, nodes=self._fewest_nodes(order.needs)))
            return
        needs, slot = order.needs, order.allocation.slots[0]
        options = [
            f"--cpus-per-task={needs.cores}",
            f"--mem={needs.memory}M",
            f"--nodelist={self.hosts[slot]}",
            f"--job-name={order.run}",
        ]
        if needs.gpus is not None:
            options.append(f"--gres=gpu:{needs.gpus}" if needs.gpus else "--gres=none")
        self.start_worker(slot, [*_SRUN, *options, *WORKER_COMMAND])
        self.send(slot, order)

    def receive(self, seconds: float) -> list[tuple[int, FromWorker]]:
        """The end of a run is held back until its step has ended, and Slurm has the cores back."""
        received: list[tuple[int, FromWorker]] = []
        for slot, message in super().receive(seconds):
            if isinstance(message, RunEnded) and not self._sruns:
                self._ended[slot] = message
                self.send(slot, Quit("the end of its run"))
            elif isinstance(message, WorkerExited) and slot in self._ended:
                received.append((slot, self._ended.pop(slot)))
            else:
                received.append((slot, message))
        return received

    def _fewest_nodes(self, needs: Needs) -> int:
        def nodes_for(amount: int, on_each_node: Mapping[str, int]) -> int:
            totals = accumulate(sorted(on_each_node.values(), reverse=True))
            return 1 + sum(total < amount for total in totals)

        return max(
            nodes_for(needs.cores, self._cores_on), nodes_for(needs.gpus or 0, self._gpus_on)
        )


def for_own_steps(
    environment: Mapping[str, str], order: RunOrder, sruns: Sequence[Sequence[str]], threads: int
) -> dict[str, str]:
    """Set Slurm's variables so that a command's own srun takes just what its run needs.

    `sruns` has the arguments of each of them. Options that they state go before these variables.
    """
    needs = order.needs
    tasks = needs.cores // threads
    step = {
        "SLURM_EXACT": 1,
        "SLURM_NTASKS": tasks,
        "SLURM_NPROCS": tasks,
        "SLURM_CPUS_PER_TASK": threads,
        "SRUN_CPUS_PER_TASK": threads,  # Slurm 22.05 and 23.02 read only this one
    }
    kept = without_size_of_job(environment)
    if not order.nodes:  # steer's own step or ranks hold the cores, and chose which
        kept = {name: text for name, text in kept.items() if "_CPU_BIND" not in name}
        step["SLURM_OVERLAP"] = 1
    if needs.memory and order.nodes:
        step["SLURM_MEM_PER_CPU"] = max(needs.memory // needs.cores, 1)
    else:
        step["SLURM_MEM_PER_NODE"] = 0
    if needs.gpus == 0 and not _ask_for_gpus(sruns):
        kept["SLURM_STEP_GRES"] = "none"
    elif needs.gpus and not _ask_for_gpus(sruns):
        # Left to itself, srun would spread the tasks over nodes that have none of the run's GPUs.
        step |= dict.fromkeys(("SLURM_JOB_NUM_NODES", "SLURM_NNODES"), order.nodes or 1)
        step["SLURM_GPUS"] = needs.gpus
    return kept | {name: str(count) for name, count in step.items()}


def without_slurm_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Drop the variables by which a solver's mpirun would take the whole allocation for its own."""
    if "SLURM_JOB_ID" not in environment:
        return dict(environment)
    return {name: text for name, text in environment.items() if not _LEADS_TO_SLURM.fullmatch(name)}


def _ask_for_gpus(sruns: Sequence[Sequence[str]]) -> bool:
    return any(_GPU_OPTION.fullmatch(word) for arguments in sruns for word in arguments)
