"""Adding finished runs to a study. Nothing is written unless all of them can be read."""

import logging
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

import adapters
from adapters import OtherRows
from steer.errors import SteerError
from steer.packing import pack, unpack
from steer.series import Array, Point, Series
from steer.study import answers, points, sources, spec_file, starter_spec, today
from steer.study.frames import FEW_FRAMES, FOLDER, RunFrames, has_few_frames
from steer.study.io import parameter_table
from steer.study.meshes import NOT_FLAT, MeshStore
from steer.study.other_columns import Collector
from steer.study.record import Record, Run, updated_from_rows
from steer.study.spec import Spec
from steer.study.starter_spec import NOTHING_STATED, StarterSpec, Stated
from steer.study.store import Store, variants

_READING_SHARE = 0.7  # of the progress bar; the rest is for writing

log = logging.getLogger("steer")


@dataclass(frozen=True)
class Imported:
    """What an import did. Its fields are those of `steer import --json`."""

    imported: int
    already_there: int
    short: int  # that end before time.end
    wrote_spec: bool


def import_runs(
    study: Path,
    table: Path,
    paths: Sequence[Path],
    report: Callable[[float], None],
    stated: Stated = NOTHING_STATED,
) -> Imported:
    """`stated` goes into a new study.yaml."""
    if stated != NOTHING_STATED and (study / spec_file.NAME).exists():
        _check_as_in_spec(spec_file.load(study), stated)
    beside = study if study.is_dir() else None  # frames may be too large for another disk
    with tempfile.TemporaryDirectory(prefix=".import-", dir=beside) as scratch:
        return _import(study, table, paths, report, stated, Path(scratch))


def _check_as_in_spec(spec: Spec, stated: Stated) -> None:
    """The same import may be given again, but every run of a study must be read alike."""
    if stated.time not in (None, spec.time.column) or stated.table not in (
        NOTHING_STATED.table,
        spec.table.settings,
    ):
        raise SteerError(
            "study.yaml exists, and reads the runs in another way; state it there, as time.column "
            "and table, and leave out --time, --header and --rows"
        )


def _import(
    study: Path,
    table: Path,
    paths: Sequence[Path],
    report: Callable[[float], None],
    stated: Stated,
    scratch: Path,
) -> Imported:
    """The runs' other columns and frames wait in `scratch`: they may not fit the memory."""
    sheet = adapters.read_sheet(table)
    column = parameter_table.column_of_names(sheet, paths)
    found, new_spec = parameter_table.match(sheet, column, paths), None
    if not (study / spec_file.NAME).exists():
        new_spec = _spec_from(
            parameter_table.parameters(sheet, column), list(found.values()), stated
        )
    spec = new_spec.spec(study) if new_spec else spec_file.load(study)
    names, given = sheet.text(column), points.of_sheet(spec, sheet)
    runs, converged, meshes = [], [], MeshStore(scratch)
    frames = {row: RunFrames(scratch / f"{FOLDER}-{row}", meshes) for row in found}
    for row, path in found.items():
        run, others = _read(spec, names[row], points.checked(spec, given[row]), path, frames[row])
        (scratch / str(row)).write_bytes(pack(others))
        runs.append(run)
        converged.append(sources.says_converged(path) if run.record.is_steady else None)
        report(_READING_SHARE * len(runs) / len(found))
    if new_spec:
        ends = Counter(run.record.simulated_until or 0.0 for run in runs)
        new_spec = replace(new_spec, end=_usual_end(ends))
        spec = new_spec.spec(study)
        new_spec.write(study)
    if spec.surrogate == "world" and spec.fields and not frames[next(iter(found))].mesh().flat():
        log.warning("%s", NOT_FLAT)
    header = sources.header(spec, next(iter(found.values())))
    store, added, short = Store(study), 0, 0
    meshes.move_to(MeshStore(study))
    for done, (row, run, says) in enumerate(zip(found, runs, converged, strict=True), 1):
        name, old = _place(store, run)
        extremes = frames[row].extremes(spec.fields)
        run = _with_answers(spec, _as_before(spec, run, old, given[row]), says, header, extremes)
        run = _with_others(run, unpack((scratch / str(row)).read_bytes(), OtherRows))
        has_the_values = old and given[row].keys() <= old.own_parameters.keys()
        if not (old and has_the_values and _adds_nothing(spec, old, run.record)):
            _write(store, name, run, frames[row])
            added += 1
        short += not (run.record.reached(run.record.end) or run.record.converged)
        report(_READING_SHARE + (1 - _READING_SHARE) * done / len(runs))
    return Imported(added, len(runs) - added, short, new_spec is not None)


def _spec_from(parameters: Mapping[str, str], paths: Sequence[Path], stated: Stated) -> StarterSpec:
    """A first study.yaml, with the table's parameters and the runs' main quantities."""
    first_middle_last = dict.fromkeys([paths[0], paths[len(paths) // 2], paths[-1]])
    new_spec = starter_spec.from_output(*first_middle_last, stated=stated)
    # Old runs' file names and format say nothing certain of how the live solver will write.
    if new_spec.adapter == "table":
        new_spec = replace(new_spec, adapter="", watch=())
    return replace(new_spec, parameters=parameters)


def _usual_end(ends: Counter[float]) -> float:
    """Where most runs end or, if they all converge in their own time, where the last does."""
    end, count = ends.most_common(1)[0]
    return end if 2 * count > ends.total() else max(ends)


def _read(
    spec: Spec, name: str, point: Point, path: Path, frames: RunFrames
) -> tuple[Run, OtherRows]:
    (rows, source, mask), columns, others = sources.read(spec, path, frames.add)
    record = Record(
        run=name,
        status="completed",
        role="imported",
        launched=0.0,
        parameters=dict(point),
        defaults=spec.defaults,
        columns=columns,
        end=0.0,
        folder=str(path.absolute()),
    )
    return Run(updated_from_rows(record, rows, source), rows, None, mask), others


def _with_answers(
    spec: Spec, run: Run, converged: bool | None, header: tuple[str, ...], extremes: Series
) -> Run:
    end, reason = spec.end(run.record.parameters), "imported"
    record = msgspec.structs.replace(run.record, end=end, header=header)
    record = answers.answered(spec, record, run.rows, converged, {}, extremes)
    if record.diverged:
        reason += "; its values stop being numbers, so it counts as a failure"
    elif has_few_frames(record):
        reason += f"; {FEW_FRAMES}"
    elif not record.reached(end):
        reason += f"; it {'converged' if record.converged else 'ends'} before time.end"
    # Tolerances are those that a run was launched under, and this one had none.
    record = msgspec.structs.replace(record, reason=reason + record.reason, quantities=())
    return msgspec.structs.replace(run, record=record)


def _with_others(run: Run, others: OtherRows) -> Run:
    collector = Collector()
    collector.add(others)
    return collector.added_to(run)


def _place(store: Store, run: Run) -> tuple[str, Record | None]:
    """The run's name, and any earlier import of it. Another run of the same name gets a number."""
    for name in variants(run.record.run):
        if not any((store.folder / name / file).exists() for file in ("run.h5", "journal")):
            break
        old = store.load(name)
        if old and _same(old, run):
            return name, old.record
    return name, None


def _as_before(spec: Spec, run: Run, old: Record | None, given: Mapping[str, object]) -> Run:
    """A run that is imported again keeps the values that it had, where the table gives none."""
    had = old.own_parameters if old else {}
    kept = {name: value for name, value in had.items() if name in spec.defaults}
    record = msgspec.structs.replace(run.record, parameters=points.checked(spec, {**kept, **given}))
    return msgspec.structs.replace(run, record=record)


def _write(store: Store, name: str, run: Run, frames: RunFrames) -> None:
    (store.folder / name).mkdir(parents=True, exist_ok=True)
    if frames.folder.exists():
        shutil.rmtree(store.folder / name / FOLDER, ignore_errors=True)
        shutil.move(frames.folder, store.folder / name / FOLDER)
    record = msgspec.structs.replace(run.record, run=name, launched=time.time())
    store.seal(msgspec.structs.replace(run, record=record))


def _adds_nothing(spec: Spec, old: Record, new: Record) -> bool:
    """For two imports of the same run, whether the old one has all that the new one has."""
    old = today.record(spec, old)
    has_others = bool(old.other_columns) or not new.other_columns
    has_columns = has_others and set(new.columns.values()) <= set(old.columns.values())
    judged_alike = old.converged == new.converged or old.reached(old.end)
    return has_columns and judged_alike and old.parameters == new.parameters


def _same(old: Run, new: Run) -> bool:
    """By the columns that both have or, if there is none, by the file and its parameters."""
    if old.record.role != "imported" or not np.array_equal(old.rows.times, new.rows.times):
        return False
    before, now = _by_column(old), _by_column(new)
    shared = before.keys() & now.keys()
    if shared:
        return all(np.array_equal(before[column], now[column], equal_nan=True) for column in shared)
    same_values = old.record.own_parameters.items() <= new.record.parameters.items()
    return old.record.folder == new.record.folder and same_values


def _by_column(run: Run) -> dict[str, Array]:
    return {column: run.rows.values[name] for name, column in run.record.columns.items()}
