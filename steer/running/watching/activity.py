"""Whether a solver that steer did not launch still runs, and how it ended."""

import contextlib
import math
import time
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from adapters import LogState
from adapters.launch.logs import read_tail, usual_logs
from adapters.reading.latest_run import modification_times
from steer.running.ending import Ending
from steer.running.process import tree
from steer.running.stopper import StagesSeen
from steer.running.watching.finding import RunningSolver
from steer.study.totals import duration_text

_HEAD_BYTES, _TAIL_BYTES = 1 << 14, 1 << 18
_CLOSING_SECONDS = 2.0  # within which a solver that ends writes the last of all its files

# For a solver whose process cannot be seen: how long it may be silent.
_PAUSES_FOR_A_PACE = 3  # between two writes, that must have been seen
_SILENCE_WITHOUT_PACE = 3600.0  # seconds
_SHORTEST_SILENCE = 300.0  # seconds
_SILENT_PAUSES = 20  # times its longest pause
_SILENT_PAUSES_AT_THE_END = 3


@dataclass(frozen=True)
class Log:
    """The log of the run that is watched."""

    path: Path
    modified: float  # seconds since 1970
    tail: str
    state: LogState

    @property
    def name(self) -> str:
        return self.path.name


class Activity:
    """Goes by the solver's processes if they are on this machine, and else by what it writes."""

    def __init__(self, solver: RunningSolver, timeout: float | None) -> None:
        """`timeout` is the silence, in seconds, after which the user takes a solver for dead."""
        self.log: Log | None = None
        self._solver, self._timeout = solver, timeout
        self._name_of = lru_cache(partial(solver.adapter.solver_name, solver.launch))  # reads files
        self._stages = StagesSeen(lambda words: self._name_of(tuple(words)))
        self._own_logs = [
            solver.launch.folder / name for name in solver.adapter.watch(solver.launch)
        ]
        self._processes = list(map(tree.Followed, solver.processes))
        self._script = tree.Followed(solver.script) if solver.script else None
        self._stage: tree.Followed | None = None  # a process of the script's present solver
        self._written: float | None = None  # the latest write, by the file system's clock
        self._heard = time.monotonic()  # when that was
        self._pauses = 0  # between two writes
        self._longest_pause = 0.0  # seconds

    @property
    def stages(self) -> tuple[str, ...]:
        """The solvers that have been seen to run, in turn."""
        return self._stages.seen

    @property
    def is_known_to_run(self) -> bool:
        """Files alone do not show that, until they have been seen to grow."""
        return self._is_alive() if self._solver.processes else bool(self._pauses)

    @property
    def started(self) -> float | None:
        """In seconds since 1970."""
        if self._solver.started is None and self.log and self.log.state.seconds is not None:
            return self.log.modified - self.log.state.seconds
        return self._solver.started

    @property
    def silence(self) -> float:
        """Seconds since the solver last wrote a row or a line of its log."""
        return time.monotonic() - self._heard

    def look(self, rows_written: float | None, search: bool = True) -> None:
        """`rows_written` is when the files of the rows were last written.

        Without `search`, no other log or process is looked for than those that are known.
        """
        if search:
            self.look_at_processes()
        if rows_written is None:
            return
        logs = self._possible_logs() if search else [self.log.path] if self.log else []
        self.log = self._latest_log(logs, since=rows_written - _CLOSING_SECONDS)
        written = max(rows_written, self.log.modified if self.log else -math.inf)
        if self._written is None:
            self._heard -= max(time.time() - written, 0.0)
        elif written > self._written:
            self._pauses += 1
            self._longest_pause = max(self._longest_pause, self.silence)
            self._heard = time.monotonic()
        self._written = written

    def has_ended(self, at_end: bool) -> bool:
        """`at_end` says that the rows have reached time.end, which a solver may go past."""
        if self._solver.processes:
            return not self._is_alive()
        if self.log and self.log.state.ended:
            return self.silence > _CLOSING_SECONDS
        longest = self._longest_pause
        if at_end and not self.log:
            return self.silence > max(_SILENT_PAUSES_AT_THE_END * longest, _CLOSING_SECONDS)
        if self._timeout is not None:
            return self.silence > self._timeout
        if self._pauses < _PAUSES_FOR_A_PACE:
            return self.silence > _SILENCE_WITHOUT_PACE
        return self.silence > max(_SILENT_PAUSES * longest, _SHORTEST_SILENCE)

    def ending(self, asked: bool) -> Ending:
        """How a solver that has ended did so. `asked` says that it was asked to stop."""
        log = self.log
        if log and log.state.failed:
            return Ending(error=f"reported an error in {log.name}", logged_fault=True)
        if log and log.state.ended:
            return Ending(obeyed=asked)
        if asked:
            return Ending(error=f"left {log.name} unfinished") if log else Ending(obeyed=True)
        if not self._solver.processes:
            return Ending(lost=f"the solver has written nothing for {duration_text(self.silence)}")
        if log:
            return Ending(
                lost=f"the solver ended and left {log.name} unfinished, as when it is killed"
            )
        return Ending(lost="the solver ended, and steer cannot see why")

    def a_stage_has_ended(self) -> bool:
        """Says, once, that the solver has ended which a script was running at the last search."""
        has_ended = self._stage is not None and not self._stage.alive()
        if has_ended:
            self._stage = None
        return has_ended

    def look_at_processes(self) -> None:
        solver = self._solver
        processes = tree.descendants(solver.script) if solver.script else solver.processes
        lines = {process: tree.command_line(process) for process in processes}
        self._stages.note(lines)
        if solver.script:
            named = (one for one in lines if self._name_of(tuple(lines[one])))
            self._stage = next(map(tree.Followed, named), None)

    def _is_alive(self) -> bool:
        solver = self._solver
        if any(process.alive() for process in self._processes):
            return True
        if self._script is None or not solver.stages or not self._script.alive():
            return False
        last_has_run = self.stages.count(solver.stages[-1]) >= solver.stages.count(
            solver.stages[-1]
        )
        return bool(self._stages.running) or not last_has_run

    def _possible_logs(self) -> list[Path]:
        solver = self._solver
        logs = [*usual_logs(solver.launch.folder), *self._own_logs, solver.output]
        return list(dict.fromkeys(filter(None, logs)))

    def _latest_log(self, logs: list[Path], since: float) -> Log | None:
        solver, modified = self._solver, modification_times(logs)
        since = max(since, solver.started or -math.inf)
        for path in sorted(modified, key=modified.__getitem__, reverse=True):
            if modified[path] < since:
                break
            known = self.log and (self.log.path, self.log.modified) == (path, modified[path])
            if known and self.silence > _CLOSING_SECONDS:  # a coarse clock may hide a quick change
                return self.log
            tail = read_tail(path, _TAIL_BYTES)
            state = solver.adapter.log_state(_head(path), tail) if tail else None
            if state:
                return Log(path, modified[path], tail, state)
        return None


def _head(path: Path) -> str:
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.read(_HEAD_BYTES).decode(errors="replace")
    return ""
