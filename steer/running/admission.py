"""Whether a run may be stopped, settled at its launch and before any of its rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from steer.learning import history as histories
from steer.learning.history import History
from steer.learning.shelf import Published
from steer.running.request import Request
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
    case: int
    same_as: int | None
    block: int | None  # in which the case's finished runs ended
    left_out: int
    overshoot: bool  # finished runs go well past time.end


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
    review: Callable[[int], History],
    model: Published | None,
    request: Request,
    coin: float,
) -> Admission:
    """`records` tell the cases apart, and `review` gives one's history. `coin` is from 0 to 1."""
    placed = cases.place(records, request.facts, request.point)
    case, same_as = placed.case, None
    if request.same_case:
        main = model.card.case if model else histories.review(spec, records).case
        case, same_as = main, case if case != main and case in cases.by_case(records) else None
    history = review(case)
    role: Role = "free"
    if why := obstacle(spec, history, model, request.point):
        role, model = "history", None
        if placed.change and not request.same_case:
            why = (
                f"the case has changed ({placed.change}), so {why}. If that does not bear on the "
                "results, launch the next run with --same-case"
            )
    elif request.shadow:
        role, why = "shadow", "it is a shadow run, which only says when it would stop"
    elif coin < spec.stopping.audit:
        role, why = "audit", "it was drawn as an audit, to check the forecasts"
    known = history.block, history.left_out, histories.overshoot(spec, history)
    return Admission(role, why, model, case, same_as, *known)
