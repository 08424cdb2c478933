"""What a study has cost and saved, with everything counted."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from steer.study.record import Record


@dataclass(frozen=True)
class Totals:
    """All but `saved` in core seconds."""

    saved: float  # the share of simulated time, over all runs that have ended
    warm_up: float  # runs launched while none could be stopped
    audits: float  # and shadow runs
    stoppable: float
    wasted: float  # failed and interrupted runs
    training: float
    avoided: float  # what the rest of the stopped runs would have cost, at their pace so far

    @classmethod
    def of(cls, records: Iterable[Record], training: float) -> Self:
        spent = dict.fromkeys(("warm_up", "audits", "stoppable", "wasted"), 0.0)
        shares, avoided = [], 0.0
        for record in records:
            spent[_account(record)] += record.core_seconds
            if record.status != "running":
                shares.append(record.saved)
            solving = record.core_seconds - record.cores * record.prepared
            avoided += solving * record.saved / (1 - record.saved) if record.saved < 1 else 0.0
        return cls(sum(shares) / max(len(shares), 1), **spent, training=training, avoided=avoided)

    @property
    def spent(self) -> float:
        return self.warm_up + self.audits + self.stoppable + self.wasted + self.training

    @property
    def net(self) -> float:
        """Beside running every run to its end without steer."""
        return self.avoided - self.training

    def phrase(self) -> str:
        parts = {
            "warm-up": self.warm_up,
            "audits": self.audits,
            "runs that could be stopped": self.stoppable,
            "failed or interrupted": self.wasted,
            "training": self.training,
        }
        listed = ", ".join(f"{name} {span(seconds)}" for name, seconds in parts.items() if seconds)
        whole = self.spent + self.net
        result = f"saved {span(self.net)} ({self.net / (whole or 1):.0%})"
        result = result if self.net > 0 else "has yet to save any"
        return f"Core time: {span(self.spent)} ({listed}). Net of training, steer {result}."


def _account(record: Record) -> str:
    if record.status in ("failed", "interrupted"):
        return "wasted"
    return {"free": "stoppable", "audit": "audits", "shadow": "audits"}.get(record.role, "warm_up")


def span(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.{int(seconds < 10)}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
