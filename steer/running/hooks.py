"""What a campaign adds to a run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from steer.running.ending import Ending
from steer.running.process.queue_wait import QueueWait
from steer.running.process.reaper import SpawnRequest

if TYPE_CHECKING:
    from steer.running.registry import RunRegistry


@dataclass(frozen=True)
class CampaignHooks:
    """These are the things that a campaign's worker gives the wrapper, for one run."""

    registry: "RunRegistry"
    environment: Mapping[str, str]  # all of the solver's
    log: Path  # for its output
    cpus: tuple[int, ...]  # to run on; none for any
    # The wrapper calls this often, with the share of the run that is done, or with None once the
    # solver has been asked to stop. If it gives an ending, the solver is ended for that reason.
    halt: Callable[[float | None], Ending | None]
    queue_wait: QueueWait  # the wrapper keeps it up to date, and it does not count as a stall

    def spawn_request(self, command: Sequence[str], folder: Path) -> SpawnRequest:
        """Make the request that starts this command with the run's environment, log and cpus."""
        log = str(self.log)
        return SpawnRequest(command, str(folder), self.environment, log, log, self.cpus)
