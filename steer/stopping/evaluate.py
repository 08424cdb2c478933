"""The one way from a run to a decision to stop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from steer.stopping import guards
from steer.stopping.decision import Decision, Reason
from steer.stopping.forecast import CheckpointForecast
from steer.stopping.grid import Grid
from steer.stopping.problem import RunSoFar
from steer.stopping.rules import StopRule


def evaluate(rule: StopRule, run: RunSoFar, forecast: CheckpointForecast | None) -> Decision:
    """Whether `run` may stop now, on the forecast that was made at its latest checkpoint.

    Live runs, audits, replays, `study.forecast` and the benchmarks all decide here. Without a
    forecast it tells whether one is worth asking for: the reason is then NO_FORECAST.
    """
    held_back = rule.warm_up() or guards.of_run(run)
    if held_back:
        return held_back
    if forecast is None:
        return Decision(Reason.NO_FORECAST)
    decision = rule.decide(forecast)
    if not decision.stop:
        return decision
    return guards.of_forecast(run, forecast) or decision


@dataclass(frozen=True)
class AllowedStop:
    """A decision to stop, with the run as it was then and the forecast that allowed it."""

    run: RunSoFar
    forecast: CheckpointForecast
    decision: Decision


def first_stops(
    forecast: Callable[[Sequence[RunSoFar]], list[CheckpointForecast]],
    rule: StopRule,
    grid: Grid,
    runs: Sequence[RunSoFar],
) -> list[AllowedStop | None]:
    """Where each finished run would have been stopped. No forecast sees a later row."""
    runs = [replace(run, cache={}) for run in runs]
    waiting = {n: grid.checkpoint_rows(run.rows.times, run.end) for n, run in enumerate(runs)}
    stops: list[AllowedStop | None] = [None] * len(runs)
    while any(waiting.values()):
        now = {n: runs[n].after(rows.pop(0)) for n, rows in waiting.items() if rows}
        for (n, run), made in zip(now.items(), forecast(list(now.values())), strict=True):
            decision = evaluate(rule, run, made)
            if decision.stop:
                stops[n] = AllowedStop(run, made, decision)
                del waiting[n]
    return stops
