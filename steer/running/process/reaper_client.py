"""steer's end of the pipes to the reaper. It imports little, so that the reaper can start early."""

import os
import subprocess
import sys
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from steer.running.process import reaper
from steer.running.process.json_lines import JsonLines
from steer.running.process.reaper import ReaperEvent, ReaperRequest, SpawnRequest

if TYPE_CHECKING:
    from steer.running.process.tree import Descendants


class Reaper:
    """This starts a reaper process, sends it requests and receives its events.

    A `detached` one, and so its solvers, share no terminal, signals or open files with steer.
    """

    def __init__(self, detached: bool = False) -> None:
        self.detached = detached
        their_incoming, outgoing = os.pipe()
        incoming, their_outgoing = os.pipe()
        their_ends = their_incoming, their_outgoing
        for end in their_ends:
            os.set_inheritable(end, True)
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", reaper.__name__, *map(str, their_ends)],
            stdin=subprocess.DEVNULL if detached else None,
            close_fds=detached,
            pass_fds=their_ends if detached else (),
            start_new_session=detached,
        )
        for end in their_ends:
            os.close(end)
        self._pipes = JsonLines(incoming, outgoing)

    @cached_property
    def descendants(self) -> "Descendants":
        from steer.running.process.tree import Descendants

        return Descendants(self.process.pid)

    def send(self, request: ReaperRequest, spawn: SpawnRequest | None = None) -> None:
        self._pipes.send((request, spawn))

    def receive(self, seconds: float, wakers: Sequence[int] = ()) -> list[tuple[ReaperEvent, Any]]:
        """Wait at most this long for events, and give each with the value that comes with it."""
        if not self._pipes.ready(seconds, wakers):
            return []
        events = self._pipes.receive()
        if events is None:
            return [(ReaperEvent.DIED, None)]
        return [(ReaperEvent(event), value) for event, value in events]

    def close(self) -> None:
        """End the reaper, and with it a command that has not been released."""
        os.close(self._pipes.outgoing)
        self.process.wait()
        os.close(self._pipes.incoming)
