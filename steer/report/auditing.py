"""How the audits compare with the stated risk."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from steer.stopping.replay import Outcome
from steer.study.record import Record


@dataclass(frozen=True)
class Audits:
    """Shadow runs count too. A resumed run does not, as it was not picked by a coin."""

    risk: float
    runs: int
    stopped: int  # that would have been
    wrong: int
    low: float  # the 95% interval of the share of wrong stops
    high: float

    @classmethod
    def of(cls, records: Sequence[Record], risk: float) -> Self:
        checks = [record.audit for record in records if record.audit and record.role != "free"]
        stopped = sum(check.stop_at is not None for check in checks)
        wrong = sum(check.wrong for check in checks)
        interval = Outcome(len(checks), stopped, wrong, 0.0, ()).interval(len(checks))
        return cls(risk, len(checks), stopped, wrong, *interval)

    @property
    def share(self) -> float:
        return self.wrong / max(self.runs, 1)

    @property
    def standing(self) -> Literal["below", "open", "above"]:
        """Where the interval lies beside the risk."""
        if self.low > self.risk:
            return "above"
        return "below" if self.high <= self.risk else "open"
