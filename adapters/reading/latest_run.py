"""Telling the files of a run that is under way from those that earlier runs left beside them."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from adapters.reading.files import OutputFile, ReadContext, in_order

_SAME_TIME_SECONDS = 2.0  # files that were written this close together may be in either order


def modification_times(paths: Iterable[Path]) -> dict[Path, float]:
    """In seconds since 1970, of the files that are still there."""
    times = {}
    for path in paths:
        with contextlib.suppress(OSError):
            times[path] = path.stat().st_mtime
    return times


def of_the_latest_run(
    paths: Sequence[Path], context: ReadContext, started: float | None
) -> Iterator[Path]:
    """The files that the latest run has written, and those of the runs that it continues.

    `started` is when its solver started, in seconds since 1970, if that is known.
    """
    modified, context = modification_times(paths), replace(context, series={})
    files = [OutputFile(path, context) for path in modified]
    for file in files:
        with contextlib.suppress(OSError):  # the watch reports it, if the file is needed
            file.identify(final=True)
    sources: dict[Path, list[OutputFile]] = defaultdict(list)
    for file in in_order(files):
        sources[file.place.source].append(file)
    for parts in sources.values():
        yield from _up_to_the_latest(parts, modified, started)


def _up_to_the_latest(
    parts: list[OutputFile], modified: Mapping[Path, float], started: float | None
) -> list[Path]:
    """An old file that starts later than every new one is left from a run that got further."""
    newest = max(modified[part.path] for part in parts)
    since = newest - _SAME_TIME_SECONDS if started is None else started
    while parts and modified[parts[-1].path] < since:
        parts.pop()
    last_attempts = {part.place.start: part.path for part in parts}
    return list(last_attempts.values())
