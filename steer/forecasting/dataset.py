"""Stored runs made ready to learn from, and the tolerances and scales that they fix."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self

import msgspec
import numpy as np

from adapters.fields.mesh import Cells
from steer.errors import SteerError
from steer.forecasting.gridded import GriddedRun
from steer.forecasting.history import History
from steer.forecasting.model_store import Provenance, spec_digest
from steer.scales import ParameterScale
from steer.series import Array, Series, flat
from steer.stopping.grid import Grid
from steer.stopping.problem import Problem, RunSoFar
from steer.stopping.quantity import Quantity, extremes, range_over
from steer.stopping.rules import Experience
from steer.stopping.rules.calibrated import FEWEST_RUNS, CalibratedRule
from steer.study import curves, today
from steer.study.frames import RunFrames, frames_seen
from steer.study.record import Run
from steer.study.spec import Spec
from steer.study.store import Store

_ROUNDING = 1e-6  # of a run's length
_STILL_GROWING = 3  # times its largest size before, in a run's last tenth
_RUNAWAY = 30  # times the size of all runs that are not still growing
_STUCK = 1e6  # times the size that three quarters of the runs stay below

log = logging.getLogger("steer")


@dataclass(frozen=True)
class StoredFrames:
    """A run's fields on its mesh, which stay on disk."""

    frames: RunFrames
    fields: Mapping[str, str]  # by quantity
    mesh: str  # its digest
    extremes: Series  # the lowest and highest value in each frame that has only numbers

    @property
    def times(self) -> Array:
        return self.extremes.times

    def of(self, quantity: str) -> Iterator[Cells]:
        return (self.frames.values(time, self.fields[quantity]) for time in self.times)


@dataclass(frozen=True, kw_only=True)
class TrainingRun(RunSoFar):
    """A run that has ended. Its rows are numbers only, under today's names."""

    name: str
    shapes: dict[str, tuple[int, ...]]  # of one row of each quantity
    whole: bool = True
    broke: bool = False  # it failed, or counts as having failed
    was_interrupted: bool = False
    calibrates: bool = True
    steady: bool = False
    not_before: float = -np.inf  # by stopping.after alone, which holds for every run alike
    # Reads its rows, if its fields stay on disk. `rows` then hold each frame's two extremes.
    read_rows: Callable[[], Series] | None = None
    stored_frames: StoredFrames | None = None

    @property
    def on_disk(self) -> StoredFrames:
        """In a study with fields on a mesh."""
        assert self.stored_frames
        return self.stored_frames

    @property
    def until(self) -> float:
        """Where the solver ended by itself, as far as that counts for a saving."""
        last = float(self.rows.times[-1]) if self.whole else self.end
        return last if self.steady else min(self.end, last)

    @property
    def times_to_its_end(self) -> Array:
        """Those of a whole run's rows before its end, and then that."""
        return np.append(self.rows.times[self.rows.times < self.end - _slack(self)], self.end)

    def heard_at(self, times: Array) -> Array:
        """Where the solver is when steer has the rows of these times: they wait for a frame."""
        if self.stored_frames is None:
            return times
        frames = self.stored_frames.times
        return np.maximum(times, frames[[frames_seen(frames, time) - 1 for time in times]])

    def with_all_values(self) -> Self:
        return replace(self, rows=self.read_rows(), read_rows=None) if self.read_rows else self

    def without_values(self) -> Self:
        return replace(self, rows=Series(self.rows.times, {}))

    def gridded(self, problem: Problem) -> GriddedRun:
        rows = self.with_all_values().rows
        rows = problem.grid.to_end(rows, self.end, self.whole, problem.steady)
        return GriddedRun.of(problem, replace(self, rows=rows, cache={}))

    def padded_times(self, problem: Problem) -> Array:
        """The times of its gridded form's rows."""
        rows = self.without_values().rows
        return problem.grid.to_end(rows, self.end, self.whole, problem.steady).times


@dataclass(frozen=True)
class Dataset:
    """All that a model is trained and calibrated on."""

    problem: Problem
    runs: Sequence[TrainingRun]
    risk: float
    provenance: Provenance = field(default_factory=Provenance)
    skip: bool = False  # a run may be left out, on the forecast from its parameters alone

    @property
    def runs_lacking(self) -> int:
        """To calibrate a forecaster."""
        fair = sum(run.calibrates and not run.was_interrupted for run in self.runs)
        whole = sum(run.whole for run in self.runs)
        experience = Experience(self.risk, whole_runs=whole, calibration_runs=fair)
        return CalibratedRule(experience).runs_lacking()


def of_study(study: Path, spec: Spec, history: History) -> Dataset:
    """A world model reads one run at a time, so its runs' fields stay on disk."""
    store, runs = Store(study), []
    for stored in filter(None, (store.load(record.run) for record in history.usable)):
        run = _training_run(spec, history, stored)
        if spec.surrogate == "world" and not spec.fields:
            read_rows = partial(_read_again, store, spec, history, run.name)
            run = replace(run, rows=_extremes_of_frames(run.rows), read_rows=read_rows)
        runs += _with_frames(study, spec, run) if spec.fields else [run]
    if spec.surrogate == "world" and spec.fields:
        runs = _in_the_usual_plane(runs)
    return _dataset(spec, history, _sifted(history, runs))


def of_runs(spec: Spec, history: History, runs: Iterable[Run]) -> Dataset:
    return _dataset(spec, history, training_runs(spec, history, runs))


def training_runs(spec: Spec, history: History, runs: Iterable[Run]) -> list[TrainingRun]:
    """Those of `runs` that the history can use."""
    usable = {record.run for record in history.usable}
    found = [_training_run(spec, history, run) for run in runs if run.record.run in usable]
    return _sifted(history, found)


def too_few(whole: int, history: History) -> str:
    unsuited = history.left_out + len(history.usable) - whole
    others = (
        f" ({unsuited} others were stopped, end before time.end, failed, were restarts, or lack "
        "a parameter, a quantity, frames or an expression's value)"
    )
    return (
        f"a model needs {FEWEST_RUNS} runs that reach time.end, and the study has {whole}"
        f"{others if unsuited else ''}; add some with `steer run` or `steer import`"
    )


def _dataset(spec: Spec, history: History, runs: list[TrainingRun]) -> Dataset:
    whole = sum(run.whole for run in runs)
    if whole < FEWEST_RUNS:
        raise SteerError(too_few(whole, history))
    provenance = Provenance(
        spec_digest(spec),
        history.case,
        launches={record.run: record.launched for record in history.usable},
        evidence=history.evidence,
        interrupted=tuple(sorted(history.interrupted)),
        paused_at=history.paused_at,
    )
    problem = problem_of(spec, history.start, runs)
    return Dataset(problem, runs, spec.stopping.risk, provenance, spec.stopping.skip)


def _training_run(spec: Spec, history: History, run: Run) -> TrainingRun:
    run = today.run(spec, run)
    record, rows = run.record, run.rows.numbers()
    new = spec.new_run(record.parameters, history.start)
    waited_until = -np.inf if record.waited_until is None else record.waited_until
    was_interrupted = record.run in history.interrupted
    # An expression that loses its value, as by 0 / 0, is a failure that no stop may hide.
    with_todays_end = msgspec.structs.replace(record, end=new.end)
    has_values = all(curves.of(with_todays_end, run.rows, name) for name in spec.quantities)
    lost_a_value = record.run in history.whole and not has_values
    return TrainingRun(
        new.point,
        rows,
        new.end,
        None if run.mask is None else (run.mask != 0).astype(float),
        start=new.start,
        earliest=max(new.earliest, waited_until),
        allowed=new.allowed,
        fields=new.fields,
        name=record.run,
        shapes={name: one.shape[1:] for name, one in rows.values.items()},
        whole=record.run in history.whole and not lost_a_value,
        broke=record.broke or was_interrupted or lost_a_value,
        was_interrupted=was_interrupted,
        calibrates=record.run in history.calibration or was_interrupted,
        steady=record.is_steady,
        not_before=new.earliest,
    )


def _with_frames(study: Path, spec: Spec, run: TrainingRun) -> list[TrainingRun]:
    """The run with its fields on a mesh, unless they are missing or damaged."""
    frames = RunFrames.of(study, run.name)
    try:
        extremes = frames.extremes(spec.fields).numbers()
        if not len(extremes):
            raise SteerError("it has no frame of its fields")
        stored = StoredFrames(frames, spec.fields, frames.mesh_digest(), extremes)
        frames.meshes.check(stored.mesh)
    except SteerError as error:
        log.warning("leaving out %s: %s", run.name, error)
        return []
    return [replace(run, stored_frames=stored)]


def _in_the_usual_plane(runs: list[TrainingRun]) -> list[TrainingRun]:
    """One run on another kind of mesh must not keep a world model from all the others."""
    flats = (run.on_disk.frames.mesh().flat() for run in runs)
    planes = {run.name: one and tuple(one.axes) for run, one in zip(runs, flats, strict=True)}
    usual = max(planes.values(), key=Counter(planes.values()).__getitem__, default=None)
    for name in (name for name, plane in planes.items() if plane != usual):
        log.warning("leaving out %s: its mesh does not lie as those of the other runs do", name)
    return [run for run in runs if planes[run.name] == usual]


def _extremes_of_frames(rows: Series) -> Series:
    frames = {name: flat(values) for name, values in rows.values.items()}
    return Series(rows.times, {n: np.column_stack([v.min(1), v.max(1)]) for n, v in frames.items()})


def _read_again(store: Store, spec: Spec, history: History, name: str) -> Series:
    run = store.load(name)
    if run is None:
        raise SteerError(f"{store.folder / name} went missing during the training; train again")
    return _training_run(spec, history, run).rows


def _sifted(history: History, runs: list[TrainingRun]) -> list[TrainingRun]:
    """Without those of other shapes, and with those that blew up counted as failures."""
    runs = [run for run in runs if len(run.rows) > 1 and run.rows.times[0] < run.end]
    if not runs:
        return []
    usual = dict(Counter(tuple(run.shapes.items()) for run in runs).most_common(1)[0][0])
    for run in runs:
        if run.shapes != usual:
            log.warning("leaving out %s: its fields differ in size from the rest", run.name)
    runs = [run for run in runs if run.shapes == usual]
    blown_up = _blown_up([run for run in runs if not run.broke])
    for number, run in enumerate(runs):
        if run.name in blown_up:
            log.warning("%s blew up, beside the other runs; it counts as a failure", run.name)
            is_fair = run.name in history.fair
            runs[number] = replace(run, whole=False, broke=True, calibrates=is_fair)
    return runs


def _blown_up(runs: Sequence[TrainingRun]) -> set[str]:
    """Runs that diverged without saying so. One of them would set the range, and the tolerance.

    They are still growing at their end, far beyond all that are not, or have stuck at a number
    that nothing else comes near.
    """
    found: set[str] = set()
    for name in runs[0].rows.values if runs else ():
        tenths = [np.array_split(run.rows.values[name], 10) for run in runs]
        sizes = np.array([[np.abs(tenth).max(initial=0) for tenth in run] for run in tenths])
        size = sizes[:, 1:].max(1)
        growing = sizes[:, -1] > _STILL_GROWING * sizes[:, :-1].max(1)
        if (~growing).sum() > len(runs) / 2:
            runaway = growing & (size > _RUNAWAY * size[~growing].max())
            stuck = size > _STUCK * max(float(np.quantile(size, 0.75)), 1.0)
            found |= {run.name for run, bad in zip(runs, runaway | stuck, strict=True) if bad}
    return found


def problem_of(spec: Spec, start: float, runs: Sequence[TrainingRun]) -> Problem:
    """The problem of study.yaml, with the tolerances, times and scales that these runs show."""
    whole, stated = [run for run in runs if run.whole], spec.problem(start)
    if not whole:
        return stated
    return Problem(
        tuple(_typical(spec, name, whole, start) for name in spec.quantities),
        tuple(_spanning(scale, runs) for scale in stated.scales),
        Grid.fitting(start, [run.times_to_its_end for run in whole]),
        whole[0].shapes,
    )


def _slack(run: TrainingRun) -> float:
    return float(_ROUNDING * (run.end - run.rows.times[0]))


def _typical(spec: Spec, name: str, whole: Sequence[TrainingRun], start: float) -> Quantity:
    """With the median of the runs' own tolerances."""
    curves = []
    for run in whole:
        rows = run.stored_frames.extremes if run.stored_frames and name in run.fields else run.rows
        rows = rows[rows.times <= run.until + _slack(run)]
        curves.append((rows.times, flat(rows.values[name])))
    quantity = spec.quantities[name].quantity(
        name,
        range_=range_over([extremes(*curve) for curve in curves]),
        length=float(np.median([run.end for run in whole]) - start),
        steady=any(run.steady for run in whole),
    )
    size = float(np.median([quantity.answer_size(*curve) for curve in curves]))
    return msgspec.structs.replace(quantity, tolerance=float(quantity.tolerance_for(size)))


def _spanning(scale: ParameterScale, runs: Sequence[TrainingRun]) -> ParameterScale:
    """Over the runs' own values, so that an edit to a range in study.yaml needs no new model."""
    if scale.choices:
        return scale
    values = [float(run.point[scale.name]) for run in runs]
    values = [value for value in values if value > 0 or not scale.log] or [1.0]
    return replace(scale, low=min(values), high=max(values))
