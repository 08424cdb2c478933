"""What steer says at a run's launch and end."""

import logging

from steer.learning.card import Card
from steer.learning.history import History
from steer.running.admission import Admission
from steer.stopping.decision import needs_runs
from steer.study.record import Record, Run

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
        log.warning("finished runs go well past time.end, and nothing after it is forecast")


def promise(card: Card) -> list[str]:
    tolerances = (f"{g.name} ±{g.amount(g.tolerance)} ({g.measure})" for g in card.goals)
    lines = [f"tolerance: {', '.join(tolerances)}"]
    if card.can_stop:
        miss = f"; worst known miss: {card.worst_miss}" if card.worst_miss else ""
        lines.append(f"risk {100 * card.risk:g}%, calibrated on {card.calibration_runs} runs{miss}")
    return lines


def ended(run: Run) -> None:
    record = run.record
    saved = f" ({record.saved:.0%} saved)" if record.saved else ""
    log.info("%s %s%s", record.run, _headline(record), saved)
    for name, answer in record.final.items() if record.status == "stopped" else ():
        log.info("forecast: %s", answer.phrase(name))
    if check := record.check:
        log.info("%s", check.phrase(record.goals, record.end))


def _headline(record: Record) -> str:
    return record.reason if record.status == "stopped" else f"{record.status}: {record.reason}"


def standing(history: History) -> None:
    if history.missing:
        log.info(
            "%s",
            history.pause.reason if history.pause else f"the study {needs_runs(history.missing)}",
        )
