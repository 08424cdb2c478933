"""A run's other columns, kept on its own rows so that a later quantity has a history."""

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

import adapters
from adapters import Headers, OtherBatch, OtherRows, limits
from steer.series import Array, Growing, Series
from steer.study import curves
from steer.study.record import Record, Run

_WIDEST_GAP = 0.1  # of a run, before or between a column's numbers
_STEPS_A_GAP = 2  # so many of its own usual steps are no gap, however few rows it has


class Collector:
    """Gathers the other columns as they come, each source's at its own times."""

    def __init__(self) -> None:
        self._tables: dict[str, _Table] = {}  # by source
        self._kept: Headers = {}
        self._namesakes: Headers = {}

    def begin_with(self, run: Run) -> None:
        """Takes the columns that a run had before it was resumed."""
        if run.others is None:
            return
        kept, first, batches = run.record.other_columns, 0, []
        for source, names in kept.items():
            values = run.others[:, first : first + len(names)]
            batches.append(OtherBatch(source, names, run.rows.times, values))
            first += len(names)
        self.add(OtherRows(batches, kept, run.record.namesakes))

    def add(self, others: OtherRows) -> None:
        self._kept, self._namesakes = others.kept, others.namesakes
        for batch in others.batches:
            self._tables.setdefault(batch.source, _Table()).add(batch)

    def added_to(self, run: Run) -> Run:
        """The ended run, with those of the columns that have numbers all through it."""
        times = run.rows.times
        columns: list[Array] = []
        most = limits.OTHER_VALUES // max(len(times), 1)
        kept: Headers = {}
        for source, names in self._kept.items():
            table = self._tables.get(source, _Table())
            rows = adapters.matching_rows(times, table.times)
            for name in (name for name in names if name in table.names and len(columns) < most):
                values = table.column(name, rows)
                if _goes_all_through(run.record, times, values):
                    kept[source] = (*kept.get(source, ()), name)
                    columns.append(values)
        headers = {
            source: (*self._kept.get(source, ()), *self._namesakes.get(source, ()))
            for source in self._kept | self._namesakes
        }
        record = replace(
            run.record, other_columns=kept, namesakes=adapters.namesakes(kept, headers)
        )
        return replace(run, record=record, others=np.column_stack(columns) if columns else None)


def place(record: Record, column: str) -> int | None:
    """Where in `Run.others` the column is that study.yaml names so, if the run has just one."""
    kept = [(source, name) for source, names in record.other_columns.items() for name in names]
    unkept = [(source, name) for source, names in record.namesakes.items() for name in names]
    found = adapters.find_column(column, [*kept, *unkept])
    return found if found is not None and found < len(kept) else None


def dropped(run: Run) -> Run:
    """The run without its other columns."""
    return replace(run, record=replace(run.record, other_columns={}, namesakes={}), others=None)


class _Table:
    """The rows of one source, under the names of its latest batch."""

    def __init__(self) -> None:
        self.names: tuple[str, ...] = ()
        self._rows = Growing()

    @property
    def times(self) -> Array:
        return self._rows.series.times

    def add(self, batch: OtherBatch) -> None:
        if not len(batch.times):
            return
        if batch.names != self.names and len(self.times):
            every_row = np.arange(len(self.times))
            values = np.empty((len(every_row), len(batch.names)))
            for number, name in enumerate(batch.names):
                values[:, number] = self.column(name, every_row) if name in self.names else np.nan
            earlier, self._rows = Series(self.times, {"": values}), Growing()
            self._rows.add(earlier)
        self.names = batch.names
        self._rows.add(Series(batch.times, {"": batch.values}))

    def column(self, name: str, rows: NDArray[np.intp]) -> Array:
        """Its values in these rows, and NaN for the row -1."""
        values = self._rows.series.values[""][:, self.names.index(name)]
        return np.where(rows >= 0, values[rows], np.nan)


def _goes_all_through(record: Record, times: Array, values: Array) -> bool:
    """A run that is not whole may have ended before the column's last rows were written."""
    known = times[np.isfinite(values)]
    if len(known) < 2 or record.start is None:
        return False
    until = times[-1] if record.converged_early else max(record.end, times[-1])
    widest, steps = _WIDEST_GAP * (until - record.start), np.diff(known)
    if known[0] - record.start > widest:
        return False
    if steps.max() > max(widest, _STEPS_A_GAP * float(np.median(steps))):
        return False
    is_whole = record.is_whole(record.end)
    return not is_whole or curves.of(record, Series(times, {"": values}), "") is not None
