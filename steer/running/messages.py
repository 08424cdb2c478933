"""What steer says of a run at its launch and at its end."""

import logging
from collections.abc import Sequence

from steer.forecasting.history import History
from steer.running import result
from steer.running.admission import Admission
from steer.stopping.calibration import Calibration
from steer.stopping.problem import Problem
from steer.study.record import Record

_MOST_NAMES = 5

log = logging.getLogger("steer")


def launched(run: str, admitted: Admission) -> None:
    if admitted.why:
        log.info("%s is recorded and goes to the end: %s", run, admitted.why.explanation)
    else:
        log.info("%s will be stopped once the rest of it can be forecast", run)
    experience = admitted.experience
    calibration = experience.calibration if admitted.model else None
    for line in promise(admitted.problem, experience.risk, calibration):
        log.info("%s", line)
    if admitted.model and admitted.interrupted:
        log.info("%s", interrupted_note(admitted.interrupted))
    if admitted.left_out and not admitted.model:
        log.info(
            "%d earlier runs are of another case, or do not suit study.yaml", admitted.left_out
        )
    if admitted.goes_past_the_end:
        log.warning(
            "finished runs go well past time.end, and nothing after it is forecast; raise it"
        )


def promise(problem: Problem, risk: float, calibration: Calibration | None) -> list[str]:
    """What a stop promises of each quantity, and how often that may fail."""
    lines = [f"tolerance: {quantity.promise}" for quantity in problem.quantities]
    lines += filter(None, (quantity.near_zero_advice for quantity in problem.quantities))
    if calibration and calibration.is_enough:
        lines.append(
            f"risk: on average, at most {100 * risk:g}% of runs are stopped outside a tolerance; "
            f"calibrated on {calibration.runs} runs"
            + (f"; worst known miss: {calibration.worst_miss}" if calibration.worst_miss else "")
        )
    return lines


def interrupted_note(runs: Sequence[str]) -> str:
    listed = ", ".join(runs[:_MOST_NAMES]) + (" and others" if len(runs) > _MOST_NAMES else "")
    return (
        f"Interrupted runs count as wrongly forecast, so fewer runs are stopped: {listed}. "
        "Finish each with --resume, or run its point again."
    )


def ended(record: Record) -> None:
    headline = record.reason if record.status == "stopped" else f"{record.status}: {record.reason}"
    saved = f" ({record.saved:.0%} saved)" if record.saved else ""
    log.info("%s %s%s", record.run, headline, saved)
    if record.is_forecast:
        for name, answer in record.final.items():
            log.info("forecast: %s", answer.phrase(name))
    if record.status == "stopped" and record.command:
        log.info(
            "the solver's last row and saved state are those of the stop, not the answer; "
            "the answer is in %s",
            result.NAME,
        )
    if record.audit:
        log.info("%s", record.audit.phrase(record.quantities, record.end))


def still_warming_up(history: History) -> None:
    warm_up = history.rule(None).warm_up()
    if warm_up and history.runs_lacking:
        log.info("%s", warm_up.explanation)
