"""What the scheduler and its workers say to each other, as JSON over pipes or MPI."""

from typing import Protocol

import msgspec

from steer.running.admission import Admission
from steer.running.request import StopMethod
from steer.study.record import Allocation, Record


class Message(msgspec.Struct, tag=True, frozen=True):
    pass


class Briefing(Message, frozen=True):
    """A worker's first message, so that an edit to study.yaml cannot reach a live campaign."""

    study: str
    spec: bytes  # study.yaml


class Order(Message, frozen=True):
    run: str
    point: dict[str, float | str]
    allocation: Allocation
    cpus: tuple[int, ...] = ()
    spans_hosts: bool = False  # its command starts job steps of its own


class Admitted(Message, frozen=True):
    admission: Admission
    server: str | None


class Dismissed(Message, frozen=True):
    """End the run, if there is one, and then leave."""

    reason: str


class Started(Message, frozen=True):
    fingerprint: dict[str, str]
    stop: StopMethod


class Progress(Message, frozen=True):
    share: float


class Done(Message, frozen=True):
    record: Record
    unpruned: str = ""  # why solver.keep deleted nothing
    trouble: str = ""  # why no more runs should be launched, as when the disk is full


class Gone(Message, frozen=True):
    """The worker has died, and its solver has ended."""


ToWorker = Briefing | Order | Admitted | Dismissed
FromWorker = Started | Progress | Done | Gone

encode = msgspec.json.encode
to_worker = msgspec.json.Decoder(ToWorker)
from_worker = msgspec.json.Decoder(FromWorker)


class Line(Protocol):
    """A worker's end."""

    def send(self, message: FromWorker) -> None: ...

    def receive(self, seconds: float) -> ToWorker | None: ...


class Executor(Protocol):
    """The scheduler's end. A run is ordered from the worker of its first slot."""

    hosts: list[str]  # of each slot
    remote: bool  # whether some are not the scheduler's

    def order(self, slots: tuple[int, ...], briefing: Briefing, order: Order) -> None: ...

    def send(self, slot: int, message: ToWorker) -> None: ...

    def receive(self, seconds: float) -> list[tuple[int, FromWorker]]: ...

    def close(self) -> None: ...
