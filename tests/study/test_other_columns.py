"""A quantity that is added to study.yaml works on earlier runs, from the columns that they kept."""

import base64
import errno
import json
import zlib

import numpy as np
import pytest
import xarray
from msgspec.structs import replace

from adapters import Adapter, Launch, limits
from steer import Study
from steer.campaign import plan as plans
from steer.forecasting import dataset
from steer.report import size_budget
from steer.running import recorder, resuming
from steer.running.ending import Ending
from steer.running.request import RunRequest
from steer.running.runner import Runner
from steer.stopping.forecast import Answer, Forecast
from steer.study import answers, journal, run_file, sources, spec_file, today
from steer.study.io import importing
from steer.study.store import Store
from tests.support import edit, stored

STUDY = """\
time: {end: 20}
training: {automatic: false}
quantities:
  Cd: {measure: final}
"""
TIMES = range(21)


def table(times=TIMES, axis="time", **slopes):
    """Each column is its slope times the time."""
    rows = ([t, *(slope * t for slope in slopes.values())] for t in times)
    return "".join(",".join(map(str, row)) + "\n" for row in ([axis, *slopes], *rows))


def asking(study, **quantities):
    """The study, once these quantities have been added."""
    lines = (f"  {name}: {{{text}, measure: final}}\n" for name, text in quantities.items())
    (study / "study.yaml").write_text(STUDY + "".join(lines))
    return Study.open(study)


@pytest.fixture
def study(tmp_path):
    return stored(tmp_path / "study", STUDY, [])


def import_all(study, *names):
    sheet = study.parent / "runs.csv"
    sheet.write_text("run,note\n" + "".join(f"{name},x\n" for name in names))
    paths = [study.parent / f"{name}.csv" for name in names]
    return importing.import_runs(study, sheet, paths, lambda share: None)


class LiveRun:
    """Follows files as `steer run` does, with the test in the solver's place."""

    def __init__(self, study, folder, patterns=("*.csv",), resume=None):
        self.spec, self.folder = spec_file.load(study), folder
        self.watch = sources.watch(self.spec, Adapter(), Launch(folder, ()), patterns)
        self.runner = Runner(study, self.spec, RunRequest({}, resume=resume), began=0.0)
        self.runner.keep(self.watch.others)

    def write(self, **files):
        for name, text in files.items():
            with (self.folder / f"{name}.csv").open("a") as file:
                file.write(text)
        self._add(self.watch.poll())
        return self

    def finish(self):
        self._add(self.watch.finish())
        return self.runner.finish(Ending())

    def _add(self, found):
        for rows in found:
            self.runner.add(*sources.from_adapter(self.spec.columns, rows))


def test_imported_runs_are_history_for_a_new_quantity_and_have_its_answers(study):
    for n in range(1, 6):
        (study.parent / f"{n}.csv").write_text(table(Cd=2, Cl=n))
    import_all(study, *range(1, 6))

    opened = asking(study, lift="column: Cl", ratio="expression: Cl / Cd")

    history, shown = opened.history(), opened.to_pandas()
    assert shown["lift"].tolist() == [20, 40, 60, 80, 100]
    assert shown["ratio"].tolist() == [0.5, 1, 1.5, 2, 2.5]
    assert opened.to_xarray()["ratio"].sel(run="4", time=[1, 20]).values.tolist() == [2, 2]
    learnt = dataset.of_study(study, opened.spec, history).runs
    assert [(run.whole, run.rows.values["ratio"][-1]) for run in learnt][-1] == (True, 2.5)
    assert len(plans.finished(opened.spec, plans.Plan(), history.usable, ())) == 5
    packed = size_budget.pack_in_full(opened.spec, Store(study), "1").detail
    in_report = json.loads(zlib.decompress(base64.b64decode(packed)))["quantities"]
    assert [one["answer"]["value"] for one in in_report] == [40, 20, 0.5]
    with xarray.open_dataset(study / "runs/1/run.h5", engine="h5netcdf") as file:
        assert list(file) == ["Cd"]


@pytest.mark.parametrize("patterns", [("*.csv",), ("stdout", "*.csv")])
def test_faulty_other_columns_cost_only_themselves(study, work, patterns):
    live = LiveRun(study, work, patterns).write(forces=table(Cd=1, Cl=2, gone=np.nan))
    assert len(live.runner.rows) == 21

    live.write(
        late=table(late=3),
        coarse=table(range(0, 21, 5), coarse=4),
        fine=table(np.arange(41) / 2, fine=5),
        between=table(np.arange(20) + 0.5, between=1),
        short=table(range(18), short=1),
        holed=table([*range(8), *range(14, 21)], holed=1),
        counted=table(axis="iteration", counted=1),
        untimed="x,untimed\n1,2\n",
    )
    run = live.finish()

    kept = {"Cl": 40, "late": 60, "coarse": 80, "fine": 100}
    lacking = ["gone", "between", "short", "holed", "counted", "untimed"]
    opened = asking(study, **{name: f"column: {name}" for name in [*kept, *lacking]})
    found = answers.today(opened.spec, run.record, lambda: Store(study).load(run.record.run))
    assert {name: answer.value for name, answer in found.items()} == {"Cd": 20, **kept}
    assert list(run.rows.values) == ["Cd"] and not opened.history().usable


def test_column_of_several_files_needs_its_files_name(study, work):
    LiveRun(study, work).write(a=table(Cd=1, p=2), b=table(p=3), c=table(range(3), q=1)).write(
        d=table(q=2)
    ).finish()

    row = asking(study, p="column: p", q="column: q", pb="column: 'b:p'").to_pandas().iloc[0]

    assert np.isnan([row["p"], row["q"]]).all() and row["pb"] == 60


def test_rows_that_a_restart_did_not_write_again_are_not_kept(study, work):
    live = LiveRun(study, work).write(a=table(Cd=1, Cl=1), b=table(old=1), c=table(new=1))

    run = live.write(a=table(Cd=2, Cl=2), c=table(new=2)).finish()

    assert run.record.other_columns == {"a.csv": ("Cl",), "c.csv": ("new",)}
    assert run.others[-1].tolist() == [40, 40]


def test_whole_columns_are_given_up_at_the_limit(study, work, monkeypatch):
    monkeypatch.setattr(limits, "OTHER_VALUES", 50)

    run = LiveRun(study, work).write(a=table(far=1), b=table(Cd=1, x=2, y=3, z=4)).finish()

    assert run.record.other_columns == {"b.csv": ("x", "y")} and np.isfinite(run.others).all()


def test_journal_has_the_other_columns(study, work, monkeypatch):
    monkeypatch.setattr(recorder, "_OTHERS_SECONDS", -1)
    live = LiveRun(study, work).write(a=table(range(9), Cd=1, Cl=2))

    run = journal.read(study / "runs/run-0001/journal")

    live.finish()
    assert run.others[:, 0].tolist() == list(range(0, 18, 2))


def test_run_is_sealed_without_them_if_the_disk_has_no_room(study, work, monkeypatch):
    write = run_file.write

    def without_room(path, run):
        if run.others is not None:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, run)

    monkeypatch.setattr(run_file, "write", without_room)
    LiveRun(study, work).write(a=table(Cd=1, Cl=2)).finish()

    record = run_file.read(study / "runs/run-0001/run.h5").record
    assert (record.final["Cd"].value, record.other_columns) == (20, {})


def test_stopped_run_has_no_answer_for_a_new_quantity_until_it_is_resumed(study, work):
    run = LiveRun(study, work).write(a=table(range(11), Cd=1, Cl=2, Cm=3)).finish()
    final, rest = {"Cd": Answer(20, 19, 21, "final")}, {"Cd": np.array([10.0, 20.0])}
    forecast = Forecast(True, "", np.array([10.0, 20.0]), rest, rest, rest, final, {})
    record = replace(run.record, status="stopped", final=final)
    Store(study).seal(replace(run, record=record, forecast=forecast))
    opened = asking(study, Cl="column: Cl")

    row, lift = opened.to_pandas().iloc[0], opened.to_xarray()["Cl"].values[0]
    assert row["Cd"] == 20 and np.isnan([row["Cl"], lift[-1]]).all() and lift[10] == 20
    assert not today.had_all(opened.spec, record)

    stopped = resuming.resumable(study, opened.spec, record.run, {})
    (work / "a.csv").unlink()
    LiveRun(study, work, resume=stopped).write(a=table(range(10, 21), Cd=1, Cl=2, Cm=3)).finish()

    shown = asking(study, Cl="column: Cl", Cm="column: Cm").to_xarray().isel(run=0)
    assert shown["Cl"].values.tolist() == [2 * t for t in TIMES]
    assert shown["Cm"].values.tolist() == [3 * t for t in TIMES]


def test_further_numbers_of_an_attached_run_are_kept(study):
    with Study.open(study).attach({}) as run:
        for t in TIMES:
            sometimes = {} if t % 2 else {"Cm": 3 * t}
            run.report(t, Cd=t, Cl=2 * t, note="text", ragged=[t, [t]], **sometimes)

    row = asking(study, ratio="expression: Cm / Cl").to_pandas().iloc[0]

    assert (run.status, row["ratio"]) == ("completed", 1.5)


def test_changed_expression_is_worked_out_anew(study):
    (study.parent / "a.csv").write_text(table(Cd=2, Cl=6))
    asking(study, ratio="expression: Cl / Cd")
    import_all(study, "a")

    edit(study / "study.yaml", "Cl / Cd", "Cl - Cd - time")

    assert Study.open(study).to_pandas()["ratio"].tolist() == [60]
