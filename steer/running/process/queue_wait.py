"""How long a run's own srun has waited in Slurm's queue. That is no core time, and no stall."""

import math
import time

import psutil

from steer.errors import SteerError
from steer.running.process import job_steps, tree

# A look asks Slurm's controller, so the looks get rarer for as long as the run shows no progress.
_SHORTEST_PAUSE_SECONDS = 1.0
_LONGEST_WHILE_QUEUED, _USUAL_LONGEST = 60.0, 10.0  # seconds
_SHARE_WHILE_QUEUED, _USUAL_SHARE = 0.1, 0.5  # of the time without progress


class QueueWait:
    """This follows each srun among a command's processes until its step has started.

    A wait counts from the look that first sees it. Times are those of `time.monotonic`.
    """

    def __init__(self, processes: tree.Descendants) -> None:
        self.seconds = 0.0  # for which the run has had an srun in the queue, and none at work
        self.until = -math.inf  # the last time that any was in the queue
        self._processes = processes
        self._queued: list[psutil.Process] = []  # at the last look
        self._started: set[psutil.Process] = set()
        self._was_idle = False  # at the last look, every srun was in the queue
        self._last_look = self._last_progress = time.monotonic()

    @property
    def goes_on(self) -> bool:
        """Whether an srun was in the queue at the last look."""
        return bool(self._queued)

    def note_progress(self) -> None:
        """The solver is at work, so any wait has ended."""
        if self._queued:
            self.look()
        self._started.update(self._queued)
        self._queued, self._was_idle = [], False
        self._last_look = self._last_progress = time.monotonic()

    def look_if_due(self) -> None:
        now = time.monotonic()
        share = _SHARE_WHILE_QUEUED if self._queued else _USUAL_SHARE
        longest = _LONGEST_WHILE_QUEUED if self._queued else _USUAL_LONGEST
        pause = min(share * (now - self._last_progress), longest)
        if now - self._last_look >= max(pause, _SHORTEST_PAUSE_SECONDS):
            self.look()

    def look(self) -> None:
        now = time.monotonic()
        sruns = tree.topmost(filter(tree.is_srun, self._processes.listed()))
        starts = {srun: self._start_of(srun) for srun in sruns if srun not in self._started}
        waited_until = [starts[srun] or now for srun in self._queued if srun in starts]
        if self._was_idle and waited_until:
            self.seconds += max(min(waited_until) - self._last_look, 0.0)
        self._queued = [srun for srun, start in starts.items() if start is None]
        self._started.update(starts.keys() - self._queued)
        self._was_idle = self._queued == sruns
        self.until = now if self._queued else max([self.until, *waited_until])
        self._last_look = now

    def _start_of(self, srun: psutil.Process) -> float | None:
        """None while it waits. If Slurm does not answer, only one that waited before waits."""
        try:
            step = job_steps.step_of(srun)
        except SteerError:
            return None if srun in self._queued else self._last_look
        return step.started - time.time() + time.monotonic() if step else None
