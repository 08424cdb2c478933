"""The decision at one checkpoint, with its reason."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steer.stopping.measures import Quantity
from steer.stopping.tolerances import near_zero_advice

_JUST_OVER = 1.01  # so that no ratio is printed as 1


@dataclass(frozen=True)
class Decision:
    stop: bool
    reason: str


def go_on(why: str) -> Decision:
    return Decision(False, f"continuing: {why}")


def needs_runs(missing: int) -> str:
    runs = "run" if missing == 1 else "runs"
    return f"needs {missing} more finished {runs} before it can stop one"


def decide(quantities: Sequence[Quantity], scores: Sequence[float], threshold: float) -> Decision:
    """Stop if each quantity's score, its expected error in tolerances, is below the threshold."""
    worst = int(np.argmax(scores))  # the first NaN, if there is one
    quantity, score = quantities[worst], scores[worst]
    if not np.isfinite(score):
        return go_on(f"{quantity.name} cannot be forecast from these rows")
    if score >= threshold:
        why = (
            f"{quantity.name} is {max(score / threshold, _JUST_OVER):.3g} times too uncertain for "
            f"its tolerance of {quantity.amount(quantity.tolerance)}"
        )
        return go_on(". ".join(filter(None, [why, near_zero_advice(quantity)])))
    known = (
        f"{quantity.name} is known within ±{quantity.amount(quantity.tolerance)}"
        for quantity in quantities
    )
    return Decision(True, "stopping: " + "; ".join(known))
