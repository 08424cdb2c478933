"""The finished runs that the prior is shown beside the run that it forecasts."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from steer.forecasting.history import History, review_case
from steer.series import Array, Point, Series
from steer.stopping.grid import Grid
from steer.stopping.problem import Problem
from steer.study import cases, today
from steer.study.record import Record, Run
from steer.study.spec import Spec
from steer.study.store import Store

MOST_RUNS = 20
MOST_WITH_BORROWED = 18  # a case with enough runs of its own borrows none
ENOUGH_OWN_RUNS = 12
_OTHER_CASES = 3  # the latest of a study, that lend their runs

log = logging.getLogger("steer")

# The cases that may lend runs, each with its study's folder as seen from the borrower's.
Lenders = Sequence[tuple[str, History]]


@dataclass(frozen=True)
class KnownRunRef:
    """Where a finished run is stored."""

    study: str  # as seen from the folder of the study at hand
    run: str
    borrowed: bool  # it is of another case


@dataclass(frozen=True)
class KnownRun:
    """A finished run, with its rows up to today's end and under today's names."""

    point: Point
    rows: Series
    end: float
    rows_simulated: int  # a steady run that converged early has more, which hold its last values
    borrowed: bool

    @classmethod
    def of(cls, spec: Spec, run: Run, borrowed: bool) -> "KnownRun | None":
        """None for a run that the prior cannot use."""
        run = today.run(spec, run)
        rows, end = run.rows.numbers(), spec.end(run.record.parameters)
        if len(rows) < 2 or rows.has_fields or rows.times[0] >= end:
            return None
        return cls.of_rows(run.record.parameters, rows, end, borrowed)

    @classmethod
    def of_rows(cls, point: Point, rows: Series, end: float, borrowed: bool) -> "KnownRun":
        whole = Grid(float(rows.times[0])).to_end(rows, end, whole=True, steady=False)
        return cls(point, whole, end, min(len(rows), len(whole)), borrowed)


def other_cases(
    records: Sequence[Record], case: int, review: Callable[[int], History], study: str = "."
) -> Lenders:
    """The study's latest cases but this one."""
    others = [other for other in cases.by_case(records) if other != case]
    return [(study, review(other)) for other in others[:_OTHER_CASES]]


def borrowed_studies(study: Path, spec: Spec) -> Lenders:
    """Those that `borrow` names. One that lends nothing is no reason to lose a run."""
    found: list[tuple[str, History]] = []
    for name in spec.borrow:
        records = Store(study / name).records()
        lenders = other_cases(records, 0, partial(review_case, spec, records), name)
        if not records:
            log.warning("borrow: %s has no runs; give a study's folder, seen from %s", name, study)
        elif not any(history.whole for _, history in lenders):
            log.warning(
                "borrow: no run of %s reaches time.end with this study's parameters and "
                "quantities; a parameter that its runs lack needs a `default`",
                name,
            )
        found += lenders
    return found


def nearest(
    problem: Problem, point: Point, own: History, lenders: Lenders
) -> tuple[KnownRunRef, ...]:
    """The case's own finished runs that are nearest to `point`, and then the lenders'."""
    here = problem.coordinates(point)

    def by_distance(runs: Iterable[tuple[str, Record]], borrowed: bool) -> list[KnownRunRef]:
        def distance(run: tuple[str, Record]) -> float:
            apart: Array = problem.coordinates(run[1].parameters) - here
            return float(np.dot(apart, apart))

        return [KnownRunRef(study, r.run, borrowed) for study, r in sorted(runs, key=distance)]

    found = by_distance(((".", record) for record in reversed(own.finished)), borrowed=False)
    if len(found) >= ENOUGH_OWN_RUNS:
        return tuple(found[:MOST_RUNS])
    lent = ((study, record) for study, history in lenders for record in reversed(history.finished))
    return (*found, *by_distance(lent, borrowed=True))[:MOST_WITH_BORROWED]


def load(study: Path, spec: Spec, ref: KnownRunRef) -> KnownRun | None:
    run = Store(study / ref.study).load(ref.run)
    return KnownRun.of(spec, run, ref.borrowed) if run else None
