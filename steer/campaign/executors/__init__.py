"""The ways to put a campaign's runs on cores."""

from __future__ import annotations

import os
import pkgutil
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from steer.campaign import resources
from steer.campaign.resources import Equipment, Needs
from steer.errors import SteerError

if TYPE_CHECKING:
    from steer.campaign.messages import FromWorker, RunOrder, ToWorker, WorkerSetup
    from steer.campaign.run_template import RunTemplate

# Each one's class in this package. The first that applies is used.
EXECUTORS = {
    "mpi": "mpi:MpiExecutor",
    "slurm": "slurm:SlurmExecutor",
    "local": "local:LocalExecutor",
}

END_OF_CAMPAIGN = "the end of the campaign"  # why `close` tells the workers to quit
CLOSE_WAIT_SECONDS = 1.0  # at a time, for them to do so


class Executor(ABC):
    """An executor starts a campaign's workers, and carries the manager's messages to and from them.

    It offers slots, numbered from 0, each of which is one core. A run may have several, and is
    then run by the worker of the first.
    """

    # Whether its workers are copies of the whole command, which a launcher has started already.
    # Only `steer campaign` can be started so.
    workers_are_copies: ClassVar[bool] = False
    # Whether `study.run` can start a run that has more cores than its host.
    may_overload_cores: ClassVar[bool] = True

    def __init__(self, cores: int | None) -> None:
        """`cores` is the number that the user asked for, if any."""
        self.cores = cores
        self.hosts: list[str] = []  # of each slot, once it has started
        self.equipment: dict[str, Equipment] = {}  # by host, if the runs have needs of it
        self.runs_have_gpus = False  # so that steer's own trainer and server must keep off them
        self.remote = False  # whether some of them are not the manager's host

    @staticmethod
    @abstractmethod
    def applies(environment: Mapping[str, str]) -> bool:
        """Say whether a campaign that finds these variables can use this executor."""

    @classmethod
    def work_if_worker(cls) -> bool:
        """If this copy of the command is a worker, work until told to quit, and then say so."""
        return False

    @abstractmethod
    def start(self, setup: WorkerSetup, template: RunTemplate) -> None:
        """Set the attributes that describe the hosts, and keep `setup` for every worker."""

    def _refuse_stray_steps(self, template: RunTemplate) -> None:
        """Refuse a command's srun where steer, and not Slurm, shares out a job's hosts or GPUs."""
        shares_out = self.remote or self.runs_have_gpus
        if shares_out and "SLURM_JOB_ID" in os.environ and template.srun_arguments():
            raise SteerError(
                "solver.command calls srun, and steer itself was started by mpiexec or srun, so "
                "Slurm would give a run the cores and GPUs of another. Start steer directly in "
                "the job, or use mpirun in solver.command"
            )

    def completed(self, needs: Needs) -> Needs:
        """Give what a run is to have, where study.yaml leaves that open."""
        return needs

    def shortfall(self, needs: Needs) -> str:
        """Say why such a run could never start. It is empty if it could."""
        return resources.shortfall(needs, self.cores_of_host, self.equipment)

    @cached_property
    def cores_of_host(self) -> Counter[str]:
        """The number of slots on each host. Ask only after `start`."""
        return Counter(self.hosts)

    @abstractmethod
    def launch(self, order: RunOrder) -> None:
        """Send the order to the worker of its first slot, and start that worker if need be."""

    @abstractmethod
    def send(self, slot: int, message: ToWorker) -> None:
        """Send a message to the worker of this slot, unless it has exited."""

    @abstractmethod
    def receive(self, seconds: float) -> list[tuple[int, FromWorker]]:
        """Wait at most this long for messages, and give each with its worker's slot."""

    @abstractmethod
    def close(self) -> None:
        """Tell all workers to quit, and wait until they have. It may come before `start`."""


def executor_here(allow_copies: bool = True) -> type[Executor]:
    """Find the first listed executor that applies to this process."""
    for place in EXECUTORS.values():
        kind: type[Executor] = pkgutil.resolve_name(f"{__name__}.{place}")
        if kind.workers_are_copies and not allow_copies:
            continue
        if kind.applies(os.environ):
            return kind
    raise AssertionError("the local executor applies everywhere")
