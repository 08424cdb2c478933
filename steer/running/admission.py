"""Whether a run may be stopped, settled at its launch and before any of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from steer.learning import history as histories
from steer.learning.history import History
from steer.learning.shelf import Published
from steer.series import Point
from steer.stopping.decision import needs_runs
from steer.study import cases, points
from steer.study.record import Record, Role
from steer.study.spec import Spec


@dataclass(frozen=True)
class Admission:
    role: Role
    why: str  # it goes to the end; empty for a free run
    model: Published | None  # to consult
    history: History
    same_as: int | None = None


def obstacle(spec: Spec, history: History, model: Published | None, point: Point) -> str:
    """Why a run at this point cannot be stopped, whatever its rows."""
    return standing_obstacle(history, model) or points.outside(spec, point)


def standing_obstacle(history: History, model: Published | None) -> str:
    """Why no run of this history's case can be stopped."""
    paused = history.pause
    if paused and (history.missing or not model or model.card.calibrated_since != paused.at):
        return paused.reason
    card = model.card if model else None
    if not (
        card and card.can_stop and card.case == history.case and history.underlies(card.launches)
    ):
        if history.missing:
            return f"the study {needs_runs(history.missing)}"
        return "the study has enough runs, but no model of them yet; `steer train` makes one now"
    return ""


def admit(
    spec: Spec,
    records: Sequence[Record],
    model: Published | None,
    point: Point,
    facts: cases.Facts,
    *,
    shadow: bool,
    same_case: bool,
    coin: float,
) -> Admission:
    """`coin` is uniform between 0 and 1."""
    placed = cases.place(records, facts, point)
    case, same_as = placed.case, None
    if same_case and (main := model.card.case if model else histories.review(spec, records).case):
        case, same_as = main, case if case != main and case in cases.by_case(records) else None
    history = histories.review_case(spec, records, case)
    why = obstacle(spec, history, model, point)
    if why and placed.change and not same_case:
        why = (
            f"the case has changed ({placed.change}), so {why}. If that does not bear on the "
            "results, launch the next run with --same-case"
        )
    if why:
        return Admission("history", why, None, history, same_as)
    if shadow:
        return Admission("shadow", "--shadow only says when it would stop", model, history, same_as)
    if coin < spec.stopping.audit:
        why = "it was drawn as an audit, to check the forecasts"
        return Admission("audit", why, model, history, same_as)
    return Admission("free", "", model, history, same_as)
