"""The earliest stop that a case's own averages allow."""

import math

import pytest

from adapters import Adapter, Average, Launch
from steer.running.request import CaseTiming


@pytest.mark.parametrize(
    ("window", "axis", "end", "earliest"),
    [
        ((None, None), None, 100, 50),
        ((60, None), None, 100, 80),
        ((20, 40), "Time", 100, 30),
        ((60, 900), None, 100, 80),
        ((200, None), None, 100, 0),
        ((math.inf, None), None, 100, 100),
        ((60, None), "Step", 5000, 4000),
    ],
)
def test_average_gets_half_of_its_window(tmp_path, window, axis, end, earliest):
    class Averaging(Adapter):
        def averages(self, launch):
            return (Average("UMean", *window),)

        def end(self, launch):
            return 100

    timing = CaseTiming.of(Averaging(), Launch(tmp_path, ("solver",)), axis, end)

    assert timing.earliest_stop(0, end)[0] == earliest
