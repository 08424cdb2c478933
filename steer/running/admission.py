"""Whether a run may be stopped, settled at its launch and before any of its rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from steer.forecasting.history import History
from steer.forecasting.model_store import ModelRef
from steer.forecasting.prior import context
from steer.forecasting.prior.context import KnownRunRef, Lenders
from steer.running.request import RunRequest
from steer.stopping import rules
from steer.stopping.decision import Decision, Reason
from steer.stopping.evaluate import evaluate
from steer.stopping.problem import Problem
from steer.stopping.rules import Experience, StopRule
from steer.stopping.rules.prior import PriorRule
from steer.study import cases
from steer.study.record import Record, Role
from steer.study.spec import Spec


@dataclass(frozen=True)
class Admission:
    """A new run's role and case, and all that it needs to know of that case's finished runs."""

    role: Role
    why: Decision | None  # it goes to the end; None for a run that may be stopped
    case: int
    same_as: int | None
    model: str | None  # the one to ask for forecasts; else the prior makes them
    known: tuple[KnownRunRef, ...]  # the finished runs to show the prior
    problem: Problem  # that model's, or else as study.yaml states it
    experience: Experience

    last_block: int | None  # in which the finished runs ended
    stages: tuple[str, ...]  # the solvers that they ran in turn
    steady_ends: tuple[float, ...]  # where the nearest steady ones ended

    # To tell the user.
    left_out: int  # earlier runs that are of no use to this one
    interrupted: tuple[str, ...]  # runs that count as wrongly forecast
    goes_past_the_end: bool  # finished runs go well past time.end

    audits_skip: bool = False  # were it no audit, its campaign might have skipped it

    @property
    def rule(self) -> StopRule:
        return rules.choose(self.experience)


def admit(
    spec: Spec,
    records: Sequence[Record],
    review: Callable[[int], History],
    model_of: Callable[[int], ModelRef | None],
    borrowed: Lenders,
    request: RunRequest,
    coin: float,
) -> Admission:
    """`records` tell the cases apart. `review` and `model_of` give a case's history and model.

    `borrowed` are the cases of the studies that `borrow` names. `coin` is random, from 0 to 1.
    """
    placed = cases.place(records, request.fingerprint, request.point)
    case, same_as = placed.case, placed.same_as
    change, unexplained = placed.change, placed.unexplained
    if request.same_case:
        change = unexplained = ""
        joined = _case_to_join(records, case, review)
        if joined:
            same_as = case if case in cases.by_case(records) else None
            case = joined
    history, model = review(case), model_of(case)
    rule, run = history.rule(model), spec.new_run(request.point, history.start)

    role: Role
    why: Decision | None
    at_launch = evaluate(rule, run, None)
    if at_launch.reason is Reason.NO_FORECAST:
        drawn = coin < rule.audit_rate(beside_pruning=request.has_goal)
        role, why = _role(history, request, unexplained, drawn)
    else:
        role, why = "history", replace(at_launch, change=change)

    name, problem = None, history.problem(request.point)
    known: tuple[KnownRunRef, ...] = ()
    if model and role != "history" and not isinstance(rule, PriorRule):
        name, problem = model.name, model.metadata.problem
    elif rule.experience.prior:
        lenders = [*context.other_cases(records, case, review), *borrowed]
        known = context.nearest(problem, request.point, run.end, history, lenders)
    return Admission(
        role,
        why,
        case,
        same_as,
        name,
        known,
        problem,
        rule.experience,
        history.last_block,
        history.stages,
        history.steady_ends(request.point),
        history.left_out,
        tuple(sorted(history.interrupted)),
        history.goes_past_the_end,
    )


def _role(
    history: History, request: RunRequest, unexplained: str, drawn: bool
) -> tuple[Role, Decision | None]:
    """Of a run that the stop rule is ready for."""
    if request.shadow:
        return "shadow", Decision(Reason.SHADOW)
    stop = request.stop
    if stop.how in history.unheeded:
        figures = {"how": stop.how, "run": history.unheeded[stop.how]}
        return "history", Decision(Reason.STOP_WAS_UNHEEDED, figures)
    if stop.refusal:
        return "history", Decision(Reason.NO_CLEAN_STOP, {"why": stop.refusal})
    if unexplained:
        return "audit", Decision(Reason.MAY_BE_ANOTHER_CASE, {"difference": unexplained})
    interrupted = history.interrupted_at(request.point)
    if interrupted:
        return "audit", Decision(Reason.REPLACES_INTERRUPTED, {"run": interrupted})
    if drawn:
        return "audit", Decision(Reason.AUDIT)
    return "free", None


def _case_to_join(
    records: Sequence[Record], placed: int, review: Callable[[int], History]
) -> int | None:
    """What --same-case means: the other case that ran last.

    A case that has its own history, or has been joined already, stays as it is, so that repeating
    the option never joins one case after another.
    """
    groups = cases.by_case(records)
    was_joined = any(record.same_case for record in groups.get(placed, ()))
    if was_joined or not review(placed).runs_lacking:
        return None
    return next((case for case in groups if case != placed and review(case).usable), None)
