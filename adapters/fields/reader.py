"""What every reader of fields provides, and the readers of frames that are files of their own."""

import importlib.util
import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from adapters import limits
from adapters.fields.leftovers import leftover_times
from adapters.fields.mesh import Frame
from adapters.rows import AdapterError, LeftOut

_Stamp = tuple[int, int] | None  # a file's size and time of change; None if it is not there
_TAIL = 256  # bytes


@dataclass(frozen=True)
class LeftOutFrames(LeftOut):
    """Frames that were left out, for one reason."""

    def __str__(self) -> str:
        more = f", and {self.rows - 1} more like it" if self.rows > 1 else ""
        return f"{self.file}: left out {self.first}{more}: {self.why}"


class FrameReader(ABC):
    """Gives the frames of one run, live or finished."""

    time_column = "time"  # what the frames' times are called

    def __init__(self, fields: Sequence[str]) -> None:
        self.fields = tuple(fields)

    @abstractmethod
    def skip_existing(self) -> None:
        """Makes it the reader of a live run: what is there now is an earlier run's."""

    @abstractmethod
    def include_existing(self, started: float | None) -> None:
        """Gives those frames after all, of a solver that has run since `started`."""

    @abstractmethod
    def read(self, final: bool) -> Iterator[Frame]:
        """The frames that have become whole. Each replaces those at or after its time.

        `final` says that the solver has ended. An `AdapterError` ends the run's fields.
        """

    @property
    @abstractmethod
    def files_found(self) -> int:
        """About how many files each read asks after."""

    @property
    @abstractmethod
    def awaited_patterns(self) -> Sequence[str]:
        """Of the files that call for a read as soon as they are closed, from the run's folder."""

    @abstractmethod
    def why_no_frames(self) -> str:
        """The likeliest reason that there has been none, as a message."""

    @abstractmethod
    def sources(self) -> tuple[str, ...]:
        """Where the frames come from. Two runs with the same source cannot be told apart."""

    @abstractmethod
    def last_written(self) -> float | None:
        """When the run last wrote a frame, in seconds since 1970."""

    @abstractmethod
    def left_out(self) -> list[LeftOut]:
        """The frames so far that could not be taken."""


@dataclass(frozen=True)
class FrameFiles:
    """The files that hold one frame, or will once they are written."""

    place: Path  # the frame's folder or file, for messages
    order: float  # its time, or a number that rises with its time
    files: tuple[Path, ...]


class FileFrames(FrameReader):
    """Follows frames that are each in files of their own. One counts only once it is whole."""

    def __init__(self, folder: Path, fields: Sequence[str]) -> None:
        check_vtk()
        super().__init__(fields)
        self.folder = folder
        self._done: dict[Path, _Stamp] = {}  # by place: read, left out, or an earlier run's
        self._earlier: dict[Path, _Stamp] = {}  # by file, what an earlier run left in it
        self._is_live = False
        self._taken: dict[float, Path] = {}  # by order, the places of the frames that stand
        self._left_out: list[tuple[Path, str]] = []

    @abstractmethod
    def find(self) -> list[FrameFiles]:
        """All that the folder has now. A copy of a frame comes before the solver's own."""

    @abstractmethod
    def why_not_whole(self, frame: FrameFiles) -> str:
        """Empty if it is whole. It must cost much less than reading the frame."""

    @abstractmethod
    def load(self, frame: FrameFiles) -> Frame:
        """Reads a frame that is whole."""

    def written(self, file: Path) -> Path:
        """The file under the name that the solver has given it."""
        return file

    def leave_out(self, frame: FrameFiles, why: str) -> None:
        """The solver has gone on, or ended, and the frame is not whole."""
        self._left_out.append((frame.place, why))

    @property
    def first_taken(self) -> float | None:
        """The order of the run's first frame, once one has been read."""
        return min(self._taken, default=None)

    @property
    def files_found(self) -> int:
        return len(self._done)

    def skip_existing(self) -> None:
        existing = self.find()
        self._done = {frame.place: self._stamp(frame) for frame in existing}
        self._earlier, self._is_live = self._stamps_of_files(existing), True

    def include_existing(self, started: float | None) -> None:
        """Frames later than the newest are left from a run that got further."""
        dates = self._dates(self.find())
        if not dates:
            return
        newest = max(dates, key=lambda frame: (dates[frame], frame.order))
        if started is not None and dates[newest] < started:
            return
        for frame in dates.keys() - _leftovers(dates):
            if frame.order <= newest.order:
                self._done.pop(frame.place, None)
                for file in frame.files:
                    stamp = self._earlier.pop(file, None)
                    if frame == newest and stamp and started and _seconds(stamp) < started:
                        self._earlier[file] = stamp  # the solver has yet to write over it

    def read(self, final: bool) -> Iterator[Frame]:
        found = self.find()
        if not self._is_live:
            self._earlier = self._stamps_of_files(_leftovers(self._dates(found)))
        new = sorted(filter(self._is_new, found), key=lambda frame: frame.order)
        # The latest is looked at first: if it is whole, the solver was done with all before it.
        faults = {frame.place: self._fault(frame) for frame in reversed(new)}
        for order, group in itertools.groupby(new, lambda frame: frame.order):
            copies = list(group)
            whole = next((frame for frame in copies if not faults[frame.place]), None)
            if whole is None and not (final or self._has_gone_on(order, new, faults)):
                return
            self._done |= {frame.place: self._stamp(frame) for frame in copies}
            if whole is None:
                self.leave_out(copies[0], faults[copies[0].place])
            else:
                yield from self._take(whole)

    def _fault(self, frame: FrameFiles) -> str:
        """A solver writes over an earlier run's frame one file at a time, and each is whole."""
        left = [
            file
            for file in frame.files
            if self._earlier.get(file) and self._earlier[file] == self._stamp_of_file(file)
        ]
        fault = self.why_not_whole(frame)  # only now: a file that has changed may be half written
        return f"its {left[0].name} is left from an earlier run, by its date" if left else fault

    def _has_gone_on(self, order: float, new: list[FrameFiles], faults: dict[Path, str]) -> bool:
        """Whether a later frame is whole, or two have been begun."""
        later = [frame for frame in new if frame.order > order]
        return len({f.order for f in later}) > 1 or any(not faults[f.place] for f in later)

    def _take(self, frame: FrameFiles) -> Iterator[Frame]:
        try:
            loaded = self.load(frame)
        except (AdapterError, OSError):
            if all(self.written(file).exists() for file in frame.files):
                raise
            self._left_out.append((frame.place, "the solver removed it while it was being read"))
            return
        self._taken = {order: place for order, place in self._taken.items() if order < frame.order}
        self._taken[frame.order] = frame.place
        yield loaded

    def _is_new(self, frame: FrameFiles) -> bool:
        if self._taken.get(frame.order, frame.place) != frame.place:
            return False  # a copy of one that has been read, as by reconstructPar
        if frame.place not in self._done:
            return True
        stamp = self._stamp(frame)
        return stamp is not None and stamp != self._done[frame.place]

    def _stamp(self, frame: FrameFiles) -> _Stamp:
        return self._stamp_of_file(frame.files[0])

    def _stamp_of_file(self, file: Path) -> _Stamp:
        try:
            status = self.written(file).stat()
        except OSError:
            return None
        return status.st_size, status.st_mtime_ns

    def _stamps_of_files(self, frames: Iterable[FrameFiles]) -> dict[Path, _Stamp]:
        return {file: self._stamp_of_file(file) for frame in frames for file in frame.files}

    def _dates(self, frames: Iterable[FrameFiles]) -> dict[FrameFiles, float]:
        return {frame: _seconds(stamp) for frame in frames if (stamp := self._stamp(frame))}

    def last_written(self) -> float | None:
        stamps = (self._done[place] for place in self._taken.values())
        return max((_seconds(stamp) for stamp in stamps if stamp), default=None)

    def left_out(self) -> list[LeftOut]:
        by_reason: dict[str, list[Path]] = {}
        for place, why in self._left_out:
            by_reason.setdefault(why, []).append(place)
        return [
            LeftOutFrames(str(self.folder), why, len(places), self.named(places[0]))
            for why, places in by_reason.items()
        ]

    def named(self, place: Path) -> str:
        return str(place.relative_to(self.folder) if place.is_relative_to(self.folder) else place)


def _seconds(stamp: tuple[int, int]) -> float:
    return stamp[1] / 1e9


def _leftovers(dates: dict[FrameFiles, float]) -> set[FrameFiles]:
    """Those of an earlier run, and copies that are older than the solver's own frame."""
    own_dates = {frame.order: date for frame, date in dates.items()}
    times = leftover_times(own_dates)
    return {
        frame
        for frame, date in dates.items()
        if frame.order in times or date < own_dates[frame.order]
    }


def check_vtk() -> None:
    if importlib.util.find_spec("vtkmodules") is None:
        raise AdapterError(
            "fields on a mesh are read and written with VTK, which is not installed; "
            "run `pip install vtk`, or install steer as `pip install '.[fields]'`"
        )


def tail(path: Path) -> bytes:
    """The last bytes of a file, without the blanks at its end."""
    with path.open("rb") as file:
        file.seek(max(file.seek(0, 2) - _TAIL, 0))
        return file.read().rstrip()


def check_size(where: Path, cells: int) -> None:
    if cells > limits.MESH_CELLS:
        raise AdapterError(
            f"{where}: {cells:,} cells are more than the limit of {limits.MESH_CELLS:,} for a "
            "field; have the solver write a plane or a part of it as VTK, and name those files "
            "in solver.watch"
        )
