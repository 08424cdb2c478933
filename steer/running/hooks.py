"""What a campaign adds to a run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from steer.running.ending import Ending
from steer.running.process.reaper import SpawnRequest

if TYPE_CHECKING:
    from steer.running.registry import RunRegistry


@dataclass(frozen=True)
class CampaignHooks:
    registry: "RunRegistry"
    environment: Mapping[str, str]  # all of the solver's
    log: Path  # for its output
    cpus: tuple[int, ...]  # to run on; none for any
    # Hears the share that is done, None once the solver is asked to stop. Gives why to end it.
    halt: Callable[[float | None], Ending | None]

    def order(self, command: Sequence[str], folder: Path) -> SpawnRequest:
        return SpawnRequest(
            command, str(folder), self.environment, str(self.log), str(self.log), self.cpus
        )
