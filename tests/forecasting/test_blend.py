"""The blend in batches, on each device, and as it is trained again."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steer import Study
from steer.forecasting import model_selection
from steer.forecasting.blend import training
from steer.forecasting.blend.dividing import FOLDS, assign_folds, extended_folds
from steer.forecasting.forecaster import TrainingJob
from steer.forecasting.model import Model
from steer.forecasting.model_store import ModelStore
from steer.stopping.problem import RunSoFar
from surrogates.base import Budget
from surrogates.device import CPU
from tests.support import dataset_of, made_run, spec_of, steer, stored

TIMES = np.linspace(0, 1, 41)
CELLS = np.linspace(0, 1, 12)
STUDY = """\
parameters: {a: [0, 1]}
time: {end: 1}
quantities: {q: {}}
stopping: {prior: false}
training: {automatic: false}
"""


def run_at(number, a, rows=None, more=False):
    values = {"q": (1 + a) * (1 - np.exp(-(2 + 3 * a) * TIMES))}
    if more:
        values["swing"] = (1 + a) * np.sin(40 * TIMES)
        values["profile"] = np.exp(-(((CELLS - a * TIMES[:, None]) / 0.3) ** 2))
    values = {name: curve[:rows] for name, curve in values.items()}
    status = "stopped" if rows else "completed"
    return made_run(number, {"a": a}, TIMES[:rows], values, end=1, status=status)


def family(count, **more):
    return [run_at(n, a, **more) for n, a in enumerate(np.random.default_rng(0).random(count))]


@pytest.fixture(autouse=True)
def few_steps(monkeypatch):
    usual = Budget.steps
    monkeypatch.setattr(Budget, "steps", lambda self, count: usual(self, count // 10))


def assert_alike(one, other):
    assert (one.checkpoint, one.out_of_domain) == (other.checkpoint, other.out_of_domain)
    np.testing.assert_allclose(one.expected_errors, other.expected_errors, 0.05)
    for name, values in one.rest.values.items():
        np.testing.assert_allclose(values, other.rest.values[name], atol=1e-4)
        np.testing.assert_allclose(one.band[name], other.band[name], 0.05)


def test_live_runs_in_a_batch_get_what_each_gets_alone_on_the_cpu_from_the_saved_model(device):
    quantities = {"q": {}, "swing": {"measure": "amplitude"}, "profile": {"measure": "mean"}}
    dataset = dataset_of(spec_of({"a": [0, 1]}, 1, quantities), family(15, more=True))
    model = model_selection.train(dataset, TrainingJob("auto", device=device))
    saved = Model.restore(model.metadata, model.arrays(), CPU)
    new = [(RunSoFar({"a": a}, run_at(0, a, more=True).rows, 1.0)) for a in (0.2, 0.5, 0.6, 0.9)]

    for step in range(4):
        asked = [run.after(first + step) for run, first in zip(new, (20, 0, 20, 3), strict=True)]
        for run, together in zip(asked, model.forecast(asked), strict=True):
            assert_alike(together, *saved.forecast([replace(run, cache={})]))

    assert model.forecaster.folds.device.type == device.type


@given(
    st.lists(st.tuples(st.integers(0, 30), st.booleans()), min_size=8, max_size=60),
    st.floats(0.3, 1),
)
def test_folds_that_are_extended_keep_old_runs_in_place_and_repeats_together(runs, share):
    spec = spec_of({"a": [0, 1]}, 1, {"q": {}})
    made = [run_at(n, a / 30, None if whole or n < 5 else 9) for n, (a, whole) in enumerate(runs)]
    before, now = dataset_of(spec, made[: max(int(share * len(made)), 5)]), dataset_of(spec, made)
    earlier = dict(zip((run.name for run in before.runs), assign_folds(before), strict=True))

    folds = extended_folds(now, earlier)

    if len({run.point["a"] for run in before.runs if run.whole}) >= FOLDS:
        assert folds is not None
    if folds is not None:
        pairs = list(zip(now.runs, folds, strict=True))
        assert all(earlier.get(run.name, fold) == fold and fold >= 0 for run, fold in pairs)
        if len({run.point["a"] for run in now.runs if run.whole}) >= FOLDS:
            assert len({(r.point["a"], f) for r, f in pairs}) == len({a for a, _ in runs})
    assert extended_folds(now, {**earlier, "one that is gone": 0}) is None


@pytest.fixture
def efforts(monkeypatch):
    """Those of the trainings so far."""
    efforts, usual = [], training.fitted

    def fitted(folds, examples, learns, budget, device):
        efforts.append(budget.effort)
        return usual(folds, examples, learns, budget, device)

    monkeypatch.setattr(training, "fitted", fitted)
    return efforts


@pytest.mark.parametrize(("minutes", "added"), [(1e-4, 0.5), (None, 5.0)])
def test_retraining_takes_all_steps_after_a_hurried_one_or_a_change_of_scale(
    minutes, added, tmp_path, efforts
):
    Study.open(stored(tmp_path, STUDY, family(8))).train(minutes)
    Study.open(stored(tmp_path, STUDY, [run_at(8, added)])).train()
    assert efforts == [1, 1]


def test_retraining_goes_on_from_the_last_model_only_if_runs_have_come(tmp_path, efforts):
    runs = family(20)
    first = Study.open(stored(tmp_path, STUDY, runs[:16])).train().metadata.settings["fold_of"]
    study = Study.open(stored(tmp_path, STUDY, runs[16:]))
    second = study.train().metadata.settings["fold_of"]
    study.train()

    assert efforts == [1, pytest.approx(0.45), 1]
    assert first.items() < second.items() and np.bincount(list(second.values())).tolist() == [4] * 5


@pytest.mark.parametrize("size", [1e40, 1e307])
def test_failed_run_that_diverged_does_not_keep_a_study_from_its_model(size):
    def small(run):
        return {name: 1e-3 * run.rows.values[name] for name in ("q", "profile")}

    runs = [made_run(n, {"a": n / 6}, TIMES, small(run_at(n, n / 6, more=True))) for n in range(6)]
    values = small(run_at(6, 0.4, 20, more=True))
    values["q"][-3:], values["profile"][-3:] = size, size * (-1) ** np.arange(len(CELLS))
    runs.append(made_run(6, {"a": 0.4}, TIMES[:20], values, end=1, status="failed"))
    dataset = dataset_of(spec_of({"a": [0, 1]}, 1, {"q": {}, "profile": {}}), runs)
    assert dataset.runs[-1].broke

    model = model_selection.train(dataset, TrainingJob("auto"))

    (forecast,) = model.forecast([RunSoFar({"a": 0.5}, runs[3].rows[:20], 1.0)])
    assert forecast.rest.finite().all() and np.isfinite(forecast.expected_errors).all()


def test_status_gives_the_error_of_a_failed_training_until_one_succeeds(tmp_path, monkeypatch):
    study = Study.open(stored(tmp_path, STUDY, family(6)))

    def fail(*arguments):
        assert (tmp_path / "models/failure").exists() and not ModelStore(tmp_path).failure()
        raise RuntimeError("CUDA out of memory\nmore advice")

    with monkeypatch.context() as patch, pytest.raises(RuntimeError):
        patch.setattr(training, "fitted", fail)
        study.train()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "fitted", Mock(side_effect=KeyboardInterrupt))
        study.train()
    said = steer("status", tmp_path).out
    assert "The last training failed: RuntimeError: CUDA out of memory. `steer train" in said
    study.train()
    assert "failed" not in steer("status", tmp_path).out
