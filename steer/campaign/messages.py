"""What the manager and its workers say to each other, as JSON over pipes or MPI.

A worker gets WorkerSetup first, and Quit last. For each run it gets RunOrder, says RunStarted,
gets RunAdmitted, says RunProgress now and then, and says RunEnded. It gets CurrentGoal before
RunAdmitted, and again whenever a better design is found. It answers AskEquipment, before any run,
with HostEquipment.
"""

from typing import Protocol

import msgspec

from steer.campaign.resources import Equipment, Needs
from steer.running.admission import Admission
from steer.running.request import StopMethod
from steer.stopping.goal import Goal
from steer.study.record import Allocation, Record

PREFIX = b'{"type"'  # every encoded message begins so


class CampaignMessage(msgspec.Struct, tag=True, frozen=True):
    """This is the base of all messages between the manager and a worker."""


class WorkerSetup(CampaignMessage, frozen=True):
    """This gives a worker the study, so that an edit to study.yaml cannot reach a live campaign."""

    study: str
    spec: bytes  # study.yaml
    in_campaign: bool = True  # false under `study.run`, which has no slots or copy of the template


class RunOrder(CampaignMessage, frozen=True):
    """This tells a worker to run one point."""

    run: str
    point: dict[str, float | str]
    allocation: Allocation
    needs: Needs
    gpus: tuple[str, ...] = ()  # the only ones that it is to see, unless Slurm sees to that
    cpus: tuple[int, ...] = ()  # to run on; none for any
    nodes: int = 0  # the fewest that can hold it, if its own srun is to take its cores from Slurm


class AskEquipment(CampaignMessage, frozen=True):
    """This asks a worker which GPUs and how much memory it has."""


class HostEquipment(CampaignMessage, frozen=True):
    """This tells the manager what a worker's host has."""

    equipment: Equipment


class RunAdmitted(CampaignMessage, frozen=True):
    """This tells a worker whether its run may be stopped, and which server to ask."""

    admission: Admission
    server: str | None


class CurrentGoal(CampaignMessage, frozen=True):
    """This tells a worker what its run must be able to achieve, or else be pruned."""

    goal: Goal | None


class Quit(CampaignMessage, frozen=True):
    """This tells a worker to end its run, if it has one, and then to exit."""

    reason: str


class RunStarted(CampaignMessage, frozen=True):
    """This tells the manager that a solver has started, and asks for the run's admission."""

    fingerprint: dict[str, str]
    stop: StopMethod


class RunProgress(CampaignMessage, frozen=True):
    """This tells the manager what share of a run is done."""

    share: float


class RunEnded(CampaignMessage, frozen=True):
    """This tells the manager what became of a run, whose cores are now free."""

    record: Record
    why_nothing_deleted: str = ""  # in spite of solver.keep
    fault: str = ""  # why no more runs should be launched, as when the disk is full


class WorkerExited(CampaignMessage, frozen=True):
    """This tells the manager that a worker has quit or died, and that its solver has ended."""


ToWorker = WorkerSetup | AskEquipment | RunOrder | RunAdmitted | CurrentGoal | Quit
FromWorker = HostEquipment | RunStarted | RunProgress | RunEnded | WorkerExited

encode = msgspec.json.encode
decode_to_worker = msgspec.json.Decoder(ToWorker).decode
decode_from_worker = msgspec.json.Decoder(FromWorker).decode


class ManagerConnection(Protocol):
    """This is a worker's connection to the manager. The manager's end is an executor."""

    def send(self, message: FromWorker) -> None: ...

    def receive(self, seconds: float) -> ToWorker | None:
        """Wait at most this long for the next message."""
