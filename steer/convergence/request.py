"""What the user asks of a convergence study."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace
from pydantic import ValidationError

from steer.convergence.result import Outcome, Result
from steer.convergence.richardson import HIGHEST_ORDER, LOWEST_ORDER
from steer.convergence.steps import Step
from steer.errors import SteerError
from steer.study.spec import Tolerance, number

EVERY = ""  # in place of a quantity's name


@dataclass(frozen=True)
class Request:
    over: tuple[Step, ...] = (Step("dx"),)
    orders: tuple[float, ...] = ()  # that the schemes should have, for each step
    quantities: tuple[str, ...] = ()  # none for all
    targets: Mapping[str, Tolerance] = field(default_factory=dict)
    settings: Mapping[str, str] = field(default_factory=dict)
    ratio: float = 2.0
    cores: int | None = None

    def __post_init__(self) -> None:
        if len(self.orders) not in (0, len(self.over)):
            names = ",".join(self.names)
            raise SteerError(f"--order needs one number for each of {names}, with decimal points")
        if not 1.1 <= self.ratio <= 10:
            raise SteerError(f"--ratio {self.ratio:g}: write one from 1.1 to 10; 2 is usual")

    @property
    def names(self) -> list[str]:
        return [step.name for step in self.over]

    @property
    def formal(self) -> Sequence[float | None]:
        return self.orders or [None] * len(self.over)

    def among(self, quantities: Collection[str], source: object) -> list[str]:
        """Those of the source's quantities that are wanted."""
        wanted = list(dict.fromkeys(self.quantities or quantities))
        unknown = [name for name in wanted if name not in quantities]
        if unknown := unknown or [name for name in self.targets if name not in (EVERY, *wanted)]:
            known = ", ".join(quantities)
            raise SteerError(f"{source}: no quantity {unknown[0]!r} is studied; use one of {known}")
        return wanted

    def with_targets(self, result: Result) -> Result:
        quantities = {
            name: _against(outcome, self.targets.get(name, self.targets.get(EVERY)))
            for name, outcome in result.quantities.items()
        }
        met = all(outcome.target_met is not False for outcome in quantities.values())
        return replace(result, quantities=quantities, target_met=met if self.targets else None)


def _against(outcome: Outcome, target: Tolerance | None) -> Outcome:
    if target is None:
        return outcome
    if outcome.limit is None or outcome.uncertainty is None:
        return replace(outcome, target_met=outcome.kind == "converged")
    amount = target.size * (abs(outcome.limit) if target.relative else 1.0)
    return replace(outcome, target=amount, target_met=outcome.uncertainty <= amount)


def stated_orders(text: str | None) -> tuple[float, ...]:
    """From the option --order."""
    orders = tuple(number(part) or math.nan for part in text.split(",")) if text else ()
    if not all(LOWEST_ORDER <= order <= HIGHEST_ORDER for order in orders):
        raise SteerError(f"--order {text}: write the scheme's order, like 2, or 2,1 for two steps")
    return orders


def stated_targets(texts: Sequence[str]) -> dict[str, Tolerance]:
    """From --target options, which are written like tolerances."""
    targets = {}
    for text in texts:
        name, _, amount = (part.strip() for part in text.rpartition("="))
        if name in targets:
            raise SteerError(f"--target {text}: {name or 'a target'} is given twice; keep one")
        try:
            targets[name] = Tolerance.model_validate(amount)
        except ValidationError:
            raise SteerError(
                f"--target {text}: write a share of the limit like 0.1%, or an amount in the "
                "quantity's unit like 1e-4; NAME=0.1% is for one quantity"
            ) from None
    return targets
