"""Fields in a solver's own export files, such as Fluent's, on their own points."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from adapters.adapter import STDOUT
from adapters.fields.mesh import Frame
from adapters.fields.reader import FrameReader
from adapters.reading.finished import read_run
from adapters.reading.watch import Watch
from adapters.rows import AdapterError, Frames, LeftOut, Rows


class ExportedFrames(FrameReader):
    """Reads them as any other columns are read, since their times may come from other files."""

    def __init__(
        self,
        folder: Path,
        fields: Sequence[str],
        patterns: Sequence[str],
        time_column: str | None,
        frames: Frames,
    ) -> None:
        super().__init__(fields)
        self._folder, self._stated_column = folder, time_column
        self._patterns = [pattern for pattern in patterns if pattern != STDOUT]
        self._frames = replace(frames, on_mesh=True)
        self._live: Watch | None = None
        self._left_out: tuple[LeftOut, ...] = ()  # of a finished run

    def skip_existing(self) -> None:
        self._live = Watch(
            self._folder, self._patterns, self.fields, self._stated_column, self._frames
        )

    def include_existing(self, started: float | None) -> None:
        assert self._live
        self._live.include_existing(started)

    def read(self, final: bool) -> Iterator[Frame]:
        for rows in self._new_rows(final):
            mesh, self.time_column = rows.mesh, rows.time_column
            if mesh is None:
                raise AdapterError(
                    f"{self._folder}: a study's fields must come from one series of exports, and "
                    f"{', '.join(self.fields)} do not; for a number, write `column` in study.yaml"
                )
            for row, time in enumerate(rows.times.tolist()):
                yield Frame(time, {name: v[row] for name, v in rows.values.items()}, mesh)

    def _new_rows(self, final: bool) -> list[Rows]:
        if self._live:
            return self._live.finish() if final else self._live.poll()
        rows = read_run(
            self._folder, self.fields, self._stated_column, self._patterns, self._frames
        )
        self._left_out = rows.left_out
        return [rows]

    @property
    def files_found(self) -> int:
        return self._live.files_found if self._live else 0

    @property
    def awaited_patterns(self) -> Sequence[str]:
        return self._patterns

    def why_no_frames(self) -> str:
        return self._live.why_no_rows() if self._live else f"{self._folder} has no export"

    def sources(self) -> tuple[str, ...]:
        return self._live.sources() if self._live else ()

    def last_written(self) -> float | None:
        return self._live.last_written() if self._live else None

    def left_out(self) -> list[LeftOut]:
        return self._live.left_out() if self._live else list(self._left_out)
