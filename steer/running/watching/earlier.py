"""Whether the study has a watched run already, so that no run counts twice."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from steer.errors import SteerError
from steer.running.admission import Admission
from steer.running.registry import LocalRegistry
from steer.running.request import RunRequest
from steer.series import Array, Point, Series
from steer.stopping.problem import is_at_end
from steer.study import today
from steer.study.record import Record, Run
from steer.study.spec import Spec
from steer.study.store import Store

_SAME_DIGITS = 1e-9  # relative


@dataclass(frozen=True)
class SeenRun:
    """A run as `steer watch` finds it."""

    folder: Path
    point: Point
    rows: Series
    started: float | None  # its solver, in seconds since 1970
    has_ended: bool


@dataclass(frozen=True)
class Earlier:
    """The study's record of the run, and what is left to do with it."""

    run: Run
    # "keep": it is complete. "resume": its solver has been restarted from where it ended.
    # "replace": it holds nothing that the solver's files do not.
    action: Literal["keep", "resume", "replace"]


def find(store: Store, spec: Spec, seen: SeenRun) -> Earlier | None:
    """The latest run in this folder or, for a finished run, also a copy of it at the same point."""
    records = [
        record for record in today.records(spec, store.records()) if record.status != "running"
    ]
    here = [record for record in records if record.folder == str(seen.folder)]
    for record in sorted(here, key=lambda record: record.ended or record.launched)[-1:]:
        run = store.load(record.run)
        earlier = _continued(today.run(spec, run), spec, seen) if run else None
        if earlier:
            return earlier
    for record in records:
        alike = record.parameters == seen.point and record.simulated_until == seen.rows.times[-1]
        is_over = record.status == "completed" or (record.has_result and seen.has_ended)
        run = store.load(record.run) if alike and is_over else None
        if run and _begin_alike(run, spec, seen.rows, len(run.rows)):
            return Earlier(run, "keep")
    return None


def _continued(run: Run, spec: Spec, seen: SeenRun) -> Earlier | None:
    """None if the folder now holds another run."""
    record = run.record
    # A restart replaces the rows since the last saved state, so only the earlier ones must agree.
    if not _begin_alike(run, spec, seen.rows, (len(run.rows) + 1) // 2):
        return None
    started_since = (seen.started or -np.inf) > (record.ended or np.inf)
    if record.parameters != seen.point:
        if started_since or not _begin_alike(run, spec, seen.rows, len(run.rows)):
            return None
        if _was_left(record):
            return Earlier(run, "replace")
        raise SteerError(
            f"these rows are those of {record.run}, which has {record.parameters}. If a new run is "
            f"about to start here, wait for it; if those values are wrong, remove runs/{record.run}"
        )
    if _was_left(record):
        # The solver may have taken a stop as the watching ended. Then the forecast is its answer.
        is_short = not is_at_end(seen.rows.times, record.end)
        was_stopped = record.is_forecast and seen.has_ended and is_short
        return Earlier(run, "keep" if was_stopped else "replace")
    if seen.rows.times[-1] > run.rows.times[-1]:
        can_resume = record.status != "completed" and record.columns == spec.columns
        return Earlier(run, "resume" if can_resume else "replace")
    if seen.has_ended or not started_since:
        return Earlier(run, "keep") if len(seen.rows) == len(run.rows) else None
    return None


def _was_left(record: Record) -> bool:
    """Whether an earlier watch of it ended before its solver was known to."""
    return record.watched and record.status == "interrupted" and not record.resumed


def _begin_alike(run: Run, spec: Spec, rows: Series, count: int) -> bool:
    """Whether so many first rows are the same, in the quantities that both have."""
    old, new = run.rows[:count], rows[:count]
    if not count or len(new) < count or not _are_close(old.times, new.times):
        return False
    stored = {name: run.record.stored_as(name, column) for name, column in spec.columns.items()}
    pairs = [(old.values[then], new.values[name]) for name, then in stored.items() if then]
    return bool(pairs) and all(_are_close(*pair) for pair in pairs)


def _are_close(old: Array, new: Array) -> bool:
    same_shape = old.shape == new.shape
    return same_shape and np.allclose(old, new, rtol=_SAME_DIGITS, atol=0, equal_nan=True)


class ReplacingRegistry(LocalRegistry):
    """Enters a run under the name of its earlier record, which it will take the place of."""

    def __init__(self, study: Path, spec: Spec, earlier: Record) -> None:
        super().__init__(study, spec)
        self._runs, self._earlier = Store(study).folder, earlier

    def admit(self, request: RunRequest) -> tuple[str, Admission, str | None]:
        if request.point != self._earlier.parameters:  # it would look like another case
            (self._runs / self._earlier.run / "run.h5").unlink(missing_ok=True)
        unused, admitted, server = super().admit(request)
        with contextlib.suppress(OSError):
            (self._runs / unused).rmdir()
        return self._earlier.run, admitted, server
