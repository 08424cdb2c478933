"""The rules that decide whether a forecast is good enough to stop on. A new one is listed here."""

from steer.stopping.rules.base import Experience, StopRule
from steer.stopping.rules.calibrated import CalibratedRule
from steer.stopping.rules.prior import PriorRule

__all__ = ["RULES", "Experience", "StopRule", "choose"]

# Of two that are equally good, the first is used.
RULES: tuple[type[StopRule], ...] = (CalibratedRule, PriorRule)


def choose(experience: Experience) -> StopRule:
    """The ready rule that saves most, or else the one that lacks the fewest runs."""
    rules = [rule(experience) for rule in RULES]
    ready = [rule for rule in rules if not rule.warm_up()]
    if ready:
        return max(ready, key=lambda rule: rule.expected_saving())
    return min(rules, key=lambda rule: rule.runs_lacking())
