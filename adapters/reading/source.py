"""One source's rows while they wait to be joined, and how a user names its columns.

A source is a file, a series of files, or standard output. A column is named as in its header, or as
`file:column`.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from adapters.cells import spelt, usable
from adapters.formats import Chunk
from adapters.rows import AdapterError, Array, surviving

_MOST_LISTED = 60  # columns, in one message


@dataclass(frozen=True)
class RowBatch:
    """Some rows of one source's wanted columns."""

    times: Array  # row
    gaps: Array  # row; since the row printed before it, or infinite
    blocks: Array  # row; 0 in a format without blocks
    values: dict[str, Array]  # by column, spelt as asked for

    def take(self, rows: NDArray[np.intp] | slice) -> "RowBatch":
        values = {name: column[rows] for name, column in self.values.items()}
        return RowBatch(self.times[rows], self.gaps[rows], self.blocks[rows], values)


class SourceBuffer:
    """Collects the wanted columns of one source until the other sources have the same times."""

    def __init__(self, source: Path, wanted: Sequence[str]) -> None:
        self.source = source
        self.names: dict[str, None] = {}  # every column seen, in order
        self.axis: str | None = None  # of the last rows taken
        self.held: set[str] = set()  # the wanted columns that this source has
        self.untimed = False  # its last header had those columns and no time
        self.steady = False
        self.mask: NDArray[np.bool_] | None = None
        self.batches: list[RowBatch] = []
        self._wanted = wanted
        self._last_time = np.inf
        self._shapes: dict[str, tuple[int, ...]] = {}

    def add(self, chunk: Chunk, path: Path) -> None:
        """Takes in a chunk of the file at `path`, if it has all of this source's wanted columns."""
        self.names.update(dict.fromkeys(name for name in chunk.data if name != chunk.axis))
        columns = {}  # by the name that was asked for, the chunk's own
        for wanted in self._wanted:
            column = column_for(wanted, (self.source, path), chunk)
            if column:
                columns[wanted] = column
        if columns.keys() - self.held:
            self.held |= columns.keys()
            self.batches, self.axis = [], None  # the rows so far lack a wanted column
        if not columns or columns.keys() != self.held:
            return
        # A table may end with another that has no time, such as a final profile.
        self.untimed = chunk.axis is None and (self.axis is None or chunk.block is not None)
        if chunk.axis is None:
            return
        times = usable(chunk.data[chunk.axis])
        if not len(times):
            return
        values = {wanted: usable(chunk.data[column]) for wanted, column in columns.items()}
        self._check_like_the_last(chunk, values, path)
        self.axis, self.steady = chunk.axis, chunk.steady
        if chunk.mask is not None:
            self.mask = chunk.mask
        gaps = np.diff(times, prepend=self._last_time)
        gaps[~(gaps > 0)] = np.inf
        self._last_time = times[-1]
        blocks = np.full(len(times), chunk.block or 0.0)
        self.batches.append(RowBatch(times, gaps, blocks, values))

    def drain(self) -> RowBatch:
        """Takes out the waiting rows, after later ones have replaced earlier ones."""
        batches, self.batches = self.batches, []
        whole = RowBatch(
            np.concatenate([batch.times for batch in batches]),
            np.concatenate([batch.gaps for batch in batches]),
            np.concatenate([batch.blocks for batch in batches]),
            {name: np.concatenate([batch.values[name] for batch in batches]) for name in self.held},
        )
        rows = surviving(whole.times)
        return whole if len(rows) == len(whole.times) else whole.take(rows)

    def _check_like_the_last(self, chunk: Chunk, values: dict[str, Array], path: Path) -> None:
        if chunk.block and self.axis not in (None, chunk.axis):
            raise AdapterError(
                f"{path}: block {chunk.block} counts in {chunk.axis} and the one before in "
                f"{self.axis}; name one of them as time.column in study.yaml"
            )
        for name, column in values.items():
            if self._shapes.setdefault(name, column.shape[1:]) != column.shape[1:]:
                raise AdapterError(
                    f"{path}: {name} has shape {column.shape[1:]}, after {self._shapes[name]}; "
                    "write every frame on the same grid"
                )


def column_for(wanted: str, paths: Sequence[Path], chunk: Chunk) -> str | None:
    """The chunk's column that `wanted` names. `paths` are its source's and its file's."""
    candidates = [wanted] + [
        wanted[i + 1 :]
        for i, letter in enumerate(wanted)
        if letter == ":" and any(_is_part(wanted[:i], path) for path in paths)
    ]
    for name in candidates:
        if name in chunk.data:
            return name
    if chunk.any_case:
        names = [name for name in chunk.data if name != chunk.axis]  # T is not t
        return next(filter(None, (spelt(name, names) for name in candidates)), None)
    return None


def spellings(found: Mapping[Path, Collection[str]]) -> dict[tuple[Path, str], str]:
    """The shortest way to write each column of each source that names no other."""
    holders: dict[str, list[Path]] = {}
    for source, names in found.items():
        for name in names:
            holders.setdefault(name, []).append(source)
    return {
        (source, name): _spelling(name, source, holders[name], len(found) > 1)
        for source, names in found.items()
        for name in names
    }


def listing(names: Collection[str]) -> str:
    """The names as a message lists them."""
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(list(names)[:_MOST_LISTED]) + more


def _spelling(name: str, source: Path, holders: list[Path], several: bool) -> str:
    others = [other for other in holders if other != source]
    if not others and not (several and name[:1].isdigit()):  # probe 0, but of which field?
        return name
    for length in range(1, len(source.parts) + 1):
        part = "/".join(source.parts[-length:])
        if not any(_is_part(part, other) for other in others):
            return f"{part}:{name}"
    return f"{source}:{name}"


def _is_part(part: str, path: Path) -> bool:
    """Whether `part` is one or more whole names within the path, with or without its suffix."""
    return any(f"/{part.strip('/')}/" in f"/{whole}/" for whole in (path, path.parent / path.stem))
