"""Which runs may calibrate, and what they fix."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import adapters
from steer.forecasting import history, retraining
from steer.forecasting.model_store import ModelStore, spec_digest
from steer.running.admission import admit
from steer.running.request import RunRequest
from steer.stopping.audits import Audit
from steer.stopping.decision import Reason
from steer.stopping.grid import Grid
from steer.study import spec_file
from steer.study.record import Source
from steer.study.store import Store
from tests.support import dataset_of, edit, history_of, made_run, spec_of, training_runs

SPEC = spec_of({"a": [0, 1]}, 10, {"T": {}})
TIMES = np.linspace(0, 10, 101)


def run(number, rows=slice(None), values=None, **fields):
    values = np.sin(TIMES) if values is None else values
    return made_run(number, {"a": 0.5}, TIMES[rows], {"T": values[rows]}, end=10, **fields)


def calibrating(*runs):
    return sorted(map(int, history.review(SPEC, [r.record for r in runs]).calibration))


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
    assert calibrating(
        run(0, slice(50), converged=True), run(1, slice(50), source=Source(steady=True))
    ) == [0]


def test_steady_run_is_expected_to_end_where_those_with_like_parameters_did():
    def converged(number, a):
        times, source = TIMES[: round(100 * a)], Source(steady=True)
        return made_run(number, {"a": a}, times, {"T": times}, 10, source, converged=True)

    runs = [converged(n, a) for n, a in enumerate([0.21, 0.22, 0.24, 0.8, 0.81, 0.82, 0.83])]

    assert history_of(SPEC, runs).steady_ends({"a": 0.2}) == pytest.approx((2.0, 2.1, 2.3))


def test_interrupted_run_counts_as_wrongly_forecast_until_its_point_has_been_finished():
    runs = [*map(run, range(5)), run(5, slice(80), status="interrupted")]

    interrupted, later = training_runs(SPEC, runs)[-1], training_runs(SPEC, [*runs, run(6)])[-2]

    assert (interrupted.calibrates, interrupted.broke, dataset_of(SPEC, runs).runs_lacking) == (
        True,
        True,
        14,
    )
    assert (later.calibrates, later.broke) == (False, False)


def test_point_whose_run_was_interrupted_goes_to_the_end_next_time(toy):
    spec, point = spec_file.load(toy), {"power": 75.0, "rate": 0.4}
    interrupted = made_run(99, point, TIMES[:80], {"T": TIMES[:80]}, 10, status="interrupted")
    records = [*Store(toy).records(), interrupted.record]
    review, model_of = (
        partial(history.review_case, spec, records),
        partial(ModelStore(toy).current, spec),
    )

    roles = [
        admit(spec, records, review, model_of, (), RunRequest(asked), 0.5).role
        for asked in (point, point | {"power": 76.0})
    ]

    assert roles == ["audit", "free"]


def test_run_is_not_replayed_as_stopped_before_its_last_stage_or_its_averages():
    (waited,) = training_runs(SPEC, [run(0, waited_until=7.5)])

    assert (waited.earliest, waited.not_before) == (7.5, -np.inf)


def test_after_a_pause_only_later_runs_calibrate():
    audits = [run(n, role="audit", audit=Audit(1.0, True)) for n in (1, 2)]

    assert calibrating(run(0), *audits, run(3)) == [3]


def wrong_audits(rule):
    return [run(n, role="audit", rule=rule, audit=Audit(1.0, True)) for n in (2, 3)]


def test_wrong_audits_of_the_prior_reject_it_and_still_calibrate_the_studys_own_model():
    runs = run(0), run(1), *wrong_audits("prior"), run(4)

    found = history_of(SPEC, runs)

    assert found.rule(None).warm_up().reason is Reason.PRIOR_REJECTED
    assert (found.paused_at, found.runs_lacking, calibrating(*runs)) == (None, 14, [0, 1, 2, 3, 4])


def test_wrong_audits_of_the_studys_own_model_are_not_held_against_the_prior():
    found = history_of(SPEC, [run(0), run(1), *wrong_audits("calibrated")])

    assert (found.paused_at, found.experience.prior_rejected) == (3, None)


@pytest.mark.parametrize(("rows", "rejected"), [(10, False), (80, True)])
def test_runs_that_fail_late_reject_the_prior_since_a_stop_would_hide_that(rows, rejected):
    failed = [run(n, slice(rows), status="failed") for n in (2, 3)]

    assert bool(history_of(SPEC, [run(0), run(1), *failed]).rule(None).warm_up()) == rejected


@pytest.mark.parametrize(
    ("runs", "seconds", "stopping", "is_due"),
    [
        (19, 2.0, {}, False),
        (19, 3600.0, {}, True),
        (18, 3600.0, {}, False),
        (19, 0.0, {}, True),  # imported runs, whose cost is not known
        (19, 2.0, {"prior": False}, True),  # nothing else would stop a run
    ],
)
def test_first_model_is_trained_only_if_it_pays(runs, seconds, stopping, is_due):
    spec = spec_of({"a": [0, 1]}, 10, {"T": {}}, stopping=stopping)

    found = history_of(spec, [run(n, core_seconds=seconds) for n in range(runs)])

    assert retraining.due(found, None) == is_due


def test_quick_runs_get_a_model_once_the_prior_is_rejected():
    others = [run(n, core_seconds=2.0) for n in range(4, 21)]

    assert retraining.due(history_of(SPEC, [*wrong_audits("prior"), *others]), None)


@pytest.mark.parametrize(("seconds", "is_due"), [(0.01, False), (36000.0, True)])
def test_model_that_more_runs_have_outgrown_is_trained_again_only_if_it_pays(toy, seconds, is_due):
    spec, point = spec_file.load(toy), {"power": 75, "rate": 0.4}
    later = [made_run(n, point, TIMES, {"T": TIMES}, core_seconds=seconds) for n in range(40, 50)]
    found = history.review(spec, [*Store(toy).records(), *(one.record for one in later)])
    model = ModelStore(toy).current(spec, 1)

    assert retraining.outdated(found, model) and retraining.due(found, model) == is_due


def test_last_block_is_the_one_where_finished_runs_ended():
    runs = run(0, source=Source(block=3)), run(1, slice(50), source=Source(block=4))

    assert history.review(SPEC, [one.record for one in runs]).last_block == 3


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0.5, unit", "0.4, unit"),
        ("[50, 100]", "{range: [50, 100], scale: log}"),
        ("  rate: [0.2, 0.6]\n", ""),
        ("end: 10", "end: 8"),
        ("K}", "K, measure: final}"),
        ("5%", "4%"),
    ],
)
def test_changed_study_never_reuses_a_threshold(toy, old, new):
    before = spec_file.load(toy)
    edit(toy / "study.yaml", old, new)
    spec = spec_file.load(toy)

    assert ModelStore(toy).current(before, 1) and ModelStore(toy).current(spec, 1) is None
    assert spec_digest(spec) != spec_digest(before)
    assert retraining.due(history.review(spec, Store(toy).records()), None)


@pytest.mark.parametrize(("old", "new"), [("[50, 100]", "[40, 120]"), (", audit: 0", "")])
def test_model_outlasts_a_wider_range_and_another_audit_rate(toy, old, new):
    edit(toy / "study.yaml", old, new)

    assert ModelStore(toy).current(spec_file.load(toy), 1)


def test_run_that_blew_up_quietly_does_not_widen_the_tolerance():
    runs = [*map(run, range(8)), run(8, values=np.sin(TIMES) + np.exp(4 * TIMES - 20))]

    assert dataset_of(SPEC, runs).problem.quantities[0].range == pytest.approx(2, rel=0.01)
    assert [one.broke for one in training_runs(SPEC, runs)] == [False] * 8 + [True]


@pytest.mark.parametrize(
    ("file", "column"),
    [("openfoam-forces/org/forceCoeffs.dat", "Cd"), ("fluent-report/torque-rfile.out", "torque")],
)
def test_default_tolerance_leaves_out_a_spike_that_dwarfs_the_answer(shared, file, column):
    rows = adapters.read_run(shared / "solver-files" / file, [column], None, ())
    values = rows.values[column]
    runs = [
        made_run(
            n, {"a": n}, rows.times, {"T": values * (1 + n / 20)}, source=Source(steady=rows.steady)
        )
        for n in range(5)
    ]

    (quantity,) = dataset_of(
        spec_of({"a": [0, 9]}, rows.times[-1], {"T": {}}), runs
    ).problem.quantities

    assert 0.005 < quantity.tolerance / abs(1.1 * values[-1]) < 0.06
    assert abs(values[-1]) < 0.02 * np.ptp(values)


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

    assert training_runs(SPEC, runs)[-1].broke and dataset_of(SPEC, runs).runs_lacking == 10


def test_model_of_a_run_that_was_since_removed_is_out_of_date(toy):
    spec, store = spec_file.load(toy), Store(toy)
    assert not retraining.outdated(
        history.review(spec, store.records()), ModelStore(toy).current(spec, 1)
    )

    (store.folder / "3/run.h5").unlink()

    assert retraining.outdated(
        history.review(spec, store.records()), ModelStore(toy).current(spec, 1)
    )


def test_imported_column_does_not_stand_in_for_another_of_its_file():
    record = run(0, role="imported", header=("T", "T2")).record

    assert record.stored_as("T", "T2") is None
    assert record.stored_as("T", "volAverage(T)") == record.stored_as("renamed", "T") == "T"


def test_each_case_keeps_its_own_model_however_often_another_is_trained(toy):
    spec, models = spec_file.load(toy), ModelStore(toy)
    first = models.current(spec, 1)
    metadata, arrays = models.load(first.name)

    of_another_case = replace(metadata, provenance=replace(metadata.provenance, case=2))
    for _ in range(5):
        latest = models.publish(of_another_case, arrays, ())

    assert (models.current(spec, 1), models.current(spec, 2)) == (first, latest)
    assert not retraining.due(history.review_case(spec, Store(toy).records(), 1), first)
