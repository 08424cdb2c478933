"""Every column of a finished file or folder, as `steer read` shows it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from adapters.cells import usable, what_it_counts
from adapters.formats import Chunk
from adapters.left_out import Replacements, Tally
from adapters.reading.files import OutputFile, ReadContext, checked_io, identified
from adapters.reading.finished import no_table, search
from adapters.reading.join import matching_rows, no_time, spellings
from adapters.reading.main_table import main_table
from adapters.rows import AdapterError, Array, LeftOut, MissingColumn, Table, surviving
from adapters.tables import plain
from adapters.tables.settings import UNSTATED, TableSettings


@dataclass(frozen=True)
class Folder:
    """The tables in a run's folder. Their columns are spelt as a study would name them."""

    tables: Mapping[Path, Table]  # by source, from the folder; a restart's files are one source
    unread: Sequence[AdapterError]  # why other files that are watched gave none

    def merged(self) -> Table:
        """A row for each time of any table, with NaN where a table has no row at that time."""
        longest = max(self.tables.values(), key=lambda table: len(table.values))
        axis = longest.time_column
        if axis is None:  # then none has a time
            return longest
        alike, left_out = [], []
        for source, table in self.tables.items():
            if table.time_column and what_it_counts(table.time_column) == what_it_counts(axis):
                alike.append(table)
            else:
                why = f"it does not count in {axis}, so read it by itself"
                left_out.append(LeftOut(str(source), why, len(table.values)))
        times = _times(longest)
        for table in alike:
            times = np.union1d(times, _times(table)[matching_rows(_times(table), times) < 0])
        columns = {axis: times}
        for table in alike:
            rows = matching_rows(_times(table), times)
            for name, values in zip(table.columns, table.values.T, strict=True):
                if name not in (axis, table.time_column):
                    columns[name] = np.full(len(times), np.nan)
                    columns[name][rows] = values
        values = np.column_stack(list(columns.values()))
        return Table(longest.format, axis, tuple(columns), values, tuple(left_out))


def read_file(path: Path, time_column: str | None = None, table: TableSettings = UNSTATED) -> Table:
    """Every column of one file. A field's column is its mean over the cells that are not solid."""
    (file,) = identified([path], ReadContext(time_column, table=table))
    chunks = [_with_scalars(chunk) for chunk in checked_io(file, file.table())]
    if chunks and chunks[0].format not in plain.FORMATS and table != UNSTATED:
        raise AdapterError(
            f"{path}: it is read as {chunks[0].format}, and only a plain table's header and rows "
            "can be stated; leave out --header and --rows"
        )
    return _table(path, [file], chunks, time_column)


def read_folder(
    folder: Path, time_column: str | None = None, table: TableSettings = UNSTATED
) -> Folder:
    """Every column of the files that a run in this folder would be read from."""
    paths, patterns, _ = search(folder, ())
    sources: dict[Path, list[OutputFile]] = {}
    for file in identified(paths, ReadContext(time_column, patterns=patterns, table=table)):
        sources.setdefault(file.place.source, []).append(file)
    tables, unread, tableless = {}, [], []
    for source, files in sources.items():
        parts = (checked_io(file, file.read(final=True, finished=True)) for file in files)
        try:
            chunks = [_with_scalars(chunk) for part in parts for chunk in part]
            if chunks:
                tables[source] = _table(source, files, chunks, time_column)
            else:
                tableless.append(source)
        except AdapterError as error:
            unread.append(error)
    if not tables:
        raise unread[0] if unread else no_table(tableless[0])
    if tableless:  # such as the streamlines of every written time
        unread.append(_not_shown(tableless, "no table"))
    untimed = [source for source, one in tables.items() if one.time_column is None]
    if 0 < len(untimed) < len(tables):
        unread.append(_not_shown(untimed, "no time column"))
        tables = {source: one for source, one in tables.items() if one.time_column}
    spelling = spellings({source: set(t.columns) - {t.time_column} for source, t in tables.items()})
    spelt = {}
    for source, one in tables.items():
        columns = tuple(spelling.get((source, name), name) for name in one.columns)
        within = source.relative_to(folder) if source.is_relative_to(folder) else source
        spelt[within] = replace(one, columns=columns)
    return Folder(spelt, unread)


def _not_shown(sources: Sequence[Path], why: str) -> AdapterError:
    more = f" and {len(sources) - 1} more" if len(sources) > 1 else ""
    return AdapterError(f"{sources[0]}{more}: {why}, so not shown here")


def _table(
    path: Path, files: Sequence[OutputFile], chunks: list[Chunk], time_column: str | None
) -> Table:
    """The rows under the last time column, after later ones have replaced earlier ones."""
    if not chunks:
        raise no_table(path)
    every_row = sum(chunk.rows for chunk in chunks)
    chunks = main_table(path, chunks)
    last = next((chunk for chunk in reversed(chunks) if chunk.axis), chunks[-1])
    if time_column and not last.axis:
        raise MissingColumn(no_time(path, time_column, list(last.data)))
    chunks = [chunk for chunk in chunks if last.axis is None or last.axis in chunk.data]
    columns = tuple(dict.fromkeys(name for chunk in chunks for name in chunk.data))
    values = np.concatenate([_under_columns(chunk, columns) for chunk in chunks])
    tally = Tally()
    tally.add("under another header than the table's", "", every_row - len(values))
    if last.axis:
        times = values[:, columns.index(last.axis)]
        rows = surviving(times)
        if len(rows) < len(values):
            Replacements(tally).add(last.axis, times)
            values = values[rows]
    lines = (one for file in files for one in file.left_out())
    return Table(last.format, last.axis, columns, values, (*lines, *tally.of(path)))


def _times(table: Table) -> Array:
    return table.values[:, table.columns.index(table.time_column)]


def _with_scalars(chunk: Chunk) -> Chunk:
    scalars = {}
    for name, column in chunk.data.items():
        values = usable(column)
        if chunk.mask is not None and values.ndim > 1 and chunk.mask.shape == values.shape[1:]:
            values = values[:, ~chunk.mask]
        field_axes = tuple(range(1, values.ndim))
        scalars[name] = values.mean(axis=field_axes) if field_axes else values
    return replace(chunk, data=scalars)


def _under_columns(chunk: Chunk, columns: tuple[str, ...]) -> Array:
    """The chunk's rows under the columns of the whole file."""
    absent = np.full(chunk.rows, np.nan)
    return np.column_stack([np.asarray(chunk.data.get(name, absent)) for name in columns])
