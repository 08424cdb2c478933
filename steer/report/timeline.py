"""Which cores each run had, and when."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from msgspec import Struct

from steer.series import Array
from steer.study.record import Record

_LONGEST_IDLE = 0.1  # of the time in which anything ran; a longer wait is cut to a fifth of this


class Bar(Struct, array_like=True):
    run: int  # its place among the records
    start: float  # seconds along the axis
    length: float
    core: int  # the first
    cores: int


class Timeline(Struct):
    bars: list[Bar]
    cuts: list[tuple[float, float, float]]  # from and to along the axis, and the seconds cut there
    campaign_cores: int  # runs that had no known cores are stacked above these


def of(records: Sequence[Record]) -> Timeline:
    """Imported runs have no times. A resumed run is drawn in one piece, from its launch."""
    timed = [(n, record) for n, record in enumerate(records) if record.core_seconds > 0]
    timed.sort(key=lambda pair: _start(pair[1]))
    starts = np.array([_start(record) for _, record in timed])
    lengths = np.array([record.core_seconds / record.cores for _, record in timed])
    places, cuts = _without_waits(starts, lengths)
    known = max((max(_slots(record), default=-1) + 1 for _, record in timed), default=0)
    free_at: list[float] = []
    bars = []
    for (number, record), start, length in zip(timed, places, lengths.tolist(), strict=True):
        slots = _slots(record) or [known + n for n in _take(free_at, record.cores, start, length)]
        for _, block in groupby(enumerate(sorted(slots)), lambda pair: pair[1] - pair[0]):
            cores = [slot for _, slot in block]
            bars.append(Bar(number, round(start, 3), round(length, 3), cores[0], len(cores)))
    return Timeline(bars, cuts, known)


def _start(record: Record) -> float:
    return record.launched - record.prepared


def _slots(record: Record) -> Sequence[int]:
    """A resumed run did not have its campaign's cores for all its time."""
    return record.campaign.slots if record.campaign and not record.resumed else ()


def _take(free_at: list[float], cores: int, start: float, length: float) -> list[int]:
    """The lowest lanes that are free, and new ones if those are too few."""
    lanes = [lane for lane, time in enumerate(free_at) if time <= start][:cores]
    lanes += range(len(free_at), len(free_at) + cores - len(lanes))
    for lane in lanes:
        free_at[lane : lane + 1] = [start + length]
    return lanes


def _without_waits(
    starts: Array, lengths: Array
) -> tuple[list[float], list[tuple[float, float, float]]]:
    """Runs that are launched by hand may be days apart."""
    if not len(starts):
        return [], []
    busy_until = np.maximum.accumulate(starts + lengths)
    waits = np.maximum(starts - np.append(starts[0], busy_until[:-1]), 0)
    longest = _LONGEST_IDLE * (busy_until[-1] - starts[0] - waits.sum())
    cut, kept = waits > longest, longest / 5
    moved = starts - starts[0] - np.cumsum(np.where(cut, waits - kept, 0))
    ends = zip(moved[cut].tolist(), waits[cut].tolist(), strict=True)
    return moved.tolist(), [(float(end - kept), end, wait) for end, wait in ends]
