"""Which runs may calibrate, and what they fix."""

import numpy as np
import pytest
from msgspec.structs import replace

import adapters
from steer.learning import history, lessons, upkeep
from steer.learning.card import block_obstacle, fingerprint
from steer.learning.grid import Grid
from steer.learning.shelf import Shelf
from steer.study import spec_file
from steer.study.record import Check, Source, exact_answers
from steer.study.store import Store
from tests.support import edit, lessons_of, made_run, spec_of

SPEC = spec_of({"a": [0, 1]}, 10, {"T": {}})
TIMES = np.linspace(0, 10, 101)


def run(number, rows=slice(None), values=None, **fields):
    values = np.sin(TIMES) if values is None else values
    return made_run(number, {"a": 0.5}, TIMES[rows], {"T": values[rows]}, end=10, **fields)


def calibrating(*runs):
    return sorted(map(int, history.review(SPEC, [r.record for r in runs]).calibration))


def card_of(spec, runs):
    reviewed = history.review(spec, [r.record for r in runs])
    return lessons.draft_card(spec, reviewed, lessons_of(spec, runs))


def test_only_runs_that_were_bound_to_finish_calibrate():
    roles = "imported", "history", "free", "audit", "shadow"

    assert calibrating(*(run(n, role=role) for n, role in enumerate(roles))) == [0, 1, 3, 4]


def test_quick_runs_wait_for_the_slow_ones_launched_before_them():
    assert calibrating(run(0), run(1, slice(9), status="running"), run(2), run(3)) == [0]


def test_failed_run_calibrates_but_a_short_or_interrupted_one_or_a_restart_does_not():
    half = slice(50)
    runs = run(1, half, status="failed"), run(2, half), run(3, half, status="interrupted")

    assert calibrating(run(0), *runs, run(4, slice(50, None))) == [0, 1]


def test_steady_run_calibrates_only_if_it_had_converged():
    steady, half = Source(steady=True), slice(50)
    settled, drifting = np.exp(-3 * TIMES), 350 + 0.1 * TIMES

    assert calibrating(
        run(0, half, settled, source=steady), run(1, half, drifting, source=steady)
    ) == [0]


def test_after_a_pause_only_later_runs_calibrate():
    audits = [run(n, role="audit", check=Check(1.0, True)) for n in (1, 2)]

    assert calibrating(run(0), *audits, run(3)) == [3]


def test_stop_is_allowed_only_in_the_block_where_finished_runs_ended():
    final = history.review(SPEC, [run(0, source=Source(block=3)).record]).block

    assert [bool(block_obstacle(block, final)) for block in (1, 3, 4)] == [True, False, True]
    assert block_obstacle(1, None) and not block_obstacle(None, None)


@pytest.mark.parametrize(
    ("old", "new"),
    [("0.5, unit", "0.4, unit"), ("end: 10", "end: 8"), ("K}", "K, measure: final}"), ("5%", "4%")],
)
def test_changed_study_never_reuses_a_threshold(toy, old, new):
    before = spec_file.load(toy)
    edit(toy / "study.yaml", old, new)
    spec = spec_file.load(toy)

    assert Shelf(toy).current(before) and Shelf(toy).current(spec) is None
    assert fingerprint(spec) != fingerprint(before)
    assert upkeep.due(history.review(spec, Store(toy).records()), None)


def test_run_that_blew_up_quietly_does_not_widen_the_tolerance():
    runs = [*map(run, range(8)), run(8, values=np.sin(TIMES) + np.exp(4 * TIMES - 20))]

    assert card_of(SPEC, runs).goals[0].tolerance == pytest.approx(0.04, rel=0.01)
    assert [lesson.broke for lesson in lessons_of(SPEC, runs)] == [False] * 8 + [True]


@pytest.mark.parametrize(
    ("file", "column"),
    [("openfoam-forces/org/forceCoeffs.dat", "Cd"), ("fluent-report/torque-rfile.out", "torque")],
)
def test_default_tolerance_leaves_out_a_spike_that_dwarfs_the_answer(shared, file, column):
    rows = adapters.read_run(shared / "solver-files" / file, [column], None, ())
    values = rows.values[column]
    runs = [made_run(n, {"a": n}, rows.times, {"T": values * (1 + n / 20)}) for n in range(5)]

    (goal,) = card_of(spec_of({"a": [0, 9]}, rows.times[-1], {"T": {}}), runs).goals

    settled = np.outer(values[len(values) // 10 + 1 :], [1, 1.2])
    assert goal.tolerance == pytest.approx(0.02 * np.ptp(settled), rel=0.05)
    assert 3 * goal.tolerance < abs(values[-1]) < 0.02 * np.ptp(values)


@pytest.mark.parametrize("count", [30, 201, 5000])
def test_prefix_of_uneven_rows_resamples_to_a_prefix_of_the_whole(count):
    random = np.random.default_rng(count)
    times, values = np.r_[0, np.sort(random.random(count)), 1], random.normal(size=count + 2)
    grid = Grid(0.0, tuple(np.linspace(0, 1, 201)))
    whole = grid.resample(times, values, 1.0)

    for seen, length in zip(grid.rows_seen(times, 1.0), grid.lengths, strict=True):
        np.testing.assert_array_equal(
            grid.resample(times[:seen], values[:seen], 1.0)[:length], whole[:length]
        )


def test_run_that_blew_up_and_aborted_counts_against_the_risk():
    runs = [*map(run, range(8)), run(8, slice(80), np.exp(6 * TIMES), role="imported")]

    assert lessons_of(SPEC, runs)[-1].broke and card_of(SPEC, runs).calibration_runs == 9


def test_model_of_a_run_that_was_since_removed_is_out_of_date(toy):
    spec, store = spec_file.load(toy), Store(toy)
    assert not upkeep.outdated(history.review(spec, store.records()), Shelf(toy).current(spec))

    (store.folder / "3/run.h5").unlink()

    assert upkeep.outdated(history.review(spec, store.records()), Shelf(toy).current(spec))


def test_imported_column_does_not_stand_in_for_another_of_its_file():
    record = run(0, role="imported", header=("T", "T2")).record

    assert record.stored_as("T", "T2") is None
    assert record.stored_as("T", "volAverage(T)") == record.stored_as("renamed", "T") == "T"


def test_final_is_at_the_end_however_far_the_solver_went():
    def final(rows):
        made = run(0, rows, TIMES)
        return exact_answers(SPEC, replace(made.record, end=5.05), made.rows)

    assert final(slice(None))["T"].value == pytest.approx(5.05) and final(slice(30)) == {}
