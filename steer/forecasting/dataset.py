"""Stored runs made ready to learn from, and the tolerances and scales that they fix."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from steer.errors import SteerError
from steer.forecasting import history as histories
from steer.forecasting.examples import GriddedRun, example
from steer.forecasting.history import FEWEST_RUNS, History
from steer.forecasting.metadata import Axis, ModelMetadata, spec_digest
from steer.series import Array, Point, Series, flat
from steer.stopping import tolerances
from steer.stopping.calibration import runs_needed
from steer.stopping.grid import Grid
from steer.stopping.measures import Quantity
from steer.study.record import Run
from steer.study.spec import QuantitySpec, Spec
from steer.study.store import Store

log = logging.getLogger("steer")


@dataclass(frozen=True)
class Shelved:
    """Of a run whose fields stay on disk. Its lesson's rows hold each frame's two extremes."""

    shapes: dict[str, tuple[int, ...]]
    rows: Callable[[], Series]


@dataclass(frozen=True)
class TrainingRun:
    run: str
    point: Point
    rows: Series  # numbers only, under today's names
    end: float
    whole: bool
    broke: bool
    calibrates: bool
    mask: NDArray[np.bool_] | None = None
    shelved: Shelved | None = None
    steady: bool = False
    earliest: float = -np.inf  # it would not have been stopped before this time

    @property
    def until(self) -> float:
        """Where the solver ended by itself, as far as that counts for a saving."""
        last = float(self.rows.times[-1]) if self.whole else self.end
        return last if self.steady else min(self.end, last)

    def example(self, card: ModelMetadata) -> GriddedRun:
        rows = self.shelved.rows() if self.shelved else self.rows
        rows = card.grid.to_end(rows, self.end, self.whole, card.steady)
        mask = None if self.mask is None else self.mask.astype(float)
        return example(card, self.point, rows, self.end, self.until, mask, self.earliest)


def of_study(study: Path, spec: Spec, case: int | None = None) -> tuple[History, list[TrainingRun]]:
    """Of one case, by default the study's main one.

    A world model reads one run at a time, so its lessons are shelved.
    """
    store = Store(study)
    records = store.records()
    case = case or histories.review(spec, records).case
    history = histories.review_case(spec, records, case)
    runs = (run for record in history.usable if (run := store.load(record.run)))
    found = (_lesson(spec, history, run) for run in runs)
    if spec.surrogate == "world":
        found = (_shelved(one, partial(_reread, store, spec, history, one.run)) for one in found)
    return history, _sifted(history, list(found))


def _shelved(lesson: TrainingRun, rows: Callable[[], Series]) -> TrainingRun:
    extremes = {
        name: np.column_stack([flat(values).min(1), flat(values).max(1)])
        for name, values in lesson.rows.values.items()
    }
    shelved = Shelved(shapes(lesson), rows)
    return replace(lesson, rows=Series(lesson.rows.times, extremes), shelved=shelved)


def _reread(store: Store, spec: Spec, history: History, name: str) -> Series:
    if (run := store.load(name)) is None:
        raise SteerError(f"{store.folder / name} went missing during the training; train again")
    return _lesson(spec, history, run).rows


def of_runs(spec: Spec, history: History, runs: Sequence[Run]) -> list[TrainingRun]:
    return _sifted(history, [_lesson(spec, history, run) for run in runs])


def _sifted(history: History, found: list[TrainingRun]) -> list[TrainingRun]:
    found = [lesson for lesson in found if lesson.rows.times[0] < lesson.end]
    if found:
        usual = Counter(tuple(shapes(lesson).items()) for lesson in found).most_common(1)[0][0]
        for lesson in found:
            if shapes(lesson) != dict(usual):
                log.warning("leaving out %s: its fields differ in size from the rest", lesson.run)
        found = [lesson for lesson in found if shapes(lesson) == dict(usual)]
    blown = _blown_up([lesson for lesson in found if not lesson.broke])
    for run in sorted(blown):
        log.warning("%s blew up, beside the other runs; it counts as a failure", run)
    return [
        replace(one, whole=False, broke=True, calibrates=one.run in history.fair)
        if one.run in blown
        else one
        for one in found
    ]


def _lesson(spec: Spec, history: History, run: Run) -> TrainingRun:
    record = run.record
    names = {name: record.stored_as(name, column) or name for name, column in spec.columns.items()}
    rows = Series(run.rows.times, {name: run.rows.values[old] for name, old in names.items()})
    end = spec.end(record.parameters)
    return TrainingRun(
        record.run,
        record.parameters,
        rows.numbers(),
        end,
        record.run in history.whole,
        record.broke or record.run in history.cut_off,
        record.run in history.calibration | history.cut_off,
        None if run.mask is None else run.mask != 0,
        steady=record.is_steady,
        earliest=spec.stopping.earliest(history.start, end),
    )


def shapes(lesson: TrainingRun) -> dict[str, tuple[int, ...]]:
    if lesson.shelved:
        return lesson.shelved.shapes
    return {name: values.shape[1:] for name, values in lesson.rows.values.items()}


def _blown_up(lessons: Sequence[TrainingRun]) -> set[str]:
    """Runs that diverged without saying so. One of them would set the range, and the tolerance.

    They are still growing at their end, far beyond all that are not, or have stuck at a number
    that nothing else comes near.
    """
    blown: set[str] = set()
    for name in lessons[0].rows.values if lessons else ():
        parts = [np.array_split(one.rows.values[name], 10) for one in lessons]
        sizes = np.array([[np.abs(tenth).max(initial=0) for tenth in run] for run in parts])
        size = sizes[:, 1:].max(1)
        growing = sizes[:, -1] > 3 * sizes[:, :-1].max(1)
        if (~growing).sum() > len(lessons) / 2:
            runaway = growing & (size > 30 * size[~growing].max())
            stuck = size > 1e6 * max(float(np.quantile(size, 0.75)), 1.0)
            blown |= {one.run for one, bad in zip(lessons, runaway | stuck, strict=True) if bad}
    return blown


def draft_card(spec: Spec, history: History, lessons: Sequence[TrainingRun]) -> ModelMetadata:
    """All of a model's card that is known before it is trained."""
    whole = [lesson for lesson in lessons if lesson.whole]
    if len(whole) < FEWEST_RUNS:
        raise SteerError(too_few(len(whole), history))
    times = [np.append(w.rows.times[w.rows.times < w.end - _slack(w)], w.end) for w in whole]
    calibrating = sum(one.calibrates and one.run not in history.cut_off for one in lessons)
    return ModelMetadata(
        spec_digest=spec_digest(spec),
        quantities=tuple(
            _quantity(name, q, whole, history.start) for name, q in spec.quantities.items()
        ),
        shapes=shapes(whole[0]),
        axes=tuple(_axis(spec, name, lessons) for name in spec.parameters),
        grid=Grid.fitting(history.start, times),
        experts=("seq2seq", "gaussian") if spec.surrogate == "auto" else (spec.surrogate,),
        risk=spec.stopping.risk,
        runs=sum(not lesson.broke for lesson in lessons),
        evidence=history.evidence,
        calibration_runs=calibrating,
        missing=max(runs_needed(spec.stopping.risk) - calibrating, 0),
        calibrated_since=history.pause.at if history.pause else None,
        case=history.case,
        launches={record.run: record.launched for record in history.usable},
        cut_off=tuple(sorted(history.cut_off)),
    )


def too_few(whole: int, history: History) -> str:
    unsuited = history.left_out + len(history.usable) - whole
    others = (
        f" ({unsuited} others end before time.end, failed, were restarts, or lack a parameter or "
        "quantity of study.yaml)"
    )
    return (
        f"a model needs {FEWEST_RUNS} runs that reach time.end, and the study has {whole}"
        f"{others if unsuited else ''}; add some with `steer run` or `steer import`"
    )


def _slack(lesson: TrainingRun) -> float:
    return float(1e-6 * (lesson.end - lesson.rows.times[0]))


def _quantity(
    name: str, stated: QuantitySpec, whole: Sequence[TrainingRun], start: float
) -> Quantity:
    """With the median of the runs' own tolerances."""
    steady = any(lesson.steady for lesson in whole)
    curves = [_curve(lesson, name) for lesson in whole]
    if stated.measure == "crossing":
        range_ = float(np.median([lesson.end for lesson in whole]) - start)
    else:
        range_ = tolerances.range_over([tolerances.extremes(*curve) for curve in curves])
    quantity = stated.quantity(name, range_, steady)
    sizes = [tolerances.answer_size(quantity, *curve) for curve in curves]
    return replace(quantity, tolerance=float(tolerances.amount(quantity, float(np.median(sizes)))))


def _curve(lesson: TrainingRun, name: str) -> tuple[Array, Array]:
    """The times and values (time, element) of a whole run that count for its answer."""
    rows = lesson.rows[lesson.rows.times <= lesson.until + _slack(lesson)]
    return rows.times, flat(rows.values[name])


def _axis(spec: Spec, name: str, lessons: Sequence[TrainingRun]) -> Axis:
    parameter = spec.parameters[name]
    if parameter.choices:
        return Axis(name, parameter.choices)
    logarithmic = parameter.scale == "log"
    values = [float(lesson.point[name]) for lesson in lessons]
    values = [value for value in values if value > 0 or not logarithmic] or [1.0]
    return Axis(name, (), logarithmic, min(values), max(values))
