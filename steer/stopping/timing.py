"""The parts of a run in which a stop would harm what the user's case goes on to compute."""

from collections.abc import Sequence

AVERAGED_SHARE = 0.5  # of its window, that a case's own time average gets at least


def after_averaging(start: float, end: float) -> float:
    """The earliest stop that leaves enough of an average with this window."""
    return start + AVERAGED_SHARE * (end - start)


def stage_obstacle(seen: Sequence[str], expected: Sequence[str]) -> str:
    """Why a run cannot be stopped yet, given the solvers that it has started and is to start."""
    if len(expected) < 2:
        return ""
    last = expected[-1]
    if seen and seen[-1] == last and seen.count(last) >= expected.count(last):
        return ""
    return (
        f"the command runs {', then '.join(expected)}, and only the last is stopped, "
        "since each continues from the one before"
    )
