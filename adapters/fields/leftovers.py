"""Tells by their dates which frames in a folder are left from an earlier run there."""

from collections.abc import Mapping

import numpy as np

# Between two runs. A copy that does not keep the dates has them in any order, with no such pause.
PAUSE_SECONDS = 30


def leftover_times(dates: Mapping[float, float]) -> set[float]:
    """`dates` says when the frame of each time was written, in seconds.

    A run writes its frames in order, so one that is older than a frame before it is another run's.
    Older frames at the start are kept, since a restart goes on from them, unless the other run's
    frames also lie between this run's.
    """
    times = np.array(sorted(dates), float)
    written = np.array([dates[time] for time in times], float)
    in_turn = np.sort(written)
    after_pauses = in_turn[1:][np.diff(in_turn) > PAUSE_SECONDS]
    pauses_before = np.searchsorted(after_pauses, written, "right")
    is_left = pauses_before < np.maximum.accumulate(pauses_before)
    last_kept = times[~is_left].max(initial=-np.inf)
    lies_between = is_left & (times < last_kept)
    is_left |= written <= written[lies_between].max(initial=-np.inf)
    return set(times[is_left].tolist())
