"""What steer says at a run's launch and end."""

import logging
from collections.abc import Sequence

from steer.forecasting.history import History
from steer.forecasting.metadata import ModelMetadata
from steer.running import result
from steer.running.admission import Admission
from steer.stopping.decision import needs_runs
from steer.stopping.measures import Quantity
from steer.stopping.tolerances import near_zero_advice
from steer.study.record import Record, Run

_MOST_NAMES = 5

log = logging.getLogger("steer")


def launched(run: str, admitted: Admission) -> None:
    if admitted.why:
        log.info("%s is recorded and goes to the end: %s", run, admitted.why)
    else:
        log.info("%s will be stopped once the rest of it can be forecast", run)
    if admitted.model:
        for line in promise(admitted.model.card):
            log.info("%s", line)
    elif left_out := admitted.left_out:
        log.info("%d earlier runs are of another case, or do not suit study.yaml", left_out)
    if admitted.overshoot:
        log.warning(
            "finished runs go well past time.end, and nothing after it is forecast; raise it"
        )


def promise(card: ModelMetadata) -> list[str]:
    lines = [f"tolerance: {', '.join(map(_tolerance, card.quantities))}"]
    lines += filter(None, map(near_zero_advice, card.quantities))
    if card.can_stop:
        miss = f"; worst known miss: {card.worst_miss}" if card.worst_miss else ""
        lines.append(f"risk {100 * card.risk:g}%, calibrated on {card.calibration_runs} runs{miss}")
    if card.cut_off:
        lines.append(cut_off_note(card.cut_off))
    return lines


def _tolerance(quantity: Quantity) -> str:
    most = quantity.of_range * quantity.range
    if not quantity.of_value:
        return f"{quantity.name} ±{quantity.amount(quantity.tolerance)} ({quantity.measure})"
    share = f"{100 * quantity.of_value:g}% of its value"
    if most and quantity.tolerance >= most:
        size = f"±{quantity.amount(most)}, or {share} if that is less"
    else:
        size = f"±{share}, typically ±{quantity.amount(quantity.tolerance)}"
    return f"{quantity.name} {size} ({quantity.measure})"


def cut_off_note(runs: Sequence[str]) -> str:
    listed = ", ".join(runs[:_MOST_NAMES]) + (" and others" if len(runs) > _MOST_NAMES else "")
    return (
        f"Interrupted runs count as wrongly forecast, so fewer runs are stopped: {listed}. "
        "Finish each with --resume, or run its point again."
    )


def ended(run: Run) -> None:
    record = run.record
    saved = f" ({record.saved:.0%} saved)" if record.saved else ""
    log.info("%s %s%s", record.run, _headline(record), saved)
    for name, answer in record.final.items() if record.is_forecast else ():
        log.info("forecast: %s", answer.phrase(name))
    if record.status == "stopped" and record.command:
        log.info(
            "the solver's last row and saved state are those of the stop, not the answer; "
            "the answer is in %s",
            result.NAME,
        )
    if check := record.audit:
        log.info("%s", check.phrase(record.quantities, record.end))


def _headline(record: Record) -> str:
    return record.reason if record.status == "stopped" else f"{record.status}: {record.reason}"


def standing(history: History) -> None:
    if history.missing:
        log.info(
            "%s",
            history.pause.reason if history.pause else f"the study {needs_runs(history.missing)}",
        )
