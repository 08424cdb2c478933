"""What would save more, the most pressing first."""

from collections.abc import Iterator
from dataclasses import dataclass

from steer.forecasting.history import History
from steer.report.replaying import Replay
from steer.study.totals import Totals, span

_WORTH_SAYING = 0.05  # share of the simulated time, or of the core time


@dataclass(frozen=True)
class Advice:
    title: str
    text: str


def of(obstacle: str, history: History, replay: Replay | None, totals: Totals) -> list[Advice]:
    found = [*_unblocking(obstacle, history), *(_tuning(replay) if replay else ())]
    if totals.wasted > _WORTH_SAYING * totals.spent:
        text = (
            f"Failed and interrupted runs took {totals.wasted / totals.spent:.0%} of the core time "
            f"({span(totals.wasted)}). The map shows where they lie."
        )
        found.append(Advice("Fewer failures", text))
    return found


def _unblocking(obstacle: str, history: History) -> Iterator[Advice]:
    if obstacle:
        runs = f"{history.missing} more finished run{'s' * (history.missing != 1)}"
        yield Advice(runs if history.missing else "A model", f"No run is stopped now: {obstacle}.")


def _tuning(replay: Replay) -> Iterator[Advice]:
    for brake in replay.brakes:
        if brake.noise > (quantity := brake.quantity).tolerance:
            yield Advice(
                f"A tolerance above the noise of {quantity.name}",
                f"The runs scatter by about {quantity.amount(brake.noise)} from row to row, so no "
                f"forecast can meet {quantity.amount(quantity.tolerance)}. Widen it, or use "
                "`measure: average`.",
            )
            return
    if replay.too_few:
        if replay.card.can_stop:
            yield Advice("More runs", "The model has the fewest runs that it can stop any with.")
        return
    gains = _wider(replay), _more_runs(replay)  # the first is measured, the second only a limit
    worthwhile = [advice for gain, advice in gains if gain >= _WORTH_SAYING]
    yield from worthwhile or [gains[0][1]]


def _wider(replay: Replay) -> tuple[float, Advice]:
    first, *others = replay.brakes
    quantity, now, then = first.quantity, replay.steer.saved, replay.doubled.saved
    beside = (
        f", and the next, {others[0].quantity.name}, at {others[0].ready:.0%}" if others else ""
    )
    text = (
        f"Its forecast comes within {quantity.amount(quantity.tolerance)} at "
        f"{first.ready:.0%} of a run, on average{beside}. "
        f"With {'every' if others else 'the'} tolerance doubled, the replay "
        f"saves {then:.0%} in place of {now:.0%}."
    )
    return then - now, Advice(f"A wider tolerance for {quantity.name}", text)


def _more_runs(replay: Replay) -> tuple[float, Advice]:
    text = (
        f"With hindsight, these forecasts could save {replay.hindsight:.0%}. Calibrated on "
        f"{replay.steer.runs} runs, steer trusts them for {replay.steer.saved:.0%}. "
        "More finished runs tend to narrow the gap."
    )
    return replay.hindsight - replay.steer.saved, Advice("More runs", text)
