"""Under mpiexec: rank 0 is the manager, and each other rank is the worker of one core."""

import math
import os
import re
import socket
import time
import traceback
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import msgspec

from steer.campaign import messages
from steer.campaign.executors import CLOSE_WAIT_SECONDS, END_OF_CAMPAIGN, Executor
from steer.campaign.messages import (
    AskEquipment,
    FromWorker,
    HostEquipment,
    Quit,
    RunOrder,
    ToWorker,
    WorkerExited,
    WorkerSetup,
)
from steer.campaign.resources import Equipment
from steer.campaign.run_template import RunTemplate
from steer.errors import SteerError

_MANAGER_RANK = 0
_FIRST_WORKER_RANK = 1  # that of slot 0
_POLL_SECONDS = 0.01  # a blocking receive would keep a core busy

# The variables in which launchers say how many ranks they started.
_OPEN_MPI_SIZE = "OMPI_COMM_WORLD_SIZE"
_MPI_SIZES = (_OPEN_MPI_SIZE, "PMI_SIZE")
_SLURM_SIZE = "SLURM_STEP_NUM_TASKS"

_MPI_VARIABLE = re.compile(r"OMPI_(?!ALLOW_RUN_AS_ROOT)|PMIX_|PMI_|PRTE_|HYDI_|HYDRA_|MPI_LOCAL")


def launched_ranks(environment: Mapping[str, str]) -> int:
    """Give the number of copies of this process that a launcher started, or 0 with no launcher."""
    for name in (*_MPI_SIZES, _SLURM_SIZE):
        if name in environment:
            return int(environment[name])
    return 0


def without_launcher_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Drop the variables by which a solver's own MPI would take itself for one of steer's ranks."""
    under_mpiexec = any(name in environment for name in _MPI_SIZES)
    if not under_mpiexec and launched_ranks(environment) <= 1:
        return dict(environment)
    return {name: text for name, text in environment.items() if not _MPI_VARIABLE.match(name)}


class _WorkerRank(msgspec.Struct):
    """This is where a worker's rank is, which it tells the manager before anything else."""

    host: str
    cpus: list[int]  # that the launcher pinned it to


class _Communicator:
    """This sends messages to the other ranks, and receives theirs without keeping a core busy."""

    def __init__(self) -> None:
        if _OPEN_MPI_SIZE in os.environ:  # else mpi4py prefers an installed mpich wheel
            os.environ.setdefault("MPI4PY_MPIABI", "openmpi")
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:
            problem = str(error).splitlines()[0]
            raise SteerError(f"mpi4py finds no MPI ({problem}); load your MPI module") from None
        self._mpi: Any = MPI
        self._world: Any = MPI.COMM_WORLD
        self.rank: int = self._world.rank
        self.size: int = self._world.size
        launched = launched_ranks(os.environ)
        if self.size != launched:
            raise SteerError(
                f"the launcher started {launched} ranks, but {MPI.get_vendor()[0]}, which mpi4py "
                f"uses, sees {self.size}; start steer with that library's own mpiexec"
            )

    def send(self, rank: int, message: msgspec.Struct) -> None:
        self._world.Send(messages.encode(message), rank)

    def receive(self, seconds: float, source: int | None = None) -> Iterator[tuple[int, bytearray]]:
        """Wait at most this long for a message, and then give all that have come, with ranks."""
        deadline = time.monotonic() + seconds
        source = self._mpi.ANY_SOURCE if source is None else source
        status = self._mpi.Status()

        def probe() -> bool:
            return bool(self._world.Iprobe(source, status=status))

        # A probe is also what moves messages along, so the first may miss one that has come.
        while not (probe() or probe()):
            if time.monotonic() >= deadline:
                return
            time.sleep(_POLL_SECONDS)
        while probe():
            data = bytearray(status.Get_count())
            self._world.Recv(data, status.source)
            yield status.source, data

    def abort(self) -> None:
        """End all ranks."""
        self._world.Abort(1)


@cache
def _communicator() -> _Communicator:
    return _Communicator()


class _MpiConnection:
    """This is a worker's connection to the manager, over MPI."""

    def send(self, message: FromWorker) -> None:
        _communicator().send(_MANAGER_RANK, message)

    def receive(self, seconds: float) -> ToWorker | None:
        for _, data in _communicator().receive(seconds):
            message: ToWorker = messages.decode_to_worker(data)
            return message
        return None


class MpiExecutor(Executor):
    """This executor's workers are the other ranks that the launcher started, one for each slot."""

    workers_are_copies = True

    def __init__(self, cores: int | None) -> None:
        super().__init__(cores)
        self._communicator = _communicator()
        ranks = range(_FIRST_WORKER_RANK, self._communicator.size)
        self._workers = [self._first_message(rank) for rank in ranks]  # by slot
        self._living = set(range(len(self._workers)))
        self._set_up: set[int] = set()

    @staticmethod
    def applies(environment: Mapping[str, str]) -> bool:
        return launched_ranks(environment) > 1

    @classmethod
    def work_if_worker(cls) -> bool:
        communicator = _communicator()
        if communicator.rank == _MANAGER_RANK:
            return False
        from steer.campaign.worker import Worker

        try:
            cpus = sorted(os.sched_getaffinity(0))
            communicator.send(_MANAGER_RANK, _WorkerRank(socket.gethostname(), cpus))
            Worker(_MpiConnection()).work()
            communicator.send(_MANAGER_RANK, WorkerExited())
        except BaseException:  # the others would wait for this rank for ever
            traceback.print_exc()
            communicator.abort()
        return True

    def start(self, setup: WorkerSetup, template: RunTemplate) -> None:
        self._setup = setup
        self.hosts = [worker.host for worker in self._workers]
        self.remote = set(self.hosts) != {socket.gethostname()}
        self.runs_have_gpus = template.gives_gpus
        self._refuse_stray_steps(template)
        if template.needs_equipment:
            self._ask_for_equipment()

    def launch(self, order: RunOrder) -> None:
        slots = order.allocation.slots
        if slots[0] not in self._set_up:
            self._set_up.add(slots[0])
            self.send(slots[0], self._setup)
        cpus = {cpu for slot in slots for cpu in self._workers[slot].cpus}
        self.send(slots[0], msgspec.structs.replace(order, cpus=tuple(sorted(cpus))))

    def send(self, slot: int, message: ToWorker) -> None:
        if slot in self._living:
            self._communicator.send(_FIRST_WORKER_RANK + slot, message)

    def receive(self, seconds: float) -> list[tuple[int, FromWorker]]:
        received = []
        for rank, data in self._communicator.receive(seconds):
            slot = rank - _FIRST_WORKER_RANK
            message = messages.decode_from_worker(data)
            if isinstance(message, WorkerExited):
                self._living.discard(slot)
            received.append((slot, message))
        return received

    def close(self) -> None:
        for slot in self._living:
            self.send(slot, Quit(END_OF_CAMPAIGN))
        while self._living:
            self.receive(CLOSE_WAIT_SECONDS)

    def _ask_for_equipment(self) -> None:
        """A host has the GPUs that any of its ranks sees, as each may have been given its own."""
        for slot in self._living:
            self.send(slot, AskEquipment())
        unanswered = set(self._living)
        while unanswered:
            for slot, message in self.receive(CLOSE_WAIT_SECONDS):
                unanswered.discard(slot)
                if isinstance(message, HostEquipment):
                    its, host = message.equipment, self.hosts[slot]
                    known = self.equipment.get(host, Equipment())
                    gpus = tuple(dict.fromkeys(known.gpus + its.gpus))
                    self.equipment[host] = Equipment(gpus, max(known.memory, its.memory))

    def _first_message(self, rank: int) -> _WorkerRank:
        _, data = next(self._communicator.receive(math.inf, rank))
        return msgspec.json.decode(data, type=_WorkerRank)
