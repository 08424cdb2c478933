"""A sampler hears of each finished run, although the study is not gone through each time."""

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from steer.campaign import plan as plans
from steer.study.record import Allocation
from tests.support import made_run, spec_of

SPEC = spec_of({"a": [0, 1]}, 2, {"T": {}})
WHOLE = made_run(0, {"a": 0.5}, [0, 1, 2], {"T": [1, 1, 1]}).record
ENDINGS = {
    "completed": {},
    "interrupted": {"status": "interrupted"},
    "failed late": {"status": "failed", "simulated_until": 1.0},
    "failed at once": {"status": "failed", "start": None, "simulated_until": None},
}


def launched(number, version="ours", case=1):
    campaign = Allocation(version, (0,), 1) if version else None
    return replace(WHOLE, run=str(number), launched=float(number), campaign=campaign, case=case)


RUNS = st.tuples(
    st.sampled_from(["ours"] * 6 + ["another", None]),
    st.integers(1, 2),
    st.sampled_from([*ENDINGS, *["failed at once"] * 4]),
    st.integers(0, 4),  # turns until it ends
)


@given(st.lists(RUNS, max_size=30))
def test_runs_listed_bit_by_bit_are_those_that_the_whole_study_gives(runs):
    news, records = plans.NewlyFinished(SPEC, plans.Plan(), {"ours"}), {}
    heard, expected = set(), set()
    for turn in range(len(runs) + 4):
        for number, (version, case, ending, turns) in enumerate(runs[: turn + 1]):
            fields = ENDINGS[ending] if turn >= number + turns else {"status": "running"}
            records[str(number)] = replace(launched(number, version, case), **fields)
        whole = plans.finished(SPEC, plans.Plan(), list(records.values()), {"ours"})
        listed = news.next(records)()
        heard |= {record.run for record in listed.runs}
        expected |= {record.run for record in whole}

        assert heard == expected
        assert not listed.are_all or listed.runs == whole


def test_runs_that_were_listed_are_not_gone_through_again():
    news = plans.NewlyFinished(SPEC, plans.Plan(), {"ours"})
    records = {str(number): launched(number) for number in range(100)}
    assert len(news.next(records)().runs) == 100

    records["100"] = launched(100)

    assert [record.run for record in news.next(records)().runs] == ["99", "100"]


def test_points_outside_a_range_are_pointed_out_before_any_run(tmp_path, caplog):
    (tmp_path / "points.csv").write_text("a\n0.5\n13\n21\n")

    assert len(plans.read_points(SPEC, tmp_path / "points.csv")) == 3
    assert "a is outside its range in study.yaml in 2 of the rows, such as 13" in caplog.text
