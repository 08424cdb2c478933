"""The sequential test that pauses stopping when audits go wrong too often."""

from collections.abc import Sequence

import numpy as np

SIGNIFICANCE = 0.05
_ODDS_AGAINST = np.array([3.0, 8.0, 25.0])  # how much worse than stated the true odds may be


def rejection(wrong: Sequence[bool], risk: float) -> int | None:
    """The index of the audit at which the stated risk is rejected, if it is.

    The evidence is a likelihood ratio, mixed over higher risks and over the audit at which they
    set in, so that a long good record does not hide a late change. While the risk holds it is a
    supermartingale from 1, so by Ville's inequality it ever reaches 20 with probability 5% at
    most, however often it is looked at.
    """
    odds = _ODDS_AGAINST * risk / (1 - risk)
    higher = odds / (1 + odds)
    evidence = np.zeros(len(higher))
    for index, failed in enumerate(wrong):
        onset = 1 / ((index + 1) * (index + 2))
        evidence = (evidence + onset) * (higher / risk if failed else (1 - higher) / (1 - risk))
        if evidence.mean() + 1 / (index + 2) >= 1 / SIGNIFICANCE:
            return index
    return None
