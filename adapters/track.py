"""One source's wanted columns, waiting to be joined with those of the other sources."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from adapters.cells import usable
from adapters.columns import column_for
from adapters.formats import Chunk
from adapters.rows import AdapterError, Array, surviving


@dataclass(frozen=True)
class Part:
    times: Array  # row
    gaps: Array  # row; since the row printed before it, or infinite
    blocks: Array  # row; 0 in a format without blocks
    values: dict[str, Array]  # by column, spelt as asked for

    def take(self, rows: NDArray[np.intp] | slice) -> "Part":
        values = {name: column[rows] for name, column in self.values.items()}
        return Part(self.times[rows], self.gaps[rows], self.blocks[rows], values)


class Track:
    def __init__(self, source: Path, wanted: Sequence[str]) -> None:
        self.source = source
        self.names: dict[str, None] = {}  # every column seen, in order
        self.axis: str | None = None  # of the last rows taken
        self.held: set[str] = set()  # the wanted columns that this source has
        self.untimed = False  # its last header had those columns and no time
        self.steady = False
        self.mask: NDArray[np.bool_] | None = None
        self.parts: list[Part] = []
        self._wanted = wanted
        self._last_time = np.inf
        self._shapes: dict[str, tuple[int, ...]] = {}

    def add(self, chunk: Chunk, path: Path) -> None:
        self.names.update(dict.fromkeys(name for name in chunk.data if name != chunk.axis))
        columns = {
            wanted: column
            for wanted in self._wanted
            if (column := column_for(wanted, (self.source, path), chunk))
        }
        if columns.keys() - self.held:
            self.held |= columns.keys()
            self.parts, self.axis = [], None  # the rows so far lack a wanted column
        if not columns or columns.keys() != self.held:
            return
        # A table may end with another that has no time, such as a final profile.
        self.untimed = chunk.axis is None and (self.axis is None or chunk.block is not None)
        if chunk.axis is not None and len(times := usable(chunk.data[chunk.axis])):
            values = {wanted: usable(chunk.data[column]) for wanted, column in columns.items()}
            self._check_like_the_last(chunk, values, path)
            self.axis, self.steady = chunk.axis, chunk.steady
            self.mask = self.mask if chunk.mask is None else chunk.mask
            gaps = np.diff(times, prepend=self._last_time)
            gaps[~(gaps > 0)] = np.inf
            self._last_time = times[-1]
            self.parts.append(Part(times, gaps, np.full(len(times), chunk.block or 0.0), values))

    def drain(self) -> Part:
        """Takes out the waiting rows, after later ones have replaced earlier ones."""
        parts, self.parts = self.parts, []
        whole = Part(
            np.concatenate([part.times for part in parts]),
            np.concatenate([part.gaps for part in parts]),
            np.concatenate([part.blocks for part in parts]),
            {name: np.concatenate([part.values[name] for part in parts]) for name in self.held},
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
