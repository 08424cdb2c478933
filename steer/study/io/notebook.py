"""A study as a pandas table."""

from pathlib import Path

import numpy as np
import pandas as pd

from steer.study import answers
from steer.study.io.exporting import COLUMN_ENDINGS, column_names, distinct_names
from steer.study.record import Record
from steer.study.spec import Spec
from steer.study.store import Store


def to_pandas(study: Path, spec: Spec) -> pd.DataFrame:
    """A row for each run, in launch order. Parameters and quantities are named as in an export."""
    store = Store(study)
    records = store.records()
    parameters, quantities = column_names(spec)
    rows = [
        [*map(record.parameters.get, spec.parameters), *_answers(spec, store, record)]
        for record in records
    ]
    values = pd.DataFrame(rows, columns=[*parameters, *quantities])
    values = values.astype(dict.fromkeys(quantities, float))
    first = pd.DataFrame(
        {
            "run": [r.run for r in records],
            "status": [r.status for r in records],
            "source": [_source(r) for r in records],
        }
    )
    last = pd.DataFrame(
        {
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
    values.columns = distinct_names([*parameters, *quantities], [*first.columns, *last.columns])
    return pd.concat([first, values, last], axis=1)


def _answers(spec: Spec, store: Store, record: Record) -> list[float | None]:
    found: list[float | None] = []
    known = answers.today(spec, record, lambda: store.load(record.run))
    for answer in map(known.get, spec.quantities):
        if answer:
            found += [answer.value, answer.lower, answer.upper]
        else:
            found += [None] * len(COLUMN_ENDINGS)
    return found


def _source(record: Record) -> str | None:
    """Where the run's answers come from, if it has any."""
    if record.is_forecast:
        return "forecast"
    return "simulated" if record.final and record.status != "running" else None


def _cost(record: Record) -> float | None:
    return None if record.role == "imported" else record.core_seconds
