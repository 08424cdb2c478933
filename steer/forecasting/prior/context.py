"""The finished runs that the prior is shown beside the run that it forecasts."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from steer.forecasting.history import History, review_case
from steer.forecasting.prior import questions
from steer.series import Point, Series, flat
from steer.stopping.grid import Grid
from steer.stopping.problem import Problem
from steer.stopping.quantity import Extremes, Quantity, extremes
from steer.study import cases, curves, today
from steer.study.record import Record, Run
from steer.study.spec import Spec
from steer.study.store import Store
from surrogates.prior.curves import Curves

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
    end: float  # of the run at hand
    borrowed: bool  # it is of another case


@dataclass(frozen=True)
class KnownRun:
    """All that the prior needs of a finished run. Its rows may be millions, and are not kept."""

    point: Point
    curves: Curves  # curve, node
    sizes: tuple[float, ...]  # of each quantity's answer
    extremes: tuple[Extremes, ...]  # of each quantity
    until: float  # its last row's time. If it had converged there, its curves hold that row
    borrowed: bool

    @classmethod
    def of(
        cls, spec: Spec, quantities: Sequence[Quantity], run: Run, end: float, borrowed: bool
    ) -> "KnownRun | None":
        """Up to the `end` of the run at hand. None for a run that the prior cannot use."""
        run = today.run(spec, run)
        record, rows = replace(run.record, end=end), run.rows.numbers()
        if len(rows) < 2 or rows.has_fields or rows.times[0] >= end:
            return None
        if not all(curves.of(record, run.rows, quantity.name) for quantity in quantities):
            return None  # an expression lost its value
        return cls.of_rows(quantities, record.parameters, rows, end, borrowed)

    @classmethod
    def of_rows(
        cls, quantities: Sequence[Quantity], point: Point, rows: Series, end: float, borrowed: bool
    ) -> "KnownRun":
        start = float(rows.times[0])
        nodes = np.linspace(start, end, questions.node_count(rows.times, start, end))
        whole = Grid(start).to_end(rows, end, whole=True, steady=False)
        values = [flat(whole.values[quantity.name]) for quantity in quantities]
        sizes = (q.answer_size(whole.times, v) for q, v in zip(quantities, values, strict=True))
        return cls(
            point,
            questions.curves_of(quantities, whole, nodes, cache={}),
            tuple(map(float, sizes)),
            tuple(extremes(whole.times, one) for one in values),
            float(rows.times[-1]),
            borrowed,
        )


def stacked(known: Sequence[KnownRun]) -> Curves | None:
    """Curve, known run, node. The case's own runs decide how many nodes there are."""
    if not known:
        return None
    deciding = [run for run in known if not run.borrowed] or known
    count = int(np.median([run.curves.values.shape[-1] for run in deciding]))
    return Curves.joined([run.curves.on_nodes(count)[:, None] for run in known], 1)


def other_cases(
    records: Sequence[Record], case: int, review: Callable[[int], History], study: str = "."
) -> Lenders:
    """The study's latest cases but this one."""
    others = [other for other in cases.by_case(records) if other != case]
    return [(study, review(other)) for other in others[:_OTHER_CASES]]


def borrowed_studies(study: Path, spec: Spec) -> Lenders:
    """Those that `borrow` names. One that lends nothing is no reason to lose a run."""
    found: list[tuple[str, History]] = []
    folders = {(study / name).resolve(): name for name in spec.borrow}  # each once
    folders.pop(study.resolve(), None)  # its own other cases lend in any event
    for name in folders.values():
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
    problem: Problem, point: Point, end: float, own: History, lenders: Lenders
) -> tuple[KnownRunRef, ...]:
    """The case's own finished runs that are nearest to `point`, and then the lenders'.

    Only those count that go as far as `end`: any other would hide what happens later.
    """
    here = problem.coordinates(point)

    def by_distance(histories: Lenders, borrowed: bool) -> list[KnownRunRef]:
        """Of two that are as near, the later comes first."""
        runs = [(study, run) for study, history in histories for run in reversed(history.finished)]
        apart = np.concatenate([history.coordinates[::-1] for _, history in histories]) - here
        in_order = (runs[n] for n in np.argsort(np.vecdot(apart, apart), kind="stable"))
        far_enough = islice((run for run in in_order if run[1].is_whole(end)), MOST_RUNS)
        return [KnownRunRef(study, record.run, end, borrowed) for study, record in far_enough]

    found = by_distance([(".", own)], borrowed=False)
    if len(found) >= ENOUGH_OWN_RUNS or not lenders:
        return tuple(found)
    return (*found, *by_distance(lenders, borrowed=True))[:MOST_WITH_BORROWED]


def load(
    study: Path, spec: Spec, quantities: Sequence[Quantity], ref: KnownRunRef
) -> KnownRun | None:
    run = Store(study / ref.study).load(ref.run)
    return KnownRun.of(spec, quantities, run, ref.end, ref.borrowed) if run else None
