"""The answers of whole runs, steady ones too, and of any run after study.yaml has changed."""

import numpy as np
import pytest
from msgspec.structs import replace

import adapters
from steer.stopping import steady
from steer.stopping.forecast import Answer
from steer.study import answers
from steer.study.record import Source
from steer.study.totals import Totals
from tests.support import made_run, spec_of, steer, stored

STEPS = np.arange(1.0, 265)
STEADY = Source(steady=True)


def answered(values, end, times=STEPS, says=None, quantity=None, **fields):
    run = made_run(0, {}, times[: len(values)], {"q": values}, end, **fields)
    spec = spec_of({}, end, {"q": quantity or {}})
    return replace(run, record=answers.answered(spec, run.record, run.rows, says, {}))


def test_answer_is_at_the_end_however_far_the_solver_went():
    assert answered(STEPS, 210.5).record.final["q"].value == 210.5
    assert answered(STEPS[:100], 210.5).record.final == {}


@pytest.mark.parametrize("end", [210, 2000])
def test_answer_of_a_converged_steady_run_is_its_last_row(end):
    assert answered(STEPS, end, says=True, source=STEADY).record.final["q"].value == 264


@pytest.mark.parametrize(
    ("says", "tolerance", "converged"),
    [(None, "2%", False), (None, "1", True), (True, "2%", True), (False, "1", False)],
)
def test_convergence_goes_by_the_solvers_word_and_else_by_the_tolerance(says, tolerance, converged):
    drifting = 350 + 0.01 * STEPS

    run = answered(drifting, 2000, says=says, quantity={"tolerance": tolerance}, source=STEADY)

    assert (run.record.converged, bool(run.record.final)) == (converged, converged)


def test_torque_that_is_still_on_its_way_has_not_converged(shared):
    path = shared / "solver-files/fluent-report/torque-rfile.out"
    rows = adapters.read_run(path, ["torque"], None, ())

    cut = (
        answered(rows.values["torque"][:n], 2000, source=STEADY, times=rows.times)
        for n in range(200, 601)
    )

    assert not any(run.record.converged for run in cut)
    assert answered(7 + np.exp(-STEPS / 30), 2000, source=STEADY).record.converged


def test_saving_of_a_steady_run_counts_to_where_such_runs_end():
    end = steady.likely_end([150, 240, 260, 280, 2000], 200)
    run = made_run(0, {}, STEPS[:200], {"q": STEPS[:200]}, 2000, status="stopped", role="free")

    record = replace(run.record, likely_end=end, core_seconds=199.0)

    assert end == 270 and Totals.of([record], 0).avoided == pytest.approx(70)


def test_status_answers_for_todays_level(tmp_path):
    run = answered(2 * STEPS, 264, quantity={"measure": "crossing", "level": 100})
    text = "time: {end: 264}\nquantities: {q: {measure: crossing, level: 300}}"

    (shown,) = steer("status", stored(tmp_path / "s", text, [run]), "--json").json["runs"]

    assert (run.record.final["q"].value, shown["final"]["q"]["value"]) == (50, 150)


@pytest.mark.parametrize(
    ("now", "done"),
    [
        ({}, True),
        ({"tolerance": "3%"}, True),
        ({"tolerance": "1%"}, False),
        ({"tolerance": "0.1% of value"}, False),
        ({"tolerance": "2"}, True),
        ({"tolerance": "1.9"}, False),
        ({"measure": "peak"}, False),
    ],
)
def test_stopped_run_is_done_only_while_its_tolerance_is_tight_enough(now, done):
    quantity = spec_of({}, 264, {"q": {}}).quantities["q"].quantity("q", 100)
    quantities = (quantity.for_run(STEPS, STEPS[:, None]),)
    fields = {
        "status": "stopped",
        "quantities": quantities,
        "final": {"q": Answer(264, 262, 266, "max")},
    }
    run = made_run(0, {}, STEPS[:50], {"q": STEPS[:50]}, 264, **fields)

    assert answers.strict_enough(spec_of({}, 264, {"q": now}), run.record) == done


@pytest.mark.parametrize(("end", "expected"), [(100, [100]), (264, [264]), (300, [])])
def test_answer_is_at_todays_end_or_there_is_none(end, expected):
    run = answered(STEPS, 264)

    found = answers.today(spec_of({}, end, {"q": {}}), run.record, lambda: run)

    assert [answer.value for answer in found.values()] == expected


def test_first_steady_run_takes_its_range_from_its_own_iterations():
    run = answered(7 + np.exp(-STEPS / 30), 20000, source=STEADY)

    assert run.record.tolerances["q"] == pytest.approx(0.02 * 0.39, rel=0.05)
