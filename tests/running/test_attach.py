import numpy as np
import pytest

import steer
from steer.forecasting.model_store import ModelStore
from steer.study.store import Store
from tests.support import TOY_STUDY, edit, eventually, stored
from tests.toy_solver import temperature

TIMES = np.linspace(0, 10, 101)
POINT = {"power": 75, "rate": 0.4}


def solve(study, point):
    with study.attach(point) as run:
        for time in TIMES:
            if run.report(time, T=temperature(**point, t=time)):
                break
    return run


def test_attached_run_stops_where_forecast_first_says_so(toy):
    study = steer.Study.open(toy)
    truth = np.array([temperature(**POINT, t=time) for time in TIMES])

    run = solve(study, POINT)

    first = next(
        n for n in range(1, 101) if study.forecast(POINT, TIMES[:n], {"T": truth[:n]}).stop
    )
    assert (run.status, run.forecast.times[0]) == ("stopped", TIMES[first - 1])
    assert np.abs(run.forecast.mean["T"] - truth[first - 1 :]).max() < 0.5


def test_solver_that_raises_is_recorded_as_failed(tmp_path):
    study = steer.Study.open(stored(tmp_path, TOY_STUDY, []))

    with pytest.raises(ZeroDivisionError), study.attach(POINT) as run:
        run.report(0, T=300)
        raise ZeroDivisionError

    (record,) = Store(tmp_path).records()
    assert record.status == "failed" and "ZeroDivisionError" in record.reason


def test_study_trains_by_itself_once_it_has_enough_runs(tmp_path):
    stored(tmp_path, TOY_STUDY, [])
    edit(tmp_path / "study.yaml", "automatic: false", "automatic: true")
    edit(tmp_path / "study.yaml", "risk: 5%", "risk: 10%, prior: false")
    study, models = steer.Study.open(tmp_path), ModelStore(tmp_path)

    for power in range(55, 100, 5):
        assert not models.folder.exists()
        assert solve(study, {"power": power, "rate": 0.4}).status == "completed"

    eventually(lambda: models.current(study.spec, 1) and not models.lease.held())
    assert solve(study, {"power": 72, "rate": 0.4}).status == "stopped"


def test_mask_is_stored_as_it_was_given(tmp_path):
    study, solid = steer.Study.open(stored(tmp_path, TOY_STUDY, [])), np.eye(4, 6)

    with study.attach(POINT, mask=solid) as run:
        solid[:] = 0  # the solver's own array
        for time in (0, 5, 10):
            run.report(time, T=np.full((4, 6), 300 + time))

    assert run.status == "completed"
    np.testing.assert_array_equal(Store(tmp_path).load(run.run).mask, np.eye(4, 6))


@pytest.mark.parametrize("mask", [np.full((4, 6), 0.5), True, "solid"])
def test_what_is_no_mask_is_refused_before_a_run_is_recorded(tmp_path, mask):
    study = steer.Study.open(stored(tmp_path, TOY_STUDY, []))
    with pytest.raises(steer.SteerError, match="true or 1 in solids"):
        study.attach(POINT, mask=mask)
    assert not Store(tmp_path).records()


@pytest.mark.parametrize(
    ("value", "cause"),
    [(np.ones((6, 4)), r"shape \(4, 6\), and the images T \(6, 4\)"), (300, "no quantity is one")],
)
def test_mask_that_fits_no_image_is_refused_at_the_first_row(tmp_path, value, cause):
    study = steer.Study.open(stored(tmp_path, TOY_STUDY, []))

    with (
        pytest.raises(steer.SteerError, match=cause),
        study.attach(POINT, mask=np.eye(4, 6)) as run,
    ):
        run.report(0, T=value)

    assert Store(tmp_path).load(run.run).mask is None


def test_bad_row_is_refused_at_the_start_but_never_ends_a_solver_later(toy):
    with steer.Study.open(toy).attach(POINT) as run:
        with pytest.raises(steer.SteerError, match=r"quantities of study\.yaml: T"):
            run.report(0, Temp=300)
        assert not run.report(0, T=300)
        assert not run.report(np.nan, T=300)
