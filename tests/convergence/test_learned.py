import numpy as np
import pytest

from benchmarks.convergence_diffusion import limit_in_dx, solved
from steer.convergence import learned
from steer.convergence.learned import ScatteredRuns, learn_limit
from steer.convergence.request import ConvergenceRequest
from steer.convergence.result import load
from steer.errors import SteerError
from tests import support
from tests.convergence import made


def scattered_runs(count):
    points = np.random.default_rng(0).uniform([1, 0.1], [2, 0.5], (count, 2))
    return [made.run(number, a, dx) for number, (a, dx) in enumerate(points)]


def converge(study, **settings):
    return learned.converge(study, ConvergenceRequest(settings=settings), lambda share: None)


def test_imported_diffusion_runs_give_a_limit_ten_times_nearer_than_the_finest_run(tmp_path):
    points = np.random.default_rng(7).uniform([1, 1e-3], [3, 1e-2], (200, 2))
    times = np.arange(0, 1001, 50) * 1e-6
    runs = [
        support.made_run(n, {"D": D, "dx": dx}, times, {"total": solved(D, dx)[::50]})
        for n, (D, dx) in enumerate(points)
    ]
    text = "parameters: {D: [1, 3], dx: [1e-3, 1e-2]}\ntime: {end: 1e-3}\nquantities: {total: {}}\n"
    study = support.stored(tmp_path, text + "solver: {command: touch ran}", runs)
    found = made.command(study, "--learned", "--set", "D=1.34")[1]["quantities"]["total"]
    truth = limit_in_dx(1.34)[::50]
    finest = abs(solved(1.34, 1e-3)[-1] - truth[-1])
    assert abs(found["limit"] - truth[-1]) <= found["uncertainty"] <= 0.1 * finest
    assert found["kind"] == "monotone" and found["order"] == pytest.approx(2, abs=0.02)
    assert (np.abs(found["trajectory"]["limit"] - truth) <= found["trajectory"]["band"]).all()
    assert len(list((study / "runs").iterdir())) == 200
    assert [kept.quantities["total"].limit for kept in load(study)] == [found["limit"]]


def test_ladder_at_the_point_is_named_as_the_one_to_believe(tmp_path):
    study = support.stored(tmp_path, made.STUDY, scattered_runs(20) + made.ladder())
    found = converge(study, a="1.5").quantities["y"]
    assert abs(found.limit - made.limit(1.5)[-1]) < found.uncertainty < 1e-3
    assert "agrees; quote the ladder" in found.notes[-1]


def test_point_outside_the_runs_is_flagged_and_has_a_larger_uncertainty(tmp_path):
    study = support.stored(tmp_path, made.STUDY, scattered_runs(20))
    inside, outside = converge(study, a="1.5"), converge(study, a="3")
    assert outside.quantities["y"].uncertainty > 10 * inside.quantities["y"].uncertainty
    assert ["do not rely" in " ".join(r.notes) for r in (inside, outside)] == [False, True]


@pytest.mark.parametrize(
    ("runs", "settings", "said"),
    [
        (scattered_runs(5), {"a": "1.5"}, "needs 12"),
        (scattered_runs(12), {}, "--set a=VALUE"),
        ([made.run(n, 1 + n / 12, 0.1) for n in range(12)], {"a": "1.5"}, "too little in dx"),
        (made.ladder(), {"a": "2"}, "every run has a=1.5"),
        ([], {"a": "2"}, "no finished run"),
    ],
)
def test_runs_that_cannot_show_the_limit_are_refused(tmp_path, runs, settings, said):
    with pytest.raises(SteerError, match=said):
        converge(support.stored(tmp_path, made.STUDY, runs), **settings)


def learned_from(value, steps=1):
    random = np.random.default_rng(1)
    x, h = random.random((50, 1)), random.uniform(0.1, 1, (50, steps))
    scattered = ScatteredRuns(["dx", "dt"][:steps], x, h, np.array([0.5]))
    return learn_limit(scattered, value(x[:, 0], *h.T))[0]


def test_each_step_learns_its_own_order():
    found = learned_from(lambda x, dx, dt: np.exp(x) + x * dx**2.5 - 0.3 * (1 + x) * dt, steps=2)
    assert [line.estimate.order for line in found.along.values()] == pytest.approx([2.5, 1], 0.01)
    assert abs(found.limit - np.exp(0.5)) < found.uncertainty < 1e-3


@pytest.mark.parametrize("error", [lambda h: 0.01 / h, np.log])
def test_diverging_runs_get_no_limit(error):
    found = learned_from(lambda x, h: x + error(h))
    assert (found.kind, found.limit) == ("divergent", None)


def test_no_order_is_claimed_for_noise():
    noise = 0.01 * np.random.default_rng(2).normal(size=50)
    found = learned_from(lambda x, h: x + noise)
    assert found.order is None and "no effect of dx" in found.notes[0]
    assert abs(found.limit - 0.5) < found.uncertainty
