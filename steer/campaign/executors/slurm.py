"""Within a Slurm allocation: a job step for each run. And the batch script that leads there."""

import os
import re
import shlex
import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec

from steer.campaign.executors.local import WORKER, LocalExecutor
from steer.campaign.messages import Briefing, Dismissed, Done, FromWorker, Gone, Order

LONGEST_DRAIN = 1800  # seconds


def in_allocation() -> bool:
    return "SLURM_JOB_CPUS_PER_NODE" in os.environ and "SLURM_STEP_NUM_TASKS" not in os.environ


def hosts(names: Sequence[str], cpus: str) -> list[str]:
    """One for each core, from Slurm's notation: 4(x2),8 is 4, 4 and 8."""
    groups = re.findall(r"(\d+)(?:\(x(\d+)\))?", cpus)
    counts = [int(count) for count, repeats in groups for _ in range(int(repeats or 1))]
    return [name for name, count in zip(names, counts, strict=True) for _ in range(count)]


class SlurmExecutor(LocalExecutor):
    def __init__(self, cores: int | None, own_steps: bool) -> None:
        """A command that calls srun is the step itself, and may span hosts."""
        super().__init__(0)
        listing = ["scontrol", "show", "hostnames", os.environ["SLURM_JOB_NODELIST"]]
        names = subprocess.run(listing, capture_output=True, text=True, check=True).stdout.split()
        self.hosts = hosts(names, os.environ["SLURM_JOB_CPUS_PER_NODE"])[:cores]
        here = socket.gethostname()
        self._own_steps = own_steps
        if self._own_steps:
            self.hosts = [here] * len(self.hosts)
        self.remote = set(self.hosts) - {here, here.partition(".")[0]} != set()
        self._done: dict[int, Done] = {}

    def order(self, slots: tuple[int, ...], briefing: Briefing, order: Order) -> None:
        if self._own_steps:
            super().order(slots, briefing, msgspec.structs.replace(order, spans_hosts=True))
            return
        # Without --exact and --mem=0, a step takes all of the job, and the others wait for it.
        step = "srun", "--exact", "--mem=0", "--mpi=none", "--nodes=1", "--ntasks=1", "--quiet"
        own = f"--cpus-per-task={len(slots)}", f"--nodelist={self.hosts[slots[0]]}"
        self.hire(slots[0], [*step, *own, f"--job-name={order.run}", *WORKER], briefing)
        self.send(slots[0], order)

    def receive(self, seconds: float) -> list[tuple[int, FromWorker]]:
        """A run is done once its step has ended, and Slurm has the cores back."""
        heard: list[tuple[int, FromWorker]] = []
        for slot, message in super().receive(seconds):
            if isinstance(message, Done) and not self._own_steps:
                self._done[slot] = message
                self.send(slot, Dismissed("the end of its run"))
            else:
                heard.append(
                    (slot, self._done.pop(slot, message) if message == Gone() else message)
                )
        return heard


def script(study: Path, options: Sequence[str], cores: int, seconds: float) -> str:
    """`options` are those of the campaign that it runs."""
    minutes, drain = -int(-seconds // 60), int(min(max(seconds / 10, 10), LONGEST_DRAIN))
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
