import pytest

from steer.stopping.timing import stage_obstacle


@pytest.mark.parametrize(
    ("seen", "expected", "may_stop"),
    [
        ("", "a", True),
        ("a", "ab", False),
        ("ab", "ab", True),
        ("b", "ab", True),
        ("a", "aa", False),
        ("aa", "aa", True),
        ("a", "aba", False),
        ("", "ab", False),
    ],
)
def test_only_the_last_stage_may_be_stopped(seen, expected, may_stop):
    assert (not stage_obstacle(tuple(seen), tuple(expected))) == may_stop
