import numpy as np
import pytest

from steer.report import thinning
from tests.report import studies


def test_thinned_curve_keeps_its_ends_spikes_and_gaps():
    times = np.linspace(0, 1, 100_001)
    values = 100 * times
    values[[20_011, 70_003]] += [3, -3]  # neither is the curve's highest or lowest
    values[50_007] = np.nan

    kept = thinning.rows_to_keep(times, values, 60)

    assert {0, 20_011, 50_007, 70_003, 100_000} <= set(kept) and len(kept) < 70


def test_thinned_audit_keeps_the_miss_that_it_was_judged_by():
    values = studies.warming(60, np.linspace(0, 10, 5001))
    run = studies.run_of(1, {"T": values}, stop=3.0, bias=0.0, role="audit")
    run.rows.values["T"][3333] += 0.7

    miss = thinning.curves_of(run, "T", 0.5, 40).miss

    assert max(miss.values) == pytest.approx(0.7) and len(miss.values) < 30


@pytest.mark.parametrize(
    ("values", "tolerance", "step"),
    [
        (101_325 + np.linspace(0, 1e-3, 7), None, 1e-3 / 5000),
        (np.array([0, 1e6, 1e6 + 0.012345]), 0.01, 1e-4),
        (np.array([1.0, 1.234567e-9]), None, np.array([1e-4, 1e-13])),
    ],
)
def test_rounding_hides_nothing_that_the_range_or_the_tolerance_shows(values, tolerance, step):
    assert (np.abs(thinning.rounded(values, tolerance) - values) <= step).all()
