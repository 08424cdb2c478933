"""The rows and the frames of a run with fields, live or finished."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from adapters.adapter import Adapter
from adapters.fields import vtk_series
from adapters.fields.exported import ExportedFrames
from adapters.fields.mesh import Frame
from adapters.fields.reader import FrameReader
from adapters.fields.rows import FrameSink, RowsWithMeans
from adapters.launch import Launch
from adapters.reading.files import unreadable
from adapters.reading.others import OtherColumns
from adapters.reading.watch import Watch
from adapters.rows import AdapterError, Frames, LeftOut, Rows
from adapters.tables.settings import TableSettings


def frame_reader(
    adapter: Adapter,
    launch: Launch,
    fields: Sequence[str],
    stated: Sequence[str],
    time_column: str | None,
    frames: Frames,
) -> FrameReader:
    """The reader of a run's fields. VTK files among the `stated` patterns come before all else."""
    vtk_files = [pattern for pattern in stated if pattern.endswith(vtk_series.ENDINGS)]
    if not vtk_files:
        own = adapter.frame_reader(launch, fields)
        if own:
            return own
        if adapter.whole_formats:
            patterns = stated or adapter.watch(launch)
            return ExportedFrames(launch.folder, fields, patterns, time_column, frames)
    usual = vtk_series.USUAL_PATTERNS
    return vtk_series.VtkSeries(launch.folder, fields, vtk_files or usual, frames.step_size)


def without_vtk(patterns: Sequence[str]) -> tuple[str, ...]:
    """The patterns that are left for a study's numbers."""
    return tuple(pattern for pattern in patterns if not pattern.endswith(vtk_series.ENDINGS))


def with_frames(path: Path, numbers: Rows | None, reader: FrameReader, sink: FrameSink) -> Rows:
    """A finished run's rows with its fields' means. The frames go to `sink`, one at a time."""
    joined = RowsWithMeans(str(path), reader.fields, has_numbers=numbers is not None)
    for frame in reader.read(final=True):
        joined.add_frame(frame)
        sink(frame)
    if not joined.has_frames:
        raise AdapterError("; also, ".join([reader.why_no_frames(), *map(str, reader.left_out())]))
    if numbers:
        joined.add_numbers(numbers)
    rows = joined.take(True, reader.time_column)
    assert rows
    return replace(rows, left_out=(*rows.left_out, *reader.left_out()))


class FieldWatch(Watch):
    """Gives a live run's rows with its fields' means, and passes its frames on.

    If the fields cannot be read, it says so once and goes on with the numbers.
    """

    def __init__(
        self,
        reader: FrameReader,
        folder: Path,
        patterns: Sequence[str],
        columns: Sequence[str],
        time_column: str | None,
        frames: Frames,
        others: OtherColumns,
        table: TableSettings,
    ) -> None:
        patterns = patterns if columns else ()
        super().__init__(folder, patterns, columns, time_column, frames, others, table)
        self._reader, self._awaits_numbers = reader, bool(columns)
        self._joined = RowsWithMeans(str(folder), reader.fields, has_numbers=bool(columns))
        self._undelivered: list[Frame] = []
        self._sink: FrameSink = self._undelivered.append
        self._fault: AdapterError | None = None  # that ended the fields
        reader.skip_existing()

    def deliver_to(self, sink: FrameSink) -> None:
        """It gets the frames so far, and from then on each before the rows that need it."""
        self._sink = sink
        while self._undelivered:
            sink(self._undelivered.pop(0))

    def continue_from(self, time: float, means: Mapping[str, float]) -> None:
        self._joined.continue_from(time, means)

    def include_existing(self, started: float | None) -> None:
        super().include_existing(started)
        self._reader.include_existing(started)

    def last_written(self) -> float | None:
        return max(
            filter(None, [super().last_written(), self._reader.last_written()]), default=None
        )

    @property
    def files_found(self) -> int:
        return super().files_found + self._reader.files_found

    @property
    def awaits_files(self) -> bool:
        return self._fault is None or super().awaits_files

    @property
    def awaited_patterns(self) -> tuple[str, ...]:
        of_frames = () if self._fault else self._reader.awaited_patterns
        return (*super().awaited_patterns, *of_frames)

    def poll(self, search: bool = True) -> list[Rows]:
        self._add_numbers(super().poll(search))
        if search and not (self._fault or self._awaits_numbers):
            self._read_frames(final=False)
            if self._fault:
                raise self._fault
        return self._rows(no_more_frames=self._fault is not None)

    def finish(self) -> list[Rows]:
        self._add_numbers(super().finish())
        if not (self._fault or self._awaits_numbers):
            self._read_frames(final=True)
        return self._rows(no_more_frames=True)

    @property
    def reached(self) -> float | None:
        return self._joined.waiting_until

    def why_no_fields(self) -> str:
        if self._fault:
            return str(self._fault)
        return "" if self._joined.has_frames else self._reader.why_no_frames()

    def why_no_rows(self) -> str:
        return super().why_no_rows() if self._awaits_numbers else self.why_no_fields()

    def sources(self) -> tuple[str, ...]:
        return (*super().sources(), *self._reader.sources())

    def left_out(self) -> list[LeftOut]:
        return [*super().left_out(), *self._reader.left_out()]

    def _add_numbers(self, batches: list[Rows]) -> None:
        for rows in batches:
            self._awaits_numbers = False
            self._joined.add_numbers(rows)

    def _read_frames(self, final: bool) -> None:
        try:
            for frame in self._reader.read(final):
                self._joined.add_frame(frame)
                self._sink(frame)
        except AdapterError as error:
            self._fault = error
        except OSError as error:
            self._fault = unreadable(Path(error.filename or self._folder), error)

    def _rows(self, no_more_frames: bool) -> list[Rows]:
        rows = self._joined.take(no_more_frames, self._reader.time_column)
        return [rows] if rows else []
