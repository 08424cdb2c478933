"""The decision at one checkpoint, with its reason."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steer.stopping.measures import Goal


@dataclass(frozen=True)
class Decision:
    stop: bool
    reason: str


def go_on(why: str) -> Decision:
    return Decision(False, f"continuing: {why}")


def needs_runs(missing: int) -> str:
    runs = "run" if missing == 1 else "runs"
    return f"needs {missing} more finished {runs} before it can stop one"


def decide(goals: Sequence[Goal], scores: Sequence[float], threshold: float) -> Decision:
    """Stop if each quantity's score, its expected error in tolerances, is below the threshold.

    The ± that users see is the expected error over the threshold, so that the rule reads as it
    acts: stop once ± is less than the tolerance.
    """
    worst = int(np.argmax(scores))  # the first NaN, if there is one
    if not np.isfinite(scores[worst]):
        return go_on(f"{goals[worst].name} cannot be forecast from these rows")
    spans = [
        f"{goal.name} ±{goal.amount(goal.tolerance * score / threshold)}"
        for goal, score in zip(goals, scores, strict=True)
    ]
    if scores[worst] >= threshold:
        return go_on(f"{spans[worst]}, needs {goals[worst].tolerance:.3g}")
    within = (f"{span}, within {g.tolerance:.3g}" for span, g in zip(spans, goals, strict=True))
    return Decision(True, "stopping: " + "; ".join(within))
