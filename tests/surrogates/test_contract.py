"""What every surrogate must do. Each one in `surrogates.SURROGATES` is checked here."""

import itertools
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import surrogates
from surrogates import base
from surrogates.base import Budget, SurrogateSizes

LAYOUT = SurrogateSizes(
    parameters=2, times=25, groups=(1, 2), negligible=(1e-3, 1e-3), windows=(0, 0)
)
LENGTHS = np.array([9, 0, 24, 9, 2])
# The error allowed, as a share of the mean run's. `transition` adds up its steps' errors.
USUAL_ERROR, OWN_ERROR = 0.2, {"transition": 0.5}


@dataclass(frozen=True)
class Shortened(Budget):
    """The same schedule in a share of its steps. Unlike a time limit, this can be repeated."""

    share: float = 1.0

    def steps(self, count):
        return super().steps(max(round(self.share * count), 2))


def runs(count, seed):
    """Points and values of a simple family. One channel never changes."""
    points = np.random.default_rng(seed).uniform(-1, 1, (count, 2))
    a, b, t = points[:, :1], points[:, 1:], np.linspace(0, 1, LAYOUT.times)
    return points, np.stack([a * (1 - np.exp(-3 * t)), b * t, 0 * a * t], -1)


def history():
    points, values = runs(24, 0)
    values[:4, 10:] = np.nan  # runs that were stopped
    return points, values


def fit(name, budget, data=None):
    torch.manual_seed(0)
    surrogate = surrogates.named(name)(LAYOUT)
    surrogate.fit(*(data or history()), budget, seed=0)
    return surrogate


def reloaded(surrogate):
    restored = type(surrogate)(LAYOUT)
    restored.restore(surrogate.arrays())
    return restored


def assert_same(one, other):
    assert np.isfinite(one.mean).all() and np.isfinite(one.spread).all()
    np.testing.assert_array_equal(one.mean, other.mean)
    np.testing.assert_array_equal(one.spread, other.spread)


def assert_accurate(name, surrogate, known):
    points, values = runs(20, 1)
    forecast = surrogate.forecast(points, values, np.full(20, known))
    truth, mean = values[:, known:], forecast.mean[:, known:]
    allowed = OWN_ERROR.get(name, USUAL_ERROR) * np.abs(truth - truth.mean(0)).mean()
    assert np.abs(mean - truth).mean() < allowed


@pytest.fixture(scope="module", params=surrogates.SURROGATES)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def fitted(name):
    return fit(name, Shortened(share=0.7))


@pytest.mark.parametrize("known", [0, 1, 7, 24])
def test_new_runs_are_forecast_far_better_than_by_the_mean_run(name, fitted, known):
    assert_accurate(name, fitted, known)


def test_forecast_keeps_the_prefix_and_has_a_spread_only_after_it(fitted):
    points, values = runs(5, 2)
    forecast = fitted.forecast(points, values, LENGTHS)
    known = np.arange(LAYOUT.times) < LENGTHS[:, None]
    assert forecast.mean.shape == forecast.spread.shape == values.shape
    np.testing.assert_array_equal(forecast.mean[known], values[known])
    assert (forecast.spread >= 0).all() and not forecast.spread[known].any()
    assert (forecast.spread[:, -1, :2] > 0).all()


def test_forecast_depends_on_the_prefix_as_well_as_the_parameters(fitted):
    points, values = runs(5, 2)
    lengths = np.full(5, 20)
    usual, raised = (fitted.forecast(points, values + rise, lengths) for rise in (0, 0.1))
    assert np.abs(raised.mean - usual.mean)[:, 20:].mean() > 0.01


@pytest.mark.parametrize("later", [np.nan, 1e6])
def test_forecast_never_reads_past_the_prefix(fitted, later):
    points, values = runs(5, 2)
    spoilt = values.copy()
    spoilt[np.arange(LAYOUT.times) >= LENGTHS[:, None]] = later
    assert_same(fitted.forecast(points, spoilt, LENGTHS), fitted.forecast(points, values, LENGTHS))


def test_forecast_is_the_same_alone_as_in_a_batch(fitted):
    points, values = runs(5, 2)
    together = fitted.forecast(points, values, LENGTHS)
    for run in range(len(points)):
        alone = fitted.forecast(points[[run]], values[[run]], LENGTHS[[run]])
        np.testing.assert_allclose(alone.mean[0], together.mean[run], atol=1e-5)
        np.testing.assert_allclose(alone.spread[0] ** 2, together.spread[run] ** 2, 1e-4, 1e-8)


def test_saved_arrays_restore_the_forecast_exactly(fitted):
    points, values = runs(5, 2)
    restored = reloaded(fitted)
    assert all(array.dtype != object for array in fitted.arrays().values())  # no pickle
    np.testing.assert_equal(restored.arrays(), fitted.arrays())
    assert_same(
        restored.forecast(points, values, LENGTHS), fitted.forecast(points, values, LENGTHS)
    )


def test_absorbed_runs_are_saved_too_and_leave_the_forecast_accurate(name, fitted):
    surrogate, (points, values) = reloaded(fitted), runs(5, 2)
    surrogate.forecast(points, values, LENGTHS)  # anything that this caches must not outlive it
    more_points, more_values = runs(30, 3)
    more_values[:3, 12:] = np.nan
    surrogate.absorb(more_points, more_values, seed=0)
    again = reloaded(surrogate).forecast(points, values, LENGTHS)
    assert_same(surrogate.forecast(points, values, LENGTHS), again)
    assert_accurate(name, surrogate, 7)


def test_history_of_mostly_stopped_runs_gives_finite_forecasts(name):
    points, values = runs(12, 0)
    for run, rows in enumerate([1, 2, 5, 5, 10, 17, 24, 24]):
        values[run, rows:] = np.nan
    forecast = fit(name, Shortened(share=0), (points, values)).forecast(*runs(5, 2), LENGTHS)
    assert np.isfinite(forecast.mean).all() and np.isfinite(forecast.spread).all()


def test_same_seed_gives_the_same_fit_and_the_data_are_left_alone(name):
    data = history()
    first, second = (fit(name, Shortened(share=0), data) for _ in range(2))
    np.testing.assert_equal(first.arrays(), second.arrays())
    np.testing.assert_equal(data, history())


def test_fit_reports_its_progress_and_ends_at_its_time_limit(name, monkeypatch):
    """The clock moves a second whenever it is read, so five seconds allow four steps."""
    monkeypatch.setattr(base, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    shares = []
    surrogate = fit(name, Budget(5, shares.append))
    assert 1 <= len(shares) <= 4 and shares == sorted(shares) and 0 <= shares[0] <= shares[-1] < 1
    assert base.time.monotonic() <= 10
    assert np.isfinite(surrogate.forecast(*runs(5, 2), LENGTHS).mean).all()
