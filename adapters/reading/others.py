"""The columns that nobody asked for, which a study keeps for quantities that it may get later.

They are passed on at their own times and apart from the wanted rows, so they can never hold those
back.
"""

import contextlib
import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from adapters import limits
from adapters.cells import usable, what_it_counts
from adapters.formats import Chunk
from adapters.rows import Array, surviving

Headers = dict[str, tuple[str, ...]]  # columns' names, by source

_NUMERIC_KINDS = "biuf"  # as numpy calls them


@dataclass(frozen=True)
class OtherBatch:
    """Some rows of one source. They replace its earlier rows at or after their first time."""

    source: str
    names: tuple[str, ...]
    times: Array  # row
    values: Array  # row, column; NaN where there is no number


@dataclass(frozen=True)
class OtherRows:
    """What has come since the last time, and which columns are worth keeping as of now."""

    batches: list[OtherBatch]
    kept: Headers
    namesakes: Headers  # columns that are not kept, and have the name of one that is


@dataclass
class _Source:
    header: dict[str, None] = field(default_factory=dict)  # every column seen, in order
    judged: set[str] = field(default_factory=set)  # those that have been taken or refused
    names: list[str] = field(default_factory=list)  # that are taken; the last is given up first
    counts: str = ""  # what its axis does
    gives_rows: bool = False  # it has a wanted column
    rows: int = 0  # so far, with any that were replaced
    last_time: float = -np.inf
    restarts: int = 0  # how often its time has gone back
    batches: list[OtherBatch] = field(default_factory=list)


class OtherColumns:
    """Picks the columns with one number a row out of a run's chunks, within `limits`."""

    def __init__(self, folder: Path = Path(), stored: Collection[str] = ()) -> None:
        """`stored` are the wanted columns that the study keeps anyway, spelt as asked for."""
        self._folder, self._stored = folder, stored
        self._sources: dict[Path, _Source] = {}
        self._only_source: _Source | None = None

    def add(self, source: Path, chunk: Chunk, wanted: Mapping[str, str]) -> None:
        """`wanted` gives the chunk's own name for each wanted column that it has."""
        known = self._sources.setdefault(source, _Source())
        known.header.update(dict.fromkeys(name for name in chunk.data if name != chunk.axis))
        known.gives_rows |= bool(wanted)
        if chunk.axis is None:
            return
        with contextlib.suppress(OSError):  # an HDF5 file is read only now, and may be damaged
            times = usable(chunk.data[chunk.axis])
            if len(times):
                self._take_names(known, chunk, wanted)
                self._take_rows(source, chunk, times)

    def prefer(self, source: Path) -> None:
        """This source gives all the wanted rows, so its names mean its own columns."""
        self._only_source = self._sources[source]

    def take(self) -> OtherRows:
        """Gives the rows since the last call."""
        batches, kept, headers = [], {}, {}
        for source, known in self._sources.items():
            for _, alike in itertools.groupby(known.batches, lambda batch: batch.names):
                batches.append(_merged(list(alike)))
            known.batches = []
            preferred = self._only_source or known
            hidden = () if preferred is known else preferred.header
            label = self._label(source)
            headers[label] = [name for name in known.header if name not in hidden]
            names = tuple(name for name in known.names if name not in hidden)
            if names and self._goes_with_the_rows(known):
                kept[label] = names
        return OtherRows(batches, kept, namesakes(kept, headers))

    def _take_names(self, known: _Source, chunk: Chunk, wanted: Mapping[str, str]) -> None:
        if chunk.data.keys() <= known.judged:
            return
        stored = {name for spelling, name in wanted.items() if spelling in self._stored}
        for name in dict.fromkeys([*wanted.values(), *chunk.data]):
            is_new = name not in known.judged and name != chunk.axis and name not in stored
            if is_new and len(known.names) < limits.OTHER_COLUMNS and _is_numbers(chunk.data[name]):
                known.names.append(name)
        known.judged.update(chunk.data)

    def _take_rows(self, source: Path, chunk: Chunk, times: Array) -> None:
        known = self._sources[source]
        known.counts = what_it_counts(chunk.axis or "")
        known.restarts += int((np.diff(times, prepend=known.last_time) < 0).sum())
        known.last_time = times[-1]
        known.rows += len(times)
        if not known.names:
            return
        self._keep_within_limits()
        values = np.full((len(times), len(known.names)), np.nan)
        for place, name in enumerate(known.names):
            if name in chunk.data and _is_numbers(chunk.data[name]):
                values[:, place] = chunk.data[name]
        known.batches.append(OtherBatch(self._label(source), tuple(known.names), times, values))

    def _keep_within_limits(self) -> None:
        """Gives up whole columns: first of the largest source that has no wanted one."""
        while True:
            sources = [known for known in self._sources.values() if known.names]
            columns = sum(len(known.names) for known in sources)
            values = sum(len(known.names) * known.rows for known in sources)
            if columns <= limits.OTHER_COLUMNS and values <= limits.OTHER_VALUES:
                return
            max(
                sources, key=lambda one: (not one.gives_rows, len(one.names) * one.rows)
            ).names.pop()

    def _goes_with_the_rows(self, known: _Source) -> bool:
        """Step 2 is not the time 2.0, and what a restart has not written again is out of date."""
        if known.gives_rows:
            return True
        givers = [self._only_source] if self._only_source else self._sources.values()
        return all(
            giver.counts == known.counts and giver.restarts <= known.restarts
            for giver in givers
            if giver.gives_rows
        )

    def _label(self, source: Path) -> str:
        is_within = source.is_relative_to(self._folder)
        return str(source.relative_to(self._folder) if is_within else source)


def namesakes(kept: Headers, headers: Mapping[str, Sequence[str]]) -> Headers:
    """The columns among `headers` that are not kept, and could be mistaken for one that is."""
    kept_names = {name.casefold() for names in kept.values() for name in names}
    found = {}
    for source, names in headers.items():
        alike = (name for name in names if name.casefold() in kept_names)
        found[source] = tuple(name for name in alike if name not in kept.get(source, ()))
    return {source: names for source, names in found.items() if names}


def _is_numbers(column: object) -> bool:
    """Whether it has one number a row. An HDF5 dataset tells that without being read."""
    kind = getattr(column, "dtype", np.dtype(float)).kind
    return kind in _NUMERIC_KINDS and np.ndim(column) == 1  # type: ignore[arg-type]


def _merged(batches: Sequence[OtherBatch]) -> OtherBatch:
    times = np.concatenate([batch.times for batch in batches])
    rows = surviving(times)
    values = usable(np.concatenate([batch.values for batch in batches])[rows])
    return OtherBatch(batches[0].source, batches[0].names, times[rows], values)
