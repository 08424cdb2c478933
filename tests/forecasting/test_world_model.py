"""A tiny world model of the convection solver, from training to a stopped run."""

import logging
import shutil
from dataclasses import replace

import msgspec
import numpy as np
import psutil
import pytest
import torch
from scipy.stats import qmc

from adapters.solvers import load
from steer import Study
from steer.errors import SteerError
from steer.forecasting import dataset, model_selection
from steer.forecasting.forecaster import Misses
from steer.forecasting.gridded import GriddedRun
from steer.forecasting.model import Model
from steer.forecasting.model_store import ModelStore
from steer.forecasting.world import training as world_training
from steer.forecasting.world.setup import WorldSetup
from steer.forecasting.world.split import folds
from steer.series import Series, flat
from steer.stopping.problem import RunSoFar
from steer.study import spec_file
from steer.study.spec import WorldOptions
from surrogates.device import CPU
from tests.support import dataset_of, made_run, stored

STUDY = """\
parameters: {x_A: [0.2, 0.8], Q_A: [60, 140]}
time: {end: 3600}
quantities:
  T: {measure: mean, tolerance: 3%}
  u: {measure: mean, tolerance: 6%}
stopping: {risk: 20%, audit: 0}
surrogate: world
world:
  steps: 100
  mirror: {axis: x, negate: [u], about: {x_A: 0.5}}
  ambient: {T: 300}
  solid_loss: [T]
training: {automatic: false}
"""
GRID, NEW, GIVEN = {"cells": 16, "frames": 16}, {"x_A": 0.33, "Q_A": 95}, 6


def solved(number, point, **more):
    solver, settings = load("convection"), {**point, **GRID, **more}
    times, states = zip(*solver.run(settings), strict=True)
    run = made_run(number, point, times, {n: [s[n] for s in states] for n in "Tu"}, role="imported")
    return msgspec.structs.replace(run, mask=solver.mask(settings).astype(float))


@pytest.fixture(scope="module")
def runs():
    points = qmc.scale(qmc.Sobol(2, rng=1).random(16), [0.2, 60], [0.8, 140])
    return [solved(n, {"x_A": x, "Q_A": power}) for n, (x, power) in enumerate(points)]


@pytest.fixture(scope="module")
def new():
    return solved(99, NEW)


@pytest.fixture(scope="module")
def study(runs, tmp_path_factory):
    opened = Study.open(stored(tmp_path_factory.mktemp("world"), STUDY, runs))
    opened.train(device="cpu")
    return opened


def forecast_of(study, run, given=GIVEN, **more):
    rows = run.rows[:given]
    return study.forecast(run.record.parameters, rows.times, rows.values, **more)


def split_of(study):
    runs = dataset.of_study(study.folder, study.spec, study.history())
    return runs, folds(runs, WorldSetup.of(runs, study.spec.world, CPU))


def loaded(study):
    return Model.restore(*ModelStore(study.folder).load(study.model().name))


def test_tiny_model_beats_holding_the_last_frame_of_a_new_geometry(study, new):
    forecast = forecast_of(study, new, mask=new.mask)
    for name, values in new.rows.values.items():
        truth = values[GIVEN - 1 :]
        np.testing.assert_array_equal(forecast.mean[name][0], truth[0])
        assert np.abs(forecast.mean[name] - truth).mean() < 0.8 * np.abs(truth[0] - truth).mean()
        assert ((forecast.lower[name] <= truth) & (truth <= forecast.upper[name])).mean() > 0.99
    assert not forecast.mean["u"][:, new.mask > 0].any()


def test_whole_run_comes_from_parameters_and_the_bundled_solvers_geometry(study, new):
    forecast = study.forecast(NEW)
    np.testing.assert_equal(forecast.mean, study.forecast(NEW, mask=new.mask).mean)
    np.testing.assert_allclose(forecast.times, new.rows.times)
    truth = new.rows.values["T"]
    assert np.abs(forecast.mean["T"] - truth).mean() < 0.5 * np.abs(truth[0] - truth).mean()
    assert not forecast.stop


def test_samples_differ_from_each_other_and_start_after_the_rows(study, new):
    rows = new.rows[:GIVEN]
    first, second = study.samples(NEW, rows.times, rows.values, count=2)
    np.testing.assert_allclose(first.times, new.rows.times[GIVEN:])
    assert (first.values["T"] != second.values["T"]).mean() > 0.9


def test_live_run_is_stopped_through_the_server_within_its_tolerance(study, new, tmp_path):
    copy = Study.open(shutil.copytree(study.folder, tmp_path / "study"))
    with copy.attach(NEW) as run:
        for row, time in enumerate(new.rows.times):
            if run.report(time, **{name: values[row] for name, values in new.rows.values.items()}):
                break
    assert run.status == "stopped", run.reason
    for quantity in copy.model().metadata.problem.quantities:
        off = np.abs(run.forecast.mean[quantity.name] - new.rows.values[quantity.name][row:])[1:]
        assert off.mean() < quantity.tolerance


def test_model_that_a_gpu_trained_is_served_there_and_also_works_without(runs, new, tmp_path, gpu):
    study = Study.open(stored(tmp_path, STUDY.replace("world:\n", "world:\n  size: gpu\n"), runs))
    name = study.train().name
    on_gpu, on_cpu = loaded(study), Model.restore(*ModelStore(tmp_path).load(name), CPU)
    assert (
        on_gpu.metadata.settings["size"] == "gpu"
        and on_gpu.forecaster.network.device.type == "cuda"
    )
    asked = [RunSoFar(NEW, new.rows[:GIVEN], 3600, new.mask)]
    truth = new.rows.values["T"][GIVEN - 1 :]
    first, second = (one.forecast(asked)[0].rest.values["T"] for one in (on_gpu, on_cpu))
    held = np.abs(truth[1:] - truth[0]).mean()
    assert (
        np.abs(first - truth[1:]).mean() < 0.8 * held and np.abs(first - second).mean() < held / 20
    )

    with study.attach(NEW) as run:
        for row, time in enumerate(new.rows.times):
            if run.report(time, **{name: values[row] for name, values in new.rows.values.items()}):
                break
        (server,) = (
            c for c in psutil.Process().children() if "steer.serving.embedded" in c.cmdline()
        )
        assert any(one.path == "/dev/nvidiactl" for one in server.memory_maps())


def test_geometry_unlike_the_calibration_runs_is_not_stopped(study, new):
    assert forecast_of(study, new, 12, mask=new.mask).stop
    block = new.mask.copy()
    block[11:15, 9:15] = 1
    forecast = forecast_of(study, new, 12, mask=block)
    assert not forecast.stop and "geometry" in forecast.reason


def test_attached_run_is_forecast_with_its_own_mask(study, new, tmp_path):
    copy, block = Study.open(shutil.copytree(study.folder, tmp_path / "study")), new.mask.copy()
    block[11:15, 9:15] = 1
    with copy.attach(NEW, mask=block) as run:
        for row, time in enumerate(new.rows.times):
            assert not run.report(time, **{n: values[row] for n, values in new.rows.values.items()})
    assert run.status == "completed" and "geometry" in run.reason


def test_forecast_of_a_held_out_run_sees_no_row_after_its_checkpoint(study, new):
    model = loaded(study)
    altered = {name: values.copy() for name, values in new.rows.values.items()}
    altered["T"][GIVEN:] += 5
    runs = (
        RunSoFar(NEW, Series(new.rows.times, v), 3600, new.mask) for v in (new.rows.values, altered)
    )
    checkpoint = model.problem.grid.lengths.index(GIVEN)
    whole = [GriddedRun.of(model.problem, run) for run in runs]

    same, other = model.forecaster.forecast(
        [replace(r, seen=r.seen[: checkpoint + 1]) for r in whole]
    )

    assert same.expected_errors == other.expected_errors
    np.testing.assert_equal(same.rest.values, other.rest.values)


@pytest.mark.parametrize(
    ("mask", "cause"), [(np.zeros((8, 8)), "same grid"), (np.full((16, 16), 0.5), "true or 1")]
)
def test_bad_mask_is_refused(study, mask, cause):
    with pytest.raises(SteerError, match=cause):
        study.forecast(NEW, mask=mask)


def test_geometry_that_no_bundled_solver_gives_has_to_be_named(runs, tmp_path):
    moved = [msgspec.structs.replace(run, mask=np.roll(run.mask, 1, 0)) for run in runs[:5]]
    study = Study.open(stored(tmp_path, STUDY.replace("100", "2"), moved))
    with pytest.raises(SteerError, match="mask="):
        study.forecast(NEW)
    assert np.isfinite(study.forecast(NEW, mask=moved[0].mask).mean["T"]).all()


def test_large_size_is_the_default_only_with_a_gpu_and_many_runs_and_its_steps_suit_them(study):
    few, options = split_of(study)[0], study.spec.world.model_copy(update={"steps": None})
    many, gpu = replace(few, runs=list(few.runs) * 7), torch.device("cuda")
    setups = [
        WorldSetup.of(runs, options, on) for runs, on in [(few, gpu), (many, CPU), (many, gpu)]
    ]
    assert [setup.settings.size for setup in setups] == ["cpu", "cpu", "gpu"]
    assert [setup.design.size.for_runs(80).steps[0] for setup in setups] == [4800, 4800, 3200]
    assert WorldSetup.of(many, study.spec.world, gpu).design.size.for_runs(1).steps[0] == 100


def test_repeats_and_mirror_images_are_on_one_side_of_the_split(runs, tmp_path):
    def twin(run, number, x_A):
        point = {**run.record.parameters, "x_A": x_A}
        record = msgspec.structs.replace(run.record, run=str(number), parameters=point)
        return msgspec.structs.replace(run, record=record)

    twins = [
        twin(run, 100 * kind + number, (x_A, 1 - x_A)[kind - 1])
        for number, run in enumerate(runs)
        for x_A in [run.record.parameters["x_A"]]
        for kind in (1, 2)
    ]
    everything, (parts,) = split_of(Study.open(stored(tmp_path, STUDY, runs + twins)))
    learned, held = ({int(one.name) % 100 for one in p} for p in (parts.training, parts.held_out))
    assert len(parts.held_out) == 12 and len(parts.training) == 36 and not learned & held
    assert all(one.rows.values["T"].shape == (16, 2) for one in everything.runs)  # frames on disk


def test_training_that_was_cut_off_is_taken_up_unless_the_runs_have_changed(runs, tmp_path, caplog):
    caplog.set_level(logging.INFO, "steer")
    study = Study.open(stored(tmp_path, STUDY.replace("100", "3"), runs[:5]))

    def cut_off():
        def report(share):
            if share > 0.9:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            study.train(report=report)

    cut_off()
    shutil.rmtree(tmp_path / "runs/4")
    cut_off()
    assert "taking up" not in caplog.text
    shares = []
    study.train(report=shares.append)
    assert "taking up" in caplog.text and min(shares) > 0.9
    assert not list((tmp_path / "models").glob(world_training.SNAPSHOTS))


@pytest.mark.parametrize(("blend_error", "world_wins"), [(100.0, True), (1e-3, False)])
def test_auto_keeps_the_world_model_only_if_it_measures_better(study, blend_error, world_wins):
    world, (everything, splits) = loaded(study), split_of(study)
    unseen = [run for parts in splits for run in parts.held_out]
    table = world.table.of_runs(np.zeros(len(everything.runs), int))
    errors, never = np.full_like(table.errors, blend_error), table.expected + np.inf
    blend = replace(world, table=replace(table, errors=errors, expected=never))  # it stops none

    assert model_selection.world_wins(everything, blend, world, unseen) == world_wins


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("negate: [u]", "negate: [w]", "'w' is not a quantity; use T, u"),
        ("{x_A: 0.5}", "{y_A: 0.5}", "'y_A' is not a parameter"),
        ("{T: 300}", "{T: warm}", "'warm' is not a number or a parameter"),
    ],
)
def test_option_that_names_nothing_is_refused_with_its_line(old, new, cause, tmp_path):
    with pytest.raises(SteerError, match=f"line 8, world: {cause}"):
        spec_file.parse(STUDY.replace(old, new).encode(), tmp_path)


def test_quantity_that_is_no_image_is_refused(tmp_path):
    values = {"T": np.ones((5, 8, 8)), "u": np.ones(5)}
    few = [made_run(n, NEW, np.linspace(0, 3600, 5), values) for n in range(4)]
    with pytest.raises(SteerError, match="u is not an image"):
        Study.open(stored(tmp_path, STUDY, few)).train()


@pytest.mark.parametrize(
    ("count", "held_out"),
    [(8, [2]), (19, [5, 5, 5, 4]), (30, [7, 7, 6]), (51, [10, 10]), (80, [20]), (500, [100])],
)
def test_folds_hold_out_enough_runs_and_each_learns_from_all_others(count, held_out, tmp_path):
    values = {name: np.ones((5, 4, 4)) for name in "Tu"}
    points = ({"x_A": 0.2 + number / 2000, "Q_A": 95} for number in range(count))
    runs = [made_run(n, one, np.linspace(0, 3600, 5), values) for n, one in enumerate(points)]
    everything = dataset_of(spec_file.parse(STUDY.replace("20%", "5%").encode(), tmp_path), runs)

    splits = folds(everything, WorldSetup.of(everything, WorldOptions(), CPU))

    assert [len(parts.held_out) for parts in splits] == held_out
    assert len({run.name for parts in splits for run in parts.held_out}) == sum(held_out)
    for parts in splits:
        names = sorted(run.name for run in (*parts.training, *parts.held_out))
        assert names == sorted(run.name for run in everything.runs)


def test_held_out_run_is_judged_by_the_fold_that_never_saw_it(study):
    model, (_, splits) = loaded(study), split_of(study)
    world, checkpoint, judged = model.forecaster, 5, iter(model.table.errors)
    assert len(splits) == len(world.folds) == 2
    for fold, parts in zip(world.folds, splits, strict=True):
        for run in parts.held_out:
            whole = run.gridded(model.problem)
            then = replace(whole, seen=whole.seen[: checkpoint + 1])
            (raw,) = replace(world, folds=(fold,)).forecast([then])
            rest, quantity = raw.rest.values["T"], model.problem.quantities[0]
            misses = Misses.of(quantity, whole, checkpoint, flat(rest), raw.spread["T"])
            assert next(judged)[checkpoint, 0] == pytest.approx(misses.in_tolerances, rel=1e-3)
