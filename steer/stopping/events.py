"""Finds what happens at the same time in a case's finished runs, such as a valve that opens.

A few runs show that it will happen in the next one too, but not how that one will answer it.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from steer.series import Array

_ORDER = 4  # of the differences, in which all that is smooth cancels
_BEFORE = 8  # values, that show how rough a curve was until then
_SUDDEN = 5.0  # times that roughness
_SMALLEST_JOLT = 1e-3  # tolerances
_MATTERS = 0.5  # tolerances, that a curve moves by from then on
_MOST_RUNS = 0.66  # the share that have it


def last_scheduled(runs: Array) -> int:
    """The index of a value just after the last such event; 0 if there is none.

    `runs` have the axes quantity, run, time. They are evenly spaced, and in tolerances.
    """
    jolts = np.abs(np.diff(runs, _ORDER))
    windows = sliding_window_view(jolts, _BEFORE + _ORDER, -1)
    before, at = windows[..., :_BEFORE].max(-1), windows[..., _BEFORE:].max(-1)
    backwards = runs[..., ::-1]
    still_moves = np.maximum.accumulate(backwards, -1) - np.minimum.accumulate(backwards, -1)
    matters = still_moves[..., ::-1][..., _BEFORE:][..., : at.shape[-1]] > _MATTERS
    sudden = matters & (at > _SUDDEN * before + _SMALLEST_JOLT)
    found = np.flatnonzero((sudden.mean(1) > _MOST_RUNS).any(0))
    return int(found[-1]) + _BEFORE + _ORDER + 1 if len(found) else 0
