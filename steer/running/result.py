"""steer-result.json in the solver's folder: what became of the run, for scripts to read."""

import contextlib
import json
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from steer.study.writing import replacing

if TYPE_CHECKING:
    from steer.study.record import Record, Status

NAME = "steer-result.json"

Fields = dict[str, object]


def of(record: "Record") -> Fields:
    """The object that `steer run --json` prints."""
    names = "run status reason simulated_until saved final tolerances role model rule"
    fields = {name: getattr(record, name) for name in names.split()} | {"check": record.audit}
    return fields | {"final": {}} if record.status == "running" else fields


def unrecorded(status: "Status", reason: str) -> Fields:
    """The same object for a run that the study does not have."""
    unknown: Fields = dict.fromkeys(("run", "simulated_until", "role", "model", "rule", "check"))
    known = {"status": status, "reason": reason, "saved": 0.0, "final": {}, "tolerances": {}}
    return unknown | known


def write(folder: Path, fields: Fields, durable: bool = True) -> float:
    """Gives the time of writing by the file system's clock. Raises OSError.

    Where there is no room, the old file is removed: it must not pass for this run's answer.
    """
    path = folder / NAME
    try:
        _replace(path, fields, durable)
    except OSError:
        path.unlink(missing_ok=True)
        _replace(path, fields, durable)
    return path.stat().st_mtime


def interrupted(folder: Path) -> None:
    """Says that steer was killed while the solver was still there."""
    with contextlib.suppress(OSError, ValueError):
        fields = json.loads((folder / NAME).read_bytes())
        if fields["status"] in ("running", "stopped", "pruned"):
            reason = "steer was killed while the solver ran"
            write(folder, fields | {"status": "interrupted", "reason": reason})


def _replace(path: Path, fields: Fields, durable: bool) -> None:
    with replacing(path, durable) as draft:
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(fields)) + b"\n")
