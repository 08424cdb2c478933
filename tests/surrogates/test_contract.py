"""What every surrogate must do. Each one in `surrogates.SURROGATES` is checked here."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import surrogates
from surrogates import base
from surrogates.base import Budget, Runs, SurrogateSizes
from surrogates.device import CPU

LAYOUT = SurrogateSizes(
    folds=2, parameters=2, times=25, groups=(1, 2), negligible=(1e-3, 1e-3), windows=(0, 0)
)
LENGTHS = 9, 0, 24, 2
LEARNS = torch.arange(30) % 5 != torch.arange(2)[:, None]  # fold, run
BRIEF = Budget(effort=0.02)
# The error allowed, as a share of the mean run's. `transition` adds up its steps' errors.
USUAL_ERROR, OWN_ERROR = 0.2, {"transition": 0.5}


def runs(count, seed):
    """A simple family. One channel never changes, and the second fold has its own scale."""
    points = np.random.default_rng(seed).uniform(-1, 1, (count, 2))
    a, b, t = points[:, :1], points[:, 1:], np.linspace(0, 1, LAYOUT.times)
    values = np.stack([a * (1 - np.exp(-3 * t)), b * t, 0 * a * t], 1)
    return Runs(torch.tensor(points), torch.tensor(np.stack([values, -0.7 * values])))


def history():
    known = runs(30, 0)
    known.values[:, :5, :, 10:] = np.nan  # runs that were stopped
    return known


def fit(name, budget, known=None, device=CPU, learns=LEARNS, earlier=None):
    torch.manual_seed(0)
    surrogate, known = surrogates.named(name)(LAYOUT), known or history()
    if earlier:
        surrogate.start_from(earlier)
    where = device if surrogate.is_network else CPU
    surrogate.to(where).fit(known.to(where), learns.to(where), budget, seed=0)
    surrogate.to(device).absorb(known.to(device))
    return surrogate


def reloaded(surrogate, device=None):
    restored = type(surrogate)(LAYOUT)
    restored.restore(surrogate.arrays())
    return restored.to(device or surrogate.device)


@torch.no_grad()
def forecast(surrogate, new=None, lengths=LENGTHS):
    new = (new or runs(5, 2)).to(surrogate.device)
    found = surrogate.forecast([new.prefix(length) for length in lengths])
    return [base.Continuation(one.mean.cpu(), one.spread.cpu()) for one in found]


def assert_same(one, other):
    torch.testing.assert_close(one, other, rtol=0, atol=0)


def assert_nearly_same(one, other):
    for a, b in zip(one, other, strict=True):
        torch.testing.assert_close(a.mean, b.mean, rtol=0, atol=2e-5)
        torch.testing.assert_close(a.spread**2, b.spread**2, rtol=1e-3, atol=1e-8)


def assert_accurate(name, surrogate, known):
    new = runs(20, 1)
    truths, means = new.values[..., known:], forecast(surrogate, new, [known])[0].mean
    for truth, mean in zip(truths, means, strict=True):
        allowed = OWN_ERROR.get(name, USUAL_ERROR) * (truth - truth.mean(0)).abs().mean()
        assert (mean - truth).abs().mean() < allowed


@pytest.fixture(scope="module", params=surrogates.SURROGATES)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def fitted(name, device):
    return fit(name, Budget(effort=0.7), device=device)


@pytest.mark.parametrize("known", [0, 1, 7, 24])
def test_new_runs_are_forecast_far_better_than_by_the_mean_run(name, fitted, known):
    assert_accurate(name, fitted, known)


def test_forecast_has_a_mean_and_a_spread_for_each_later_time(fitted):
    for length, (mean, spread) in zip(LENGTHS, forecast(fitted), strict=True):
        assert mean.shape == spread.shape == (2, 5, 3, LAYOUT.times - length)
        assert (mean.dtype, spread.dtype) == (torch.float64, torch.float32)
        assert (spread >= 0).all() and (spread[:, :, :2, -1] > 0).all()


def test_forecast_depends_on_the_prefix_as_well_as_the_parameters(fitted):
    points, values = runs(5, 2)
    (usual,), (raised,) = (forecast(fitted, Runs(points, values + up), [20]) for up in (0, 0.1))
    assert (raised.mean - usual.mean).abs().mean() > 0.01


def test_forecast_is_the_same_alone_as_in_a_batch(fitted):
    for length, together in zip(LENGTHS, forecast(fitted), strict=True):
        alone = forecast(fitted, runs(5, 2).picked([3]), [length])
        assert_nearly_same(alone, [base.Continuation(*(part[:, 3:4] for part in together))])


def test_one_fold_forecasts_by_itself_as_it_does_among_the_others(fitted):
    second = slice(1, 2)
    alone = forecast(fitted.of_folds(second), runs(5, 2).of_folds(second))
    among = [base.Continuation(*(part[second] for part in one)) for one in forecast(fitted)]
    assert_nearly_same(alone, among)


def test_fold_learns_nothing_of_the_runs_that_it_is_kept_from(name):
    spoilt = history()
    spoilt.values[:, ~LEARNS[0]] *= 3
    spoilt.points[~LEARNS[0]] += 1
    first, second = slice(0, 1), slice(1, 2)
    usual, other = fit(name, BRIEF), fit(name, BRIEF, spoilt)
    found = []
    for fold, surrogate in itertools.product((first, second), (usual, other)):
        alone = surrogate.of_folds(fold)
        alone.absorb(history().of_folds(fold).picked(LEARNS[0]))
        found.append(forecast(alone, runs(5, 2).of_folds(fold)))
    assert_same(found[0], found[1])
    assert not torch.equal(found[2][0].mean, found[3][0].mean)


def test_saved_arrays_restore_the_forecast_exactly_and_nearly_so_on_the_cpu(fitted):
    restored = reloaded(fitted)
    assert all(array.dtype != object for array in fitted.arrays().values())  # no pickle
    np.testing.assert_equal(restored.arrays(), fitted.arrays())
    assert_same(forecast(restored), forecast(fitted))
    assert_nearly_same(forecast(reloaded(fitted, CPU)), forecast(fitted))


def test_absorbed_runs_are_saved_too_and_leave_the_forecast_accurate(name, fitted):
    surrogate, more = reloaded(fitted), runs(30, 3)
    forecast(surrogate)  # anything that this caches must not outlive it
    more.values[:, :3, :, 12:] = np.nan
    surrogate.absorb(more.to(surrogate.device))
    assert_same(forecast(surrogate), forecast(reloaded(surrogate)))
    assert_accurate(name, surrogate, 7)


def test_short_fit_that_goes_on_from_an_earlier_one_is_accurate(name, fitted):
    before = {key: array.copy() for key, array in fitted.arrays().items()}
    assert_accurate(name, fit(name, Budget(effort=0.25), earlier=fitted), 7)
    np.testing.assert_equal(fitted.arrays(), before)


def test_history_of_mostly_stopped_runs_gives_finite_forecasts(name, device):
    known = runs(12, 0)
    for run, rows in enumerate([1, 2, 5, 5, 10, 17, 24, 24]):
        known.values[:, run, :, rows:] = np.nan
    for mean, spread in forecast(fit(name, BRIEF, known, device, LEARNS[:, :12])):
        assert mean.isfinite().all() and spread.isfinite().all()


def test_same_seed_gives_the_same_fit_and_the_data_are_left_alone(name):
    known = history()
    first, second = (fit(name, BRIEF, known) for _ in range(2))
    np.testing.assert_equal(first.arrays(), second.arrays())
    torch.testing.assert_close(known, history(), equal_nan=True)


def test_fit_reports_its_progress_and_ends_at_its_time_limit(name, monkeypatch):
    """The clock moves a second whenever it is read, so twenty seconds allow under twenty steps."""
    monkeypatch.setattr(base, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    shares = []
    surrogate = fit(name, Budget(20, shares.append))
    assert 1 <= len(shares) < 20 and shares == sorted(shares) and 0 <= shares[0] <= shares[-1] < 1
    assert base.time.monotonic() <= 30
    assert all(one.mean.isfinite().all() for one in forecast(surrogate))
