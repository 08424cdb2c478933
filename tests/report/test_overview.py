import pytest

from steer.report import overview
from steer.study.record import Allocation
from tests.support import made_run


def bars(*runs):
    """Each run is its launch, its seconds, and more of its record."""
    records = [
        made_run(launch, {}, [0, 1], {}, core_seconds=seconds * more.get("cores", 1), **more).record
        for launch, seconds, more in runs
    ]
    drawn = overview.timeline(records)
    return [(bar.start, bar.length, bar.core, bar.cores) for bar in drawn.bars], drawn.cuts


def test_campaign_run_lies_on_its_own_cores_from_its_meshing_on():
    placed = {"cores": 3, "campaign": Allocation("", (0, 2, 3), 0), "prepared": 2.0}

    found, _ = bars((100, 10, {"campaign": Allocation("", (1,), 0)}), (105, 10, placed))

    assert found == [(0, 10, 1, 1), (3, 10, 0, 1), (3, 10, 2, 2)]


def test_other_runs_are_stacked_where_there_is_room():
    found, _ = bars((0, 10, {"cores": 2}), (1, 20, {}), (10, 5, {}), (11, 0, {"role": "imported"}))

    assert found == [(0, 10, 0, 2), (1, 20, 2, 1), (10, 5, 0, 1)]


def test_days_between_runs_are_cut_out():
    found, cuts = bars((0, 50, {}), (86_450, 50, {}))

    assert found[1][0] == 52 and cuts == [pytest.approx((50, 52, 86_400))]
