"""A study as a pandas table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from steer.study import answers
from steer.study.io.exporting import column_names
from steer.study.record import Record
from steer.study.spec import Spec
from steer.study.store import Store


def to_pandas(study: Path, spec: Spec) -> pd.DataFrame:
    """A row for each run, in launch order. Parameters and quantities are named as in an export."""
    store = Store(study)
    records, names = store.records(), column_names(spec)
    given = [[*map(r.parameters.get, spec.parameters), *_answers(spec, store, r)] for r in records]
    theirs = pd.DataFrame(given, columns=names)
    theirs = theirs.astype(dict.fromkeys(names[len(spec.parameters) :], float))
    ours = pd.DataFrame(
        {
            "run": [r.run for r in records],
            "status": [r.status for r in records],
            "source": [_source(r) for r in records],
            "reason": [r.reason for r in records],
            "role": [r.role for r in records],
            "simulated_until": np.array([r.simulated_until for r in records], float),
            "saved": np.array([r.saved for r in records], float),
            "core_seconds": np.array([_cost(r) for r in records], float),
            "cores": np.array([r.cores for r in records], int),
            "launched": pd.to_datetime([r.launched for r in records], unit="s", utc=True),
            "checked_stop": np.array([r.audit and r.audit.stop_at for r in records], float),
            "wrong": pd.array([r.audit and r.audit.wrong for r in records], "boolean"),
        }
    )
    theirs.columns = apart(names, list(ours.columns))
    return pd.concat([ours.iloc[:, :3], theirs, ours.iloc[:, 3:]], axis=1)


def _answers(spec: Spec, store: Store, record: Record) -> list[float | None]:
    found: list[float | None] = []
    known = answers.today(spec, record, lambda: store.load(record.run))
    for answer in map(known.get, spec.quantities):
        found += [answer.value, answer.lower, answer.upper] if answer else [None] * 3
    return found


def _source(record: Record) -> str | None:
    """Of its answers."""
    if record.is_forecast:
        return "forecast"
    return "simulated" if record.final and record.status != "running" else None


def _cost(record: Record) -> float | None:
    return None if record.role == "imported" else record.core_seconds


def apart(names: Sequence[str], taken: Sequence[str]) -> list[str]:
    """A name that is one of ours gets underscores."""
    found: list[str] = []
    for name in names:
        free = name
        while free in taken or free in found or (free != name and free in names):
            free += "_"
        found.append(free)
    return found
