"""What a run needs, what the hosts have, and which of that is free."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

_MIB_PER_GIB = 1024


@dataclass(frozen=True)
class Needs:
    """This is what one run needs, all on one host."""

    cores: int = 1
    gpus: int | None = None  # None if study.yaml does not say: they are then not counted
    memory: int = 0  # MiB; likewise 0


@dataclass(frozen=True)
class Equipment:
    """This is what a host offers besides its cores."""

    gpus: tuple[str, ...] = ()  # as CUDA_VISIBLE_DEVICES names them
    memory: int = 0  # MiB


@dataclass(frozen=True)
class Place:
    """This is the part of a host that one run has."""

    slots: tuple[int, ...]
    gpus: tuple[str, ...] = ()


def least(needs: Iterable[Needs]) -> Needs:
    """Give the needs that none of these is below."""
    cores, gpus, memory = zip(*((n.cores, n.gpus or 0, n.memory) for n in needs), strict=True)
    return Needs(min(cores), min(gpus), min(memory))


def memory_text(memory: int) -> str:
    """Write an amount in MiB as study.yaml and Slurm take it."""
    return f"{memory}M" if memory % _MIB_PER_GIB else f"{memory // _MIB_PER_GIB}G"


def shortfall(needs: Needs, cores: Counter[str], equipment: Mapping[str, Equipment]) -> str:
    """Say what no host has enough of, even when it is idle. It is empty if the run fits one."""
    if needs.cores > max(cores.values()):
        return (
            f"needs {needs.cores} cores (solver.cores), and the campaign has "
            f"{max(cores.values())} on one host; give it more"
        )
    hosts = [host for host in cores if cores[host] >= needs.cores]
    gpus = {host: len(equipment.get(host, Equipment()).gpus) for host in hosts}
    if (needs.gpus or 0) > max(gpus.values()):
        return (
            f"needs {needs.gpus} GPU{'s' * (needs.gpus != 1)} (solver.gpus), and the campaign has "
            f"{max(gpus.values()) or 'none'} on one host. steer counts those of the Slurm job, or "
            "else of CUDA_VISIBLE_DEVICES, or else of nvidia-smi"
        )
    hosts = [host for host in hosts if gpus[host] >= (needs.gpus or 0)]
    memory = max(equipment.get(host, Equipment()).memory for host in hosts)
    if needs.memory > memory:
        return (
            f"needs {memory_text(needs.memory)} of memory (solver.memory), and the campaign has "
            f"{memory_text(memory)} on one host; give it more"
        )
    return ""


class FreeEquipment:
    """This keeps track of each host's free GPUs and memory."""

    def __init__(self, equipment: Mapping[str, Equipment]) -> None:
        self._gpus = defaultdict(list, {host: list(its.gpus) for host, its in equipment.items()})
        self._memory = Counter({host: its.memory for host, its in equipment.items()})

    def runs_that_fit(self, host: str, needs: Needs, at_most: int = 1) -> int:
        by_gpus = len(self._gpus[host]) // needs.gpus if needs.gpus else at_most
        by_memory = self._memory[host] // needs.memory if needs.memory else at_most
        return min(by_gpus, by_memory, at_most)

    def take(self, host: str, needs: Needs) -> tuple[str, ...]:
        """Take what a run that fits needs, and give its GPUs."""
        self._memory[host] -= needs.memory
        return tuple(self._gpus[host].pop(0) for _ in range(needs.gpus or 0))

    def give_back(self, host: str, needs: Needs, gpus: Sequence[str]) -> None:
        self._memory[host] += needs.memory
        self._gpus[host] += gpus


class FreePlaces:
    """This keeps track of the free slots, of which each is one core, and the free equipment."""

    def __init__(self, hosts: Sequence[str], equipment: Mapping[str, Equipment]) -> None:
        self.cores = len(hosts)  # that are free
        self._hosts = hosts
        self._equipment = FreeEquipment(equipment)
        self._free_on: dict[str, list[int]] = defaultdict(list)
        for slot in reversed(range(len(hosts))):
            self._free_on[hosts[slot]].append(slot)
        # The hosts that have each number of free slots. The inner dicts are ordered sets.
        self._hosts_with: dict[int, dict[str, None]] = defaultdict(dict)
        for host, slots in self._free_on.items():
            self._hosts_with[len(slots)][host] = None

    def runs_that_fit(self, needs: Needs) -> int:
        """Count the runs with these needs that could start now."""
        return sum(
            self._equipment.runs_that_fit(host, needs, at_most=free // needs.cores)
            for free, hosts in self._hosts_with.items()
            if free >= needs.cores
            for host in hosts
        )

    def take(self, needs: Needs) -> Place | None:
        """Take a place on the fullest host that has room, if any has."""
        for free in sorted(free for free in self._hosts_with if free >= needs.cores):
            for host in reversed(self._hosts_with[free]):
                if self._equipment.runs_that_fit(host, needs):
                    slots = tuple(self._free_on[host].pop() for _ in range(needs.cores))
                    self._recount(host, free_before=free)
                    return Place(slots, self._equipment.take(host, needs))
        return None

    def give_back(self, place: Place, needs: Needs) -> None:
        host = self._hosts[place.slots[0]]
        free_before = len(self._free_on[host])
        self._free_on[host] += reversed(place.slots)
        self._recount(host, free_before)
        self._equipment.give_back(host, needs, place.gpus)

    def _recount(self, host: str, free_before: int) -> None:
        del self._hosts_with[free_before][host]
        if not self._hosts_with[free_before]:
            del self._hosts_with[free_before]
        free_now = len(self._free_on[host])
        self._hosts_with[free_now][host] = None
        self.cores += free_now - free_before
