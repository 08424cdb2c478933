"""Under mpiexec: rank 0 schedules, and each other rank is one core to run solvers on."""

import os
import socket
import time
import traceback
from collections.abc import Iterator
from typing import Any

import msgspec

from steer.campaign import messages
from steer.campaign.environment import launched_ranks
from steer.campaign.messages import Briefing, Dismissed, FromWorker, Order, ToWorker
from steer.errors import SteerError

NAP_SECONDS = 0.01  # between looks; a blocking receive would spin on a core


class _Rank(msgspec.Struct):
    host: str
    cpus: list[int]  # that the launcher pinned it to


class World:
    def __init__(self) -> None:
        ranks = launched_ranks(os.environ)
        if "OMPI_COMM_WORLD_SIZE" in os.environ:  # else mpi4py prefers an installed mpich wheel
            os.environ.setdefault("MPI4PY_MPIABI", "openmpi")
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:
            problem = str(error).splitlines()[0]
            raise SteerError(f"mpi4py finds no MPI ({problem}); load your MPI module") from None
        self._mpi: Any = MPI
        self._comm: Any = MPI.COMM_WORLD
        if self._comm.size != ranks:
            raise SteerError(
                f"the launcher started {ranks} ranks, but {MPI.get_vendor()[0]}, which mpi4py "
                f"uses, sees {self._comm.size}; start steer with that library's own mpiexec"
            )
        self.rank: int = self._comm.rank

    def send(self, rank: int, message: msgspec.Struct) -> None:
        self._comm.Send(messages.encode(message), rank)

    def receive(self, seconds: float, source: int | None = None) -> Iterator[tuple[int, bytearray]]:
        """All that is waiting, once anything is."""
        deadline, status = time.monotonic() + seconds, self._mpi.Status()
        source = self._mpi.ANY_SOURCE if source is None else source
        # A probe is also what moves messages along, so the first may miss one that has come.
        while not any(self._comm.Iprobe(source, status=status) for _ in range(2)):
            if time.monotonic() >= deadline:
                return
            time.sleep(NAP_SECONDS)
        while self._comm.Iprobe(source, status=status):
            self._comm.Recv(data := bytearray(status.Get_count()), status.source)
            yield status.source, data

    def work(self) -> None:
        """As any rank but 0."""
        from steer.campaign.worker import Worker

        try:
            self.send(0, _Rank(socket.gethostname(), sorted(os.sched_getaffinity(0))))
            Worker(_Line(self)).work()
            self.send(0, messages.Gone())
        except BaseException:  # the others would wait for this rank for ever
            traceback.print_exc()
            self._comm.Abort(1)


class _Line:
    def __init__(self, world: World) -> None:
        self._world = world

    def send(self, message: FromWorker) -> None:
        self._world.send(0, message)

    def receive(self, seconds: float) -> ToWorker | None:
        _, data = next(self._world.receive(seconds), (0, None))
        return messages.to_worker.decode(data) if data else None


class MpiExecutor:
    """Slot n is rank n + 1."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._ranks = [self._greeting(rank) for rank in range(1, launched_ranks(os.environ))]
        self.hosts = [rank.host for rank in self._ranks]
        self.remote = set(self.hosts) != {socket.gethostname()}
        self._briefed: set[int] = set()
        self._present = set(range(len(self.hosts)))

    def order(self, slots: tuple[int, ...], briefing: Briefing, order: Order) -> None:
        if slots[0] not in self._briefed:
            self._briefed.add(slots[0])
            self.send(slots[0], briefing)
        cpus = sorted({cpu for slot in slots for cpu in self._ranks[slot].cpus})
        self.send(slots[0], msgspec.structs.replace(order, cpus=tuple(cpus)))

    def send(self, slot: int, message: ToWorker) -> None:
        if slot in self._present:
            self._world.send(slot + 1, message)

    def receive(self, seconds: float) -> list[tuple[int, FromWorker]]:
        heard = [(r - 1, messages.from_worker.decode(m)) for r, m in self._world.receive(seconds)]
        self._present -= {slot for slot, message in heard if isinstance(message, messages.Gone)}
        return heard

    def close(self) -> None:
        for slot in self._present:
            self.send(slot, Dismissed("the end of the campaign"))
        while self._present:
            self.receive(1.0)

    def _greeting(self, rank: int) -> _Rank:
        _, data = next(self._world.receive(float("inf"), rank))
        return msgspec.json.decode(data, type=_Rank)
