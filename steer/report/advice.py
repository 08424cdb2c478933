"""What would save more, the most pressing first."""

from dataclasses import dataclass

from steer.report.replaying import ReplayFigures
from steer.running.readiness import Readiness
from steer.study.totals import Totals, span

_WORTH_SAYING = 0.05  # share of the simulated time, or of the core time


@dataclass(frozen=True)
class Advice:
    """One thing that the user could change, and what it would gain."""

    title: str
    text: str


def of(readiness: Readiness, replay: ReplayFigures | None, totals: Totals) -> list[Advice]:
    found = []
    if readiness.warm_up:
        lacking = readiness.runs_lacking
        runs = f"{lacking} more finished {'run' if lacking == 1 else 'runs'}"
        found.append(Advice(runs if lacking else "A model", readiness.sentence))
    if replay:
        found += _from_the_replay(replay)
    if totals.wasted > _WORTH_SAYING * totals.spent:
        text = (
            f"Failed and interrupted runs took {totals.wasted / totals.spent:.0%} of the core time "
            f"({span(totals.wasted)}). The map shows where they lie."
        )
        found.append(Advice("Fewer failures", text))
    return found


def _from_the_replay(replay: ReplayFigures) -> list[Advice]:
    for limiting in replay.limiting:
        quantity = limiting.quantity
        if limiting.noise > quantity.tolerance:
            text = (
                f"The runs scatter by about {quantity.amount(limiting.noise)} from row to row, so "
                f"no forecast can meet {quantity.amount(quantity.tolerance)}. Widen it, or use "
                "`measure: average`."
            )
            return [Advice(f"A tolerance above the noise of {quantity.name}", text)]
    if not replay.model.calibration.is_enough:
        return []
    gains = _wider(replay), _more_runs(replay)  # the first is measured, the second only a limit
    worthwhile = [advice for gain, advice in gains if gain >= _WORTH_SAYING]
    return worthwhile or [gains[0][1]]


def _wider(figures: ReplayFigures) -> tuple[float, Advice]:
    first, *others = figures.limiting
    quantity, replay = first.quantity, figures.model.replay
    now, then = replay.steer.saved, replay.with_tolerances_times(2).saved
    beside = (
        f", and the next, {others[0].quantity.name}, at {others[0].ready:.0%}" if others else ""
    )
    text = (
        f"Its forecast comes within {quantity.amount(quantity.tolerance)} at {first.ready:.0%} of "
        f"a run, on average{beside}. With {'every' if others else 'the'} tolerance doubled, the "
        f"replay saves {then:.0%} in place of {now:.0%}."
    )
    return then - now, Advice(f"A wider tolerance for {quantity.name}", text)


def _more_runs(figures: ReplayFigures) -> tuple[float, Advice]:
    outcome = figures.model.replay.steer
    text = (
        f"With hindsight, these forecasts could save {figures.hindsight:.0%}. Calibrated on "
        f"{outcome.runs} runs, steer trusts them for {outcome.saved:.0%}. "
        "More finished runs tend to narrow the gap."
    )
    return figures.hindsight - outcome.saved, Advice("More runs", text)
