"""The rules that decide whether a forecast is good enough to stop on. A new one is listed here."""

from steer.stopping.rules.base import Experience, StopRule
from steer.stopping.rules.calibrated import CalibratedRule

__all__ = ["RULES", "Experience", "StopRule", "choose"]

# In order of preference.
RULES: tuple[type[StopRule], ...] = (CalibratedRule,)


def choose(experience: Experience) -> StopRule:
    """The first rule that is ready to stop runs, or else the one that lacks the fewest."""
    rules = [rule(experience) for rule in RULES]
    ready = (rule for rule in rules if not rule.warm_up())
    return next(ready, min(rules, key=lambda rule: rule.runs_lacking()))
