"""A run as the user asked for it."""

from dataclasses import dataclass, field

from steer.series import Point
from steer.study.cases import Facts
from steer.study.record import Placing, Run


@dataclass(frozen=True)
class Request:
    point: Point
    shadow: bool = False
    server: str | None = None
    same_case: bool = False
    resume: Run | None = None
    command: tuple[str, ...] = ()
    facts: Facts = field(default_factory=dict)
    cores: int | None = None  # None leaves it to the command and study.yaml
    last_block: int | None = None  # by the solver's input, for want of a finished run
    wait: bool = False  # for the answer at each checkpoint
    prepared: float = 0.0  # seconds that its case took to make
    campaign: Placing | None = None
