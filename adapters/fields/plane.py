"""A plane through a mesh of volumes, and a reader that gives only the fields on that plane."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from adapters.fields.mesh import Frame
from adapters.fields.reader import FrameReader, check_vtk
from adapters.fields.rows import changed_mesh
from adapters.rows import AdapterError, LeftOut

if TYPE_CHECKING:
    from adapters.fields.cut import Cut

_AXES = "xyz"
_PLANE = re.compile(r"([xyz])\s*=\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)")
_ON_A_PLANE = re.compile(rf" at {_PLANE.pattern}\Z")


@dataclass(frozen=True)
class Plane:
    """All points that have one value of x, y or z."""

    axis: int
    position: float

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _PLANE.fullmatch(text.strip().lower())
        if not (found and math.isfinite(float(found[2]))):
            raise AdapterError(
                f"{text!r} is no plane; write x, y or z and a number in the mesh's own unit, "
                "like z = 0.05"
            )
        return cls(_AXES.index(found[1]), float(found[2]) + 0.0)  # so -0 is 0

    @property
    def axis_name(self) -> str:
        return _AXES[self.axis]

    def __str__(self) -> str:
        """The same for all spellings of a plane, and another for any other plane."""
        return f"{self.axis_name} = {repr(self.position).removesuffix('.0')}"

    def name_of(self, field: str) -> str:
        """What the field's values on this plane are stored as.

        It differs from plane to plane, so runs and models of one are never taken for another's.
        """
        return f"{field} at {self}"


def without_plane(name: str) -> str:
    """The solver's own name for a stored field."""
    return _ON_A_PLANE.sub("", name)


class PlaneFrames(FrameReader):
    """Gives another reader's frames on a plane, which is then their mesh."""

    def __init__(self, whole: FrameReader, plane: Plane, folder: Path) -> None:
        check_vtk()
        super().__init__([plane.name_of(field) for field in whole.fields])
        self._whole, self._plane, self._folder = whole, plane, folder
        self.time_column = whole.time_column
        self._cut: Cut | None = None

    def read(self, final: bool) -> Iterator[Frame]:
        from adapters.fields.cut import Cut

        for frame in self._whole.read(final):
            if any(len(values) != len(frame.mesh.sizes) for values in frame.values.values()):
                raise AdapterError(changed_mesh(str(self._folder), frame.time))
            if self._cut is None or self._cut.whole is not frame.mesh:
                self._cut = Cut(frame.mesh, self._plane, self._folder)
            values = {
                self._plane.name_of(field): self._cut.values(in_all_cells)
                for field, in_all_cells in frame.values.items()
            }
            yield Frame(frame.time, values, self._cut.mesh, previous=frame.previous)

    def skip_existing(self) -> None:
        self._whole.skip_existing()

    def include_existing(self, started: float | None) -> None:
        self._whole.include_existing(started)

    @property
    def files_found(self) -> int:
        return self._whole.files_found

    @property
    def awaited_patterns(self) -> Sequence[str]:
        return self._whole.awaited_patterns

    def why_no_frames(self) -> str:
        return self._whole.why_no_frames()

    def sources(self) -> tuple[str, ...]:
        return self._whole.sources()

    def last_written(self) -> float | None:
        return self._whole.last_written()

    def left_out(self) -> list[LeftOut]:
        return self._whole.left_out()
