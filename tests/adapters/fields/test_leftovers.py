"""Which frames in a folder are an earlier run's, by their dates."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.fields.leftovers import leftover_times

HOUR = 3600


@pytest.mark.parametrize(
    ("dates", "left"),
    [
        pytest.param({1: 0, 2: HOUR, 3: 2 * HOUR}, set(), id="one slow run"),
        pytest.param({1: HOUR, 2: HOUR + 1, 3: 2, 4: 3}, {3, 4}, id="a shorter run"),
        pytest.param({1: 0, 2: HOUR, 3: 2, 4: HOUR + 1}, {1, 3}, id="a run with fewer frames"),
        pytest.param({1: 0, 2: 1, 3: HOUR, 4: 3}, {4}, id="a restart from 2"),
        pytest.param({}, set(), id="no frames"),
    ],
)
def test_frame_that_is_older_than_one_before_it_is_another_runs(dates, left):
    assert leftover_times(dates) == left


@given(st.permutations(range(0, 200, 10)))
def test_slow_copy_that_lost_its_dates_has_no_leftovers(dates):
    assert leftover_times(dict(enumerate(dates))) == set()
