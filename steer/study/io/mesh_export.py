"""One run's fields, simulated and forecast, as a case of its solver or as a series of VTK files."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import adapters
from adapters.fields.mesh import FORECAST_MARK, Cells, ExportFrame
from adapters.fields.plane import without_plane
from adapters.fields.reader import check_vtk
from steer.errors import SteerError
from steer.study.frames import RunFrames, fields_of
from steer.study.io.exporting import goes_on_as_forecast
from steer.study.record import Record
from steer.study.store import Store

_VTK = ".pvd"
_MOST_LISTED = 10  # runs, in a message


@dataclass(frozen=True)
class Exported:
    """The times that an export of fields has written."""

    simulated: list[float]
    forecast: list[float]

    @property
    def rows(self) -> int:
        return len(self.simulated) + len(self.forecast)

    def sentence(self, out: Path) -> str:
        text = f"Wrote {self.rows} times to {out}. It is simulated up to {self.simulated[-1]:g}"
        if not self.forecast:
            return f"{text}."
        return f"{text}, and forecast after that, where the field `{FORECAST_MARK}` is 1."


def writes(out: Path) -> bool:
    """Whether a file with this ending is one that `export` writes."""
    return out.suffix == _VTK or adapters.adapter_for_case(out.suffix) is not None


def export(study: Path, out: Path, run: str | None, report: Callable[[float], None]) -> Exported:
    """Into the folder of `out`, which must be new or empty, and so cannot be a solver's own."""
    record = _record(Store(study), run)
    adapter = adapters.adapter_for_case(out.suffix)
    if adapter and any(field != without_plane(field) for field in fields_of(record).values()):
        raise SteerError(
            f"{record.run} has its fields only on a plane, and a case needs whole cells; "
            f"export it as {out.with_suffix(_VTK)}"
        )
    frames = RunFrames.of(study, record.run)
    later = frames.later_times().tolist() if goes_on_as_forecast(record) else []
    # A steady solver's iterations are only the way to its last.
    exported = Exported(frames.times().tolist(), later[-1:] if record.is_steady else later)
    if not exported.simulated:
        raise SteerError(f"{record.run} has no frame of its fields; `steer status` says why")
    if out.parent.exists() and (not out.parent.is_dir() or any(out.parent.iterdir())):
        raise SteerError(
            f"{out.parent.absolute()} is not an empty folder, and a forecast must never mix with "
            f"a solver's own files; name a new one, as in {record.run}/{out.name}"
        )

    def each_frame() -> Iterator[ExportFrame]:
        for done, frame in enumerate(frames.to_the_end(exported.forecast)):
            report(done / exported.rows)
            values, half_widths = _solvers_names(frame.values), _solvers_names(frame.half_widths)
            yield replace(frame, values=values, half_widths=half_widths)

    mesh, digest = frames.mesh(), frames.mesh_digest()
    if adapter:
        adapter.write_case(out, frames.meshes.folder / digest, each_frame())
    else:
        check_vtk()
        from adapters.fields import vtk_data

        out.parent.mkdir(parents=True, exist_ok=True)
        vtk_data.write_series(out, frames.meshes.folder / digest, mesh.centres, each_frame())
    return exported


def _solvers_names(fields: Mapping[str, Cells]) -> dict[str, Cells]:
    return {without_plane(name): values for name, values in fields.items()}


def _record(store: Store, run: str | None) -> Record:
    with_fields = {record.run: record for record in store.records() if fields_of(record)}
    if not with_fields:
        raise SteerError(
            f"{store.folder} has no run with a `field`; export to .csv, or for images to .xdmf"
        )
    if run not in with_fields:
        wrong = f"there is no run {run} with fields" if run else "this format holds one run"
        raise SteerError(
            f"{wrong}; name one with --run, such as {', '.join(list(with_fields)[-_MOST_LISTED:])}"
        )
    return with_fields[run]
