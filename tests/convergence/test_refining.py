import csv
import shlex
import sys

import msgspec
import numpy as np
import pytest

from steer.convergence import refining, steps
from steer.convergence.refining import StepRange
from steer.convergence.request import ConvergenceRequest, parse_targets
from steer.convergence.result import ResultGrid, UnusableGrids, load
from steer.convergence.steps import GridStep
from steer.errors import SteerError
from steer.stopping.forecast import Answer, Forecast
from steer.stopping.quantity import Quantity
from steer.study.record import Source
from steer.study.spec import Parameter
from steer.study.store import Store
from tests import support
from tests.convergence import made

TRUTH = made.limit(1.5)[-1]
DIFFUSION = f"""\
parameters:
  D: [1, 3]
  dx: {{range: [1e-5, 1e-3], scale: log}}
time: {{end: 1e-3}}
quantities:
  total: {{tolerance: 1%}}
solver:
  command: {sys.executable} -m steer solve diffusion --set D={{{{ D }}}} --set dx={{{{ dx }}}}
  watch: stdout
"""
# The made-up solver again, as a program that starts in no time. It fails below dx = 0.02.
SOLVER = """\
solver:
  watch: out.csv
  command: >-
    awk -v a={{ a }} -v h={{ dx }} -v k={{ dt | default(0) }} 'BEGIN { if (h < 0.02) exit 3;
    print "time,y"; for (i = 0; i <= 100; i++) { t = i / 10;
    printf "%g,%.17g\\n", t, a * (1 - exp(-t / a)) + cos(t) * h^2 + 0.3 * sin(t) * h^3 + k } }'
    > out.csv
"""


def converge(study, over=None, target=None, **settings):
    targets = parse_targets([target] if target else [])
    return refining.converge(
        study,
        ConvergenceRequest(steps.chosen(over, None, None), targets=targets, settings=settings),
    )


def grids(result):
    return [grid.steps["dx"] for grid in result.grids]


def stopped(name, dx, tolerance, off):
    """A run that was stopped halfway, with a forecast that ends `off` too high."""
    quantities = (Quantity("y", tolerance),)
    run = made.run(
        name, 1.5, dx, made.TIMES[:51], status="stopped", role="free", quantities=quantities
    )
    times = made.TIMES[50:]
    mean = made.solved(1.5, dx, times) + np.linspace(0, off, len(times))
    bounds = ({"y": mean + shift} for shift in (0, -tolerance, tolerance))
    return msgspec.structs.replace(run, forecast=Forecast(True, "", times, *bounds, {}))


def test_imported_ladder_needs_no_solver_and_no_settings(tmp_path):
    study = support.stored(tmp_path, made.STUDY, [*made.ladder(), made.run(1, 1.2, 0.3)])
    result = converge(study)
    found = result.quantities["y"]
    assert result.parameters == {"a": 1.5} and grids(result) == [0.1, 0.2, 0.4]
    assert abs(found.limit - TRUTH) < 0.1 * abs(found.values[0] - TRUTH) < found.uncertainty
    assert result.next_grid.core_seconds is None and load(study) == [result]


def test_band_holds_the_whole_trajectory_also_where_the_error_changes_sign(tmp_path):
    rows = {0.4: 41, 0.2: 84, 0.1: 301}  # no two grids share their times
    runs = [made.run(n, 1.5, dx, np.linspace(0, 10, n)) for dx, n in rows.items()]
    found = converge(support.stored(tmp_path, made.STUDY, runs)).quantities["y"]
    curve = found.trajectory
    off = np.abs(curve.limit - made.limit(1.5, np.array(curve.times)))
    assert len(off) == 41 and (off <= curve.band).all() and off.max() < 0.2 * 0.1**2
    assert curve.limit[-1] == pytest.approx(found.limit, abs=1e-12)


def test_runs_that_drift_apart_keep_their_average_and_get_no_trajectory(tmp_path):
    times = np.linspace(0, 8, 801)
    runs = [
        support.made_run(n, {"a": 1, "dx": dx}, times, {"y": dx**2 + np.sin(np.pi * n * times)})
        for n, dx in enumerate([0.4, 0.2, 0.1], 1)
    ]
    text = made.STUDY.replace("end: 10", "end: 8").replace("0.001", "0.001, measure: average")
    found = converge(support.stored(tmp_path, text, runs)).quantities["y"]
    assert found.limit == pytest.approx(0, abs=1e-9) and found.trajectory is None


def test_field_of_another_size_on_each_grid_converges_by_its_mean(tmp_path):
    runs = [
        support.made_run(n, {"a": 1, "dx": 1 / n}, made.TIMES, {"y": np.tile(x**2, (101, 1))})
        for n in (4, 8, 16)
        for x in [(np.arange(n) + 0.5) / n]
    ]
    found = converge(support.stored(tmp_path, made.STUDY, runs)).quantities["y"]
    assert (found.order, found.limit) == pytest.approx((2, 1 / 3))


def test_level_that_one_grid_never_reaches_has_no_limit(tmp_path):
    text = made.STUDY.replace("0.001", "0.1, measure: crossing, level: 1.6")
    found = converge(support.stored(tmp_path, text, made.ladder())).quantities["y"]
    assert found.kind == "divergent" and found.values[:2] == [None, None] and found.values[2] > 0


def test_steady_run_that_still_moves_widens_the_uncertainty(tmp_path):
    def found(drift):
        steady, times = Source("iteration", steady=True), np.arange(1.0, 101)
        runs = [
            support.made_run(n, {"a": 1, "dx": dx}, times, {"y": values}, source=steady)
            for n, dx in enumerate([0.4, 0.2, 0.1])
            for values in [1 + dx**2 + drift * (100 - times)]
        ]
        text = made.STUDY.replace("end: 10", "end: 100")
        return converge(support.stored(tmp_path / str(drift), text, runs)).quantities["y"]

    settled, moving = found(0), found(1e-3)
    assert not settled.notes and settled.trajectory is None
    assert moving.uncertainty > settled.uncertainty + 4e-3 and "iterate further" in moving.notes[0]


def test_parameter_that_follows_the_grid_need_not_be_set(tmp_path):
    runs = [
        support.made_run(n, {"a": 1.5, "dx": dx, "n": n}, made.TIMES, {"y": made.solved(1.5, dx)})
        for n, dx in ((25, 0.4), (50, 0.2), (100, 0.1))
    ]
    text = made.STUDY.replace("  dx:", "  n: [1, 100]\n  dx:")
    result = converge(support.stored(tmp_path, text, runs))
    assert result.parameters == {"a": 1.5} and grids(result) == [0.1, 0.2, 0.4]


@pytest.mark.parametrize(
    ("runs", "options", "said"),
    [
        (made.ladder(1.5) + made.ladder(2), {}, "ladders at 2 points.*--set a=VALUE"),
        (made.ladder(), {"a": "2"}, "no finished run.*solver.command.*--learned"),
        (made.ladder(), {"dx": "0.2"}, "two grids.*solver.command"),
        (made.ladder(), {"over": "h"}, "no parameter 'h'"),
        (made.ladder(), {"b": "1"}, "no parameter 'b'"),
        (made.ladder(), {"target": "z=1%"}, "no quantity 'z'"),
    ],
)
def test_study_without_one_clear_ladder_is_refused(tmp_path, runs, options, said):
    with pytest.raises(SteerError, match=said):
        converge(support.stored(tmp_path, made.STUDY, runs), **options)


def test_forecast_with_a_fine_tolerance_enters_and_widens_the_uncertainty(tmp_path):
    whole = converge(support.stored(tmp_path / "whole", made.STUDY, made.ladder()))
    runs = [*made.ladder()[1:], stopped(7, 0.1, tolerance=1e-3, off=1e-3)]
    result = converge(support.stored(tmp_path / "stopped", made.STUDY + SOLVER, runs))
    assert result.grids[0] == ResultGrid({"dx": 0.1}, "7", None, forecast=True)
    before, found = whole.quantities["y"], result.quantities["y"]
    assert found.uncertainty > before.uncertainty + abs(found.limit - before.limit) / 2
    assert len(found.trajectory.times) == len(made.TIMES)


def test_peak_that_was_forecast_apart_from_the_curve_is_the_one_that_counts(tmp_path):
    true = float(made.solved(1.5, 0.1).max())
    run = stopped(7, 0.1, tolerance=1e-4, off=-0.1)
    quantities, final = (Quantity("y", 1e-4, "peak", 1.0),), {"y": Answer(true, true, true, "peak")}
    record = msgspec.structs.replace(run.record, quantities=quantities, final=final)
    runs = [*made.ladder()[1:], msgspec.structs.replace(run, record=record)]
    text = made.STUDY.replace("0.001", "1e-4, measure: peak")

    result = converge(support.stored(tmp_path, text, runs))

    assert result.grids[0].forecast and result.quantities["y"].values[0] == true


def test_forecast_with_a_coarse_tolerance_is_run_to_the_end_or_left_out(tmp_path):
    runs = [*made.ladder()[1:], stopped(7, 0.1, tolerance=0.01, off=0.01)]
    study = support.stored(tmp_path, made.STUDY, runs)
    with pytest.raises(SteerError, match="7 is left out"):
        converge(study)
    (study / "study.yaml").write_text(made.STUDY + SOLVER)
    result = converge(study)
    assert grids(result) == [0.1, 0.2, 0.4] and not result.grids[0].forecast
    assert result.quantities["y"].values[0] == pytest.approx(made.solved(1.5, 0.1)[-1], abs=1e-12)


@pytest.mark.parametrize(("tolerance", "is_stopped"), [(0.5, True), (5.0, False)])
def test_finer_grid_is_stopped_on_the_coarser_ones_if_its_tolerance_is_fine_enough(
    tmp_path, tolerance, is_stopped
):
    """Its answer is 50 + 1600 dx^2, so the fourth grid moves it by 12."""
    command = (
        f"TOY_PACE={{{{ 0.05 if dx < 0.06 and {is_stopped} else 0 }}}} {shlex.join(support.TOY)}"
    )
    text = (
        "parameters: {dx: [0.01, 0.4]}\ntime: {end: 10}\n"
        f"quantities: {{T: {{tolerance: {tolerance}, measure: final}}}}\n"
        f"solver: {{watch: out.csv, command: '{command} {{{{ 50 + 1600 * dx * dx }}}} 2'}}"
    )
    study = support.stored(tmp_path, text, [])

    result = converge(study, target="15")

    assert grids(result) == [0.05, 0.1, 0.2, 0.4] and len(Store(study).records()) == 4
    assert [grid.forecast for grid in result.grids] == [is_stopped, False, False, False]
    found = result.quantities["T"]
    assert abs(found.limit - 350) < 1 and found.values[0] == pytest.approx(354, abs=0.5)


def test_empty_study_runs_its_ladder_once(tmp_path):
    study, out = support.stored(tmp_path, DIFFUSION, []), tmp_path / "limit.csv"
    said, result = made.command(study, "--set", "D=1.34", "--trajectory", out)
    found = result["quantities"]["total"]
    assert found["order"] == pytest.approx(2, abs=5e-4)
    assert found["limit"] == pytest.approx(0.04130029670632, abs=1e-10)
    assert result["next_grid"]["steps"] == {"dx": 1.25e-4} and "core seconds" in said
    rows = list(csv.DictReader(out.read_text().splitlines()))
    assert len(rows) == 1001 and float(rows[-1]["limit"]) == pytest.approx(found["limit"], 1e-12)
    assert converge(study).quantities["total"].limit == found["limit"]
    assert len(Store(study).records()) == 3 and len(load(study)) == 1


def test_refining_goes_on_until_the_target_is_met_and_no_further(tmp_path):
    study = support.stored(tmp_path, made.STUDY + SOLVER, made.ladder())
    result = converge(study, target="0.001")
    assert result.target_met and grids(result) == [0.025, 0.05, 0.1, 0.2, 0.4]
    assert abs(result.quantities["y"].limit - TRUTH) < result.quantities["y"].uncertainty <= 1e-3


@pytest.mark.parametrize(
    ("lowest", "said"), [("0.025", "widen its range"), ("0.01", "a run failed")]
)
def test_target_out_of_reach_keeps_the_result_so_far(tmp_path, lowest, said):
    text = made.STUDY.replace("[0.01,", f"[{lowest},") + SOLVER
    runs = [made.run(n, 1.5, dx) for n, dx in enumerate([0.1, 0.05, 0.025])]
    result = converge(support.stored(tmp_path, text, runs), target="1e-9")
    assert result.target_met is False and grids(result) == [0.025, 0.05, 0.1]
    assert said in result.notes[-1]


def test_runs_from_before_an_edit_of_the_command_are_not_used(tmp_path):
    study = support.stored(tmp_path, made.STUDY + SOLVER, made.ladder()[1:])
    before = converge(study).quantities["y"].values
    support.edit(study / "study.yaml", "default(0)", "default(1)")
    after = converge(study).quantities["y"].values
    assert np.subtract(after, before) == pytest.approx([0, 0, 1])  # imported runs stay


def test_two_steps_are_refined_where_the_error_is(tmp_path):
    text = made.STUDY.replace("[0.01, 1]", "[0.02, 0.1]\n  dt: [1e-4, 0.1]") + SOLVER
    result = converge(support.stored(tmp_path, text, []), "dx,dt", target="0.02", a="1.5")
    found = result.quantities["y"]
    assert result.target_met and result.grids[0].steps == {"dx": 0.025, "dt": 0.0125}
    assert found.limit == pytest.approx(TRUTH, abs=2e-5)
    np.testing.assert_allclose(found.trajectory.limit, made.limit(1.5), atol=5e-5)


@pytest.mark.parametrize(
    ("step", "parameter", "known", "ladder"),
    [
        (GridStep("dx"), {"range": [0, 1]}, [], [0.25, 0.5, 1]),
        (GridStep("dx"), {"range": [4, 9]}, [], [4, 6, 9]),
        (GridStep("dx"), {"range": [0.01, 1]}, [0.3], [0.15, 0.3, 0.6]),
        (GridStep("dx"), {"range": [0.3, 1]}, [0.4], [0.3, 0.3**0.5, 1]),
        (GridStep("n", 1), {"range": [10, 100]}, [], [40, 20, 10]),
        (GridStep("n", 1), {"range": [10, 25]}, [], [25, 16, 10]),
        (GridStep("N", 2), {"range": [100, 9000]}, [], [1600, 400, 100]),
        (GridStep("n", 1), {"choices": ["48", "16", "99", "24"]}, [], [48, 24, 16]),
    ],
)
def test_first_ladder_is_the_cheapest_inside_the_range(step, parameter, known, ladder):
    allowed = StepRange(step, Parameter.model_validate(parameter), 2.0, 3)
    assert allowed.first_ladder(known) == pytest.approx(ladder)


def test_range_with_no_room_for_a_ladder_is_refused():
    with pytest.raises(UnusableGrids, match="widen its range"):
        StepRange(GridStep("dx"), Parameter(range=(0.9, 1)), 2.0, 3).first_ladder([])


def test_damaged_result_is_skipped(tmp_path, caplog):
    result = converge(support.stored(tmp_path, made.STUDY, made.ladder()))
    (tmp_path / "convergence/broken.json").write_text("{")
    assert load(tmp_path) == [result] and "broken.json" in caplog.text
