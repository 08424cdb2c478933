"""Whether a run may be stopped, settled at its launch and before any of its rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from steer.forecasting import history as histories
from steer.forecasting.history import History
from steer.forecasting.model_store import ModelRef
from steer.running.request import RunRequest
from steer.series import Point
from steer.stopping.decision import needs_runs
from steer.study import cases, points
from steer.study.record import Record, Role
from steer.study.spec import Spec


@dataclass(frozen=True)
class Admission:
    """A new run's role and case, and what it needs to know of that case's finished runs."""

    role: Role
    why: str  # it goes to the end; empty for a free run
    model: ModelRef | None  # to consult
    case: int
    same_as: int | None
    block: int | None  # in which the case's finished runs ended
    left_out: int
    overshoot: bool  # finished runs go well past time.end
    stages: tuple[str, ...]  # the solvers that its finished runs ran in turn
    steady_ends: tuple[float, ...]  # where its steady runs ended
    ranges: dict[str, float]  # of each quantity over its finished runs


def obstacle(spec: Spec, history: History, model: ModelRef | None, point: Point) -> str:
    """Why a run at this point cannot be stopped, whatever its rows."""
    return standing_obstacle(history, model) or points.outside(spec, point)


def standing_obstacle(history: History, model: ModelRef | None) -> str:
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
    model_of: Callable[[int], ModelRef | None],
    request: RunRequest,
    coin: float,
) -> Admission:
    """`records` tell the cases apart. `review` and `model_of` give a case's history and model.

    `coin` is from 0 to 1.
    """
    placed = cases.place(records, request.fingerprint, request.point)
    case, same_as = placed.case, placed.same_as
    if request.same_case and (joined := _case_to_join(records, case, review)):
        case, same_as = joined, case if case in cases.by_case(records) else None
    history, model = review(case), model_of(case)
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
    elif why := _stop_obstacle(history, request):
        role, model = "history", None
    elif placed.unexplained and not request.same_case:
        role = "audit"
        why = (
            f"{placed.unexplained} for the first time. The next run will show whether that follows "
            "from the parameters, or is another case"
        )
    elif earlier := history.cut_off_at(request.point):
        role, why = "audit", f"it takes the place of {earlier}, which was interrupted"
    elif coin < spec.stopping.audit:
        role, why = "audit", "it was drawn as an audit, to check the forecasts"
    return Admission(
        role,
        why,
        model,
        case,
        same_as,
        history.block,
        history.left_out,
        histories.overshoot(spec, history),
        history.stages,
        history.steady_ends,
        {quantity.name: quantity.range for quantity in model.card.quantities}
        if model
        else history.ranges(spec),
    )


def _case_to_join(
    records: Sequence[Record], placed: int, review: Callable[[int], History]
) -> int | None:
    """What --same-case means: the other case that ran last.

    A case that has its own history, or has been joined already, stays as it is, so that repeating
    the option never joins one case after another.
    """
    groups = cases.by_case(records)
    if any(record.same_case for record in groups.get(placed, ())) or not review(placed).missing:
        return None
    return next((case for case in groups if case != placed and review(case).usable), None)


def _stop_obstacle(history: History, request: RunRequest) -> str:
    """Why the solver cannot be stopped cleanly."""
    stop = request.stop
    deaf = (record.run for record in history.usable if stop.how and record.unheeded == stop.how)
    if earlier := next(deaf, None):
        return (
            f"{stop.how} did not stop the solver of {earlier}. Name a way that does as "
            "solver.stop in study.yaml"
        )
    return stop.refusal
