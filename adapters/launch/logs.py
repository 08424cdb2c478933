"""Finding the last that a solver printed, wherever the command sent it."""

import contextlib
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from adapters.launch.call import Call, Launch
from adapters.launch.shell import calls

_TAIL_BYTES = 1 << 16
_USUAL_LOGS = ("*.log", "log*", "*.out")  # for a finished folder, which has no command


def log_endings(
    launch: Launch, since: float, others: Iterable[Path] = (), size: int = _TAIL_BYTES
) -> list[str]:
    """The end of each file, written after `since`, that takes the command's output.

    `others` are the logs that the solver keeps by itself.
    """
    logs = [path for call in calls(launch) for path in _output_files(call)]
    if not launch.command:
        logs = usual_logs(launch.folder)
    return [read_tail(path, size, since) for path in dict.fromkeys([*logs, *others])]


def usual_logs(folder: Path) -> list[Path]:
    """The files in a folder that are named like logs."""
    return [path for pattern in _USUAL_LOGS for path in folder.glob(pattern)]


def common_verdict(verdicts: Iterable[bool | None]) -> bool | None:
    """What the logs say. They may differ if several runs share a folder, and then it is None."""
    given = set(verdicts) - {None}
    return given.pop() if len(given) == 1 else None


def _output_files(call: Call) -> Iterator[Path]:
    if Path(call.words[0]).name == "tee":
        yield from (call.folder / name for name in call.words[1:])
    elif call.output:
        yield call.output


def read_tail(path: Path, size: int, since: float = -math.inf) -> str:
    """The last `size` bytes of a file. Empty if it is unreadable, or older than `since`."""
    with contextlib.suppress(OSError):
        if path.is_file() and path.stat().st_mtime >= since:
            with path.open("rb") as file:
                file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
                return file.read(size).decode(errors="replace")
    return ""
